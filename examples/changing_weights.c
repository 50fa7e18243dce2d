/* Weights that change with no recompile, and buffers that pass from one run to the next.
 *
 * Constant weights are fixed when Apple compiles a program. A weight that is an input of matmul is
 * only a buffer, so one program serves every layer and every step.
 *
 * Usage: changing_weights [ENGINE] */
#include <stdio.h>
#include <stdlib.h>

#include "anekit/anekit.h"

enum {
    ROWS = 48,
    WIDTH = 96,
    LAYERS = 3,
    STEPS = 3,
    FP16_ONE = 0x3c00,
};

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fprintf(stderr, "changing_weights: %s\n", anekit_error_message());
        exit(EXIT_FAILURE);
    }
}

static anekit_program *compile_layer(const char *engine) {
    anekit_builder *builder = NULL;
    check(anekit_builder_create("main", NULL, &builder));
    anekit_type activations = {ANEKIT_FP16, 2, {ROWS, WIDTH}};
    anekit_type weights = {ANEKIT_FP16, 2, {WIDTH, WIDTH}};
    anekit_value *x = anekit_builder_input(builder, "x", &activations);
    anekit_value *w = anekit_builder_input(builder, "w", &weights);
    anekit_builder_output(builder, "y",
                          anekit_builder_op(builder, "matmul", ANEKIT_ARGS({"x", x}, {"y", w})));
    anekit_model *layer = NULL;
    check(anekit_builder_finish(builder, &layer));
    anekit_builder_free(builder);

    anekit_program *program = NULL;
    anekit_status status = anekit_compile(layer, &(anekit_compile_options){engine}, &program);
    anekit_model_free(layer);
    check(status);
    return program;
}

/* Writes, in place, a matrix with a one in each row, `shift` to the right of the diagonal. */
static void write_shift(anekit_buffer *buffer, int shift) {
    void *data = NULL;
    check(anekit_buffer_map(buffer, &data));
    for (int64_t row = 0; row < anekit_buffer_type(buffer)->dims[0]; row++) {
        uint16_t *halves = (uint16_t *)data + row * anekit_buffer_strides(buffer)[0];
        for (int column = 0; column < WIDTH; column++) {
            halves[column] = column == (row + shift) % WIDTH ? FP16_ONE : 0;
        }
    }
    anekit_buffer_unmap(buffer);
}

static int read_shift(anekit_buffer *buffer) {
    void *data = NULL;
    check(anekit_buffer_map(buffer, &data));
    int column = 0;
    while (column < WIDTH && ((const uint16_t *)data)[column] != FP16_ONE) {
        column++;
    }
    anekit_buffer_unmap(buffer);
    return column;
}

int main(int argc, char **argv) {
    anekit_program *program = compile_layer(argc > 1 ? argv[1] : NULL);
    anekit_buffer *weights[LAYERS];
    anekit_buffer *activations[LAYERS + 1];
    check(anekit_buffer_create(program, "x", &activations[0]));
    for (int layer = 0; layer < LAYERS; layer++) {
        check(anekit_buffer_create(program, "w", &weights[layer]));
        check(anekit_buffer_create(program, "y", &activations[layer + 1]));
    }
    write_shift(activations[0], 0);

    for (int step = 1; step <= STEPS; step++) {
        for (int layer = 0; layer < LAYERS; layer++) {
            write_shift(weights[layer], step);
            anekit_buffer *inputs[] = {activations[layer], weights[layer]};
            check(anekit_run(program, inputs, &activations[layer + 1]));
        }
        printf("%d layers that shift by %d shift by %d, on %s\n", LAYERS, step,
               read_shift(activations[LAYERS]), anekit_program_engine(program));
    }

    anekit_buffer_free(activations[0]);
    for (int layer = 0; layer < LAYERS; layer++) {
        anekit_buffer_free(weights[layer]);
        anekit_buffer_free(activations[layer + 1]);
    }
    anekit_program_free(program);
    return EXIT_SUCCESS;
}
