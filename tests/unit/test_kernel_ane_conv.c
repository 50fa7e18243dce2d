/* The convolution kernels against the rules written out in integers, one product at a time. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/random.h"
#include "kernels/ane/conv.h"
#include "support/testing.h"

typedef struct sum {
    int64_t units;
    int overflow; /* its sign, or 0 */
} sum;

/* Exponent fields that the operands of one case are drawn from. */
typedef struct range {
    int low;
    int high;
    int fraction_bits; /* few of them make ties common */
    int outliers_in;   /* one operand in this many is any pattern at all; 0 for none */
} range;

static const range ranges[] = {
    {0, 9, 10, 0},   /* around the cut-off */
    {4, 12, 2, 0},   /* ties */
    {8, 16, 10, 0},  /* ordinary layers */
    {15, 18, 10, 0}, /* at the edge of the window */
    {12, 21, 10, 0}, /* sums that may or may not overflow */
    {19, 22, 1, 0},  /* sums that land on the limit */
    {0, 14, 10, 60}, /* small values among outliers */
    {0, 31, 10, 0},  /* anything */
};

static int64_t significand_of(uint16_t half, int *exponent) {
    int field = half >> 10 & 31;
    *exponent = (field == 0 ? 1 : field) - 15;
    return (half & 0x3ff) + (field == 0 ? 0 : 0x400);
}

static void add_product(sum *total, uint16_t x, uint16_t w, ak_ane_losses *losses) {
    int x_exponent = 0;
    int w_exponent = 0;
    int64_t product = significand_of(x, &x_exponent) * significand_of(w, &w_exponent);
    int shift = x_exponent + w_exponent - 20 + 16;
    int64_t units = shift >= 0 ? product << shift : ((product >> (-shift - 1)) + 1) >> 1;
    units = x_exponent + w_exponent < -16 ? 0 : units;
    losses->products += product != 0;
    losses->lost += product != 0 && units == 0;
    if (total->overflow == 0) {
        total->units += ((x ^ w) & 0x8000) != 0 ? -units : units;
        total->overflow = (total->units > INT32_MAX) - (total->units < -INT32_MAX);
    }
}

/* Splits an index into a position on each axis, and returns what is left over. */
static int64_t split(int64_t index, const ak_ane_conv *conv, bool by_taps, int64_t *position) {
    for (int axis = AK_ANE_WIDTH; axis >= 0; axis--) {
        int64_t size = by_taps ? conv->axes[axis].taps : conv->axes[axis].outputs;
        position[axis] = index % size;
        index /= size;
    }
    return index;
}

static double expected_output(const ak_ane_conv *conv, int64_t index, ak_ane_losses *losses) {
    int64_t outputs[AK_ANE_AXES];
    int64_t taps[AK_ANE_AXES];
    int64_t row = split(index, conv, false, outputs);
    int64_t group = row / conv->filters.count;
    sum total = {0};
    if (conv->biases != NULL) {
        add_product(&total, conv->biases[row], AK_HALF_ONE, &(ak_ane_losses){0});
    }
    for (int64_t term = 0; term < conv->filters.steps.weight; term++) {
        int64_t channel = split(term, conv, true, taps);
        int64_t input = group * conv->groups.steps.input + channel * conv->channels.steps.input;
        int64_t weight = row * conv->filters.steps.weight + term;
        bool is_inside = true;
        for (int axis = 0; axis < AK_ANE_AXES; axis++) {
            const ak_ane_axis *along = &conv->axes[axis];
            int64_t at = outputs[axis] * along->stride + taps[axis] * along->dilation - along->pad;
            is_inside &= at >= 0 && at % along->spread == 0 && at / along->spread < along->inputs;
            input += at / along->spread * along->steps.input;
        }
        add_product(&total, is_inside ? conv->input[input] : 0, conv->weights[weight], losses);
    }
    return total.overflow != 0 ? total.overflow * HUGE_VAL : (double)total.units * 0x1p-16;
}

static uint16_t *random_halves(ak_random *random, const range *from, int64_t count) {
    uint16_t *halves = test_malloc((size_t)count * sizeof *halves);
    for (int64_t index = 0; index < count; index++) {
        int64_t field = from->low + ak_random_below(random, from->high - from->low + 1);
        int64_t fraction = ak_random_below(random, 1 << from->fraction_bits);
        uint64_t bits = ak_random_next(random);
        halves[index] =
            (uint16_t)((bits & 0x8000) | field << 10 | fraction << (10 - from->fraction_bits));
        if (from->outliers_in > 0 && ak_random_below(random, from->outliers_in) == 0) {
            halves[index] = (uint16_t)bits;
        }
    }
    return halves;
}

/* Lays the operands out densely, but for `padding` elements after each input row. */
static ak_ane_steps lay_out(ak_ane_conv *conv, int64_t padding) {
    ak_ane_steps size = {1, 1, 1};
    for (int axis = AK_ANE_WIDTH; axis >= 0; axis--) {
        ak_ane_axis *along = &conv->axes[axis];
        along->steps = size;
        size.input = size.input * along->inputs + (axis == AK_ANE_WIDTH ? padding : 0);
        size.weight *= along->taps;
        size.output *= along->outputs;
    }
    conv->channels.steps = (ak_ane_steps){.input = size.input, .weight = size.weight};
    size.input *= conv->channels.count;
    size.weight *= conv->channels.count;
    conv->filters.steps = (ak_ane_steps){.weight = size.weight, .output = size.output};
    conv->groups.steps = (ak_ane_steps){size.input, size.weight * conv->filters.count,
                                        size.output * conv->filters.count};
    ak_ane_steps group = conv->groups.steps;
    int64_t groups = conv->groups.count;
    return (ak_ane_steps){group.input * groups, group.weight * groups, group.output * groups};
}

static void run(const ak_ane_conv *conv, ak_isa isa, int threads, ak_ane_losses *losses) {
    ak_ane_workshop workshop = {.kernels = ak_ane_kernels_for(isa), .losses = losses};
    assert_ok(ak_pool_acquire(threads, &workshop.pool));
    size_t bytes = ak_ane_conv_scratch(conv, threads);
    workshop.scratch = ak_alloc_aligned(bytes);
    assert_non_null(workshop.scratch);
    memset(workshop.scratch, 0xff, bytes);
    ak_ane_conv_run(conv, &workshop);
    ak_free(workshop.scratch);
    ak_pool_release(workshop.pool);
}

/* Large sums hide their last units in fp16, so the exact results are compared too. */
static void check_every_isa(const ak_ane_conv *conv, int64_t count, int threads) {
    double *expected = test_malloc((size_t)count * sizeof *expected);
    ak_ane_losses expected_losses = {0};
    for (int64_t index = 0; index < count; index++) {
        expected[index] = expected_output(conv, index, &expected_losses);
    }
    for (ak_isa isa = AK_ISA_SCALAR; isa < AK_ISA_COUNT; isa++) {
        if (!ak_isa_is_available(isa)) {
            continue;
        }
        ak_ane_losses losses = {0};
        ak_ane_conv rounded = *conv;
        ak_ane_conv exact = *conv;
        rounded.output = test_malloc((size_t)count * sizeof *rounded.output);
        exact.exact_output = test_malloc((size_t)count * sizeof *exact.exact_output);
        run(&rounded, isa, threads, NULL);
        run(&exact, isa, threads, &losses);
        for (int64_t index = 0; index < count; index++) {
            assert_true(exact.exact_output[index] == expected[index]);
            assert_int_equal(rounded.output[index], ak_ane_round(expected[index]));
        }
        if (!conv->allows_winograd) {
            assert_int_equal(losses.products, expected_losses.products);
            assert_int_equal(losses.lost, expected_losses.lost);
        }
        test_free(rounded.output);
        test_free(exact.exact_output);
    }
    test_free(expected);
}

static void check_random(ak_ane_conv conv, const range *from, ak_random *random) {
    ak_ane_steps sizes = lay_out(&conv, ak_random_below(random, 2) * 3);
    uint16_t *input = random_halves(random, from, sizes.input);
    uint16_t *weights = random_halves(random, from, sizes.weight);
    uint16_t *biases = random_halves(random, from, conv.groups.count * conv.filters.count);
    conv.input = input;
    conv.weights = weights;
    conv.biases = ak_random_below(random, 2) == 0 ? biases : NULL;
    check_every_isa(&conv, sizes.output, 1 + (int)ak_random_below(random, 3));
    test_free(input);
    test_free(weights);
    test_free(biases);
}

static ak_ane_conv matrix_product(int64_t rows, int64_t depth, int64_t columns) {
    ak_ane_conv conv = ak_ane_conv_unit();
    conv.filters.count = rows;
    conv.channels.count = depth;
    conv.axes[AK_ANE_WIDTH].inputs = columns;
    conv.axes[AK_ANE_WIDTH].outputs = columns;
    return conv;
}

static void products_follow_the_rules_at_every_magnitude(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 1},    {8, 32, 32},  {13, 7, 45},
                                        {9, 530, 11}, {3, 40, 270}, {530, 3, 9}};
    ak_random random = {1};
    for (size_t shape = 0; shape < AK_COUNT_OF(shapes); shape++) {
        for (size_t from = 0; from < AK_COUNT_OF(ranges); from++) {
            const int64_t *size = shapes[shape];
            check_random(matrix_product(size[0], size[1], size[2]), &ranges[from], &random);
        }
    }
}

static void random_geometries_follow_the_rules(void **state) {
    (void)state;
    ak_random random = {2};
    for (size_t trial = 0; trial < 64; trial++) {
        ak_ane_conv conv = ak_ane_conv_unit();
        conv.groups.count = 1 + ak_random_below(&random, 2);
        conv.filters.count = 1 + ak_random_below(&random, 10);
        conv.channels.count = 1 + ak_random_below(&random, 3);
        for (int axis = 0; axis < AK_ANE_AXES; axis++) {
            ak_ane_axis *along = &conv.axes[axis];
            along->inputs = 1 + ak_random_below(&random, axis == AK_ANE_WIDTH ? 12 : 3);
            along->outputs = along->inputs;
            if (ak_random_below(&random, 2) == 0) {
                along->outputs = 1 + ak_random_below(&random, along->inputs + 1);
                along->taps = 1 + ak_random_below(&random, 3);
                along->stride = 1 + ak_random_below(&random, 2);
                along->dilation = 1 + ak_random_below(&random, 2);
                along->spread = 1 + ak_random_below(&random, 2);
                along->pad = ak_random_below(&random, 4) - 1;
            }
        }
        check_random(conv, &ranges[trial % AK_COUNT_OF(ranges)], &random);
    }
}

/* Each case is the inputs of a dot product with ones, and then with twos. */
static void sums_at_the_limit_overflow_exactly_there(void **state) {
    (void)state;
    static const double cases[][4] = {
        {32752, 15.9921875, 0x1p-7 - 0x1p-16, 0},
        {32752, 15.9921875, 0x1p-7, -1},
        {-32752, -15.9921875, -0x1p-7 + 0x1p-16, 0},
        {-32752, -15.9921875, -0x1p-7, 1},
        {-16376, 32736, 0, 0},
        {-32752, 65472, -65472, 0},
        {16384, 16384, -65504, -65504},
        {8192, 4 - 0x1p-9, 0x1p-9 - 0x1p-16, 0},
    };
    for (size_t index = 0; index < 2 * AK_COUNT_OF(cases); index++) {
        uint16_t input[4];
        uint16_t weights[4];
        for (int term = 0; term < 4; term++) {
            input[term] = ak_ane_round(cases[index / 2][term]);
            weights[term] = ak_ane_round(1 + (double)(index % 2));
        }
        ak_ane_conv conv = matrix_product(1, 4, 1);
        lay_out(&conv, 0);
        conv.input = input;
        conv.weights = weights;
        check_every_isa(&conv, 1, 1);
    }
}

/* Equal products of one sign meet every bound, and cross the window and the limit many times. */
static void sums_that_only_grow_stay_exact(void **state) {
    (void)state;
    enum {
        DEPTH = 700
    };
    static const double sizes[] = {0.2499, 0.25, 1, 7.999, 31.99, 32, 46.8, 46.84, 63.97, 64};
    for (size_t index = 0; index < 2 * AK_COUNT_OF(sizes); index++) {
        uint16_t input[DEPTH];
        uint16_t weights[DEPTH];
        for (int term = 0; term < DEPTH; term++) {
            input[term] = ak_ane_round(term % 50 == 49 ? 0x3p-17 : sizes[index / 2]);
            weights[term] = ak_ane_round(index % 2 == 0 ? 1.021 : -1);
        }
        ak_ane_conv conv = matrix_product(1, DEPTH, 1);
        lay_out(&conv, 0);
        conv.input = input;
        conv.weights = weights;
        check_every_isa(&conv, 1, 1);
    }
}

/* Small whole numbers make every Winograd step exact, so it must equal the direct method. */
static void winograd_is_a_convolution(void **state) {
    (void)state;
    ak_random random = {4};
    const range whole_numbers = {15, 17, 0, 0};
    for (int width = 1; width <= 7; width++) {
        ak_ane_conv conv = matrix_product(3, 2, 1);
        conv.groups.count = 2;
        conv.axes[AK_ANE_BATCH].inputs = 2;
        conv.axes[AK_ANE_BATCH].outputs = 2;
        for (int axis = AK_ANE_HEIGHT; axis <= AK_ANE_WIDTH; axis++) {
            conv.axes[axis] = (ak_ane_axis){width + 1, width + axis - 2, 3, 1, 1, width % 3, 1};
        }
        conv.allows_winograd = true;
        check_random(conv, &whole_numbers, &random);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_follow_the_rules_at_every_magnitude),
        cmocka_unit_test(random_geometries_follow_the_rules),
        cmocka_unit_test(sums_at_the_limit_overflow_exactly_there),
        cmocka_unit_test(sums_that_only_grow_stay_exact),
        cmocka_unit_test(winograd_is_a_convolution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
