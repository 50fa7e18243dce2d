/* The published experiments on the Neural Engine, on any engine. An experiment is a list of points
 * and a conclusion. Each point is timed, checked against another engine, and predicted. */
#ifndef ANEKIT_EXPERIMENTS_H
#define ANEKIT_EXPERIMENTS_H

#include <signal.h>

#include "anekit/doctor.h"
#include "anekit/workloads.h"

/* Its strings are static. */
typedef struct anekit_experiment {
    const char *name; /* null past the last */
    const char *title;
    const char *published; /* what others measured, and on which chip */
    size_t point_count;
} anekit_experiment;

ANEKIT_API anekit_experiment anekit_experiment_at(size_t index);
ANEKIT_API anekit_status anekit_experiment_find(const char *name, size_t *out_index);

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_bench_options {
    const char *engine; /* "auto" by default: it picks one engine for every point */
    const char *chip;   /* to compile and predict for; on "ane" it must be this Mac's */
    int threads;
    const char *size; /* "full", "small" or "tiny"; by default full on a Neural Engine, or small */
    bool quick;       /* makes the default size one smaller, and the default times shorter */
    double seconds;   /* of timing, for each point */
    double warm_up_seconds;
    double power_seconds; /* of each reading of the power meter */
    uint64_t seed;
    const anekit_cost_model *costs; /* must outlive the bench */

    const volatile sig_atomic_t *interrupt; /* stops soon after it is set; may be null */
} anekit_bench_options;

/* The options as they were settled. */
typedef struct anekit_bench_info {
    const char *engine;
    bool is_ane;      /* only then does a time say anything about a Neural Engine */
    const char *chip; /* "M4 Pro" */
    const char *size;
    double seconds;
    double warm_up_seconds;
    double power_seconds;
    const char *note; /* why "auto" passed over this Mac's Neural Engine; else null */
} anekit_bench_info;

/* What is unknown is null or zero. The times are of one run, however many calls that takes. */
typedef struct anekit_measurement {
    const char *id; /* "depth.3" */
    const char *label;
    const char *family; /* as in anekit_workload; null for the idle engine */
    const char *params; /* those of separate calls are joined by " + " */
    const char *engine;
    const char *oracle; /* the engine that checks it */
    double flops;
    double predicted_us; /* for the chip, whichever engine is measured */
    double predicted_watts;

    anekit_outcome outcome; /* skipped until an output has been checked; idling has none */
    const char *message;    /* why it is wrong, failed or was skipped */
    double error;           /* against the oracle, as a share of the output's size */
    double tolerance;

    /* These stay zero for a point that is wrong, failed or was interrupted. */
    double latency_us;     /* the median */
    double latency_low_us; /* four in five samples lay between */
    double latency_high_us;
    int64_t runs;
    double warm_up_seconds;
    double watts;
    const char *power_problem; /* why a point that reads the meter has no watts */
} anekit_measurement;

/* One line each, in the same words. */
typedef struct anekit_conclusion {
    const char *measured; /* null unless every point that it rests on has a time */
    const char *predicted;
} anekit_conclusion;

/* All that a bench hands out belongs to it. */
typedef struct anekit_bench anekit_bench;

ANEKIT_API anekit_status anekit_bench_create(const anekit_bench_options *options,
                                             anekit_bench **out_bench);
ANEKIT_API void anekit_bench_free(anekit_bench *bench);
ANEKIT_API anekit_bench_info anekit_bench_describe(const anekit_bench *bench);

/* Null for an index out of range. */
ANEKIT_API const anekit_measurement *anekit_bench_point(const anekit_bench *bench,
                                                        size_t experiment, size_t point);

/* Fills in that point. A workload that is wrong or fails is an outcome, and not a failure. */
ANEKIT_API anekit_status anekit_bench_measure(anekit_bench *bench, size_t experiment, size_t point);

ANEKIT_API anekit_status anekit_bench_conclude(anekit_bench *bench, size_t experiment,
                                               anekit_conclusion *out_conclusion);

/* A row for each time that a single blocking call on the bench's engine was measured and right.
 * Those that no Neural Engine ran are flagged not_ane=ENGINE. Valid until the next measurement. */
ANEKIT_API anekit_workload_table anekit_bench_rows(const anekit_bench *bench);

#endif
