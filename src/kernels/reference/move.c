#include "kernels/reference/move.h"

#include <string.h>

#include "base/checked.h"
#include "kernels/copy.h"
#include "kernels/reference/walk.h"

static bool is_packed(const anekit_array *array) {
    return ak_dtype_size(array->type.dtype) == 0;
}

static char *address(const anekit_array *array, int64_t index) {
    return (char *)array->data + index * (int64_t)ak_dtype_size(array->type.dtype);
}

void ak_move_run(const anekit_array *to, int64_t to_index, const anekit_array *from,
                 int64_t from_index, int64_t count) {
    if (is_packed(to) || is_packed(from)) {
        for (int64_t i = 0; i < count; i++) {
            anekit_array_set(to, to_index + i, anekit_array_get(from, from_index + i));
        }
    } else if (count > 0) {
        ak_convert(address(to, to_index), to->type.dtype, address(from, from_index),
                   from->type.dtype, count);
    }
}

void ak_fill_run(const anekit_array *to, int64_t first, int64_t count, double value) {
    if (count > 0) {
        anekit_array_set(to, first, value);
    }
    for (int64_t filled = 1; filled < count; filled *= 2) {
        ak_move_run(to, first + filled, to, first, ak_min(filled, count - filled));
    }
}

ak_view ak_view_of(const anekit_array *array) {
    ak_view view = {.array = array};
    ak_dense_strides(&array->type, view.strides);
    return view;
}

static ak_strided strided(const ak_view *view) {
    return (ak_strided){address(view->array, view->offset), view->array->type.dtype, view->strides};
}

void ak_move_box(const ak_view *to, const ak_view *from, int rank, const int64_t *dims) {
    anekit_type box = ak_tensor_type(to->array->type.dtype, rank, dims);
    if (anekit_type_count(&box) == 0) {
        return;
    }
    if (!is_packed(to->array) && !is_packed(from->array)) {
        ak_copy_strided(rank, dims, strided(to), strided(from));
        return;
    }
    ak_walk walk = ak_walk_over(&box);
    for (int axis = 0; axis < rank; axis++) {
        walk.strides[axis][0] = to->strides[axis];
        walk.strides[axis][1] = from->strides[axis];
    }
    AK_EACH_POSITION (i, &walk) {
        ak_move_run(to->array, to->offset + walk.offsets[0], from->array,
                    from->offset + walk.offsets[1], 1);
    }
}

void ak_move_into(const anekit_array *to, const ak_view *from) {
    ak_view whole = ak_view_of(to);
    ak_move_box(&whole, from, to->type.rank, to->type.dims);
}
