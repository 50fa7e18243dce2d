#include "runtime/assemble.h"

#include <string.h>

#include "anekit/inspect.h"
#include "base/checked.h"
#include "base/memory.h"
#include "passes/specialize.h"
#include "target/flops.h"

static anekit_status add_tensor(anekit_program *program, const char *name, const anekit_type *type,
                                ak_tensor_role role) {
    ak_program_tensor *tensor = &program->tensors[program->tensor_count++];
    *tensor = (ak_program_tensor){.port.type = *type, .role = role};
    if (role == AK_TENSOR_INTERNAL) {
        return ANEKIT_OK;
    }
    bool is_numeric = type->kind != ANEKIT_DICT && type->dtype != ANEKIT_STRING;
    if (type->kind == ANEKIT_LIST || (role != AK_TENSOR_OUTPUT && !is_numeric)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "%s '%s' is %s, which a buffer cannot hold",
                       role == AK_TENSOR_OUTPUT ? "output" : "input", name, AK_TYPE_TEXT(type));
    }
    size_t length = strlen(name);
    tensor->port.name = ak_arena_string(&program->arena, name, length);
    if (tensor->port.name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (role == AK_TENSOR_INPUT) {
        program->inputs[program->input_count++] = tensor;
    }
    return ak_name_map_put(&program->tensors_by_name, tensor->port.name, length, tensor);
}

static anekit_status check_port_memory(const anekit_program *program) {
    int64_t total = 0;
    for (size_t i = 0; i < program->tensor_count; i++) {
        int64_t bytes = ak_max(ak_type_bytes(&program->tensors[i].port.type), 0);
        if (!ak_checked_add(total, bytes, &total)) {
            total = INT64_MAX;
        }
    }
    return ak_check_memory(total, "holding the inputs and outputs");
}

/* Adds the tensors of the function's own ports, and leaves room for `internal_count` more. */
static anekit_status add_ports(anekit_program *program, const ak_graph *graph,
                               size_t internal_count) {
    const ak_block *body = &graph->body;
    size_t count = body->param_count + body->output_count + internal_count;
    program->tensors = ak_arena_alloc(&program->arena, count, sizeof(ak_program_tensor));
    program->inputs = (ak_program_tensor **)ak_arena_alloc(&program->arena, body->param_count,
                                                           sizeof(ak_program_tensor *));
    if (program->tensors == NULL || program->inputs == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < body->param_count; i++) {
        const anekit_type *type = &body->params[i]->array.type;
        AK_TRY(add_tensor(program, body->params[i]->name, type,
                          type->kind == ANEKIT_STATE ? AK_TENSOR_STATE : AK_TENSOR_INPUT));
    }
    program->outputs = program->tensors + body->param_count;
    program->output_count = body->output_count;
    for (size_t i = 0; i < body->output_count; i++) {
        const ak_value *output = body->outputs[i];
        AK_TRY(add_tensor(program, output->name, &output->array.type, AK_TENSOR_OUTPUT));
    }
    return check_port_memory(program);
}

static anekit_status link_port(ak_program_step *step, size_t port, const anekit_type *type,
                               ak_program_tensor *tensor) {
    ak_program_link *link = &step->links[port];
    *link = (ak_program_link){.tensor = tensor, .type = *type};
    if (type->dtype != tensor->port.type.dtype) {
        return ak_step_create_buffer(step, port, &link->staging);
    }
    link->needs_view = ak_type_is_static(type) && !ak_type_equal(type, &tensor->port.type);
    if (tensor->home == NULL && step->engine->create_buffer != NULL) {
        tensor->home = step;
        tensor->home_port = port;
    }
    return ANEKIT_OK;
}

/* Without a segment, the graph is the whole function and its ports are the tensors in order. */
static anekit_status add_step(anekit_program *program, const ak_engine *engine,
                              const ak_graph *graph, const ak_segment *segment) {
    const ak_block *body = &graph->body;
    size_t port_count = body->param_count + body->output_count;
    ak_program_step *step = &program->steps[program->step_count++];
    step->engine = engine;
    step->op_count =
        segment != NULL ? segment->op_count : anekit_function_summarize(graph).op_count;
    AK_EACH_NODE (node, body) {
        step->flops += ak_node_flops(node);
    }
    step->links = ak_arena_alloc(&program->arena, port_count, sizeof(ak_program_link));
    step->arguments =
        (anekit_buffer **)ak_arena_alloc(&program->arena, port_count, sizeof(anekit_buffer *));
    if (step->links == NULL || step->arguments == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    step->input_count = body->param_count;
    step->port_count = port_count;
    AK_TRY(engine->compile(graph, &program->options, &step->executable));
    for (size_t i = 0; i < body->param_count; i++) {
        size_t tensor = segment != NULL ? segment->inputs[i] : i;
        AK_TRY(link_port(step, i, &body->params[i]->array.type, &program->tensors[tensor]));
    }
    for (size_t i = 0; i < body->output_count; i++) {
        size_t port = body->param_count + i;
        size_t tensor = segment != NULL ? segment->outputs[i] : port;
        AK_TRY(link_port(step, port, &body->outputs[i]->array.type, &program->tensors[tensor]));
    }
    return ANEKIT_OK;
}

/* add_step for a graph that still has its weights compressed. */
static anekit_status add_compressed_step(anekit_program *program, const ak_engine *engine,
                                         const ak_graph *graph, const ak_segment *segment) {
    if (engine->takes_constexpr) {
        return add_step(program, engine, graph, segment);
    }
    ak_graph *expanded = NULL;
    AK_TRY(ak_specialize(graph, &(ak_specialize_options){.keep_int8_weights = true}, &expanded));
    anekit_status status = add_step(program, engine, expanded, segment);
    ak_graph_release(expanded);
    return status;
}

static anekit_status reserve_steps(anekit_program *program, size_t count) {
    program->steps = ak_arena_alloc(&program->arena, count, sizeof(ak_program_step));
    return program->steps == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

anekit_status ak_assemble_segments(anekit_program *program, const ak_graph *graph,
                                   const ak_partition *partition) {
    size_t port_count = graph->body.param_count + graph->body.output_count;
    AK_TRY(add_ports(program, graph, partition->tensor_count - port_count));
    for (size_t i = port_count; i < partition->tensor_count; i++) {
        AK_TRY(add_tensor(program, NULL, &partition->tensors[i], AK_TENSOR_INTERNAL));
    }
    AK_TRY(check_port_memory(program));
    AK_TRY(reserve_steps(program, partition->segment_count));
    for (size_t i = 0; i < partition->segment_count; i++) {
        const ak_segment *segment = &partition->segments[i];
        const ak_engine *engine =
            segment->placement == AK_PLACE_ANE ? program->engine : &ak_cpu_engine;
        AK_TRY(add_compressed_step(program, engine, segment->graph, segment));
    }
    return ANEKIT_OK;
}

anekit_status ak_assemble_on_cpu(anekit_program *program, const ak_graph *graph,
                                 bool is_compressed) {
    program->engine = &ak_cpu_engine;
    AK_TRY(add_ports(program, graph, 0));
    AK_TRY(reserve_steps(program, 1));
    return is_compressed ? add_compressed_step(program, &ak_cpu_engine, graph, NULL)
                         : add_step(program, &ak_cpu_engine, graph, NULL);
}
