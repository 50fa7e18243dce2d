/* Tables of small, named workloads: to predict them, to measure them, and to fit the cost model to
 * measurements. docs/cost-model.md gives the format. */
#ifndef ANEKIT_WORKLOADS_H
#define ANEKIT_WORKLOADS_H

#include "anekit/plan.h"

/* One row. Null strings and zero numbers stand for "-". */
typedef struct anekit_workload {
    const char *id;
    const char *chip;
    const char *os;
    const char *family; /* "conv_chain", "matmul"... */
    const char *params; /* "n=1 c=512 h=32 w=32 k=1 depth=8 prec=fp16" */
    double latency_us;  /* as measured */
    double watts;
    const char *api;
    const char *source;
    const char *flags;
    int line; /* in its file, or 0 */
} anekit_workload;

/* A row that another engine timed has this flag, as in not_ane=cpu. */
#define ANEKIT_NOT_ANE_FLAG "not_ane"
ANEKIT_API bool anekit_workload_is_from_ane(const anekit_workload *workload);

/* A caller may also fill one in; only those that were loaded are freed. */
typedef struct anekit_workload_table {
    const char *path; /* for messages; may be null */
    const anekit_workload *rows;
    size_t row_count;
} anekit_workload_table;

/* Refuses a malformed row by its line, an unknown chip, api, family or parameter included. */
ANEKIT_API anekit_status anekit_workloads_load(const char *path, anekit_workload_table **out_table);
ANEKIT_API void anekit_workloads_free(anekit_workload_table *table);

/* Both give the header and then the rows. Release the text with anekit_data_free. */
ANEKIT_API anekit_status anekit_workloads_print(const anekit_workload_table *table,
                                                anekit_data *out_text);
ANEKIT_API anekit_status anekit_workloads_save(const anekit_workload_table *table,
                                               const char *path);

/* The graph that `family` and `params` describe, with weights drawn from `seed`, ready to run.
 * The weights keep activations near the size of inputs that are uniform in [-1, 1). */
ANEKIT_API anekit_status anekit_workload_build(const anekit_workload *workload, uint64_t seed,
                                               anekit_model **out_model);

/* Plans that same graph, without drawing its weights, for the row's `chip` and `api`. It is planned
 * `as_written`, as the published rows were run, unless the chip would then refuse a part of it. */
ANEKIT_API anekit_status anekit_workload_plan(const anekit_workload *workload,
                                              const anekit_cost_model *costs,
                                              anekit_plan **out_plan);

/* How far predictions lie from measurements: |predicted - measured| / measured. */
typedef struct anekit_accuracy {
    size_t latency_rows;
    double latency_median;
    double latency_p90;
    size_t power_rows;
    double power_median;
    size_t split_rows; /* those flagged engines=N */
    size_t splits_right;
    size_t within_interval; /* rows whose latency lies in the interval that a plan gives */
} anekit_accuracy;

ANEKIT_API anekit_status anekit_workloads_score(const anekit_workload_table *table,
                                                const anekit_cost_model *costs,
                                                anekit_accuracy *out_accuracy);

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_fit_options {
    const char *chip; /* takes only this chip's rows; by default all */
    /* Starts from the priors and moves every parameter, as for the built-in values. By default it
     * starts from `start` and moves only those of the rows' chips. */
    bool from_priors;
    const anekit_cost_model *start;
} anekit_fit_options;

/* Fits to the rows that have a latency or watts. A few are enough, because each parameter is also
 * drawn towards where it started. */
ANEKIT_API anekit_status anekit_cost_model_fit(const anekit_workload_table *table,
                                               const anekit_fit_options *options,
                                               anekit_cost_model **out_costs);

typedef enum anekit_folds {
    ANEKIT_FOLDS_BY_WORKLOAD, /* ten folds; rows of the same family and params share one */
    ANEKIT_FOLDS_BY_SOURCE,   /* one fold for each source */
} anekit_folds;

/* Predicts each row from a fit, made as `options` say, to the rows of the other folds. */
ANEKIT_API anekit_status anekit_workloads_cross_validate(const anekit_workload_table *table,
                                                         const anekit_fit_options *options,
                                                         anekit_folds folds,
                                                         anekit_accuracy *out_accuracy);

#endif
