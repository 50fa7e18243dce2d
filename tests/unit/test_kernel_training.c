/* The training kernels, on every instruction set, against their definitions in double precision. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "base/random.h"
#include "kernels/fp32/kernels.h"
#include "support/testing.h"

#define ROWS 3
#define STRIDE 4200
#define GUARD 7.0F

static const int64_t sizes[] = {1, 7, 8, 17, 64, 2047, 2049, 4101};

static ak_random generator;

typedef struct reals {
    bool is_half;
    float floats[ROWS * STRIDE];
    uint16_t halves[ROWS * STRIDE];
} reals;

static void set_real(reals *block, int64_t at, double value) {
    block->halves[at] = ak_fp16_from_double(value);
    block->floats[at] = (float)value;
}

static double real_at(const reals *block, int64_t at) {
    return block->is_half ? ak_fp16_to_float(block->halves[at]) : block->floats[at];
}

static void *data_of(reals *block, int64_t at) {
    return block->is_half ? (void *)&block->halves[at] : (void *)&block->floats[at];
}

static void draw_reals(reals *block, bool is_half, double size) {
    block->is_half = is_half;
    for (int64_t i = 0; i < (int64_t)ROWS * STRIDE; i++) {
        set_real(block, i, ak_random_uniform(&generator, -size, size));
    }
}

static void assert_near(double actual, double expected, double tolerance) {
    if (!(fabs(actual - expected) <= tolerance)) {
        fail_msg("on %s: %.9g is not %.9g", ak_isa_name(ak_isa_current()), actual, expected);
    }
}

static void check_everywhere(void (*check)(int64_t size, bool is_half)) {
    for (ak_isa isa = 0; isa < AK_ISA_COUNT; isa++) {
        for (size_t i = 0; ak_isa_is_available(isa) && i < 2 * AK_COUNT_OF(sizes); i++) {
            ak_isa_choose(isa);
            generator.state = i;
            check(sizes[i / 2], i % 2 == 1);
        }
    }
}

static void check_gradient_sums(int64_t columns, bool is_half) {
    static reals from;
    static float sums[ROWS * STRIDE];
    draw_reals(&from, is_half, 4);
    set_real(&from, columns - 1, 0);
    set_real(&from, STRIDE + columns / 2, -9);
    for (size_t i = 0; i < AK_COUNT_OF(sums); i++) {
        sums[i] = GUARD;
    }
    ak_gradient_block block = {ROWS, columns, data_of(&from, 0), is_half, STRIDE, .scale = 0.5F};
    ak_gradient_summary measured = ak_kernels_current()->add_gradients(&block);
    block.sums = sums;
    block.sum_stride = STRIDE;
    ak_gradient_summary first = ak_kernels_current()->add_gradients(&block);
    block.adds = true;
    ak_gradient_summary second = ak_kernels_current()->add_gradients(&block);

    double squares = 0;
    for (int64_t i = 0; i < (int64_t)ROWS * STRIDE; i++) {
        bool is_inside = i % STRIDE < columns;
        assert_near(sums[i], is_inside ? real_at(&from, i) : GUARD, 0);
        squares += is_inside ? real_at(&from, i) * real_at(&from, i) : 0;
    }
    assert_near(second.sum_of_squares, squares, 1e-5 * squares);
    assert_near(first.sum_of_squares, squares / 4, 1e-5 * squares);
    assert_near(measured.sum_of_squares, first.sum_of_squares, 0);
    assert_near(second.largest, 9, 0);
    assert_int_equal(second.zeros, 1);

    static const double faults[] = {NAN, INFINITY, -INFINITY};
    block.sums = NULL;
    for (size_t i = 0; i < AK_COUNT_OF(faults); i++) {
        int64_t at = (int64_t)i * STRIDE + ak_random_below(&generator, columns);
        set_real(&from, at, faults[i]);
        assert_false(isfinite(ak_kernels_current()->add_gradients(&block).largest));
        set_real(&from, at, 1);
    }
}

static void gradient_sums(void **state) {
    (void)state;
    check_everywhere(check_gradient_sums);
}

typedef struct adamw_state {
    double weight;
    double first;
    double second;
} adamw_state;

static void update_exactly(const ak_adamw_run *run, double gradient, adamw_state *exact) {
    exact->first = run->beta1 * exact->first + (1 - run->beta1) * gradient;
    exact->second = run->beta2 * exact->second + (1 - run->beta2) * gradient * gradient;
    double mean = exact->first / (1 - pow(run->beta1, (double)run->step));
    double variance = exact->second / (1 - pow(run->beta2, (double)run->step));
    exact->weight -= run->learning_rate *
                     (run->weight_decay * exact->weight + mean / (sqrt(variance) + run->epsilon));
}

static void check_adamw(int64_t count, bool writes_halves) {
    static reals weights;
    static reals gradients;
    static float moments[2][STRIDE];
    static adamw_state exact[STRIDE];
    draw_reals(&weights, false, 1);
    memset(moments, 0, sizeof moments);
    for (int64_t i = 0; i < count; i++) {
        exact[i] = (adamw_state){weights.floats[i]};
    }
    set_real(&weights, count, GUARD);
    ak_adamw_run run = {count,
                        weights.floats,
                        moments[0],
                        moments[1],
                        gradients.floats,
                        writes_halves ? weights.halves : NULL,
                        .gradient_scale = 0x1p-10F,
                        .learning_rate = 0.01,
                        .beta1 = 0.9,
                        .beta2 = 0.95,
                        .epsilon = 1e-4,
                        .weight_decay = 0.1};
    for (run.step = 1; run.step <= 3; run.step++) {
        draw_reals(&gradients, false, 1);
        ak_kernels_current()->adamw(&run);
        for (int64_t i = 0; i < count; i++) {
            update_exactly(&run, gradients.floats[i] * run.gradient_scale, &exact[i]);
            assert_near(weights.floats[i], exact[i].weight, 5e-7);
            assert_near(moments[0][i], exact[i].first, 1e-10);
            assert_near(moments[1][i], exact[i].second, 1e-6 * exact[i].second);
            assert_true(!writes_halves ||
                        weights.halves[i] == ak_fp16_from_double(weights.floats[i]));
        }
    }
    assert_near(weights.floats[count], GUARD, 0);
    assert_int_equal(weights.halves[count], ak_fp16_from_double(GUARD));
}

static void adamw(void **state) {
    (void)state;
    check_everywhere(check_adamw);
}

/* Two tiles of unequal width, whose gradients overwrite them. */
static void run_cross_entropy(reals *logits, int64_t columns, ak_logit_tile tile) {
    int64_t edges[] = {0, columns / 3, columns};
    for (int call = 0; call < 4; call++) {
        tile.first_token = edges[call % 2];
        tile.columns = edges[call % 2 + 1] - tile.first_token;
        tile.logits = tile.gradients = data_of(logits, tile.first_token);
        const ak_kernels *kernels = ak_kernels_current();
        if (tile.columns > 0) {
            (call < 2 ? kernels->fold_logits : kernels->logit_gradients)(&tile);
        }
    }
}

static void check_cross_entropy(int64_t columns, bool is_half) {
    static reals logits;
    static reals gradients;
    draw_reals(&logits, is_half, 12);
    set_real(&logits, columns - 1, 100); /* whose exponential overflows */
    gradients = logits;
    int32_t targets[ROWS] = {0, (int32_t)columns - 1, -1};
    float maxima[ROWS] = {-FLT_MAX, -FLT_MAX, -FLT_MAX};
    float totals[ROWS] = {0};
    float target_logits[ROWS] = {0};
    run_cross_entropy(&gradients, columns,
                      (ak_logit_tile){ROWS, .is_half = is_half, .stride = STRIDE,
                                      .targets = targets, .maxima = maxima, .totals = totals,
                                      .target_logits = target_logits, .scale = 8,
                                      .gradient_stride = STRIDE});
    for (int64_t row = 0; row < ROWS; row++) {
        int64_t start = row * STRIDE;
        double total = 0;
        for (int64_t i = 0; i < columns; i++) {
            total += exp(real_at(&logits, start + i));
        }
        assert_near(maxima[row] + log((double)totals[row]), log(total), 1e-5);
        assert_near(target_logits[row],
                    targets[row] < 0 ? 0 : real_at(&logits, start + targets[row]), 0);
        for (int64_t i = 0; i < columns; i++) {
            double share = exp(real_at(&logits, start + i)) / total;
            double expected = targets[row] < 0 ? 0 : 8 * (share - (i == targets[row]));
            assert_near(real_at(&gradients, start + i), expected,
                        (is_half ? 6e-4 : 1e-5) * fabs(expected) + 1e-7);
        }
        assert_near(real_at(&gradients, start + columns), real_at(&logits, start + columns), 0);
    }
}

static void check_overflowed_logits(int64_t columns, bool is_half) {
    static reals logits;
    draw_reals(&logits, is_half, 12);
    set_real(&logits, columns / 2, INFINITY);
    set_real(&logits, STRIDE + columns / 2, NAN);
    float maxima[] = {-FLT_MAX, -FLT_MAX};
    float totals[2] = {0};
    ak_kernels_current()->fold_logits(&(ak_logit_tile){2, columns, 0, data_of(&logits, 0), is_half,
                                                       STRIDE, (const int32_t[]){-1, -1}, maxima,
                                                       totals});
    assert_false(isfinite(maxima[0] + logf(totals[0])));
    assert_false(isfinite(maxima[1] + logf(totals[1])));
}

static void cross_entropy(void **state) {
    (void)state;
    check_everywhere(check_cross_entropy);
    check_everywhere(check_overflowed_logits);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradient_sums),
        cmocka_unit_test(adamw),
        cmocka_unit_test(cross_entropy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
