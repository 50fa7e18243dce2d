/* Type rules of the ops that keep the shape of `x` or broadcast their operands. */
#include "ir/axes.h"
#include "ir/rules/rules.h"

anekit_status ak_infer_same(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "x");
    return ANEKIT_OK;
}

anekit_status ak_infer_cast(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "x");
    out_results[0].dtype = ak_named_dtype(call, "dtype");
    return ANEKIT_OK;
}

static anekit_status broadcast_pair(const ak_call *call, const char *first, const char *second,
                                    anekit_type *out_type) {
    const anekit_type *a = ak_operand_type(call, first);
    const anekit_type *b = ak_operand_type(call, second);
    AK_TRY(ak_expect_dtype_of(call, second, first));
    if (!ak_broadcast(a, b, out_type)) {
        return ak_invalid("'%s' is %s and '%s' is %s, which do not broadcast", first,
                          AK_TYPE_TEXT(a), second, AK_TYPE_TEXT(b));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_binary(const ak_call *call, anekit_type *out_results) {
    return broadcast_pair(call, "x", "y", out_results);
}

anekit_status ak_infer_compare(const ak_call *call, anekit_type *out_results) {
    AK_TRY(broadcast_pair(call, "x", "y", out_results));
    out_results[0].dtype = ANEKIT_BOOL;
    return ANEKIT_OK;
}

anekit_status ak_infer_select(const ak_call *call, anekit_type *out_results) {
    const anekit_type *condition = ak_operand_type(call, "cond");
    anekit_type values;
    AK_TRY(broadcast_pair(call, "a", "b", &values));
    if (!ak_broadcast(&values, condition, out_results)) {
        return ak_invalid("'cond' is %s, which does not broadcast with the %s of 'a' and 'b'",
                          AK_TYPE_TEXT(condition), AK_TYPE_TEXT(&values));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_along_axis(const ak_call *call, anekit_type *out_results) {
    int axis = 0;
    out_results[0] = *ak_operand_type(call, "x");
    return ak_axis_resolve(call, "axis", out_results[0].rank, &axis);
}

/* Every parameter after `x`, but for the scalars, has one element for each channel. */
anekit_status ak_infer_per_channel(const ak_call *call, anekit_type *out_results) {
    const ak_op *op = call->node->op;
    AK_TRY(ak_expect_rank(call, "x", op->id == AK_OP_instance_norm ? 3 : 2, ANEKIT_MAX_RANK));
    out_results[0] = *ak_operand_type(call, "x");
    for (int i = 1; i < op->param_count; i++) {
        if ((op->params[i].flags & AK_SCALAR) == 0) {
            AK_TRY(ak_expect_vector(call, op->params[i].name, out_results[0].dims[1]));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_spatial_norm(const ak_call *call, anekit_type *out_results) {
    if (call->node->op->id == AK_OP_local_response_norm) {
        int64_t size = 0;
        AK_TRY(ak_read_positive(call, "size", &size));
    }
    AK_TRY(ak_expect_rank(call, "x", 3, ANEKIT_MAX_RANK));
    return ak_infer_same(call, out_results);
}

anekit_status ak_infer_layer_norm(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    unsigned mask = 0;
    AK_TRY(ak_reduce_axes(call, &mask));
    int64_t dims[ANEKIT_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if ((mask & (1U << axis)) != 0) {
            dims[rank++] = x->dims[axis];
        }
    }
    AK_TRY(ak_expect_shape(call, "gamma", rank, dims));
    AK_TRY(ak_expect_shape(call, "beta", rank, dims));
    return ak_infer_same(call, out_results);
}

anekit_status ak_infer_band_part(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_rank(call, "x", 2, ANEKIT_MAX_RANK));
    return ak_infer_same(call, out_results);
}
