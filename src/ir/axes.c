#include "ir/axes.h"

#include <math.h>
#include <string.h>

#include "ir/rules/rules.h"
#include "ir/shape_values.h"

static anekit_status wrap_axis(const char *param, int64_t axis, int rank, int *out_axis) {
    if (axis < -rank || axis >= rank) {
        return ak_invalid("'%s' names axis %" PRId64 ", but the rank is %d", param, axis, rank);
    }
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return ANEKIT_OK;
}

anekit_status ak_axis_resolve(const ak_call *call, const char *param, int rank, int *out_axis) {
    *out_axis = 0;
    return wrap_axis(param, ak_call_int(call, param), rank, out_axis);
}

/* Distinct axes cannot outnumber the rank, so `out_axes` has room for them. */
static anekit_status read_axes(const anekit_array *axes, const char *param, int rank, int *out_axes,
                               unsigned *out_mask) {
    int64_t count = anekit_type_count(&axes->type);
    *out_mask = 0;
    for (int64_t i = 0; i < count; i++) {
        int axis = 0;
        AK_TRY(wrap_axis(param, ak_array_get_int(axes, i), rank, &axis));
        if ((*out_mask & (1U << axis)) != 0) {
            return ak_invalid("'%s' names axis %d twice", param, axis);
        }
        *out_mask |= 1U << axis;
        out_axes[i] = axis;
    }
    return ANEKIT_OK;
}

anekit_status ak_axes_resolve(const ak_call *call, const char *param, int rank,
                              unsigned *out_mask) {
    const anekit_array *axes = ak_call_operand(call, param);
    if (axes == NULL) {
        *out_mask = (1U << rank) - 1;
        return ANEKIT_OK;
    }
    int order[ANEKIT_MAX_RANK];
    return read_axes(axes, param, rank, order, out_mask);
}

anekit_status ak_reduce_axes(const ak_call *call, unsigned *out_mask) {
    int rank = ak_operand_type(call, "x")->rank;
    if (ak_op_param_index(call->node->op, "axes") >= 0) {
        return ak_axes_resolve(call, "axes", rank, out_mask);
    }
    int axis = 0;
    anekit_status status = ak_axis_resolve(call, "axis", rank, &axis);
    *out_mask = 1U << axis;
    return status;
}

anekit_status ak_perm_resolve(const ak_call *call, int out_perm[ANEKIT_MAX_RANK]) {
    int rank = ak_operand_type(call, "x")->rank;
    unsigned mask = 0;
    AK_TRY(ak_expect_length(call, "perm", rank));
    return read_axes(ak_call_operand(call, "perm"), "perm", rank, out_perm, &mask);
}

/* Counting from the last axis; a shape is as good as one with more leading ones. */
static int64_t dim_from_end(const anekit_type *type, int distance) {
    return distance <= type->rank ? type->dims[type->rank - distance] : 1;
}

bool ak_broadcast(const anekit_type *a, const anekit_type *b, anekit_type *out_type) {
    anekit_type result = {.dtype = a->dtype, .rank = a->rank > b->rank ? a->rank : b->rank};
    for (int distance = 1; distance <= result.rank; distance++) {
        int64_t left = dim_from_end(a, distance);
        int64_t right = dim_from_end(b, distance);
        int64_t *dim = &result.dims[result.rank - distance];
        if (left == 1 || right == 1) {
            *dim = left == 1 ? right : left;
        } else if (ak_dims_agree(left, right)) {
            *dim = ak_dim_merge(left, right);
        } else {
            return false;
        }
    }
    *out_type = result;
    return true;
}

void ak_broadcast_strides(const anekit_type *operand, const anekit_type *result,
                          int64_t out_strides[ANEKIT_MAX_RANK]) {
    int64_t stride = 1;
    for (int distance = 1; distance <= result->rank; distance++) {
        int64_t dim = dim_from_end(operand, distance);
        out_strides[result->rank - distance] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
}

static anekit_status check_pad_source(const char *mode, int axis, int64_t size, int64_t amount) {
    if (amount <= 0 || !ak_dim_is_known(size) || strcmp(mode, "constant") == 0) {
        return ANEKIT_OK;
    }
    if (size == 0) {
        return ak_invalid("'pad' holds %" PRId64
                          ", too much to %s axis %d, which has size %" PRId64,
                          amount, mode, axis, size);
    }
    return ANEKIT_OK;
}

anekit_status ak_pad_resolve(const ak_call *call, ak_padding *out_padding) {
    const anekit_type *x = ak_operand_type(call, "x");
    int64_t length = ak_operand_length(call, "pad");
    *out_padding = (ak_padding){0};
    if (length % 2 != 0 || length / 2 > x->rank) {
        return ak_invalid("'pad' has %" PRId64 " elements, but must be a pair for each of up to %d "
                          "axes",
                          length, x->rank);
    }
    int64_t pairs[ANEKIT_MAX_RANK * 2] = {0};
    AK_TRY(ak_read_sizes(call, "pad", (int)length, 0, pairs));
    for (int64_t i = 0; i < length; i += 2) {
        int axis = x->rank - (int)(length - i) / 2;
        out_padding->before[axis] = pairs[i];
        out_padding->after[axis] = pairs[i + 1];
        AK_TRY(check_pad_source(ak_call_string(call, "mode"), axis, x->dims[axis],
                                ak_max(pairs[i], pairs[i + 1])));
    }
    return ANEKIT_OK;
}

int64_t ak_split_size(const ak_call *call, int axis, size_t index) {
    int64_t size = ANEKIT_UNKNOWN_DIM;
    if (ak_call_operand(call, "split_sizes") != NULL) {
        (void)ak_call_element(call, "split_sizes", (int64_t)index, &size);
        return size;
    }
    size = ak_operand_type(call, "x")->dims[axis];
    return ak_dim_is_known(size) ? size / ak_call_int(call, "num_splits") : size;
}

static anekit_status scale_dim(const ak_call *call, const char *param, int64_t dim,
                               int64_t *out_size) {
    double factor = ak_call_number(call, param);
    if (!(factor > 0 && factor <= INT32_MAX)) {
        return ak_invalid("'%s' is %g, but must be positive and within int32", param, factor);
    }
    if (!ak_dim_is_known(dim) || factor == floor(factor)) {
        *out_size = ak_dim_mul(dim, (int64_t)factor);
        return ANEKIT_OK;
    }
    /* In single precision, as converters compute it: ten times 0.7f is then 7, and not 6. */
    *out_size = (int64_t)fminf(floorf((float)dim * (float)factor), (float)AK_HUGE_DIM);
    return ANEKIT_OK;
}

anekit_status ak_resize_size(const ak_call *call, int64_t out_size[2]) {
    AK_TRY(ak_expect_rank(call, "x", 3, ANEKIT_MAX_RANK));
    if (ak_op_param_index(call->node->op, "target_size_height") >= 0) {
        AK_TRY(ak_read_positive(call, "target_size_height", &out_size[0]));
        return ak_read_positive(call, "target_size_width", &out_size[1]);
    }
    const anekit_type *x = ak_operand_type(call, "x");
    AK_TRY(scale_dim(call, "scale_factor_height", dim_from_end(x, 2), &out_size[0]));
    return scale_dim(call, "scale_factor_width", dim_from_end(x, 1), &out_size[1]);
}

static anekit_type batch_of(const anekit_type *matrix) {
    return ak_tensor_type(matrix->dtype, matrix->rank > 2 ? matrix->rank - 2 : 0, matrix->dims);
}

anekit_status ak_matmul_resolve(const ak_call *call, ak_product *out_product) {
    AK_TRY(ak_expect_rank(call, "x", 1, ANEKIT_MAX_RANK));
    AK_TRY(ak_expect_rank(call, "y", 1, ANEKIT_MAX_RANK));
    const anekit_type *x = ak_operand_type(call, "x");
    const anekit_type *y = ak_operand_type(call, "y");
    ak_product product = {.transpose_x = x->rank > 1 && ak_call_bool(call, "transpose_x"),
                          .transpose_y = y->rank > 1 && ak_call_bool(call, "transpose_y"),
                          .x_batch = batch_of(x),
                          .y_batch = batch_of(y)};
    bool y_ends_in_depth = product.transpose_y || y->rank == 1;
    int64_t x_depth = dim_from_end(x, product.transpose_x ? 2 : 1);
    int64_t y_depth = dim_from_end(y, y_ends_in_depth ? 1 : 2);
    product.rows = dim_from_end(x, product.transpose_x ? 1 : 2);
    product.columns = dim_from_end(y, y_ends_in_depth ? 2 : 1);
    product.depth = ak_dim_merge(x_depth, y_depth);
    if (!ak_dims_agree(x_depth, y_depth)) {
        return ak_invalid("'x' is %s and 'y' is %s, whose inner sizes %" PRId64 " and %" PRId64
                          " differ",
                          AK_TYPE_TEXT(x), AK_TYPE_TEXT(y), x_depth, y_depth);
    }
    if (!ak_broadcast(&product.x_batch, &product.y_batch, &product.batch)) {
        return ak_invalid("'x' is %s and 'y' is %s, whose batch axes do not broadcast",
                          AK_TYPE_TEXT(x), AK_TYPE_TEXT(y));
    }
    *out_product = product;
    return ANEKIT_OK;
}
