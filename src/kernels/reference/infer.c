#include "kernels/reference/infer.h"

/* Where a rule compares the dtypes of operands, the only floats that it reads are scalars. */
static anekit_array as_declared(const anekit_array *held, anekit_dtype dtype, void *scalar) {
    anekit_array operand = *held;
    if (operand.type.dtype != dtype) {
        operand.type.dtype = dtype;
        operand.data = NULL;
        if (held->data != NULL && anekit_type_count(&held->type) == 1) {
            operand.data = scalar;
            anekit_array_set(&operand, 0, anekit_array_get(held, 0));
        }
    }
    return operand;
}

anekit_status ak_infer_running(const ak_call *call, anekit_array *operands, double *scalars,
                               anekit_type *out_results) {
    const ak_node *node = call->node;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        anekit_dtype declared = node->inputs[slot].value->array.type.dtype;
        operands[slot] = as_declared(ak_call_slot(call, slot), declared, &scalars[slot]);
    }
    /* non_zero must count in the very data that its kernel will read. */
    ak_call declared_call = {node, operands};
    return ak_infer_types(node->op->id == AK_OP_non_zero ? call : &declared_call, out_results);
}

anekit_status ak_fail_on_shape(const anekit_type *actual, const anekit_type *declared) {
    return ak_fail(ANEKIT_INVALID_DATA,
                   "with these operands the result is %s, but it is declared %s",
                   AK_TYPE_TEXT(actual), AK_TYPE_TEXT(declared));
}
