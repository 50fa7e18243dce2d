/* Finds attention in a graph: the op itself, or matmul, scale, mask, softmax and matmul. */
#include <math.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/attention_pattern.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/matmul.h"
#include "ir/axes.h"

typedef struct pattern {
    ak_weights_pattern weights;
    bool is_transposed; /* the last product is values^T * weights^T */
} pattern;

const ak_node *ak_private_producer(const ak_plan *plan, const ak_value *value) {
    const ak_node *node = value->producer;
    bool is_private = node != NULL && plan->values[value->id].use_count == 1;
    return is_private && ak_is_plain_float(node) ? node : NULL;
}

bool ak_is_matrix_product(const ak_node *node) {
    return node != NULL && node->op->id == AK_OP_matmul && ak_is_plain_float(node) &&
           ak_node_input(node, "x")->array.type.rank >= 2 &&
           ak_node_input(node, "y")->array.type.rank >= 2;
}

const ak_value *ak_match_scaling(const ak_node *node, double *out_scale) {
    if (node == NULL || (node->op->id != AK_OP_mul && node->op->id != AK_OP_real_div)) {
        return NULL;
    }
    bool is_swapped = node->op->id == AK_OP_mul && ak_is_known_number(ak_node_input(node, "x"));
    const ak_value *factor = ak_node_input(node, is_swapped ? "x" : "y");
    if (!ak_is_known_number(factor)) {
        return NULL;
    }
    double number = anekit_array_get(&factor->array, 0);
    *out_scale = node->op->id == AK_OP_mul ? number : 1 / number;
    return isfinite(*out_scale) ? ak_node_input(node, is_swapped ? "y" : "x") : NULL;
}

static bool match_scores(const ak_plan *plan, const ak_value *value, ak_weights_pattern *found) {
    const ak_node *node = ak_private_producer(plan, value);
    found->scale = 1;
    const ak_value *scaled = ak_match_scaling(node, &found->scale);
    found->scaling = scaled != NULL ? node : NULL;
    found->scores = scaled != NULL ? ak_private_producer(plan, scaled) : node;
    return ak_is_matrix_product(found->scores) &&
           ak_same_shape(&found->scores->results[0]->array.type,
                         &found->softmax->results[0]->array.type);
}

static bool is_row_softmax(const ak_node *node) {
    if (node == NULL || node->op->id != AK_OP_softmax) {
        return false;
    }
    int rank = node->results[0]->array.type.rank;
    int axis = 0;
    return ak_axis_resolve(&(ak_call){node}, "axis", rank, &axis) == ANEKIT_OK && axis == rank - 1;
}

bool ak_match_weights(const ak_plan *plan, const ak_node *softmax,
                      ak_weights_pattern *out_pattern) {
    if (!is_row_softmax(softmax)) {
        return false;
    }
    *out_pattern = (ak_weights_pattern){.softmax = softmax};
    const ak_value *logits = ak_node_input(softmax, "x");
    const ak_node *sum = ak_private_producer(plan, logits);
    if (sum == NULL || sum->op->id != AK_OP_add) {
        return match_scores(plan, logits, out_pattern);
    }
    out_pattern->masking = sum;
    for (int side = 0; side < 2; side++) {
        out_pattern->mask = sum->inputs[1 - side].value;
        if (match_scores(plan, sum->inputs[side].value, out_pattern)) {
            return true;
        }
    }
    return false;
}

static bool match_operand(const ak_plan *plan, const ak_node *node, bool is_y, pattern *found) {
    const ak_node *softmax = ak_private_producer(plan, ak_node_input(node, is_y ? "y" : "x"));
    found->is_transposed = is_y;
    return ak_call_bool(&(ak_call){node}, is_y ? "transpose_y" : "transpose_x") == is_y &&
           ak_match_weights(plan, softmax, &found->weights);
}

static bool match(const ak_plan *plan, const ak_node *node, pattern *found) {
    return ak_is_matrix_product(node) &&
           (match_operand(plan, node, false, found) || match_operand(plan, node, true, found));
}

bool ak_ends_attention(const ak_plan *plan, const ak_node *node) {
    pattern found;
    return match(plan, node, &found);
}

void ak_mark_fused(ak_plan *plan, const ak_node *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (nodes[i] != NULL) {
            plan->values[nodes[i]->results[0]->id].is_fused = true;
        }
    }
}

void ak_claim_attention(ak_plan *plan, const ak_node *node) {
    pattern found;
    const ak_weights_pattern *weights = &found.weights;
    /* Scores that are themselves the end of an attention must be stored. */
    if (match(plan, node, &found) && !ak_ends_attention(plan, weights->scores)) {
        const ak_node *parts[] = {weights->scores, weights->scaling, weights->masking,
                                  weights->softmax};
        ak_mark_fused(plan, parts, AK_COUNT_OF(parts));
    }
}

void ak_arrange_attention(ak_plan *plan, ak_attention *attention, const anekit_type *shape) {
    attention->queries = ak_arrange_matrices(plan, &attention->queries, shape);
    attention->keys = ak_arrange_matrices(plan, &attention->keys, shape);
    if (attention->values.storage != NULL) {
        attention->values = ak_arrange_matrices(plan, &attention->values, shape);
    }
    if (attention->mask.storage != NULL) {
        anekit_type scores = *shape;
        scores.dims[scores.rank - 1] = attention->keys.type.dims[AK_ROW];
        attention->mask = ak_view_broadcast(&attention->mask, &scores);
        attention->mask = ak_arrange_matrices(plan, &attention->mask, shape);
    }
}

/* Takes operands that are batches of matrices, and returns the result. */
static ak_view plan_matrices(ak_plan *plan, ak_attention attention, const anekit_type *shape) {
    ak_grid grid = ak_matrix_grid(shape);
    ak_view out = ak_plan_tensor(plan, shape, &grid.order);
    attention.out = ak_arrange_grid(plan, &out, &grid);
    ak_arrange_attention(plan, &attention, shape);
    ak_plan_attention(plan, &attention);
    return out;
}

static ak_view plan_pattern(ak_plan *plan, const ak_node *node, const pattern *found) {
    const ak_weights_pattern *weights = &found->weights;
    ak_view result = {.type = ak_stored_type(node->results[0])};
    ak_attention attention = {.queries = ak_matmul_operand(plan, weights->scores, false),
                              .keys = ak_transposed(ak_matmul_operand(plan, weights->scores, true)),
                              .values = ak_matmul_operand(plan, node, !found->is_transposed),
                              .scale = (float)weights->scale};
    if (weights->mask != NULL) {
        attention.mask = ak_plan_view(plan, weights->mask);
    }
    if (!found->is_transposed) {
        return plan_matrices(plan, attention, &result.type);
    }
    attention.values = ak_transposed(attention.values);
    result = ak_transposed(result);
    return ak_transposed(plan_matrices(plan, attention, &result.type));
}

static ak_view plan_op(ak_plan *plan, const ak_node *node) {
    ak_attention attention = {ak_plan_input(plan, node, "query"), ak_plan_input(plan, node, "key"),
                              ak_plan_input(plan, node, "value"),
                              ak_plan_input(plan, node, "attn_mask")};
    const anekit_type *queries = &attention.queries.type;
    attention.scale = 1 / sqrtf((float)queries->dims[queries->rank - 1]);
    anekit_type shape = ak_stored_type(node->results[0]);
    return plan_matrices(plan, attention, &shape);
}

bool ak_lower_attention(ak_plan *plan, const ak_node *node) {
    pattern found;
    ak_view out;
    if (node->op->id == AK_OP_scaled_dot_product_attention) {
        out = plan_op(plan, node);
    } else if (match(plan, node, &found) &&
               plan->values[found.weights.scores->results[0]->id].is_fused) {
        out = plan_pattern(plan, node, &found);
    } else {
        return false;
    }
    ak_plan_bind(plan, node->results[0], &out);
    return true;
}
