/* Type rules of the ops that make a tensor from sizes and scalars. */
#include <math.h>

#include "ir/axes.h"
#include "ir/rules/rules.h"
#include "ir/shape_values.h"

static anekit_dtype dtype_or(const ak_call *call, const char *param, anekit_dtype fallback) {
    const anekit_type *type = ak_operand_type(call, param);
    return type == NULL ? fallback : type->dtype;
}

anekit_status ak_infer_fill(const ak_call *call, anekit_type *out_results) {
    return ak_read_shape(call, "shape", dtype_or(call, "value", ANEKIT_FP32), out_results);
}

anekit_status ak_infer_fill_like(const ak_call *call, anekit_type *out_results) {
    out_results[0] = *ak_operand_type(call, "ref_tensor");
    out_results[0].dtype = dtype_or(call, "value", ANEKIT_FP32);
    return ANEKIT_OK;
}

anekit_status ak_infer_shape(const ak_call *call, anekit_type *out_results) {
    int64_t rank = ak_operand_type(call, "x")->rank;
    out_results[0] = ak_tensor_type(ANEKIT_INT32, 1, &rank);
    return ANEKIT_OK;
}

anekit_status ak_infer_one_hot(const ak_call *call, anekit_type *out_results) {
    int64_t depth = 0;
    int axis = 0;
    out_results[0] = *ak_operand_type(call, "indices");
    out_results[0].dtype = dtype_or(call, "on_value", dtype_or(call, "off_value", ANEKIT_INT32));
    AK_TRY(ak_expect_dtype_of(call, "off_value", "on_value"));
    AK_TRY(ak_read_sizes(call, "one_hot_vector_size", 1, 0, &depth));
    AK_TRY(ak_axis_resolve(call, "axis", out_results[0].rank + 1, &axis));
    return ak_insert_dim(out_results, axis, depth);
}

/* False until the value is known. */
static bool read_scalar(const ak_call *call, const char *param, double *out_value) {
    const anekit_array *operand = ak_call_operand(call, param);
    int64_t element = 0;
    bool is_known = operand->data != NULL || ak_call_element(call, param, 0, &element);
    *out_value = operand->data != NULL ? anekit_array_get(operand, 0) : (double)element;
    return is_known;
}

anekit_status ak_infer_range(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_dtype_of(call, "end", "start"));
    AK_TRY(ak_expect_dtype_of(call, "step", "start"));
    int64_t length = ANEKIT_UNKNOWN_DIM;
    double start = 0;
    double end = 0;
    double step = 0;
    if (read_scalar(call, "start", &start) && read_scalar(call, "end", &end) &&
        read_scalar(call, "step", &step)) {
        if (step == 0 || !isfinite((end - start) / step)) {
            return ak_invalid("'start' %g, 'end' %g and 'step' %g give no finite range", start, end,
                              step);
        }
        length = (int64_t)fmin(fmax(ceil((end - start) / step), 0), (double)AK_HUGE_DIM);
    }
    out_results[0] = ak_tensor_type(ak_operand_type(call, "start")->dtype, 1, &length);
    return ANEKIT_OK;
}
