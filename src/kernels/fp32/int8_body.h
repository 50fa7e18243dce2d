/* Exact products of 8-bit codes, and the conversions to and from them. */
#include <string.h>

#include "kernels/fp32/tile_body.h"

#ifndef NO_QUAD_DOT

AK_INLINE void multiply_code_tile(const tile_work *shared, int rows, int vectors) {
    tile_work work = *shared;
    int64_t depth = work.product->depth;
    ivec totals[TILE_ROWS][TILE_VECTORS];
    EACH_SUM (r, v) {
        totals[r][v] = ivec_splat(0);
    }
    for (int64_t k = 0; k < depth; k++) {
        prefetch_later(work.upcoming, 0);
        work.upcoming += work.upcoming_step;
        ivec weights[TILE_VECTORS];
        AK_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            weights[v] = ivec_load((const int32_t *)work.b + k * PANEL_WIDTH + v * LANES);
        }
        AK_UNROLL
        for (int r = 0; r < rows; r++) {
            int32_t quad = 0;
            memcpy(&quad, &work.a[r * work.a_stride + k], sizeof quad);
            AK_UNROLL
            for (int v = 0; v < vectors; v++) {
                totals[r][v] = ivec_dot_quads(totals[r][v], ivec_splat(quad), weights[v]);
            }
        }
    }
    vec sums[TILE_ROWS][TILE_VECTORS];
    EACH_SUM (r, v) {
        sums[r][v] = ivec_to_float(totals[r][v]);
    }
    finish_sums(&work, sums, rows, vectors);
}

AK_INLINE void multiply_code_rows(const ak_panel_product *product, int vectors) {
    tile_work work = first_tile(product, product->depth);
    work.upcoming_step = work.upcoming_step * CODE_TILE_ROWS / TILE_ROWS / 2;
    while (work.row + CODE_TILE_ROWS <= product->rows) {
        multiply_code_tile(&work, CODE_TILE_ROWS, vectors);
        next_tile(&work, CODE_TILE_ROWS, product->depth);
    }
    while (work.row < product->rows) {
        multiply_code_tile(&work, 1, vectors);
        next_tile(&work, 1, 0);
    }
}

static void code_product(const ak_panel_product *product) {
    switch (ak_ceil_div(product->columns, LANES)) {
        TILE_CASE(1, multiply_code_rows(product, 1));
#if TILE_VECTORS > 2
        TILE_CASE(2, multiply_code_rows(product, 2));
        TILE_CASE(3, multiply_code_rows(product, 3));
#endif
    default:
        multiply_code_rows(product, TILE_VECTORS);
    }
}

#endif

/* Codes are made signed by flipping their top bit, which moves the zero point by 128. */
AK_INLINE vec signed_zero_point(const ak_code_move *move) {
    return vec_splat((float)(move->zero_point - (move->is_unsigned ? 128 : 0)));
}

AK_INLINE void flip_top_bits(int8_t codes[LANES]) {
    for (int i = 0; i < LANES; i++) {
        codes[i] = (int8_t)(codes[i] ^ INT8_MIN);
    }
}

AK_INLINE void quantize_lanes(const ak_code_move *move, int64_t row, int64_t column, int count) {
    vec x = vec_load(move->reals + row * move->real_stride + column, count);
    vec steps = vec_clamp(vec_div(x, vec_splat(move->scale)), vec_splat(-512), vec_splat(512));
    steps = vec_add(nearest_whole_product(steps, 1), signed_zero_point(move));
    steps = vec_if_nan(steps, vec_splat(move->is_unsigned ? -128 : 0), steps);
    int8_t codes[LANES];
    vec_store_int8(codes, vec_clamp(steps, vec_splat(-128), vec_splat(127)));
    if (move->is_unsigned) {
        flip_top_bits(codes);
    }
    memcpy(move->codes + row * move->code_stride + column, codes, (size_t)count);
}

AK_INLINE void dequantize_lanes(const ak_code_move *move, int64_t row, int64_t column, int count) {
    int8_t codes[LANES] = {0};
    memcpy(codes, move->codes + row * move->code_stride + column, (size_t)count);
    if (move->is_unsigned) {
        flip_top_bits(codes);
    }
    vec steps = vec_sub(vec_load_int8(codes), signed_zero_point(move));
    vec_store(move->reals + row * move->real_stride + column,
              vec_mul(steps, vec_splat(move->scale)), count);
}

AK_INLINE void move_code_lanes(bool quantizes, const ak_code_move *move, int64_t row,
                               int64_t column, int count) {
    if (quantizes) {
        quantize_lanes(move, row, column, count);
    } else {
        dequantize_lanes(move, row, column, count);
    }
}

AK_INLINE void move_codes(bool quantizes, ak_code_move move) {
    int64_t whole = move.columns / LANES * LANES;
    for (int64_t row = 0; row < move.rows; row++) {
        for (int64_t column = 0; column < whole; column += LANES) {
            move_code_lanes(quantizes, &move, row, column, LANES);
        }
        if (whole < move.columns) {
            move_code_lanes(quantizes, &move, row, whole, (int)((uint64_t)move.columns % LANES));
        }
    }
}

static void quantize(const ak_code_move *move) {
    move_codes(true, *move);
}

static void dequantize(const ak_code_move *move) {
    move_codes(false, *move);
}
