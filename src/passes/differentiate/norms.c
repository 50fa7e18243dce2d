/* Gradients of softmax and the norms.
 *
 * Each is written in terms of the normalized rows, whose size is known. The only squares of the
 * input stand under a root, in the form that legalization keeps from overflowing. */
#include "ir/patterns.h"
#include "passes/differentiate/rule.h"

ak_value *ak_gradient_of_softmax(const ak_backward *self) {
    int axis = 0;
    ak_builder_note(self->builder,
                    ak_axis_resolve(self->call, "axis", ak_type_of(self->x)->rank, &axis));
    ak_value *level = ak_emit_reduce(self->builder, AK_OP_reduce_sum,
                                     ak_mul(self, self->dy, self->y), 1U << axis);
    return ak_mul(self, self->y, ak_sub(self, self->dy, level));
}

/* dy - rows * reduce(dy * rows) * weight: what is left of dy once the rows keep their length. */
static ak_value *across_rows(const ak_backward *self, ak_value *dy, ak_value *rows, unsigned axes,
                             ak_op_id reduction, double weight) {
    ak_value *along = ak_emit_reduce(self->builder, reduction, ak_mul(self, dy, rows), axes);
    return ak_sub(self, dy, ak_mul(self, rows, ak_scale(self, along, weight)));
}

static ak_value *inverse_root(const ak_backward *self, ak_value *x) {
    ak_value *epsilon = ak_operand_of(self, "epsilon");
    if (epsilon == NULL) {
        epsilon = anekit_builder_scalar(self->builder, ak_type_of(x)->dtype,
                                        ak_call_number(self->call, "epsilon"));
    }
    return ak_emit(self->builder, AK_OP_rsqrt, ANEKIT_ARGS({"x", x}, {"epsilon", epsilon}));
}

static ak_value *inverse_length(const ak_backward *self, ak_value *rows, unsigned axes,
                                ak_op_id reduction) {
    return inverse_root(self,
                        ak_emit_reduce(self->builder, reduction, ak_mul(self, rows, rows), axes));
}

static ak_value *times_gamma(const ak_backward *self, ak_value *a) {
    ak_value *gamma = ak_operand_of(self, "gamma");
    if (gamma == NULL) {
        return a;
    }
    return ak_mul(self, a, ak_emit_along(self->builder, gamma, self->x, ak_gain_axes(self->call)));
}

static ak_value *centered(const ak_backward *self, ak_value *a, unsigned axes) {
    return ak_sub(self, a, ak_emit_reduce(self->builder, AK_OP_reduce_mean, a, axes));
}

ak_value *ak_gradient_of_standardize(const ak_backward *self) {
    bool is_layer = self->node->op->id == AK_OP_layer_norm;
    unsigned spatial = ((1U << ak_type_of(self->x)->rank) - 1) & ~3U;
    unsigned axes = is_layer ? ak_gain_axes(self->call) : spatial;
    ak_value *deviations = centered(self, self->x, axes);
    ak_value *factor = inverse_length(self, deviations, axes, AK_OP_reduce_mean);
    bool is_bare = ak_operand_of(self, "gamma") == NULL && ak_operand_of(self, "beta") == NULL;
    ak_value *rows = is_bare ? self->y : ak_mul(self, deviations, factor);
    ak_value *dy = centered(self, times_gamma(self, self->dy), axes);
    return ak_mul(self, across_rows(self, dy, rows, axes, AK_OP_reduce_mean, 1), factor);
}

ak_value *ak_gradient_of_batch_norm(const ak_backward *self) {
    ak_value *factor = inverse_root(self, ak_operand_of(self, "variance"));
    factor = ak_emit_along(self->builder, factor, self->x, ak_gain_axes(self->call));
    return ak_mul(self, self->dy, times_gamma(self, factor));
}

ak_value *ak_gradient_of_l2_norm(const ak_backward *self) {
    unsigned axes = 7U << (ak_type_of(self->x)->rank - 3);
    return ak_mul(self, across_rows(self, self->dy, self->y, axes, AK_OP_reduce_sum, 1),
                  inverse_length(self, self->x, axes, AK_OP_reduce_sum));
}

/* Whether `root` is the root of a square sum of `rows`, or its inverse, with the axes kept. */
static bool is_root_of(const ak_value *root, const ak_value *rows, bool is_inverse,
                       ak_square_sum *out_sum) {
    bool found_inverse = false;
    return root->producer != NULL && ak_match_root(root->producer, out_sum, &found_inverse) &&
           found_inverse == is_inverse && out_sum->x == rows && out_sum->keeps_axes &&
           ak_type_of(root)->rank == ak_type_of(rows)->rank;
}

/* Op by op, this would pass through the cube of the root and through sum(dy * x). */
ak_value *ak_gradient_of_spelled_norm(const ak_backward *self, const ak_value **out_x) {
    bool multiplies = self->node->op->id == AK_OP_mul;
    ak_value *root = ak_operand_of(self, "y");
    ak_square_sum sum = {0};
    if (!is_root_of(root, self->x, multiplies, &sum)) {
        if (!multiplies || !is_root_of(self->x, root, true, &sum)) {
            return NULL;
        }
        root = self->x;
    }
    *out_x = sum.x;
    /* A mean keeps the sum of products in range. */
    double weight = sum.weight * ak_count_along(sum.x, sum.axes);
    ak_value *dy = ak_emit_expanded(self->builder, self->dy, ak_type_of(self->y));
    ak_value *across = across_rows(self, dy, self->y, sum.axes, AK_OP_reduce_mean, weight);
    return multiplies ? ak_mul(self, across, root) : ak_div(self, across, root);
}
