/* The parts of `anekit plan`. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "anekit/advice.h"
#include "anekit/workloads.h"
#include "common.h"
#include "print.h"

extern const cli_option cli_api_option;
extern const cli_option cli_costs_option;

/* The file that --costs names, or null. */
cli_exit cli_load_costs(const cli_args *args, anekit_cost_model **out_costs);
void cli_warn_unless_from_ane(const char *path, const anekit_cost_model *costs);

/* plan_words.c */

typedef struct cli_figure {
    char text[32];
} cli_figure;

/* Three digits and a unit: "1.25 ms", "18.8 TFLOPS". */
cli_figure cli_time(double microseconds);
cli_figure cli_energy(double millijoules);
cli_figure cli_amount(double value, const char *unit);

#define CLI_WHOLE_LINE 400

typedef struct cli_line_text {
    char text[CLI_WHOLE_LINE + 1];
} cli_line_text;

/* Text from a model on one line of at most `width` bytes. */
cli_line_text cli_line(const char *text, size_t width);

/* A model's plan, and what goes with it. */
typedef struct cli_planned {
    const char *path;
    const cli_model *model;
    const anekit_plan *plan;
    const anekit_advice_report *advice; /* null if there was no search */
} cli_planned;

size_t cli_plan_calls(const anekit_plan *plan); /* to the Neural Engine */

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
