/* Lowers the ops that can work on their data in whatever order it lies. */
#include "base/memory.h"
#include "ir/axes.h"
#include "ir/dims.h"
#include "ir/slice.h"
#include "target/legalize/frame.h"
#include "target/legalize/lower.h"

#define MAX_BROADCAST_OPERANDS 3

static const ak_layout unchanged = {0};

static bool is_data(const ak_node *node, const ak_input *input) {
    return !(node->op->params[input->param].flags & (AK_CONSTANT | AK_VECTOR));
}

/* Of two equal operands, one that a layer has made channel-first will suit the next layer too. */
static bool leads(ak_lowering *lowering, const ak_value *value, const ak_value *rival) {
    const ak_layout *layout = ak_lowered(lowering, value);
    const ak_layout *rival_layout = ak_lowered(lowering, rival);
    int64_t count = anekit_type_count(&value->array.type);
    int64_t rival_count = anekit_type_count(&rival->array.type);
    if (layout->is_fixed != rival_layout->is_fixed) {
        return rival_layout->is_fixed;
    }
    if (count != rival_count) {
        return count > rival_count;
    }
    if ((layout->count > 1) != (rival_layout->count > 1)) {
        return layout->count > 1;
    }
    return value->id > rival->id;
}

static bool choose_frame(ak_lowering *lowering, const ak_node *node, const int *roles, int rank,
                         ak_frame *out_frame) {
    const ak_value *lead = node->inputs[0].value;
    for (size_t slot = 1; slot < node->input_count; slot++) {
        if (is_data(node, &node->inputs[slot]) && leads(lowering, node->inputs[slot].value, lead)) {
            lead = node->inputs[slot].value;
        }
    }
    anekit_type type = ak_type_with_rank(&lead->array.type, rank);
    return ak_frame_choose(lowering->chip, ak_lowered(lowering, lead), &type, roles, out_frame);
}

/* A frame in which each axis of `apart` has a slot to itself. */
static bool frame_with_axes_apart(ak_lowering *lowering, const ak_node *node, unsigned apart,
                                  ak_frame *out_frame) {
    const anekit_type *type = &node->inputs[0].value->array.type;
    int roles[ANEKIT_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        roles[axis] = type->dims[axis] > 1 ? AK_BYSTANDER : AK_NO_ROLE;
        roles[axis] = apart & (1U << axis) ? AK_OWN_ROLE(axis) : roles[axis];
    }
    return choose_frame(lowering, node, roles, type->rank, out_frame);
}

static ak_value *enter(ak_lowering *lowering, const ak_frame *frame, const ak_value *value) {
    anekit_type type = ak_type_with_rank(&value->array.type, frame->rank);
    return ak_frame_enter(&lowering->mover, frame, ak_lowered(lowering, value), &type);
}

static ak_layout leave(const ak_frame *frame, const ak_node *node, ak_value *result) {
    return ak_frame_leave(frame, result, &node->results[0]->array.type);
}

static unsigned slots_of(const ak_frame *frame, unsigned axes) {
    unsigned slots = 0;
    for (int axis = 0; axis < frame->rank; axis++) {
        slots |= axes & (1U << axis) ? 1U << frame->slot[axis] : 0;
    }
    return slots;
}

static bool is_number(const ak_value *value) {
    return ak_value_is_fixed(value) && anekit_type_count(&value->array.type) == 1;
}

/* The one operand that is not a number, if there is just one and it can be used as it lies. */
static const ak_layout *only_tensor(ak_lowering *lowering, const ak_node *node) {
    const ak_value *tensor = NULL;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (is_data(node, &node->inputs[slot]) && !is_number(operand)) {
            if (tensor != NULL && tensor != operand) {
                return NULL;
            }
            tensor = operand;
        }
    }
    const ak_layout *layout = tensor != NULL ? ak_lowered(lowering, tensor) : NULL;
    anekit_type base = ak_as_rank_4(ak_type_of(layout != NULL ? layout->base : NULL));
    return ak_fits_chip(lowering->chip, &base) ? layout : NULL;
}

/* Axes may merge if the same operands are broadcast along them. */
static bool broadcast_frame(ak_lowering *lowering, const ak_node *node, ak_frame *out_frame) {
    int rank = node->results[0]->array.type.rank;
    int roles[ANEKIT_MAX_RANK] = {0};
    for (size_t slot = 0; slot < node->input_count && slot < MAX_BROADCAST_OPERANDS; slot++) {
        anekit_type type = ak_type_with_rank(&node->inputs[slot].value->array.type, rank);
        for (int axis = 0; is_data(node, &node->inputs[slot]) && axis < rank; axis++) {
            roles[axis] |= (type.dims[axis] > 1) << slot;
        }
    }
    return choose_frame(lowering, node, roles, rank, out_frame);
}

static ak_value *as_condition(anekit_builder *builder, ak_value *zeros_and_ones) {
    const ak_node *cast = ak_made_by(zeros_and_ones, AK_OP_cast);
    if (cast != NULL && ak_type_of(ak_node_input(cast, "x"))->dtype == ANEKIT_BOOL) {
        return ak_node_input(cast, "x");
    }
    return ak_emit_with_number(builder, AK_OP_greater, zeros_and_ones, 0);
}

static ak_value *emit_elementwise(anekit_builder *builder, ak_op_id op, ak_args *args) {
    switch (op) {
    case AK_OP_logical_and:
        return ak_emit_args(builder, AK_OP_minimum, args);
    case AK_OP_logical_or:
        return ak_emit_args(builder, AK_OP_maximum, args);
    case AK_OP_logical_xor:
        return ak_emit_args(builder, AK_OP_not_equal, args);
    case AK_OP_logical_not:
        return ak_emit_with_number(builder, AK_OP_equal, ak_args_get(args, "x"), 0);
    case AK_OP_cast:
        return ak_emit_cast(builder, ak_args_get(args, "x"), ANEKIT_FP16);
    case AK_OP_select:
        ak_args_set(args, "cond", as_condition(builder, ak_args_get(args, "cond")));
        return ak_emit_args(builder, op, args);
    default:
        return ak_emit_args(builder, op, args);
    }
}

ak_layout ak_legalize_elementwise(ak_lowering *lowering, const ak_node *node) {
    const ak_layout *only = only_tensor(lowering, node);
    ak_frame frame = {0};
    if (only == NULL && !broadcast_frame(lowering, node, &frame)) {
        return unchanged;
    }
    ak_args args = ak_lowered_settings(lowering, node);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_input *input = &node->inputs[slot];
        if (!is_data(node, input)) {
            continue;
        }
        ak_value *operand = NULL;
        if (is_number(input->value)) {
            operand = ak_lowered_as(lowering, input->value, &(anekit_type){0});
        } else if (only != NULL) {
            ak_layout as_it_lies = ak_layout_of(only->base);
            anekit_type shape = ak_as_rank_4(ak_type_of(only->base));
            operand = ak_layout_emit(&lowering->mover, &as_it_lies, &shape);
        } else {
            operand = enter(lowering, &frame, input->value);
        }
        ak_args_set(&args, node->op->params[input->param].name, operand);
    }
    ak_value *result = emit_elementwise(lowering->builder, node->op->id, &args);
    result = node->results[0]->array.type.dtype == ANEKIT_BOOL
                 ? ak_emit_cast(lowering->builder, result, ANEKIT_FP16)
                 : result;
    if (only == NULL) {
        return leave(&frame, node, result);
    }
    ak_layout layout = *only;
    layout.base = result;
    layout.is_fixed = false;
    return layout;
}

/* The frame of an op that has an `axis`, and the slot of that axis. */
static bool frame_along_axis(ak_lowering *lowering, const ak_node *node, ak_frame *out_frame,
                             int *out_slot) {
    int axis = 0;
    int rank = node->inputs[0].value->array.type.rank;
    if (rank == 0 ||
        !ak_builder_note(lowering->builder,
                         ak_axis_resolve(&(ak_call){node}, "axis", rank, &axis)) ||
        !frame_with_axes_apart(lowering, node, 1U << axis, out_frame)) {
        return false;
    }
    *out_slot = out_frame->slot[axis];
    return true;
}

ak_layout ak_legalize_softmax(ak_lowering *lowering, const ak_node *node) {
    ak_frame frame;
    int slot = 0;
    if (!frame_along_axis(lowering, node, &frame, &slot)) {
        return unchanged;
    }
    ak_value *x = enter(lowering, &frame, node->inputs[0].value);
    return leave(&frame, node, ak_emit_softmax(lowering->builder, x, slot));
}

ak_layout ak_legalize_quantization(ak_lowering *lowering, const ak_node *node) {
    if (ak_node_input(node, "axis") == NULL) {
        return ak_legalize_elementwise(lowering, node);
    }
    ak_frame frame;
    int slot = 0;
    if (!frame_along_axis(lowering, node, &frame, &slot)) {
        return unchanged;
    }
    ak_args args = ak_lowered_settings(lowering, node);
    ak_args_set(&args, "input", enter(lowering, &frame, node->inputs[0].value));
    ak_args_set(&args, "axis", anekit_builder_int(lowering->builder, slot));
    return leave(&frame, node, ak_emit_args(lowering->builder, node->op->id, &args));
}

ak_layout ak_legalize_concat(ak_lowering *lowering, const ak_node *node) {
    ak_frame frame;
    int slot = 0;
    if (ak_call_bool(&(ak_call){node}, "interleave") ||
        !frame_along_axis(lowering, node, &frame, &slot)) {
        return unchanged;
    }
    size_t count = ak_call_slots(&(ak_call){node}, "values").count;
    ak_value **parts = ak_alloc(count, sizeof(ak_value *));
    if (parts == NULL) {
        ak_builder_note(lowering->builder, ANEKIT_OUT_OF_MEMORY);
        return unchanged;
    }
    for (size_t i = 0; i < count; i++) {
        parts[i] = enter(lowering, &frame, node->inputs[i].value);
    }
    ak_value *joined = ak_emit_concat(lowering->builder, parts, count, slot);
    ak_free(parts);
    return leave(&frame, node, joined);
}

ak_layout ak_legalize_reduction(ak_lowering *lowering, const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    anekit_type kept = x->array.type;
    unsigned axes = 0;
    if (!ak_builder_note(lowering->builder, ak_reduce_axes(&(ak_call){node}, &axes)) || axes == 0) {
        return unchanged;
    }
    int roles[ANEKIT_MAX_RANK];
    unsigned reduced = 0;
    for (int axis = 0; axis < kept.rank; axis++) {
        roles[axis] = kept.dims[axis] > 1 ? AK_BYSTANDER : AK_NO_ROLE;
        reduced |= kept.dims[axis] > 1 ? axes & (1U << axis) : 0;
    }
    /* If only axes of size 1 are reduced, one of them must still be there. */
    reduced = reduced != 0 ? reduced : axes & ~(axes - 1);
    for (int axis = 0; axis < kept.rank; axis++) {
        if (reduced & (1U << axis)) {
            roles[axis] = AK_OWN_ROLE(0);
            kept.dims[axis] = 1;
        }
    }
    ak_frame frame;
    if (!choose_frame(lowering, node, roles, kept.rank, &frame)) {
        return unchanged;
    }
    ak_value *result = ak_emit_reduce(lowering->builder, node->op->id, enter(lowering, &frame, x),
                                      slots_of(&frame, reduced));
    return ak_frame_leave(&frame, result, &kept);
}

ak_layout ak_legalize_slice(ak_lowering *lowering, const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    ak_slice slice;
    if (!ak_builder_note(lowering->builder, ak_slice_resolve(&(ak_call){node}, &slice)) ||
        !slice.is_resolved) {
        return unchanged;
    }
    unsigned cut = 0;
    for (int axis = 0; axis < slice.rank; axis++) {
        if (slice.step[axis] < 0) {
            return unchanged;
        }
        cut |= slice.count[axis] < x->array.type.dims[axis] ? 1U << axis : 0;
    }
    ak_frame frame;
    if (!frame_with_axes_apart(lowering, node, cut, &frame)) {
        return unchanged;
    }
    anekit_type box = ak_tensor_type(ANEKIT_FP16, slice.rank, slice.count);
    int64_t begin[4] = {0};
    int64_t step[4] = {1, 1, 1, 1};
    for (int axis = 0; axis < slice.rank; axis++) {
        if (cut & (1U << axis)) {
            begin[frame.slot[axis]] = slice.begin[axis];
            step[frame.slot[axis]] = slice.step[axis];
        }
    }
    anekit_type count = ak_frame_shape(&frame, &box);
    ak_value *result =
        ak_emit_strided(lowering->builder, enter(lowering, &frame, x), begin, step, count.dims);
    return ak_frame_leave(&frame, result, &box);
}

ak_layout ak_legalize_reverse(ak_lowering *lowering, const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    unsigned axes = 0;
    ak_frame frame;
    if (!ak_builder_note(lowering->builder,
                         ak_axes_resolve(&(ak_call){node}, "axes", x->array.type.rank, &axes)) ||
        !frame_with_axes_apart(lowering, node, axes, &frame)) {
        return unchanged;
    }
    ak_value *placed = enter(lowering, &frame, x);
    return leave(&frame, node, ak_emit_reverse(lowering->builder, placed, slots_of(&frame, axes)));
}

ak_layout ak_legalize_tile(ak_lowering *lowering, const ak_node *node) {
    const anekit_type *before = &node->inputs[0].value->array.type;
    const anekit_type *after = &node->results[0]->array.type;
    unsigned repeated = 0;
    for (int axis = 0; axis < before->rank; axis++) {
        repeated |= after->dims[axis] > before->dims[axis] ? 1U << axis : 0;
    }
    ak_frame frame;
    if (before->rank != after->rank || !frame_with_axes_apart(lowering, node, repeated, &frame)) {
        return unchanged;
    }
    int64_t repeats[4] = {1, 1, 1, 1};
    for (int axis = 0; axis < before->rank; axis++) {
        repeats[frame.slot[axis]] *= after->dims[axis] / before->dims[axis];
    }
    ak_value *x = enter(lowering, &frame, node->inputs[0].value);
    ak_value *reps = anekit_builder_ints(lowering->builder, repeats, 4);
    return leave(&frame, node,
                 ak_emit(lowering->builder, AK_OP_tile, ANEKIT_ARGS({"x", x}, {"reps", reps})));
}
