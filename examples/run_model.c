/* Runs a model on the NAME.npy files of one folder, and writes its outputs to another.
 * Usage: run_model MODEL INPUTS OUTPUTS */
#include <anekit/anekit.h>
#include <stdio.h>
#include <stdlib.h>

#define PATH_SIZE 4096

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fail(anekit_error_message());
    }
}

static void find_file(const char *folder, const char *port, char path[PATH_SIZE]) {
    char file[PATH_SIZE];
    if (anekit_npy_file_name(port, file, sizeof file) > sizeof file ||
        snprintf(path, PATH_SIZE, "%s/%s", folder, file) >= PATH_SIZE) {
        fail("a path is too long");
    }
}

static void read_input(const char *folder, const char *port, anekit_buffer *buffer) {
    char path[PATH_SIZE];
    anekit_array array = {0};
    find_file(folder, port, path);
    check(anekit_npy_load(path, &array));
    check(anekit_buffer_write(buffer, &array));
    anekit_array_free(&array);
}

static void write_output(const char *folder, const char *port, anekit_buffer *buffer) {
    char path[PATH_SIZE];
    anekit_array array = {0};
    find_file(folder, port, path);
    check(anekit_array_create(anekit_buffer_type(buffer), &array));
    check(anekit_buffer_read(buffer, &array));
    check(anekit_npy_save(path, &array));
    anekit_array_free(&array);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fail("usage: run_model MODEL INPUTS OUTPUTS");
    }
    anekit_model *model = NULL;
    anekit_program *program = NULL;
    check(anekit_model_load(argv[1], NULL, &model));
    check(anekit_compile(model, NULL, &program));
    anekit_model_free(model);

    size_t input_count = anekit_program_input_count(program);
    size_t output_count = anekit_program_output_count(program);
    anekit_buffer **inputs =
        (anekit_buffer **)calloc(input_count + output_count, sizeof(anekit_buffer *));
    if (inputs == NULL) {
        fail("out of memory");
    }
    anekit_buffer **outputs = inputs + input_count;
    for (size_t i = 0; i < input_count; i++) {
        const char *name = anekit_program_input(program, i).name;
        check(anekit_buffer_create(program, name, &inputs[i]));
        read_input(argv[2], name, inputs[i]);
    }
    for (size_t i = 0; i < output_count; i++) {
        check(anekit_buffer_create(program, anekit_program_output(program, i).name, &outputs[i]));
    }

    check(anekit_run(program, inputs, outputs));

    for (size_t i = 0; i < output_count; i++) {
        write_output(argv[3], anekit_program_output(program, i).name, outputs[i]);
    }
    for (size_t i = 0; i < input_count + output_count; i++) {
        anekit_buffer_free(inputs[i]);
    }
    free((void *)inputs);
    anekit_program_free(program);
    return EXIT_SUCCESS;
}
