/* Checks a call against its op's parameter table, and applies the type rule. */
#include <string.h>

#include "ir/rules/rules.h"

/* A few bytes of text must not be able to ask for any number of values. */
#define MAX_SPLITS 65536

static unsigned class_of(const anekit_type *type) {
    switch (type->kind) {
    case ANEKIT_LIST:
        return AK_LISTS;
    case ANEKIT_STATE:
        return AK_STATES;
    case ANEKIT_DICT:
        return AK_DICTS;
    case ANEKIT_TENSOR:
        break;
    }
    if (type->dtype == ANEKIT_BOOL) {
        return AK_BOOLEANS;
    }
    if (type->dtype == ANEKIT_STRING) {
        return AK_STRINGS;
    }
    return ak_dtype_is_float(type->dtype) ? AK_FLOATS : AK_INTEGERS;
}

static anekit_status check_type(const ak_param *param, const anekit_type *type) {
    if ((param->flags & class_of(type)) == 0) {
        return ak_invalid("'%s' is %s, but must be of type %s", param->name, AK_TYPE_TEXT(type),
                          ak_param_classes(param).text);
    }
    if ((param->flags & AK_SCALAR) != 0 && anekit_type_count(type) != 1) {
        return ak_invalid("'%s' is %s, but must be a scalar", param->name, AK_TYPE_TEXT(type));
    }
    if ((param->flags & AK_VECTOR) != 0 && (type->rank > 1 || !ak_type_is_static(type))) {
        return ak_invalid("'%s' is %s, but must be a vector of known length", param->name,
                          AK_TYPE_TEXT(type));
    }
    return ANEKIT_OK;
}

static bool is_one_of(const char *word, const char *words) {
    size_t length = strlen(word);
    while (*words != '\0') {
        size_t span = strcspn(words, " ");
        if (span == length && memcmp(words, word, length) == 0) {
            return true;
        }
        words += span + (words[span] == ' ');
    }
    return false;
}

/* Holding integers to 32 bits lets rules and kernels add and multiply a few without checks. */
static anekit_status check_setting(const ak_param *param, const anekit_array *operand) {
    int64_t count = anekit_type_count(&operand->type);
    if (operand->data == NULL && (count != 0 || param->choices != NULL)) {
        return ak_invalid("'%s' must be a plain constant whose value is at hand", param->name);
    }
    if (param->choices != NULL) {
        const char *word = *(const char *const *)operand->data;
        if (word == NULL || !is_one_of(word, param->choices)) {
            return ak_invalid("'%s' is \"%s\", but must be one of: %s", param->name,
                              word == NULL ? "" : word, param->choices);
        }
    }
    for (int64_t i = 0; ak_dtype_is_integer(operand->type.dtype) && i < count; i++) {
        double element = anekit_array_get(operand, i);
        if (element < INT32_MIN || element > INT32_MAX) {
            return ak_invalid("'%s' holds %.0f, which is beyond int32", param->name, element);
        }
    }
    return ANEKIT_OK;
}

static anekit_status check_operand(const ak_call *call, size_t slot) {
    const ak_node *node = call->node;
    const ak_input *input = &node->inputs[slot];
    const ak_param *param = &node->op->params[input->param];
    const anekit_array *operand = ak_call_slot(call, slot);
    bool repeats = slot > 0 && node->inputs[slot - 1].param == input->param;
    if (repeats && (param->flags & AK_VARIADIC) == 0) {
        return ak_invalid("'%s' takes one value, but was given more", param->name);
    }
    if (node->opset < param->since) {
        return ak_invalid("'%s' needs opset %s or later, but this is %s", param->name,
                          ak_opset_name(param->since), ak_opset_name(node->opset));
    }
    AK_TRY(check_type(param, &operand->type));
    if ((param->flags & AK_CONSTANT) != 0 && !ak_value_is_fixed(input->value)) {
        return ak_invalid("'%s' must be a constant", param->name);
    }
    return (param->flags & AK_KNOWN) != 0 ? check_setting(param, operand) : ANEKIT_OK;
}

static anekit_status check_operands(const ak_call *call) {
    const ak_node *node = call->node;
    size_t slot = 0;
    for (int index = 0; index < node->op->param_count; index++) {
        const ak_param *param = &node->op->params[index];
        size_t first = slot;
        for (; slot < node->input_count && node->inputs[slot].param == index; slot++) {
            AK_TRY(check_operand(call, slot));
        }
        if (slot == first && (param->flags & AK_OPTIONAL) == 0) {
            return ak_invalid("'%s' is missing", param->name);
        }
    }
    size_t blocks = node->op->category == AK_CATEGORY_CONTROL ? 2 : 0;
    if (node->block_count != blocks) {
        return ak_invalid("the op takes %zu blocks, but has %zu", blocks, node->block_count);
    }
    return ANEKIT_OK;
}

static anekit_status count_splits(const ak_call *call, size_t *out_count) {
    int64_t count = ak_operand_length(call, "split_sizes");
    if (ak_call_operand(call, "num_splits") != NULL) {
        AK_TRY(ak_read_positive(call, "num_splits", &count));
        AK_TRY(ak_expect_length(call, "split_sizes", count));
    }
    if (count == 0) {
        return ak_invalid("give 'num_splits' or 'split_sizes'");
    }
    if (count > MAX_SPLITS) {
        return ak_fail(ANEKIT_LIMIT, "a split into %" PRId64 " parts is beyond the limit of %d",
                       count, MAX_SPLITS);
    }
    *out_count = (size_t)count;
    return ANEKIT_OK;
}

/* Where the count depends on operands they are checked first, since the rule has not run yet. */
anekit_status ak_result_count(const ak_call *call, size_t *out_count) {
    *out_count = 0;
    switch (call->node->op->id) {
    case AK_OP_write_state:
        break;
    case AK_OP_classify:
    case AK_OP_constexpr_lut_to_sparse:
    case AK_OP_constexpr_sparse_blockwise_shift_scale:
    case AK_OP_gru:
    case AK_OP_rnn:
        *out_count = 2;
        break;
    case AK_OP_lstm:
        *out_count = 3;
        break;
    case AK_OP_topk:
        AK_TRY(check_operands(call));
        *out_count = ak_call_bool(call, "return_indices") ? 2 : 1;
        break;
    case AK_OP_split:
        AK_TRY(check_operands(call));
        return count_splits(call, out_count);
    case AK_OP_cond:
        AK_TRY(check_operands(call));
        *out_count = call->node->blocks[0]->output_count;
        break;
    case AK_OP_while_loop:
        *out_count = call->node->input_count;
        break;
    default:
        *out_count = 1;
        break;
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_types(const ak_call *call, anekit_type *out_results) {
    size_t count = 0;
    AK_TRY(check_operands(call));
    AK_TRY(ak_result_count(call, &count));
    AK_TRY(call->node->op->infer(call, out_results));
    for (size_t i = 0; i < count; i++) {
        AK_TRY(ak_with_context(ak_type_validate(&out_results[i]), "result %zu", i));
    }
    return ANEKIT_OK;
}
