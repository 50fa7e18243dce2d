/* anekit plan: how fast a model would run on a chip, at what power, and what to change. */
#include "plan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const cli_option chip_option = {"chip", CLI_TEXT, "NAME",
                                       "m1 to m6, m4-pro, m2-max, m1-ultra and so on, or all"};
static const cli_option engine_option = {
    "engine", CLI_TEXT, "NAME", "ane (the default), auto to leave small segments out, or cpu"};
static const cli_option zeros_option = {
    "zeros", CLI_NUMBER, "SHARE", "suppose that this share of absent weights is zero (default: 0)"};
static const cli_option html_option = {
    "html", CLI_TEXT, "FILE", "also write the plan as one self-contained page", .is_written = true};
static const cli_option verbose_option = {
    "verbose", CLI_FLAG, NULL, "list every segment and layer, and all that was tried", 'v'};
static const cli_option no_advice_option = {"no-advice", CLI_FLAG, NULL, "do not look for advice"};
static const cli_option workloads_option = {"workloads", CLI_TEXT, "FILE.tsv",
                                            "predict each row of a table, in place of a model"};
static const cli_option fit_option = {"fit", CLI_TEXT, "FILE.tsv",
                                      "fit the cost model to a table of measurements"};
static const cli_option output_option = {"output",
                                         CLI_TEXT,
                                         "FILE",
                                         "with --fit: the file to write",
                                         'o',
                                         .is_written = true,
                                         .updates = &cli_costs_option};
static const cli_option folds_option = {
    "cross-validate", CLI_TEXT, "BY",
    "with a table: score fits on rows left out, by workload or source"};
static const cli_option priors_option = {"from-priors", CLI_FLAG, NULL,
                                         "fit every parameter afresh, as the built-in ones were"};

static cli_exit report(const cli_args *args, const cli_planned *planned) {
    const char *page = cli_text(args, &html_option);
    if (page != NULL) {
        CLI_TRY(cli_plan_write_page(planned, page));
    }
    if (cli_given(args, &cli_json_option)) {
        return cli_print_json(cli_plan_json(planned));
    }
    cli_plan_print(planned, cli_given(args, &verbose_option));
    return CLI_DONE;
}

static cli_exit plan_alone(const cli_args *args, const cli_model *model,
                           const anekit_plan_options *options) {
    anekit_plan *plan = NULL;
    CLI_TRY(cli_check(anekit_plan_create(model->model, options, &plan)));
    cli_exit result = report(args, &(cli_planned){args->operands[0], model, plan});
    anekit_plan_free(plan);
    return result;
}

static cli_exit plan_open_model(const cli_args *args, const cli_model *model,
                                const anekit_cost_model *costs) {
    anekit_plan_options options = {
        .chip = cli_text(args, &chip_option),
        .api = cli_text(args, &cli_api_option),
        .engine = cli_text(args, &engine_option),
        .function = model->options.function,
        .shapes = model->options.shapes,
        .shape_count = model->options.shape_count,
        .as_written = model->options.as_written,
        .zero_share = cli_number(args, &zeros_option, 0),
        .costs = costs,
    };

    if (options.chip != NULL && strcasecmp(options.chip, "all") == 0) {
        CLI_TRY(cli_refuse(args, (const cli_option *[]){&html_option, NULL}, "is for one chip"));
        return cli_plan_chips(model, options, cli_given(args, &cli_json_option));
    }
    if (cli_given(args, &no_advice_option)) {
        return plan_alone(args, model, &options);
    }
    anekit_advice_report *advice = NULL;
    if (anekit_advise(model->model, &options, &advice) != ANEKIT_OK) {
        /* If the plan itself is at fault, that is the error to report. */
        char *cause = cli_format("%s", anekit_error_message());
        cli_exit result = plan_alone(args, model, &options);
        if (result == CLI_DONE) {
            cli_warn("there is no advice: %s", cause);
        }
        free(cause);
        return result;
    }
    cli_exit result = report(args, &(cli_planned){args->operands[0], model, advice->plan, advice});
    anekit_advice_report_free(advice);
    return result;
}

static cli_exit plan_model(const cli_args *args, const anekit_cost_model *costs) {
    static const cli_option *const for_tables[] = {
        &workloads_option, &fit_option, &output_option, &folds_option, &priors_option, NULL};
    CLI_TRY(cli_refuse(args, for_tables, "is for a table, and takes no MODEL"));
    cli_model model;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_OPTIONAL, &model);
    if (result == CLI_DONE) {
        result = plan_open_model(args, &model, costs);
    }
    cli_model_close(&model);
    return result;
}

static cli_exit plan_table(const cli_args *args, const anekit_cost_model *costs) {
    static const cli_option *const for_models[] = {
        &html_option,         &cli_api_option,   &engine_option,
        &cli_function_option, &cli_shape_option, &cli_as_written_option,
        &no_advice_option,    &zeros_option,     NULL};
    bool fits = cli_given(args, &fit_option);
    if (fits == cli_given(args, &workloads_option)) {
        return cli_bad_input("plan takes one of MODEL, --workloads FILE.tsv and --fit FILE.tsv; "
                             "see 'anekit plan --help'");
    }
    CLI_TRY(cli_refuse(args, for_models, "is for a MODEL, not for a table"));
    if (fits != cli_given(args, &output_option)) {
        return cli_bad_input(fits ? "--fit needs -o FILE, the file to write" : "-o needs --fit");
    }
    cli_table_job job = {
        .path = cli_text(args, fits ? &fit_option : &workloads_option),
        .output = cli_text(args, &output_option),
        .folds = cli_text(args, &folds_option),
        .fit = {cli_text(args, &chip_option), cli_given(args, &priors_option), costs},
        .is_json = cli_given(args, &cli_json_option),
    };
    if (job.folds == NULL && !fits) {
        CLI_TRY(
            cli_refuse(args, (const cli_option *[]){&chip_option, &priors_option, NULL},
                       "needs --fit or --cross-validate: each row of a table names its own chip"));
    }
    if (job.folds != NULL && strcmp(job.folds, "workload") != 0 &&
        strcmp(job.folds, "source") != 0) {
        return cli_bad_input("--cross-validate takes workload or source, not '%s'", job.folds);
    }
    return cli_plan_table(&job);
}

static cli_exit plan(const cli_args *args) {
    anekit_cost_model *costs = NULL;
    CLI_TRY(cli_load_costs(args, &costs));
    cli_exit result = args->operand_count > 0 ? plan_model(args, costs) : plan_table(args, costs);
    anekit_cost_model_free(costs);
    return result;
}

static const cli_option *const options[] = {
    &chip_option,           &cli_api_option,   &engine_option,
    &cli_function_option,   &cli_shape_option, &cli_costs_option,
    &cli_as_written_option, &no_advice_option, &zeros_option,
    &verbose_option,        &html_option,      &cli_json_option,
    &workloads_option,      &fit_option,       &output_option,
    &folds_option,          &priors_option,    NULL,
};

const cli_command cli_plan_command = {
    .name = "plan",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "Predict a model's latency and power on a chip, and advise on what to change",
    .details = "It needs no weights and no Mac; every figure is a prediction. `anekit convert "
               "--advice all`\napplies the advice. `anekit bench` writes the tables that "
               "--workloads and --fit read.",
    .options = options,
    .run = plan,
};
