/* Gradients of the elementwise ops that broadcast their operands. */
#include "ir/patterns.h"
#include "passes/differentiate/rule.h"

/* `gradient` has the rank of the result. */
static ak_value *summed_for(const ak_backward *self, const ak_value *operand, ak_value *gradient) {
    return ak_unbroadcast(self, gradient, ak_type_of(self->y), ak_type_of(operand));
}

ak_value *ak_gradient_of_add(const ak_backward *self) {
    ak_value *other = ak_operand_of(self, "y");
    double sign = self->node->op->id == AK_OP_sub ? -1 : 1;
    ak_give(self, other, ak_scale(self, summed_for(self, other, self->dy), sign));
    return summed_for(self, self->x, self->dy);
}

static bool give_to_norm(const ak_backward *self) {
    const ak_value *rows = NULL;
    ak_value *gradient = ak_gradient_of_spelled_norm(self, &rows);
    ak_give(self, rows, gradient);
    return gradient != NULL;
}

ak_value *ak_gradient_of_mul(const ak_backward *self) {
    ak_value *other = ak_operand_of(self, "y");
    if (other == self->x) {
        return ak_gradient_of_square(self);
    }
    if (give_to_norm(self)) {
        return NULL;
    }
    ak_give(self, other, summed_for(self, other, ak_mul(self, self->dy, self->x)));
    return summed_for(self, self->x, ak_mul(self, self->dy, other));
}

/* The divisor is never squared. */
ak_value *ak_gradient_of_real_div(const ak_backward *self) {
    if (give_to_norm(self)) {
        return NULL;
    }
    ak_value *divisor = ak_operand_of(self, "y");
    ak_value *share = ak_div(self, self->dy, divisor);
    ak_give(self, divisor,
            ak_scale(self, summed_for(self, divisor, ak_mul(self, share, self->y)), -1));
    return summed_for(self, self->x, share);
}

ak_value *ak_gradient_of_mod(const ak_backward *self) {
    ak_value *divisor = ak_operand_of(self, "y");
    ak_value *quotient = ak_div(self, ak_sub(self, self->y, self->x), divisor);
    ak_give(self, divisor, summed_for(self, divisor, ak_mul(self, self->dy, quotient)));
    return summed_for(self, self->x, self->dy);
}

static ak_value *constant_power_gradient(const ak_backward *self, double power) {
    ak_value *scaled = ak_scale(self, self->dy, power);
    if (power == 0 || power == 1) {
        return scaled;
    }
    if (power < 0) {
        return ak_div(self, ak_mul(self, scaled, self->y), self->x);
    }
    ak_value *lower =
        power == 2 ? self->x : ak_emit_with_number(self->builder, AK_OP_pow, self->x, power - 1);
    return ak_mul(self, scaled, lower);
}

/* `a`, but 1 where it is 0. */
static ak_value *nonzero(const ak_backward *self, ak_value *a) {
    return ak_add(self, a, ak_is_zero(self, a));
}

ak_value *ak_gradient_of_pow(const ak_backward *self) {
    ak_value *exponent = ak_operand_of(self, "y");
    double power = 0;
    if (ak_value_as_number(exponent, &power)) {
        return summed_for(self, self->x, constant_power_gradient(self, power));
    }
    ak_value *logarithm = ak_emit_without_epsilon(self->builder, AK_OP_log, nonzero(self, self->x));
    ak_give(self, exponent,
            summed_for(self, exponent, ak_mul(self, ak_mul(self, self->dy, self->y), logarithm)));
    ak_value *lower = ak_emit_binary(self->builder, AK_OP_pow, self->x,
                                     ak_shift(self, nonzero(self, exponent), -1));
    return summed_for(self, self->x, ak_mul(self, ak_mul(self, self->dy, exponent), lower));
}

/* Equal operands get half each. */
ak_value *ak_gradient_of_extreme(const ak_backward *self) {
    ak_value *other = ak_operand_of(self, "y");
    ak_value *order = ak_apply(self, AK_OP_sign, ak_sub(self, self->x, other));
    double half = self->node->op->id == AK_OP_maximum ? 0.5 : -0.5;
    ak_value *share = ak_mul(self, self->dy, ak_shift(self, ak_scale(self, order, half), 0.5));
    ak_give(self, other, summed_for(self, other, ak_sub(self, self->dy, share)));
    return summed_for(self, self->x, share);
}

ak_value *ak_gradient_of_select(const ak_backward *self) {
    ak_value *zero = anekit_builder_scalar(self->builder, ak_type_of(self->dy)->dtype, 0);
    const char *const sides[] = {"a", "b"};
    for (int side = 0; side < 2; side++) {
        ak_value *chosen =
            ak_emit(self->builder, AK_OP_select,
                    ANEKIT_ARGS({"cond", self->x}, {sides[side], self->dy}, {sides[!side], zero}));
        ak_value *operand = ak_operand_of(self, sides[side]);
        ak_give(self, operand, summed_for(self, operand, chosen));
    }
    return NULL;
}
