/* plan --workloads and plan --fit: tables of workloads, and their measurements. */
#include <stdlib.h>
#include <string.h>

#include "plan.h"

#define ID_WIDTH 40

/* Whatever is reported goes to the document if there is one, and is otherwise printed. */
typedef struct table_run {
    const cli_table_job *job;
    const anekit_workload_table *table;
    json_t *document;
} table_run;

static json_t *number_if(bool is_known, double value) {
    return is_known ? cli_json_number(value) : json_null();
}

static json_t *row_json(const anekit_workload *row, const anekit_plan *plan) {
    json_t *object = json_pack("{so so so}", "id", cli_json_text(row->id), "family",
                               cli_json_text(row->family), "params", cli_json_text(row->params));
    json_t *summary = cli_plan_summary_json(plan);
    json_object_update(object, summary);
    json_decref(summary);
    json_object_set_new(object, "measured_latency_us",
                        number_if(row->latency_us > 0, row->latency_us));
    json_object_set_new(object, "measured_watts", number_if(row->watts > 0, row->watts));
    return object;
}

static void print_row(const anekit_workload *row, const anekit_plan *plan) {
    cli_print("%-10s %-9s %-12s %9s ", cli_line(row->id != NULL ? row->id : "-", ID_WIDTH).text,
              plan->chip, row->family, cli_time(plan->latency_us).text);
    if (row->latency_us > 0) {
        cli_print("%9s %+5.0f%% ", cli_time(row->latency_us).text,
                  100 * (plan->latency_us / row->latency_us - 1));
    } else {
        cli_print("%9s %6s ", "-", "-");
    }
    cli_print("%7.2f W ", plan->watts);
    if (row->watts > 0) {
        cli_print("%7.2f W", row->watts);
    } else {
        cli_print("%9s", "-");
    }
    cli_print(" %7d  %s\n", plan->engines, anekit_bound_name(plan->bound));
}

static cli_exit predict_rows(const table_run *run) {
    json_t *list = run->document != NULL ? json_array() : NULL;
    if (list != NULL) {
        json_object_set_new(run->document, "workloads", list);
    } else {
        cli_print("%-10s %-9s %-12s %9s %9s %6s %9s %9s %7s  %s\n", "id", "chip", "family",
                  "predicted", "measured", "error", "predicted", "measured", "engines", "bound");
    }
    for (size_t i = 0; i < run->table->row_count; i++) {
        const anekit_workload *row = &run->table->rows[i];
        anekit_plan *plan = NULL;
        anekit_status status = anekit_workload_plan(row, run->job->fit.start, &plan);
        if (status != ANEKIT_OK) {
            char *place = cli_format("%s:%d", run->job->path, row->line);
            cli_exit result = cli_check_at(place, status);
            free(place);
            return result;
        }
        if (list != NULL) {
            json_array_append_new(list, row_json(row, plan));
        } else {
            print_row(row, plan);
        }
        anekit_plan_free(plan);
    }
    return CLI_DONE;
}

static json_t *accuracy_json(const anekit_accuracy *score) {
    bool is_timed = score->latency_rows > 0;
    return json_pack(
        "{sI so so sI sI so sI sI}", "latency_rows", (json_int_t)score->latency_rows,
        "latency_median", number_if(is_timed, score->latency_median), "latency_p90",
        number_if(is_timed, score->latency_p90), "within_interval",
        (json_int_t)score->within_interval, "power_rows", (json_int_t)score->power_rows,
        "power_median", number_if(score->power_rows > 0, score->power_median), "split_rows",
        (json_int_t)score->split_rows, "splits_right", (json_int_t)score->splits_right);
}

static void report_accuracy(const table_run *run, const char *key, const char *heading,
                            const anekit_accuracy *score) {
    if (run->document != NULL) {
        json_object_set_new(run->document, key, accuracy_json(score));
        return;
    }
    if (score->latency_rows + score->power_rows + score->split_rows > 0) {
        cli_print("\n%s:\n", heading);
    }
    if (score->latency_rows > 0) {
        cli_print("  latency  %.1f%% at the median and %.1f%% at the 90th percentile; %zu of %zu "
                  "rows in the likely range\n",
                  100 * score->latency_median, 100 * score->latency_p90, score->within_interval,
                  score->latency_rows);
    }
    if (score->power_rows > 0) {
        cli_print("  power    %.1f%% at the median of %zu\n", 100 * score->power_median,
                  score->power_rows);
    }
    if (score->split_rows > 0) {
        cli_print("  engines  %zu of %zu right\n", score->splits_right, score->split_rows);
    }
}

static cli_exit score(const table_run *run, const anekit_cost_model *costs, const char *key,
                      const char *heading) {
    anekit_accuracy accuracy;
    CLI_TRY(cli_check(anekit_workloads_score(run->table, costs, &accuracy)));
    report_accuracy(run, key, heading, &accuracy);
    return CLI_DONE;
}

static void report_parameters(const table_run *run, const anekit_cost_model *costs) {
    json_t *list = run->document != NULL ? json_array() : NULL;
    if (list != NULL) {
        json_object_set_new(run->document, "parameters", list);
    } else {
        cli_print("%-24s %-9s %10s %10s  %s\n", "parameter", "scope", "before", "fitted", "unit");
    }
    for (size_t i = 0; anekit_cost_parameter_at(costs, i).name != NULL; i++) {
        anekit_cost_parameter now = anekit_cost_parameter_at(costs, i);
        double before = anekit_cost_parameter_at(run->job->fit.start, i).value;
        if (now.value != before && list != NULL) {
            json_array_append_new(list, json_pack("{ss ss ss ss so so}", "name", now.name, "scope",
                                                  now.scope, "unit", now.unit, "meaning",
                                                  now.meaning, "before", cli_json_number(before),
                                                  "value", cli_json_number(now.value)));
        } else if (now.value != before) {
            cli_print("%-24s %-9s %10.4g %10.4g  %s\n", now.name, now.scope, before, now.value,
                      now.unit);
        }
    }
}

static cli_exit save_fit(const table_run *run, const anekit_cost_model *costs) {
    CLI_TRY(cli_check(anekit_cost_model_save(costs, run->job->output)));
    report_parameters(run, costs);
    CLI_TRY(score(run, run->job->fit.start, "accuracy_before", "Error before the fit"));
    CLI_TRY(score(run, costs, "accuracy", "Error after the fit, on the same rows"));
    cli_note("wrote %s; give it to `anekit plan` with --costs\n", run->job->output);
    cli_warn_unless_from_ane(run->job->output, costs);
    return CLI_DONE;
}

static cli_exit fit(const table_run *run) {
    anekit_cost_model *costs = NULL;
    CLI_TRY(cli_check(anekit_cost_model_fit(run->table, &run->job->fit, &costs)));
    cli_exit result = save_fit(run, costs);
    anekit_cost_model_free(costs);
    return result;
}

static cli_exit cross_validate(const table_run *run) {
    bool is_by_source = strcmp(run->job->folds, "source") == 0;
    anekit_accuracy accuracy;
    CLI_TRY(cli_check(anekit_workloads_cross_validate(
        run->table, &run->job->fit,
        is_by_source ? ANEKIT_FOLDS_BY_SOURCE : ANEKIT_FOLDS_BY_WORKLOAD, &accuracy)));
    report_accuracy(run, "cross_validation", "Error on rows that each fit had left out", &accuracy);
    return CLI_DONE;
}

static void report_other_engines(const table_run *run) {
    size_t count = 0;
    for (size_t i = 0; i < run->table->row_count; i++) {
        count += !anekit_workload_is_from_ane(&run->table->rows[i]);
    }
    if (run->document != NULL) {
        json_object_set_new(run->document, "not_ane_rows", json_integer((json_int_t)count));
    }
    if (count > 0) {
        cli_warn("%s: %zu of %zu rows are flagged " ANEKIT_NOT_ANE_FLAG
                 ": they were not measured on a Neural Engine",
                 run->job->path, count, run->table->row_count);
    }
}

static cli_exit work(const table_run *run) {
    report_other_engines(run);
    if (run->job->output != NULL) {
        CLI_TRY(fit(run));
    } else {
        CLI_TRY(predict_rows(run));
        CLI_TRY(score(run, run->job->fit.start, "accuracy",
                      "Error against the measured columns, which the fit may have seen"));
    }
    return run->job->folds != NULL ? cross_validate(run) : CLI_DONE;
}

cli_exit cli_plan_table(const cli_table_job *job) {
    anekit_workload_table *table = NULL;
    CLI_TRY(cli_check(anekit_workloads_load(job->path, &table)));
    table_run run = {job, table, job->is_json ? json_pack("{ss}", "evidence", "predicted") : NULL};
    cli_exit result = work(&run);
    anekit_workloads_free(table);
    if (result == CLI_DONE && run.document != NULL) {
        return cli_print_json(run.document);
    }
    json_decref(run.document);
    return result;
}
