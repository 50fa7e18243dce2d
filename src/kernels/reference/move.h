/* Moving elements between dense arrays in runs, converting them where the dtypes differ. */
#ifndef AK_KERNELS_REFERENCE_MOVE_H
#define AK_KERNELS_REFERENCE_MOVE_H

#include "ir/type.h"

void ak_move_run(const anekit_array *to, int64_t to_index, const anekit_array *from,
                 int64_t from_index, int64_t count);

void ak_fill_run(const anekit_array *to, int64_t first, int64_t count, double value);

/* Strided elements of an array. A source's strides may be zero or negative. */
typedef struct ak_view {
    const anekit_array *array;
    int64_t offset;
    int64_t strides[ANEKIT_MAX_RANK];
} ak_view;

/* The whole of an array. */
ak_view ak_view_of(const anekit_array *array);

void ak_move_box(const ak_view *to, const ak_view *from, int rank, const int64_t *dims);

/* Fills all of `to` from a view with its shape. */
void ak_move_into(const anekit_array *to, const ak_view *from);

#endif
