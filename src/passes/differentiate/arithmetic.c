#include "passes/differentiate/rule.h"

ak_value *ak_operand_of(const ak_backward *self, const char *param) {
    return ak_node_input(self->node, param);
}

ak_value *ak_add(const ak_backward *self, ak_value *a, ak_value *b) {
    return ak_emit_binary(self->builder, AK_OP_add, a, b);
}

ak_value *ak_sub(const ak_backward *self, ak_value *a, ak_value *b) {
    return ak_emit_binary(self->builder, AK_OP_sub, a, b);
}

ak_value *ak_mul(const ak_backward *self, ak_value *a, ak_value *b) {
    return ak_emit_binary(self->builder, AK_OP_mul, a, b);
}

ak_value *ak_div(const ak_backward *self, ak_value *a, ak_value *b) {
    return ak_emit_binary(self->builder, AK_OP_real_div, a, b);
}

ak_value *ak_apply(const ak_backward *self, ak_op_id op, ak_value *a) {
    return ak_emit_unary(self->builder, op, a);
}

ak_value *ak_scale(const ak_backward *self, ak_value *a, double factor) {
    return factor == 1 ? a : ak_emit_with_number(self->builder, AK_OP_mul, a, factor);
}

ak_value *ak_shift(const ak_backward *self, ak_value *a, double offset) {
    return offset == 0 ? a : ak_emit_with_number(self->builder, AK_OP_add, a, offset);
}

ak_value *ak_subtract_from(const ak_backward *self, double number, ak_value *a) {
    return ak_sub(self, anekit_builder_scalar(self->builder, ak_type_of(a)->dtype, number), a);
}

ak_value *ak_is_positive(const ak_backward *self, ak_value *a) {
    return ak_apply(self, AK_OP_sign, ak_apply(self, AK_OP_relu, a));
}

ak_value *ak_is_zero(const ak_backward *self, ak_value *a) {
    return ak_subtract_from(self, 1, ak_apply(self, AK_OP_sign, ak_apply(self, AK_OP_abs, a)));
}

ak_value *ak_emit_zeros(anekit_builder *builder, const anekit_type *type) {
    ak_value *zero = anekit_builder_scalar(builder, type->dtype, 0);
    if (type->rank == 0) {
        return zero;
    }
    ak_value *shape = anekit_builder_ints(builder, type->dims, type->rank);
    return ak_emit(builder, AK_OP_fill, ANEKIT_ARGS({"shape", shape}, {"value", zero}));
}

ak_value *ak_emit_expanded(anekit_builder *builder, ak_value *gradient, const anekit_type *type) {
    if (gradient == NULL || ak_same_shape(ak_type_of(gradient), type)) {
        return gradient;
    }
    int64_t repeats[ANEKIT_MAX_RANK] = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        repeats[axis] = ak_type_of(gradient)->dims[axis] == 1 ? type->dims[axis] : 1;
    }
    ak_value *list = anekit_builder_ints(builder, repeats, type->rank);
    return ak_emit(builder, AK_OP_tile, ANEKIT_ARGS({"x", gradient}, {"reps", list}));
}

ak_value *ak_unbroadcast(const ak_backward *self, ak_value *gradient, const anekit_type *whole,
                         const anekit_type *operand) {
    const anekit_type *held = ak_type_of(gradient);
    int added = whole->rank - operand->rank;
    anekit_type shape = *operand;
    unsigned summed = 0;
    double repeats = 1;
    for (int axis = 0; axis < whole->rank; axis++) {
        if (axis >= added && operand->dims[axis - added] != 1) {
            shape.dims[axis - added] = held->dims[axis];
        } else if (held->dims[axis] != 1) {
            summed |= 1U << axis;
        } else {
            repeats *= (double)whole->dims[axis];
        }
    }
    if (summed != 0) {
        gradient = ak_emit_reduce(self->builder, AK_OP_reduce_sum, gradient, summed);
    }
    return ak_emit_reshape_to(self->builder, ak_scale(self, gradient, repeats), &shape);
}

ak_value *ak_emit_permuted(anekit_builder *builder, ak_value *x, const int *perm) {
    const anekit_type *type = ak_type_of(x);
    anekit_type shape = *type;
    int previous = -1;
    for (int axis = 0; axis < type->rank; axis++) {
        shape.dims[axis] = type->dims[perm[axis]];
        if (shape.dims[axis] != 1) {
            if (perm[axis] < previous) {
                return ak_emit_transpose(builder, x, perm);
            }
            previous = perm[axis];
        }
    }
    return ak_emit_reshape_to(builder, x, &shape);
}

unsigned ak_gain_axes(const ak_call *call) {
    unsigned axes = 0;
    bool is_layer = call->node->op->id == AK_OP_layer_norm;
    return is_layer && ak_reduce_axes(call, &axes) == ANEKIT_OK ? axes : 1U << 1;
}
