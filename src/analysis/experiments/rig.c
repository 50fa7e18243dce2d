#include "analysis/experiments/rig.h"

#include <math.h>
#include <string.h>

#include "analysis/difference.h"
#include "ir/model.h"

/* Inputs are of about unit size, and the workloads' weights keep them so. */
#define LEAST_TELLING_OUTPUT 0.01

static bool is_all_on(const anekit_program *program, const char *engine) {
    for (size_t i = 0; i < anekit_program_segment_count(program); i++) {
        if (strcmp(anekit_program_segment(program, i).engine, engine) != 0) {
            return false;
        }
    }
    return true;
}

/* As written if it can be, which is how anekit_workload_plan predicts it. */
static anekit_status open_call(const anekit_model *model, anekit_compile_options options,
                               ak_runner *call) {
    for (int attempt = 0; attempt < 2; attempt++) {
        ak_runner_close(call);
        options.as_written = attempt == 0;
        AK_TRY(ak_runner_open(model->functions[0], &options, call));
        if (is_all_on(call->program, options.engine)) {
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED, "%s would leave a part of it to cpu", options.engine);
}

static anekit_status draw_inputs(const ak_runner *call, uint64_t seed) {
    for (size_t i = 0; i < call->input_count; i++) {
        anekit_array array;
        AK_TRY(anekit_program_random_input(call->program, i, seed, &array));
        anekit_status status = anekit_buffer_write(call->inputs[i], &array);
        anekit_array_free(&array);
        AK_TRY(status);
    }
    return ANEKIT_OK;
}

anekit_status ak_rig_open(anekit_model *const *models, size_t count,
                          const anekit_compile_options *options, uint64_t seed, ak_rig *out_rig) {
    *out_rig = (ak_rig){.call_count = count};
    for (size_t i = 0; i < count; i++) {
        AK_TRY(open_call(models[i], *options, &out_rig->calls[i]));
    }
    return draw_inputs(&out_rig->calls[0], seed);
}

void ak_rig_close(ak_rig *rig) {
    for (size_t i = 0; i < rig->call_count; i++) {
        ak_runner_close(&rig->calls[i]);
    }
}

anekit_status ak_rig_run(const ak_rig *rig) {
    anekit_buffer *const *inputs = rig->calls[0].inputs;
    for (const ak_runner *call = rig->calls; call < rig->calls + rig->call_count; call++) {
        AK_TRY(anekit_run(call->program, inputs, call->outputs));
        inputs = call->outputs;
    }
    return ANEKIT_OK;
}

static anekit_status compare_buffers(anekit_buffer *buffer, anekit_buffer *oracle,
                                     anekit_difference *out_difference) {
    anekit_array found = {0};
    anekit_array expected = {0};
    anekit_status status = ak_copy_of_buffer(buffer, &found);
    if (status == ANEKIT_OK) {
        status = ak_copy_of_buffer(oracle, &expected);
    }
    if (status == ANEKIT_OK) {
        ak_difference_sums sums = {0};
        ak_difference_add(&sums, &found, &expected);
        *out_difference = ak_difference_of(sums);
    }
    anekit_array_free(&found);
    anekit_array_free(&expected);
    return status;
}

anekit_status ak_rig_compare(const ak_rig *rig, const ak_rig *oracle, double *out_error) {
    const ak_runner *last = &rig->calls[rig->call_count - 1];
    *out_error = 0;
    for (size_t i = 0; i < last->output_count; i++) {
        anekit_difference found;
        AK_TRY(compare_buffers(last->outputs[i], oracle->calls[rig->call_count - 1].outputs[i],
                               &found));
        if (found.max_abs_reference < LEAST_TELLING_OUTPUT) {
            return ak_fail(ANEKIT_FAILED, "its output has vanished or overflowed, so it cannot "
                                          "be checked; try another seed");
        }
        double worst = fmax(found.relative_error, found.max_abs_error / found.max_abs_reference);
        *out_error = fmax(*out_error, worst);
    }
    return ANEKIT_OK;
}
