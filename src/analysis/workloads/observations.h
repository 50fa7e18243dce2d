/* Measured rows, each with the outline of its graph, so that it can be timed at any rates. */
#ifndef AK_ANALYSIS_WORKLOADS_OBSERVATIONS_H
#define AK_ANALYSIS_WORKLOADS_OBSERVATIONS_H

#include "anekit/workloads.h"
#include "target/cost/outline.h"

#define AK_NO_FOLD SIZE_MAX

typedef struct ak_observation {
    const anekit_workload *row;
    ak_outline outline;
    size_t fold;
    ak_call_time predicted;
} ak_observation;

typedef struct ak_observations {
    ak_observation *items;
    size_t count;
} ak_observations;

/* Takes the rows of `chip`, or all if that is null, that have a measurement. Free the result even
 * if this fails. */
anekit_status ak_observe(const anekit_workload_table *table, const char *chip,
                         ak_observations *out_observations);
void ak_observations_free(ak_observations *observations);

/* Fits `costs`, which holds where to start, to the observations outside one fold, or to all for
 * AK_NO_FOLD. `moves_all` is anekit_fit_options' `from_priors`. */
anekit_status ak_fit_costs(const ak_observations *observations, size_t held_out, bool moves_all,
                           anekit_cost_model *costs);

#endif
