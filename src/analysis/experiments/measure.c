/* One point: compile, warm up, time, and then check what the last timed run wrote. */
#include <string.h>

#include "analysis/experiments/bench.h"
#include "analysis/experiments/timing.h"

#define NO_METER "power is unavailable: the only meter is the Neural Engine's"

typedef struct attempt {
    const anekit_bench *bench;
    const ak_trial *trial;
    anekit_model *models[AK_MOST_CALLS];
    ak_rig rigs[AK_MOST_QUEUES];
    ak_rig oracle;
    ak_timing timing;
    double error;
} attempt;

static int rig_count(const attempt *self) {
    return self->trial->point->queues > 0 ? self->trial->point->queues : 1;
}

static anekit_status open_rig(const attempt *self, const char *engine, ak_rig *out_rig) {
    const anekit_bench_options *options = &self->bench->options;
    anekit_compile_options compile = {
        .engine = engine, .chip = options->chip, .threads = options->threads};
    return ak_rig_open(self->models, self->trial->call_count, &compile, options->seed, out_rig);
}

static anekit_status check(attempt *self) {
    AK_TRY(open_rig(self, self->trial->result.oracle, &self->oracle));
    AK_TRY(ak_rig_run(&self->oracle));
    for (int i = 0; i < rig_count(self); i++) {
        double error = 0;
        AK_TRY(ak_rig_compare(&self->rigs[i], &self->oracle, &error));
        self->error = error > self->error ? error : self->error;
    }
    return ANEKIT_OK;
}

static anekit_status time_and_check(attempt *self) {
    const ak_trial *trial = self->trial;
    const anekit_bench_options *options = &self->bench->options;
    for (size_t i = 0; i < trial->call_count; i++) {
        AK_TRY(anekit_workload_build(&trial->calls[i], options->seed, &self->models[i]));
    }
    for (int i = 0; i < rig_count(self); i++) {
        AK_TRY(open_rig(self, trial->result.engine, &self->rigs[i]));
    }
    bool has_meter = trial->point->reads_power && self->bench->is_on_ane_engine;
    AK_TRY(ak_time_rigs(self->rigs, trial->point, has_meter, options, &self->timing));
    return self->timing.was_stopped
               ? ANEKIT_OK
               : ak_with_context(check(self), "checking it on %s", trial->result.oracle);
}

static void release(attempt *self) {
    ak_rig_close(&self->oracle);
    for (int i = 0; i < AK_MOST_QUEUES; i++) {
        ak_rig_close(&self->rigs[i]);
    }
    for (int i = 0; i < AK_MOST_CALLS; i++) {
        anekit_model_free(self->models[i]);
    }
}

static anekit_status keep(anekit_bench *bench, const char *text, const char **out_copy) {
    *out_copy = ak_arena_string(&bench->arena, text, strlen(text));
    return *out_copy != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status take_timing(anekit_bench *bench, const ak_timing *timing, ak_trial *trial) {
    anekit_measurement *result = &trial->result;
    result->latency_us = timing->latency_us;
    result->latency_low_us = timing->latency_low_us;
    result->latency_high_us = timing->latency_high_us;
    result->runs = timing->runs;
    result->warm_up_seconds = timing->warm_up_seconds;
    result->watts = timing->watts;
    if (!trial->point->reads_power || timing->watts > 0) {
        return ANEKIT_OK;
    }
    const char *problem = bench->is_on_ane_engine ? timing->power_problem.text : NO_METER;
    return keep(bench, problem, &result->power_problem);
}

static anekit_status judge(anekit_bench *bench, const attempt *done, ak_trial *trial) {
    anekit_measurement *result = &trial->result;
    if (done->timing.was_stopped) {
        result->message = "interrupted";
        return ANEKIT_OK;
    }
    if (trial->call_count == 0) {
        return take_timing(bench, &done->timing, trial);
    }
    result->error = done->error;
    if (done->error > result->tolerance) {
        result->outcome = ANEKIT_OUTCOME_WRONG;
        result->message = ak_arena_format(
            &bench->arena, "its output is %.1f%% off that of %s, and rounding explains %.1f%%",
            100 * done->error, result->oracle, 100 * result->tolerance);
        return result->message != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    }
    result->outcome = done->error > 0 ? ANEKIT_OUTCOME_CLOSE : ANEKIT_OUTCOME_EXACT;
    return take_timing(bench, &done->timing, trial);
}

anekit_status ak_trial_measure(anekit_bench *bench, ak_trial *trial) {
    trial->result = trial->unmeasured;
    if (trial->point->is_on_cpu && strcmp(bench->setup.engine, "cpu") == 0) {
        trial->result.message = "the engine is cpu itself; choose ane or sim to compare the two";
        return ANEKIT_OK;
    }
    attempt self = {bench, trial};
    anekit_status status = ANEKIT_OK;
    if (trial->call_count > 0) {
        status = time_and_check(&self);
    } else if (bench->is_on_ane_engine) {
        ak_time_idleness(&bench->options, &self.timing);
    }
    if (status == ANEKIT_OK) {
        status = judge(bench, &self, trial);
    } else {
        trial->result.outcome = ANEKIT_OUTCOME_FAILED;
        status = keep(bench, anekit_error_message(), &trial->result.message);
    }
    release(&self);
    return status;
}
