/* The parts of `anekit plan`. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "common.h"
#include "costs.h"
#include "figures.h"
#include "json.h"

/* A model's plan, and what goes with it. */
typedef struct cli_planned {
    const char *path;
    const cli_model *model;
    const anekit_plan *plan;
    const anekit_advice_report *advice; /* null if there was no search */
} cli_planned;

void cli_plan_print(const cli_planned *planned, bool is_verbose);
json_t *cli_plan_summary_json(const anekit_plan *plan);
json_t *cli_plan_json(const cli_planned *planned);
cli_exit cli_plan_write_page(const cli_planned *planned, const char *path);

/* --chip all */
cli_exit cli_plan_chips(const cli_model *model, anekit_plan_options options, bool is_json);

typedef struct cli_table_job {
    const char *path;
    const char *output; /* where to save a fit; null to predict */
    const char *folds;  /* "workload" or "source" to cross-validate, or null */
    anekit_fit_options fit;
    bool is_json;
} cli_table_job;

/* --workloads and --fit */
cli_exit cli_plan_table(const cli_table_job *job);

#endif
