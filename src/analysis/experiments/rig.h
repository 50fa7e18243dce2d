/* A point's programs on one engine, with random inputs, ready to run again and again. */
#ifndef AK_ANALYSIS_EXPERIMENTS_RIG_H
#define AK_ANALYSIS_EXPERIMENTS_RIG_H

#include "analysis/experiments/catalog.h"
#include "analysis/runner.h"

typedef struct ak_rig {
    ak_runner calls[AK_MOST_CALLS];
    size_t call_count;
} ak_rig;

/* Refuses a model of which a part would run on another engine than `options` names. The same seed
 * gives the same inputs on every engine. Close the rig whatever the outcome. */
anekit_status ak_rig_open(anekit_model *const *models, size_t count,
                          const anekit_compile_options *options, uint64_t seed, ak_rig *out_rig);
void ak_rig_close(ak_rig *rig);

anekit_status ak_rig_run(const ak_rig *rig);

/* The worst difference between their latest outputs: in L2 as a share of the oracle's norm, or in
 * one element as a share of its greatest. Fails if the oracle's could not tell right from wrong. */
anekit_status ak_rig_compare(const ak_rig *rig, const ak_rig *oracle, double *out_error);

#endif
