/* Warming up, timing, and reading the power meter meanwhile. */
#ifndef AK_ANALYSIS_EXPERIMENTS_TIMING_H
#define AK_ANALYSIS_EXPERIMENTS_TIMING_H

#include "analysis/experiments/rig.h"

/* The clock of a Neural Engine takes up to this long under load to reach full speed. */
#define AK_CLOCK_RAMP_SECONDS 0.3

typedef struct ak_timing {
    double latency_us;
    double latency_low_us;
    double latency_high_us;
    int64_t runs;
    double warm_up_seconds;
    double watts;
    ak_saved_message power_problem; /* empty if there is none */
    bool was_stopped;               /* and the rest means nothing */
} ak_timing;

/* `options` has its times filled in. There is a rig for each of the point's queues, or one.
 * With `has_meter`, it times for as long as a reading of power takes. */
anekit_status ak_time_rigs(const ak_rig *rigs, const ak_point *point, bool has_meter,
                           const anekit_bench_options *options, ak_timing *out_timing);

/* Reads the meter once the engine has had time to power off. */
void ak_time_idleness(const anekit_bench_options *options, ak_timing *out_timing);

#endif
