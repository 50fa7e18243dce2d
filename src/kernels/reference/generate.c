/* Ops that make a tensor from positions and shapes. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

anekit_status ak_run_fill(const ak_job *job) {
    ak_fill_run(job->results, 0, ak_count(job->results), ak_call_number(job->call, "value"));
    return ANEKIT_OK;
}

anekit_status ak_run_range(const ak_job *job) {
    double start = ak_call_number(job->call, "start");
    double step = ak_call_number(job->call, "step");
    for (int64_t i = 0; i < job->results->type.dims[0]; i++) {
        ak_store(job->results, i, start + (double)i * step);
    }
    return ANEKIT_OK;
}

anekit_status ak_run_shape(const ak_job *job) {
    const anekit_type *type = &ak_operand(job, "x")->type;
    for (int axis = 0; axis < type->rank; axis++) {
        ak_array_set_int(job->results, axis, type->dims[axis]);
    }
    return ANEKIT_OK;
}

/* An index that is out of range, a negative one too, turns nothing on. */
anekit_status ak_run_one_hot(const ak_job *job) {
    const anekit_array *indices = ak_operand(job, "indices");
    const anekit_type *type = &job->results->type;
    int axis = ak_job_axis(job, "axis", type->rank);
    int64_t stride = ak_span(job->results, axis + 1, type->rank);
    double on = ak_call_number(job->call, "on_value");
    ak_fill_run(job->results, 0, ak_count(job->results), ak_call_number(job->call, "off_value"));
    ak_walk lines = ak_walk_axes(type, ~(1U << axis));
    AK_EACH_POSITION (i, &lines) {
        int64_t index = ak_array_get_int(indices, i);
        if (index >= 0 && index < type->dims[axis]) {
            ak_store(job->results, lines.offsets[0] + index * stride, on);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_band_part(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int64_t lower = ak_call_int(job->call, "lower");
    int64_t upper = ak_call_int(job->call, "upper");
    int64_t height = ak_dim_from_end(x, 2);
    int64_t width = ak_dim_from_end(x, 1);
    int64_t count = ak_count(x);
    ak_fill_run(job->results, 0, count, 0);
    for (int64_t start = 0; start < count; start += width) {
        int64_t row = start / width % height;
        int64_t first = lower < 0 ? 0 : ak_clamp(row - lower, 0, width);
        int64_t end = upper < 0 ? width : ak_min(row + ak_min(upper, width) + 1, width);
        ak_move_run(job->results, start + first, x, start + first, end - first);
    }
    return ANEKIT_OK;
}

anekit_status ak_run_non_zero(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int64_t written = 0;
    ak_walk walk = ak_walk_over(&x->type);
    AK_EACH_POSITION (i, &walk) {
        bool is_set = ak_load(x, i) != 0;
        for (int axis = 0; is_set && axis < walk.rank; axis++) {
            ak_array_set_int(job->results, written++, walk.index[axis]);
        }
    }
    return ANEKIT_OK;
}
