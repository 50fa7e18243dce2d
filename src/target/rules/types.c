/* Rules about a node's arguments, element types and sizes. */
#include <stdio.h>
#include <string.h>

#include "ir/axes.h"
#include "ir/window.h"
#include "target/rules/checker.h"

#define FATAL_INPUT_CHANNELS 32000

/* Whether coremltools writes this argument when its caller leaves it out. */
static bool is_filled_in(const ak_node *node, const ak_param *param) {
    ak_op_category category = node->op->category;
    if (param->since > node->opset) {
        return false;
    }
    if (category == AK_CATEGORY_CONVOLUTION || category == AK_CATEGORY_POOLING) {
        return param->has_default || strcmp(param->name, "strides") == 0 ||
               strcmp(param->name, "pad") == 0 || strcmp(param->name, "dilations") == 0;
    }
    return param->has_default ||
           (node->op->id == AK_OP_layer_norm && strcmp(param->name, "axes") == 0);
}

AK_NODE_CHECK(omitted_arguments) {
    char names[256];
    size_t length = 0;
    for (int i = 0; i < node->op->param_count; i++) {
        const ak_param *param = &node->op->params[i];
        if (length < sizeof names && is_filled_in(node, param) &&
            ak_node_input(node, param->name) == NULL) {
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                       length == 0 ? "" : ", ", param->name);
        }
    }
    if (length > 0) {
        ak_report(check, AK_ERROR, "it omits %s", names);
    }
}

static bool only_moves_data(const ak_op *op) {
    return op->category == AK_CATEGORY_REARRANGE || op->category == AK_CATEGORY_INDEXING;
}

static bool takes_dtype(const ak_op *op, anekit_dtype dtype) {
    switch (dtype) {
    case ANEKIT_FP16:
    case ANEKIT_BOOL:
        return true;
    case ANEKIT_FP32:
        /* Any other op on that tensor breaks the rule itself, so the cast is at the boundary. */
        return op->id == AK_OP_cast;
    case ANEKIT_INT8:
    case ANEKIT_UINT8:
        return op->id == AK_OP_cast || op->category == AK_CATEGORY_QUANTIZATION ||
               only_moves_data(op);
    case ANEKIT_INT16:
    case ANEKIT_UINT16:
        return op->id == AK_OP_cast;
    default:
        return false;
    }
}

AK_NODE_CHECK(element_types) {
    for (size_t i = 0; i < node->result_count + node->input_count; i++) {
        const anekit_type *type = ak_run_time_type(node, i);
        if (type != NULL && !takes_dtype(node->op, type->dtype)) {
            ak_report(check, AK_ERROR, "%s is %s",
                      i < node->result_count ? "the result" : "an operand",
                      anekit_dtype_name(type->dtype));
            return;
        }
    }
}

AK_NODE_CHECK(fp32_boundary) {
    if (node->op->id != AK_OP_cast) {
        return;
    }
    const ak_value *x = ak_node_input(node, "x");
    if (x->array.type.dtype == ANEKIT_FP32 && !ak_value_is_fixed(x)) {
        ak_report(check, AK_WARNING, "it casts from fp32");
    } else if (node->results[0]->array.type.dtype == ANEKIT_FP32) {
        ak_report(check, AK_WARNING, "it casts to fp32");
    }
}

AK_NODE_CHECK(static_shapes) {
    for (size_t i = 0; i < node->result_count + node->input_count; i++) {
        const anekit_type *type = ak_run_time_type(node, i);
        if (type != NULL && type->kind == ANEKIT_TENSOR && anekit_type_count(type) <= 0) {
            ak_report(check, AK_ERROR, "%s %s", AK_TYPE_TEXT(type),
                      ak_type_is_static(type) ? "is empty" : "has a size that is not fixed");
            return;
        }
    }
}

AK_NODE_CHECK(state_and_control) {
    ak_op_category category = node->op->category;
    if (category == AK_CATEGORY_STATE) {
        ak_report(check, AK_ERROR, "it uses state");
    } else if (category == AK_CATEGORY_LIST) {
        ak_report(check, AK_ERROR, "it uses a list");
    } else if (category == AK_CATEGORY_CONTROL) {
        ak_report(check, AK_ERROR, "it is control flow");
    }
}

AK_NODE_CHECK(rank) {
    bool multiplies =
        node->op->category == AK_CATEGORY_CONVOLUTION || node->op->category == AK_CATEGORY_LINEAR;
    int limit = multiplies ? AK_ANE_MAX_RANK - 1 : AK_ANE_MAX_RANK;
    for (size_t i = 0; i < node->result_count + node->input_count; i++) {
        const anekit_type *type = ak_run_time_type(node, i);
        if (type != NULL && type->rank > limit) {
            ak_report(check, AK_DOUBT, "a tensor has rank %d; the limit is %d", type->rank, limit);
            return;
        }
    }
}

static int64_t max_extent(const ak_chip *chip) {
    return chip->max_extent;
}

static int64_t max_channels(const ak_chip *chip) {
    return chip->max_channels;
}

static int64_t max_contraction(const ak_chip *chip) {
    return chip->max_contraction;
}

AK_NODE_CHECK(extents) {
    bool has_windows =
        node->op->category == AK_CATEGORY_CONVOLUTION || node->op->category == AK_CATEGORY_POOLING;
    int64_t extent = 0;
    int64_t channels = 0;
    for (size_t i = 0; i < node->result_count + node->input_count; i++) {
        const anekit_type *type = ak_run_time_type(node, i);
        for (int axis = 0; type != NULL && axis < type->rank; axis++) {
            if (axis >= (has_windows ? 2 : type->rank - 2)) {
                extent = ak_max(extent, type->dims[axis]);
            } else {
                channels = ak_max(channels, type->dims[axis]);
            }
        }
    }
    ak_report_excess(check, AK_ERROR, "a height or width", extent, max_extent);
    ak_report_excess(check, AK_ERROR, "a channel count", channels, max_channels);
}

AK_NODE_CHECK(contraction) {
    ak_call call = {node};
    ak_product product;
    int64_t depth = 0;
    if (node->op->id == AK_OP_matmul && ak_matmul_resolve(&call, &product) == ANEKIT_OK) {
        depth = product.depth;
    } else if (node->op->id == AK_OP_linear) {
        depth = ak_input_type(node, "weight")->dims[1];
    } else if (node->op->id == AK_OP_einsum) {
        const anekit_type *left = &node->inputs[0].value->array.type;
        depth = left->dims[left->rank - 1];
    } else if (node->op->id == AK_OP_scaled_dot_product_attention) {
        const anekit_type *key = ak_input_type(node, "key");
        depth = ak_max(key->dims[key->rank - 1], key->dims[key->rank - 2]);
    }
    ak_report_excess(check, AK_ERROR, "the contracted size", depth, max_contraction);
}

/* The window of a convolution, with a height of 1 added to one that has only a width. */
static bool convolution_window(const ak_node *node, ak_window *out_window) {
    ak_call call = {node};
    ak_window window;
    if (node->op->category != AK_CATEGORY_CONVOLUTION ||
        ak_window_resolve(&call, &window) != ANEKIT_OK || window.rank > 2) {
        return false;
    }
    *out_window = ak_window_expand(&window, 2);
    return true;
}

AK_NODE_CHECK(input_channels) {
    ak_window window;
    if (!convolution_window(node, &window)) {
        return;
    }
    int64_t channels = window.in_channels / window.groups;
    /* The largest that has been seen to compile. */
    bool is_small = channels <= 32512 && window.out_channels <= 64 && window.out[1] <= 64;
    bool fails = channels >= FATAL_INPUT_CHANNELS && !is_small;
    ak_report_excess(check, fails ? AK_ERROR : AK_WARNING, "the number of input channels", channels,
                     max_contraction);
}

static int64_t max_kernel_width(const ak_chip *chip) {
    return chip->max_kernel_width;
}

static int64_t max_kernel_height(const ak_chip *chip) {
    return chip->max_kernel_height;
}

AK_NODE_CHECK(kernel_size) {
    ak_window window;
    if (convolution_window(node, &window)) {
        ak_report_excess(check, AK_ERROR, "the kernel's width", window.kernel[1], max_kernel_width);
        ak_report_excess(check, AK_ERROR, "the kernel's height", window.kernel[0],
                         max_kernel_height);
    }
}

AK_NODE_CHECK(patch_kernel) {
    ak_window window;
    if (convolution_window(node, &window) && window.kernel[0] == 16 && window.kernel[1] == 16 &&
        (window.out_channels == 32 || window.out_channels == 64)) {
        ak_report(check, AK_WARNING, "a 16x16 kernel has %" PRId64 " output channels",
                  window.out_channels);
    }
}

AK_NODE_CHECK(wide_join) {
    size_t branches = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *value = node->inputs[i].value;
        branches += value->producer != NULL && !ak_value_is_fixed(value) &&
                    (i == 0 || value != node->inputs[i - 1].value);
    }
    if (branches > AK_ANE_SAFE_JOIN) {
        ak_report(check, AK_WARNING, "it joins %zu branches", branches);
    }
}

static int64_t max_depthwise_channels(const ak_chip *chip) {
    return chip->max_depthwise_channels;
}

AK_NODE_CHECK(m1_convolutions) {
    ak_window window;
    if (!convolution_window(node, &window)) {
        return;
    }
    if (window.groups == window.in_channels) {
        ak_report_excess(check, AK_WARNING, "the number of depthwise channels", window.groups,
                         max_depthwise_channels);
    }
    const int *refused = ak_chip_get(AK_CHIP_M1)->refused_dilations;
    for (int axis = 0; axis < 2; axis++) {
        int64_t dilation = window.dilation[axis];
        if (dilation >= refused[0] && dilation <= refused[1]) {
            ak_report(check, AK_WARNING, "the dilation is %" PRId64, dilation);
            return;
        }
        if (node->op->id == AK_OP_conv_transpose && window.stride[axis] > 2) {
            ak_report(check, AK_WARNING, "the stride is %" PRId64, window.stride[axis]);
            return;
        }
    }
}

AK_NODE_CHECK(computed_weight) {
    ak_window window;
    if (!convolution_window(node, &window) || ak_value_is_fixed(ak_node_input(node, "weight"))) {
        return;
    }
    if (window.batch > 1) {
        ak_report(check, AK_ERROR, "the weight is not constant, and the batch is %" PRId64,
                  window.batch);
    } else if (window.groups > 1) {
        ak_report(check, AK_ERROR, "the weight is not constant, and there are %" PRId64 " groups",
                  window.groups);
    }
}

AK_NODE_CHECK(slow_stride) {
    ak_call call = {node};
    ak_window window;
    if (node->op->id == AK_OP_space_to_depth && ak_call_int(&call, "block_size") == 2) {
        ak_report(check, AK_WARNING, "blocks of 2 are moved by a convolution");
    } else if (node->op->id == AK_OP_conv && convolution_window(node, &window) &&
               window.groups == 1 && (window.stride[0] > 1 || window.stride[1] > 1)) {
        ak_report(check, AK_WARNING, "the strides are %" PRId64 " and %" PRId64, window.stride[0],
                  window.stride[1]);
    }
}
