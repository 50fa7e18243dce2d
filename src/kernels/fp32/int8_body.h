/* Exact products of 8-bit codes. */
#include <string.h>

#include "kernels/fp32/tile_body.h"

#ifndef NO_QUAD_DOT

AK_INLINE uint32_t quad_at(const float *place) {
    uint32_t quad = 0;
    memcpy(&quad, place, sizeof quad);
    return quad;
}

AK_INLINE ivec splat_quad(const tile_work *work, int64_t row, int64_t k) {
    return ivec_splat((int32_t)quad_at(&work->a[row * work->a_stride + k]));
}

AK_INLINE ivec load_quads(const tile_work *work, int64_t k, int64_t v) {
    return ivec_load((const int32_t *)work->b + k * PANEL_WIDTH + v * LANES);
}

AK_INLINE void add_quads(ivec totals[TILE_ROWS][TILE_VECTORS], const tile_work *work, int64_t k,
                         int rows, int vectors) {
    ivec weights[TILE_VECTORS];
    AK_UNROLL
    for (int v = 0; v < vectors; v++) {
        weights[v] = load_quads(work, k, v);
    }
    AK_UNROLL
    for (int r = 0; r < rows; r++) {
        ivec x = splat_quad(work, r, k);
        AK_UNROLL
        for (int v = 0; v < vectors; v++) {
            totals[r][v] = ivec_dot_quads(totals[r][v], x, weights[v]);
        }
    }
}

#ifdef HAS_PAIR_SUMS

#include "kernels/fp32/pair_sums_body.h"

#else

AK_INLINE void add_tile_as(ivec totals[TILE_ROWS][TILE_VECTORS], tile_work work, int rows,
                           int vectors, bool is_signed) {
    (void)is_signed;
    EACH_SUM (r, v) {
        totals[r][v] = ivec_splat(0);
    }
    for (int64_t k = 0; k < work.product->depth; k++) {
        add_quads(totals, &work, k, rows, vectors);
    }
}

#endif

AK_INLINE void multiply_code_tile(const tile_work *work, int rows, int vectors, bool is_signed) {
    ivec totals[TILE_ROWS][TILE_VECTORS];
    add_tile_as(totals, *work, rows, vectors, is_signed);
    vec sums[TILE_ROWS][TILE_VECTORS];
    EACH_SUM (r, v) {
        sums[r][v] = ivec_to_float(totals[r][v]);
    }
    finish_sums(work, sums, rows, vectors);
}

AK_INLINE void multiply_code_rows(const ak_panel_product *product, int vectors, bool is_signed) {
    int64_t steps = product->depth / 4;
    tile_work work = first_tile(product, steps);
    work.upcoming_step = work.upcoming_step * CODE_TILE_ROWS / TILE_ROWS;
    while (work.row + CODE_TILE_ROWS <= product->rows) {
        multiply_code_tile(&work, CODE_TILE_ROWS, vectors, is_signed);
        next_tile(&work, CODE_TILE_ROWS, steps);
    }
    while (work.row < product->rows) {
        multiply_code_tile(&work, 1, vectors, is_signed);
        next_tile(&work, 1, 0);
    }
}

AK_INLINE void code_product_as(const ak_panel_product *product, bool is_signed) {
    if (product->columns <= LANES) {
        multiply_code_rows(product, 1, is_signed);
#if TILE_VECTORS > 2
    } else if (product->columns <= 2 * LANES) {
        multiply_code_rows(product, 2, is_signed);
    } else if (product->columns <= 3 * LANES) {
        multiply_code_rows(product, 3, is_signed);
#endif
    } else {
        multiply_code_rows(product, TILE_VECTORS, is_signed);
    }
}

static void code_product(const ak_panel_product *product) {
#ifdef HAS_PAIR_SUMS
    if (!product->follows_same_a) {
        survey_codes(*product);
    }
    if (!((const code_survey *)product->widened)->has_negatives) {
        code_product_as(product, false);
        return;
    }
#endif
    code_product_as(product, true);
}

#endif
