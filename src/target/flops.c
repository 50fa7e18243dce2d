#include "target/flops.h"

#include "ir/call.h"

/* The product of the sizes from axis `first` on. */
static double elements_from(const ak_value *value, int first) {
    double count = value != NULL ? 1 : 0;
    for (int axis = first; value != NULL && axis < value->array.type.rank; axis++) {
        int64_t size = value->array.type.dims[axis];
        count *= size == ANEKIT_UNKNOWN_DIM ? 1 : (double)size;
    }
    return count;
}

static double elements(const ak_value *value) {
    return elements_from(value, 0);
}

/* The size of the axis that is `distance` from the end, where the last is at 1. */
static double size_from_end(const ak_value *value, int distance) {
    const anekit_type *type = &value->array.type;
    int64_t size = type->rank >= distance ? type->dims[type->rank - distance] : 1;
    return size == ANEKIT_UNKNOWN_DIM ? 1 : (double)size;
}

static double product_flops(const ak_node *node) {
    const ak_value *first = node->inputs[0].value;
    double outputs = elements(node->results[0]);
    if (node->op->id == AK_OP_scaled_dot_product_attention) {
        double keys = size_from_end(ak_node_input(node, "key"), 2);
        return 2 * keys * (elements(first) + outputs);
    }
    bool is_transposed =
        first->array.type.rank > 1 && ak_call_bool(&(ak_call){node}, "transpose_x");
    return 2 * outputs * size_from_end(first, is_transposed ? 2 : 1);
}

static double convolution_flops(const ak_node *node) {
    const ak_value *driver = node->op->id == AK_OP_conv ? node->results[0] : node->inputs[0].value;
    return 2 * elements(driver) * elements_from(ak_node_input(node, "weight"), 1);
}

static double pooling_flops(const ak_node *node) {
    const anekit_array *kernel = &ak_node_input(node, "kernel_sizes")->array;
    double flops = elements(node->results[0]);
    for (int64_t axis = 0; axis < anekit_type_count(&kernel->type); axis++) {
        flops *= anekit_array_get(kernel, axis);
    }
    return flops;
}

static double recurrent_flops(const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    double weights = elements(ak_node_input(node, "weight_ih")) +
                     elements(ak_node_input(node, "weight_hh")) +
                     elements(ak_node_input(node, "weight_ih_back")) +
                     elements(ak_node_input(node, "weight_hh_back"));
    return 2 * size_from_end(x, 3) * size_from_end(x, 2) * weights;
}

static double block_flops(const ak_node *node) {
    double flops = 0;
    for (size_t i = 0; i < node->block_count; i++) {
        AK_EACH_NODE (inner, node->blocks[i]) {
            flops += ak_node_flops(inner);
        }
    }
    return flops;
}

double ak_node_flops(const ak_node *node) {
    switch (node->op->category) {
    case AK_CATEGORY_CONVOLUTION:
        return convolution_flops(node);
    case AK_CATEGORY_LINEAR:
        return product_flops(node);
    case AK_CATEGORY_POOLING:
        return pooling_flops(node);
    case AK_CATEGORY_RECURRENT:
        return recurrent_flops(node);
    case AK_CATEGORY_CONTROL:
        return block_flops(node);
    case AK_CATEGORY_REDUCTION:
    case AK_CATEGORY_NORMALIZATION:
        return elements(node->inputs[0].value);
    case AK_CATEGORY_UNARY:
    case AK_CATEGORY_BINARY:
    case AK_CATEGORY_ACTIVATION:
    case AK_CATEGORY_RESIZE:
    case AK_CATEGORY_QUANTIZATION:
        return node->op->id == AK_OP_cast ? 0 : elements(node->results[0]);
    case AK_CATEGORY_TENSOR:
        return node->op->id == AK_OP_shape ? 0 : elements(node->results[0]);
    default:
        return 0;
    }
}
