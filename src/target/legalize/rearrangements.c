/* The many ops that move data, written as reshape, transpose, slice, reverse, tile and concat. */
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/axes.h"
#include "ir/slice.h"
#include "target/legalize/pass.h"

/* In elements. It becomes a constant, which the program has to hold. */
#define MOST_PADDING (1 << 24)

static ak_value *to_result_shape(ak_pass *pass, const ak_node *node, ak_value *value) {
    return ak_emit_reshape_to(pass->builder, value, ak_type_of(node->results[0]));
}

static bool resolve_axis(ak_pass *pass, const ak_node *node, const ak_value *of, int *out_axis) {
    return ak_builder_note(
        pass->builder, ak_axis_resolve(&(ak_call){node}, "axis", of->array.type.rank, out_axis));
}

static ak_value *expand_split(ak_pass *pass, const ak_node *node) {
    int axis = 0;
    if (!resolve_axis(pass, node, node->results[0], &axis)) {
        return NULL;
    }
    ak_value *x = ak_pass_input(pass, node, "x");
    int64_t begin = 0;
    for (size_t i = 0; i < node->result_count; i++) {
        int64_t size = node->results[i]->array.type.dims[axis];
        ak_rewrite_bind(pass->rewriter, node->results[i],
                        ak_emit_slice(pass->builder, x, axis, begin, size));
        begin += size;
    }
    return ak_rewrite_value(pass->rewriter, node->results[0]);
}

/* Joins the node's `values` along a new axis, which comes before their axis `position`. */
static ak_value *join_on_new_axis(ak_pass *pass, const ak_node *node, int position) {
    const anekit_type *type = ak_type_of(node->inputs[0].value);
    if (type->rank == ANEKIT_MAX_RANK) {
        return NULL;
    }
    anekit_type shape = {.rank = type->rank + 1};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = axis == position ? 1 : type->dims[axis - (axis > position)];
    }
    size_t count = ak_call_slots(&(ak_call){node}, "values").count;
    ak_value **parts = ak_alloc(count, sizeof(ak_value *));
    if (parts == NULL) {
        ak_builder_note(pass->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        ak_value *part = ak_rewrite_value(pass->rewriter, node->inputs[i].value);
        parts[i] = ak_emit_reshape_to(pass->builder, part, &shape);
    }
    ak_value *joined = ak_emit_concat(pass->builder, parts, count, position);
    ak_free(parts);
    return to_result_shape(pass, node, joined);
}

static ak_value *expand_join(ak_pass *pass, const ak_node *node) {
    /* A concat of scalars stacks them. */
    bool is_stack = node->op->id == AK_OP_stack || ak_type_of(node->inputs[0].value)->rank == 0;
    int axis = 0;
    if ((!is_stack && !ak_call_bool(&(ak_call){node}, "interleave")) ||
        !resolve_axis(pass, node, node->results[0], &axis)) {
        return NULL;
    }
    return join_on_new_axis(pass, node, is_stack ? axis : axis + 1);
}

/* What `reflect` or `replicate` puts on one side of an axis. */
static ak_value *edge(anekit_builder *builder, ak_value *x, int axis, int64_t size, bool is_after,
                      bool reflects) {
    int64_t length = ak_type_of(x)->dims[axis];
    if (reflects) {
        ak_value *inside = ak_emit_slice(builder, x, axis, is_after ? length - 1 - size : 1, size);
        return ak_emit_reverse(builder, inside, 1U << axis);
    }
    int64_t repeats[ANEKIT_MAX_RANK];
    for (int i = 0; i < ANEKIT_MAX_RANK; i++) {
        repeats[i] = i == axis ? size : 1;
    }
    ak_value *last = ak_emit_slice(builder, x, axis, is_after ? length - 1 : 0, 1);
    if (size == 1) {
        return last;
    }
    ak_value *reps = anekit_builder_ints(builder, repeats, ak_type_of(x)->rank);
    return ak_emit(builder, AK_OP_tile, ANEKIT_ARGS({"x", last}, {"reps", reps}));
}

static ak_value *pad_with_edges(anekit_builder *builder, ak_value *x, int axis,
                                const ak_padding *padding, bool reflects) {
    ak_value *parts[3];
    size_t count = 0;
    if (padding->before[axis] > 0) {
        parts[count++] = edge(builder, x, axis, padding->before[axis], false, reflects);
    }
    parts[count++] = x;
    if (padding->after[axis] > 0) {
        parts[count++] = edge(builder, x, axis, padding->after[axis], true, reflects);
    }
    return ak_emit_concat(builder, parts, count, axis);
}

/* The engine's own `pad` reaches only two axes, and rounds (rule O14). */
static ak_value *expand_pad(ak_pass *pass, const ak_node *node) {
    const ak_call call = {node};
    ak_padding padding;
    const ak_value *fill = ak_node_input(node, "constant_val");
    double number = 0;
    int64_t added = anekit_type_count(ak_type_of(node->results[0])) -
                    anekit_type_count(ak_type_of(ak_node_input(node, "x")));
    if (added > MOST_PADDING || !ak_node_input(node, "pad")->is_constant ||
        (fill != NULL && !ak_value_as_number(fill, &number)) ||
        !ak_builder_note(pass->builder, ak_pad_resolve(&call, &padding))) {
        return NULL;
    }
    const char *mode = ak_call_string(&call, "mode");
    ak_value *x = ak_pass_input(pass, node, "x");
    for (int axis = 0; axis < node->results[0]->array.type.rank; axis++) {
        int64_t widest = ak_max(padding.before[axis], padding.after[axis]);
        bool reflects_twice = strcmp(mode, "reflect") == 0 && widest >= ak_type_of(x)->dims[axis];
        bool is_too_long = node->results[0]->array.type.dims[axis] > pass->chip->max_channels;
        if (reflects_twice || (is_too_long && widest > 0 && strcmp(mode, "constant") != 0)) {
            return NULL; /* the CPU has to join it, and may as well make the edges */
        }
        if (strcmp(mode, "constant") == 0) {
            x = ak_emit_pad(pass->builder, x, axis, padding.before[axis], padding.after[axis],
                            number);
        } else {
            x = pad_with_edges(pass->builder, x, axis, &padding, strcmp(mode, "reflect") == 0);
        }
    }
    return x;
}

static ak_value *expand_crop(ak_pass *pass, const ak_node *node) {
    const anekit_type *type = ak_type_of(node->results[0]);
    int64_t begin[ANEKIT_MAX_RANK] = {0};
    begin[type->rank - 2] = ak_call_int(&(ak_call){node}, "crop_height");
    begin[type->rank - 1] = ak_call_int(&(ak_call){node}, "crop_width");
    return ak_emit_box(pass->builder, ak_pass_input(pass, node, "x"), begin, type->dims);
}

static bool resolve_slice(ak_pass *pass, const ak_node *node, ak_slice *out_slice) {
    return ak_builder_note(pass->builder, ak_slice_resolve(&(ak_call){node}, out_slice)) &&
           out_slice->is_resolved;
}

static ak_value *expand_slice(ak_pass *pass, const ak_node *node) {
    ak_slice slice;
    if (!resolve_slice(pass, node, &slice)) {
        return NULL;
    }
    unsigned backwards = ak_slice_turn_forward(&slice);
    ak_value *x = ak_pass_input(pass, node, "x");
    x = ak_emit_strided(pass->builder, x, slice.begin, slice.step, slice.count);
    return to_result_shape(pass, node, ak_emit_reverse(pass->builder, x, backwards));
}

/* Puts `update` into `x`, by joining it to what lies around it on each axis from `axis` on. */
static ak_value *insert(anekit_builder *builder, ak_value *x, ak_value *update,
                        const ak_slice *slice, int axis) {
    if (axis == slice->rank) {
        return update;
    }
    int64_t begin = slice->begin[axis];
    int64_t end = begin + slice->count[axis];
    int64_t length = ak_type_of(x)->dims[axis];
    ak_value *parts[3];
    size_t count = 0;
    if (begin > 0) {
        parts[count++] = ak_emit_slice(builder, x, axis, 0, begin);
    }
    ak_value *middle = ak_emit_slice(builder, x, axis, begin, end - begin);
    parts[count++] = insert(builder, middle, update, slice, axis + 1);
    if (end < length) {
        parts[count++] = ak_emit_slice(builder, x, axis, end, length - end);
    }
    return ak_emit_concat(builder, parts, count, axis);
}

static ak_value *expand_slice_update(ak_pass *pass, const ak_node *node) {
    ak_slice slice;
    if (!resolve_slice(pass, node, &slice)) {
        return NULL;
    }
    anekit_type box = ak_tensor_type(ANEKIT_FP16, slice.rank, slice.count);
    ak_value *update = ak_pass_input(pass, node, "update");
    bool is_box = anekit_type_count(&box) == anekit_type_count(ak_type_of(update));
    for (int axis = 0; axis < slice.rank; axis++) {
        is_box = is_box && slice.step[axis] == 1;
    }
    if (!is_box) {
        return NULL;
    }
    update = ak_emit_reshape_to(pass->builder, update, &box);
    return insert(pass->builder, ak_pass_input(pass, node, "x"), update, &slice, 0);
}

/* Converters write x[:, 0] and the like as a `gather` of evenly spaced constant indices. */
static ak_value *expand_gather(ak_pass *pass, const ak_node *node) {
    const ak_value *x = ak_node_input(node, "x");
    const anekit_array *indices = &ak_node_input(node, "indices")->array;
    int axis = 0;
    if (indices->data == NULL || ak_call_int(&(ak_call){node}, "batch_dims") != 0 ||
        !resolve_axis(pass, node, x, &axis)) {
        return NULL;
    }
    int64_t count = anekit_type_count(&indices->type);
    ak_slice slice = {0};
    for (int i = 0; i < x->array.type.rank; i++) {
        slice.step[i] = 1;
        slice.count[i] = i == axis ? count : x->array.type.dims[i];
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t index = ak_array_get_int(indices, i);
        if (index < 0 || index >= x->array.type.dims[axis]) {
            return NULL;
        }
        if (i == 0) {
            slice.begin[axis] = index;
        } else if (i == 1) {
            slice.step[axis] = ak_max(index - slice.begin[axis], 1);
        }
        if (index != slice.begin[axis] + i * slice.step[axis]) {
            return NULL;
        }
    }
    ak_value *taken = ak_emit_strided(pass->builder, ak_pass_input(pass, node, "x"), slice.begin,
                                      slice.step, slice.count);
    return to_result_shape(pass, node, taken);
}

ak_value *ak_expand_rearrangement(ak_pass *pass, const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_identity:
    case AK_OP_expand_dims:
    case AK_OP_squeeze:
    case AK_OP_flatten2d:
    case AK_OP_reshape_like:
        return to_result_shape(pass, node, ak_pass_input(pass, node, "x"));
    case AK_OP_split:
        return expand_split(pass, node);
    case AK_OP_stack:
    case AK_OP_concat:
        return expand_join(pass, node);
    case AK_OP_pad:
        return expand_pad(pass, node);
    case AK_OP_crop:
        return expand_crop(pass, node);
    case AK_OP_slice_by_index:
        return expand_slice(pass, node);
    case AK_OP_slice_update:
        return expand_slice_update(pass, node);
    case AK_OP_gather:
        return expand_gather(pass, node);
    default:
        return NULL;
    }
}
