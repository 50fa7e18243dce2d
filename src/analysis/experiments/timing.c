#include "analysis/experiments/timing.h"

#include <math.h>

#include "analysis/quantile.h"
#include "anekit/mac.h"
#include "anekit/queue.h"
#include "base/clock.h"
#include "base/memory.h"
#include "engines/ane/host.h"

#define LEAST_SAMPLES 3
#define MOST_SAMPLES (1 << 16)

/* One sample of a queue is the mean of this many requests, enough to fill the deepest. */
#define QUEUED_RUNS (ANEKIT_MAX_IN_FLIGHT + 1)

#define POWER_OFF_SECONDS 6.0 /* the engine powers off after 5.7 s without work */
#define NAP_SECONDS 0.1

typedef struct timer {
    const ak_rig *rigs;
    const anekit_bench_options *options;
    anekit_queue *queues[AK_MOST_QUEUES];
    int queue_count;
    double *samples; /* the latest, in a ring */
    size_t sample_count;
    ak_timing *result;
} timer;

static bool goes_on(const anekit_bench_options *options, ak_timing *timing) {
    timing->was_stopped |= options->interrupt != NULL && *options->interrupt != 0;
    return !timing->was_stopped;
}

static anekit_status run_queued(const timer *self) {
    for (int run = 0; run < QUEUED_RUNS; run++) {
        int turn = run % self->queue_count;
        const ak_runner *call = &self->rigs[turn].calls[0];
        AK_TRY(anekit_queue_submit(self->queues[turn], call->program, call->inputs, call->outputs,
                                   NULL));
    }
    for (int i = 0; i < self->queue_count; i++) {
        AK_TRY(anekit_queue_finish(self->queues[i]));
    }
    return ANEKIT_OK;
}

static int runs_a_sample(const timer *self) {
    return self->queue_count > 0 ? QUEUED_RUNS : 1;
}

static anekit_status sample_for(timer *self, double seconds, size_t least_samples) {
    double now = ak_seconds();
    double end = now + seconds;
    self->sample_count = 0;
    while ((now < end || self->sample_count < least_samples) &&
           goes_on(self->options, self->result)) {
        double start = ak_seconds();
        AK_TRY(self->queue_count > 0 ? run_queued(self) : ak_rig_run(self->rigs));
        now = ak_seconds();
        self->samples[self->sample_count++ % MOST_SAMPLES] =
            1e6 * (now - start) / runs_a_sample(self);
    }
    return ANEKIT_OK;
}

static anekit_power_meter *start_meter(ak_timing *timing) {
    anekit_power_meter *meter = NULL;
    if (anekit_power_meter_create(&meter) != ANEKIT_OK) {
        timing->power_problem = ak_save_message();
    }
    return meter;
}

static void read_meter(anekit_power_meter *meter, ak_timing *timing) {
    anekit_power power;
    if (anekit_power_meter_read(meter, &power) == ANEKIT_OK) {
        timing->watts = power.watts;
    } else {
        timing->power_problem = ak_save_message();
    }
}

/* The first run may wake the engine or load the program, which does nothing for its clock. */
static anekit_status warm_up(timer *self) {
    AK_TRY(sample_for(self, 0, 1));
    double start = ak_seconds();
    AK_TRY(sample_for(self, self->options->warm_up_seconds, 0));
    self->result->warm_up_seconds = ak_seconds() - start;
    return ANEKIT_OK;
}

static anekit_status time_warm(timer *self, bool has_meter) {
    anekit_power_meter *meter = has_meter ? start_meter(self->result) : NULL;
    double seconds = fmax(self->options->seconds, meter != NULL ? self->options->power_seconds : 0);
    anekit_status status = sample_for(self, seconds, LEAST_SAMPLES);
    if (status == ANEKIT_OK && meter != NULL) {
        read_meter(meter, self->result);
    }
    anekit_power_meter_free(meter);
    return status;
}

static anekit_status measure(timer *self, const ak_point *point, bool has_meter) {
    for (int i = 0; i < self->queue_count; i++) {
        anekit_queue_options options = {.depth = point->queue_depth};
        AK_TRY(anekit_queue_create(&options, &self->queues[i]));
    }
    AK_TRY(warm_up(self));
    AK_TRY(time_warm(self, has_meter));
    size_t kept = self->sample_count < MOST_SAMPLES ? self->sample_count : MOST_SAMPLES;
    self->result->latency_us = ak_quantile(self->samples, kept, 0.5);
    self->result->latency_low_us = ak_quantile(self->samples, kept, 0.1);
    self->result->latency_high_us = ak_quantile(self->samples, kept, 0.9);
    self->result->runs = (int64_t)self->sample_count * runs_a_sample(self);
    return ANEKIT_OK;
}

anekit_status ak_time_rigs(const ak_rig *rigs, const ak_point *point, bool has_meter,
                           const anekit_bench_options *options, ak_timing *out_timing) {
    *out_timing = (ak_timing){0};
    timer self = {rigs, options, .queue_count = point->queues, .result = out_timing};
    self.samples = ak_alloc(MOST_SAMPLES, sizeof(double));
    anekit_status status =
        self.samples != NULL ? measure(&self, point, has_meter) : ANEKIT_OUT_OF_MEMORY;
    for (int i = 0; i < self.queue_count; i++) {
        anekit_queue_free(self.queues[i]);
    }
    ak_free(self.samples);
    return status;
}

static void rest(double seconds, const anekit_bench_options *options, ak_timing *timing) {
    double end = ak_host_now() + seconds;
    while (ak_host_now() < end && goes_on(options, timing)) {
        ak_host_wait(NAP_SECONDS);
    }
}

void ak_time_idleness(const anekit_bench_options *options, ak_timing *out_timing) {
    *out_timing = (ak_timing){0};
    rest(POWER_OFF_SECONDS, options, out_timing);
    anekit_power_meter *meter = start_meter(out_timing);
    if (meter != NULL) {
        rest(options->power_seconds, options, out_timing);
        read_meter(meter, out_timing);
    }
    anekit_power_meter_free(meter);
}
