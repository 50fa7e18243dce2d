#include "formats/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    /* Every tie between two doubles has fewer digits; later ones matter only by not being zero. */
    MAX_DIGITS = 800,
    MAX_QUOTED = 40,
};

/* Beyond any count of digits that a text can hold, and far from overflow. */
#define MAX_EXPONENT ((int64_t)1 << 40)

typedef struct cursor {
    const char *at;
    const char *end;
} cursor;

/* A number with its point removed, since the point is all that strtod takes from the locale. */
typedef struct mantissa {
    char digits[MAX_DIGITS + 2];
    size_t count;
    int64_t shift; /* in digits */
} mantissa;

static bool take(cursor *input, const char *characters) {
    if (input->at < input->end && *input->at != '\0' && strchr(characters, *input->at) != NULL) {
        input->at++;
        return true;
    }
    return false;
}

static bool take_minus(cursor *input) {
    return !take(input, "+") && take(input, "-");
}

static bool rest_is(const cursor *input, const char *word) {
    size_t length = strlen(word);
    return (size_t)(input->end - input->at) == length && memcmp(input->at, word, length) == 0;
}

static bool read_mantissa(cursor *input, const char *alphabet, mantissa *out) {
    bool has_digits = false;
    bool after_point = false;
    bool inexact = false;
    out->count = 0;
    out->shift = 0;
    while (true) {
        if (!after_point && take(input, ".")) {
            after_point = true;
        }
        if (!take(input, alphabet)) {
            break;
        }
        char digit = input->at[-1];
        has_digits = true;
        out->shift -= after_point;
        if (out->count == MAX_DIGITS) {
            out->shift++;
            inexact = inexact || digit != '0';
        } else if (out->count > 0 || digit != '0') {
            out->digits[out->count++] = digit;
        }
    }
    out->digits[out->count] = inexact ? '1' : '0';
    out->digits[out->count + 1] = '\0';
    out->shift--;
    return has_digits;
}

static bool read_exponent(cursor *input, const char *markers, int64_t *out_exponent) {
    *out_exponent = 0;
    if (!take(input, markers)) {
        return true;
    }
    bool negative = take_minus(input);
    const char *start = input->at;
    int64_t magnitude = 0;
    while (take(input, "0123456789")) {
        magnitude = ak_min(magnitude * 10 + (input->at[-1] - '0'), MAX_EXPONENT);
    }
    *out_exponent = negative ? -magnitude : magnitude;
    return input->at > start;
}

static bool read_magnitude(cursor input, anekit_dtype dtype, double *out_value) {
    if (rest_is(&input, "inf") || rest_is(&input, "nan")) {
        *out_value = *input.at == 'i' ? INFINITY : NAN;
        return true;
    }
    cursor after_prefix = input;
    bool hex = take(&after_prefix, "0") && take(&after_prefix, "xX");
    if (hex) {
        input = after_prefix;
    }
    mantissa number;
    int64_t exponent = 0;
    if (!read_mantissa(&input, hex ? "0123456789abcdefABCDEF" : "0123456789", &number) ||
        !read_exponent(&input, hex ? "pP" : "eE", &exponent) || input.at != input.end) {
        return false;
    }
    char plain[MAX_DIGITS + 32];
    (void)snprintf(plain, sizeof plain, "%s%s%c%" PRId64, hex ? "0x" : "", number.digits,
                   hex ? 'p' : 'e', exponent + number.shift * (hex ? 4 : 1));
    /* Going through a double would round some fp32 decimals twice, to the wrong neighbour. */
    *out_value = dtype == ANEKIT_FP32 ? strtof(plain, NULL) : strtod(plain, NULL);
    return true;
}

bool ak_parse_digits(const char *text, size_t length, uint64_t *out_value) {
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(value, 10U, &value) ||
            __builtin_add_overflow(value, (unsigned)(text[i] - '0'), &value)) {
            return false;
        }
    }
    *out_value = value;
    return length > 0;
}

static uint64_t greatest_of(anekit_dtype dtype) {
    return dtype == ANEKIT_UINT64 ? UINT64_MAX : (uint64_t)ak_dtype_max(dtype);
}

anekit_status ak_parse_element(const char *text, size_t length, const anekit_array *array,
                               int64_t index) {
    anekit_dtype dtype = array->type.dtype;
    int quoted = (int)ak_min((int64_t)length, MAX_QUOTED);
    cursor input = {text, text + length};
    bool negative = take_minus(&input);
    if (ak_dtype_is_float(dtype)) {
        double value = 0;
        if (!read_magnitude(input, dtype, &value)) {
            return ak_fail(ANEKIT_INVALID_DATA, "'%.*s' is not a number", quoted, text);
        }
        anekit_array_set(array, index, negative ? -value : value);
        return ANEKIT_OK;
    }
    uint64_t magnitude = 0;
    uint64_t limit = negative ? 0 - (uint64_t)ak_dtype_min(dtype) : greatest_of(dtype);
    if (!ak_parse_digits(input.at, (size_t)(input.end - input.at), &magnitude) ||
        magnitude > limit) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "'%.*s' does not fit %s, which holds integers from %" PRId64 " to %" PRIu64,
                       quoted, text, anekit_dtype_name(dtype), ak_dtype_min(dtype),
                       greatest_of(dtype));
    }
    uint64_t bits = negative ? 0 - magnitude : magnitude;
    ak_array_set_int(array, index, (int64_t)bits);
    return ANEKIT_OK;
}

/* Not printf's %a, which follows the locale and leaves the leading digit to the C library. */
static void print_float(ak_text *text, double value) {
    const char *sign = signbit(value) ? "-" : "";
    if (isnan(value)) {
        ak_text_format(text, "nan");
        return;
    }
    if (isinf(value) || value == 0) {
        ak_text_format(text, "%s%s", sign, value == 0 ? "0x0p+0" : "inf");
        return;
    }
    int exponent = 0;
    double normalised = 2 * frexp(fabs(value), &exponent);
    uint64_t fraction = (uint64_t)ldexp(normalised - 1, 52);
    if (fraction == 0) {
        ak_text_format(text, "%s0x1p%+d", sign, exponent - 1);
        return;
    }
    int digits = 13;
    while (fraction % 16 == 0) {
        fraction /= 16;
        digits--;
    }
    ak_text_format(text, "%s0x1.%0*" PRIx64 "p%+d", sign, digits, fraction, exponent - 1);
}

void ak_print_element(ak_text *text, const anekit_array *array, int64_t index) {
    anekit_dtype dtype = array->type.dtype;
    if (ak_dtype_is_float(dtype)) {
        print_float(text, anekit_array_get(array, index));
    } else if (dtype == ANEKIT_BOOL) {
        ak_text_format(text, "%s", ak_array_get_int(array, index) != 0 ? "true" : "false");
    } else if (dtype == ANEKIT_UINT64) {
        ak_text_format(text, "%" PRIu64, ((const uint64_t *)array->data)[index]);
    } else {
        ak_text_format(text, "%" PRId64, ak_array_get_int(array, index));
    }
}
