/* Ops that cut tensors apart, join them or add borders. */
#include "ir/slice.h"
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

/* The view of `whole` that a slice selects, and a dense view of `part` with the same axes. */
static anekit_status view_slice(const ak_job *job, const anekit_array *whole,
                                const anekit_array *part, ak_slice *out_slice, ak_view *out_whole,
                                ak_view *out_part) {
    AK_TRY(ak_slice_resolve(job->call, out_slice));
    *out_whole = ak_view_of(whole);
    for (int axis = 0; axis < out_slice->rank; axis++) {
        out_whole->offset += out_slice->begin[axis] * out_whole->strides[axis];
        out_whole->strides[axis] *= out_slice->step[axis];
    }
    anekit_type unsqueezed = ak_tensor_type(part->type.dtype, out_slice->rank, out_slice->count);
    *out_part = (ak_view){.array = part};
    ak_dense_strides(&unsqueezed, out_part->strides);
    return ANEKIT_OK;
}

anekit_status ak_run_slice(const ak_job *job) {
    ak_slice slice;
    ak_view from;
    ak_view to;
    AK_TRY(view_slice(job, ak_operand(job, "x"), job->results, &slice, &from, &to));
    ak_move_box(&to, &from, slice.rank, slice.count);
    return ANEKIT_OK;
}

anekit_status ak_run_slice_update(const ak_job *job) {
    ak_slice slice;
    ak_view from;
    ak_view to;
    AK_TRY(view_slice(job, job->results, ak_operand(job, "update"), &slice, &to, &from));
    AK_TRY(ak_run_copy(job));
    ak_move_box(&to, &from, slice.rank, slice.count);
    return ANEKIT_OK;
}

anekit_status ak_run_crop(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    ak_view from = ak_view_of(x);
    from.offset = ak_array_get_int(ak_operand(job, "crop_height"), 0) * ak_dim_from_end(x, 1) +
                  ak_array_get_int(ak_operand(job, "crop_width"), 0);
    ak_move_into(job->results, &from);
    return ANEKIT_OK;
}

/* concat and stack. Each value is seen as [outer, slices, inner], where the result's axis is the
 * middle one. */
anekit_status ak_run_concat(const ak_job *job) {
    const anekit_array *result = job->results;
    ak_slots values = ak_call_slots(job->call, "values");
    int axis = ak_job_axis(job, "axis", result->type.rank);
    bool interleave = ak_call_bool(job->call, "interleave");
    int64_t outer = ak_span(result, 0, axis);
    int64_t inner = ak_span(result, axis + 1, result->type.rank);
    int64_t slice_step = interleave ? (int64_t)values.count * inner : inner;
    ak_view to = {result, 0, {result->type.dims[axis] * inner, slice_step, 1}};
    for (size_t i = 0; i < values.count; i++) {
        const anekit_array *value = ak_call_slot(job->call, values.first + i);
        const int64_t dims[] = {outer, ak_count(value) / (outer * inner), inner};
        ak_view from = {value, 0, {dims[1] * inner, inner, 1}};
        ak_move_box(&to, &from, AK_COUNT_OF(dims), dims);
        to.offset += interleave ? inner : dims[1] * inner;
    }
    return ANEKIT_OK;
}

anekit_status ak_run_split(const ak_job *job) {
    ak_view from = ak_view_of(ak_operand(job, "x"));
    int axis = ak_job_axis(job, "axis", from.array->type.rank);
    for (size_t i = 0; i < job->call->node->result_count; i++) {
        ak_move_into(&job->results[i], &from);
        from.offset += job->results[i].type.dims[axis] * from.strides[axis];
    }
    return ANEKIT_OK;
}

/* Fills `width` places of an axis beyond `edge`, going in `direction`, from what lies inside. A
 * reflection that runs out of elements turns round again, as NumPy's does. */
static void extend(const ak_view *edge, anekit_type box, int axis, int64_t width, int direction,
                   bool reflects) {
    int64_t step = direction * edge->strides[axis];
    int64_t mirrored = reflects ? box.dims[axis] - 1 : 0;
    for (int64_t done = 0; done < width; done += box.dims[axis]) {
        ak_view to = *edge;
        ak_view from = *edge;
        to.offset += (done + 1) * step;
        to.strides[axis] = step;
        from.offset += mirrored > 0 ? (done - 1) * step : 0;
        from.strides[axis] = mirrored > 0 ? -step : 0;
        box.dims[axis] = mirrored > 0 && mirrored < width - done ? mirrored : width - done;
        ak_move_box(&to, &from, box.rank, box.dims);
    }
}

anekit_status ak_run_pad(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    ak_padding padding;
    AK_TRY(ak_pad_resolve(job->call, &padding));
    bool is_constant = ak_string_is(job, "mode", "constant");
    bool reflects = ak_string_is(job, "mode", "reflect");
    if (is_constant) {
        double value = ak_call_number(job->call, "constant_val");
        ak_fill_run(job->results, 0, ak_count(job->results), value);
    }
    ak_view filled = ak_view_of(job->results);
    anekit_type box = x->type;
    for (int axis = 0; axis < box.rank; axis++) {
        filled.offset += padding.before[axis] * filled.strides[axis];
    }
    ak_view from = ak_view_of(x);
    ak_move_box(&filled, &from, box.rank, box.dims);
    for (int axis = box.rank - 1; axis >= 0 && !is_constant; axis--) {
        ak_view far_edge = filled;
        far_edge.offset += (box.dims[axis] - 1) * filled.strides[axis];
        extend(&filled, box, axis, padding.before[axis], -1, reflects);
        extend(&far_edge, box, axis, padding.after[axis], 1, reflects);
        filled.offset -= padding.before[axis] * filled.strides[axis];
        box.dims[axis] = job->results->type.dims[axis];
    }
    return ANEKIT_OK;
}
