/* Arithmetic on dimensions that may be unknown. Results stop at AK_HUGE_DIM, which no valid type
 * holds, so an overflow ends as a refusal of the type and never as a wrapped size. */
#ifndef AK_IR_DIMS_H
#define AK_IR_DIMS_H

#include "base/checked.h"
#include "ir/type.h"

#define AK_HUGE_DIM (AK_MAX_ELEMENTS << 8)

static inline bool ak_dim_is_known(int64_t dim) {
    return dim != ANEKIT_UNKNOWN_DIM;
}

/* Whether the two could be equal. */
static inline bool ak_dims_agree(int64_t a, int64_t b) {
    return a == b || !ak_dim_is_known(a) || !ak_dim_is_known(b);
}

/* Of two that agree, the one that says more. */
static inline int64_t ak_dim_merge(int64_t a, int64_t b) {
    return ak_dim_is_known(a) ? a : b;
}

static inline int64_t ak_dim_add(int64_t a, int64_t b) {
    if (!ak_dim_is_known(a) || !ak_dim_is_known(b)) {
        return ANEKIT_UNKNOWN_DIM;
    }
    return ak_min(a + b, AK_HUGE_DIM);
}

static inline int64_t ak_dim_mul(int64_t a, int64_t b) {
    int64_t product = 0;
    if (!ak_dim_is_known(a) || !ak_dim_is_known(b)) {
        return ANEKIT_UNKNOWN_DIM;
    }
    return ak_checked_mul(a, b, &product) ? ak_min(product, AK_HUGE_DIM) : AK_HUGE_DIM;
}

/* Of the axes from `first` up to, but not including, `end`. */
static inline int64_t ak_dim_product(const anekit_type *type, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) {
        product = ak_dim_mul(product, type->dims[axis]);
    }
    return product;
}

/* A static shape with leading axes of size 1 added, or with its leading axes merged. */
static inline anekit_type ak_type_with_rank(const anekit_type *type, int rank) {
    anekit_type result = {.dtype = type->dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        result.dims[axis] = 1;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        result.dims[ak_max(axis + rank - type->rank, 0)] *= type->dims[axis];
    }
    return result;
}

static inline bool ak_same_but_for_leading_ones(const anekit_type *a, const anekit_type *b) {
    anekit_type left = ak_type_with_rank(a, ANEKIT_MAX_RANK);
    anekit_type right = ak_type_with_rank(b, ANEKIT_MAX_RANK);
    return ak_same_shape(&left, &right);
}

#endif
