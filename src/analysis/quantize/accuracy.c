/* Runs a graph and its quantized form on the same samples, and compares their outputs. */
#include <math.h>

#include "analysis/calibration.h"
#include "analysis/difference.h"
#include "analysis/quantize/steps.h"
#include "analysis/runner.h"

typedef struct measurement {
    const ak_graph *graph;
    ak_runner before;
    ak_runner after;
    anekit_output_accuracy *outputs;
    ak_difference_sums *sums;
} measurement;

static anekit_status write_sample(const ak_runner *runner, const ak_graph *graph,
                                  const anekit_array *arrays) {
    size_t next = 0;
    for (size_t i = 0; i < graph->body.param_count; i++) {
        const ak_value *input = graph->body.params[i];
        anekit_buffer *buffer = NULL;
        if (input->array.type.kind == ANEKIT_STATE) {
            AK_TRY(anekit_program_state(runner->program, input->name, &buffer));
        } else {
            buffer = runner->inputs[next++];
        }
        AK_TRY(anekit_buffer_write(buffer, &arrays[i]));
    }
    return ANEKIT_OK;
}

static anekit_status load_sample(const measurement *job, const anekit_calibration *samples,
                                 size_t index) {
    anekit_array *arrays = NULL;
    AK_TRY(ak_calibration_read(samples, index, job->graph, &arrays));
    anekit_status status = write_sample(&job->before, job->graph, arrays);
    if (status == ANEKIT_OK) {
        status = write_sample(&job->after, job->graph, arrays);
    }
    ak_arrays_free(arrays, job->graph->body.param_count);
    return status;
}

static anekit_status draw_sample(const measurement *job, uint64_t seed) {
    for (size_t i = 0; i < job->before.input_count; i++) {
        anekit_array array = {0};
        AK_TRY(anekit_program_random_input(job->before.program, i, seed, &array));
        anekit_status status = anekit_buffer_write(job->before.inputs[i], &array);
        if (status == ANEKIT_OK) {
            status = anekit_buffer_write(job->after.inputs[i], &array);
        }
        anekit_array_free(&array);
        AK_TRY(status);
    }
    return ANEKIT_OK;
}

static anekit_status compare_output(const measurement *job, size_t index) {
    anekit_array before = {0};
    anekit_array after = {0};
    anekit_status status = ak_copy_of_buffer(job->before.outputs[index], &before);
    if (status == ANEKIT_OK) {
        status = ak_copy_of_buffer(job->after.outputs[index], &after);
    }
    if (status == ANEKIT_OK) {
        ak_difference_sums sample = {0};
        ak_difference_add(&sample, &after, &before);
        ak_difference_add(&job->sums[index], &after, &before);
        job->outputs[index].cosine =
            fmin(job->outputs[index].cosine, ak_difference_cosine(&sample));
    }
    anekit_array_free(&before);
    anekit_array_free(&after);
    return status;
}

/* The original has run on the sample already. */
static anekit_status compare_sample(const measurement *job) {
    AK_TRY(ak_runner_run(&job->after));
    for (size_t i = 0; i < job->before.output_count; i++) {
        if (ak_is_measurable(job->graph->body.outputs[i])) {
            AK_TRY(compare_output(job, i));
        }
    }
    return ANEKIT_OK;
}

static anekit_status run_sample(const measurement *job, const anekit_calibration *samples,
                                size_t index) {
    AK_TRY(load_sample(job, samples, index));
    AK_TRY(ak_runner_run(&job->before));
    return compare_sample(job);
}

static anekit_status run_samples(const measurement *job, const anekit_quantize_options *options,
                                 size_t *out_count) {
    const anekit_calibration *samples =
        options->validation != NULL ? options->validation : options->calibration;
    if (samples == NULL) {
        AK_TRY(draw_sample(job, options->seed));
        anekit_status status = ak_runner_run(&job->before);
        if (status != ANEKIT_OK) {
            /* A model may rightly refuse random inputs, and can still be quantized. */
            return status == ANEKIT_OUT_OF_MEMORY ? status : ANEKIT_OK;
        }
        *out_count = 1;
        return compare_sample(job);
    }
    *out_count = anekit_calibration_sample_count(samples);
    for (size_t i = 0; i < *out_count; i++) {
        AK_TRY(ak_with_context(run_sample(job, samples, i), "validation sample %zu", i));
    }
    return ANEKIT_OK;
}

static anekit_status measure(measurement *job, const anekit_quantize_options *options,
                             ak_arena *arena, anekit_quantize_report *report) {
    size_t count = job->before.output_count;
    job->outputs = ak_arena_alloc(arena, count + 1, sizeof *job->outputs);
    job->sums = ak_arena_alloc(arena, count + 1, sizeof *job->sums);
    report->engine = ak_arena_format(arena, "%s", anekit_program_engine(job->after.program));
    if (job->outputs == NULL || job->sums == NULL || report->engine == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        job->outputs[i].cosine = 1;
    }
    AK_TRY(run_samples(job, options, &report->sample_count));
    report->outputs = job->outputs;
    for (size_t i = 0; i < count && report->sample_count > 0; i++) {
        const ak_value *output = job->graph->body.outputs[i];
        if (!ak_is_measurable(output)) {
            continue;
        }
        const char *name = ak_arena_format(arena, "%s", output->name);
        if (name == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        job->outputs[report->output_count++] =
            (anekit_output_accuracy){name, job->outputs[i].cosine, ak_difference_of(job->sums[i])};
    }
    return ANEKIT_OK;
}

anekit_status ak_measure_accuracy(const ak_graph *original, const ak_graph *quantized,
                                  const anekit_quantize_options *options, ak_arena *arena,
                                  anekit_quantize_report *report) {
    anekit_compile_options reference = {.engine = "cpu", .threads = options->compile.threads};
    anekit_compile_options subject = options->compile;
    subject.engine = subject.engine != NULL ? subject.engine : reference.engine;
    measurement job = {original};
    anekit_status status = ak_runner_open(original, &reference, &job.before);
    if (status == ANEKIT_OK) {
        status = ak_runner_open(quantized, &subject, &job.after);
    }
    if (status == ANEKIT_OK) {
        status = measure(&job, options, arena, report);
    }
    ak_runner_close(&job.before);
    ak_runner_close(&job.after);
    return status;
}
