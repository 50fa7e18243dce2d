#include "kernels/copy.h"

#include <string.h>

#include "base/checked.h"
#include "kernels/fp32/kernels.h"
#include "kernels/loops.h"

enum {
    TO,
    FROM
};

/* Below this, moving single elements beats filling and transposing whole vectors. */
#define LEAST_TRANSPOSED_SIDE 3

static bool find_move(anekit_dtype to, anekit_dtype from, ak_move *out_move) {
    if (to == from) {
        static const ak_move by_size[] = {[1] = AK_MOVE_8, [2] = AK_MOVE_16, [4] = AK_MOVE_32};
        size_t size = ak_dtype_size(to);
        *out_move = by_size[size % 8];
        return size % 8 != 0;
    }
    if (to == ANEKIT_FP32 && from == ANEKIT_BF16) {
        *out_move = AK_MOVE_WIDEN_BF16;
        return true;
    }
    *out_move = to == ANEKIT_FP32 ? AK_MOVE_WIDEN : AK_MOVE_NARROW;
    return (to == ANEKIT_FP32 && from == ANEKIT_FP16) || (to == ANEKIT_FP16 && from == ANEKIT_FP32);
}

static void convert_each(const anekit_array *to, int64_t to_stride, const anekit_array *from,
                         int64_t from_stride, int64_t count) {
    bool is_integral = ak_dtype_is_integer(to->type.dtype) &&
                       ak_dtype_is_integer(from->type.dtype) && from->type.dtype != ANEKIT_UINT64;
    int64_t low = is_integral ? ak_dtype_min(to->type.dtype) : 0;
    int64_t high = is_integral ? ak_dtype_max(to->type.dtype) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (is_integral) {
            int64_t value = ak_array_get_int(from, i * from_stride);
            ak_array_set_int(to, i * to_stride, ak_clamp(value, low, high));
        } else {
            anekit_array_set(to, i * to_stride, anekit_array_get(from, i * from_stride));
        }
    }
}

void ak_convert(void *to, anekit_dtype to_dtype, const void *from, anekit_dtype from_dtype,
                int64_t count) {
    ak_move move = AK_MOVE_32;
    if (count <= 0) {
        return;
    }
    if (to_dtype == from_dtype) {
        memmove(to, from, (size_t)ak_ceil_div(count * anekit_dtype_bits(to_dtype), 8));
    } else if (find_move(to_dtype, from_dtype, &move)) {
        ak_kernels_current()->copy_rows(move, &(ak_plane_move){to, 0, from, 0, 1, count});
    } else {
        convert_each(&(anekit_array){{to_dtype}, to}, 1,
                     &(anekit_array){{from_dtype}, (void *)from}, 1, count);
    }
}

static inline void move_each(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                             int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
    }
}

static void copy_line(ak_strided to, ak_strided from, int64_t count) {
    int64_t to_stride = to.strides[0];
    int64_t from_stride = from.strides[0];
    if (to_stride == 1 && from_stride == 1) {
        ak_convert(to.data, to.dtype, from.data, from.dtype, count);
    } else if (to.dtype != from.dtype) {
        convert_each(&(anekit_array){{to.dtype}, to.data}, to_stride,
                     &(anekit_array){{from.dtype}, from.data}, from_stride, count);
    } else if (ak_dtype_size(to.dtype) == 4) {
        move_each(to.data, to_stride, from.data, from_stride, count, 4);
    } else if (ak_dtype_size(to.dtype) == 2) {
        move_each(to.data, to_stride, from.data, from_stride, count, 2);
    } else if (ak_dtype_size(to.dtype) == 1) {
        move_each(to.data, to_stride, from.data, from_stride, count, 1);
    } else {
        move_each(to.data, to_stride, from.data, from_stride, count,
                  (int64_t)ak_dtype_size(to.dtype));
    }
}

static void *advance(ak_strided side, int64_t offset) {
    return (char *)side.data + offset * (int64_t)ak_dtype_size(side.dtype);
}

/* Copies the last two axes of `loops`. */
static void copy_plane(const ak_loops *loops, ak_strided to, ak_strided from) {
    int row = loops->rank - 2;
    int column = loops->rank - 1;
    const int64_t *dims = loops->dims;
    ak_move move = AK_MOVE_32;
    if (find_move(to.dtype, from.dtype, &move) && to.strides[column] == 1) {
        if (from.strides[column] == 1) {
            ak_plane_move plane = {to.data,           to.strides[row], from.data,
                                   from.strides[row], dims[row],       dims[column]};
            ak_kernels_current()->copy_rows(move, &plane);
            return;
        }
        if (from.strides[row] == 1 && ak_min(dims[row], dims[column]) >= LEAST_TRANSPOSED_SIDE) {
            ak_plane_move plane = {to.data,   to.strides[row], from.data, from.strides[column],
                                   dims[row], dims[column]};
            ak_kernels_current()->transpose(move, &plane);
            return;
        }
    }
    int inner = dims[column] < 8 && dims[row] > dims[column] ? row : column;
    int outer = row + column - inner;
    for (int64_t i = 0; i < dims[outer]; i++) {
        ak_strided to_line = {advance(to, i * to.strides[outer]), to.dtype, &to.strides[inner]};
        ak_strided from_line = {advance(from, i * from.strides[outer]), from.dtype,
                                &from.strides[inner]};
        copy_line(to_line, from_line, dims[inner]);
    }
}

void ak_copy_strided(int rank, const int64_t *dims, ak_strided to, ak_strided from) {
    ak_loops loops;
    loops.rank = rank;
    loops.operand_count = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == 0) {
            return;
        }
        loops.dims[axis] = dims[axis];
    }
    ak_loops_add(&loops, to.strides);
    ak_loops_add(&loops, from.strides);
    ak_loops_simplify(&loops, 2);
    int outer_rank = loops.rank - 2;
    /* The axis along which the source is contiguous joins the plane. */
    for (int axis = 0; axis < outer_rank; axis++) {
        if (loops.strides[FROM][axis] == 1) {
            ak_loops_swap(&loops, axis, outer_rank);
        }
    }
    int64_t planes = ak_loops_count(&loops, outer_rank);
    for (int64_t index = 0; index < planes; index++) {
        int64_t offsets[2];
        ak_loops_offsets(&loops, outer_rank, index, offsets);
        copy_plane(&loops, (ak_strided){advance(to, offsets[TO]), to.dtype, loops.strides[TO]},
                   (ak_strided){advance(from, offsets[FROM]), from.dtype, loops.strides[FROM]});
    }
}
