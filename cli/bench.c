/* anekit bench: the published experiments, on any engine. */
#include "bench.h"

#include <limits.h>
#include <stdlib.h>

#include "common.h"
#include "costs.h"
#include "interrupt.h"

static const char *const size_names[] = {"full", "small", "tiny", NULL};

static const cli_option list_option = {"list", CLI_FLAG, NULL, "name the experiments, and stop"};
static const cli_option output_option = {
    "output", CLI_TEXT,          "FILE.tsv", "write rows for `plan --workloads` and `plan --fit`",
    'o',      .is_written = true};
static const cli_option size_option = {
    "size", CLI_TEXT, "NAME", "full (the default on ane), small (the default elsewhere) or tiny",
    .choices = size_names};
static const cli_option quick_option = {"quick", CLI_FLAG, NULL,
                                        "one size smaller, and 0.02 s for each point"};
static const cli_option time_option = {"time", CLI_NUMBER, "SECONDS",
                                       "how long to time each point (default: 0.25)"};
static const cli_option warm_up_option = {
    "warm-up", CLI_NUMBER, "SECONDS", "how long to run it first (default: 0.5 on ane, else 0.25)"};
static const cli_option power_option = {"power", CLI_NUMBER, "SECONDS",
                                        "how long each reading of power takes (default: 10)"};

typedef struct bench_run {
    anekit_bench *bench;
    size_t *experiments; /* those chosen, each once */
    size_t experiment_count;
    size_t point_count;
    size_t points_begun;
    size_t failures;
    const char *output;
    size_t rows_written;
    json_t *results; /* null unless the report is JSON */
} bench_run;

static void choose(bench_run *run, size_t experiment) {
    for (size_t i = 0; i < run->experiment_count; i++) {
        if (run->experiments[i] == experiment) {
            return;
        }
    }
    run->experiments[run->experiment_count++] = experiment;
    run->point_count += anekit_experiment_at(experiment).point_count;
}

static cli_exit choose_experiments(const cli_args *args, bench_run *run) {
    size_t total = 0;
    while (anekit_experiment_at(total).name != NULL) {
        total++;
    }
    run->experiments = cli_alloc(total, sizeof(size_t));
    for (size_t i = 0; args->operand_count == 0 && i < total; i++) {
        choose(run, i);
    }
    for (int i = 0; i < args->operand_count; i++) {
        size_t experiment = 0;
        CLI_TRY(cli_check(anekit_experiment_find(args->operands[i], &experiment)));
        choose(run, experiment);
    }
    return CLI_DONE;
}

static cli_exit read_seconds(const cli_args *args, const cli_option *option, double *out_seconds) {
    *out_seconds = cli_number(args, option, 0);
    if (cli_given(args, option) && *out_seconds <= 0) {
        return cli_bad_input("--%s takes a number of seconds above 0", option->name);
    }
    return CLI_DONE;
}

static cli_exit open_bench(const cli_args *args, const anekit_cost_model *costs,
                           anekit_bench **out_bench) {
    anekit_bench_options options = {
        .engine = cli_text(args, &cli_engine_option),
        .chip = cli_text(args, &cli_chip_option),
        .threads = (int)cli_integer(args, &cli_threads_option, 0),
        .size = cli_text(args, &size_option),
        .quick = cli_given(args, &quick_option),
        .seed = cli_seed(args),
        .costs = costs,
        .interrupt = cli_interrupt_flag(),
    };
    CLI_TRY(read_seconds(args, &time_option, &options.seconds));
    CLI_TRY(read_seconds(args, &warm_up_option, &options.warm_up_seconds));
    CLI_TRY(read_seconds(args, &power_option, &options.power_seconds));
    return cli_check(anekit_bench_create(&options, out_bench));
}

/* After every point, so that not even a frozen machine loses a row. */
static cli_exit save_rows(bench_run *run) {
    anekit_workload_table table = anekit_bench_rows(run->bench);
    if (run->output != NULL && table.row_count > run->rows_written) {
        CLI_TRY(cli_check(anekit_workloads_save(&table, run->output)));
        run->rows_written = table.row_count;
    }
    return CLI_DONE;
}

static cli_exit measure_point(bench_run *run, size_t experiment, size_t index) {
    const anekit_measurement *point = anekit_bench_point(run->bench, experiment, index);
    cli_note("[%zu/%zu] %s: %s\n", ++run->points_begun, run->point_count, point->id, point->label);
    CLI_TRY(cli_check(anekit_bench_measure(run->bench, experiment, index)));
    if (point->outcome == ANEKIT_OUTCOME_WRONG || point->outcome == ANEKIT_OUTCOME_FAILED) {
        cli_error("%s: %s", point->id, point->message);
        run->failures++;
    }
    return save_rows(run);
}

static cli_exit run_experiment(bench_run *run, size_t experiment) {
    size_t count = anekit_experiment_at(experiment).point_count;
    for (size_t i = 0; i < count && !cli_is_interrupted(); i++) {
        CLI_TRY(measure_point(run, experiment, i));
    }
    anekit_conclusion conclusion;
    CLI_TRY(cli_check(anekit_bench_conclude(run->bench, experiment, &conclusion)));
    if (run->results != NULL) {
        json_array_append_new(run->results,
                              cli_bench_result_json(run->bench, experiment, &conclusion));
    } else {
        cli_bench_print_result(run->bench, experiment, &conclusion);
    }
    return CLI_DONE;
}

static cli_exit sum_up(const bench_run *run) {
    anekit_bench_info setup = anekit_bench_describe(run->bench);
    if (run->rows_written > 0) {
        cli_note("wrote %zu row%s to %s%s\n", run->rows_written, cli_plural(run->rows_written),
                 run->output, setup.is_ane ? "" : ", flagged " ANEKIT_NOT_ANE_FLAG);
    } else if (run->output != NULL) {
        cli_note("there are no rows, so %s was not written\n", run->output);
    }
    if (run->results != NULL) {
        json_t *document = cli_bench_setup_json(&setup);
        json_object_set_new(document, "failures", json_integer((json_int_t)run->failures));
        cli_json_set_flag(document, "interrupted", cli_is_interrupted());
        json_object_set(document, "experiments", run->results);
        CLI_TRY(cli_print_json(document));
    }
    if (run->failures > 0) {
        return cli_failed("%zu of %zu points went wrong or failed, and have no measurement",
                          run->failures, run->points_begun);
    }
    return CLI_DONE;
}

static cli_exit run_chosen(const cli_args *args, const anekit_cost_model *costs, bench_run *run) {
    CLI_TRY(choose_experiments(args, run));
    CLI_TRY(open_bench(args, costs, &run->bench));
    anekit_bench_info setup = anekit_bench_describe(run->bench);
    if (setup.note != NULL) {
        cli_warn("%s", setup.note);
    }
    if (run->results == NULL) {
        cli_bench_print_setup(&setup);
    }
    cli_catch_interrupts();
    for (size_t i = 0; i < run->experiment_count && !cli_is_interrupted(); i++) {
        CLI_TRY(run_experiment(run, run->experiments[i]));
    }
    return sum_up(run);
}

static cli_exit bench(const cli_args *args) {
    bool is_json = cli_given(args, &cli_json_option);
    if (cli_given(args, &list_option)) {
        if (is_json) {
            return cli_print_json(cli_bench_list_json());
        }
        cli_bench_print_list();
        return CLI_DONE;
    }
    anekit_cost_model *costs = NULL;
    CLI_TRY(cli_load_costs(args, &costs));
    bench_run run = {.output = cli_text(args, &output_option),
                     .results = is_json ? json_array() : NULL};
    cli_exit result = run_chosen(args, costs, &run);
    json_decref(run.results);
    free(run.experiments);
    anekit_bench_free(run.bench);
    anekit_cost_model_free(costs);
    cli_end_if_interrupted();
    return result;
}

static const cli_option *const options[] = {
    &list_option,      &cli_engine_option,
    &cli_chip_option,  &cli_threads_option,
    &size_option,      &quick_option,
    &time_option,      &warm_up_option,
    &power_option,     &cli_seed_option,
    &cli_costs_option, &output_option,
    &cli_json_option,  NULL,
};

const cli_command cli_bench_command = {
    .name = "bench",
    .operands = "[EXPERIMENT...]",
    .max_operands = INT_MAX,
    .summary = "Run the published Neural Engine experiments, and set them beside predictions",
    .details = "It runs them all unless some are named. Each result is checked on another engine. "
               "Only times\nfrom the ane engine say anything about a Neural Engine. To refit the "
               "planner to this Mac:\n"
               "  anekit bench -o mine.tsv\n"
               "  anekit plan --fit mine.tsv -o mine.json",
    .options = options,
    .run = bench,
};
