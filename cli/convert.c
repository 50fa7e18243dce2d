/* anekit convert: writes a model as MIL text and one weight file. */
#include "common.h"
#include "print.h"

static const cli_option output_option = {"output", CLI_TEXT,           "DIR", "the folder to write",
                                         'o',      .is_required = true};
static const cli_option legalize_option = {"legalize", CLI_FLAG, NULL,
                                           "rewrite it into what the Neural Engine runs safely"};
static const cli_option segments_option = {"segments", CLI_FLAG, NULL,
                                           "with --legalize: add each ANE segment as a function"};
static const cli_option calibration_option = {
    "calibration", CLI_TEXT, "DIR", "with --legalize: scale values into range for these inputs"};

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
        cli_note("anekit: warning: %s\n", anekit_model_warning(*out_model, i));
    }
    cli_note("range scaling from %zu sample%s: sums raised %zu, sums lowered %zu, other values "
             "scaled %zu, ops added %zu\n",
             count, count == 1 ? "" : "s", summary.sums_raised, summary.sums_lowered,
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
               "--calibration takes a folder of NAME.npy, or of one such folder for each sample.",
    .options = options,
    .run = convert,
};
