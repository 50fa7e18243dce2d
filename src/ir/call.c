#include "ir/call.h"

/* The first slot whose parameter is `param` or a later one. */
static size_t first_slot(const ak_node *node, int param) {
    size_t low = 0;
    size_t high = node->input_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (node->inputs[middle].param < param) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

ak_slots ak_call_slots(const ak_call *call, const char *param) {
    int index = ak_op_param_index(call->node->op, param);
    size_t first = first_slot(call->node, index);
    return (ak_slots){first, first_slot(call->node, index + 1) - first};
}

const anekit_array *ak_call_slot(const ak_call *call, size_t slot) {
    return call->operands != NULL ? &call->operands[slot] : &call->node->inputs[slot].value->array;
}

const anekit_array *ak_call_operand(const ak_call *call, const char *param) {
    ak_slots slots = ak_call_slots(call, param);
    return slots.count > 0 ? ak_call_slot(call, slots.first) : NULL;
}

static const anekit_array *known_operand(const ak_call *call, const char *param) {
    const anekit_array *operand = ak_call_operand(call, param);
    bool is_known =
        operand != NULL && operand->data != NULL && anekit_type_count(&operand->type) > 0;
    return is_known ? operand : NULL;
}

static const ak_param *table_entry(const ak_call *call, const char *param) {
    static const ak_param absent = {0};
    int index = ak_op_param_index(call->node->op, param);
    return index >= 0 ? &call->node->op->params[index] : &absent;
}

double ak_call_number(const ak_call *call, const char *param) {
    const anekit_array *operand = known_operand(call, param);
    return operand != NULL ? anekit_array_get(operand, 0)
                           : table_entry(call, param)->default_number;
}

int64_t ak_call_int(const ak_call *call, const char *param) {
    const anekit_array *operand = known_operand(call, param);
    return operand != NULL ? ak_array_get_int(operand, 0)
                           : (int64_t)table_entry(call, param)->default_number;
}

bool ak_call_bool(const ak_call *call, const char *param) {
    return ak_call_number(call, param) != 0;
}

const char *ak_call_string(const ak_call *call, const char *param) {
    const anekit_array *operand = known_operand(call, param);
    const char *text = table_entry(call, param)->default_string;
    if (operand != NULL && operand->type.dtype == ANEKIT_STRING) {
        text = *(const char *const *)operand->data;
    }
    return text != NULL ? text : "";
}
