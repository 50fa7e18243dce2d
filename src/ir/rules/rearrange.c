/* Type rules of the ops that move, join, divide or repeat elements. */
#include "ir/axes.h"
#include "ir/rules/rules.h"
#include "ir/shape_values.h"

anekit_status ak_infer_transpose(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    int perm[ANEKIT_MAX_RANK] = {0};
    AK_TRY(ak_perm_resolve(call, perm));
    out_results[0] = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        out_results[0].dims[axis] = x->dims[perm[axis]];
    }
    return ANEKIT_OK;
}

/* What all the `values` have in common. They may differ on `free_axis`, which may be -1. */
static anekit_status merge_values(const ak_call *call, int free_axis, anekit_type *out_type) {
    ak_slots values = ak_call_slots(call, "values");
    *out_type = ak_call_slot(call, values.first)->type;
    for (size_t i = 1; i < values.count; i++) {
        const anekit_type *value = &ak_call_slot(call, values.first + i)->type;
        anekit_type comparable = *value;
        comparable.dtype = out_type->dtype;
        if (free_axis >= 0 && free_axis < comparable.rank) {
            comparable.dims[free_axis] = ANEKIT_UNKNOWN_DIM;
        }
        if (!ak_dtypes_agree(call, value->dtype, out_type->dtype) ||
            !ak_type_refine(out_type, &comparable)) {
            return ak_invalid("'values' has %s at position %zu, which does not go with %s",
                              AK_TYPE_TEXT(value), i, AK_TYPE_TEXT(out_type));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_concat(const ak_call *call, anekit_type *out_results) {
    int rank = ak_operand_type(call, "values")->rank;
    if (rank == 0) {
        return ak_infer_stack(call, out_results);
    }
    int axis = 0;
    AK_TRY(ak_axis_resolve(call, "axis", rank, &axis));
    AK_TRY(merge_values(call, ak_call_bool(call, "interleave") ? -1 : axis, out_results));
    ak_slots values = ak_call_slots(call, "values");
    int64_t total = 0;
    for (size_t i = 0; i < values.count; i++) {
        total = ak_dim_add(total, ak_call_slot(call, values.first + i)->type.dims[axis]);
    }
    out_results[0].dims[axis] = total;
    return ANEKIT_OK;
}

anekit_status ak_infer_stack(const ak_call *call, anekit_type *out_results) {
    int axis = 0;
    AK_TRY(merge_values(call, -1, out_results));
    AK_TRY(ak_axis_resolve(call, "axis", out_results[0].rank + 1, &axis));
    return ak_insert_dim(out_results, axis, (int64_t)ak_call_slots(call, "values").count);
}

anekit_status ak_infer_split(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    size_t count = 0;
    int axis = 0;
    AK_TRY(ak_result_count(call, &count));
    AK_TRY(ak_axis_resolve(call, "axis", x->rank, &axis));
    if (ak_call_operand(call, "split_sizes") == NULL) {
        anekit_type part = *x;
        AK_TRY(ak_divide_dim(&part, axis, (int64_t)count, "num_splits"));
    }
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t given = 0;
        if (ak_call_element(call, "split_sizes", (int64_t)i, &given) && given < 0) {
            return ak_invalid("'split_sizes' holds %" PRId64 ", but sizes cannot be negative",
                              given);
        }
        out_results[i] = *x;
        out_results[i].dims[axis] = ak_split_size(call, axis, i);
        total = ak_dim_add(total, out_results[i].dims[axis]);
    }
    if (!ak_dims_agree(total, x->dims[axis])) {
        return ak_invalid("'split_sizes' add up to %" PRId64 ", but axis %d has size %" PRId64,
                          total, axis, x->dims[axis]);
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_pad(const ak_call *call, anekit_type *out_results) {
    ak_padding padding;
    AK_TRY(ak_pad_resolve(call, &padding));
    out_results[0] = *ak_operand_type(call, "x");
    for (int axis = 0; axis < out_results[0].rank; axis++) {
        int64_t added = ak_dim_add(padding.before[axis], padding.after[axis]);
        out_results[0].dims[axis] = ak_dim_add(out_results[0].dims[axis], added);
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_tile(const ak_call *call, anekit_type *out_results) {
    int64_t repeats[ANEKIT_MAX_RANK] = {0};
    out_results[0] = *ak_operand_type(call, "x");
    AK_TRY(ak_read_sizes(call, "reps", out_results[0].rank, 0, repeats));
    for (int axis = 0; axis < out_results[0].rank; axis++) {
        out_results[0].dims[axis] = ak_dim_mul(out_results[0].dims[axis], repeats[axis]);
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_reverse(const ak_call *call, anekit_type *out_results) {
    unsigned mask = 0;
    out_results[0] = *ak_operand_type(call, "x");
    return ak_axes_resolve(call, "axes", out_results[0].rank, &mask);
}

anekit_status ak_infer_reverse_sequence(const ak_call *call, anekit_type *out_results) {
    int sequence_axis = 0;
    int batch_axis = 0;
    out_results[0] = *ak_operand_type(call, "x");
    AK_TRY(ak_axis_resolve(call, "seq_axis", out_results[0].rank, &sequence_axis));
    AK_TRY(ak_axis_resolve(call, "batch_axis", out_results[0].rank, &batch_axis));
    if (sequence_axis == batch_axis) {
        return ak_invalid("'seq_axis' and 'batch_axis' are both %d, but must differ", batch_axis);
    }
    return ak_expect_vector(call, "lengths", out_results[0].dims[batch_axis]);
}

anekit_status ak_infer_sliding_windows(const ak_call *call, anekit_type *out_results) {
    int axis = 0;
    int64_t size = 0;
    int64_t stride = 0;
    out_results[0] = *ak_operand_type(call, "x");
    AK_TRY(ak_axis_resolve(call, "axis", out_results[0].rank, &axis));
    AK_TRY(ak_read_positive(call, "size", &size));
    AK_TRY(ak_read_positive(call, "stride", &stride));
    int64_t dim = out_results[0].dims[axis];
    if (ak_dim_is_known(dim)) {
        if (size > dim) {
            return ak_invalid("'size' is %" PRId64 ", but axis %d has size %" PRId64, size, axis,
                              dim);
        }
        out_results[0].dims[axis] = (dim - size) / stride + 1;
    }
    return ak_insert_dim(out_results, axis + 1, size);
}

/* The four ops between depth and space each have their own name for the side of a block. */
static const char *block_param(const ak_call *call) {
    return call->node->op->params[1].name;
}

static anekit_status read_block(const ak_call *call, anekit_type *out_type, int64_t *out_side) {
    *out_type = *ak_operand_type(call, "x");
    AK_TRY(ak_expect_rank(call, "x", 4, 4));
    return ak_read_positive(call, block_param(call), out_side);
}

anekit_status ak_infer_depth_to_space(const ak_call *call, anekit_type *out_results) {
    int64_t side = 0;
    AK_TRY(read_block(call, out_results, &side));
    out_results[0].dims[2] = ak_dim_mul(out_results[0].dims[2], side);
    out_results[0].dims[3] = ak_dim_mul(out_results[0].dims[3], side);
    return ak_divide_dim(out_results, 1, side * side, block_param(call));
}

anekit_status ak_infer_space_to_depth(const ak_call *call, anekit_type *out_results) {
    int64_t side = 0;
    AK_TRY(read_block(call, out_results, &side));
    out_results[0].dims[1] = ak_dim_mul(out_results[0].dims[1], side * side);
    AK_TRY(ak_divide_dim(out_results, 2, side, block_param(call)));
    return ak_divide_dim(out_results, 3, side, block_param(call));
}

typedef struct batch_block {
    int64_t shape[2];
    int64_t margins[4]; /* before and after the height, then the width */
} batch_block;

static anekit_status read_batch_block(const ak_call *call, const char *margins,
                                      batch_block *out_block) {
    AK_TRY(ak_expect_rank(call, "x", 4, 4));
    AK_TRY(ak_expect_shape(call, margins, 2, (const int64_t[]){2, 2}));
    AK_TRY(ak_read_sizes(call, "block_shape", 2, 1, out_block->shape));
    return ak_read_sizes(call, margins, 4, 0, out_block->margins);
}

anekit_status ak_infer_space_to_batch(const ak_call *call, anekit_type *out_results) {
    batch_block block = {0};
    AK_TRY(read_batch_block(call, "paddings", &block));
    out_results[0] = *ak_operand_type(call, "x");
    int64_t *dims = out_results[0].dims;
    dims[0] = ak_dim_mul(dims[0], block.shape[0] * block.shape[1]);
    dims[2] = ak_dim_add(dims[2], block.margins[0] + block.margins[1]);
    dims[3] = ak_dim_add(dims[3], block.margins[2] + block.margins[3]);
    AK_TRY(ak_divide_dim(out_results, 2, block.shape[0], "block_shape"));
    return ak_divide_dim(out_results, 3, block.shape[1], "block_shape");
}

anekit_status ak_infer_batch_to_space(const ak_call *call, anekit_type *out_results) {
    batch_block block = {0};
    AK_TRY(read_batch_block(call, "crops", &block));
    out_results[0] = *ak_operand_type(call, "x");
    int64_t *dims = out_results[0].dims;
    dims[2] = ak_dim_mul(dims[2], block.shape[0]);
    dims[3] = ak_dim_mul(dims[3], block.shape[1]);
    AK_TRY(ak_crop_dim(out_results, 2, &block.margins[0], "crops"));
    AK_TRY(ak_crop_dim(out_results, 3, &block.margins[2], "crops"));
    return ak_divide_dim(out_results, 0, block.shape[0] * block.shape[1], "block_shape");
}
