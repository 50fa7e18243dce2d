#include "kernels/reference/walk.h"

#include <string.h>

ak_walk ak_walk_leading(const anekit_type *type, int rank) {
    ak_walk walk = {.rank = rank, .count = 1};
    for (int axis = 0; axis < rank; axis++) {
        walk.dims[axis] = type->dims[axis];
        walk.count *= type->dims[axis];
    }
    return walk;
}

ak_walk ak_walk_over(const anekit_type *type) {
    return ak_walk_leading(type, type->rank);
}

ak_walk ak_walk_axes(const anekit_type *type, unsigned axes) {
    int64_t strides[ANEKIT_MAX_RANK];
    ak_dense_strides(type, strides);
    ak_walk walk = {.count = 1};
    for (int axis = 0; axis < type->rank; axis++) {
        if ((axes >> axis & 1) != 0) {
            walk.dims[walk.rank] = type->dims[axis];
            walk.strides[walk.rank][0] = strides[axis];
            walk.count *= type->dims[axis];
            walk.rank++;
        }
    }
    return walk;
}

void ak_walk_broadcast(ak_walk *walk, int track, const anekit_type *type, int inner_rank) {
    int64_t strides[ANEKIT_MAX_RANK];
    ak_dense_strides(type, strides);
    int missing = walk->rank - (type->rank - inner_rank);
    for (int axis = 0; axis < type->rank - inner_rank; axis++) {
        if (axis + missing >= 0 && type->dims[axis] != 1) {
            walk->strides[axis + missing][track] = strides[axis];
        }
    }
}

ak_row ak_walk_split_row(ak_walk *walk) {
    ak_row row = {.length = 1};
    while (walk->rank > 0 && row.length == 1) {
        walk->rank--;
        row.length = walk->dims[walk->rank];
        memcpy(row.strides, walk->strides[walk->rank], sizeof(row.strides));
    }
    walk->count /= row.length;
    return row;
}
