#include "runtime/input_uses.h"

#include <string.h>

#include "base/checked.h"
#include "ir/call.h"

/* Every whole number up to this one is exact in fp16. */
#define FP16_EXACT_LIMIT 2048

static void limit_indices(ak_input_use *use, int64_t limit) {
    if (limit > 0) {
        use->index_limit = use->index_limit == 0 ? limit : ak_min(use->index_limit, limit);
    }
}

/* Indices valid for this node are below the result, which is 1 where that is not known. */
static int64_t index_limit(const ak_node *node) {
    ak_call call = {node, NULL};
    if (node->op->id == AK_OP_one_hot) {
        return ak_max(ak_call_int(&call, "one_hot_vector_size"), 1);
    }
    const anekit_type *indexed = &node->inputs[0].value->array.type;
    if (node->op->category != AK_CATEGORY_INDEXING || indexed->rank == 0) {
        return 1;
    }
    if (ak_op_param_index(node->op, "axis") >= 0) {
        int64_t axis = ak_call_int(&call, "axis");
        axis = ak_clamp(axis < 0 ? axis + indexed->rank : axis, 0, indexed->rank - 1);
        return ak_max(indexed->dims[axis], 1);
    }
    int64_t shortest = INT64_MAX;
    for (int axis = 0; axis < indexed->rank; axis++) {
        shortest = ak_min(shortest, indexed->dims[axis]);
    }
    return ak_max(shortest, 1);
}

/* Converters wrap negative indices with select(i >= 0, i, i + size). Valid ones skip the sum. */
static bool is_wrapped_branch(const ak_node *node, const ak_value *branch) {
    const ak_node *sum = branch->producer;
    if (sum == NULL || sum->op->id != AK_OP_add) {
        return false;
    }
    const ak_value *index = ak_node_input(sum, "x");
    return index == ak_node_input(node, "a") || index == ak_node_input(node, "b");
}

static bool is_named(const char *param, const char *const *names) {
    while (*names != NULL && strcmp(*names, param) != 0) {
        names++;
    }
    return *names != NULL;
}

/* Whether the elements of the data operands reach the results unchanged. */
static bool moves_elements(const ak_op *op) {
    return op->category == AK_CATEGORY_REARRANGE || op->category == AK_CATEGORY_INDEXING ||
           op->id == AK_OP_cast || op->id == AK_OP_select;
}

static bool needs_positive(const ak_node *node, ak_input_use result) {
    ak_op_id op = node->op->id;
    if (op == AK_OP_add || op == AK_OP_mul) {
        return result.is_magnitude &&
               (ak_node_input(node, "x")->is_constant || ak_node_input(node, "y")->is_constant);
    }
    return op == AK_OP_log || op == AK_OP_sqrt || op == AK_OP_rsqrt;
}

static void visit_operand(const ak_node *node, size_t slot, ak_input_use result,
                          ak_input_use *uses) {
    static const char *const data_params[] = {
        "x", "y", "a", "b", "values", "data", "update", "updates", "input", "cond", NULL};
    const ak_value *operand = node->inputs[slot].value;
    const char *param = node->op->params[node->inputs[slot].param].name;
    ak_input_use *use = &uses[operand->id];
    ak_op_category category = node->op->category;
    if (strcmp(param, "indices") == 0) {
        limit_indices(use, index_limit(node));
    } else if (!is_named(param, data_params)) {
        use->is_size = use->is_size || ak_dtype_is_integer(operand->array.type.dtype);
    } else if (operand->array.type.dtype == ANEKIT_BOOL ||
               (node->op->id == AK_OP_select && is_wrapped_branch(node, operand))) {
        return;
    } else if (moves_elements(node->op)) {
        limit_indices(use, result.index_limit);
        use->is_size = use->is_size || result.is_size;
        use->is_magnitude = use->is_magnitude || result.is_magnitude;
    } else if (category == AK_CATEGORY_UNARY || category == AK_CATEGORY_BINARY) {
        use->is_size = use->is_size || result.is_size || result.index_limit > 0;
        use->is_magnitude = use->is_magnitude || needs_positive(node, result);
    }
}

/* An index must survive each type that it passes through. */
static void limit_to_dtype(ak_input_use *use, anekit_dtype dtype) {
    if (use->index_limit > 0 && dtype == ANEKIT_FP16) {
        limit_indices(use, FP16_EXACT_LIMIT);
    } else if (use->index_limit > 0 && ak_dtype_is_integer(dtype)) {
        limit_indices(use, ak_dtype_max(dtype));
    }
}

void ak_find_input_uses(const ak_graph *graph, ak_input_use *uses) {
    /* A result has a greater id than its operands, so every use of a value is seen before it. */
    for (size_t id = graph->value_count; id-- > 0;) {
        const ak_value *value = graph->values[id];
        const ak_node *node = value->producer;
        limit_to_dtype(&uses[id], value->array.type.dtype);
        if (node == NULL || (value != node->results[0] && !moves_elements(node->op))) {
            continue;
        }
        for (size_t slot = 0; slot < node->input_count; slot++) {
            visit_operand(node, slot, uses[id], uses);
        }
    }
}
