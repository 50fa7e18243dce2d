/* Type rules of the ops that change a shape and leave the elements in order. */
#include "ir/axes.h"
#include "ir/rules/rules.h"
#include "ir/shape_values.h"

static anekit_status check_same_count(const anekit_type *x, const anekit_type *result) {
    if (!ak_dims_agree(ak_dim_product(x, 0, x->rank), ak_dim_product(result, 0, result->rank))) {
        return ak_invalid("'x' is %s, which cannot be reshaped to %s", AK_TYPE_TEXT(x),
                          AK_TYPE_TEXT(result));
    }
    return ANEKIT_OK;
}

/* Reads `shape` as it stands, with a 1 in place of the -1, whose axis is -1 if there is none. */
static anekit_status read_target(const ak_call *call, anekit_type *target, int *out_free_axis) {
    *out_free_axis = -1;
    for (int64_t i = 0; i < ak_operand_length(call, "shape"); i++) {
        int64_t size = ANEKIT_UNKNOWN_DIM;
        if (ak_call_element(call, "shape", i, &size) && size < 0) {
            if (size < -1 || *out_free_axis >= 0) {
                return ak_invalid("'shape' holds %" PRId64 " at position %" PRId64
                                  ", but may have no negative size other than one -1",
                                  size, i);
            }
            *out_free_axis = target->rank;
            size = 1;
        }
        AK_TRY(ak_insert_dim(target, target->rank, size));
    }
    return ANEKIT_OK;
}

/* Each 0 in the target copies the size of `x` that lines up with it from the right. Those axes
 * cancel, so they are set to 1 in both `source` and `target`, even where their size is unknown. */
static void copy_sizes(anekit_type *source, anekit_type *target, anekit_type *result) {
    for (int axis = 0; axis < target->rank; axis++) {
        int match = axis + source->rank - target->rank;
        if (target->dims[axis] != 0) {
            continue;
        }
        target->dims[axis] = 1;
        result->dims[axis] = 1;
        if (match >= 0) {
            result->dims[axis] = source->dims[match];
            source->dims[match] = 1;
        }
    }
}

anekit_status ak_infer_reshape(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    anekit_type literal = {.dtype = x->dtype};
    int free_axis = -1;
    AK_TRY(read_target(call, &literal, &free_axis));
    bool has_zero = false;
    for (int axis = 0; axis < literal.rank; axis++) {
        has_zero = has_zero || literal.dims[axis] == 0;
    }

    anekit_type source = *x;
    anekit_type target = literal;
    out_results[0] = literal;
    copy_sizes(&source, &target, out_results);
    /* Sizes computed from an empty tensor hold a 0 that means itself. */
    if (has_zero && anekit_type_count(x) == 0 && anekit_type_count(out_results) != 0) {
        out_results[0] = literal;
        return ANEKIT_OK;
    }
    if (has_zero && call->node->opset < AK_IOS17 && x->rank != literal.rank &&
        anekit_type_count(x) != 0) {
        return ak_invalid("before ios17 a 0 in 'shape' needs the rank of 'x', which is %d, not %d",
                          x->rank, literal.rank);
    }
    if (free_axis >= 0) {
        int64_t count = ak_dim_product(&source, 0, source.rank);
        int64_t others = ak_dim_product(&target, 0, target.rank);
        bool is_solved = ak_dim_is_known(count) && others > 0;
        if (is_solved && count % others != 0) {
            return ak_invalid("'x' is %s, whose size is no multiple of the %" PRId64
                              " that 'shape' has beside its -1",
                              AK_TYPE_TEXT(x), others);
        }
        out_results[0].dims[free_axis] = is_solved ? count / others : ANEKIT_UNKNOWN_DIM;
    }
    return check_same_count(x, out_results);
}

/* A position between axes, as a Python slice reads it. */
static int clamp_position(int64_t position, int rank) {
    return (int)ak_clamp(position < 0 ? position + rank : position, 0, rank);
}

anekit_status ak_infer_reshape_like(const ak_call *call, anekit_type *out_results) {
    ak_slots references = ak_call_slots(call, "ref_tensors");
    ak_slots begins = ak_call_slots(call, "begins");
    ak_slots ends = ak_call_slots(call, "ends");
    ak_slots masks = ak_call_slots(call, "end_masks");
    size_t count = references.count;
    if (begins.count != count || ends.count != count || masks.count != count) {
        return ak_invalid("'begins', 'ends' and 'end_masks' need a value for each of the %zu "
                          "'ref_tensors'",
                          count);
    }
    const anekit_type *x = ak_operand_type(call, "x");
    out_results[0] = (anekit_type){.dtype = x->dtype};
    for (size_t i = 0; i < count; i++) {
        const anekit_type *reference = &ak_call_slot(call, references.first + i)->type;
        int64_t begin = ak_array_get_int(ak_call_slot(call, begins.first + i), 0);
        int64_t end = ak_array_get_int(ak_call_slot(call, ends.first + i), 0);
        bool to_end = ak_array_get_int(ak_call_slot(call, masks.first + i), 0) != 0;
        AK_TRY(ak_append_dims(out_results, reference, clamp_position(begin, reference->rank),
                              to_end ? reference->rank : clamp_position(end, reference->rank)));
    }
    return check_same_count(x, out_results);
}

anekit_status ak_infer_flatten2d(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    int axis = x->rank;
    if (ak_call_int(call, "axis") != x->rank) {
        AK_TRY(ak_axis_resolve(call, "axis", x->rank, &axis));
    }
    const int64_t dims[] = {ak_dim_product(x, 0, axis), ak_dim_product(x, axis, x->rank)};
    out_results[0] = ak_tensor_type(x->dtype, 2, dims);
    return ANEKIT_OK;
}

anekit_status ak_infer_expand_dims(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    anekit_type result = *x;
    for (int64_t i = 0; i < ak_operand_length(call, "axes"); i++) {
        AK_TRY(ak_insert_dim(&result, result.rank, 1));
    }
    unsigned mask = 0;
    AK_TRY(ak_axes_resolve(call, "axes", result.rank, &mask));
    int next = 0;
    for (int axis = 0; axis < result.rank; axis++) {
        result.dims[axis] = (mask & (1U << axis)) != 0 ? 1 : x->dims[next++];
    }
    out_results[0] = result;
    return ANEKIT_OK;
}

/* A named axis stays unless its size is known to be 1, as in coremltools. That is judged from the
 * graph's type even at run time, or the rank would depend on the data. */
anekit_status ak_infer_squeeze(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    const anekit_type *declared = &ak_node_input(call->node, "x")->array.type;
    unsigned mask = 0;
    AK_TRY(ak_axes_resolve(call, "axes", x->rank, &mask));
    anekit_type result = {.dtype = x->dtype};
    for (int axis = 0; axis < x->rank; axis++) {
        if ((mask & (1U << axis)) == 0 || declared->dims[axis] != 1 || x->dims[axis] != 1) {
            result.dims[result.rank++] = x->dims[axis];
        }
    }
    out_results[0] = result;
    return ANEKIT_OK;
}
