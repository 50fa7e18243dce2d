/* What the float and the integer product share: the walk from tile to tile, and the last step. */
#ifndef AK_KERNELS_FP32_TILE_BODY_H
#define AK_KERNELS_FP32_TILE_BODY_H

#include "kernels/fp32/math_body.h"

/* How many bytes ahead the weights are brought from the second-level cache to the first. */
#define WEIGHTS_AHEAD 1024

#define TILE_CASE(count, call)                                                                     \
    case count:                                                                                    \
        call;                                                                                      \
        break

typedef struct tile_work {
    const ak_panel_product *product;
    int64_t row;
    const float *a;
    int64_t a_stride;
    const void *b;
    float *widened;
    const char *upcoming; /* this tile's share of what to prefetch */
    int64_t upcoming_step;
    int64_t b_stride;
} tile_work;

/* Each tile prefetches `steps` times. */
AK_INLINE tile_work first_tile(const ak_panel_product *product, int64_t steps) {
    tile_work work = {product,          0,         product->a, product->a_stride, product->b,
                      product->widened, product->b};
    if (product->upcoming_size > 0) {
        int64_t all_steps = (ak_ceil_div(product->rows, TILE_ROWS) + 1) * ak_max(steps, 1);
        work.upcoming = product->upcoming;
        work.upcoming_step = ak_min(product->upcoming_size / all_steps, AK_CACHE_LINE);
    }
    return work;
}

AK_INLINE void next_tile(tile_work *work, int rows, int64_t steps) {
    work->row += rows;
    if (rows > 0 && work->row < work->product->rows) {
        work->a += rows * work->a_stride;
        work->upcoming += steps * work->upcoming_step;
    }
}

AK_INLINE vec load_weights(ak_weight_format format, const void *b, int64_t at) {
    switch (format) {
    case AK_WEIGHTS_FP16:
        return vec_load_half((const uint16_t *)b + at, LANES);
    case AK_WEIGHTS_BF16:
        return vec_load_bfloat((const uint16_t *)b + at, LANES);
    case AK_WEIGHTS_INT8:
        return vec_load_int8((const int8_t *)b + at);
    default:
        return vec_load((const float *)b + at, LANES);
    }
}

AK_INLINE int lanes_of_vector(const ak_panel_product *product, int64_t v, int vectors) {
    return v == vectors - 1 ? product->columns - (vectors - 1) * LANES : LANES;
}

AK_INLINE vec load_bias(const ak_panel_product *product, int64_t v, int count) {
    return product->bias != NULL ? vec_load(product->bias + v * LANES, count) : vec_splat(0);
}

AK_INLINE void start_sums(const tile_work *work, vec sums[TILE_ROWS][TILE_VECTORS], int rows,
                          int vectors) {
    const ak_panel_product *product = work->product;
    AK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int count = lanes_of_vector(product, v, vectors);
        vec start = product->scales == NULL ? load_bias(product, v, count) : vec_splat(0);
        AK_UNROLL
        for (int r = 0; r < rows; r++) {
            sums[r][v] = start;
            prefetch_later(product->c + (work->row + r) * product->c_stride + v * LANES, 0);
        }
    }
    for (int r = 0; product->addend != NULL && r < rows; r++) {
        AK_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            prefetch_later(product->addend + (work->row + r) * product->addend_stride + v * LANES,
                           0);
        }
    }
}

#define EACH_SUM(r, v)                                                                             \
    AK_UNROLL                                                                                      \
    for (int64_t v = 0; (v) < vectors; (v)++)                                                      \
        AK_UNROLL                                                                                  \
    for (int64_t r = 0; (r) < rows; (r)++)

AK_INLINE void finish_sums(const tile_work *work, vec sums[TILE_ROWS][TILE_VECTORS], int rows,
                           int vectors) {
    const ak_panel_product *product = work->product;
    if (product->scales != NULL) {
        EACH_SUM (r, v) {
            int count = lanes_of_vector(product, v, vectors);
            sums[r][v] = vec_fma(sums[r][v], vec_load(product->scales + v * LANES, count),
                                 load_bias(product, v, count));
        }
    }
    if (product->addend != NULL) {
        EACH_SUM (r, v) {
            const float *addend = product->addend + (work->row + r) * product->addend_stride;
            int count = lanes_of_vector(product, v, vectors);
            sums[r][v] = vec_add(sums[r][v], vec_load(addend + v * LANES, count));
        }
    }
    if (product->clamps) {
        EACH_SUM (r, v) {
            sums[r][v] = vec_clamp(sums[r][v], vec_splat(product->low), vec_splat(product->high));
        }
    }
    const ak_panel_product own = *product; /* the stores could alias the original */
    EACH_SUM (r, v) {
        vec_store(own.c + (work->row + r) * own.c_stride + v * LANES, sums[r][v],
                  lanes_of_vector(&own, v, vectors));
    }
}

#endif
