/* Ops that only move data. Most become another view of the same store. */
#include <string.h>

#include "hwx/compile/lower.h"
#include "ir/axes.h"
#include "ir/slice.h"

#define MOST_PADDING_SLICES 1024

/* A piece can be stored into the middle of a row only at a multiple of 64 bytes. */
static int column_for_joining(const ak_strided *pieces, size_t count, const anekit_type *type,
                              int axis) {
    int column = type->rank - 1;
    bool is_aligned = true;
    int64_t bytes = 0;
    for (size_t index = 0; index < count; index++) {
        column = pieces[index].column != AK_NO_AXIS ? pieces[index].column : column;
        is_aligned = is_aligned && bytes % AK_HWX_ALIGNMENT == 0;
        bytes += pieces[index].type.dims[axis] * (int64_t)ak_dtype_size(type->dtype);
    }
    return column != axis || is_aligned ? column : ak_last_long_axis(type, axis, AK_NO_AXIS);
}

static ak_strided join(ak_lowering *lowering, const ak_strided *pieces, size_t count, int axis,
                       const ak_value *goal) {
    anekit_type type = pieces[0].type;
    for (size_t index = 1; index < count; index++) {
        type.dims[axis] += pieces[index].type.dims[axis];
    }
    ak_roles roles = ak_natural_roles(&type, column_for_joining(pieces, count, &type, axis));
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, false);
    int64_t first = 0;
    for (size_t index = 0; index < count; index++) {
        int64_t length = pieces[index].type.dims[axis];
        if (length > 0) {
            ak_strided part = ak_strided_slice(lowering->schedule, result, axis, first, 1, length);
            ak_strided_copy(lowering->schedule, &part, pieces[index]);
        }
        first += length;
    }
    return result;
}

ak_strided ak_hwx_pad(ak_lowering *lowering, ak_strided x, int axis, int64_t before, int64_t after,
                      ak_strided filler) {
    if (before == 0 && after == 0) {
        return x;
    }
    filler.type = x.type;
    memset(filler.steps, 0, sizeof filler.steps);
    ak_strided pieces[] = {filler, x, filler};
    pieces[0].type.dims[axis] = before;
    pieces[2].type.dims[axis] = after;
    return join(lowering, pieces, after > 0 ? 3 : 2, axis, NULL);
}

/* Pads with the tensor's own slices, one for each new index, since a copy cannot run backwards. */
static ak_strided pad_from_inside(ak_lowering *lowering, ak_strided x, int axis, int64_t before,
                                  int64_t after, bool reflects) {
    ak_schedule *schedule = lowering->schedule;
    int64_t count = before + 1 + after;
    if (count > MOST_PADDING_SLICES + 1) {
        ak_schedule_refuse(schedule, "an axis may gain %d elements in this mode, and it gains %lld",
                           MOST_PADDING_SLICES, (long long)count - 1);
        return x;
    }
    ak_strided *pieces = count > 1 ? ak_schedule_alloc(schedule, count, sizeof *pieces) : NULL;
    if (pieces == NULL) {
        return x;
    }
    /* A slice from the middle of a row would need a copy of its own. */
    if (x.column == axis) {
        x = ak_strided_along(schedule, x, ak_last_long_axis(&x.type, axis, AK_NO_AXIS));
    }
    int64_t last = x.type.dims[axis] - 1;
    for (int64_t index = 0; index < count; index++) {
        int64_t mirrored = reflects ? before - index : 0;
        int64_t source = index < before ? mirrored : last + mirrored;
        pieces[index] = index == before ? x : ak_strided_slice(schedule, x, axis, source, 1, 1);
    }
    return join(lowering, pieces, (size_t)count, axis, NULL);
}

static ak_strided lower_pad(ak_lowering *lowering, const ak_node *node, ak_strided x) {
    const ak_call call = {node};
    ak_padding padding;
    if (x.type.dtype != ANEKIT_FP16) {
        ak_schedule_refuse(lowering->schedule, "only fp16 is padded");
    }
    if (!ak_schedule_check(lowering->schedule, ak_pad_resolve(&call, &padding))) {
        return x;
    }
    const char *mode = ak_call_string(&call, "mode");
    ak_strided filler =
        ak_strided_number(lowering->schedule, ak_call_number(&call, "constant_val"), 0);
    for (int axis = 0; axis < x.type.rank; axis++) {
        int64_t before = padding.before[axis];
        int64_t after = padding.after[axis];
        x = strcmp(mode, "constant") == 0
                ? ak_hwx_pad(lowering, x, axis, before, after, filler)
                : pad_from_inside(lowering, x, axis, before, after, strcmp(mode, "reflect") == 0);
    }
    return x;
}

static ak_strided lower_join(ak_lowering *lowering, const ak_node *node) {
    ak_schedule *schedule = lowering->schedule;
    const ak_call call = {node};
    const anekit_type *result = &node->results[0]->array.type;
    ak_slots slots = ak_call_slots(&call, "values");
    int axis = 0;
    ak_schedule_check(schedule, ak_axis_resolve(&call, "axis", result->rank, &axis));
    bool stacks = node->inputs[slots.first].value->array.type.rank < result->rank;
    bool interleaves = !stacks && ak_call_bool(&call, "interleave");
    ak_strided *pieces = ak_schedule_alloc(schedule, (int64_t)slots.count, sizeof *pieces);
    if (pieces == NULL) {
        return (ak_strided){0};
    }
    for (size_t index = 0; index < slots.count; index++) {
        ak_strided piece = ak_lowered_tensor(lowering, node->inputs[slots.first + index].value);
        anekit_type type = piece.type;
        if (stacks || interleaves) {
            /* A new axis, along which the pieces are stacked. */
            int added = axis + interleaves;
            memmove(&type.dims[added + 1], &type.dims[added],
                    (size_t)(type.rank - added) * sizeof *type.dims);
            type.dims[added] = 1;
            type.rank++;
        }
        pieces[index] = ak_strided_reshape(schedule, piece, &type);
    }
    return join(lowering, pieces, slots.count, axis + interleaves, node->results[0]);
}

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

/* Each repeated axis gets a new one before it, whose step is 0. */
static ak_strided lower_tile(ak_schedule *schedule, ak_strided x, const anekit_type *result) {
    x = ak_strided_lift(x, result->rank);
    for (int axis = 0; axis < result->rank; axis++) {
        anekit_type type = x.type;
        type.dims[axis] = result->dims[axis];
        int64_t repeats = result->dims[axis] / x.type.dims[axis];
        ak_strided copies = ak_strided_lift(x, x.type.rank + 1);
        for (int before = 0; before < axis; before++) {
            copies = ak_strided_swap(copies, before, before + 1);
        }
        x = ak_strided_reshape(schedule, ak_strided_slice(schedule, copies, axis, 0, 0, repeats),
                               &type);
    }
    return x;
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
    case AK_OP_concat:
    case AK_OP_stack:
        result = lower_join(lowering, node);
        break;
    case AK_OP_pad:
        result = lower_pad(lowering, node, ak_lowered_input(lowering, node, "x"));
        break;
    case AK_OP_tile:
        result = lower_tile(schedule, ak_lowered_input(lowering, node, "x"),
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
