/* Exact products of 8-bit codes, and the conversions to and from them. */
#include <string.h>

#include "kernels/fp32/tile_body.h"

#ifndef NO_QUAD_DOT

/* Quads whose 16-bit sums of pairs are added before they are widened, where that is safe. */
#define RUN_DEPTH 4

AK_INLINE ivec splat_quad(const tile_work *work, int64_t row, int64_t k) {
    int32_t quad = 0;
    memcpy(&quad, &work->a[row * work->a_stride + k], sizeof quad);
    return ivec_splat(quad);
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

/* Each 16-bit sum of a run takes eight codes. If those add up to 255 at most, no weights can make
 * it overflow. Codes after a relu are mostly small, so nearly every run passes. */
AK_INLINE uint32_t large_bits(const float *run) {
    const uint64_t low_bytes = 0x00ff00ff00ff00ffU;
    uint64_t halves[2];
    memcpy(halves, run, sizeof halves);
    uint64_t bytes = halves[0] + halves[1];
    uint64_t pairs = (bytes & low_bytes) + (bytes >> 8 & low_bytes);
    return (uint32_t)(pairs + (pairs >> 32)) & 0xff00ff00U;
}

/* Notes in `widened`, for each run of each whole tile, whether it passes. */
static void survey_runs(const ak_panel_product product) {
    bool *is_small = (bool *)product.widened;
    for (int64_t row = 0; row + CODE_TILE_ROWS <= product.rows; row += CODE_TILE_ROWS) {
        for (int64_t k = 0; k + RUN_DEPTH <= product.depth; k += RUN_DEPTH) {
            uint32_t bits = 0;
            AK_UNROLL
            for (int r = 0; r < CODE_TILE_ROWS; r++) {
                bits |= large_bits(product.a + (row + r) * product.a_stride + k);
            }
            *is_small++ = bits == 0;
        }
    }
}

AK_INLINE void add_small_run(ivec totals[TILE_ROWS][TILE_VECTORS], tile_work work, int64_t k,
                             int vectors) {
    work.b = (const int32_t *)work.b + k * PANEL_WIDTH;
    AK_UNROLL
    for (int r = 0; r < CODE_TILE_ROWS; r++) {
        ivec x[RUN_DEPTH];
        __asm__("" : "+r"(work.b)); /* weights are read again for each row: no registers are left */
        AK_UNROLL
        for (int i = 0; i < RUN_DEPTH; i++) {
            x[i] = splat_quad(&work, r, k + i);
        }
        AK_UNROLL
        for (int v = 0; v < vectors; v++) {
            ivec pairs = ivec_pair_sums(x[0], load_quads(&work, 0, v));
            AK_UNROLL
            for (int i = 1; i < RUN_DEPTH; i++) {
                pairs = ivec_add_pairs(pairs, ivec_pair_sums(x[i], load_quads(&work, i, v)));
            }
            totals[r][v] = ivec_total_pairs(totals[r][v], pairs);
            if (r < RUN_DEPTH) {
                prefetch_soon(work.b,
                              (r * PANEL_WIDTH + v * LANES) * 4 + (int64_t)2 * WEIGHTS_AHEAD);
            }
        }
    }
}

/* Two loops, since the compiler keeps the totals in place in each only if they are apart. */
AK_INLINE void add_runs(ivec totals[TILE_ROWS][TILE_VECTORS], tile_work work, int64_t runs,
                        int vectors) {
    const bool *is_small = (const bool *)work.widened + work.row / CODE_TILE_ROWS * runs;
    int64_t small_count = 0;
    for (int64_t run = 0; run < runs; run++) {
        prefetch_later(work.upcoming, run * work.upcoming_step);
        if (__builtin_expect(is_small[run], 1)) {
            add_small_run(totals, work, run * RUN_DEPTH, vectors);
            small_count++;
        }
    }
    for (int64_t k = 0; small_count < runs && k < runs * RUN_DEPTH; k++) {
        if (!is_small[(uint64_t)k / RUN_DEPTH]) {
            add_quads(totals, &work, k, CODE_TILE_ROWS, vectors);
        }
    }
}

#endif

AK_INLINE void multiply_code_tile(const tile_work *shared, int rows, int vectors) {
    tile_work work = *shared;
    int64_t depth = work.product->depth;
    ivec totals[TILE_ROWS][TILE_VECTORS];
    EACH_SUM (r, v) {
        totals[r][v] = ivec_splat(0);
    }
    int64_t done = 0;
#ifdef HAS_PAIR_SUMS
    if (rows == CODE_TILE_ROWS) {
        done = depth / RUN_DEPTH * RUN_DEPTH;
        add_runs(totals, work, depth / RUN_DEPTH, vectors);
    }
#endif
    for (int64_t k = done; k < depth; k++) {
        add_quads(totals, &work, k, rows, vectors);
    }
    vec sums[TILE_ROWS][TILE_VECTORS];
    EACH_SUM (r, v) {
        sums[r][v] = ivec_to_float(totals[r][v]);
    }
    finish_sums(&work, sums, rows, vectors);
}

AK_INLINE void multiply_code_rows(const ak_panel_product *product, int vectors) {
    int64_t steps = ak_ceil_div(product->depth, RUN_DEPTH);
    tile_work work = first_tile(product, steps);
    work.upcoming_step = work.upcoming_step * CODE_TILE_ROWS / TILE_ROWS;
    while (work.row + CODE_TILE_ROWS <= product->rows) {
        multiply_code_tile(&work, CODE_TILE_ROWS, vectors);
        next_tile(&work, CODE_TILE_ROWS, steps);
    }
    while (work.row < product->rows) {
        multiply_code_tile(&work, 1, vectors);
        next_tile(&work, 1, 0);
    }
}

static void code_product(const ak_panel_product *product) {
#ifdef HAS_PAIR_SUMS
    if (!product->follows_same_a) {
        survey_runs(*product);
    }
#endif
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
    int64_t at = row * move->real_stride + column;
    vec x = move->halves != NULL ? vec_load_half(move->halves + at, count)
                                 : vec_load(move->reals + at, count);
    /* One correction of a product by the reciprocal gives the quotient, exact ties included. */
    vec bound = vec_splat(512 * fabsf(move->scale));
    vec reciprocal = vec_splat(1 / move->scale);
    x = vec_clamp(x, vec_sub(vec_splat(0), bound), bound);
    vec steps = vec_mul(x, reciprocal);
    steps = vec_fma(vec_fma(steps, vec_splat(-move->scale), x), reciprocal, steps);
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
