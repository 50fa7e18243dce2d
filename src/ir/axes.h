/* Axes and sizes that ops take as parameters, checked and put in one form. Type rules call these,
 * so they do not fail on a call whose types have been inferred from the same operands. */
#ifndef AK_IR_AXES_H
#define AK_IR_AXES_H

#include "ir/call.h"

/* A scalar parameter, or its default, as an axis from 0 to rank - 1. */
anekit_status ak_axis_resolve(const ak_call *call, const char *param, int rank, int *out_axis);

/* A vector parameter as a mask with bit i set for axis i. Omitted, it means every axis. */
anekit_status ak_axes_resolve(const ak_call *call, const char *param, int rank, unsigned *out_mask);

/* The axes of `x` that a reduce_* op (argmax and argmin too) or layer_norm works over. */
anekit_status ak_reduce_axes(const ak_call *call, unsigned *out_mask);

/* transpose: axis i of the result is axis out_perm[i] of `x`. */
anekit_status ak_perm_resolve(const ak_call *call, int out_perm[ANEKIT_MAX_RANK]);

/* NumPy's broadcast of two shapes, with the dtype of `a`. False if they conflict. */
bool ak_broadcast(const anekit_type *a, const anekit_type *b, anekit_type *out_type);

/* For each axis of `result`, the stride in the dense `operand`: 0 where it is repeated. */
void ak_broadcast_strides(const anekit_type *operand, const anekit_type *result,
                          int64_t out_strides[ANEKIT_MAX_RANK]);

/* pad: the amounts on every axis of `x`; at least 0, or ANEKIT_UNKNOWN_DIM until they are known. */
typedef struct ak_padding {
    int64_t before[ANEKIT_MAX_RANK];
    int64_t after[ANEKIT_MAX_RANK];
} ak_padding;

anekit_status ak_pad_resolve(const ak_call *call, ak_padding *out_padding);

/* split: the size of result `index` along `axis`, the call's resolved axis. */
int64_t ak_split_size(const ak_call *call, int axis, size_t index);

/* upsample_*, resize_bilinear and resize_nearest_neighbor: the result's height and width. */
anekit_status ak_resize_size(const ak_call *call, int64_t out_size[2]);

/* matmul as a batch of [rows, depth] by [depth, columns]. A vector operand is a matrix of one row
 * (x) or one column (y), and is never transposed. The batch types are the leading axes. */
typedef struct ak_product {
    int64_t rows;
    int64_t depth;
    int64_t columns;
    bool transpose_x;
    bool transpose_y;
    anekit_type x_batch;
    anekit_type y_batch;
    anekit_type batch;
} ak_product;

anekit_status ak_matmul_resolve(const ak_call *call, ak_product *out_product);

#endif
