/* anekit hwx fit: fits an activation table to samples of a function. */
#include "hwx.h"

static const cli_option output_option = {
    "output", CLI_TEXT, "FILE.lut", "write the table's 128 bytes", 'o', .is_written = true};

static cli_exit run(const cli_args *args) {
    anekit_activation table;
    anekit_activation_error error;
    CLI_TRY(cli_check(anekit_activation_load(args->operands[0], &table, &error)));
    if (error.inputs == 0) {
        return cli_bad_input("%s is a table already, not samples", args->operands[0]);
    }
    if (cli_given(args, &output_option)) {
        CLI_TRY(cli_check(anekit_activation_save(cli_text(args, &output_option), &table)));
    }
    if (cli_given(args, &cli_json_option)) {
        return cli_print_json(cli_json_fit(&error));
    }
    cli_print_fit(&error);
    return CLI_DONE;
}

static const cli_option *const options[] = {&output_option, &cli_json_option, NULL};

const cli_command cli_hwx_fit_command = {
    .name = "hwx fit",
    .operands = "SAMPLES",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Fit a 33-knot activation table to samples of a function, and report its error",
    .details = "SAMPLES is an .npy file of shape [N, 2], or text with an x and a y on each line.",
    .options = options,
    .run = run,
};
