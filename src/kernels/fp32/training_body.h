/* Gradient sums, AdamW and cross-entropy. */
#include <float.h>

#include "kernels/fp32/rows_body.h"

AK_INLINE vec load_real(const void *from, bool is_half, int64_t at, int count) {
    return is_half ? vec_load_half((const uint16_t *)from + at, count)
                   : vec_load((const float *)from + at, count);
}

AK_INLINE void store_real(void *to, bool is_half, int64_t at, vec value, int count) {
    if (is_half) {
        vec_store_half((uint16_t *)to + at, value, count);
    } else {
        vec_store((float *)to + at, value, count);
    }
}

typedef struct gradient_lanes {
    vec squares;
    vec largest;
    vec nonzeros;
} gradient_lanes;

AK_INLINE void add_gradient_lanes(const ak_gradient_block *block, bool is_half, int64_t row,
                                  int64_t column, int count, gradient_lanes *lanes) {
    vec zero = vec_splat(0);
    vec gradient = load_real(block->from, is_half, row * block->from_stride + column, count);
    vec sum = vec_mul(gradient, vec_splat(block->scale));
    if (block->sums != NULL) {
        float *stored = block->sums + row * block->sum_stride + column;
        sum = block->adds ? vec_add(vec_load(stored, count), sum) : sum;
        vec_store(stored, sum, count);
    }
    vec size = vec_if_nan(gradient, vec_splat(INFINITY), vec_abs(gradient));
    lanes->squares = vec_add(lanes->squares, vec_mul(sum, sum));
    lanes->largest = vec_max(lanes->largest, size);
    lanes->nonzeros = vec_add(lanes->nonzeros, vec_if_less(zero, size, vec_splat(1), zero));
}

AK_INLINE ak_gradient_summary add_gradients_as(ak_gradient_block block, bool is_half) {
    ak_gradient_summary summary = {.zeros = block.rows * block.columns};
    for (int64_t row = 0; row < block.rows; row++) {
        for (int64_t first = 0; first < block.columns; first += PART_LENGTH) {
            int64_t end = ak_min(first + PART_LENGTH, block.columns);
            gradient_lanes lanes = {vec_splat(0), vec_splat(summary.largest), vec_splat(0)};
            int64_t column = first;
            for (; column + LANES <= end; column += LANES) {
                add_gradient_lanes(&block, is_half, row, column, LANES, &lanes);
            }
            if (column < end) {
                add_gradient_lanes(&block, is_half, row, column, lanes_at(column, end), &lanes);
            }
            summary.sum_of_squares += combine_lanes(AK_ROW_SUM, lanes.squares);
            summary.largest = combine_lanes(AK_ROW_MAX, lanes.largest);
            summary.zeros -= (int64_t)combine_lanes(AK_ROW_SUM, lanes.nonzeros);
        }
    }
    return summary;
}

static ak_gradient_summary add_gradients(const ak_gradient_block *block) {
    return block->is_half ? add_gradients_as(*block, true) : add_gradients_as(*block, false);
}

typedef struct adamw_factors {
    vec first_gain;
    vec beta2;
    vec second_gain;
    vec epsilon;
    vec decay;
    vec step_size;
} adamw_factors;

/* A moment whose gradient stays 0 decays into the subnormals, which are slow to compute with and
 * far too small to move a weight. */
AK_INLINE vec drop_vanished(vec moment) {
    return vec_if_less(vec_abs(moment), vec_splat(4 * FLT_MIN), vec_splat(0), moment);
}

AK_INLINE void adamw_lanes(const ak_adamw_run *run, const adamw_factors *factors, int64_t at,
                           int count) {
    vec gradient = vec_mul(vec_load(run->gradients + at, count), vec_splat(run->gradient_scale));
    vec first = vec_load(run->first_moments + at, count);
    vec second = vec_mul(vec_load(run->second_moments + at, count), factors->beta2);
    first = drop_vanished(vec_fma(vec_sub(gradient, first), factors->first_gain, first));
    second = drop_vanished(vec_fma(vec_mul(gradient, factors->second_gain), gradient, second));

    vec direction = vec_div(first, vec_add(vec_sqrt(second), factors->epsilon));
    vec weight = vec_mul(vec_load(run->weights + at, count), factors->decay);
    weight = vec_fma(direction, factors->step_size, weight);

    vec_store(run->first_moments + at, first, count);
    vec_store(run->second_moments + at, second, count);
    vec_store(run->weights + at, weight, count);
    if (run->halves != NULL) {
        vec_store_half(run->halves + at, weight, count);
    }
}

static void adamw(const ak_adamw_run *given) {
    const ak_adamw_run run = *given;
    double first_bias = 1 - pow(run.beta1, (double)run.step);
    double second_bias = sqrt(1 - pow(run.beta2, (double)run.step));
    const adamw_factors factors = {
        .first_gain = vec_splat((float)(1 - run.beta1)),
        .beta2 = vec_splat((float)run.beta2),
        .second_gain = vec_splat((float)(1 - run.beta2)),
        .epsilon = vec_splat((float)(run.epsilon * second_bias)),
        .decay = vec_splat((float)(1 - run.learning_rate * run.weight_decay)),
        .step_size = vec_splat((float)(-run.learning_rate * second_bias / first_bias)),
    };
    int64_t at = 0;
    for (; at + LANES <= run.count; at += LANES) {
        adamw_lanes(&run, &factors, at, LANES);
    }
    if (at < run.count) {
        adamw_lanes(&run, &factors, at, lanes_at(at, run.count));
    }
}

/* The target's column in this tile, or -1. */
AK_INLINE int64_t target_column(const ak_logit_tile *tile, int64_t row) {
    int64_t column = tile->targets[row] - tile->first_token;
    return column >= 0 && column < tile->columns ? column : -1;
}

/* Folds in at most PART_LENGTH logits, which stay in the cache between its two passes. */
static void fold_part(const float *logits, int64_t count, float *maximum, double *total) {
    float largest = reduce_row(AK_ROW_MAX, logits, count, 0);
    if (largest > *maximum) {
        *total *= exp((double)*maximum - largest);
        *maximum = largest;
    }
    vec shift = vec_splat(*maximum);
    vec sum = vec_splat(0);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        sum = vec_add(sum, vec_exp_weight(vec_sub(vec_load(logits + i, LANES), shift)));
    }
    if (i < count) {
        int lanes = lanes_at(i, count);
        vec weights = vec_exp_weight(vec_sub(vec_load(logits + i, lanes), shift));
        sum = vec_add(sum, keep_lanes(weights, lanes, 0));
    }
    *total += combine_lanes(AK_ROW_SUM, sum);
}

static const float *logit_part(const ak_logit_tile *tile, int64_t at, int64_t count,
                               float widened[PART_LENGTH]) {
    if (!tile->is_half) {
        return (const float *)tile->logits + at;
    }
    for (int64_t i = 0; i < count; i += LANES) {
        vec_store(widened + i, load_real(tile->logits, true, at + i, lanes_at(i, count)), LANES);
    }
    return widened;
}

static void fold_logits(const ak_logit_tile *tile) {
    float widened[PART_LENGTH];
    for (int64_t row = 0; row < tile->rows; row++) {
        int64_t start = row * tile->stride;
        double total = tile->totals[row];
        for (int64_t first = 0; first < tile->columns; first += PART_LENGTH) {
            int64_t count = ak_min(tile->columns - first, PART_LENGTH);
            const float *part = logit_part(tile, start + first, count, widened);
            fold_part(part, count, &tile->maxima[row], &total);
        }
        tile->totals[row] = (float)total;
        int64_t target = target_column(tile, row);
        if (target >= 0) {
            tile->target_logits[row] = *logit_part(tile, start + target, 1, widened);
        }
    }
}

AK_INLINE vec softmax_lanes(const ak_logit_tile *tile, bool is_half, int64_t at, int count,
                            vec shift, vec gain) {
    vec logits = load_real(tile->logits, is_half, at, count);
    return vec_mul(vec_exp_weight(vec_sub(logits, shift)), gain);
}

AK_INLINE void logit_gradients_as(ak_logit_tile tile, bool is_half) {
    for (int64_t row = 0; row < tile.rows; row++) {
        int64_t from = row * tile.stride;
        int64_t to = row * tile.gradient_stride;
        vec shift = vec_splat(tile.maxima[row]);
        vec gain = vec_splat(tile.targets[row] < 0 ? 0 : tile.scale / tile.totals[row]);

        /* Read before the row is overwritten, and rounded only after the subtraction. */
        int64_t target = target_column(&tile, row);
        vec at_target = softmax_lanes(&tile, is_half, from + ak_max(target, 0), 1, shift, gain);

        int64_t i = 0;
        for (; i + LANES <= tile.columns; i += LANES) {
            vec gradient = softmax_lanes(&tile, is_half, from + i, LANES, shift, gain);
            store_real(tile.gradients, is_half, to + i, gradient, LANES);
        }
        if (i < tile.columns) {
            int lanes = lanes_at(i, tile.columns);
            vec gradient = softmax_lanes(&tile, is_half, from + i, lanes, shift, gain);
            store_real(tile.gradients, is_half, to + i, gradient, lanes);
        }
        if (target >= 0) {
            vec gradient = vec_sub(at_target, vec_splat(tile.scale));
            store_real(tile.gradients, is_half, to + target, gradient, 1);
        }
    }
}

static void logit_gradients(const ak_logit_tile *tile) {
    if (tile->is_half) {
        logit_gradients_as(*tile, true);
    } else {
        logit_gradients_as(*tile, false);
    }
}
