/* Type rules of slices, gathers and scatters. A scatter's updates have the shape that the
 * matching gather would give. */
#include "ir/axes.h"
#include "ir/rules/rules.h"
#include "ir/slice.h"

anekit_status ak_infer_slice(const ak_call *call, anekit_type *out_results) {
    ak_slice slice;
    AK_TRY(ak_slice_resolve(call, &slice));
    anekit_type result = {.dtype = ak_operand_type(call, "x")->dtype};
    for (int axis = 0; axis < slice.rank; axis++) {
        if (!slice.squeeze[axis]) {
            result.dims[result.rank++] = slice.count[axis];
        }
    }
    out_results[0] = result;
    return ANEKIT_OK;
}

/* Checks what is written to `part` of the target, whose type the result has. */
static anekit_status infer_update(const ak_call *call, const char *target, const char *update,
                                  const anekit_type *part, anekit_type *out_type) {
    *out_type = *ak_operand_type(call, target);
    AK_TRY(ak_expect_dtype_of(call, update, target));
    return ak_expect_shape(call, update, part->rank, part->dims);
}

anekit_status ak_infer_slice_update(const ak_call *call, anekit_type *out_results) {
    anekit_type part;
    AK_TRY(ak_infer_slice(call, &part));
    return infer_update(call, "x", "update", &part, out_results);
}

/* A kernel may put any element in place of one that is out of range, so there must be one. */
static anekit_status check_reachable(const ak_call *call, const char *source, int first, int end,
                                     const anekit_type *part) {
    for (int axis = first; axis < end && anekit_type_count(part) > 0; axis++) {
        AK_TRY(ak_expect_filled(call, source, axis));
    }
    return ANEKIT_OK;
}

/* The first `batch` axes pair each part of the source with its own indices. */
static anekit_status check_batch(const ak_call *call, const char *source, int64_t batch, int most) {
    const anekit_type *data = ak_operand_type(call, source);
    const anekit_type *indices = ak_operand_type(call, "indices");
    if (batch < 0 || batch > most) {
        return ak_invalid("'batch_dims' is %" PRId64 ", but must be from 0 to %d", batch, most);
    }
    for (int axis = 0; axis < batch; axis++) {
        if (!ak_dims_agree(data->dims[axis], indices->dims[axis])) {
            return ak_invalid("'%s' is %s and 'indices' is %s, which differ on batch axis %d",
                              source, AK_TYPE_TEXT(data), AK_TYPE_TEXT(indices), axis);
        }
    }
    return ANEKIT_OK;
}

static anekit_status slices_type(const ak_call *call, const char *source, int64_t batch,
                                 anekit_type *out_part) {
    const anekit_type *data = ak_operand_type(call, source);
    const anekit_type *indices = ak_operand_type(call, "indices");
    int axis = 0;
    AK_TRY(ak_axis_resolve(call, "axis", data->rank, &axis));
    AK_TRY(check_batch(call, source, batch, axis < indices->rank ? axis : indices->rank));
    *out_part = ak_tensor_type(data->dtype, axis, data->dims);
    AK_TRY(ak_append_dims(out_part, indices, (int)batch, indices->rank));
    AK_TRY(ak_append_dims(out_part, data, axis + 1, data->rank));
    return check_reachable(call, source, axis, axis + 1, out_part);
}

static anekit_status along_axis_type(const ak_call *call, const char *source,
                                     anekit_type *out_part) {
    anekit_type expected = *ak_operand_type(call, source);
    int axis = 0;
    AK_TRY(ak_axis_resolve(call, "axis", expected.rank, &axis));
    expected.dims[axis] = ANEKIT_UNKNOWN_DIM;
    AK_TRY(ak_expect_shape(call, "indices", expected.rank, expected.dims));
    *out_part = *ak_operand_type(call, "indices");
    out_part->dtype = expected.dtype;
    return check_reachable(call, source, axis, axis + 1, out_part);
}

static anekit_status coordinates_type(const ak_call *call, const char *source, int64_t batch,
                                      anekit_type *out_part) {
    AK_TRY(ak_expect_rank(call, "indices", 1, ANEKIT_MAX_RANK));
    const anekit_type *data = ak_operand_type(call, source);
    const anekit_type *indices = ak_operand_type(call, "indices");
    int outer = indices->rank - 1;
    AK_TRY(check_batch(call, source, batch, outer < data->rank ? outer : data->rank));
    int64_t depth = indices->dims[outer];
    if (!ak_dim_is_known(depth) || batch + depth > data->rank) {
        return ak_invalid("'indices' is %s, but its last axis must have a known size of at most %d",
                          AK_TYPE_TEXT(indices), data->rank - (int)batch);
    }
    *out_part = ak_tensor_type(data->dtype, outer, indices->dims);
    AK_TRY(ak_append_dims(out_part, data, (int)(batch + depth), data->rank));
    return check_reachable(call, source, (int)batch, (int)(batch + depth), out_part);
}

anekit_status ak_infer_gather(const ak_call *call, anekit_type *out_results) {
    return slices_type(call, "x", ak_call_int(call, "batch_dims"), out_results);
}

anekit_status ak_infer_gather_along_axis(const ak_call *call, anekit_type *out_results) {
    return along_axis_type(call, "x", out_results);
}

anekit_status ak_infer_gather_nd(const ak_call *call, anekit_type *out_results) {
    return coordinates_type(call, "x", ak_call_int(call, "batch_dims"), out_results);
}

anekit_status ak_infer_scatter(const ak_call *call, anekit_type *out_results) {
    anekit_type part;
    AK_TRY(slices_type(call, "data", 0, &part));
    return infer_update(call, "data", "updates", &part, out_results);
}

anekit_status ak_infer_scatter_along_axis(const ak_call *call, anekit_type *out_results) {
    anekit_type part;
    AK_TRY(along_axis_type(call, "data", &part));
    return infer_update(call, "data", "updates", &part, out_results);
}

anekit_status ak_infer_scatter_nd(const ak_call *call, anekit_type *out_results) {
    anekit_type part;
    AK_TRY(coordinates_type(call, "data", 0, &part));
    return infer_update(call, "data", "updates", &part, out_results);
}
