#include "analysis/scaling/roles.h"

#include "ir/emit.h"

#define EXACT                                                                                      \
    { AK_SCALE_EXACT, 1 }
#define LINEAR                                                                                     \
    { AK_SCALE_POWER, 1 }

static const ak_scale_role roles[AK_OP_COUNT] = {
    [AK_OP_abs] = EXACT,
    [AK_OP_batch_to_space] = EXACT,
    [AK_OP_crop] = EXACT,
    [AK_OP_depth_to_space] = EXACT,
    [AK_OP_expand_dims] = EXACT,
    [AK_OP_flatten2d] = EXACT,
    [AK_OP_gather] = EXACT,
    [AK_OP_gather_along_axis] = EXACT,
    [AK_OP_identity] = EXACT,
    [AK_OP_max_pool] = EXACT,
    [AK_OP_pixel_shuffle] = EXACT,
    [AK_OP_pixel_unshuffle] = EXACT,
    [AK_OP_reduce_max] = EXACT,
    [AK_OP_reduce_min] = EXACT,
    [AK_OP_relu] = EXACT,
    [AK_OP_reshape] = EXACT,
    [AK_OP_resize_nearest_neighbor] = EXACT,
    [AK_OP_reverse] = EXACT,
    [AK_OP_slice_by_index] = EXACT,
    [AK_OP_slice_by_size] = EXACT,
    [AK_OP_space_to_batch] = EXACT,
    [AK_OP_space_to_depth] = EXACT,
    [AK_OP_split] = EXACT,
    [AK_OP_squeeze] = EXACT,
    [AK_OP_tile] = EXACT,
    [AK_OP_transpose] = EXACT,
    [AK_OP_upsample_nearest_neighbor] = EXACT,

    [AK_OP_avg_pool] = LINEAR,
    [AK_OP_cumsum] = LINEAR,
    [AK_OP_leaky_relu] = LINEAR,
    [AK_OP_prelu] = LINEAR,
    [AK_OP_reduce_l1_norm] = LINEAR,
    [AK_OP_reduce_mean] = LINEAR,
    [AK_OP_reduce_sum] = LINEAR,
    [AK_OP_resize_bilinear] = LINEAR,
    [AK_OP_upsample_bilinear] = LINEAR,
    [AK_OP_clip] = {AK_SCALE_POWER, 1, {{"alpha", 1}, {"beta", 1}}},
    [AK_OP_linear_activation] = {AK_SCALE_POWER, 1, {{"beta", 1}}},
    [AK_OP_pad] = {AK_SCALE_POWER, 1, {{"constant_val", 1}}},
    [AK_OP_threshold] = {AK_SCALE_POWER, 1, {{"alpha", 1}}},
    [AK_OP_thresholded_relu] = {AK_SCALE_POWER, 1, {{"alpha", 1}}},
    [AK_OP_square] = {AK_SCALE_POWER, 2},
    [AK_OP_reduce_sum_square] = {AK_SCALE_POWER, 2},
    [AK_OP_sqrt] = {AK_SCALE_POWER, 0.5},
    [AK_OP_rsqrt] = {AK_SCALE_POWER, -0.5, {{"epsilon", 1}}},
    [AK_OP_inverse] = {AK_SCALE_POWER, -1, {{"epsilon", 1}}},

    [AK_OP_batch_norm] = {AK_SCALE_POWER, 0, {{"mean", 1}, {"variance", 2}, {"epsilon", 2}}},
    [AK_OP_instance_norm] = {AK_SCALE_NORM, 0, {{"epsilon", 2}}},
    [AK_OP_l2_norm] = {AK_SCALE_NORM, 0, {{"epsilon", 2}}},
    [AK_OP_layer_norm] = {AK_SCALE_NORM, 0, {{"epsilon", 2}}},
    [AK_OP_reduce_l2_norm] = {AK_SCALE_NORM, 1},

    [AK_OP_add] = {AK_SCALE_COMMON},
    [AK_OP_concat] = {AK_SCALE_COMMON},
    [AK_OP_maximum] = {AK_SCALE_COMMON},
    [AK_OP_minimum] = {AK_SCALE_COMMON},
    [AK_OP_select] = {AK_SCALE_COMMON},
    [AK_OP_stack] = {AK_SCALE_COMMON},
    [AK_OP_sub] = {AK_SCALE_COMMON},

    [AK_OP_mul] = {AK_SCALE_PRODUCT},
    [AK_OP_real_div] = {AK_SCALE_QUOTIENT},

    [AK_OP_conv] = {AK_SCALE_SUM},
    [AK_OP_conv_transpose] = {AK_SCALE_SUM},
    [AK_OP_einsum] = {AK_SCALE_SUM},
    [AK_OP_linear] = {AK_SCALE_SUM},
    [AK_OP_matmul] = {AK_SCALE_SUM},
};

static bool is_static_float(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->kind == ANEKIT_TENSOR && anekit_type_count(type) > 0 &&
           (type->dtype == ANEKIT_FP16 || type->dtype == ANEKIT_FP32);
}

/* An omitted parameter counts: its default can be written out. */
static bool can_rewrite(const ak_node *node, const char *param) {
    const ak_value *value = ak_node_input(node, param);
    return value == NULL || value->is_constant;
}

/* Whether the node is one whose operands and constants this pass may touch. */
static bool is_suited(const ak_node *node, const ak_scale_role *role) {
    for (size_t i = 0; i < node->result_count; i++) {
        if (!is_static_float(node->results[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *operand = node->inputs[i].value;
        /* Sums of int8 codes have a range of their own, which a factor would take them out of. */
        bool is_quantized = role->kind == AK_SCALE_SUM && ak_made_by(operand, AK_OP_dequantize);
        if (ak_operand_takes_scale(node, role, i) && (!is_static_float(operand) || is_quantized)) {
            return false;
        }
    }
    for (size_t i = 0; i < AK_MAX_SCALED_PARAMS && role->params[i].name != NULL; i++) {
        if (!can_rewrite(node, role->params[i].name)) {
            return false;
        }
    }
    return role->kind != AK_SCALE_SUM || can_rewrite(node, "bias");
}

ak_scale_role ak_scale_role_of(const ak_node *node) {
    ak_scale_role role = roles[node->op->id];
    if (node->op->id == AK_OP_mul && node->inputs[0].value == node->inputs[1].value) {
        role = roles[AK_OP_square];
    } else if (node->op->id == AK_OP_pow) {
        const anekit_array *power = &node->inputs[1].value->array;
        if (power->data != NULL && anekit_type_count(&power->type) == 1) {
            role = (ak_scale_role){AK_SCALE_POWER, anekit_array_get(power, 0)};
        }
    }
    return role.kind != AK_SCALE_NONE && is_suited(node, &role) ? role : (ak_scale_role){0};
}

bool ak_operand_takes_scale(const ak_node *node, const ak_scale_role *role, size_t slot) {
    const ak_value *operand = node->inputs[slot].value;
    switch (role->kind) {
    case AK_SCALE_NONE:
        return false;
    case AK_SCALE_COMMON:
        return ak_dtype_is_float(operand->array.type.dtype);
    case AK_SCALE_PRODUCT:
    case AK_SCALE_QUOTIENT:
    case AK_SCALE_SUM:
        return slot < 2;
    default:
        return slot == 0 || (node->op->id == AK_OP_mul && slot == 1);
    }
}
