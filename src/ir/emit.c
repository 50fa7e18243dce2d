#include "ir/emit.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"

const anekit_type *ak_type_of(const ak_value *value) {
    static const anekit_type absent = {.dtype = ANEKIT_FP16, .rank = 4, .dims = {1, 1, 1, 1}};
    return value != NULL ? &value->array.type : &absent;
}

const ak_node *ak_made_by(const ak_value *value, ak_op_id op) {
    bool matches = value != NULL && value->producer != NULL && value->producer->op->id == op;
    return matches ? value->producer : NULL;
}

ak_args ak_args_of(const ak_node *node) {
    ak_args args = {0};
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_input *input = &node->inputs[slot];
        ak_args_set(&args, node->op->params[input->param].name, input->value);
    }
    return args;
}

static size_t find_arg(const ak_args *args, const char *name) {
    size_t index = 0;
    while (index < args->count && strcmp(args->items[index].name, name) != 0) {
        index++;
    }
    return index;
}

ak_value *ak_args_get(const ak_args *args, const char *name) {
    size_t index = find_arg(args, name);
    return index < args->count ? args->items[index].value : NULL;
}

void ak_args_set(ak_args *args, const char *name, ak_value *value) {
    size_t index = find_arg(args, name);
    if (value != NULL && index < AK_MAX_ARGS) {
        args->items[index] = (anekit_arg){name, value};
        args->count += index == args->count;
    } else if (index < args->count) {
        args->items[index] = args->items[--args->count];
    }
}

ak_value *ak_emit_args(anekit_builder *builder, ak_op_id op, const ak_args *args) {
    return ak_emit(builder, op, args->items, args->count);
}

ak_value *ak_emit_unary(anekit_builder *builder, ak_op_id op, ak_value *x) {
    return ak_emit(builder, op, ANEKIT_ARGS({"x", x}));
}

ak_value *ak_emit_binary(anekit_builder *builder, ak_op_id op, ak_value *x, ak_value *y) {
    return ak_emit(builder, op, ANEKIT_ARGS({"x", x}, {"y", y}));
}

ak_value *ak_emit_with_number(anekit_builder *builder, ak_op_id op, ak_value *x, double y) {
    return ak_emit_binary(builder, op, x, anekit_builder_scalar(builder, ak_type_of(x)->dtype, y));
}

ak_value *ak_emit_without_epsilon(anekit_builder *builder, ak_op_id op, ak_value *x) {
    ak_value *zero = anekit_builder_scalar(builder, ak_type_of(x)->dtype, 0);
    return ak_emit(builder, op, ANEKIT_ARGS({"x", x}, {"epsilon", zero}));
}

ak_value *ak_emit_cast(anekit_builder *builder, ak_value *x, anekit_dtype dtype) {
    if (ak_type_of(x)->dtype == dtype) {
        return x;
    }
    ak_value *name = anekit_builder_string(builder, anekit_dtype_name(dtype));
    return ak_emit(builder, AK_OP_cast, ANEKIT_ARGS({"x", x}, {"dtype", name}));
}

static ak_value *axes_constant(anekit_builder *builder, unsigned axes) {
    int64_t list[ANEKIT_MAX_RANK] = {0};
    int count = 0;
    for (int axis = 0; axis < ANEKIT_MAX_RANK; axis++) {
        if (axes & (1U << axis)) {
            list[count++] = axis;
        }
    }
    return anekit_builder_ints(builder, list, count);
}

ak_value *ak_emit_reduce(anekit_builder *builder, ak_op_id op, ak_value *x, unsigned axes) {
    ak_value *list = axes_constant(builder, axes);
    ak_value *keep = anekit_builder_bool(builder, true);
    return ak_emit(builder, op, ANEKIT_ARGS({"x", x}, {"axes", list}, {"keep_dims", keep}));
}

ak_value *ak_emit_softmax(anekit_builder *builder, ak_value *x, int axis) {
    ak_value *along = anekit_builder_int(builder, axis);
    return ak_emit(builder, AK_OP_softmax, ANEKIT_ARGS({"x", x}, {"axis", along}));
}

ak_value *ak_emit_matmul(anekit_builder *builder, ak_value *x, bool transpose_x, ak_value *y,
                         bool transpose_y) {
    ak_value *x_flag = anekit_builder_bool(builder, transpose_x);
    ak_value *y_flag = anekit_builder_bool(builder, transpose_y);
    return ak_emit(
        builder, AK_OP_matmul,
        ANEKIT_ARGS({"x", x}, {"y", y}, {"transpose_x", x_flag}, {"transpose_y", y_flag}));
}

void ak_args_set_padding(anekit_builder *builder, ak_args *args, const ak_window *window) {
    int64_t pad[2 * AK_MAX_SPATIAL] = {0};
    bool is_padded = false;
    for (int axis = 0; axis < window->rank; axis++) {
        pad[2 * axis] = window->before[axis];
        pad[2 * axis + 1] = window->after[axis];
        is_padded = is_padded || window->before[axis] != 0 || window->after[axis] != 0;
    }
    ak_args_set(args, "pad_type", anekit_builder_string(builder, is_padded ? "custom" : "valid"));
    ak_args_set(args, "pad", anekit_builder_ints(builder, pad, 2 * window->rank));
}

ak_value *ak_emit_conv(anekit_builder *builder, ak_value *x, ak_value *weight, ak_value *bias,
                       const ak_window *window) {
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "weight", weight);
    ak_args_set(&args, "bias", bias);
    ak_args_set(&args, "strides", anekit_builder_ints(builder, window->stride, window->rank));
    ak_args_set(&args, "dilations", anekit_builder_ints(builder, window->dilation, window->rank));
    ak_args_set(&args, "groups", anekit_builder_int(builder, window->groups));
    ak_args_set_padding(builder, &args, window);
    return ak_emit_args(builder, AK_OP_conv, &args);
}

ak_value *ak_emit_reshape_to(anekit_builder *builder, ak_value *x, const anekit_type *type) {
    if (ak_same_shape(ak_type_of(x), type)) {
        return x;
    }
    if (type->rank == 0) {
        return ak_emit_unary(builder, AK_OP_squeeze, x);
    }
    ak_value *shape = anekit_builder_ints(builder, type->dims, type->rank);
    return ak_emit(builder, AK_OP_reshape, ANEKIT_ARGS({"x", x}, {"shape", shape}));
}

ak_value *ak_emit_reshape(anekit_builder *builder, ak_value *x, int rank, const int64_t *dims) {
    anekit_type type = ak_tensor_type(ak_type_of(x)->dtype, rank, dims);
    return ak_emit_reshape_to(builder, x, &type);
}

ak_value *ak_emit_along(anekit_builder *builder, ak_value *term, const ak_value *x, unsigned axes) {
    anekit_type shape = *ak_type_of(x);
    bool is_shared = anekit_type_count(ak_type_of(term)) == 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = (axes & (1U << axis)) && !is_shared ? shape.dims[axis] : 1;
    }
    return ak_emit_reshape_to(builder, ak_emit_cast(builder, term, shape.dtype), &shape);
}

ak_value *ak_emit_transpose(anekit_builder *builder, ak_value *x, const int *perm) {
    if (x == NULL) {
        return NULL;
    }
    int rank = x->array.type.rank;
    int64_t list[ANEKIT_MAX_RANK] = {0};
    bool is_identity = true;
    for (int axis = 0; axis < rank; axis++) {
        list[axis] = perm[axis];
        is_identity = is_identity && perm[axis] == axis;
    }
    if (is_identity) {
        return x;
    }
    ak_value *order = anekit_builder_ints(builder, list, rank);
    return ak_emit(builder, AK_OP_transpose, ANEKIT_ARGS({"x", x}, {"perm", order}));
}

ak_value *ak_emit_swap_axes(anekit_builder *builder, ak_value *x, int first, int second) {
    int perm[ANEKIT_MAX_RANK];
    for (int axis = 0; axis < ANEKIT_MAX_RANK; axis++) {
        perm[axis] = axis;
    }
    perm[first] = second;
    perm[second] = first;
    return ak_emit_transpose(builder, x, perm);
}

ak_value *ak_emit_box(anekit_builder *builder, ak_value *x, const int64_t *begin,
                      const int64_t *size) {
    if (x == NULL) {
        return NULL;
    }
    const anekit_type *type = &x->array.type;
    if (memcmp(type->dims, size, (size_t)type->rank * sizeof *size) == 0) {
        return x;
    }
    ak_value *begins = anekit_builder_ints(builder, begin, type->rank);
    ak_value *sizes = anekit_builder_ints(builder, size, type->rank);
    return ak_emit(builder, AK_OP_slice_by_size,
                   ANEKIT_ARGS({"x", x}, {"begin", begins}, {"size", sizes}));
}

ak_value *ak_emit_slice(anekit_builder *builder, ak_value *x, int axis, int64_t begin,
                        int64_t size) {
    int64_t begins[ANEKIT_MAX_RANK] = {0};
    anekit_type box = *ak_type_of(x);
    begins[axis] = begin;
    box.dims[axis] = size;
    return ak_emit_box(builder, x, begins, box.dims);
}

ak_value *ak_emit_strided(anekit_builder *builder, ak_value *x, const int64_t *begin,
                          const int64_t *step, const int64_t *count) {
    if (x == NULL) {
        return NULL;
    }
    int rank = x->array.type.rank;
    int64_t end[ANEKIT_MAX_RANK] = {0};
    bool is_box = true;
    for (int axis = 0; axis < rank; axis++) {
        end[axis] = begin[axis] + (count[axis] - 1) * step[axis] + 1;
        is_box = is_box && (step[axis] == 1 || count[axis] == 1);
    }
    if (is_box) {
        return ak_emit_box(builder, x, begin, count);
    }
    anekit_type mask_type = ak_tensor_type(ANEKIT_BOOL, AK_DIMS(rank));
    ak_value *no_mask = ak_builder_blank(builder, &mask_type);
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "begin", anekit_builder_ints(builder, begin, rank));
    ak_args_set(&args, "end", anekit_builder_ints(builder, end, rank));
    ak_args_set(&args, "stride", anekit_builder_ints(builder, step, rank));
    ak_args_set(&args, "begin_mask", no_mask);
    ak_args_set(&args, "end_mask", no_mask);
    ak_args_set(&args, "squeeze_mask", no_mask);
    return ak_emit_args(builder, AK_OP_slice_by_index, &args);
}

ak_value *ak_emit_reverse(anekit_builder *builder, ak_value *x, unsigned axes) {
    const anekit_type *type = ak_type_of(x);
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] == 1) {
            axes &= ~(1U << axis);
        }
    }
    if (axes == 0) {
        return x;
    }
    ak_value *list = axes_constant(builder, axes);
    return ak_emit(builder, AK_OP_reverse, ANEKIT_ARGS({"x", x}, {"axes", list}));
}

ak_value *ak_emit_concat(anekit_builder *builder, ak_value *const *values, size_t count, int axis) {
    if (count == 1) {
        return values[0];
    }
    anekit_arg *args = ak_alloc(count + 2, sizeof *args);
    if (args == NULL) {
        ak_builder_note(builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        args[i] = (anekit_arg){"values", values[i]};
    }
    args[count] = (anekit_arg){"axis", anekit_builder_int(builder, axis)};
    args[count + 1] = (anekit_arg){"interleave", anekit_builder_bool(builder, false)};
    ak_value *joined = ak_emit(builder, AK_OP_concat, args, count + 2);
    ak_free(args);
    return joined;
}

static ak_value *margin(anekit_builder *builder, const ak_value *x, int axis, int64_t size,
                        double fill) {
    anekit_type type = *ak_type_of(x);
    type.dims[axis] = size;
    if (!ak_builder_note(builder, ak_type_validate(&type)) ||
        !ak_builder_note(builder, ak_check_memory(ak_type_bytes(&type), "the padding"))) {
        return NULL;
    }
    ak_value *constant = ak_builder_blank(builder, &type);
    int64_t count = constant != NULL && fill != 0 ? anekit_type_count(&type) : 0;
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(&constant->array, i, fill);
    }
    return constant;
}

ak_value *ak_emit_pad(anekit_builder *builder, ak_value *x, int axis, int64_t before, int64_t after,
                      double fill) {
    int64_t kept = ak_type_of(x)->dims[axis] + ak_min(after, 0);
    ak_value *parts[3] = {0};
    size_t count = 0;
    if (before > 0) {
        parts[count++] = margin(builder, x, axis, before + ak_min(kept, 0), fill);
    }
    if (kept > 0) {
        parts[count++] = ak_emit_slice(builder, x, axis, 0, kept);
    }
    if (after > 0) {
        parts[count++] = margin(builder, x, axis, after, fill);
    }
    return ak_emit_concat(builder, parts, count, axis);
}
