#include "analysis/ranges.h"

#include <math.h>

#include "base/checked.h"
#include "base/memory.h"
#include "kernels/copy.h"

#define CHUNK 1024

static void include_floats(ak_value_range *range, const float *values, int64_t count) {
    ak_value_range sum = *range;
    if (sum.count == 0) {
        sum.min = INFINITY;
        sum.max = -INFINITY;
    }
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        if (isfinite(value)) {
            sum.count++;
            sum.min = value < sum.min ? value : sum.min;
            sum.max = value > sum.max ? value : sum.max;
            sum.sum_of_squares += value * value;
        }
    }
    if (sum.count > 0) {
        *range = sum;
    }
}

void ak_range_include(ak_value_range *range, const anekit_array *array) {
    anekit_dtype dtype = array->type.dtype;
    if (array->data == NULL || !ak_dtype_is_float(dtype)) {
        return;
    }
    int64_t count = anekit_type_count(&array->type);
    for (int64_t first = 0; first < count; first += CHUNK) {
        float values[CHUNK];
        int64_t length = ak_min(CHUNK, count - first);
        const char *source = (const char *)array->data + (size_t)first * ak_dtype_size(dtype);
        ak_convert(values, ANEKIT_FP32, source, dtype, length);
        include_floats(range, values, length);
    }
}

double ak_range_largest(const ak_value_range *range) {
    return fmax(fabs(range->min), fabs(range->max));
}

double ak_range_rms(const ak_value_range *range) {
    return range->count > 0 ? sqrt(range->sum_of_squares / (double)range->count) : 0;
}

typedef struct collector {
    const ak_graph *graph;
    ak_calibration_visitor *visit;
    void *context;
    ak_value_range *ranges;
} collector;

static anekit_status walk(const collector *job, ak_trace *trace) {
    AK_EACH_NODE (node, &job->graph->body) {
        AK_TRY(ak_trace_step(trace, node, NULL));
        for (size_t i = 0; i < node->result_count; i++) {
            const ak_value *result = node->results[i];
            if (result->array.type.kind == ANEKIT_TENSOR) {
                ak_range_include(&job->ranges[result->id], ak_trace_get(trace, result));
            }
        }
        if (job->visit != NULL) {
            AK_TRY(job->visit(job->context, trace, node));
        }
        ak_trace_retire(trace, node);
    }
    return ANEKIT_OK;
}

static anekit_status run_sample(const collector *job, const anekit_array *inputs) {
    for (size_t i = 0; i < job->graph->body.param_count; i++) {
        ak_range_include(&job->ranges[job->graph->body.params[i]->id], &inputs[i]);
    }
    ak_trace *trace = NULL;
    AK_TRY(ak_trace_create(job->graph, inputs, AK_TRACE_UNROUNDED, NULL, &trace));
    anekit_status status = walk(job, trace);
    ak_trace_free(trace);
    return status;
}

static anekit_status read_samples(const collector *job, const anekit_calibration *calibration,
                                  bool runs_them) {
    for (size_t sample = 0; sample < anekit_calibration_sample_count(calibration); sample++) {
        anekit_array *inputs = NULL;
        AK_TRY(ak_calibration_read(calibration, sample, job->graph, &inputs));
        anekit_status status = runs_them ? run_sample(job, inputs) : ANEKIT_OK;
        ak_arrays_free(inputs, job->graph->body.param_count);
        AK_TRY(ak_with_context(status, "calibration sample %zu", sample));
    }
    return ANEKIT_OK;
}

anekit_status ak_collect_ranges(const ak_graph *graph, const anekit_calibration *calibration,
                                ak_calibration_visitor *visit, void *context,
                                ak_value_range **out_ranges) {
    *out_ranges = NULL;
    collector job = {graph, visit, context};
    AK_TRY(read_samples(&job, calibration, false));
    job.ranges = ak_alloc(graph->value_count + 1, sizeof(ak_value_range));
    anekit_status status =
        job.ranges != NULL ? read_samples(&job, calibration, true) : ANEKIT_OUT_OF_MEMORY;
    if (status != ANEKIT_OK) {
        ak_free(job.ranges);
        return status;
    }
    *out_ranges = job.ranges;
    return ANEKIT_OK;
}
