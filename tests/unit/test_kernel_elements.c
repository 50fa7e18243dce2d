/* Elementwise kernels against the C library, and copies against one element at a time. */
#include <math.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "base/random.h"
#include "kernels/copy.h"
#include "kernels/fp32/kernels.h"
#include "support/testing.h"

#define ALPHA 0.75F
#define BETA 3.0F
#define GUARD 12345.0F

static double expected_of(ak_map_op op, double x, double y) {
    double cubic = sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    const double results[AK_MAP_COUNT] = {
        [AK_MAP_ADD] = x + y,
        [AK_MAP_SUB] = x - y,
        [AK_MAP_MUL] = x * y,
        [AK_MAP_DIV] = x / y,
        [AK_MAP_MAX] = x < y ? y : x,
        [AK_MAP_MIN] = x > y ? y : x,
        [AK_MAP_PRELU] = x < 0 ? x * y : x,
        [AK_MAP_AFFINE] = x * ALPHA + BETA,
        [AK_MAP_CLAMP] = isnan(x) ? x : fmin(fmax(x, ALPHA), BETA),
        [AK_MAP_ROUND_HALF] = ak_fp16_to_float(ak_fp16_from_double(x)),
        [AK_MAP_SIGN] = isnan(x) ? x : (x > 0) - (x < 0),
        [AK_MAP_ABS] = fabs(x),
        [AK_MAP_SQUARE] = x * x,
        [AK_MAP_SQRT] = sqrt(x),
        [AK_MAP_RSQRT] = 1 / sqrt((double)(float)(x + ALPHA)),
        [AK_MAP_INVERSE] = 1 / (double)(float)(x + ALPHA),
        [AK_MAP_EXP] = exp(x),
        [AK_MAP_SIGMOID] = 1 / (1 + exp(-x)),
        [AK_MAP_SWISH] = x / (1 + exp(-ALPHA * x)),
        [AK_MAP_TANH] = tanh(x),
        [AK_MAP_ELU] = x < 0 ? ALPHA * expm1(x) : x,
        [AK_MAP_GELU] = x * erfc(-x / sqrt(2)) / 2,
        [AK_MAP_GELU_TANH] = x / (1 + exp(-2 * cubic)),
    };
    return results[op];
}

static void check_element(ak_map_op op, float x, float y, float actual) {
    float expected = (float)expected_of(op, x, y);
    bool has_tail = op == AK_MAP_GELU || op == AK_MAP_GELU_TANH || op == AK_MAP_SWISH;
    double tolerance = 1e-6 * fabsf(expected) + (has_tail ? 3e-7 * fminf(fabsf(x), 1) : 1e-37);
    bool is_same = isnan(expected) ? isnan(actual) : actual == expected;
    if (!is_same && !(isfinite(expected) && fabsf(actual - expected) <= tolerance)) {
        fail_msg("op %d on %s: %.9g gives %.9g, not %.9g", op, ak_isa_name(ak_isa_current()), x,
                 actual, expected);
    }
}

static void check_map(ak_map_op op, int64_t count, ak_random *random) {
    static const float special[] = {0, -0.0F, NAN, INFINITY, 1e-30F, 88.5F, -103, 300, -300, 65520};
    float x[80];
    float y[80];
    float out[81];
    for (int64_t i = 0; i < count; i++) {
        int64_t kind = ak_random_below(random, 5 * AK_COUNT_OF(special));
        x[i] = (float)ldexp(ak_random_uniform(random, -1, 1), (int)(kind % 16) - 10);
        x[i] = kind < (int64_t)AK_COUNT_OF(special) ? special[kind] : x[i];
        y[i] = (float)ak_random_uniform(random, -4, 4);
    }
    out[count] = GUARD;
    ak_kernels_current()->map(&(ak_map){op, ALPHA, BETA, 1, count, {x}, {y}, out});
    assert_true(out[count] == GUARD);
    for (int64_t i = 0; i < count; i++) {
        check_element(op, x[i], y[i], out[i]);
    }
}

static void for_each_isa(void (*check)(ak_random *random)) {
    for (ak_isa isa = 0; isa < AK_ISA_COUNT; isa++) {
        if (ak_isa_is_available(isa)) {
            ak_isa_choose(isa);
            check(&(ak_random){1});
        }
    }
}

static void check_maps(ak_random *random) {
    for (ak_map_op op = 0; op < AK_MAP_COUNT; op++) {
        for (int64_t count = 1; count <= 80; count++) {
            check_map(op, count, random);
        }
    }
}

static void maps_match_the_c_library(void **state) {
    (void)state;
    for_each_isa(check_maps);
}

static void check_copy(ak_random *random, anekit_dtype to_dtype, anekit_dtype from_dtype) {
    int64_t dims[3];
    for (int axis = 0; axis < 3; axis++) {
        dims[axis] = 1 + ak_random_below(random, ak_random_below(random, 2) ? 3 : 35);
    }
    /* The source's axes lie in any order, with gaps or without. */
    int64_t strides[3];
    int64_t size = 1 + (ak_random_below(random, 4) == 0);
    int64_t first_axis = ak_random_below(random, 3);
    for (int64_t i = 0; i < 3; i++) {
        strides[(first_axis + i) % 3] = size;
        size = size * dims[(first_axis + i) % 3] + ak_random_below(random, 2);
    }
    anekit_array from = {ak_tensor_type(from_dtype, 1, &size)};
    anekit_array to = {ak_tensor_type(to_dtype, 3, dims)};
    anekit_array expected = to;
    assert_ok(anekit_array_create(&from.type, &from));
    assert_ok(anekit_array_create(&to.type, &to));
    assert_ok(anekit_array_create(&expected.type, &expected));
    for (int64_t i = 0; i < size; i++) {
        anekit_array_set(&from, i, ak_random_uniform(random, -300, 300));
    }
    int64_t dense[3];
    ak_dense_strides(&to.type, dense);
    ak_copy_strided(3, dims, (ak_strided){to.data, to_dtype, dense},
                    (ak_strided){from.data, from_dtype, strides});
    for (int64_t i = 0; i < anekit_type_count(&to.type); i++) {
        int64_t source = i / dense[0] * strides[0] + i / dims[2] % dims[1] * strides[1] +
                         i % dims[2] * strides[2];
        anekit_array_set(&expected, i, anekit_array_get(&from, source));
    }
    assert_memory_equal(to.data, expected.data, (size_t)ak_type_bytes(&to.type));
    anekit_array_free(&from);
    anekit_array_free(&to);
    anekit_array_free(&expected);
}

static void check_copies(ak_random *random) {
    static const anekit_dtype dtypes[] = {ANEKIT_FP32, ANEKIT_FP16, ANEKIT_BF16, ANEKIT_INT8,
                                          ANEKIT_INT32};
    for (int i = 0; i < 500; i++) {
        check_copy(random, dtypes[i % 5], dtypes[i / 5 % 5]);
    }
}

static void strided_copies_match_single_elements(void **state) {
    (void)state;
    for_each_isa(check_copies);
}

/* The processor's own conversions are the independent check of the scalar ones. */
static void check_halves(ak_random *random) {
    (void)random;
    for (uint32_t bits = 0; bits < 0x7c00; bits++) {
        uint16_t half = (uint16_t)(bits | (bits % 2) << 15);
        float wide = 0;
        ak_convert(&wide, ANEKIT_FP32, &half, ANEKIT_FP16, 1);
        assert_true(wide == ak_fp16_to_float(half));
        float tie = (wide + ak_fp16_to_float(half + 1)) / 2;
        float around[] = {wide, nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)};
        uint16_t narrow[AK_COUNT_OF(around)];
        ak_convert(narrow, ANEKIT_FP16, around, ANEKIT_FP32, AK_COUNT_OF(around));
        assert_int_equal(narrow[0], half);
        for (size_t i = 0; i < AK_COUNT_OF(around); i++) {
            assert_int_equal(narrow[i], ak_fp16_from_double(around[i]));
        }
    }
}

static void half_precision_rounds_to_even(void **state) {
    (void)state;
    for_each_isa(check_halves);
    assert_int_equal(ak_fp16_from_double(2049), 0x6800);
    assert_int_equal(ak_fp16_from_double(65520), 0x7c00);
    assert_int_equal(ak_bf16_from_double(1 + 0x3p-8), 0x3f82);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_match_the_c_library),
        cmocka_unit_test(strided_copies_match_single_elements),
        cmocka_unit_test(half_precision_rounds_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
