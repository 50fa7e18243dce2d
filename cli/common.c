#include "common.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "print.h"

const cli_option cli_json_option = {"json", CLI_FLAG, NULL, "report as JSON"};
static const char *const engine_names[] = {"auto", "ane", "sim", "cpu", NULL};
static const char *const chip_names[] = {"m1", "m2", "m3", "m4", "m5", "m6", NULL};

const cli_option cli_engine_option = {
    "engine", CLI_TEXT, "NAME", "auto (the default), ane, sim or cpu", .choices = engine_names};
const cli_option cli_chip_option = {
    "chip", CLI_TEXT, "NAME", "m1 to m6 (default: this Mac's, else m4)", .choices = chip_names};
const cli_option cli_as_written_option = {"as-written", CLI_FLAG, NULL,
                                          "do not mend what the Neural Engine would miscompute"};
const cli_option cli_function_option = {"function", CLI_TEXT, "NAME",
                                        "the function of the model to use"};
const cli_option cli_shape_option = {"shape", CLI_TEXT, "NAME=1x3x8",
                                     "the shape of a flexible input", .repeats = true};
const cli_option cli_threads_option = {"threads", CLI_INTEGER,
                                       "N",       "threads to use (default: one a processor)",
                                       .low = 1,  .high = ANEKIT_MAX_THREADS};
const cli_option cli_seed_option = {"seed", CLI_INTEGER, "N",
                                    "seed for what is random (default: 0)", .high = INT64_MAX};
const cli_option cli_random_weights_option = {"random-weights", CLI_FLAG, NULL,
                                              "draw absent weights from the seed"};

uint64_t cli_seed(const cli_args *args) {
    return (uint64_t)cli_integer(args, &cli_seed_option, 0);
}

double cli_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

cli_exit cli_model_find_input(const cli_model *model, const cli_option *option, const char *pair,
                              size_t *out_index, const char **out_value) {
    const char *equals = strchr(pair, '=');
    if (equals == NULL || equals[1] == '\0') {
        return cli_bad_input("--%s takes %s, not '%s'", option->name, option->value_name, pair);
    }
    *out_value = equals + 1;
    char *name = cli_format("%.*s", (int)(equals - pair), pair);
    anekit_status status = anekit_function_find_input(model->function, name, out_index);
    free(name);
    return cli_check(status);
}

/* Reads "1x3x224x224"; commas serve as well. */
static bool parse_shape(const char *text, anekit_type *out_shape) {
    while (isdigit((unsigned char)*text) && out_shape->rank < ANEKIT_MAX_RANK) {
        char *end = NULL;
        errno = 0;
        out_shape->dims[out_shape->rank++] = strtoll(text, &end, 10);
        if (errno != 0 || (*end != 'x' && *end != ',')) {
            return errno == 0 && *end == '\0';
        }
        text = end + 1;
    }
    return false;
}

static cli_exit read_shapes(const cli_args *args, cli_model *model) {
    size_t count = cli_count(args, &cli_shape_option);
    size_t capacity = count + anekit_function_input_count(model->function);
    model->shapes = cli_alloc(capacity, sizeof(anekit_port));
    model->options.shapes = model->shapes;
    for (size_t i = 0; i < count; i++) {
        const char *pair = cli_text_at(args, &cli_shape_option, i);
        const char *text = NULL;
        size_t index = 0;
        CLI_TRY(cli_model_find_input(model, &cli_shape_option, pair, &index, &text));
        anekit_port *shape = &model->shapes[model->options.shape_count++];
        shape->name = anekit_function_input(model->function, index).name;
        if (!parse_shape(text, &shape->type)) {
            return cli_bad_input("--shape %s: a shape is 1 to %d sizes, such as 1x3x224x224", pair,
                                 ANEKIT_MAX_RANK);
        }
    }
    return CLI_DONE;
}

void cli_model_suggest_shape(cli_model *model, size_t input_index, const anekit_type *shape) {
    const char *name = anekit_function_input(model->function, input_index).name;
    for (size_t i = 0; i < model->options.shape_count; i++) {
        if (strcmp(model->shapes[i].name, name) == 0) {
            return;
        }
    }
    model->shapes[model->options.shape_count++] = (anekit_port){name, *shape};
}

cli_exit cli_model_open(const cli_args *args, anekit_weights_mode weights, cli_model *out_model) {
    *out_model = (cli_model){0};
    out_model->options = (anekit_compile_options){
        .engine = cli_text(args, &cli_engine_option),
        .function = cli_text(args, &cli_function_option),
        .threads = (int)cli_integer(args, &cli_threads_option, 0),
        .chip = cli_text(args, &cli_chip_option),
        .as_written = cli_given(args, &cli_as_written_option),
    };
    anekit_load_options load = {
        .weights = cli_given(args, &cli_random_weights_option) ? ANEKIT_WEIGHTS_RANDOM : weights,
        .seed = cli_seed(args),
    };
    CLI_TRY(cli_check(anekit_model_load(args->operands[0], &load, &out_model->model)));
    for (size_t i = 0; i < anekit_model_warning_count(out_model->model); i++) {
        cli_warn("%s", anekit_model_warning(out_model->model, i));
    }
    CLI_TRY(cli_check(anekit_model_find_function(out_model->model, out_model->options.function,
                                                 &out_model->function)));
    return read_shapes(args, out_model);
}

void cli_model_replace(cli_model *model, anekit_model *replacement) {
    anekit_model_free(model->model);
    model->model = replacement;
    model->function = anekit_model_function(replacement, 0);
    model->options.shape_count = 0; /* their names belonged to the old model */
}

cli_exit cli_model_narrow(cli_model *model) {
    if (model->options.function != NULL || model->options.shape_count > 0) {
        anekit_model *part = NULL;
        CLI_TRY(cli_check(anekit_model_extract(model->model, &model->options, &part)));
        cli_model_replace(model, part);
    }
    return CLI_DONE;
}

void cli_model_close(cli_model *model) {
    anekit_model_free(model->model);
    free(model->shapes);
    *model = (cli_model){0};
}
