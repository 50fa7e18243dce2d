#include "analysis/runner.h"

#include "base/memory.h"
#include "ir/model.h"

static anekit_status compile(const ak_graph *graph, anekit_compile_options options,
                             anekit_program **out_program) {
    options.function = NULL;
    options.shapes = NULL;
    options.shape_count = 0;
    anekit_model *model = NULL;
    AK_TRY(ak_model_create(&model));
    anekit_status status = ak_model_add_function(model, graph);
    if (status == ANEKIT_OK) {
        status = anekit_compile(model, &options, out_program);
    }
    anekit_model_free(model);
    return status;
}

anekit_status ak_runner_open(const ak_graph *graph, const anekit_compile_options *options,
                             ak_runner *out_runner) {
    *out_runner = (ak_runner){0};
    AK_TRY(compile(graph, *options, &out_runner->program));
    const anekit_program *program = out_runner->program;
    size_t inputs = anekit_program_input_count(program);
    size_t outputs = anekit_program_output_count(program);
    anekit_buffer **buffers = (anekit_buffer **)ak_alloc(inputs + outputs + 1, sizeof *buffers);
    if (buffers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *out_runner = (ak_runner){out_runner->program, buffers, buffers + inputs, inputs, outputs};
    for (size_t i = 0; i < inputs + outputs; i++) {
        anekit_port port = i < inputs ? anekit_program_input(program, i)
                                      : anekit_program_output(program, i - inputs);
        AK_TRY(anekit_buffer_create(program, port.name, &buffers[i]));
    }
    return ANEKIT_OK;
}

void ak_runner_close(ak_runner *runner) {
    for (size_t i = 0; i < runner->input_count + runner->output_count; i++) {
        anekit_buffer_free(runner->inputs[i]);
    }
    ak_free((void *)runner->inputs);
    anekit_program_free(runner->program);
    *runner = (ak_runner){0};
}

anekit_status ak_runner_run(const ak_runner *runner) {
    return anekit_run(runner->program, runner->inputs, runner->outputs);
}

anekit_status ak_copy_of_buffer(anekit_buffer *buffer, anekit_array *out_array) {
    anekit_type type = *anekit_buffer_type(buffer);
    type.kind = ANEKIT_TENSOR;
    AK_TRY(anekit_array_create(&type, out_array));
    return anekit_buffer_read(buffer, out_array);
}
