/* Gradients of the ops that move, join and repeat elements. */
#include "base/memory.h"
#include "ir/dims.h"
#include "passes/differentiate/rule.h"

static int axis_of(const ak_backward *self) {
    int axis = 0;
    ak_builder_note(self->builder,
                    ak_axis_resolve(self->call, "axis", ak_type_of(self->y)->rank, &axis));
    return axis;
}

ak_value *ak_gradient_of_reshape(const ak_backward *self) {
    return ak_emit_reshape_to(self->builder, self->dy, ak_type_of(self->x));
}

ak_value *ak_gradient_of_transpose(const ak_backward *self) {
    int perm[ANEKIT_MAX_RANK] = {0};
    int inverse[ANEKIT_MAX_RANK] = {0};
    ak_builder_note(self->builder, ak_perm_resolve(self->call, perm));
    for (int axis = 0; axis < ak_type_of(self->x)->rank; axis++) {
        inverse[perm[axis]] = axis;
    }
    return ak_emit_transpose(self->builder, self->dy, inverse);
}

/* The op is a symmetric linear map, so it is its own gradient. */
ak_value *ak_gradient_of_own_transpose(const ak_backward *self) {
    ak_args args = ak_args_of(self->node);
    ak_args_set(&args, "x", self->dy);
    return ak_emit_args(self->builder, self->node->op->id, &args);
}

ak_value *ak_gradient_of_blocks(const ak_backward *self) {
    static const ak_op_id inverses[AK_OP_COUNT] = {[AK_OP_depth_to_space] = AK_OP_space_to_depth,
                                                   [AK_OP_space_to_depth] = AK_OP_depth_to_space,
                                                   [AK_OP_pixel_shuffle] = AK_OP_pixel_unshuffle,
                                                   [AK_OP_pixel_unshuffle] = AK_OP_pixel_shuffle};
    const ak_op *inverse = ak_op_get(inverses[self->node->op->id]);
    ak_value *size = self->node->inputs[1].value;
    return ak_emit(self->builder, inverse->id,
                   ANEKIT_ARGS({"x", self->dy}, {inverse->params[1].name, size}));
}

ak_value *ak_gradient_of_concat(const ak_backward *self) {
    if (ak_type_of(self->x)->rank == 0) {
        return ak_gradient_of_stack(self);
    }
    int axis = axis_of(self);
    bool interleaves = ak_call_bool(self->call, "interleave");
    ak_slots parts = ak_call_slots(self->call, "values");
    int64_t begin[ANEKIT_MAX_RANK] = {0};
    int64_t step[ANEKIT_MAX_RANK] = {0};
    for (int i = 0; i < ANEKIT_MAX_RANK; i++) {
        step[i] = interleaves && i == axis ? (int64_t)parts.count : 1;
    }
    for (size_t i = 0; i < parts.count; i++) {
        const ak_value *part = self->node->inputs[parts.first + i].value;
        const int64_t *dims = ak_type_of(part)->dims;
        if (ak_wants_gradient(self, part) && dims[axis] > 0) {
            ak_give(self, part, ak_emit_strided(self->builder, self->dy, begin, step, dims));
        }
        begin[axis] += interleaves ? 1 : dims[axis];
    }
    return NULL;
}

ak_value *ak_gradient_of_stack(const ak_backward *self) {
    int axis = axis_of(self);
    ak_slots parts = ak_call_slots(self->call, "values");
    for (size_t i = 0; i < parts.count; i++) {
        const ak_value *part = self->node->inputs[parts.first + i].value;
        ak_value *layer = ak_emit_slice(self->builder, self->dy, axis, (int64_t)i, 1);
        ak_give(self, part, ak_emit_reshape_to(self->builder, layer, ak_type_of(part)));
    }
    return NULL;
}

ak_value *ak_gradient_of_split(const ak_backward *self) {
    size_t count = self->node->result_count;
    ak_value **parts = ak_alloc(count, sizeof(ak_value *));
    if (parts == NULL) {
        ak_builder_note(self->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        parts[i] = ak_result_gradient(self, i);
    }
    ak_value *joined = ak_emit_concat(self->builder, parts, count, axis_of(self));
    ak_free((void *)parts);
    return joined;
}

ak_value *ak_gradient_of_tile(const ak_backward *self) {
    const anekit_type *type = ak_type_of(self->x);
    anekit_type shape = *ak_type_of(self->y);
    ak_value *gradient = self->dy;
    for (int axis = 0; axis < type->rank; axis++) {
        if (shape.dims[axis] == type->dims[axis]) {
            continue;
        }
        int64_t repeats = shape.dims[axis] / type->dims[axis];
        shape.dims[axis] = type->dims[axis];
        gradient = ak_emit_reshape(self->builder, gradient,
                                   AK_DIMS(ak_dim_product(&shape, 0, axis), repeats,
                                           ak_dim_product(&shape, axis, shape.rank)));
        gradient = ak_emit_reduce(self->builder, AK_OP_reduce_sum, gradient, 1U << 1);
    }
    return ak_emit_reshape_to(self->builder, gradient, type);
}
