/* Finds attention's weights where they are stored, and the gradient of their scores. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/attention_pattern.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/matmul.h"
#include "engines/cpu/row_ends.h"
#include "ir/axes.h"

/* weights * (product - sum(product * weights)), along the last axis */
typedef struct gradient_pattern {
    const ak_value *weights;
    const ak_node *product;
    const ak_node *weighing;
    const ak_node *sum;
    const ak_node *difference;
} gradient_pattern;

static const ak_node *private_op(const ak_plan *plan, const ak_value *value, ak_op_id op) {
    const ak_node *node = ak_private_producer(plan, value);
    return node != NULL && node->op->id == op ? node : NULL;
}

static bool sums_rows(const ak_node *sum, int rank) {
    unsigned axes = 0;
    return ak_reduce_axes(&(ak_call){sum}, &axes) == ANEKIT_OK && axes == 1U << (rank - 1) &&
           sum->results[0]->array.type.rank == rank;
}

static bool multiplies(const ak_node *node, const ak_value *a, const ak_value *b) {
    const ak_value *x = ak_node_input(node, "x");
    const ak_value *y = ak_node_input(node, "y");
    return (x == a && y == b) || (x == b && y == a);
}

static bool match_difference(const ak_plan *plan, const ak_value *value, gradient_pattern *found) {
    found->difference = private_op(plan, value, AK_OP_sub);
    if (found->difference == NULL) {
        return false;
    }
    const ak_value *product = ak_node_input(found->difference, "x");
    found->product = product->producer;
    found->sum = private_op(plan, ak_node_input(found->difference, "y"), AK_OP_reduce_sum);
    if (!ak_is_matrix_product(found->product) || plan->values[product->id].use_count != 2 ||
        found->sum == NULL || !sums_rows(found->sum, product->array.type.rank)) {
        return false;
    }
    found->weighing = private_op(plan, ak_node_input(found->sum, "x"), AK_OP_mul);
    return found->weighing != NULL && multiplies(found->weighing, product, found->weights) &&
           ak_same_shape(&product->array.type, &found->weights->array.type) &&
           !ak_ends_attention(plan, found->product);
}

static bool match_gradient(const ak_plan *plan, const ak_node *node, gradient_pattern *found) {
    for (int side = 0; side < 2 && node->op->id == AK_OP_mul && ak_is_plain_float(node); side++) {
        found->weights = node->inputs[side].value;
        if (match_difference(plan, node->inputs[1 - side].value, found)) {
            return true;
        }
    }
    return false;
}

/* Weights with one user are left to the attention that never stores them. */
static bool match_stored(const ak_plan *plan, const ak_node *node, ak_weights_pattern *found) {
    return ak_is_plain_float(node) && plan->values[node->results[0]->id].use_count > 1 &&
           ak_match_weights(plan, node, found) && !ak_ends_attention(plan, found->scores);
}

/* Weights that the forward pass saved come in with nothing known about them. */
static void search_input(ak_plan *plan, const ak_value *weights) {
    const ak_view *view = &plan->values[weights->id].view;
    if (weights->producer == NULL && view->storage != NULL && view->storage->home == AK_HOME_PORT &&
        view->type.dtype == ANEKIT_FP32 && view->storage->row_ends == NULL) {
        ak_plan_row_end_search(plan, view);
    }
}

void ak_claim_attention_weights(ak_plan *plan, const ak_node *node) {
    ak_weights_pattern stored;
    gradient_pattern gradient;
    if (match_stored(plan, node, &stored)) {
        const ak_node *parts[] = {stored.scores, stored.scaling, stored.masking};
        ak_mark_fused(plan, parts, AK_COUNT_OF(parts));
    } else if (match_gradient(plan, node, &gradient)) {
        const ak_node *parts[] = {gradient.product, gradient.weighing, gradient.sum,
                                  gradient.difference};
        ak_mark_fused(plan, parts, AK_COUNT_OF(parts));
        search_input(plan, gradient.weights);
    }
}

/* fp32, with neighbouring elements along the rows unless these have one element. */
static ak_view arrange_rows(ak_plan *plan, ak_view view) {
    return view.type.rank > 0 ? ak_arrange_along(plan, &view, view.type.rank - 1)
                              : ak_arrange_dense(plan, &view, ANEKIT_FP32);
}

static void plan_rows(ak_plan *plan, const ak_node *product, ak_attention attention,
                      ak_view weights, const ak_value *result) {
    anekit_type shape = ak_stored_type(result);
    ak_view keys = ak_transposed(ak_matmul_operand(plan, product, true));
    attention.keys = keys.type.dtype == ANEKIT_FP32 ? keys : arrange_rows(plan, keys);
    attention.queries = arrange_rows(plan, ak_matmul_operand(plan, product, false));
    ak_arrange_attention(plan, &attention, &shape);

    ak_view out = ak_plan_storage(plan, &shape, AK_HOME_ARENA);
    ak_plan_row_ends(plan, &out);
    attention.out = ak_arrange_matrices(plan, &out, &shape);
    if (weights.storage != NULL) {
        weights = ak_arrange_matrices(plan, &weights, &shape);
    }
    ak_plan_attention_weights(plan, &attention, &weights);
    ak_plan_bind(plan, result, &out);
}

static void plan_stored(ak_plan *plan, const ak_weights_pattern *found) {
    ak_attention attention = {.scale = (float)found->scale};
    if (found->mask != NULL) {
        attention.mask = arrange_rows(plan, ak_plan_view(plan, found->mask));
    }
    plan_rows(plan, found->scores, attention, (ak_view){0}, found->softmax->results[0]);
}

/* Fuses a multiplication by a constant that alone uses `*value`, and gives the constant or 1. */
static double take_scaling(ak_plan *plan, const ak_value **value) {
    const ak_value_plan *planned = &plan->values[(*value)->id];
    if (planned->use_count != 1 || planned->users == NULL) {
        return 1;
    }
    const ak_node *user = planned->users->node;
    double scale = 1;
    if (ak_match_scaling(user, &scale) != *value || plan->values[user->results[0]->id].is_fused ||
        !ak_same_shape(&user->results[0]->array.type, &(*value)->array.type)) {
        return 1;
    }
    ak_mark_fused(plan, &user, 1);
    *value = user->results[0];
    return scale;
}

static void plan_gradient(ak_plan *plan, const gradient_pattern *found, const ak_value *result) {
    double scale = take_scaling(plan, &result);
    ak_view weights = arrange_rows(plan, ak_plan_view(plan, found->weights));
    plan_rows(plan, found->product, (ak_attention){.scale = (float)scale}, weights, result);
}

bool ak_lower_attention_weights(ak_plan *plan, const ak_node *node) {
    ak_weights_pattern stored;
    gradient_pattern gradient;
    if (match_stored(plan, node, &stored)) {
        plan_stored(plan, &stored);
    } else if (match_gradient(plan, node, &gradient)) {
        plan_gradient(plan, &gradient, node->results[0]);
    } else {
        return false;
    }
    return true;
}
