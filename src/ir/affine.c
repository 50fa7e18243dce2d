#include "ir/affine.h"

#include "base/checked.h"
#include "ir/call.h"

static const struct {
    ak_op_id op;
    const char *codes;
    const char *zero_point;
} forms[] = {
    {AK_OP_dequantize, "input", "zero_point"},
    {AK_OP_constexpr_affine_dequantize, "quantized_data", "zero_point"},
    {AK_OP_constexpr_blockwise_shift_scale, "data", "offset"},
};

static bool follows_first_axis(const ak_node *node, const ak_value *value) {
    if (value == NULL || anekit_type_count(&value->array.type) == 1) {
        return true;
    }
    const anekit_type *type = &node->results[0]->array.type;
    if (type->rank == 0 || anekit_type_count(&value->array.type) != type->dims[0]) {
        return false;
    }
    if (node->op->id == AK_OP_constexpr_blockwise_shift_scale) {
        return value->array.type.dims[0] == type->dims[0];
    }
    return ak_call_int(&(ak_call){node}, "axis") % type->rank == 0;
}

bool ak_affine_of(const ak_value *value, ak_affine *out_affine) {
    const ak_node *node = value->producer;
    for (size_t form = 0; node != NULL && form < AK_COUNT_OF(forms); form++) {
        if (node->op->id != forms[form].op) {
            continue;
        }
        ak_affine found = {ak_node_input(node, forms[form].codes), ak_node_input(node, "scale"),
                           ak_node_input(node, forms[form].zero_point)};
        anekit_dtype dtype = found.codes->array.type.dtype;
        *out_affine = found;
        return (dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8) &&
               (found.zero_point == NULL || found.zero_point->array.type.dtype == dtype) &&
               follows_first_axis(node, found.scale) && follows_first_axis(node, found.zero_point);
    }
    return false;
}

static bool is_all_zero(const anekit_array *array) {
    bool is_zero = array->data != NULL;
    for (int64_t i = 0; is_zero && i < anekit_type_count(&array->type); i++) {
        is_zero = ak_array_get_int(array, i) == 0;
    }
    return is_zero;
}

bool ak_symmetric_weights_of(const ak_value *value, ak_affine *out_affine) {
    return ak_affine_of(value, out_affine) && out_affine->codes->array.data != NULL &&
           out_affine->codes->array.type.dtype == ANEKIT_INT8 &&
           out_affine->scale->array.data != NULL &&
           (out_affine->zero_point == NULL || is_all_zero(&out_affine->zero_point->array));
}

bool ak_block_weights_of(const ak_value *value, int64_t block, ak_affine *out_affine) {
    const ak_node *node = value->producer;
    if (node == NULL || node->op->id != AK_OP_constexpr_blockwise_shift_scale ||
        ak_node_input(node, "offset") != NULL) {
        return false;
    }
    *out_affine = (ak_affine){ak_node_input(node, "data"), ak_node_input(node, "scale")};
    const anekit_array *codes = &out_affine->codes->array;
    const anekit_array *scales = &out_affine->scale->array;
    return codes->data != NULL && codes->type.dtype == ANEKIT_INT8 && codes->type.rank == 2 &&
           scales->data != NULL && scales->type.dtype == ANEKIT_FP16 &&
           scales->type.dims[0] == codes->type.dims[0] &&
           scales->type.dims[1] * block == codes->type.dims[1];
}
