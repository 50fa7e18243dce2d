/* Ops that copy pieces, one after another, into a new store. */
#include <stdlib.h>
#include <string.h>

#include "hwx/compile/lower.h"
#include "ir/axes.h"

#define MOST_SLICES 1024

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

/* A copy cannot run backwards, so a mirror image takes one slice for each index. Gives room for
 * those and one piece more, and turns `x` so that slicing it moves no data. Null on failure. */
static ak_strided *start_slices(ak_schedule *schedule, ak_strided *x, int axis, int64_t count) {
    if (count > MOST_SLICES) {
        ak_schedule_refuse(schedule,
                           "axis %d needs a copy for each of %lld indices, and the limit is %d",
                           axis, (long long)count, MOST_SLICES);
        return NULL;
    }
    if (x->column == axis) {
        *x = ak_strided_along(schedule, *x, ak_last_long_axis(&x->type, axis, AK_NO_AXIS));
    }
    return ak_schedule_alloc(schedule, count + 1, sizeof(ak_strided));
}

/* The index that stands for one outside 0 to `last`. A reflection may come back off the far end. */
static int64_t index_inside(int64_t index, int64_t last, bool reflects) {
    if (!reflects || last == 0) {
        return ak_clamp(index, 0, last);
    }
    int64_t turn = llabs(index) % (2 * last);
    return turn <= last ? turn : 2 * last - turn;
}

static ak_strided pad_from_inside(ak_lowering *lowering, ak_strided x, int axis, int64_t before,
                                  int64_t after, bool reflects) {
    ak_schedule *schedule = lowering->schedule;
    int64_t added = before + after;
    ak_strided *pieces = added > 0 ? start_slices(schedule, &x, axis, added) : NULL;
    if (pieces == NULL) {
        return x;
    }
    int64_t last = x.type.dims[axis] - 1;
    for (int64_t index = 0; index <= added; index++) {
        int64_t source =
            index_inside(index < before ? index - before : last + index - before, last, reflects);
        pieces[index] = index == before ? x : ak_strided_slice(schedule, x, axis, source, 1, 1);
    }
    return join(lowering, pieces, (size_t)added + 1, axis, NULL);
}

static ak_strided reverse_axis(ak_lowering *lowering, ak_strided x, int axis) {
    int64_t length = x.type.dims[axis];
    ak_strided *pieces = length > 1 ? start_slices(lowering->schedule, &x, axis, length) : NULL;
    if (pieces == NULL) {
        return x;
    }
    for (int64_t index = 0; index < length; index++) {
        pieces[index] = ak_strided_slice(lowering->schedule, x, axis, length - 1 - index, 1, 1);
    }
    return join(lowering, pieces, (size_t)length, axis, NULL);
}

static ak_strided lower_reverse(ak_lowering *lowering, const ak_node *node, ak_strided x) {
    unsigned axes = 0;
    ak_schedule_check(lowering->schedule,
                      ak_axes_resolve(&(ak_call){node}, "axes", x.type.rank, &axes));
    for (int axis = 0; axis < x.type.rank; axis++) {
        if ((axes >> axis & 1) != 0) {
            x = reverse_axis(lowering, x, axis);
        }
    }
    return x;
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

static ak_strided lower_concat(ak_lowering *lowering, const ak_node *node) {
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

bool ak_hwx_lower_join(ak_lowering *lowering, const ak_node *node) {
    ak_strided result;
    switch (node->op->id) {
    case AK_OP_concat:
    case AK_OP_stack:
        result = lower_concat(lowering, node);
        break;
    case AK_OP_pad:
        result = lower_pad(lowering, node, ak_lowered_input(lowering, node, "x"));
        break;
    case AK_OP_reverse:
        result = lower_reverse(lowering, node, ak_lowered_input(lowering, node, "x"));
        break;
    default:
        return false;
    }
    ak_lowered_bind(lowering, node->results[0], result);
    return true;
}
