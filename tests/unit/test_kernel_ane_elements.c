/* Reading, rounding, elementwise arithmetic and tables. */
#include "base/bytes.h"
#include "base/checked.h"
#include "base/fp16.h"
#include "base/random.h"
#include "kernels/ane/functions.h"
#include "kernels/ane/half.h"
#include "kernels/ane/reduce.h"
#include "support/corpus.h"
#include "support/testing.h"

static const ak_ane_kernels *variants[AK_ISA_COUNT];
static int variant_count;
static uint16_t patterns[AK_HALF_PATTERNS];
static uint16_t results[AK_HALF_PATTERNS];
static float values[AK_HALF_PATTERNS];

static int set_up(void **state) {
    (void)state;
    for (int pattern = 0; pattern < AK_HALF_PATTERNS; pattern++) {
        patterns[pattern] = (uint16_t)pattern;
    }
    for (ak_isa isa = AK_ISA_SCALAR; isa < AK_ISA_COUNT; isa++) {
        if (ak_isa_is_available(isa)) {
            variants[variant_count++] = ak_ane_kernels_for(isa);
        }
    }
    return 0;
}

static void exponent_31_is_ordinary(void **state) {
    (void)state;
    for (int variant = 0; variant < variant_count; variant++) {
        variants[variant]->read(patterns + 1, AK_HALF_PATTERNS - 1, values + 1);
        for (int pattern = 1; pattern < AK_HALF_PATTERNS; pattern++) {
            bool is_top = (pattern & 0x7c00) == 0x7c00;
            float expected = is_top ? 2 * ak_fp16_to_float((uint16_t)(pattern - 0x400))
                                    : ak_fp16_to_float((uint16_t)pattern);
            assert_true(values[pattern] == expected);
        }
    }
}

/* Every boundary between two fp16 numbers, and the floats on each side of it. */
static void ties_go_away_from_zero(void **state) {
    (void)state;
    enum {
        BOUNDARIES = AK_HALF_INFINITY
    };
    for (int trial = 0; trial < 6; trial++) {
        int side = trial % 3 - 1;
        int sign = trial < 3 ? 0 : AK_HALF_SIGN;
        for (int low = 0; low < BOUNDARIES; low++) {
            float tie = (ak_ane_read((uint16_t)low) + ak_ane_read((uint16_t)(low + 1))) / 2;
            values[low] = nextafterf(tie, tie * (float)(1 + side)) * (sign == 0 ? 1.0F : -1.0F);
        }
        for (int variant = 0; variant < variant_count; variant++) {
            variants[variant]->round(values, BOUNDARIES, results);
            for (int low = 0; low < BOUNDARIES; low++) {
                int size = side < 0 ? low : low + 1;
                assert_int_equal(results[low], size == 0 ? 0 : size | sign);
            }
        }
    }
}

static void rounding_gives_no_nan_and_no_negative_zero(void **state) {
    (void)state;
    const float specials[] = {NAN, -NAN, -0.0F, -1e-30F, INFINITY, -INFINITY, 3e38F};
    const uint16_t expected[] = {0, 0, 0, 0, 0x7c00, 0xfc00, 0x7c00};
    enum {
        COUNT = 37
    };
    for (size_t index = 0; index < COUNT; index++) {
        values[index] = specials[index % AK_COUNT_OF(specials)];
    }
    for (int variant = 0; variant < variant_count; variant++) {
        variants[variant]->round(values, COUNT, results);
        for (size_t index = 0; index < COUNT; index++) {
            assert_int_equal(results[index], expected[index % AK_COUNT_OF(expected)]);
        }
    }
}

static void check_combine(ak_ane_operation operation, ak_ane_run x, ak_ane_run y, int64_t count) {
    static uint16_t expected[AK_HALF_PATTERNS];
    ak_ane_kernels_scalar.combine(operation, x, y, count, expected);
    for (int variant = 1; variant < variant_count; variant++) {
        variants[variant]->combine(operation, x, y, count, results);
        assert_memory_equal(results, expected, (size_t)count * sizeof *results);
    }
}

static void vector_arithmetic_equals_the_scalar(void **state) {
    (void)state;
    ak_random random = {1};
    for (ak_ane_operation operation = AK_ANE_ADD; operation <= AK_ANE_MINIMUM; operation++) {
        for (int trial = 0; trial < 4; trial++) {
            int64_t shift = ak_random_below(&random, AK_HALF_PATTERNS);
            ak_ane_run all = {patterns, 1};
            check_combine(operation, all, (ak_ane_run){patterns + shift, 0}, AK_HALF_PATTERNS);
            check_combine(operation, (ak_ane_run){patterns + shift, 0}, all, AK_HALF_PATTERNS - 3);
            check_combine(operation, all, (ak_ane_run){patterns + shift, 1},
                          AK_HALF_PATTERNS - shift);
        }
    }
}

static void reductions_see_every_element(void **state) {
    (void)state;
    static const int64_t lengths[] = {1, 2, 3, 31, 256, 257, 530};
    for (size_t trial = 0; trial < AK_COUNT_OF(lengths); trial++) {
        ak_ane_line line = {ak_ane_kernels_for(ak_isa_current()), results, lengths[trial]};
        for (int64_t peak = 0; peak < line.count; peak++) {
            for (int64_t index = 0; index < line.count; index++) {
                results[index] = ak_ane_round(index == peak ? -1 : -2);
            }
            assert_int_equal(ak_ane_extreme(&line, AK_ANE_MAXIMUM), ak_ane_round(-1));
            assert_true(ak_ane_sum(&line, AK_ANE_VALUES) == 1 - 2 * (double)line.count);
            assert_true(ak_ane_sum(&line, AK_ANE_MAGNITUDES) == 2 * (double)line.count - 1);
            assert_true(ak_ane_sum(&line, AK_ANE_SQUARES) == 4 * (double)line.count - 3);
        }
    }
}

static ak_ane_table stored_table(const char *path, size_t offset) {
    ak_bytes *file = NULL;
    ak_ane_table table;
    assert_ok(ak_bytes_map(path, &file));
    assert_true(file->size >= offset + sizeof table);
    memcpy(&table, (const char *)file->data + offset, sizeof table);
    ak_bytes_release(file);
    return table;
}

static void generated_tables_equal_apples(void **state) {
    (void)state;
    static const char *const names[] = {"sigmoid", "tanh", "gelu",  "silu",      "exp",
                                        "log",     "sqrt", "rsqrt", "reciprocal"};
    for (size_t id = 0; id < AK_COUNT_OF(names); id++) {
        ak_ane_table table =
            stored_table(corpus_path("corpus/hwx/h16g-facts/tables/%s.lut", names[id]).path, 0);
        assert_memory_equal(ak_ane_table_get((ak_ane_table_id)id), &table, sizeof table);
        assert_true(ak_ane_table_is_known(&table));
    }
}

static ak_ane_table table_of_program(const char *name, size_t offset) {
    return stored_table(corpus_path("corpus/hwx/h13-streams/%s.bin", name).path, offset);
}

static void tables_of_two_lines_are_read_from_their_words(void **state) {
    (void)state;
    ak_ane_table relu6 = table_of_program("relu6", 0x280);
    ak_ane_table leaky = table_of_program("leakyrelu", 0x280);
    ak_ane_table sign = table_of_program("sign", 0x280);
    double slope = ak_ane_rounded(0.01);
    for (int pattern = 0; pattern < AK_HALF_PATTERNS; pattern++) {
        uint16_t half = (uint16_t)pattern;
        double x = ak_ane_read(half);
        assert_int_equal(ak_ane_table_apply(&relu6, half), ak_ane_round(fmin(fmax(x, 0), 6)));
        assert_int_equal(ak_ane_table_apply(&sign, half), ak_ane_round((x > 0) - (x < 0)));
        if (!ak_ane_is_overflow(half)) {
            assert_int_equal(ak_ane_table_apply(&leaky, half), ak_ane_round(fmax(x, slope * x)));
        }
    }
    ak_ane_table undecoded = table_of_program("ceil", 0xb80);
    assert_false(ak_ane_table_is_known(&undecoded));
}

static void arbitrary_words_never_give_a_nan(void **state) {
    (void)state;
    ak_random random = {2};
    for (int trial = 0; trial < 4000; trial++) {
        uint16_t words[AK_ANE_TABLE_WORDS];
        for (int index = 0; index < AK_ANE_TABLE_WORDS; index++) {
            words[index] = (uint16_t)ak_random_next(&random);
        }
        ak_ane_table table;
        memcpy(&table, words, sizeof table);
        for (int index = 0; index < AK_ANE_TABLE_WORDS; index++) {
            uint16_t result = ak_ane_table_apply(&table, words[index]);
            assert_true((result & AK_HALF_MAGNITUDE) <= AK_HALF_INFINITY);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exponent_31_is_ordinary),
        cmocka_unit_test(ties_go_away_from_zero),
        cmocka_unit_test(rounding_gives_no_nan_and_no_negative_zero),
        cmocka_unit_test(vector_arithmetic_equals_the_scalar),
        cmocka_unit_test(reductions_see_every_element),
        cmocka_unit_test(generated_tables_equal_apples),
        cmocka_unit_test(tables_of_two_lines_are_read_from_their_words),
        cmocka_unit_test(arbitrary_words_never_give_a_nan),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
