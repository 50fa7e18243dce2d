/* Norms, rewritten so that their squares neither overflow nor vanish in fp16 (rule N10).
 *
 * Each row is first scaled by a factor made from its own largest element, so no knowledge of the
 * data is needed. The factor cancels, and its own rounding with it. */
#include <math.h>

#include "ir/axes.h"
#include "target/legalize/pass.h"
#include "target/rules.h"

#define LARGEST_PEAK 16.0
#define SMALLEST_PEAK 0x1p-10    /* so that the factor is finite */
#define SMALLEST_EPSILON 0x1p-28 /* so that its root is a normal number */

typedef struct scaled_rows {
    ak_value *factor;
    ak_value *rows;  /* x * factor */
    ak_value *total; /* the square sum of x, times factor^2 / weight */
} scaled_rows;

static scaled_rows scale_rows(anekit_builder *builder, ak_value *x, const ak_square_sum *sum) {
    double count = ak_count_along(sum->x, sum->axes);
    double offset = sum->epsilon > 0 ? fmax(sum->epsilon / sum->weight, SMALLEST_EPSILON) : 0;
    /* The squares and the offset each come to count * peak^2 at most. */
    double peak = fmin(exp2(floor(log2(AK_ANE_SUM_LIMIT / (2 * count)) / 2)), LARGEST_PEAK);

    ak_value *largest = ak_emit_unary(builder, AK_OP_abs, x);
    largest = ak_emit_reduce(builder, AK_OP_reduce_max, largest, sum->axes);
    largest = ak_emit_with_number(builder, AK_OP_maximum, largest,
                                  fmax(sqrt(offset / count), SMALLEST_PEAK));
    ak_value *target = anekit_builder_scalar(builder, ak_type_of(x)->dtype, peak);

    scaled_rows scaled = {.factor = ak_emit_binary(builder, AK_OP_real_div, target, largest)};
    scaled.rows = ak_emit_binary(builder, AK_OP_mul, x, scaled.factor);
    ak_value *squares = ak_emit_binary(builder, AK_OP_mul, scaled.rows, scaled.rows);
    scaled.total = ak_emit_reduce(builder, AK_OP_reduce_sum, squares, sum->axes);
    if (offset > 0) {
        ak_value *root = ak_emit_with_number(builder, AK_OP_mul, scaled.factor, sqrt(offset));
        ak_value *scaled_offset = ak_emit_binary(builder, AK_OP_mul, root, root);
        scaled.total = ak_emit_binary(builder, AK_OP_add, scaled.total, scaled_offset);
    }
    return scaled;
}

static ak_value *times(anekit_builder *builder, ak_value *x, double number) {
    return number == 1 ? x : ak_emit_with_number(builder, AK_OP_mul, x, number);
}

/* What the scaled rows are multiplied by to normalize them. */
static ak_value *inverse_root(anekit_builder *builder, const scaled_rows *scaled, double weight) {
    ak_value *inverse = ak_emit_without_epsilon(builder, AK_OP_rsqrt, scaled->total);
    return times(builder, inverse, 1 / sqrt(weight));
}

static ak_value *normalize(anekit_builder *builder, ak_value *x, const ak_square_sum *sum) {
    scaled_rows scaled = scale_rows(builder, x, sum);
    return ak_emit_binary(builder, AK_OP_mul, scaled.rows,
                          inverse_root(builder, &scaled, sum->weight));
}

/* Applies `gamma` or `beta`, which runs along `axes`. */
static ak_value *apply_term(ak_pass *pass, ak_op_id op, ak_value *x, ak_value *term,
                            unsigned axes) {
    if (term == NULL) {
        return x;
    }
    return ak_emit_binary(pass->builder, op, x, ak_emit_along(pass->builder, term, x, axes));
}

static ak_value *standardize(ak_pass *pass, const ak_node *node, unsigned axes,
                             unsigned term_axes) {
    anekit_builder *builder = pass->builder;
    const ak_value *source = ak_node_input(node, "x");
    ak_square_sum sum = {source, axes, 1 / ak_count_along(source, axes),
                         ak_call_number(&(ak_call){node}, "epsilon")};
    ak_value *x = ak_pass_input(pass, node, "x");
    ak_value *mean = ak_emit_reduce(builder, AK_OP_reduce_mean, x, axes);
    x = normalize(builder, ak_emit_binary(builder, AK_OP_sub, x, mean), &sum);
    x = apply_term(pass, AK_OP_mul, x, ak_pass_input(pass, node, "gamma"), term_axes);
    return apply_term(pass, AK_OP_add, x, ak_pass_input(pass, node, "beta"), term_axes);
}

static ak_value *expand_batch_norm(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    const unsigned channels = 1U << 1;
    ak_value *variance = ak_emit_cast(builder, ak_pass_input(pass, node, "variance"), ANEKIT_FP32);
    variance = ak_emit_with_number(builder, AK_OP_add, variance,
                                   ak_call_number(&(ak_call){node}, "epsilon"));
    ak_value *gain = ak_emit_without_epsilon(builder, AK_OP_rsqrt, variance);
    ak_value *gamma = ak_pass_input(pass, node, "gamma");
    if (gamma != NULL) {
        gain = ak_emit_binary(builder, AK_OP_mul, gain, ak_emit_cast(builder, gamma, ANEKIT_FP32));
    }
    ak_value *x = ak_pass_input(pass, node, "x");
    x = apply_term(pass, AK_OP_sub, x, ak_pass_input(pass, node, "mean"), channels);
    x = apply_term(pass, AK_OP_mul, x, gain, channels);
    return apply_term(pass, AK_OP_add, x, ak_pass_input(pass, node, "beta"), channels);
}

static ak_value *emit_root(ak_pass *pass, const ak_node *node, const ak_square_sum *sum,
                           bool is_inverse) {
    anekit_builder *builder = pass->builder;
    scaled_rows scaled = scale_rows(builder, ak_rewrite_value(pass->rewriter, sum->x), sum);
    ak_value *result = NULL;
    if (is_inverse) {
        result = inverse_root(builder, &scaled, sum->weight);
        result = ak_emit_binary(builder, AK_OP_mul, result, scaled.factor);
    } else {
        result = ak_emit_unary(builder, AK_OP_sqrt, scaled.total);
        result = times(builder, result, sqrt(sum->weight));
        result = ak_emit_binary(builder, AK_OP_real_div, result, scaled.factor);
    }
    return ak_emit_reshape_to(builder, result, ak_type_of(node->results[0]));
}

/* Rows that scale_rows made, in a program that has been legalized before. */
static bool is_scaled(const ak_value *rows) {
    const ak_node *product = ak_made_by(rows, AK_OP_mul);
    const ak_node *factor =
        product != NULL ? ak_made_by(ak_node_input(product, "y"), AK_OP_real_div) : NULL;
    return factor != NULL && ak_made_by(ak_node_input(factor, "y"), AK_OP_maximum) != NULL;
}

static ak_value *expand_root(ak_pass *pass, const ak_node *node) {
    ak_square_sum sum;
    bool is_inverse = false;
    if (!ak_match_root(node, &sum, &is_inverse) || is_scaled(sum.x)) {
        return NULL;
    }
    return emit_root(pass, node, &sum, is_inverse);
}

ak_value *ak_expand_norm(ak_pass *pass, const ak_node *node) {
    const ak_call call = {node};
    const ak_value *x = node->inputs[0].value;
    unsigned axes = (1U << x->array.type.rank) - 1;
    switch (node->op->id) {
    case AK_OP_layer_norm:
        return ak_builder_note(pass->builder, ak_reduce_axes(&call, &axes)) && axes != 0
                   ? standardize(pass, node, axes, axes)
                   : NULL;
    case AK_OP_instance_norm:
        return standardize(pass, node, axes & ~3U, 1U << 1);
    case AK_OP_batch_norm:
        return expand_batch_norm(pass, node);
    case AK_OP_l2_norm:
        axes &= ~(axes >> 3); /* the last three */
        return normalize(pass->builder, ak_pass_input(pass, node, "x"),
                         &(ak_square_sum){x, axes, 1, ak_call_number(&call, "epsilon")});
    case AK_OP_reduce_l2_norm:
        return ak_builder_note(pass->builder, ak_reduce_axes(&call, &axes)) && axes != 0
                   ? emit_root(pass, node, &(ak_square_sum){x, axes, 1, 0}, false)
                   : NULL;
    case AK_OP_sqrt:
    case AK_OP_rsqrt:
    case AK_OP_pow:
        return expand_root(pass, node);
    default:
        return NULL;
    }
}
