/* Gradients of arithmetic on one tensor.
 *
 * A power of `y` is applied to the gradient one factor at a time. Each partial product then lies
 * between the gradient and the result, so it fits in fp16 whenever they do. */
#include <math.h>

#include "passes/differentiate/rule.h"

static ak_op_id op_of(const ak_backward *self) {
    return self->node->op->id;
}

ak_value *ak_gradient_of_flat(const ak_backward *self) {
    (void)self;
    return NULL;
}

/* Every gradient is converted to the dtype of its value. */
ak_value *ak_gradient_of_cast(const ak_backward *self) {
    return self->dy;
}

ak_value *ak_gradient_of_abs(const ak_backward *self) {
    return ak_mul(self, self->dy, ak_apply(self, AK_OP_sign, self->x));
}

ak_value *ak_gradient_of_square(const ak_backward *self) {
    return ak_mul(self, ak_scale(self, self->dy, 2), self->x);
}

ak_value *ak_gradient_of_sqrt(const ak_backward *self) {
    return ak_div(self, ak_scale(self, self->dy, 0.5), self->y);
}

ak_value *ak_gradient_of_inverse(const ak_backward *self) {
    return ak_mul(self, ak_mul(self, ak_scale(self, self->dy, -1), self->y), self->y);
}

ak_value *ak_gradient_of_rsqrt(const ak_backward *self) {
    return ak_mul(self, ak_gradient_of_inverse(self), ak_scale(self, self->y, 0.5));
}

ak_value *ak_gradient_of_exp(const ak_backward *self) {
    return ak_mul(self, ak_scale(self, self->dy, op_of(self) == AK_OP_exp2 ? M_LN2 : 1), self->y);
}

ak_value *ak_gradient_of_log(const ak_backward *self) {
    return ak_div(self, self->dy, ak_shift(self, self->x, ak_call_number(self->call, "epsilon")));
}

ak_value *ak_gradient_of_erf(const ak_backward *self) {
    ak_value *exponent = ak_mul(self, ak_scale(self, self->x, -1), self->x);
    return ak_mul(self, ak_scale(self, self->dy, M_2_SQRTPI), ak_apply(self, AK_OP_exp, exponent));
}

ak_value *ak_gradient_of_wave(const ak_backward *self) {
    static const ak_op_id slopes[AK_OP_COUNT] = {[AK_OP_sin] = AK_OP_cos,
                                                 [AK_OP_cos] = AK_OP_sin,
                                                 [AK_OP_sinh] = AK_OP_cosh,
                                                 [AK_OP_cosh] = AK_OP_sinh};
    ak_value *signed_dy = ak_scale(self, self->dy, op_of(self) == AK_OP_cos ? -1 : 1);
    return ak_mul(self, signed_dy, ak_apply(self, slopes[op_of(self)], self->x));
}

ak_value *ak_gradient_of_tan(const ak_backward *self) {
    return ak_add(self, self->dy, ak_mul(self, ak_mul(self, self->dy, self->y), self->y));
}

ak_value *ak_gradient_of_arc(const ak_backward *self) {
    ak_value *x = self->x;
    if (op_of(self) == AK_OP_atan) {
        return ak_div(self, self->dy, ak_shift(self, ak_mul(self, x, x), 1));
    }
    /* 1 - x * x, without its cancellation near 1 */
    ak_value *gap = ak_mul(self, ak_subtract_from(self, 1, x), ak_shift(self, x, 1));
    if (op_of(self) == AK_OP_atanh) {
        return ak_div(self, self->dy, gap);
    }
    ak_value *signed_dy = ak_scale(self, self->dy, op_of(self) == AK_OP_acos ? -1 : 1);
    return ak_mul(self, signed_dy, ak_emit_without_epsilon(self->builder, AK_OP_rsqrt, gap));
}
