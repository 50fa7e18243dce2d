/* Gradients of the reductions, and of cumsum. */
#include "ir/patterns.h"
#include "passes/differentiate/rule.h"

/* The result and its gradient have the reduced axes, with size 1. */
typedef struct reduction {
    unsigned axes;
    ak_value *y;
    ak_value *dy;
} reduction;

static ak_value *total(const ak_backward *self, const reduction *reduced, ak_value *a) {
    return ak_emit_reduce(self->builder, AK_OP_reduce_sum, a, reduced->axes);
}

/* Elements that tie share the gradient. */
static ak_value *extreme_gradient(const ak_backward *self, const reduction *reduced) {
    ak_value *wins = ak_is_zero(self, ak_sub(self, self->x, reduced->y));
    return ak_mul(self, wins, ak_div(self, reduced->dy, total(self, reduced, wins)));
}

/* The product of the other elements, found without dividing by 0. */
static ak_value *product_gradient(const ak_backward *self, const reduction *reduced) {
    ak_value *zeros = ak_is_zero(self, self->x);
    ak_value *factors = ak_add(self, self->x, zeros);
    ak_value *product = ak_emit_reduce(self->builder, AK_OP_reduce_prod, factors, reduced->axes);
    ak_value *survives = ak_is_zero(self, ak_sub(self, total(self, reduced, zeros), zeros));
    return ak_mul(self, ak_mul(self, reduced->dy, survives), ak_div(self, product, factors));
}

/* Along one axis it is a softmax, which does not suffer from the rounding of a large result. */
static ak_value *exponential_shares(const ak_backward *self, const reduction *reduced) {
    for (int axis = 0; axis < ANEKIT_MAX_RANK; axis++) {
        if (reduced->axes == 1U << axis) {
            return ak_emit_softmax(self->builder, self->x, axis);
        }
    }
    return ak_apply(self, AK_OP_exp, ak_sub(self, self->x, reduced->y));
}

static ak_value *reduced_gradient(const ak_backward *self, const reduction *reduced) {
    ak_value *x = self->x;
    ak_value *dy = reduced->dy;
    switch (self->node->op->id) {
    case AK_OP_reduce_mean:
        return ak_scale(self, dy, 1 / ak_count_along(x, reduced->axes));
    case AK_OP_reduce_sum_square:
        return ak_mul(self, ak_scale(self, dy, 2), x);
    case AK_OP_reduce_l1_norm:
        return ak_mul(self, dy, ak_apply(self, AK_OP_sign, x));
    case AK_OP_reduce_l2_norm:
        return ak_mul(self, dy,
                      ak_div(self, x, ak_add(self, reduced->y, ak_is_zero(self, reduced->y))));
    case AK_OP_reduce_log_sum:
        return ak_div(self, dy, total(self, reduced, x));
    case AK_OP_reduce_log_sum_exp:
        return ak_mul(self, dy, exponential_shares(self, reduced));
    case AK_OP_reduce_max:
    case AK_OP_reduce_min:
        return extreme_gradient(self, reduced);
    case AK_OP_reduce_prod:
        return product_gradient(self, reduced);
    default:
        return dy;
    }
}

ak_value *ak_gradient_of_reduce(const ak_backward *self) {
    reduction reduced = {0};
    ak_builder_note(self->builder, ak_reduce_axes(self->call, &reduced.axes));
    anekit_type kept = *ak_type_of(self->x);
    for (int axis = 0; axis < kept.rank; axis++) {
        kept.dims[axis] = reduced.axes & (1U << axis) ? 1 : kept.dims[axis];
    }
    reduced.y = ak_emit_reshape_to(self->builder, self->y, &kept);
    reduced.dy = ak_emit_reshape_to(self->builder, self->dy, &kept);
    return reduced_gradient(self, &reduced);
}

ak_value *ak_gradient_of_cumsum(const ak_backward *self) {
    ak_args args = ak_args_of(self->node);
    ak_args_set(&args, "x", self->dy);
    ak_args_set(&args, "reverse",
                anekit_builder_bool(self->builder, !ak_call_bool(self->call, "reverse")));
    return ak_emit_args(self->builder, AK_OP_cumsum, &args);
}
