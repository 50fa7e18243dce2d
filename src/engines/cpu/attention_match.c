/* Finds attention in a graph: the op itself, or matmul, scale, mask, softmax and matmul. */
#include <math.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/attention.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/matmul.h"
#include "ir/axes.h"

typedef struct pattern {
    const ak_node *scores;
    const ak_node *scaling; /* these two may be null */
    const ak_node *masking;
    const ak_node *softmax;
    const ak_value *mask;
    double scale;
    bool is_transposed; /* the last product is values^T * weights^T */
} pattern;

/* The node that makes `value`, if nothing else needs the value. */
static const ak_node *private_producer(const ak_plan *plan, const ak_value *value) {
    const ak_node *node = value->producer;
    bool is_private = node != NULL && plan->values[value->id].use_count == 1;
    return is_private && ak_is_plain_float(node) ? node : NULL;
}

static bool is_matrix_product(const ak_node *node) {
    return node != NULL && node->op->id == AK_OP_matmul && ak_is_plain_float(node) &&
           ak_node_input(node, "x")->array.type.rank >= 2 &&
           ak_node_input(node, "y")->array.type.rank >= 2;
}

static bool is_number(const ak_value *value) {
    return value->array.data != NULL && anekit_type_count(&value->array.type) == 1;
}

static bool match_scores(const ak_plan *plan, const ak_value *value, pattern *found) {
    const ak_node *node = private_producer(plan, value);
    found->scaling = NULL;
    found->scale = 1;
    if (node != NULL && (node->op->id == AK_OP_mul || node->op->id == AK_OP_real_div)) {
        bool is_swapped = node->op->id == AK_OP_mul && is_number(ak_node_input(node, "x"));
        const ak_value *factor = ak_node_input(node, is_swapped ? "x" : "y");
        if (!is_number(factor)) {
            return false;
        }
        double number = anekit_array_get(&factor->array, 0);
        found->scale = node->op->id == AK_OP_mul ? number : 1 / number;
        found->scaling = node;
        node = private_producer(plan, ak_node_input(node, is_swapped ? "y" : "x"));
    }
    found->scores = node;
    return is_matrix_product(node) && isfinite(found->scale) &&
           ak_same_shape(&node->results[0]->array.type, &found->softmax->results[0]->array.type);
}

static bool match_weights(const ak_plan *plan, const ak_value *weights, pattern *found) {
    const ak_node *softmax = private_producer(plan, weights);
    int rank = weights->array.type.rank;
    int axis = 0;
    if (softmax == NULL || softmax->op->id != AK_OP_softmax ||
        ak_axis_resolve(&(ak_call){softmax}, "axis", rank, &axis) != ANEKIT_OK ||
        axis != rank - 1) {
        return false;
    }
    found->softmax = softmax;
    const ak_value *logits = ak_node_input(softmax, "x");
    const ak_node *sum = private_producer(plan, logits);
    if (sum == NULL || sum->op->id != AK_OP_add) {
        return match_scores(plan, logits, found);
    }
    found->masking = sum;
    for (int side = 0; side < 2; side++) {
        found->mask = sum->inputs[1 - side].value;
        if (match_scores(plan, sum->inputs[side].value, found)) {
            return true;
        }
    }
    return false;
}

static bool match(const ak_plan *plan, const ak_node *node, pattern *out_pattern) {
    if (!is_matrix_product(node)) {
        return false;
    }
    ak_call call = {node};
    *out_pattern = (pattern){0};
    if (!ak_call_bool(&call, "transpose_x") &&
        match_weights(plan, ak_node_input(node, "x"), out_pattern)) {
        return true;
    }
    *out_pattern = (pattern){.is_transposed = true};
    return ak_call_bool(&call, "transpose_y") &&
           match_weights(plan, ak_node_input(node, "y"), out_pattern);
}

void ak_claim_attention(ak_plan *plan, const ak_node *node) {
    pattern found;
    pattern earlier;
    /* Scores that are themselves the end of an attention must be stored. */
    if (!match(plan, node, &found) || match(plan, found.scores, &earlier)) {
        return;
    }
    const ak_node *parts[] = {found.scores, found.scaling, found.masking, found.softmax};
    for (size_t i = 0; i < AK_COUNT_OF(parts); i++) {
        if (parts[i] != NULL) {
            plan->values[parts[i]->results[0]->id].is_fused = true;
        }
    }
}

static ak_view transposed(ak_view view) {
    return ak_view_swap(&view, view.type.rank - 2, view.type.rank - 1);
}

/* Takes operands that are batches of matrices, and returns the result. */
static ak_view plan_matrices(ak_plan *plan, ak_attention attention, const anekit_type *shape) {
    ak_grid grid = ak_matrix_grid(shape);
    ak_view out = ak_plan_tensor(plan, shape, &grid.order);
    attention.out = ak_arrange_grid(plan, &out, &grid);
    attention.queries = ak_arrange_matrices(plan, &attention.queries, shape);
    attention.keys = ak_arrange_matrices(plan, &attention.keys, shape);
    attention.values = ak_arrange_matrices(plan, &attention.values, shape);
    if (attention.mask.storage != NULL) {
        anekit_type scores = *shape;
        scores.dims[scores.rank - 1] = attention.keys.type.dims[AK_ROW];
        attention.mask = ak_view_broadcast(&attention.mask, &scores);
        attention.mask = ak_arrange_matrices(plan, &attention.mask, shape);
    }
    ak_plan_attention(plan, &attention);
    return out;
}

static ak_view plan_pattern(ak_plan *plan, const ak_node *node, const pattern *found) {
    ak_view result = {.type = ak_stored_type(node->results[0])};
    ak_attention attention = {.queries = ak_matmul_operand(plan, found->scores, false),
                              .keys = transposed(ak_matmul_operand(plan, found->scores, true)),
                              .values = ak_matmul_operand(plan, node, !found->is_transposed),
                              .scale = (float)found->scale};
    if (found->mask != NULL) {
        attention.mask = ak_plan_view(plan, found->mask);
    }
    if (!found->is_transposed) {
        return plan_matrices(plan, attention, &result.type);
    }
    attention.values = transposed(attention.values);
    result = transposed(result);
    return transposed(plan_matrices(plan, attention, &result.type));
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
    } else if (match(plan, node, &found) && plan->values[found.scores->results[0]->id].is_fused) {
        out = plan_pattern(plan, node, &found);
    } else {
        return false;
    }
    ak_plan_bind(plan, node->results[0], &out);
    return true;
}
