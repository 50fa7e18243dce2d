/* Type rules of quantization and of compressed constants. They read no weights, so whether a mask
 * has as many ones as there are values is for the kernel to check. */
#include "ir/axes.h"
#include "ir/rules/rules.h"

static anekit_type with_dtype_of(const ak_call *call, const char *shaped, const char *typed) {
    anekit_type type = *ak_operand_type(call, shaped);
    type.dtype = ak_operand_type(call, typed)->dtype;
    return type;
}

/* The scale and the zero point are each a scalar, or a vector along `axis`. */
static anekit_status check_affine(const ak_call *call, const char *data_param) {
    static const char *const params[] = {"scale", "zero_point"};
    const anekit_type *data = ak_operand_type(call, data_param);
    bool has_axis = ak_call_operand(call, "axis") != NULL;
    int axis = 0;
    if (has_axis) {
        AK_TRY(ak_axis_resolve(call, "axis", data->rank, &axis));
    }
    for (size_t i = 0; i < AK_COUNT_OF(params); i++) {
        const anekit_type *type = ak_operand_type(call, params[i]);
        if (type == NULL || type->rank == 0) {
            continue;
        }
        if (!has_axis) {
            return ak_invalid("'%s' is %s, which needs an 'axis'", params[i], AK_TYPE_TEXT(type));
        }
        AK_TRY(ak_expect_vector(call, params[i], data->dims[axis]));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_quantize(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "input");
    out_results[0].dtype = ak_named_dtype(call, "output_dtype");
    const anekit_type *zero_point = ak_operand_type(call, "zero_point");
    if (zero_point != NULL && zero_point->dtype != out_results[0].dtype) {
        return ak_invalid("'zero_point' is %s, but 'output_dtype' is %s",
                          anekit_dtype_name(zero_point->dtype),
                          anekit_dtype_name(out_results[0].dtype));
    }
    return check_affine(call, "input");
}

anekit_status ak_infer_dequantize(const ak_call *call, anekit_type *out_results) {
    out_results[0] = with_dtype_of(call, "input", "scale");
    AK_TRY(ak_expect_dtype_of(call, "zero_point", "input"));
    return check_affine(call, "input");
}

anekit_status ak_infer_affine_dequantize(const ak_call *call, anekit_type *out_results) {
    out_results[0] = with_dtype_of(call, "quantized_data", "scale");
    return check_affine(call, "quantized_data");
}

anekit_status ak_infer_constexpr_cast(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "source_val");
    out_results[0].dtype = ak_named_dtype(call, "output_dtype");
    return ANEKIT_OK;
}

static anekit_status expect_dtype(const ak_call *call, const char *param, anekit_dtype dtype) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type->dtype != dtype) {
        return ak_invalid("'%s' is %s, but must hold %s", param, AK_TYPE_TEXT(type),
                          anekit_dtype_name(dtype));
    }
    return ANEKIT_OK;
}

/* The leading axes of `table` cut `data` into equal blocks, and `extra` more axes follow. */
static anekit_status check_blocks(const ak_call *call, const char *data_param,
                                  const char *table_param, int extra) {
    anekit_type data = *ak_operand_type(call, data_param);
    const anekit_type *table = ak_operand_type(call, table_param);
    AK_TRY(ak_expect_rank(call, table_param, data.rank + extra, data.rank + extra));
    for (int axis = 0; axis < table->rank; axis++) {
        AK_TRY(ak_expect_filled(call, table_param, axis));
    }
    for (int axis = 0; axis < data.rank; axis++) {
        AK_TRY(ak_divide_dim(&data, axis, table->dims[axis], table_param));
    }
    return ANEKIT_OK;
}

static anekit_status check_shift_scale(const ak_call *call, const char *data_param) {
    const anekit_type *scale = ak_operand_type(call, "scale");
    AK_TRY(check_blocks(call, data_param, "scale", 0));
    return ak_expect_shape(call, "offset", scale->rank, scale->dims);
}

static anekit_status check_sparse(const ak_call *call, const char *mask, const char *values) {
    AK_TRY(expect_dtype(call, mask, ANEKIT_UINT1));
    return ak_expect_rank(call, values, 1, 1);
}

anekit_status ak_infer_blockwise(const ak_call *call, anekit_type *out_results) {
    out_results[0] = with_dtype_of(call, "data", "scale");
    return check_shift_scale(call, "data");
}

anekit_status ak_infer_sparse_blockwise(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "data_mask");
    out_results[1] = with_dtype_of(call, "nonzero_data", "scale");
    AK_TRY(check_sparse(call, "data_mask", "nonzero_data"));
    return check_shift_scale(call, "data_mask");
}

/* The ios16 forms: `stream` has `bits` for each element of `shape`, and `values` is a vector. */
static anekit_status infer_packed(const ak_call *call, const char *stream, int bits,
                                  const char *values, anekit_type *out_type) {
    AK_TRY(ak_expect_rank(call, values, 1, 1));
    AK_TRY(ak_read_shape(call, "shape", ak_operand_type(call, values)->dtype, out_type));
    AK_TRY(ak_type_validate(out_type));
    AK_TRY(expect_dtype(call, stream, ANEKIT_UINT8));
    return ak_expect_vector(call, stream, ak_ceil_div(anekit_type_count(out_type) * bits, 8));
}

static anekit_status check_unpacked_opset(const ak_call *call) {
    if (call->node->opset < AK_IOS18) {
        return ak_invalid("'shape' is missing; the form without it needs opset ios18");
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_sparse_to_dense(const ak_call *call, anekit_type *out_results) {
    if (ak_node_is_packed(call->node)) {
        return infer_packed(call, "mask", 1, "nonzero_data", out_results);
    }
    out_results[0] = with_dtype_of(call, "mask", "nonzero_data");
    AK_TRY(check_unpacked_opset(call));
    return check_sparse(call, "mask", "nonzero_data");
}

static anekit_status infer_packed_palette(const ak_call *call, anekit_type *out_type) {
    static const int widths[] = {1, 2, 4, 6, 8};
    if (ak_call_operand(call, "vector_axis") != NULL) {
        return ak_invalid("'vector_axis' does not go with 'shape'");
    }
    int64_t entries = ak_operand_length(call, "lut");
    for (size_t i = 0; i < AK_COUNT_OF(widths); i++) {
        if (entries == (int64_t)1 << widths[i]) {
            return infer_packed(call, "indices", widths[i], "lut", out_type);
        }
    }
    return ak_invalid("'lut' has %" PRId64 " entries, but must have 2, 4, 16, 64 or 256", entries);
}

/* The ios18 form. Widens `*shaped`, the type of the operand `dense`, by the table's vectors. */
static anekit_status expand_palette(const ak_call *call, const char *dense, const char *indices,
                                    anekit_type *shaped) {
    AK_TRY(check_blocks(call, dense, "lut", 2));
    const anekit_type *lut = ak_operand_type(call, "lut");
    anekit_dtype dtype = ak_operand_type(call, indices)->dtype;
    int64_t entries = lut->dims[lut->rank - 2];
    int64_t width = lut->dims[lut->rank - 1];
    if (ak_dtype_is_signed(dtype) || entries - 1 != ak_dtype_max(dtype)) {
        return ak_invalid("'lut' has %" PRId64 " entries, which do not match the %s of '%s'",
                          entries, anekit_dtype_name(dtype), indices);
    }
    if (ak_call_operand(call, "vector_axis") == NULL) {
        return width == 1 ? ANEKIT_OK
                          : ak_invalid("'lut' holds vectors of %" PRId64 ", which needs a "
                                       "'vector_axis'",
                                       width);
    }
    int axis = 0;
    AK_TRY(ak_axis_resolve(call, "vector_axis", shaped->rank, &axis));
    shaped->dims[axis] = ak_dim_mul(shaped->dims[axis], width);
    return ANEKIT_OK;
}

anekit_status ak_infer_lut_to_dense(const ak_call *call, anekit_type *out_results) {
    if (ak_node_is_packed(call->node)) {
        return infer_packed_palette(call, out_results);
    }
    out_results[0] = with_dtype_of(call, "indices", "lut");
    AK_TRY(check_unpacked_opset(call));
    return expand_palette(call, "indices", "indices", out_results);
}

anekit_status ak_infer_lut_to_sparse(const ak_call *call, anekit_type *out_results) {
    const anekit_type *lut = ak_operand_type(call, "lut");
    out_results[0] = *ak_operand_type(call, "indices_mask");
    out_results[1] = with_dtype_of(call, "indices_nonzero_data", "lut");
    AK_TRY(check_sparse(call, "indices_mask", "indices_nonzero_data"));
    AK_TRY(expand_palette(call, "indices_mask", "indices_nonzero_data", &out_results[0]));
    out_results[1].dims[0] = ak_dim_mul(out_results[1].dims[0], lut->dims[lut->rank - 1]);
    return ANEKIT_OK;
}
