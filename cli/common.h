/* The options that several commands share, and the model that they describe. */
#ifndef CLI_COMMON_H
#define CLI_COMMON_H

#include "anekit/anekit.h"
#include "command.h"

extern const cli_option cli_json_option;
extern const cli_option cli_engine_option;
extern const cli_option cli_chip_option;
extern const cli_option cli_as_written_option;
extern const cli_option cli_function_option;
extern const cli_option cli_shape_option;
extern const cli_option cli_threads_option;
extern const cli_option cli_seed_option;
extern const cli_option cli_random_weights_option;

typedef struct cli_model {
    anekit_model *model;
    const anekit_function *function; /* the one that --function names, else the default */
    anekit_compile_options options;  /* from the options above */
    anekit_port *shapes;             /* behind options.shapes */
} cli_model;

/* Loads the first operand and prints its warnings. --random-weights overrides `weights`.
 * Close the result whatever the outcome. */
cli_exit cli_model_open(const cli_args *args, anekit_weights_mode weights, cli_model *out_model);
void cli_model_close(cli_model *model);

/* Replaces the model with what --function and --shape select of it, if either was given. */
cli_exit cli_model_narrow(cli_model *model);

/* Takes over `replacement` and frees the model before it. `function` becomes its first. */
void cli_model_replace(cli_model *model, anekit_model *replacement);

/* Splits NAME=VALUE, where NAME is an input of the function. */
cli_exit cli_model_find_input(const cli_model *model, const cli_option *option, const char *pair,
                              size_t *out_index, const char **out_value);

/* Asks for a shape for an input, unless --shape already has. */
void cli_model_suggest_shape(cli_model *model, size_t input_index, const anekit_type *shape);

uint64_t cli_seed(const cli_args *args);

/* A monotonic clock. */
double cli_now_ms(void);

#endif
