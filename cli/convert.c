/* anekit convert: writes a model as MIL text and one weight file. */
#include <string.h>

#include "common.h"
#include "costs.h"
#include "figures.h"
#include "print.h"

static const cli_option output_option = {"output", CLI_TEXT,           "DIR", "the folder to write",
                                         'o',      .is_required = true};
static const cli_option legalize_option = {"legalize", CLI_FLAG, NULL,
                                           "rewrite it into what the Neural Engine runs safely"};
static const cli_option segments_option = {"segments", CLI_FLAG, NULL,
                                           "with --legalize: add each ANE segment as a function"};
static const cli_option calibration_option = {
    "calibration", CLI_TEXT, "DIR", "with --legalize: scale values into range for these inputs"};

static const cli_option advice_option = {
    "advice", CLI_TEXT, "KIND", "apply what `plan` advises: all, or one kind", .repeats = true};
static const cli_option force_option = {"force", CLI_FLAG, NULL,
                                        "with --advice: also where no gain is predicted"};

static cli_exit read_kind(const char *name, uint32_t *kinds) {
    for (anekit_advice_kind kind = 0; kind < ANEKIT_ADVICE_KIND_COUNT; kind++) {
        bool is_named = strcmp(name, anekit_advice_name(kind)) == 0;
        if (is_named && kind == ANEKIT_ADVICE_QUANTIZE) {
            return cli_bad_input("quantizing changes the results, so it has its own command: "
                                 "anekit quantize MODEL [--calibration SAMPLES] -o DIR");
        }
        if (is_named && kind == ANEKIT_ADVICE_BATCH) {
            return cli_bad_input("batching changes the inputs: give a flexible input its shape "
                                 "with --shape, or export the model again with a larger one");
        }
        *kinds |= (uint32_t)(is_named || strcmp(name, "all") == 0) << kind;
    }
    return *kinds != 0 ? CLI_DONE
                       : cli_bad_input("--advice takes all, fuse, space-to-depth, pad-channels or "
                                       "notch, not '%s'",
                                       name);
}

static void report_changes(const anekit_advice_report *made) {
    if (made->count == 0) {
        cli_note("no rewrite is predicted to save time, so the model is unchanged\n");
    }
    double before_us = made->plan->latency_us;
    for (size_t i = 0; i < made->count; i++) {
        const anekit_advice *change = &made->items[i];
        cli_note("applied %s to %zu op%s: predicted %s -> %s\n", anekit_advice_name(change->kind),
                 change->op_count, cli_plural(change->op_count), cli_time(before_us).text,
                 cli_time(change->latency_us).text);
        before_us = change->latency_us;
    }
}

static cli_exit report_remaining(const anekit_model *model, const anekit_plan_options *options) {
    anekit_advice_report *left = NULL;
    CLI_TRY(cli_check(anekit_advise(model, options, &left)));
    for (size_t i = 0; i < left->count; i++) {
        const anekit_advice *advice = &left->items[i];
        if (advice->is_advised && !advice->is_automatic) {
            cli_note("not applied: %s (predicted %.2fx): %s\n", anekit_advice_name(advice->kind),
                     advice->speedup, cli_line(advice->remedy, CLI_WHOLE_LINE).text);
        }
    }
    anekit_advice_report_free(left);
    return CLI_DONE;
}

static cli_exit apply_advice(const cli_args *args, cli_model *model,
                             const anekit_cost_model *costs) {
    anekit_apply_options options = {
        .plan = {model->options.chip, cli_text(args, &cli_api_option), .costs = costs},
        .force = cli_given(args, &force_option),
    };
    for (size_t i = 0; i < cli_count(args, &advice_option); i++) {
        uint32_t kinds = 0;
        CLI_TRY(read_kind(cli_text_at(args, &advice_option, i), &kinds));
        options.kinds |= kinds;
    }
    anekit_model *changed = NULL;
    anekit_advice_report *made = NULL;
    CLI_TRY(cli_check(anekit_apply_advice(model->model, &options, &changed, &made)));
    report_changes(made);
    if (made->count > 0) {
        cli_model_replace(model, changed);
    } else {
        anekit_model_free(changed);
    }
    anekit_advice_report_free(made);
    bool wants_all = (options.kinds >> ANEKIT_ADVICE_QUANTIZE & 1) != 0;
    return wants_all ? report_remaining(model->model, &options.plan) : CLI_DONE;
}

static cli_exit follow_advice(const cli_args *args, cli_model *model) {
    if (!cli_given(args, &advice_option)) {
        bool needs_it = cli_given(args, &force_option) || cli_given(args, &cli_api_option) ||
                        cli_given(args, &cli_costs_option);
        return needs_it ? cli_bad_input("--force, --api and --costs need --advice") : CLI_DONE;
    }
    if (anekit_model_function_count(model->model) > 1) {
        return cli_bad_input("--advice is for one function; choose it with --function");
    }
    anekit_cost_model *costs = NULL;
    CLI_TRY(cli_load_costs(args, &costs));
    cli_exit result = apply_advice(args, model, costs);
    anekit_cost_model_free(costs);
    return result;
}

static cli_exit legalize_calibrated(const char *directory, const anekit_model *model,
                                    const anekit_legalize_options *options,
                                    anekit_model **out_model) {
    anekit_calibration *samples = NULL;
    CLI_TRY(cli_check(anekit_calibration_open(directory, &samples)));
    size_t count = anekit_calibration_sample_count(samples);
    anekit_scaling_summary summary;
    cli_exit result =
        cli_check(anekit_legalize_calibrated(model, options, samples, out_model, &summary));
    anekit_calibration_free(samples);
    CLI_TRY(result);
    for (size_t i = 0; i < anekit_model_warning_count(*out_model); i++) {
        cli_warn("%s", anekit_model_warning(*out_model, i));
    }
    cli_note("range scaling from %zu sample%s: sums raised %zu, sums lowered %zu, other values "
             "scaled %zu, ops added %zu\n",
             count, cli_plural(count), summary.sums_raised, summary.sums_lowered,
             summary.values_scaled, summary.ops_added);
    return CLI_DONE;
}

static cli_exit legalize(const cli_args *args, cli_model *model) {
    anekit_legalize_options options = {
        .chip = model->options.chip,
        .add_segments = cli_given(args, &segments_option),
    };
    anekit_model *legal = NULL;
    const char *samples = cli_text(args, &calibration_option);
    if (samples != NULL) {
        CLI_TRY(legalize_calibrated(samples, model->model, &options, &legal));
    } else {
        CLI_TRY(cli_check(anekit_legalize(model->model, &options, &legal)));
    }
    cli_model_replace(model, legal);
    return CLI_DONE;
}

static cli_exit write_model(const cli_args *args, cli_model *model) {
    if (cli_given(args, &calibration_option) && model->options.function == NULL &&
        anekit_model_function_count(model->model) > 1) {
        return cli_bad_input("--calibration is for one function; choose it with --function");
    }
    CLI_TRY(cli_model_narrow(model));
    CLI_TRY(follow_advice(args, model));
    if (cli_given(args, &legalize_option)) {
        CLI_TRY(legalize(args, model));
    } else if (cli_given(args, &segments_option)) {
        return cli_bad_input("--segments needs --legalize");
    } else if (cli_given(args, &calibration_option)) {
        return cli_bad_input("--calibration needs --legalize");
    }
    return cli_check(anekit_model_save(model->model, cli_text(args, &output_option)));
}

static cli_exit convert(const cli_args *args) {
    cli_model model;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_REQUIRED, &model);
    if (result == CLI_DONE) {
        result = write_model(args, &model);
    }
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &output_option,    &legalize_option,
    &segments_option,  &calibration_option,
    &advice_option,    &force_option,
    &cli_api_option,   &cli_costs_option,
    &cli_chip_option,  &cli_function_option,
    &cli_shape_option, &cli_random_weights_option,
    &cli_seed_option,  NULL,
};

const cli_command cli_convert_command = {
    .name = "convert",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a model as DIR/model.mil and DIR/weights/weight.bin",
    .details = "--function keeps one function. --shape fixes the shapes of all its inputs.\n"
               "--calibration takes a folder of NAME.npy, or of one such folder for each sample.\n"
               "--advice takes all, fuse, space-to-depth, pad-channels or notch. Each computes the "
               "same\nfunction, and fixes the shapes of the inputs.",
    .options = options,
    .run = convert,
};
