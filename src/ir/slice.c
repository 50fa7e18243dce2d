#include "ir/slice.h"

#include "ir/rules/rules.h"
#include "ir/shape_values.h"

static bool is_masked(const ak_call *call, const char *mask, int axis) {
    int64_t bit = 0;
    return ak_call_element(call, mask, axis, &bit) && bit != 0;
}

/* Reads one end of a Python slice on an axis of `size`; false if it is not known yet. Going
 * backwards, -1 stands for the place before the first element. */
static bool read_bound(const ak_call *call, bool is_begin, int axis, int64_t size, int64_t step,
                       int64_t *out_bound) {
    int64_t low = step > 0 ? 0 : -1;
    int64_t high = size + low;
    if (is_masked(call, is_begin ? "begin_mask" : "end_mask", axis)) {
        *out_bound = is_begin == (step > 0) ? low : high;
        return true;
    }
    int64_t bound = 0;
    if (!ak_call_element(call, is_begin ? "begin" : "end", axis, &bound)) {
        return false;
    }
    *out_bound = ak_clamp(bound < 0 ? bound + size : bound, low, high);
    return true;
}

static anekit_status resolve_range(const ak_call *call, int axis, int64_t size, ak_slice *slice) {
    int64_t step = 1;
    if (ak_call_element(call, "stride", axis, &step) && step == 0) {
        return ak_invalid("'stride' is 0 on axis %d", axis);
    }
    int64_t begin = 0;
    int64_t end = 0;
    if (!ak_dim_is_known(size) || !read_bound(call, true, axis, size, step, &begin) ||
        !read_bound(call, false, axis, size, step, &end)) {
        slice->step[axis] = step;
        slice->is_resolved = false;
        return ANEKIT_OK;
    }
    int64_t count = step > 0 ? ak_ceil_div(ak_max(0, end - begin), step)
                             : ak_ceil_div(ak_max(0, begin - end), -step);
    slice->begin[axis] = count > 0 ? begin : 0;
    slice->step[axis] = count > 1 ? step : 1;
    slice->count[axis] = count;
    return ANEKIT_OK;
}

static anekit_status resolve_index(const ak_call *call, int axis, int64_t size, ak_slice *slice) {
    slice->squeeze[axis] = true;
    slice->count[axis] = 1;
    int64_t index = 0;
    bool is_known =
        is_masked(call, "begin_mask", axis) || ak_call_element(call, "begin", axis, &index);
    if (!is_known || !ak_dim_is_known(size)) {
        slice->is_resolved = false;
        return ANEKIT_OK;
    }
    if (index < -size || index >= size) {
        return ak_invalid("'begin' picks index %" PRId64 " of axis %d, which has size %" PRId64,
                          index, axis, size);
    }
    slice->begin[axis] = index < 0 ? index + size : index;
    return ANEKIT_OK;
}

static anekit_status resolve_sized(const ak_call *call, int axis, int64_t size, ak_slice *slice) {
    int64_t count = -1;
    bool has_count = ak_call_element(call, "size", axis, &count);
    if (count < -1 || (ak_dim_is_known(size) && count > size)) {
        return ak_invalid("'size' holds %" PRId64 ", which does not fit axis %d of %s", count, axis,
                          AK_TYPE_TEXT(ak_operand_type(call, "x")));
    }
    slice->count[axis] = count < 0 ? ANEKIT_UNKNOWN_DIM : count;
    int64_t given = 0;
    if (!has_count || !ak_dim_is_known(size) || !ak_call_element(call, "begin", axis, &given)) {
        slice->is_resolved = false;
        return ANEKIT_OK;
    }
    int64_t begin = given < 0 ? given + size : given;
    if (begin < 0 || begin + ak_max(count, 0) > size) {
        return ak_invalid("'begin' %" PRId64 " and 'size' %" PRId64
                          " reach outside axis %d, which has size %" PRId64,
                          given, count, axis, size);
    }
    slice->count[axis] = count < 0 ? size - begin : count;
    slice->begin[axis] = slice->count[axis] > 0 ? begin : 0;
    return ANEKIT_OK;
}

anekit_status ak_slice_resolve(const ak_call *call, ak_slice *out_slice) {
    const ak_op *op = call->node->op;
    const anekit_type *x = ak_operand_type(call, "x");
    *out_slice = (ak_slice){.rank = x->rank, .is_resolved = true};
    for (int i = 0; i < op->param_count; i++) {
        if ((op->params[i].flags & AK_VECTOR) != 0) {
            AK_TRY(ak_expect_length(call, op->params[i].name, x->rank));
        }
    }
    for (int axis = 0; axis < x->rank; axis++) {
        out_slice->step[axis] = 1;
        out_slice->count[axis] = ANEKIT_UNKNOWN_DIM;
        if (op->id == AK_OP_slice_by_size) {
            AK_TRY(resolve_sized(call, axis, x->dims[axis], out_slice));
        } else if (is_masked(call, "squeeze_mask", axis)) {
            AK_TRY(resolve_index(call, axis, x->dims[axis], out_slice));
        } else {
            AK_TRY(resolve_range(call, axis, x->dims[axis], out_slice));
        }
    }
    return ANEKIT_OK;
}

unsigned ak_slice_turn_forward(ak_slice *slice) {
    unsigned reversed = 0;
    for (int axis = 0; axis < slice->rank; axis++) {
        if (slice->step[axis] < 0) {
            slice->begin[axis] += (slice->count[axis] - 1) * slice->step[axis];
            slice->step[axis] = -slice->step[axis];
            reversed |= 1U << axis;
        }
    }
    return reversed;
}
