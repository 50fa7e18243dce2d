/* Builds y = relu(W x), runs it, and prints y. */
#include <anekit/anekit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fprintf(stderr, "%s\n", anekit_error_message());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    const anekit_type x_type = {ANEKIT_FP32, 2, {1, 3}};
    const anekit_type w_type = {ANEKIT_FP32, 2, {2, 3}};
    const anekit_type y_type = {ANEKIT_FP32, 2, {1, 2}};
    const float weights[] = {1, 2, 3, -1, -2, -3};

    /* A builder remembers its first failure, so only the last call needs a check. */
    anekit_builder *builder = NULL;
    anekit_model *model = NULL;
    check(anekit_builder_create("main", NULL, &builder));
    anekit_value *x = anekit_builder_input(builder, "x", &x_type);
    anekit_value *w = anekit_builder_constant(builder, &w_type, weights);
    anekit_value *sum = anekit_builder_op(builder, "linear", ANEKIT_ARGS({"x", x}, {"weight", w}));
    anekit_builder_output(builder, "y",
                          anekit_builder_op(builder, "relu", ANEKIT_ARGS({"x", sum})));
    check(anekit_builder_finish(builder, &model));

    anekit_program *program = NULL;
    anekit_buffer *input = NULL;
    anekit_buffer *output = NULL;
    check(anekit_compile(model, NULL, &program));
    check(anekit_buffer_create(program, "x", &input));
    check(anekit_buffer_create(program, "y", &output));

    float x_values[] = {1, 1, 2};
    float y_values[2];
    check(anekit_buffer_write(input, &(anekit_array){x_type, x_values}));
    check(anekit_run(program, &input, &output));
    check(anekit_buffer_read(output, &(anekit_array){y_type, y_values}));
    printf("y = [%g, %g] on %s\n", y_values[0], y_values[1], anekit_program_engine(program));

    anekit_buffer_free(input);
    anekit_buffer_free(output);
    anekit_program_free(program);
    anekit_model_free(model);
    anekit_builder_free(builder);
    return EXIT_SUCCESS;
}
