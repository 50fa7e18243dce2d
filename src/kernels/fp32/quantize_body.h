/* Conversions to and from 8-bit codes. */
#include "kernels/fp32/math_body.h"

/* Codes are made signed by flipping their top bit, which moves the zero point by 128. */
AK_INLINE int signed_zero_point(const ak_code_move *move) {
    return move->zero_point - (move->is_unsigned ? 128 : 0);
}

AK_INLINE void flip_top_bits(int8_t *codes, int count) {
    for (int i = 0; i < count; i++) {
        codes[i] = (int8_t)(codes[i] ^ INT8_MIN);
    }
}

AK_INLINE void quantize_lanes(const ak_code_move *move, int64_t row, int64_t column, int count) {
    int64_t at = row * move->real_stride + column;
    vec x = move->halves != NULL ? vec_load_half(move->halves + at, count)
                                 : vec_load(move->reals + at, count);
    /* One correction of a product by the reciprocal gives the quotient, exact ties included. */
    float zero_point = (float)signed_zero_point(move);
    vec reciprocal = vec_splat(1 / move->scale);
    x = vec_clamp(x, vec_splat((-128 - zero_point) * move->scale),
                  vec_splat((127 - zero_point) * move->scale));
    vec steps = vec_mul(x, reciprocal);
    steps = vec_fma(vec_fma(steps, vec_splat(-move->scale), x), reciprocal, steps);
    steps = vec_sub(vec_add(steps, vec_splat(ROUNDER)), vec_splat(ROUNDER));
    /* A quotient near a tie may have been rounded onto it; the exact remainder shows that. */
    vec rest = vec_fma(steps, vec_splat(-move->scale), x);
    vec offset = vec_splat(zero_point);
    offset = vec_if_less(vec_splat(move->scale / 2), rest, vec_splat(zero_point + 1), offset);
    offset = vec_if_less(rest, vec_splat(-move->scale / 2), vec_splat(zero_point - 1), offset);
    steps = vec_add(steps, offset);
    steps = vec_if_nan(x, vec_splat(move->is_unsigned ? -128 : 0), steps);
    int8_t *codes = move->codes + row * move->code_stride + column;
    vec_store_bytes(codes, steps, count);
    if (move->is_unsigned) {
        flip_top_bits(codes, count);
    }
}

AK_INLINE void dequantize_lanes(const ak_code_move *move, int64_t row, int64_t column, int count) {
    int8_t codes[LANES] = {0};
    memcpy(codes, move->codes + row * move->code_stride + column, (size_t)count);
    if (move->is_unsigned) {
        flip_top_bits(codes, LANES);
    }
    vec steps = vec_sub(vec_load_int8(codes), vec_splat((float)signed_zero_point(move)));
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

/* Sums have been rounded already, so a tie among them means nothing and one product will do. */
static void quantize_sums(const ak_code_move move) {
    float reciprocal = 1 / move.scale;
    vec low = vec_splat(-128 * move.scale);
    vec high = vec_splat(127 * move.scale);
    for (int64_t row = 0; row < move.rows; row++) {
        const float *sums = move.reals + row * move.real_stride;
        int8_t *codes = move.codes + row * move.code_stride;
        for (int64_t column = 0; column < move.columns; column += LANES) {
            vec x = vec_load(sums + column, LANES);
            vec steps = nearest_whole_product(vec_clamp(x, low, high), reciprocal);
            vec_store_int8(codes + column, vec_if_nan(x, vec_splat(0), steps));
        }
    }
}

static void quantize(const ak_code_move *move) {
    if (move->holds_sums && move->zero_point == 0 && !move->is_unsigned &&
        move->columns % LANES == 0) {
        quantize_sums(*move);
        return;
    }
    move_codes(true, *move);
}

static void dequantize(const ak_code_move *move) {
    move_codes(false, *move);
}
