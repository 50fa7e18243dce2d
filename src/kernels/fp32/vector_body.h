/* Products of one vector with a matrix that is read where it lies, such as a cache of keys. */
#include "kernels/fp32/rows_body.h"

#define WEIGHED_VECTORS 4
#define ROWS_AHEAD 16

AK_INLINE vec load_matrix(const ak_vector_product *product, bool is_half, int64_t row,
                          int64_t column, int count) {
    int64_t at = row * product->stride + column;
    prefetch_soon(product->matrix, (at + ROWS_AHEAD * product->stride) * (is_half ? 2 : 4));
    return is_half ? vec_load_half((const uint16_t *)product->matrix + at, count)
                   : vec_load((const float *)product->matrix + at, count);
}

AK_INLINE void dot_rows_as(ak_vector_product product, bool is_half) {
    int64_t whole = product.columns / LANES * LANES;
    int rest = (int)(product.columns - whole);
    for (int64_t row = 0; row < product.rows; row++) {
        vec sum = vec_splat(0);
        for (int64_t column = 0; column < whole; column += LANES) {
            sum = vec_fma(load_matrix(&product, is_half, row, column, LANES),
                          vec_load(product.vector + column, LANES), sum);
        }
        if (rest > 0) {
            sum = vec_fma(load_matrix(&product, is_half, row, whole, rest),
                          vec_load(product.vector + whole, rest), sum);
        }
        product.out[row] = combine_lanes(AK_ROW_SUM, sum);
    }
}

AK_INLINE void weigh_columns(const ak_vector_product *product, bool is_half, int64_t first,
                             int vectors, int count) {
    vec sums[WEIGHED_VECTORS];
    AK_UNROLL
    for (int v = 0; v < vectors; v++) {
        sums[v] = vec_splat(0);
    }
    for (int64_t row = 0; row < product->rows; row++) {
        vec weight = vec_splat(product->vector[row]);
        AK_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            vec entries = load_matrix(product, is_half, row, first + v * LANES, count);
            sums[v] = vec_fma(entries, weight, sums[v]);
        }
    }
    AK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        vec_store(product->out + first + v * LANES, sums[v], count);
    }
}

AK_INLINE void weigh_rows_as(ak_vector_product product, bool is_half) {
    const int64_t width = (int64_t)WEIGHED_VECTORS * LANES;
    int64_t first = 0;
    for (; first + width <= product.columns; first += width) {
        weigh_columns(&product, is_half, first, WEIGHED_VECTORS, LANES);
    }
    for (; first < product.columns; first += LANES) {
        weigh_columns(&product, is_half, first, 1, lanes_at(first, product.columns));
    }
}

static void dot_rows(const ak_vector_product *product) {
    if (product->is_half) {
        dot_rows_as(*product, true);
    } else {
        dot_rows_as(*product, false);
    }
}

static void weigh_rows(const ak_vector_product *product) {
    if (product->is_half) {
        weigh_rows_as(*product, true);
    } else {
        weigh_rows_as(*product, false);
    }
}
