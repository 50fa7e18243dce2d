/* Copies and transposes, converting between 16-bit floats and fp32 on the way. */
#ifndef AK_KERNELS_FP32_MOVE_BODY_H
#define AK_KERNELS_FP32_MOVE_BODY_H

#include "kernels/fp32/math_body.h"

AK_INLINE vec move_load(ak_move move, const void *from, int64_t offset, int count) {
    if (move == AK_MOVE_8) {
        return vec_load_bytes((const int8_t *)from + offset, count);
    }
    if (move == AK_MOVE_16) {
        return vec_load_bits((const uint16_t *)from + offset, count);
    }
    if (move == AK_MOVE_WIDEN) {
        return vec_load_half((const uint16_t *)from + offset, count);
    }
    if (move == AK_MOVE_WIDEN_BF16) {
        return vec_load_bfloat((const uint16_t *)from + offset, count);
    }
    return vec_load((const float *)from + offset, count);
}

AK_INLINE void move_store(ak_move move, void *to, int64_t offset, vec value, int count) {
    if (move == AK_MOVE_8) {
        vec_store_bytes((int8_t *)to + offset, value, count);
    } else if (move == AK_MOVE_16) {
        vec_store_bits((uint16_t *)to + offset, value, count);
    } else if (move == AK_MOVE_NARROW) {
        vec_store_half((uint16_t *)to + offset, value, count);
    } else {
        vec_store((float *)to + offset, value, count);
    }
}

AK_INLINE void copy_rows_as(ak_move move, ak_plane_move plane) {
    int64_t whole = plane.columns / LANES * LANES;
    int rest = (int)(plane.columns - whole);
    for (int64_t row = 0; row < plane.rows; row++) {
        int64_t to = row * plane.to_stride;
        int64_t from = row * plane.from_stride;
        for (int64_t i = 0; i < whole; i += LANES) {
            move_store(move, plane.to, to + i, move_load(move, plane.from, from + i, LANES), LANES);
        }
        if (rest > 0) {
            vec last = move_load(move, plane.from, from + whole, rest);
            move_store(move, plane.to, to + whole, last, rest);
        }
    }
}

AK_INLINE void transpose_square(ak_move move, const ak_plane_move *plane, int64_t row,
                                int64_t column, int rows, int columns) {
    vec square[LANES];
    int64_t offset = column * plane->from_stride + row;
    AK_UNROLL
    for (int i = 0; i < LANES; i++) {
        AK_OPAQUE(offset);
        square[i] = i < columns ? move_load(move, plane->from, offset, rows) : vec_splat(0);
        offset += plane->from_stride;
    }
    vec_transpose(square);
    offset = row * plane->to_stride + column;
    AK_UNROLL
    for (int i = 0; i < LANES; i++) {
        AK_OPAQUE(offset);
        if (i < rows) {
            move_store(move, plane->to, offset, square[i], columns);
        }
        offset += plane->to_stride;
    }
}

/* The processor's own prefetching cannot follow so many short runs. Squares that share their cache
 * lines, by their `place` along the runs, ask for them once. */
AK_INLINE void prefetch_square(const void *start, int64_t run, int64_t place, int64_t stride,
                               int64_t size) {
    if (place * size % AK_CACHE_LINE != 0) {
        return;
    }
    int64_t offset = (run * stride + place) * size;
    AK_UNROLL
    for (int i = 0; i < LANES; i++) {
        AK_OPAQUE(offset);
        prefetch_later(start, offset);
        offset += stride * size;
    }
}

/* Strips of 64 rows use whole cache lines and few pages on both sides. */
AK_INLINE void transpose_as(ak_move move, ak_plane_move plane) {
    int64_t size = move == AK_MOVE_8 ? 1 : 2;
    int64_t from_size = move == AK_MOVE_32 || move == AK_MOVE_NARROW ? 4 : size;
    bool widens = move == AK_MOVE_WIDEN || move == AK_MOVE_WIDEN_BF16;
    int64_t to_size = move == AK_MOVE_32 || widens ? 4 : size;
    bool is_large = plane.rows * plane.columns >= 32768;
    for (int64_t strip = 0; strip < plane.rows; strip += 64) {
        int64_t strip_end = ak_min(strip + 64, plane.rows);
        for (int64_t column = 0; column < plane.columns; column += LANES) {
            int columns = lanes_at(column, plane.columns);
            for (int64_t row = strip; row < strip_end; row += LANES) {
                int rows = lanes_at(row, plane.rows);
                if (is_large) {
                    int64_t ahead = column + (int64_t)2 * LANES;
                    prefetch_square(plane.from, ahead, row, plane.from_stride, from_size);
                    prefetch_square(plane.to, row, ahead, plane.to_stride, to_size);
                }
                if (rows == LANES && columns == LANES) {
                    transpose_square(move, &plane, row, column, LANES, LANES);
                } else {
                    transpose_square(move, &plane, row, column, rows, columns);
                }
            }
        }
    }
}

#define FOR_EACH_MOVE(function)                                                                    \
    switch (move) {                                                                                \
    case AK_MOVE_8:                                                                                \
        function(AK_MOVE_8, *plane);                                                               \
        break;                                                                                     \
    case AK_MOVE_16:                                                                               \
        function(AK_MOVE_16, *plane);                                                              \
        break;                                                                                     \
    case AK_MOVE_32:                                                                               \
        function(AK_MOVE_32, *plane);                                                              \
        break;                                                                                     \
    case AK_MOVE_WIDEN:                                                                            \
        function(AK_MOVE_WIDEN, *plane);                                                           \
        break;                                                                                     \
    case AK_MOVE_WIDEN_BF16:                                                                       \
        function(AK_MOVE_WIDEN_BF16, *plane);                                                      \
        break;                                                                                     \
    case AK_MOVE_NARROW:                                                                           \
        function(AK_MOVE_NARROW, *plane);                                                          \
        break;                                                                                     \
    }

static void copy_rows(ak_move move, const ak_plane_move *plane) {
    FOR_EACH_MOVE(copy_rows_as)
}

static void transpose(ak_move move, const ak_plane_move *plane) {
    FOR_EACH_MOVE(transpose_as)
}

#endif
