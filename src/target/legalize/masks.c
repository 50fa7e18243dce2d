/* Attention masks of minus infinity or -1e38, brought into fp16's range. The ANE has no true
 * infinity, and a sum with the lowest finite number overflows. */
#include <math.h>

#include "base/memory.h"
#include "target/legalize/pass.h"

/* Ops through which a very negative number stays very negative, or is dropped. */
static bool carries_mask(const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_add:
    case AK_OP_cast:
    case AK_OP_maximum:
    case AK_OP_minimum:
    case AK_OP_select:
        return true;
    default:
        return ak_node_moves_data(node);
    }
}

static void mark_seen(void *is_seen, const ak_value *value) {
    ((bool *)is_seen)[value->id] = true;
}

/* Marks each value whose exact size can matter: all but those that reach only a softmax. */
static void find_seen_values(const ak_graph *graph, const ak_node **nodes, size_t count,
                             bool *is_seen) {
    for (size_t i = 0; i < graph->body.output_count; i++) {
        mark_seen(is_seen, graph->body.outputs[i]);
    }
    for (size_t i = count; i-- > 0;) {
        const ak_node *node = nodes[i];
        bool hides =
            carries_mask(node) && node->result_count == 1 && !is_seen[node->results[0]->id];
        if (!hides && node->op->id != AK_OP_softmax) {
            ak_node_visit_uses(node, mark_seen, is_seen);
        }
    }
}

/* Whether a value looks like the zeros and ones of a mask, rather than like scores. */
static bool is_switch(const ak_value *value) {
    for (int depth = 0; depth < AK_MAX_NESTING && value->producer != NULL; depth++) {
        const ak_node *node = value->producer;
        if (!ak_value_is_real(value)) {
            return true;
        }
        if (node->op->id == AK_OP_sub || node->op->id == AK_OP_add) {
            double one = 0;
            return (ak_value_as_number(node->inputs[0].value, &one) ||
                    ak_value_as_number(node->inputs[1].value, &one)) &&
                   fabs(one) == 1;
        }
        if (node->op->id != AK_OP_cast && !ak_node_moves_data(node)) {
            return false;
        }
        value = node->inputs[0].value;
    }
    return !ak_value_is_real(value);
}

static bool has_element_below(const anekit_array *array, double limit) {
    int64_t count = anekit_type_count(&array->type);
    for (int64_t i = 0; i < count; i++) {
        if (anekit_array_get(array, i) < limit) {
            return true;
        }
    }
    return false;
}

/* The constant itself, if it is in range. */
static ak_value *bounded(ak_pass *pass, const ak_value *constant) {
    ak_value **known = &pass->notes[constant->id];
    if (*known != NULL) {
        return *known;
    }
    if (!has_element_below(&constant->array, AK_FP16_MASKED)) {
        *known = ak_rewrite_value(pass->rewriter, constant);
        return *known;
    }
    *known = ak_builder_blank(pass->builder, &constant->array.type);
    ak_builder_name(pass->builder, *known, constant->name);
    int64_t count = *known != NULL ? anekit_type_count(&constant->array.type) : 0;
    for (int64_t i = 0; i < count; i++) {
        double element = anekit_array_get(&constant->array, i);
        anekit_array_set(&(*known)->array, i, element < AK_FP16_MASKED ? AK_FP16_MASKED : element);
    }
    return *known;
}

/* (1 - mask) * -1e9, or (mask - 1) * 1e9. */
static ak_value *bound_factor(ak_pass *pass, const ak_node *node) {
    for (size_t slot = 0; slot < 2; slot++) {
        const ak_value *factor = node->inputs[slot].value;
        const ak_value *other = node->inputs[1 - slot].value;
        double number = 0;
        if (!ak_value_as_number(factor, &number) || fabs(number) <= -AK_FP16_MASKED) {
            continue;
        }
        bool is_given_mask = other->producer == NULL && number < 0;
        if (is_given_mask || is_switch(other)) {
            ak_value *product = ak_emit_with_number(pass->builder, AK_OP_mul,
                                                    ak_rewrite_value(pass->rewriter, other),
                                                    copysign(AK_FP16_MASKED, number));
            return ak_emit_reshape_to(pass->builder, product, ak_type_of(node->results[0]));
        }
    }
    return NULL;
}

static ak_value *bound_term(ak_pass *pass, const ak_node *node, const ak_input *input) {
    (void)node;
    const ak_value *operand = input->value;
    bool is_term = operand->is_constant && operand->array.data && ak_value_is_real(operand);
    return is_term ? bounded(pass, operand) : ak_rewrite_value(pass->rewriter, operand);
}

static ak_value *bound_mask(ak_pass *pass, const ak_node *node) {
    const bool *is_seen = pass->state;
    const ak_value *result = node->results[0];
    if (node->result_count != 1 || is_seen[result->id] || !ak_value_is_real(result)) {
        return NULL;
    }
    if (node->op->id == AK_OP_mul) {
        return bound_factor(pass, node);
    }
    return carries_mask(node) ? ak_pass_replace_operands(pass, node, bound_term) : NULL;
}

anekit_status ak_bound_masks(ak_graph **graph, const ak_chip *chip) {
    size_t count = 0;
    const ak_node **nodes = ak_graph_list_nodes(*graph, &count);
    bool *is_seen = ak_alloc((*graph)->value_count, sizeof *is_seen);
    anekit_status status = ANEKIT_OUT_OF_MEMORY;
    if (nodes != NULL && is_seen != NULL) {
        find_seen_values(*graph, nodes, count, is_seen);
        status = ak_pass_run(graph, chip, bound_mask, is_seen);
    }
    ak_free(nodes);
    ak_free(is_seen);
    return status;
}
