/* Reductions, softmax and normalisation. */
#ifndef AK_KERNELS_FP32_ROWS_BODY_H
#define AK_KERNELS_FP32_ROWS_BODY_H

#include "kernels/fp32/math_body.h"

/* Four chains of additions hide each one's latency. */
#define CHAINS 4
/* Long sums are made in parts, so that their error does not grow with the length. */
#define PART_LENGTH 2048

AK_INLINE float neutral_of(ak_row_op op) {
    if (op == AK_ROW_MAX || op == AK_ROW_MIN) {
        return op == AK_ROW_MAX ? -INFINITY : INFINITY;
    }
    return 0;
}

AK_INLINE vec combine(ak_row_op op, vec a, vec b) {
    if (op == AK_ROW_MAX || op == AK_ROW_MIN) {
        return op == AK_ROW_MAX ? vec_maximum(a, b) : vec_minimum(a, b);
    }
    return vec_add(a, b);
}

/* Replaces the lanes from `count` on. */
AK_INLINE vec keep_lanes(vec value, int count, float filler) {
    static const float index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vec_if_less(vec_load(index, LANES), vec_splat((float)count), value, vec_splat(filler));
}

AK_INLINE float combine_lanes(ak_row_op op, vec value) {
    AK_UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = combine(op, value, vec_swap_lanes(value, distance));
    }
    return vec_first(value);
}

AK_INLINE vec reduced_term(ak_row_op op, vec x, vec centre) {
    return op == AK_ROW_SUM_SQUARE ? vec_mul(vec_sub(x, centre), vec_sub(x, centre)) : x;
}

AK_INLINE vec reduce_part(ak_row_op op, const float *x, int64_t count, vec centre) {
    vec chains[CHAINS];
    AK_UNROLL
    for (int c = 0; c < CHAINS; c++) {
        chains[c] = vec_splat(neutral_of(op));
    }
    int64_t i = 0;
    for (; i + (int64_t)CHAINS * LANES <= count; i += (int64_t)CHAINS * LANES) {
        AK_UNROLL
        for (int64_t c = 0; c < CHAINS; c++) {
            vec term = reduced_term(op, vec_load(x + i + c * LANES, LANES), centre);
            chains[c] = combine(op, chains[c], term);
        }
    }
    for (; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        vec term = reduced_term(op, vec_load(x + i, lanes), centre);
        chains[0] = combine(op, chains[0], keep_lanes(term, lanes, neutral_of(op)));
    }
    return combine(op, combine(op, chains[0], chains[1]), combine(op, chains[2], chains[3]));
}

/* Squares are of the distance from `centre`. */
AK_INLINE float reduce_row(ak_row_op op, const float *x, int64_t count, float centre) {
    vec total = vec_splat(neutral_of(op));
    for (int64_t i = 0; i < count; i += PART_LENGTH) {
        vec part = reduce_part(op, x + i, ak_min(count - i, PART_LENGTH), vec_splat(centre));
        total = combine(op, total, part);
    }
    return combine_lanes(op, total);
}

/* As AK_ROW_MAX, but quicker, since it may lose a NaN that the weights will show anyway. */
AK_INLINE float softmax_maximum(const float *x, int64_t count) {
    vec chains[CHAINS];
    const int vectors = CHAINS;
    EACH_VECTOR (v) {
        chains[v] = vec_splat(-INFINITY);
    }
    int64_t i = 0;
    for (; i + (int64_t)CHAINS * LANES <= count; i += (int64_t)CHAINS * LANES) {
        EACH_VECTOR (v) {
            chains[v] = vec_max(chains[v], vec_load(x + i + v * LANES, LANES));
        }
    }
    for (; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        chains[0] = vec_max(chains[0], keep_lanes(vec_load(x + i, lanes), lanes, -INFINITY));
    }
    return combine_lanes(AK_ROW_MAX,
                         vec_max(vec_max(chains[0], chains[1]), vec_max(chains[2], chains[3])));
}

/* Stores gain * exp(x - maximum) if `out` is not null, and returns their sum without the gain. */
AK_INLINE float weigh_part(const float *x, int64_t count, float maximum, float gain, float *out) {
    const int vectors = MOST_WEIGHT_VECTORS;
    vec sum = vec_splat(0);
    int64_t i = 0;
    for (; i + (int64_t)vectors * LANES <= count; i += (int64_t)vectors * LANES) {
        vec weights[MOST_WEIGHT_VECTORS];
        EACH_VECTOR (v) {
            weights[v] = vec_sub(vec_load(x + i + v * LANES, LANES), vec_splat(maximum));
            if (v * LANES * sizeof *x % AK_CACHE_LINE == 0) {
                prefetch_later(x, (i + v * LANES + PART_LENGTH) * (int64_t)sizeof *x);
            }
        }
        exp_weights(weights, vectors);
        EACH_VECTOR (v) {
            sum = vec_add(sum, weights[v]);
            if (out != NULL) {
                vec_store(out + i + v * LANES, vec_mul(weights[v], vec_splat(gain)), LANES);
            }
        }
    }
    for (; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        vec weights = vec_exp_weight(vec_sub(vec_load(x + i, lanes), vec_splat(maximum)));
        sum = vec_add(sum, keep_lanes(weights, lanes, 0));
        if (out != NULL) {
            vec_store(out + i, vec_mul(weights, vec_splat(gain)), lanes);
        }
    }
    return combine_lanes(AK_ROW_SUM, sum);
}

static void softmax_row(const float *x, float *out, int64_t count) {
    float maximum = softmax_maximum(x, count);
    double total = 0;
    for (int64_t i = 0; i < count; i += PART_LENGTH) {
        total += weigh_part(x + i, ak_min(count - i, PART_LENGTH), maximum, 1, out + i);
    }
    vec scale = vec_splat((float)(1 / total));
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        vec_store(out + i, vec_mul(vec_load(out + i, lanes), scale), lanes);
    }
}

static void softmax_gradient_row(const float *x, const float *weights, float *out, int64_t count,
                                 float scale) {
    vec sum = vec_splat(0);
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        sum = vec_add(sum, vec_mul(vec_load(x + i, lanes), vec_load(weights + i, lanes)));
    }
    vec level = vec_splat(combine_lanes(AK_ROW_SUM, sum));
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        vec gradient =
            vec_mul(vec_load(weights + i, lanes), vec_sub(vec_load(x + i, lanes), level));
        vec_store(out + i, vec_mul(gradient, vec_splat(scale)), lanes);
    }
}

static void normalize_row(const ak_rows *rows, const float *x, float *out) {
    int64_t count = rows->columns;
    const float *gamma = rows->gamma;
    const float *beta = rows->beta;
    float mean = reduce_row(AK_ROW_SUM, x, count, 0) / (float)count;
    float variance = reduce_row(AK_ROW_SUM_SQUARE, x, count, mean) / (float)count;
    vec scale = vec_splat(1 / sqrtf(variance + rows->epsilon));
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = lanes_at(i, count);
        vec normal = vec_mul(vec_sub(vec_load(x + i, lanes), vec_splat(mean)), scale);
        vec gain = gamma != NULL ? vec_load(gamma + i, lanes) : vec_splat(1);
        vec offset = beta != NULL ? vec_load(beta + i, lanes) : vec_splat(0);
        vec_store(out + i, vec_fma(normal, gain, offset), lanes);
    }
}

static void run_rows(const ak_rows *rows) {
    int64_t count = rows->columns;
    for (int64_t row = 0; row < rows->rows; row++) {
        const float *x = rows->x + row * count;
        switch (rows->op) {
        case AK_ROW_SUM:
            rows->out[row] = rows->scale * reduce_row(AK_ROW_SUM, x, count, 0);
            break;
        case AK_ROW_SUM_SQUARE:
            rows->out[row] = rows->scale * reduce_row(AK_ROW_SUM_SQUARE, x, count, 0);
            break;
        case AK_ROW_MAX:
            rows->out[row] = rows->scale * reduce_row(AK_ROW_MAX, x, count, 0);
            break;
        case AK_ROW_MIN:
            rows->out[row] = rows->scale * reduce_row(AK_ROW_MIN, x, count, 0);
            break;
        case AK_ROW_SOFTMAX:
            softmax_row(x, rows->out + row * count, count);
            break;
        case AK_ROW_SOFTMAX_GRADIENT:
            softmax_gradient_row(x, rows->weights + row * count, rows->out + row * count, count,
                                 rows->scale);
            break;
        case AK_ROW_NORMALIZE:
            normalize_row(rows, x, rows->out + row * count);
            break;
        }
    }
}

AK_INLINE void softmax_columns(ak_softmax_block block, int64_t first, int vectors) {
    vec maximum[TILE_VECTORS];
    vec total[TILE_VECTORS];
    vec shrink[TILE_VECTORS];
    float *scores = block.scores + first;
    EACH_VECTOR (v) {
        maximum[v] = vec_load(block.maximum + first + v * LANES, LANES);
    }
    for (int64_t key = 0; key < block.keys; key++) {
        EACH_VECTOR (v) {
            maximum[v] =
                vec_max(vec_load(scores + key * PANEL_WIDTH + v * LANES, LANES), maximum[v]);
        }
    }
    EACH_VECTOR (v) {
        float *stored = block.maximum + first + v * LANES;
        shrink[v] = vec_exp_weight(vec_sub(vec_load(stored, LANES), maximum[v]));
        total[v] = vec_mul(vec_load(block.total + first + v * LANES, LANES), shrink[v]);
        vec_store(stored, maximum[v], LANES);
    }
    for (int64_t key = 0; key < block.keys; key++) {
        float *row = scores + key * PANEL_WIDTH;
        vec weights[TILE_VECTORS];
        EACH_VECTOR (v) {
            weights[v] = vec_sub(vec_load(row + v * LANES, LANES), maximum[v]);
        }
        exp_weights(weights, vectors);
        EACH_VECTOR (v) {
            total[v] = vec_add(total[v], weights[v]);
            vec_store(row + v * LANES, weights[v], LANES);
        }
    }
    EACH_VECTOR (v) {
        vec_store(block.total + first + v * LANES, total[v], LANES);
    }
    for (int64_t row = 0; row < block.sum_rows; row++) {
        EACH_VECTOR (v) {
            float *sum = block.sums + row * PANEL_WIDTH + first + v * LANES;
            vec_store(sum, vec_mul(vec_load(sum, LANES), shrink[v]), LANES);
        }
    }
}

static void softmax_block(const ak_softmax_block *block) {
    if (block->columns > PANEL_WIDTH - LANES) {
        softmax_columns(*block, 0, TILE_VECTORS);
        return;
    }
    for (int64_t first = 0; first < block->columns; first += LANES) {
        softmax_columns(*block, first, 1);
    }
}

#endif
