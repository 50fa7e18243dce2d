#include "target/legalize/constants.h"

#include "base/memory.h"
#include "kernels/reference/reference.h"
#include "target/legalize/pass.h"
#include "target/legalize/weights.h"

/* No op that is computed here has more. */
#define MAX_RESULTS 2

ak_value *ak_constant_retype(anekit_builder *builder, const ak_value *constant,
                             const anekit_type *type) {
    return constant != NULL
               ? ak_builder_shared(builder, type, constant->array.data, constant->owner)
               : NULL;
}

static ak_value *compute(anekit_builder *builder, const ak_call *call, const ak_value *wanted) {
    anekit_array arrays[MAX_RESULTS];
    ak_value *result = NULL;
    for (size_t i = 0; i < call->node->result_count && i < MAX_RESULTS; i++) {
        const anekit_type *type = &call->node->results[i]->array.type;
        ak_builder_note(builder, ak_check_memory(ak_type_bytes(type), "a constant"));
        ak_value *constant = ak_builder_blank(builder, type);
        if (constant == NULL) {
            return NULL;
        }
        arrays[i] = constant->array;
        result = call->node->results[i] == wanted ? constant : result;
    }
    ak_builder_note(builder, ak_reference_evaluate(call, arrays));
    return result;
}

static bool is_reshape(const ak_node *node) {
    return node->op->id == AK_OP_reshape || node->op->id == AK_OP_squeeze ||
           node->op->id == AK_OP_expand_dims;
}

/* `operands` has room for the node's; those that it lacks are worked out here. */
static ak_value *evaluate(anekit_builder *builder, const ak_value *value, ak_value **operands) {
    const ak_node *node = value->producer;
    anekit_array *arrays = ak_alloc(node->input_count, sizeof *arrays);
    bool is_present = ak_builder_note(builder, arrays != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t slot = 0; arrays != NULL && slot < node->input_count; slot++) {
        if (operands[slot] == NULL) {
            operands[slot] = ak_constant_of(builder, node->inputs[slot].value);
        }
        is_present = is_present && operands[slot] != NULL && operands[slot]->array.data != NULL;
        arrays[slot] = is_present ? operands[slot]->array : (anekit_array){0};
    }
    ak_value *result = NULL;
    if (is_reshape(node)) {
        result = ak_constant_retype(builder, operands[0], &value->array.type);
    } else if (is_present) {
        result = compute(builder, &(ak_call){node, arrays}, value);
    } else {
        result = ak_builder_shared(builder, &value->array.type, NULL, NULL);
    }
    ak_free(arrays);
    return result;
}

static ak_value **operand_list(anekit_builder *builder, const ak_node *node) {
    ak_value **operands = ak_alloc(node->input_count, sizeof(ak_value *));
    ak_builder_note(builder, operands != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    return operands;
}

ak_value *ak_constant_of(anekit_builder *builder, ak_value *value) {
    if (value == NULL || value->producer == NULL) {
        return value;
    }
    ak_value **operands = operand_list(builder, value->producer);
    ak_value *result = operands != NULL ? evaluate(builder, value, operands) : NULL;
    ak_free(operands);
    return result;
}

/* A compressed weight that several ops cut up is expanded once. */
static ak_value *evaluate_copy(ak_pass *pass, const ak_node *node, const ak_node *copy) {
    ak_value **operands = operand_list(pass->builder, copy);
    if (operands == NULL) {
        return NULL;
    }
    for (size_t slot = 0; slot < node->input_count; slot++) {
        ak_value **expanded = &pass->notes[node->inputs[slot].value->id];
        if (*expanded == NULL) {
            *expanded = ak_constant_of(pass->builder, copy->inputs[slot].value);
        }
        operands[slot] = *expanded;
    }
    ak_value *result = evaluate(pass->builder, copy->results[0], operands);
    ak_free(operands);
    return result;
}

/* Every operand is fixed, and computing the result now makes the program no larger. */
static bool is_settled(ak_pass *pass, const ak_node *node) {
    bool is_compressed = ak_op_is_constexpr(node->op);
    bool is_nested = false;
    int64_t elements = 0;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *source = node->inputs[slot].value;
        const ak_value *operand = source->is_constant ? source : pass->rewriter->mapped[source->id];
        if (operand == NULL || !ak_value_is_fixed(operand)) {
            return false;
        }
        is_nested = is_nested || !operand->is_constant;
        elements += elements < AK_MAX_ELEMENTS ? anekit_type_count(&operand->array.type) : 0;
    }
    if (is_compressed) {
        /* One kind of compression inside another is expanded, which also bounds the recursion. */
        return is_nested;
    }
    return ak_reference_exists(node->op->id) &&
           anekit_type_count(&node->results[0]->array.type) <= elements;
}

ak_value *ak_settle_constant(ak_pass *pass, const ak_node *node) {
    if (node->result_count != 1) {
        return NULL;
    }
    if (!is_settled(pass, node)) {
        return ak_weight_from_blocks(pass, node);
    }
    ak_node *copy = ak_rewrite_copy(pass->rewriter, node);
    if (copy == NULL) {
        return NULL;
    }
    copy->results[0]->name = NULL; /* it goes to the constant */
    ak_value *compressed = ak_weight_follow(pass->builder, copy);
    return compressed != NULL ? compressed : evaluate_copy(pass, node, copy);
}
