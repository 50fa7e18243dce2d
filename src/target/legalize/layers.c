/* Attention and the other compound layers, written out in simpler ops. */
#include <math.h>

#include "ir/axes.h"
#include "target/legalize/pass.h"
#include "target/rules.h"

/* The mask as a term to add. Layers that share a mask share its conversion. */
static ak_value *additive_mask(ak_pass *pass, const ak_value *source, anekit_dtype dtype) {
    anekit_builder *builder = pass->builder;
    ak_value *mask = ak_rewrite_value(pass->rewriter, source);
    if (source->array.type.dtype == ANEKIT_BOOL) {
        ak_value **converted = &pass->notes[source->id];
        if (*converted == NULL) {
            ak_value *kept = anekit_builder_scalar(builder, dtype, 0);
            ak_value *masked = anekit_builder_scalar(builder, dtype, AK_FP16_MASKED);
            *converted = ak_emit(builder, AK_OP_select,
                                 ANEKIT_ARGS({"cond", mask}, {"a", kept}, {"b", masked}));
        }
        mask = *converted;
    }
    return ak_emit_cast(builder, mask, dtype);
}

/* The fused op ignores a constant mask (rule O4). */
static ak_value *expand_attention(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    ak_value *query = ak_pass_input(pass, node, "query");
    const anekit_type *type = ak_type_of(query);
    /* Scaling the query, not the scores, keeps the sum further from overflow. */
    query = ak_emit_with_number(builder, AK_OP_mul, query,
                                1 / sqrt((double)type->dims[type->rank - 1]));
    ak_value *scores =
        ak_emit_matmul(builder, query, false, ak_pass_input(pass, node, "key"), true);
    const ak_value *mask = ak_node_input(node, "attn_mask");
    if (mask != NULL) {
        scores = ak_emit_binary(builder, AK_OP_add, scores, additive_mask(pass, mask, type->dtype));
    }
    ak_value *weights = ak_emit_softmax(builder, scores, -1);
    return ak_emit_matmul(builder, weights, false, ak_pass_input(pass, node, "value"), false);
}

/* The only equation is nchw,nwhu->nchu, with or without n. */
static ak_value *expand_einsum(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    int rank = node->results[0]->array.type.rank;
    ak_value *operands[2];
    for (size_t i = 0; i < 2; i++) {
        ak_value *operand = ak_rewrite_value(pass->rewriter, node->inputs[i].value);
        operands[i] = ak_emit_swap_axes(builder, operand, rank - 3, rank - 2);
    }
    ak_value *product = ak_emit_matmul(builder, operands[0], false, operands[1], false);
    return ak_emit_swap_axes(builder, product, rank - 3, rank - 2);
}

/* relu(x) + log(1 + exp(-abs(x))), in which nothing overflows (rule N9). */
static ak_value *softplus(anekit_builder *builder, ak_value *x) {
    ak_value *tail = ak_emit_unary(builder, AK_OP_abs, x);
    tail = ak_emit_with_number(builder, AK_OP_mul, tail, -1);
    tail = ak_emit_unary(builder, AK_OP_exp, tail);
    tail = ak_emit_with_number(builder, AK_OP_add, tail, 1);
    tail = ak_emit_without_epsilon(builder, AK_OP_log, tail);
    return ak_emit_binary(builder, AK_OP_add, ak_emit_unary(builder, AK_OP_relu, x), tail);
}

static ak_value *per_channel(ak_pass *pass, const ak_node *node, const char *param) {
    return ak_emit_along(pass->builder, ak_pass_input(pass, node, param), node->results[0],
                         1U << 1);
}

static ak_value *expand_prelu(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    ak_value *x = ak_pass_input(pass, node, "x");
    ak_value *below = ak_emit_with_number(builder, AK_OP_minimum, x, 0);
    below = ak_emit_binary(builder, AK_OP_mul, below, per_channel(pass, node, "alpha"));
    return ak_emit_binary(builder, AK_OP_add, ak_emit_unary(builder, AK_OP_relu, x), below);
}

static ak_value *expand_parametric_softplus(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    ak_value *x = ak_pass_input(pass, node, "x");
    x = ak_emit_binary(builder, AK_OP_mul, x, per_channel(pass, node, "beta"));
    x = softplus(builder, x);
    return ak_emit_binary(builder, AK_OP_mul, x, per_channel(pass, node, "alpha"));
}

/* The largest element comes out first, so that no exponential overflows (rule N10). */
static ak_value *expand_log_sum_exp(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    unsigned axes = 0;
    if (!ak_builder_note(builder, ak_reduce_axes(&(ak_call){node}, &axes)) || axes == 0) {
        return NULL;
    }
    ak_value *x = ak_pass_input(pass, node, "x");
    ak_value *largest = ak_emit_reduce(builder, AK_OP_reduce_max, x, axes);
    /* An infinite one would make a NaN of itself. */
    largest = ak_emit_with_number(builder, AK_OP_maximum, largest, -AK_FP16_MAX);
    largest = ak_emit_with_number(builder, AK_OP_minimum, largest, AK_FP16_MAX);
    x = ak_emit_unary(builder, AK_OP_exp, ak_emit_binary(builder, AK_OP_sub, x, largest));
    x = ak_emit_reduce(builder, AK_OP_reduce_sum, x, axes);
    x = ak_emit_without_epsilon(builder, AK_OP_log, x);
    x = ak_emit_binary(builder, AK_OP_add, x, largest);
    return ak_emit_reshape_to(builder, x, ak_type_of(node->results[0]));
}

ak_value *ak_expand_layer(ak_pass *pass, const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_scaled_dot_product_attention:
        return expand_attention(pass, node);
    case AK_OP_einsum:
        return expand_einsum(pass, node);
    case AK_OP_prelu:
        return expand_prelu(pass, node);
    case AK_OP_softplus_parametric:
        return expand_parametric_softplus(pass, node);
    case AK_OP_reduce_log_sum_exp:
        return expand_log_sum_exp(pass, node);
    case AK_OP_softplus:
        return ak_node_breaks(node, pass->chip, AK_RULE_N9) != AK_CLEAR
                   ? softplus(pass->builder, ak_pass_input(pass, node, "x"))
                   : NULL;
    default:
        return NULL;
    }
}
