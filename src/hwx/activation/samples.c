/* Functions that are given as samples, in arrays or in a file. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "anekit/activation.h"
#include "anekit/npy.h"
#include "base/bytes.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/number.h"
#include "kernels/ane/table.h"

typedef struct sample {
    double x;
    double y;
} sample;

typedef struct sample_list {
    sample *items;
    size_t count;
    size_t capacity;
} sample_list;

static anekit_status add_sample(sample_list *list, double x, double y) {
    if (!isfinite(x) || !isfinite(y)) {
        return ak_fail(ANEKIT_INVALID_DATA, "sample %zu, (%g, %g), is not finite", list->count + 1,
                       x, y);
    }
    AK_TRY(ak_reserve(&list->items, &list->capacity, list->count + 1, sizeof(sample)));
    list->items[list->count++] = (sample){x, y};
    return ANEKIT_OK;
}

static int compare_samples(const void *left, const void *right) {
    double a = ((const sample *)left)->x;
    double b = ((const sample *)right)->x;
    return (a > b) - (a < b);
}

static double interpolate(void *context, double x) {
    const sample_list *list = context;
    size_t low = 0;
    size_t high = list->count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(list->items[middle].x <= x ? &low : &high) = middle;
    }
    sample a = list->items[low];
    sample b = list->items[high];
    return x == b.x ? b.y : a.y + (b.y - a.y) * (x - a.x) / (b.x - a.x);
}

static anekit_status fit_list(sample_list *list, anekit_activation *out_table,
                              anekit_activation_error *out_error) {
    if (list->count < 2) {
        return ak_fail(ANEKIT_INVALID_DATA, "a fit needs at least two samples, not %zu",
                       list->count);
    }
    qsort(list->items, list->count, sizeof(sample), compare_samples);
    for (const sample *next = list->items + 1; next < list->items + list->count; next++) {
        if (next->x == next[-1].x && next->y != next[-1].y) {
            return ak_fail(ANEKIT_INVALID_DATA, "the samples give two values at %g", next->x);
        }
    }
    return anekit_activation_fit(interpolate, list, list->items[0].x,
                                 list->items[list->count - 1].x, out_table, out_error);
}

anekit_status anekit_activation_fit_samples(const double *x, const double *y, size_t count,
                                            anekit_activation *out_table,
                                            anekit_activation_error *out_error) {
    sample_list list = {0};
    anekit_status status = ANEKIT_OK;
    for (size_t index = 0; index < count && status == ANEKIT_OK; index++) {
        status = add_sample(&list, x[index], y[index]);
    }
    if (status == ANEKIT_OK) {
        status = fit_list(&list, out_table, out_error);
    }
    ak_free(list.items);
    return status;
}

static bool is_separator(char letter) {
    return letter == ' ' || letter == '\t' || letter == ',' || letter == ';' || letter == '"';
}

/* A spreadsheet's "#DIV/0!" or "#N/A" is a bad sample, not a comment. */
static bool starts_comment(const char *text, const char *end) {
    return *text == '#' &&
           !(end - text > 2 && isupper((unsigned char)text[1]) && !islower((unsigned char)text[2]));
}

/* Gives the number of words before any comment, and reads the first two. */
static anekit_status parse_line(const char *text, const char *end, double values[2],
                                int *out_count) {
    anekit_array array = {{ANEKIT_FP64, 1, {2}}, values};
    for (*out_count = 0;; ++*out_count) {
        while (text < end && is_separator(*text)) {
            text++;
        }
        const char *word = text;
        while (text < end && !is_separator(*text) && !starts_comment(text, end)) {
            text++;
        }
        if (text == word || *out_count == 2) {
            *out_count += text != word;
            return ANEKIT_OK;
        }
        AK_TRY(ak_parse_element(word, (size_t)(text - word), &array, *out_count));
    }
}

static anekit_status read_line(const char *text, const char *end, bool *may_be_heading,
                               sample_list *list) {
    double values[2];
    int count = 0;
    anekit_status status = parse_line(text, end, values, &count);
    bool is_heading = *may_be_heading && status != ANEKIT_OK && count == 0;
    if (status == ANEKIT_OK && count == 0) {
        return ANEKIT_OK;
    }
    *may_be_heading = false;
    const char *first = text + (*text == '"');
    bool starts_with_y =
        end - first > 1 && tolower((unsigned char)first[0]) == 'y' && is_separator(first[1]);
    if (is_heading && !starts_with_y) {
        return ANEKIT_OK;
    }
    if (status != ANEKIT_OK || count != 2) {
        return ak_fail(ANEKIT_INVALID_DATA, "expected two numbers, an x and then a y, not '%.*s'",
                       (int)(end - text > 60 ? 60 : end - text), text);
    }
    return add_sample(list, values[0], values[1]);
}

static anekit_status read_text(const char *text, size_t size, sample_list *list) {
    const char *end = text + size;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
    }
    bool may_be_heading = true;
    for (size_t number = 1; text < end; number++) {
        const char *stop = text;
        while (stop < end && *stop != '\n' && *stop != '\r') {
            stop++;
        }
        AK_TRY(ak_with_context(read_line(text, stop, &may_be_heading, list), "line %zu", number));
        bool is_pair = end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n';
        text = stop == end ? end : stop + 1 + is_pair;
    }
    return ANEKIT_OK;
}

static anekit_status read_array(const anekit_array *array, sample_list *list) {
    const anekit_type *type = &array->type;
    if (type->rank != 2 || type->dims[1] != 2 || type->dtype == ANEKIT_STRING) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "samples have shape [N, 2], an x and a y in each row, not %s",
                       anekit_type_format(type).text);
    }
    for (int64_t row = 0; row < type->dims[0]; row++) {
        AK_TRY(add_sample(list, anekit_array_get(array, 2 * row),
                          anekit_array_get(array, 2 * row + 1)));
    }
    return ANEKIT_OK;
}

static anekit_status read_table(const ak_bytes *file, anekit_activation *out_table,
                                anekit_activation_error *out_error) {
    if (file->size != sizeof *out_table) {
        return ak_fail(ANEKIT_INVALID_DATA, "a table has %zu bytes, not %zu", sizeof *out_table,
                       file->size);
    }
    ak_ane_table words;
    memcpy(&words, file->data, sizeof words);
    if (!ak_ane_table_is_known(&words)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "spacing 0x%x and mode 0x%x are not those of a known table", words.density,
                       words.mode);
    }
    memcpy(out_table, file->data, sizeof *out_table);
    if (out_error != NULL) {
        *out_error = (anekit_activation_error){0};
    }
    return ANEKIT_OK;
}

static anekit_status read_file(const char *path, const ak_bytes *file, anekit_activation *out_table,
                               anekit_activation_error *out_error) {
    bool is_array = file->size >= 6 && memcmp(file->data, "\x93NUMPY", 6) == 0;
    bool is_binary = file->size > 0 && memchr(file->data, 0, file->size) != NULL;
    if (!is_array &&
        (ak_path_has_suffix(path, ".lut") || (is_binary && file->size == sizeof *out_table))) {
        return ak_with_context(read_table(file, out_table, out_error), "%s", path);
    }
    anekit_array array = {0};
    if (is_array) {
        AK_TRY(anekit_npy_load(path, &array));
    }
    sample_list list = {0};
    anekit_status status = ANEKIT_OK;
    if (is_array) {
        status = read_array(&array, &list);
    } else if (is_binary) {
        status = ak_fail(ANEKIT_INVALID_DATA, "this is not a table, an .npy file or UTF-8 text");
    } else if (file->size > 0) {
        status = read_text(file->data, file->size, &list);
    }
    if (status == ANEKIT_OK) {
        status = fit_list(&list, out_table, out_error);
    }
    anekit_array_free(&array);
    ak_free(list.items);
    return ak_with_context(status, "%s", path);
}

anekit_status anekit_activation_load(const char *path, anekit_activation *out_table,
                                     anekit_activation_error *out_error) {
    ak_bytes *file = NULL;
    AK_TRY(ak_bytes_map(path, &file));
    anekit_status status = read_file(path, file, out_table, out_error);
    ak_bytes_release(file);
    return status;
}

anekit_status anekit_activation_save(const char *path, const anekit_activation *table) {
    return ak_file_write(path, table, sizeof *table);
}
