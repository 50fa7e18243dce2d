/* anekit convert: writes a model as MIL text and one weight file. */
#include "common.h"
#include "print.h"

static const cli_option output_option = {"output", CLI_TEXT,           "DIR", "the folder to write",
                                         'o',      .is_required = true};
static const cli_option legalize_option = {"legalize", CLI_FLAG, NULL,
                                           "rewrite it into what the Neural Engine runs safely"};
static const cli_option segments_option = {"segments", CLI_FLAG, NULL,
                                           "with --legalize: add each ANE segment as a function"};

static cli_exit legalize(const cli_args *args, cli_model *model) {
    anekit_legalize_options options = {
        .chip = model->options.chip,
        .add_segments = cli_given(args, &segments_option),
    };
    anekit_model *legal = NULL;
    CLI_TRY(cli_check(anekit_legalize(model->model, &options, &legal)));
    cli_model_replace(model, legal);
    return CLI_DONE;
}

static cli_exit write_model(const cli_args *args, cli_model *model) {
    CLI_TRY(cli_model_narrow(model));
    if (cli_given(args, &legalize_option)) {
        CLI_TRY(legalize(args, model));
    } else if (cli_given(args, &segments_option)) {
        return cli_bad_input("--segments needs --legalize");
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
    &output_option,
    &legalize_option,
    &segments_option,
    &cli_chip_option,
    &cli_function_option,
    &cli_shape_option,
    &cli_random_weights_option,
    &cli_seed_option,
    NULL,
};

const cli_command cli_convert_command = {
    .name = "convert",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a model as DIR/model.mil and DIR/weights/weight.bin",
    .details = "--function keeps one function. --shape fixes the shapes of all its inputs.",
    .options = options,
    .run = convert,
};
