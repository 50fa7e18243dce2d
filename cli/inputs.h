/* The arrays that the command line gives for a function's inputs. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "common.h"

extern const cli_option cli_input_option;
extern const cli_option cli_inputs_option;
extern const cli_option cli_random_inputs_option;

typedef struct cli_input {
    anekit_port port;
    char *path; /* null if no file gives this input */
    anekit_array array;
} cli_input;

typedef struct cli_inputs {
    cli_input *items; /* one for each input of the function, states included */
    size_t count;
} cli_inputs;

/* Reads the files of -i and --inputs, and gives their shapes to the model's flexible inputs. Only
 * states may be left out, unless --random-inputs is given. Free the result whatever the outcome. */
cli_exit cli_inputs_read(const cli_args *args, cli_model *model, cli_inputs *out_inputs);
cli_exit cli_inputs_read_hwx(const cli_args *args, const anekit_hwx *hwx, cli_inputs *out_inputs);
void cli_inputs_free(cli_inputs *inputs);

#endif
