/* Ops that only move data. Most become another view of the same store. */
#include "hwx/compile/lower.h"
#include "ir/axes.h"
#include "ir/slice.h"

static ak_strided lower_slice(ak_lowering *lowering, const ak_node *node, ak_strided x) {
    ak_slice slice;
    if (!ak_schedule_check(lowering->schedule, ak_slice_resolve(&(ak_call){node}, &slice))) {
        return x;
    }
    for (int axis = 0; axis < slice.rank; axis++) {
        if (!slice.is_resolved || slice.step[axis] < 0) {
            ak_schedule_refuse(lowering->schedule,
                               "a task's strides are constant and never negative");
            return x;
        }
    }
    /* The column axis comes last: it may need a copy, which is then of as little as can be. */
    int column = x.column;
    for (int turn = 1; turn <= slice.rank; turn++) {
        int axis = (column + turn) % slice.rank;
        x = ak_strided_slice(lowering->schedule, x, axis, slice.begin[axis], slice.step[axis],
                             slice.count[axis]);
    }
    return x;
}

static void lower_split(ak_lowering *lowering, const ak_node *node) {
    ak_schedule *schedule = lowering->schedule;
    const ak_value *source = ak_node_input(node, "x");
    ak_strided x = ak_lowered_tensor(lowering, source);
    int axis = 0;
    ak_schedule_check(schedule, ak_axis_resolve(&(ak_call){node}, "axis", x.type.rank, &axis));
    int64_t first = 0;
    for (size_t index = 0; index < node->result_count; index++) {
        int64_t count = node->results[index]->array.type.dims[axis];
        if (axis == x.column &&
            first * (int64_t)ak_dtype_size(x.type.dtype) % AK_HWX_ALIGNMENT != 0) {
            x = ak_lowered_along(lowering, source, ak_last_long_axis(&x.type, axis, AK_NO_AXIS));
        }
        ak_lowered_bind(lowering, node->results[index],
                        ak_strided_slice(schedule, x, axis, first, 1, count));
        first += count;
    }
}

/* Each repeated axis gets a new one whose step is 0: before it to repeat the whole axis, or after
 * it to repeat each element. */
static ak_strided repeat(ak_schedule *schedule, ak_strided x, const anekit_type *result,
                         bool repeats_each) {
    x = ak_strided_lift(x, result->rank);
    for (int axis = 0; axis < result->rank; axis++) {
        anekit_type type = x.type;
        type.dims[axis] = result->dims[axis];
        int64_t repeats = result->dims[axis] / x.type.dims[axis];
        int added = axis + repeats_each;
        ak_strided copies = ak_strided_lift(x, x.type.rank + 1);
        for (int before = 0; before < added; before++) {
            copies = ak_strided_swap(copies, before, before + 1);
        }
        x = ak_strided_reshape(schedule, ak_strided_slice(schedule, copies, added, 0, 0, repeats),
                               &type);
    }
    return x;
}

/* Every rule for choosing the nearest pixel agrees when the factors are whole. */
static ak_strided lower_nearest(ak_schedule *schedule, ak_strided x, const anekit_type *result) {
    for (int axis = 0; axis < result->rank; axis++) {
        if (result->dims[axis] % x.type.dims[axis] != 0) {
            ak_schedule_refuse(schedule, "an image is resized only by whole factors");
            return x;
        }
    }
    return repeat(schedule, x, result, true);
}

/* The four ops that trade channels for pixels, as a permutation of six axes. */
static ak_strided permute_blocks(ak_schedule *schedule, ak_op_id op, ak_strided x,
                                 const anekit_type *result) {
    const int64_t *in = x.type.dims;
    const int64_t *out = result->dims;
    int64_t block = ak_max(in[2], out[2]) / ak_min(in[2], out[2]);
    const struct {
        ak_op_id op;
        int64_t dims[6];
        int perm[6];
    } forms[] = {
        {AK_OP_space_to_depth, {in[0], in[1], out[2], block, out[3], block}, {0, 3, 5, 1, 2, 4}},
        {AK_OP_pixel_unshuffle, {in[0], in[1], out[2], block, out[3], block}, {0, 1, 3, 5, 2, 4}},
        {AK_OP_depth_to_space, {in[0], block, block, out[1], in[2], in[3]}, {0, 3, 4, 1, 5, 2}},
        {AK_OP_pixel_shuffle, {in[0], out[1], block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}},
    };
    size_t form = 0;
    while (form + 1 < AK_COUNT_OF(forms) && forms[form].op != op) {
        form++;
    }
    anekit_type type = ak_tensor_type(x.type.dtype, 6, forms[form].dims);
    return ak_strided_permute(ak_strided_reshape(schedule, x, &type), forms[form].perm);
}

static ak_strided lower_blocks(ak_lowering *lowering, const ak_node *node, ak_strided x) {
    const anekit_type *result = &node->results[0]->array.type;
    bool fits = ak_max(x.type.dims[3], result->dims[3]) <= lowering->schedule->chip->max_extent;
    if (fits && node->op->id == AK_OP_space_to_depth) {
        return ak_hwx_to_depth(lowering, x, node->results[0]);
    }
    if (fits && node->op->id == AK_OP_depth_to_space) {
        return ak_hwx_to_space(lowering, x, node->results[0]);
    }
    return permute_blocks(lowering->schedule, node->op->id, x, result);
}

bool ak_hwx_lower_layout(ak_lowering *lowering, const ak_node *node) {
    ak_schedule *schedule = lowering->schedule;
    int perm[ANEKIT_MAX_RANK];
    ak_strided result;
    switch (node->op->id) {
    case AK_OP_transpose:
        result = ak_lowered_input(lowering, node, "x");
        if (ak_schedule_check(schedule, ak_perm_resolve(&(ak_call){node}, perm))) {
            result = ak_strided_permute(result, perm);
        }
        break;
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        result = lower_slice(lowering, node, ak_lowered_input(lowering, node, "x"));
        break;
    case AK_OP_split:
        lower_split(lowering, node);
        return true;
    case AK_OP_tile:
        result = repeat(schedule, ak_lowered_input(lowering, node, "x"),
                        &node->results[0]->array.type, false);
        break;
    case AK_OP_upsample_nearest_neighbor:
    case AK_OP_resize_nearest_neighbor:
        result = lower_nearest(schedule, ak_lowered_input(lowering, node, "x"),
                               &node->results[0]->array.type);
        break;
    case AK_OP_space_to_depth:
    case AK_OP_depth_to_space:
    case AK_OP_pixel_shuffle:
    case AK_OP_pixel_unshuffle:
        result = lower_blocks(lowering, node, ak_lowered_input(lowering, node, "x"));
        break;
    default:
        return false;
    }
    ak_lowered_bind(lowering, node->results[0], result);
    return true;
}
