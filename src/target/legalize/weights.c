#include "target/legalize/weights.h"

#include <string.h>

#include "base/checked.h"
#include "ir/axes.h"
#include "ir/slice.h"
#include "target/legalize/constants.h"
#include "target/rules.h"

#define WHOLE_TENSOR (-1)

/* scale * (codes - zero_point) */
typedef struct affine {
    ak_value *codes;
    ak_value *scale;
    ak_value *zero_point; /* null for zero */
    int axis;             /* that the scales or zero points run along, or WHOLE_TENSOR */
} affine;

static int64_t count_of(const ak_value *value) {
    return anekit_type_count(ak_type_of(value));
}

static bool is_byte(const ak_value *value) {
    return ak_type_of(value)->dtype == ANEKIT_INT8 || ak_type_of(value)->dtype == ANEKIT_UINT8;
}

/* Reads `constexpr_affine_dequantize`, or `dequantize` of a constant. */
static bool read_affine(const ak_node *node, affine *out) {
    *out = (affine){node->inputs[0].value, ak_node_input(node, "scale"),
                    ak_node_input(node, "zero_point"), WHOLE_TENSOR};
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (!node->inputs[slot].value->is_constant) {
            return false;
        }
    }
    int rank = ak_type_of(out->codes)->rank;
    bool is_uniform = count_of(out->scale) == 1 && count_of(out->zero_point) == 1;
    return rank > 0 && is_byte(out->codes) &&
           (is_uniform || ak_axis_resolve(&(ak_call){node}, "axis", rank, &out->axis) == ANEKIT_OK);
}

/* One number, or one for each index of an axis, as a vector of `length`. */
static ak_value *as_vector(anekit_builder *builder, const ak_value *values, anekit_dtype dtype,
                           int64_t length) {
    anekit_type type = ak_tensor_type(dtype, AK_DIMS(length));
    if (values != NULL && values->array.data == NULL) {
        return ak_builder_shared(builder, &type, NULL, NULL);
    }
    ak_value *vector = ak_builder_blank(builder, &type);
    bool is_zero =
        values == NULL || (count_of(values) == 1 && anekit_array_get(&values->array, 0) == 0);
    for (int64_t i = 0; vector != NULL && !is_zero && i < length; i++) {
        double number = anekit_array_get(&values->array, count_of(values) == 1 ? 0 : i);
        anekit_array_set(&vector->array, i, number);
    }
    return vector;
}

static ak_value *emit_affine(anekit_builder *builder, const affine *weight, anekit_dtype dtype) {
    const anekit_type *codes = ak_type_of(weight->codes);
    bool is_uniform = weight->axis == WHOLE_TENSOR;
    int64_t length = is_uniform ? 1 : codes->dims[weight->axis];
    anekit_dtype zero_type =
        weight->zero_point ? ak_type_of(weight->zero_point)->dtype : codes->dtype;
    ak_value *scale = as_vector(builder, weight->scale, dtype, length);
    ak_value *zero_point = as_vector(builder, weight->zero_point, zero_type, length);
    if (is_uniform) {
        scale = ak_constant_retype(builder, scale, &(anekit_type){.dtype = dtype});
        zero_point = ak_constant_retype(builder, zero_point, &(anekit_type){.dtype = zero_type});
    }
    ak_value *axis = anekit_builder_int(builder, is_uniform ? 0 : weight->axis);
    return ak_emit(builder, AK_OP_constexpr_affine_dequantize,
                   ANEKIT_ARGS({"quantized_data", weight->codes}, {"zero_point", zero_point},
                               {"scale", scale}, {"axis", axis}));
}

static bool axis_after_transpose(const ak_node *node, int *axis) {
    int perm[ANEKIT_MAX_RANK];
    if (ak_perm_resolve(&(ak_call){node}, perm) != ANEKIT_OK) {
        return false;
    }
    int position = 0;
    while (perm[position] != *axis) {
        position++;
    }
    *axis = position;
    return true;
}

static ak_value *slice_vector(anekit_builder *builder, ak_value *values, int64_t begin,
                              int64_t count) {
    if (count_of(values) == 1) {
        return values;
    }
    anekit_type flat = ak_tensor_type(ak_type_of(values)->dtype, AK_DIMS(count_of(values)));
    values = ak_constant_retype(builder, values, &flat);
    return ak_constant_of(builder, ak_emit_slice(builder, values, 0, begin, count));
}

/* Moves the scales as `node` moves the codes. */
static bool move_scales(anekit_builder *builder, const ak_node *node, affine *weight) {
    ak_op_id op = node->op->id;
    if (op != AK_OP_reshape && op != AK_OP_transpose && op != AK_OP_slice_by_size) {
        return false;
    }
    if (weight->axis == WHOLE_TENSOR) {
        return true;
    }
    if (op == AK_OP_reshape) {
        return ak_axis_after_reshape(ak_type_of(weight->codes), ak_type_of(node->results[0]),
                                     &weight->axis);
    }
    if (op == AK_OP_transpose) {
        return axis_after_transpose(node, &weight->axis);
    }
    ak_slice slice;
    if (ak_slice_resolve(&(ak_call){node}, &slice) != ANEKIT_OK || !slice.is_resolved) {
        return false;
    }
    int64_t begin = slice.begin[weight->axis];
    int64_t count = slice.count[weight->axis];
    weight->scale = slice_vector(builder, weight->scale, begin, count);
    weight->zero_point = slice_vector(builder, weight->zero_point, begin, count);
    return true;
}

static ak_value *follow_affine(anekit_builder *builder, const ak_node *node, affine weight) {
    const ak_value *result = node->results[0];
    if (!ak_value_is_real(result) || result->array.type.rank == 0) {
        return NULL;
    }
    if (node->op->id != AK_OP_cast) {
        if (!move_scales(builder, node, &weight)) {
            return NULL;
        }
        ak_args args = ak_args_of(node);
        ak_args_set(&args, "x", weight.codes);
        weight.codes = ak_constant_of(builder, ak_emit_args(builder, node->op->id, &args));
    }
    return emit_affine(builder, &weight, result->array.type.dtype);
}

/* Gives an operand the axes of size 1 that `after` has and `before` lacks. False if they differ in
 * any other way. The operand may have further axes at its end. */
static bool insert_same_axes(const anekit_type *before, const anekit_type *after,
                             anekit_type *operand) {
    anekit_type grown = *operand;
    grown.rank += after->rank - before->rank;
    if (after->rank < before->rank || grown.rank > ANEKIT_MAX_RANK) {
        return false;
    }
    int from = 0;
    for (int to = 0; to < grown.rank; to++) {
        bool is_old =
            to >= after->rank || (from < before->rank && before->dims[from] == after->dims[to]);
        if (to == after->rank && from != before->rank) {
            return false;
        }
        grown.dims[to] = is_old ? operand->dims[from++] : 1;
    }
    bool is_complete = from == operand->rank;
    *operand = grown;
    return is_complete;
}

/* A palette, a sparse weight or block scales, as a `linear` or a 1-D conv becomes a 2-D conv. */
static ak_value *follow_reshape(anekit_builder *builder, const ak_node *weight,
                                const anekit_type *after) {
    const anekit_type *before = ak_type_of(weight->results[0]);
    ak_args args = ak_args_of(weight);
    if (ak_node_is_packed(weight)) {
        anekit_dtype dtype = ak_type_of(ak_args_get(&args, "shape"))->dtype;
        ak_value *shape = anekit_builder_ints(builder, after->dims, after->rank);
        ak_args_set(&args, "shape", as_vector(builder, shape, dtype, after->rank));
        return ak_emit_args(builder, weight->op->id, &args);
    }
    if (before->rank < 2 || ak_node_input(weight, "vector_axis") != NULL) {
        return NULL;
    }
    for (size_t i = 0; i < args.count; i++) {
        anekit_type type = *ak_type_of(args.items[i].value);
        if (type.rank >= before->rank) {
            if (!insert_same_axes(before, after, &type)) {
                return NULL;
            }
            args.items[i].value = ak_constant_retype(builder, args.items[i].value, &type);
        }
    }
    return ak_emit_args(builder, weight->op->id, &args);
}

static ak_value *follow_narrowing(anekit_builder *builder, const ak_node *weight) {
    ak_args args = ak_args_of(weight);
    for (size_t i = 0; i < args.count; i++) {
        ak_value *operand = args.items[i].value;
        if (ak_value_is_real(operand)) {
            args.items[i].value =
                ak_constant_of(builder, ak_emit_cast(builder, operand, ANEKIT_FP16));
        }
    }
    return ak_emit_args(builder, weight->op->id, &args);
}

static bool can_stay_compressed(const ak_node *weight) {
    ak_op_id op = weight->op->id;
    return op == AK_OP_constexpr_lut_to_dense || op == AK_OP_constexpr_sparse_to_dense ||
           op == AK_OP_constexpr_blockwise_shift_scale;
}

ak_value *ak_weight_follow(anekit_builder *builder, const ak_node *node) {
    const anekit_type *type = ak_type_of(node->results[0]);
    affine codes;
    if (node->op->id == AK_OP_dequantize) {
        return read_affine(node, &codes) ? emit_affine(builder, &codes, type->dtype) : NULL;
    }
    const ak_value *x = ak_node_input(node, "x");
    const ak_node *weight = x != NULL ? x->producer : NULL;
    if (weight == NULL || !ak_value_is_real(x)) {
        return NULL;
    }
    if (weight->op->id == AK_OP_constexpr_affine_dequantize) {
        return read_affine(weight, &codes) ? follow_affine(builder, node, codes) : NULL;
    }
    if (!can_stay_compressed(weight)) {
        return NULL;
    }
    if (node->op->id == AK_OP_cast && type->dtype == ANEKIT_FP16) {
        return follow_narrowing(builder, weight);
    }
    return node->op->id == AK_OP_reshape ? follow_reshape(builder, weight, type) : NULL;
}

ak_value *ak_weight_from_blocks(ak_pass *pass, const ak_node *node) {
    if (node->op->id != AK_OP_constexpr_blockwise_shift_scale) {
        return NULL;
    }
    affine weight = {ak_pass_input(pass, node, "data"), ak_pass_input(pass, node, "scale"),
                     ak_pass_input(pass, node, "offset"), WHOLE_TENSOR};
    const anekit_type *codes = ak_type_of(weight.codes);
    if (codes->rank == 0 || !is_byte(weight.codes) ||
        (weight.zero_point != NULL && ak_type_of(weight.zero_point)->dtype != codes->dtype)) {
        return NULL;
    }
    int64_t scales = count_of(weight.scale);
    for (int axis = 0; scales > 1 && axis < codes->rank; axis++) {
        if (ak_type_of(weight.scale)->dims[axis] == scales && codes->dims[axis] == scales) {
            weight.axis = axis;
        }
    }
    if (scales > 1 && weight.axis == WHOLE_TENSOR) {
        return NULL;
    }
    return emit_affine(pass->builder, &weight, ak_type_of(node->results[0])->dtype);
}

static anekit_dtype index_type(int64_t entries) {
    static const anekit_dtype types[] = {ANEKIT_UINT1, ANEKIT_UINT2, ANEKIT_UINT3, ANEKIT_UINT4,
                                         ANEKIT_UINT6};
    for (size_t i = 0; i < AK_COUNT_OF(types); i++) {
        if (entries == (int64_t)1 << anekit_dtype_bits(types[i])) {
            return types[i];
        }
    }
    return ANEKIT_UINT8;
}

/* Both forms store the same stream of bits. */
static ak_value *unpack(anekit_builder *builder, const ak_node *node, ak_args args) {
    anekit_type bits = node->results[0]->array.type;
    const char *stream = "mask";
    bits.dtype = ANEKIT_UINT1;
    if (node->op->id == AK_OP_constexpr_lut_to_dense) {
        ak_value *lut = ak_args_get(&args, "lut");
        anekit_type table = {.dtype = ak_type_of(lut)->dtype, .rank = bits.rank + 2};
        for (int axis = 0; axis < table.rank; axis++) {
            table.dims[axis] = axis == bits.rank ? count_of(lut) : 1;
        }
        ak_args_set(&args, "lut", ak_constant_retype(builder, lut, &table));
        stream = "indices";
        bits.dtype = index_type(count_of(lut));
    }
    ak_args_set(&args, stream, ak_constant_retype(builder, ak_args_get(&args, stream), &bits));
    ak_args_set(&args, "shape", NULL);
    return ak_emit_args(builder, node->op->id, &args);
}

const ak_node *ak_weight_copy_unpacked(ak_rewriter *rewriter, const ak_node *node) {
    bool can_unpack = ak_op_is_constexpr(node->op) && ak_node_is_packed(node) &&
                      ak_builder_graph(rewriter->builder)->opset >= AK_IOS18 &&
                      node->results[0]->array.type.rank + 2 <= ANEKIT_MAX_RANK;
    if (!can_unpack) {
        return ak_rewrite_copy(rewriter, node);
    }
    ak_args args = ak_rewrite_args(rewriter, node);
    ak_value *unpacked = unpack(rewriter->builder, node, args);
    ak_rewrite_bind(rewriter, node->results[0], unpacked);
    return unpacked != NULL ? unpacked->producer : NULL;
}

/* Rule O7 wants a vector of scales along axis 0, and rule O8 long blocks. */
static ak_value *conv_weight(ak_pass *pass, ak_value *value) {
    const ak_node *node = value->producer;
    affine weight;
    if (node->op->id == AK_OP_constexpr_affine_dequantize && read_affine(node, &weight) &&
        weight.axis <= 0) {
        weight.axis = 0;
        return emit_affine(pass->builder, &weight, ANEKIT_FP16);
    }
    bool is_kept = can_stay_compressed(node) && ak_node_error(node, pass->chip) == NULL &&
                   ak_node_breaks(node, pass->chip, AK_RULE_O8) == AK_CLEAR;
    return is_kept ? value : ak_constant_of(pass->builder, value);
}

static ak_value *prepared_operand(ak_pass *pass, const ak_node *node, const ak_input *input) {
    ak_value *operand = ak_rewrite_value(pass->rewriter, input->value);
    if (operand == NULL || operand->is_constant || !ak_value_is_fixed(operand)) {
        return operand;
    }
    if (node->op->id != AK_OP_conv || strcmp(node->op->params[input->param].name, "weight") != 0) {
        return ak_constant_of(pass->builder, operand);
    }
    ak_value **prepared = &pass->notes[input->value->id];
    if (*prepared == NULL) {
        *prepared = conv_weight(pass, operand);
        ak_builder_name(pass->builder, *prepared, input->value->name);
    }
    return *prepared;
}

/* Only the weight of a conv stays compressed on the ANE. */
ak_value *ak_prepare_weights(ak_pass *pass, const ak_node *node) {
    if (ak_op_is_constexpr(node->op) || node->result_count != 1 || !ak_node_is_lowered(node) ||
        !ak_op_is_wanted(node, pass->chip)) {
        return NULL;
    }
    return ak_pass_replace_operands(pass, node, prepared_operand);
}
