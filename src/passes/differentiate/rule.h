/* What a gradient rule sees, and the arithmetic that rules share.
 *
 * A rule emits the gradients of all its operands, wanted or not: those that lead to no output are
 * dropped afterwards. A gradient has the rank of its value, but may have size 1 on an axis along
 * which it is constant. Elementwise rules take it that way, and the others at full size. */
#ifndef AK_PASSES_DIFFERENTIATE_RULE_H
#define AK_PASSES_DIFFERENTIATE_RULE_H

#include "ir/axes.h"
#include "ir/emit.h"

typedef struct ak_sweep ak_sweep;

/* One node of the graph being built, on the way back. */
typedef struct ak_backward {
    ak_sweep *sweep;
    anekit_builder *builder;
    const ak_node *node;
    const ak_call *call;
    ak_value *x;  /* the first operand */
    ak_value *y;  /* the first result */
    ak_value *dy; /* its gradient */
} ak_backward;

/* Returns the gradient of `x`, or null for none, and gives the other operands theirs by ak_give.
 * Failures stick in the builder. */
typedef ak_value *ak_gradient_rule(const ak_backward *self);

#define AK_GRADIENT(op, rule) ak_gradient_rule ak_gradient_of_##rule;
#include "passes/differentiate/rules.def"
#undef AK_GRADIENT

/* Whether `value`, which may be null, depends on an input that is differentiated by. */
bool ak_wants_gradient(const ak_backward *self, const ak_value *value);

/* Adds to the gradient of `value`, if it wants one. */
void ak_give(const ak_backward *self, const ak_value *value, ak_value *gradient);

/* The gradient of any result of the node, at full size. */
ak_value *ak_result_gradient(const ak_backward *self, size_t index);

/* Fails for a form of the op that has no gradient, such as "'batch_dims' above 0". Returns null. */
ak_value *ak_refuse(const ak_backward *self, const char *form);

/* The gradient of `x` for x * rsqrt(mean(x * x)) and its like, or null for any other node. */
ak_value *ak_gradient_of_spelled_norm(const ak_backward *self, const ak_value **out_x);

/* arithmetic.c */

ak_value *ak_operand_of(const ak_backward *self, const char *param);

ak_value *ak_add(const ak_backward *self, ak_value *a, ak_value *b);
ak_value *ak_sub(const ak_backward *self, ak_value *a, ak_value *b);
ak_value *ak_mul(const ak_backward *self, ak_value *a, ak_value *b);
ak_value *ak_div(const ak_backward *self, ak_value *a, ak_value *b);
ak_value *ak_apply(const ak_backward *self, ak_op_id op, ak_value *a);

/* a * factor, a + offset and number - a. */
ak_value *ak_scale(const ak_backward *self, ak_value *a, double factor);
ak_value *ak_shift(const ak_backward *self, ak_value *a, double offset);
ak_value *ak_subtract_from(const ak_backward *self, double number, ak_value *a);

/* 1 where it holds, and 0 elsewhere. */
ak_value *ak_is_positive(const ak_backward *self, ak_value *a);
ak_value *ak_is_zero(const ak_backward *self, ak_value *a);

ak_value *ak_emit_zeros(anekit_builder *builder, const anekit_type *type);

/* Repeats the axes of size 1 up to the shape of `type`. */
ak_value *ak_emit_expanded(anekit_builder *builder, ak_value *gradient, const anekit_type *type);

/* The gradient of an operand that was broadcast to `whole`, from that of the broadcast. */
ak_value *ak_unbroadcast(const ak_backward *self, ak_value *gradient, const anekit_type *whole,
                         const anekit_type *operand);
/* A transpose, or a reshape where only axes of size 1 would move. */
ak_value *ak_emit_permuted(anekit_builder *builder, ak_value *x, const int *perm);

/* The axes that layer_norm, instance_norm or batch_norm has a gain and an offset for. */
unsigned ak_gain_axes(const ak_call *call);

#endif
