#include "formats/weight_roles.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "ir/call.h"

/* How many casts, reshapes and decompressions are followed to find the op that uses a weight. */
enum {
    MAX_HOPS = 8
};

static const ak_interval near_zero = {-0.1, 0.1};
static const ak_interval near_one = {0.75, 1.25};
static const ak_interval unit = {-1, 1};
static const ak_interval activation_scale = {0.03, 0.05};

static ak_interval real_interval(const ak_weight_use *uses, const ak_value *value, int hops);

void ak_find_first_uses(const ak_block *block, ak_weight_use *uses) {
    AK_EACH_NODE (node, block) {
        for (size_t slot = 0; slot < node->input_count; slot++) {
            ak_weight_use *use = &uses[node->inputs[slot].value->id];
            if (use->node == NULL) {
                *use = (ak_weight_use){node, node->op->params[node->inputs[slot].param].name};
            }
        }
        for (size_t i = 0; i < node->block_count; i++) {
            ak_find_first_uses(node->blocks[i], uses);
        }
    }
}

static bool is(ak_weight_use use, const char *param) {
    return use.node != NULL && strcmp(use.param, param) == 0;
}

static int64_t count_of(const ak_value *value) {
    return anekit_type_count(&value->array.type);
}

/* Counts from the end when `axis` is negative. An axis that is absent or unknown has size 1. */
static int64_t size_of_axis(const anekit_type *type, int64_t axis) {
    axis += axis < 0 ? type->rank : 0;
    return axis >= 0 && axis < type->rank ? ak_max(type->dims[axis], 1) : 1;
}

/* How many products are summed with this operand for each result; 0 if it is not such a weight. */
static int64_t fan_in(ak_weight_use use, const ak_value *value) {
    const anekit_type *type = &value->array.type;
    ak_call call = {use.node};
    if (use.node->op->id == AK_OP_matmul) {
        bool is_left = is(use, "x");
        bool transposed = ak_call_bool(&call, is_left ? "transpose_x" : "transpose_y");
        return size_of_axis(type, is_left != transposed || type->rank < 2 ? -1 : -2);
    }
    if (use.node->op->id == AK_OP_einsum) {
        return size_of_axis(type, value == use.node->inputs[0].value ? -1 : -3);
    }
    if (strncmp(use.param, "weight", strlen("weight")) != 0) {
        return 0;
    }
    int output_axis = use.node->op->id == AK_OP_conv_transpose ? 1 : 0;
    return ak_max(count_of(value) / size_of_axis(type, output_axis), 1);
}

static bool must_be_positive(ak_weight_use use) {
    switch (use.node->op->id) {
    case AK_OP_mul:
    case AK_OP_pow:
    case AK_OP_sqrt:
    case AK_OP_rsqrt:
    case AK_OP_log:
    case AK_OP_inverse:
    case AK_OP_softplus_parametric:
        return true;
    case AK_OP_real_div:
    case AK_OP_floor_div:
    case AK_OP_mod:
        return is(use, "y");
    default:
        return is(use, "gamma") || is(use, "variance") || is(use, "epsilon");
    }
}

static bool is_quantized_data(ak_weight_use use) {
    return use.node != NULL && ak_node_input(use.node, "scale") != NULL &&
           (is(use, "quantized_data") || is(use, "data") || is(use, "nonzero_data") ||
            (use.node->op->id == AK_OP_dequantize && is(use, "input")));
}

static bool only_moves_elements(ak_weight_use use) {
    ak_op_id op = use.node->op->id;
    if (ak_op_is_constexpr(use.node->op)) {
        return true;
    }
    return (op == AK_OP_cast || op == AK_OP_identity || op == AK_OP_slice_by_index ||
            op == AK_OP_slice_by_size || use.node->op->category == AK_CATEGORY_REARRANGE) &&
           (is(use, "x") || is(use, "values"));
}

/* What the op's own result should be. The sparse ops give a mask first, and the data last. */
static ak_interval result_interval(const ak_weight_use *uses, const ak_node *node, int hops) {
    return real_interval(uses, node->results[node->result_count - 1], hops + 1);
}

/* How far quantized data may be from its zero point. */
static double half_range(anekit_dtype dtype) {
    return ak_dtype_is_integer(dtype) ? ldexp(1, anekit_dtype_bits(dtype) - 1) : 1;
}

static double midpoint(anekit_dtype dtype) {
    return ak_dtype_is_integer(dtype) && !ak_dtype_is_signed(dtype) ? half_range(dtype) : 0;
}

static const ak_value *quantized_operand(const ak_node *node) {
    bool mask_is_first = node->op->id == AK_OP_constexpr_sparse_blockwise_shift_scale;
    return node->inputs[mask_is_first ? 1 : 0].value;
}

static ak_interval scale_interval(const ak_weight_use *uses, const ak_node *node, int hops) {
    const ak_value *data = quantized_operand(node);
    if (node->op->id == AK_OP_quantize || !ak_value_is_fixed(data)) {
        return activation_scale;
    }
    double scale = result_interval(uses, node, hops).high / half_range(data->array.type.dtype);
    return (ak_interval){0.75 * scale, scale};
}

static ak_interval quantized_interval(const ak_weight_use *uses, const ak_node *node, int hops) {
    anekit_dtype dtype = quantized_operand(node)->array.type.dtype;
    ak_interval wanted = result_interval(uses, node, hops);
    bool is_shifted =
        ak_node_input(node, "zero_point") != NULL || ak_node_input(node, "offset") != NULL;
    double zero = is_shifted ? midpoint(dtype) : 0;
    double reach = half_range(dtype);
    return (ak_interval){zero + reach * wanted.low / wanted.high, zero + reach};
}

static ak_interval real_interval(const ak_weight_use *uses, const ak_value *value, int hops) {
    ak_weight_use use = uses[value->id];
    if (use.node == NULL || use.node->result_count == 0 || hops == MAX_HOPS) {
        return near_zero;
    }
    if (is_quantized_data(use)) {
        return quantized_interval(uses, use.node, hops);
    }
    if (is(use, "scale")) {
        return scale_interval(uses, use.node, hops);
    }
    if (only_moves_elements(use)) {
        return result_interval(uses, use.node, hops);
    }
    int64_t inputs = fan_in(use, value);
    if (inputs > 0) {
        /* A third of the variance that would keep a signal's size, so residual sums stay small. */
        double bound = 1 / sqrt((double)inputs);
        return (ak_interval){-bound, bound};
    }
    if (must_be_positive(use)) {
        return near_one;
    }
    return use.node->op->category == AK_CATEGORY_INDEXING ? unit : near_zero;
}

static ak_interval index_interval(const ak_node *node) {
    const anekit_type *indexed = &node->inputs[0].value->array.type;
    if (ak_op_param_index(node->op, "axis") >= 0) {
        int64_t size = size_of_axis(indexed, ak_call_int(&(ak_call){node}, "axis"));
        return (ak_interval){0, (double)(size - 1)};
    }
    int64_t least = size_of_axis(indexed, 0);
    for (int axis = 1; axis < indexed->rank; axis++) {
        least = ak_min(least, size_of_axis(indexed, axis));
    }
    return (ak_interval){0, (double)(least - 1)};
}

ak_interval ak_weight_interval(const ak_weight_use *uses, const ak_value *value) {
    ak_weight_use use = uses[value->id];
    anekit_dtype dtype = value->array.type.dtype;
    if (is(use, "zero_point") || is(use, "offset")) {
        const ak_value *data =
            use.node->op->id == AK_OP_quantize ? value : quantized_operand(use.node);
        double zero = midpoint(data->array.type.dtype);
        return (ak_interval){zero, zero};
    }
    if (ak_dtype_is_float(dtype) || is_quantized_data(use) || is(use, "lut")) {
        return real_interval(uses, value, 0);
    }
    if (is(use, "indices") && use.node->op->category == AK_CATEGORY_INDEXING) {
        return index_interval(use.node);
    }
    if (use.node != NULL && must_be_positive(use)) {
        return (ak_interval){1, 1};
    }
    /* Any bits are a valid index into a palette. A wider integer may become any other index. */
    if (anekit_dtype_bits(dtype) <= 8) {
        return (ak_interval){(double)ak_dtype_min(dtype), (double)ak_dtype_max(dtype)};
    }
    return (ak_interval){0, 0};
}

bool ak_weight_is_mask(ak_weight_use use, int64_t *out_bits, int64_t *out_ones) {
    if (!is(use, "mask") && !is(use, "data_mask") && !is(use, "indices_mask")) {
        return false;
    }
    const ak_value *data =
        ak_node_input(use.node, is(use, "indices_mask") ? "indices_nonzero_data" : "nonzero_data");
    if (data == NULL) {
        return false;
    }
    const ak_value *dense =
        ak_node_is_packed(use.node) ? use.node->results[0] : ak_node_input(use.node, use.param);
    *out_bits = count_of(dense);
    *out_ones = count_of(data);
    return true;
}
