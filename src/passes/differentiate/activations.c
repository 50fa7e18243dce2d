/* Gradients of the activations. At a corner, the slope is the one that PyTorch takes. */
#include <math.h>
#include <string.h>

#include "passes/differentiate/rule.h"

#define GELU_CUBIC 0.044715
#define GELU_SIGMOID_GAIN 1.702
#define GELU_REACH 6.0 /* beyond it the slope is 0 or 1, and a power of x could overflow */

static double alpha_of(const ak_backward *self) {
    return ak_call_number(self->call, "alpha");
}

static double beta_of(const ak_backward *self) {
    return ak_call_number(self->call, "beta");
}

/* A coefficient of prelu and its like, whether there is one in all or one for each channel. */
static ak_value *coefficient(const ak_backward *self, const char *param) {
    return ak_emit_along(self->builder, ak_operand_of(self, param), self->x, 1U << 1);
}

static ak_value *is_above(const ak_backward *self, ak_value *a, double bound) {
    return ak_is_positive(self, ak_shift(self, a, -bound));
}

static ak_value *is_below(const ak_backward *self, ak_value *a, double bound) {
    return ak_is_positive(self, ak_subtract_from(self, bound, a));
}

/* 1 where `a`, which lies from 0 to `top`, is at neither end. */
static ak_value *is_inside(const ak_backward *self, ak_value *a, double top) {
    return ak_apply(self, AK_OP_sign, ak_mul(self, a, ak_subtract_from(self, top, a)));
}

ak_value *ak_gradient_of_relu(const ak_backward *self) {
    return ak_mul(self, self->dy, ak_apply(self, AK_OP_sign, self->y));
}

ak_value *ak_gradient_of_relu6(const ak_backward *self) {
    return ak_mul(self, self->dy, is_inside(self, self->y, 6));
}

ak_value *ak_gradient_of_sigmoid_hard(const ak_backward *self) {
    return ak_mul(self, ak_scale(self, self->dy, alpha_of(self)), is_inside(self, self->y, 1));
}

ak_value *ak_gradient_of_clip(const ak_backward *self) {
    return ak_mul(self, self->dy, ak_is_zero(self, ak_sub(self, self->x, self->y)));
}

ak_value *ak_gradient_of_threshold(const ak_backward *self) {
    ak_value *passes = ak_subtract_from(self, 1, is_below(self, self->x, alpha_of(self)));
    return ak_mul(self, self->dy, passes);
}

/* 1 where x is positive, and `other` elsewhere. */
static ak_value *one_or(const ak_backward *self, ak_value *other) {
    ak_value *positive = is_above(self, self->x, 0);
    return ak_add(self, positive, ak_mul(self, ak_subtract_from(self, 1, positive), other));
}

ak_value *ak_gradient_of_leaky_relu(const ak_backward *self) {
    return ak_mul(self, self->dy, one_or(self, coefficient(self, "alpha")));
}

ak_value *ak_gradient_of_clamped_relu(const ak_backward *self) {
    return ak_mul(self, ak_gradient_of_leaky_relu(self), is_below(self, self->y, beta_of(self)));
}

ak_value *ak_gradient_of_elu(const ak_backward *self) {
    return ak_mul(self, self->dy, one_or(self, ak_shift(self, self->y, alpha_of(self))));
}

ak_value *ak_gradient_of_linear_activation(const ak_backward *self) {
    return ak_scale(self, self->dy, alpha_of(self));
}

ak_value *ak_gradient_of_sigmoid(const ak_backward *self) {
    return ak_mul(self, self->dy, ak_mul(self, self->y, ak_subtract_from(self, 1, self->y)));
}

static ak_value *tanh_slope(const ak_backward *self, ak_value *curve) {
    return ak_subtract_from(self, 1, ak_mul(self, curve, curve));
}

ak_value *ak_gradient_of_tanh(const ak_backward *self) {
    return ak_mul(self, self->dy, tanh_slope(self, self->y));
}

ak_value *ak_gradient_of_scaled_tanh(const ak_backward *self) {
    ak_value *curve = ak_apply(self, AK_OP_tanh, ak_scale(self, self->x, beta_of(self)));
    return ak_mul(self, ak_scale(self, self->dy, alpha_of(self) * beta_of(self)),
                  tanh_slope(self, curve));
}

ak_value *ak_gradient_of_softplus(const ak_backward *self) {
    return ak_mul(self, self->dy, ak_apply(self, AK_OP_sigmoid, self->x));
}

ak_value *ak_gradient_of_softplus_parametric(const ak_backward *self) {
    ak_value *beta = coefficient(self, "beta");
    ak_value *gate = ak_apply(self, AK_OP_sigmoid, ak_mul(self, self->x, beta));
    ak_value *gain = ak_mul(self, coefficient(self, "alpha"), beta);
    return ak_mul(self, ak_mul(self, self->dy, gain), gate);
}

ak_value *ak_gradient_of_softsign(const ak_backward *self) {
    ak_value *divisor = ak_shift(self, ak_apply(self, AK_OP_abs, self->x), 1);
    return ak_div(self, ak_div(self, self->dy, divisor), divisor);
}

/* The slope of x * sigmoid(u) is gate + (1 - gate) * lift, where lift = x * gate * u'. */
static ak_value *gated_slope(const ak_backward *self, ak_value *gate, ak_value *lift) {
    return ak_add(self, gate, ak_mul(self, ak_subtract_from(self, 1, gate), lift));
}

ak_value *ak_gradient_of_silu(const ak_backward *self) {
    ak_value *gate = ak_apply(self, AK_OP_sigmoid, self->x);
    return ak_mul(self, self->dy, gated_slope(self, gate, ak_mul(self, self->x, gate)));
}

static ak_value *gelu_sigmoid_slope(const ak_backward *self) {
    ak_value *u = ak_scale(self, self->x, GELU_SIGMOID_GAIN);
    ak_value *gate = ak_apply(self, AK_OP_sigmoid, u);
    return gated_slope(self, gate, ak_mul(self, u, gate));
}

static ak_value *gelu_tanh_slope(const ak_backward *self, ak_value *x) {
    const double gain = 2 * sqrt(M_2_PI);
    ak_value *square = ak_mul(self, x, x);
    ak_value *u = ak_mul(self, x, ak_shift(self, ak_scale(self, square, gain * GELU_CUBIC), gain));
    ak_value *u_slope = ak_shift(self, ak_scale(self, square, 3 * gain * GELU_CUBIC), gain);
    ak_value *gate = ak_apply(self, AK_OP_sigmoid, u);
    return gated_slope(self, gate, ak_mul(self, ak_mul(self, x, gate), u_slope));
}

static ak_value *gelu_exact_slope(const ak_backward *self, ak_value *x) {
    ak_value *area = ak_apply(self, AK_OP_erf, ak_scale(self, x, M_SQRT1_2));
    ak_value *bell = ak_apply(self, AK_OP_exp, ak_mul(self, ak_scale(self, x, -0.5), x));
    return ak_add(self, ak_shift(self, ak_scale(self, area, 0.5), 0.5),
                  ak_mul(self, ak_scale(self, x, 1 / sqrt(2 * M_PI)), bell));
}

ak_value *ak_gradient_of_gelu(const ak_backward *self) {
    const char *mode = ak_call_string(self->call, "mode");
    if (strcmp(mode, "SIGMOID_APPROXIMATION") == 0) {
        return ak_mul(self, self->dy, gelu_sigmoid_slope(self));
    }
    anekit_dtype dtype = ak_type_of(self->x)->dtype;
    ak_value *low = anekit_builder_scalar(self->builder, dtype, -GELU_REACH);
    ak_value *high = anekit_builder_scalar(self->builder, dtype, GELU_REACH);
    ak_value *x = ak_emit(self->builder, AK_OP_clip,
                          ANEKIT_ARGS({"x", self->x}, {"alpha", low}, {"beta", high}));
    bool is_exact = strcmp(mode, "EXACT") == 0;
    return ak_mul(self, self->dy, is_exact ? gelu_exact_slope(self, x) : gelu_tanh_slope(self, x));
}
