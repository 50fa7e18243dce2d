/* A bench: its settled options, and what it has measured. */
#ifndef AK_ANALYSIS_EXPERIMENTS_BENCH_H
#define AK_ANALYSIS_EXPERIMENTS_BENCH_H

#include "analysis/experiments/catalog.h"
#include "base/arena.h"

/* A point at the bench's size. */
typedef struct ak_trial {
    const ak_point *point;
    anekit_workload calls[AK_MOST_CALLS];
    size_t call_count;
    anekit_measurement unmeasured; /* with its names and its prediction */
    anekit_measurement result;
} ak_trial;

struct anekit_bench {
    anekit_bench_options options; /* with every default filled in */
    anekit_bench_info setup;
    ak_bench_size size;
    bool is_on_ane_engine; /* which a stand-in may be behind */
    anekit_workload row_template;
    ak_trial *trials; /* AK_MOST_POINTS for each experiment */
    anekit_workload *rows;
    size_t row_count;
    size_t row_capacity;
    ak_arena arena;
};

/* Fills in the first five members. */
anekit_status ak_bench_settle(anekit_bench *bench, const anekit_bench_options *given);

/* Names, sizes and predicts one point. */
anekit_status ak_trial_prepare(anekit_bench *bench, const ak_experiment *experiment, size_t index,
                               ak_trial *trial);

/* Fills in the trial's result. It fails only if it cannot keep a message. */
anekit_status ak_trial_measure(anekit_bench *bench, ak_trial *trial);

#endif
