#include "inputs.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "print.h"

const cli_option cli_input_option = {
    "input", CLI_TEXT,       "NAME=FILE.npy", "one input, or a state's first value",
    'i',     .repeats = true};
const cli_option cli_inputs_option = {"inputs", CLI_TEXT, "DIR",
                                      "read each input from DIR/NAME.npy"};
const cli_option cli_random_inputs_option = {"random-inputs", CLI_FLAG, NULL,
                                             "draw the inputs that no file gives from the seed"};

/* Splits NAME=FILE for a program that is not a model. */
static cli_exit find_port(const cli_inputs *inputs, const char *pair, size_t *out_index,
                          const char **out_path) {
    size_t length = strcspn(pair, "=");
    if (pair[length] == '\0' || pair[length + 1] == '\0') {
        return cli_bad_input("--input takes %s, not '%s'", cli_input_option.value_name, pair);
    }
    *out_path = pair + length + 1;
    for (*out_index = 0; *out_index < inputs->count; ++*out_index) {
        const char *name = inputs->items[*out_index].port.name;
        if (strlen(name) == length && strncmp(name, pair, length) == 0) {
            return CLI_DONE;
        }
    }
    return cli_bad_input("there is no input '%.*s'; 'anekit hwx dump' lists them", (int)length,
                         pair);
}

static cli_exit find_named_files(const cli_args *args, const cli_model *model, cli_inputs *inputs) {
    size_t count = cli_count(args, &cli_input_option);
    for (size_t i = 0; i < count; i++) {
        const char *pair = cli_text_at(args, &cli_input_option, i);
        const char *path = NULL;
        size_t index = 0;
        CLI_TRY(model == NULL
                    ? find_port(inputs, pair, &index, &path)
                    : cli_model_find_input(model, &cli_input_option, pair, &index, &path));
        cli_input *input = &inputs->items[index];
        if (input->path != NULL) {
            return cli_bad_input("input '%s' is given twice", input->port.name);
        }
        input->path = cli_format("%s", path);
    }
    return CLI_DONE;
}

static cli_exit find_other_file(const cli_args *args, cli_input *input) {
    const char *directory = cli_text(args, &cli_inputs_option);
    bool is_optional =
        input->port.type.kind == ANEKIT_STATE || cli_given(args, &cli_random_inputs_option);
    if (directory != NULL) {
        input->path = cli_npy_path(directory, input->port.name);
        if (is_optional && !cli_path_exists(input->path)) {
            free(input->path);
            input->path = NULL;
        }
    } else if (!is_optional) {
        return cli_bad_input("input '%s' (%s) is not given; pass -i %s=FILE.npy, --inputs DIR or "
                             "--random-inputs",
                             input->port.name, anekit_type_format(&input->port.type).text,
                             input->port.name);
    }
    return CLI_DONE;
}

static cli_exit read_file(cli_model *model, size_t index, cli_input *input) {
    char *place = cli_format("input '%s'", input->port.name);
    cli_exit result = cli_check_at(place, anekit_npy_load(input->path, &input->array));
    free(place);
    if (result == CLI_DONE && model != NULL && anekit_type_count(&input->port.type) < 0) {
        cli_model_suggest_shape(model, index, &input->array.type);
    }
    return result;
}

static cli_exit read_files(const cli_args *args, cli_model *model, cli_inputs *inputs) {
    const char *directory = cli_text(args, &cli_inputs_option);
    if (directory != NULL && !cli_is_directory(directory)) {
        return cli_bad_input("--inputs %s: there is no such folder", directory);
    }
    CLI_TRY(find_named_files(args, model, inputs));
    for (size_t i = 0; i < inputs->count; i++) {
        cli_input *input = &inputs->items[i];
        if (input->path == NULL) {
            CLI_TRY(find_other_file(args, input));
        }
        if (input->path != NULL) {
            CLI_TRY(read_file(model, i, input));
        }
    }
    return CLI_DONE;
}

cli_exit cli_inputs_read(const cli_args *args, cli_model *model, cli_inputs *out_inputs) {
    out_inputs->count = anekit_function_input_count(model->function);
    out_inputs->items = cli_alloc(out_inputs->count, sizeof(cli_input));
    for (size_t i = 0; i < out_inputs->count; i++) {
        out_inputs->items[i].port = anekit_function_input(model->function, i);
    }
    return read_files(args, model, out_inputs);
}

cli_exit cli_inputs_read_hwx(const cli_args *args, const anekit_hwx *hwx, cli_inputs *out_inputs) {
    anekit_hwx_info info = anekit_hwx_describe(hwx);
    *out_inputs = (cli_inputs){cli_alloc(info.tensor_count, sizeof(cli_input)), 0};
    for (size_t i = 0; i < info.tensor_count && !info.tensors[i].is_output; i++) {
        out_inputs->items[out_inputs->count++].port =
            (anekit_port){info.tensors[i].name, info.tensors[i].type};
    }
    return read_files(args, NULL, out_inputs);
}

void cli_inputs_free(cli_inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->items[i].path);
        anekit_array_free(&inputs->items[i].array);
    }
    free(inputs->items);
    *inputs = (cli_inputs){0};
}
