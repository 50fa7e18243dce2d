/* Type rules of the ops that reduce, sort or search. */
#include "ir/axes.h"
#include "ir/rules/rules.h"

anekit_status ak_infer_reduce(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    bool keep_dims = ak_call_bool(call, "keep_dims");
    unsigned mask = 0;
    AK_TRY(ak_reduce_axes(call, &mask));
    anekit_type result = {.dtype = x->dtype};
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_reduced = (mask & (1U << axis)) != 0;
        if (!is_reduced || keep_dims) {
            result.dims[result.rank++] = is_reduced ? 1 : x->dims[axis];
        }
    }
    out_results[0] = result;
    return ANEKIT_OK;
}

/* Finds the axis that the op picks positions from, and the dtype that must hold each of them. */
static anekit_status read_index_axis(const ak_call *call, const char *dtype_param, int *out_axis,
                                     anekit_dtype *out_dtype) {
    const anekit_type *x = ak_operand_type(call, "x");
    AK_TRY(ak_axis_resolve(call, "axis", x->rank, out_axis));
    *out_dtype = ak_named_dtype(call, dtype_param);
    if (x->dims[*out_axis] - 1 > ak_dtype_max(*out_dtype)) {
        return ak_invalid("'%s' is %s, which cannot index an axis of size %" PRId64, dtype_param,
                          anekit_dtype_name(*out_dtype), x->dims[*out_axis]);
    }
    return ak_expect_filled(call, "x", *out_axis);
}

anekit_status ak_infer_reduce_arg(const ak_call *call, anekit_type *out_results) {
    int axis = 0;
    AK_TRY(ak_infer_reduce(call, out_results));
    return read_index_axis(call, "output_dtype", &axis, &out_results[0].dtype);
}

anekit_status ak_infer_argsort(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_infer_along_axis(call, out_results));
    out_results[0].dtype = ANEKIT_INT32;
    return ANEKIT_OK;
}

anekit_status ak_infer_topk(const ak_call *call, anekit_type *out_results) {
    anekit_type result = *ak_operand_type(call, "x");
    anekit_dtype index_dtype = ANEKIT_INT32;
    int axis = 0;
    int64_t k = 0;
    AK_TRY(read_index_axis(call, "output_indices_dtype", &axis, &index_dtype));
    AK_TRY(ak_read_positive(call, "k", &k));
    if (ak_dim_is_known(result.dims[axis]) && k > result.dims[axis]) {
        return ak_invalid("'k' is %" PRId64 ", but axis %d has size %" PRId64, k, axis,
                          result.dims[axis]);
    }
    result.dims[axis] = k;
    out_results[0] = result;
    if (ak_call_bool(call, "return_indices")) {
        out_results[1] = result;
        out_results[1].dtype = index_dtype;
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_non_zero(const ak_call *call, anekit_type *out_results) {
    const anekit_array *x = ak_call_operand(call, "x");
    int64_t count = anekit_type_count(&x->type);
    int64_t found = x->data == NULL && count != 0 ? ANEKIT_UNKNOWN_DIM : 0;
    for (int64_t i = 0; x->data != NULL && i < count; i++) {
        found += anekit_array_get(x, i) != 0;
    }
    out_results[0] = ak_tensor_type(ANEKIT_INT32, 2, (const int64_t[]){found, x->type.rank});
    return ANEKIT_OK;
}

anekit_status ak_infer_classify(const ak_call *call, anekit_type *out_results) {
    const anekit_type *classes = ak_operand_type(call, "classes");
    bool is_list = classes->kind == ANEKIT_LIST;
    bool has_labels = classes->dtype == ANEKIT_STRING || ak_dtype_is_integer(classes->dtype);
    int64_t count = is_list ? classes->length : anekit_type_count(classes);
    if (!has_labels || classes->rank != (is_list ? 0 : 1) || count < 1) {
        return ak_invalid("'classes' is %s, but must list one or more strings or integers",
                          AK_TYPE_TEXT(classes));
    }
    if (ak_type_is_static(ak_operand_type(call, "probabilities"))) {
        AK_TRY(ak_expect_length(call, "probabilities", count));
    }
    out_results[0] = (anekit_type){.dtype = classes->dtype};
    out_results[1] = ak_tensor_type(ANEKIT_FP64, 1, &count);
    out_results[1].kind = ANEKIT_DICT;
    out_results[1].key_dtype = classes->dtype;
    return ANEKIT_OK;
}
