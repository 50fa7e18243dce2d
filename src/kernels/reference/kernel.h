/* What the reference kernels share: their signature, and access to single elements. */
#ifndef AK_KERNELS_REFERENCE_KERNEL_H
#define AK_KERNELS_REFERENCE_KERNEL_H

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "ir/axes.h"
#include "kernels/reference/walk.h"

/* How many elements a kernel stages on its stack at a time. */
#define AK_CHUNK 1024

/* One application of an op. At least one of its results has an element. */
typedef struct ak_job {
    const ak_call *call;
    ak_op_id op;
    const anekit_array *results;
    void *scratch; /* null while its size is being asked */
} ak_job;

typedef anekit_status ak_kernel(const ak_job *job);

/* How many doubles of working memory a kernel needs. */
typedef int64_t ak_scratch_rule(const ak_job *job);

ak_kernel ak_run_unary, ak_run_channel_activation, ak_run_cast;
ak_kernel ak_run_binary, ak_run_select;
ak_kernel ak_run_reduce, ak_run_cumsum;
ak_kernel ak_run_softmax, ak_run_standardize, ak_run_l2_norm, ak_run_local_response_norm;
ak_kernel ak_run_conv, ak_run_pool;
ak_kernel ak_run_linear, ak_run_matmul, ak_run_einsum, ak_run_attention;
ak_kernel ak_run_recurrent;
ak_kernel ak_run_resize, ak_run_crop_resize, ak_run_resample, ak_run_affine;
ak_kernel ak_run_copy, ak_run_transpose, ak_run_reverse, ak_run_reverse_sequence, ak_run_tile,
    ak_run_sliding_windows, ak_run_depth_blocks, ak_run_batch_blocks;
ak_kernel ak_run_slice, ak_run_slice_update, ak_run_crop, ak_run_concat, ak_run_split, ak_run_pad;
ak_kernel ak_run_index_slices, ak_run_index_tuples, ak_run_index_elements;
ak_kernel ak_run_sort, ak_run_classify;
ak_kernel ak_run_fill, ak_run_range, ak_run_shape, ak_run_one_hot, ak_run_band_part,
    ak_run_non_zero;
ak_kernel ak_run_quantize, ak_run_dequantize, ak_run_blockwise, ak_run_sparse_blockwise;
ak_kernel ak_run_lut_to_dense, ak_run_lut_to_sparse, ak_run_sparse_to_dense;

ak_scratch_rule ak_conv_scratch, ak_matmul_scratch, ak_attention_scratch, ak_recurrent_scratch,
    ak_resize_scratch, ak_sort_scratch, ak_palette_scratch;

/* Fails if a tensor turned out with another shape than the program declares. */
anekit_status ak_check_result(const anekit_type *actual, const anekit_type *declared);

/* An activation or elementwise op of one operand, on one number. An epsilon goes in `alpha`. */
double ak_apply_unary(ak_op_id op, double x, double alpha, double beta);

/* identity, abs or square of an integer, wrapping. */
int64_t ak_apply_unary_int(ak_op_id op, int64_t x);

/* A reduce_* op over the elements that `group` visits from `base`. */
double ak_reduce_group(ak_op_id op, const anekit_array *x, int64_t base, ak_walk *group);

/* A scalar parameter, or 0 if the op has none of that name. A default has the type that x is
 * declared with, so the smallest epsilons vanish in fp16. */
double ak_coefficient(const ak_job *job, const char *param);

/* An elementwise op of two operands, on numbers. Integers wrap, and dividing one by 0 gives 0. */
double ak_apply_binary(ak_op_id op, double x, double y);
int64_t ak_apply_binary_int(ak_op_id op, int64_t x, int64_t y);

/* Elements `first`, `first + stride` and so on. */
typedef struct ak_line {
    const anekit_array *array;
    int64_t first;
    int64_t stride;
} ak_line;

/* out = op(x, y) along three lines, by whichever of those two suits the type of x. */
void ak_combine(ak_op_id op, ak_line out, ak_line x, ak_line y, int64_t count);

/* Null for a parameter that was omitted, or that this op does not have. */
static inline const anekit_array *ak_operand(const ak_job *job, const char *param) {
    return ak_call_operand(job->call, param);
}

static inline bool ak_string_is(const ak_job *job, const char *param, const char *text) {
    return strcmp(ak_call_string(job->call, param), text) == 0;
}

/* An axis parameter, which the type rule has checked already. */
static inline int ak_job_axis(const ak_job *job, const char *param, int rank) {
    int axis = 0;
    (void)ak_axis_resolve(job->call, param, rank, &axis);
    return axis;
}

typedef struct ak_range {
    int64_t first;
    int64_t end; /* never below `first` */
} ak_range;

/* The i below `count` for which i * stride + offset is from 0 to size - 1. */
static inline ak_range ak_reach(int64_t count, int64_t stride, int64_t offset, int64_t size) {
    int64_t first = ak_ceil_div(ak_max(-offset, 0), stride);
    int64_t end = ak_min(count, ak_ceil_div(ak_max(size - offset, 0), stride));
    return (ak_range){first, ak_max(first, end)};
}

static inline int64_t ak_count(const anekit_array *array) {
    return anekit_type_count(&array->type);
}

/* The product of dimensions `first` to `end - 1`. */
static inline int64_t ak_span(const anekit_array *array, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) {
        product *= array->type.dims[axis];
    }
    return product;
}

/* The size of the axis that is `back` places from the end: 1 is the last. */
static inline int64_t ak_dim_from_end(const anekit_array *array, int back) {
    return array->type.dims[array->type.rank - back];
}

static inline double ak_load(const anekit_array *array, int64_t index) {
    if (array->type.dtype == ANEKIT_FP32) {
        return ((const float *)array->data)[index];
    }
    if (array->type.dtype == ANEKIT_FP16) {
        return ak_fp16_to_float(((const uint16_t *)array->data)[index]);
    }
    return anekit_array_get(array, index);
}

static inline double ak_load_or(const anekit_array *optional, int64_t index, double fallback) {
    return optional != NULL ? ak_load(optional, index) : fallback;
}

static inline void ak_store(const anekit_array *array, int64_t index, double value) {
    if (array->type.dtype == ANEKIT_FP32) {
        ((float *)array->data)[index] = (float)value;
    } else if (array->type.dtype == ANEKIT_BOOL) {
        ((uint8_t *)array->data)[index] = value != 0;
    } else {
        anekit_array_set(array, index, value);
    }
}

static inline void ak_load_run(double *values, const anekit_array *array, int64_t first,
                               int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = ak_load(array, first + i);
    }
}

static inline void ak_store_run(const anekit_array *array, int64_t first, const double *values,
                                int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        ak_store(array, first + i, values[i]);
    }
}

/* Unlike fmax and fmin, these pass a NaN on. */
static inline double ak_greater_of(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static inline double ak_lesser_of(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

/* NaN becomes `low`. */
static inline double ak_confine(double value, double low, double high) {
    double raised = value > low ? value : low;
    return raised < high ? raised : high;
}

/* The order of sorting and of argmax, in which NaN is above every number. */
static inline bool ak_ranks_above(double a, double b) {
    return a > b || (isnan(a) && !isnan(b));
}

#endif
