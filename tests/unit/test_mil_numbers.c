#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/random.h"
#include "formats/number.h"
#include "support/testing.h"

static anekit_status parse(const char *text, anekit_dtype dtype, uint64_t *out_bits) {
    *out_bits = 0;
    return ak_parse_element(text, strlen(text), &(anekit_array){{dtype}, out_bits}, 0);
}

static uint64_t bits_of(const char *text, anekit_dtype dtype) {
    uint64_t bits = 0;
    assert_ok(parse(text, dtype, &bits));
    return bits;
}

static void assert_survives_printing(anekit_dtype dtype, uint64_t bits) {
    anekit_array array = {{dtype}, &bits};
    ak_text text = {0};
    ak_print_element(&text, &array, 0);
    if (isnan(anekit_array_get(&array, 0))) {
        assert_string_equal(text.data, "nan");
    } else {
        assert_int_equal(bits_of(text.data, dtype), bits);
        assert_true(strtod(text.data, NULL) == anekit_array_get(&array, 0));
    }
    ak_text_free(&text);
}

static void every_value_survives_printing(void **state) {
    (void)state;
    ak_random random = {1};
    for (uint64_t bits = 0; bits <= UINT16_MAX; bits++) {
        assert_survives_printing(ANEKIT_FP16, bits);
        assert_survives_printing(ANEKIT_BF16, bits);
        assert_survives_printing(ANEKIT_FP32, ak_random_next(&random) >> 32);
        assert_survives_printing(ANEKIT_FP64, ak_random_next(&random));
    }
    assert_survives_printing(ANEKIT_FP64, 1);
    assert_survives_printing(ANEKIT_UINT64, UINT64_MAX);
    assert_survives_printing(ANEKIT_INT64, (uint64_t)INT64_MIN);
}

static void subnormals_are_printed_normalised(void **state) {
    (void)state;
    ak_text text = {0};
    ak_print_element(&text, &(anekit_array){{ANEKIT_FP16}, &(uint16_t){0x8003}}, 0);
    assert_string_equal(text.data, "-0x1.8p-23");
    ak_text_free(&text);
}

static void decimals_agree_with_the_c_library(void **state) {
    (void)state;
    static const char *const formats[] = {"%.*f", "%.*e", "%.*G", "%+.*A"};
    ak_random random = {2};
    for (int i = 0; i < 20000; i++) {
        char text[128];
        double value = ldexp(ak_random_uniform(&random, -1, 1), i % 120 - 60);
        snprintf(text, sizeof text, formats[ak_random_below(&random, AK_COUNT_OF(formats))], i % 23,
                 value);
        double expected = strtod(text, NULL);
        uint64_t bits = bits_of(text, ANEKIT_FP64);
        assert_memory_equal(&bits, &expected, sizeof bits);
    }
}

static void floats_round_to_their_type(void **state) {
    (void)state;
    assert_int_equal(bits_of("0.00001", ANEKIT_FP16), 0x00A8);
    assert_int_equal(bits_of("-65504", ANEKIT_FP16), 0xFBFF);
    assert_int_equal(bits_of("1e99999999999999999999", ANEKIT_FP16), 0x7C00);
    assert_int_equal(bits_of("-.5", ANEKIT_FP16), 0xB800);
    /* Just above a tie, but only in a digit that a double cannot hold. */
    char text[2048];
    snprintf(text, sizeof text, "16777217.%01500d", 1);
    assert_int_equal(bits_of(text, ANEKIT_FP32), 0x4B800001);
}

static void bad_numbers_are_refused(void **state) {
    (void)state;
    uint64_t bits = 0;
    static const char *const not_numbers[] = {"-", ".", "1e", "1.2.3", "0x", "1f", "--1", "1e+-2"};
    for (size_t i = 0; i < AK_COUNT_OF(not_numbers); i++) {
        assert_fails(parse(not_numbers[i], ANEKIT_FP32, &bits), ANEKIT_INVALID_DATA,
                     "not a number");
    }
    assert_int_equal(bits_of("-8", ANEKIT_INT4), 8);
    assert_fails(parse("8", ANEKIT_INT4, &bits), ANEKIT_INVALID_DATA, "from -8 to 7");
    assert_fails(parse("-1", ANEKIT_UINT8, &bits), ANEKIT_INVALID_DATA, "from 0 to 255");
    assert_fails(parse("1.5", ANEKIT_INT32, &bits), ANEKIT_INVALID_DATA, "does not fit int32");
    assert_fails(parse("18446744073709551616", ANEKIT_UINT64, &bits), ANEKIT_INVALID_DATA, "fit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_value_survives_printing),
        cmocka_unit_test(subnormals_are_printed_normalised),
        cmocka_unit_test(decimals_agree_with_the_c_library),
        cmocka_unit_test(floats_round_to_their_type),
        cmocka_unit_test(bad_numbers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
