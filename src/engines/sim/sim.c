#include "engines/sim/program.h"

static void free_program(void *executable) {
    ak_sim_program *program = executable;
    if (program == NULL) {
        return;
    }
    ak_free(program->workshop.scratch);
    ak_free(program->memory);
    ak_arena_free(&program->arena);
    ak_graph_release(program->graph);
    ak_free(program);
}

static anekit_status compile(const ak_graph *graph, const ak_engine_options *options,
                             void **out_executable) {
    *out_executable = NULL;
    ak_sim_program *program = ak_alloc(1, sizeof *program);
    if (program == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = ak_sim_compile(graph, options, program);
    if (status != ANEKIT_OK) {
        free_program(program);
        return status;
    }
    *out_executable = program;
    return ANEKIT_OK;
}

/* Copies between a port's buffer, whose rows may be padded, and its dense array. */
static anekit_status transfer(anekit_buffer *buffer, const anekit_array *array, ak_port_side side) {
    anekit_buffer dense;
    ak_buffer_view_array(array, &dense);
    return side == AK_INPUT ? ak_buffer_transfer(buffer, &dense)
                            : ak_buffer_transfer(&dense, buffer);
}

static int64_t count_overflows(const anekit_array *arrays, size_t count) {
    int64_t overflows = 0;
    for (size_t index = 0; index < count; index++) {
        const uint16_t *halves = arrays[index].data;
        int64_t size = arrays[index].type.dtype == ANEKIT_FP16 ? ak_sim_count(&arrays[index]) : 0;
        for (int64_t element = 0; element < size; element++) {
            overflows += ak_ane_is_overflow(halves[element]);
        }
    }
    return overflows;
}

static anekit_status run_step(const ak_sim_program *program, const ak_sim_step *step) {
    ak_ane_losses losses = {0};
    ak_ane_workshop workshop = program->workshop;
    workshop.losses = program->observer != NULL ? &losses : NULL;
    if (!step->is_alias) {
        AK_TRY(ak_with_node(step->run(step, &workshop), step->node));
    }
    if (program->observer == NULL) {
        return ANEKIT_OK;
    }
    ak_sim_report report = {
        .node = step->node,
        .results = step->results,
        .overflows = count_overflows(step->results, step->node->result_count),
        .operand_overflows = count_overflows(step->operands, step->node->input_count),
        .products = losses.products,
        .lost_products = losses.lost,
    };
    return program->observer(program->observer_context, &report);
}

static anekit_status run(void *executable, anekit_buffer *const *inputs,
                         anekit_buffer *const *outputs) {
    const ak_sim_program *program = executable;
    const ak_block *body = &program->graph->body;
    for (size_t index = 0; index < body->param_count; index++) {
        AK_TRY(transfer(inputs[index], &program->arrays[body->params[index]->id], AK_INPUT));
    }
    for (size_t index = 0; index < program->step_count; index++) {
        AK_TRY(run_step(program, &program->steps[index]));
    }
    for (size_t index = 0; index < body->output_count; index++) {
        AK_TRY(transfer(outputs[index], &program->arrays[body->outputs[index]->id], AK_OUTPUT));
    }
    return ANEKIT_OK;
}

void ak_sim_observe(void *executable, ak_sim_observer *observer, void *context) {
    ak_sim_program *program = executable;
    program->observer = observer;
    program->observer_context = context;
}

const ak_engine ak_sim_engine = {
    .name = "sim",
    .takes_constexpr = true,
    .compile = compile,
    .run = run,
    .free = free_program,
};
