/* anekit convert: writes a model as MIL text and one weight file. */
#include "common.h"
#include "print.h"

static const cli_option output_option = {"output", CLI_TEXT,           "DIR", "the folder to write",
                                         'o',      .is_required = true};

static cli_exit write_model(const cli_args *args, cli_model *model) {
    CLI_TRY(cli_model_narrow(model));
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
    &output_option,    &cli_function_option,
    &cli_shape_option, &cli_random_weights_option,
    &cli_seed_option,  NULL,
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
