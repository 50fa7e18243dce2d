/* From a model to a program: specialize, partition, compile each segment, and join them. */
#include <string.h>

#include "anekit/inspect.h"
#include "base/checked.h"
#include "base/memory.h"
#include "ir/model.h"
#include "passes/specialize.h"
#include "runtime/engines.h"
#include "runtime/program.h"
#include "runtime/retreat.h"
#include "target/cost/parameters.h"
#include "target/flops.h"

_Static_assert(ANEKIT_MAX_THREADS == AK_MAX_THREADS, "the public limit is the pool's");

static anekit_status check_weights(const ak_graph *function) {
    for (size_t id = 0; id < function->value_count; id++) {
        const ak_value *value = function->values[id];
        if (value->is_constant && value->array.data == NULL &&
            anekit_type_count(&value->array.type) != 0) {
            return ak_fail(ANEKIT_NOT_FOUND,
                           "the weights of '%s' are absent (%s), so the model cannot run; supply "
                           "them, or load it with random weights",
                           value->name, value->blob.path == NULL ? "no file" : value->blob.path);
        }
    }
    return ANEKIT_OK;
}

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

static anekit_status note_input_uses(anekit_program *program, const ak_graph *graph) {
    ak_input_use *uses = ak_alloc(graph->value_count, sizeof(ak_input_use));
    if (uses == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_find_input_uses(graph, uses);
    for (size_t i = 0; i < graph->body.param_count; i++) {
        program->tensors[i].use = uses[graph->body.params[i]->id];
    }
    ak_free(uses);
    return ANEKIT_OK;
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

static anekit_status add_segments(anekit_program *program, const ak_graph *graph,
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

static anekit_status place_on_cpu(anekit_program *program, const ak_graph *graph,
                                  bool is_compressed) {
    program->engine = &ak_cpu_engine;
    AK_TRY(add_ports(program, graph, 0));
    AK_TRY(reserve_steps(program, 1));
    return is_compressed ? add_compressed_step(program, &ak_cpu_engine, graph, NULL)
                         : add_step(program, &ak_cpu_engine, graph, NULL);
}

static anekit_status place_partition(anekit_program *program, const ak_graph *graph,
                                     ak_retreat *retreat) {
    AK_TRY(ak_retreat_from_known(retreat));
    while (!retreat->options.skip_tiny || retreat->partition->ane_segment_count > 0) {
        anekit_status status = add_segments(program, graph, retreat->partition);
        if (status == ANEKIT_OK) {
            return status;
        }
        AK_TRY(ak_retreat_after(retreat, status));
    }
    return place_on_cpu(program, graph, true);
}

/* Legalizing cuts huge tensors into thousands of pieces, so they are refused before it. The engines
 * that it serves hold every result in memory, in fp16 if not wider. */
static anekit_status check_tensor_memory(const ak_graph *graph) {
    for (size_t id = 0; id < graph->value_count; id++) {
        const ak_value *value = graph->values[id];
        int64_t bytes = ak_min(ak_type_bytes(&value->array.type),
                               anekit_type_count(&value->array.type) * (int64_t)sizeof(uint16_t));
        if (!ak_value_is_fixed(value) && bytes > 0) {
            AK_TRY(ak_with_context(ak_check_memory(bytes, "it"), "'%s'", value->name));
        }
    }
    return ANEKIT_OK;
}

static anekit_status place(anekit_program *program, const ak_graph *graph,
                           const ak_partition_options *options) {
    if (program->engine == &ak_cpu_engine) {
        return place_on_cpu(program, graph, false);
    }
    AK_TRY(check_tensor_memory(graph));
    ak_retreat retreat = {program, *options};
    AK_TRY(ak_legalize_and_partition(graph, options, &retreat.partition));
    anekit_status status = place_partition(program, graph, &retreat);
    ak_retreat_free(&retreat);
    return status;
}

static anekit_status note_warnings(anekit_program *program) {
    for (size_t i = 0; i < program->step_count; i++) {
        const ak_program_step *step = &program->steps[i];
        const char *warning =
            step->engine->warning == NULL ? NULL : step->engine->warning(step->executable);
        if (warning != NULL) {
            AK_TRY(ak_program_note(program, "%s", warning));
        }
    }
    return ANEKIT_OK;
}

static anekit_status borrow_state(ak_program_tensor *tensor, const anekit_program *owner) {
    const char *name = tensor->port.name;
    const ak_program_tensor *found = ak_name_map_get(&owner->tensors_by_name, name, strlen(name));
    if (found == NULL || found->role != AK_TENSOR_STATE) {
        return ANEKIT_OK;
    }
    if (!ak_type_equal(&found->port.type, &tensor->port.type)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "state '%s' is %s, but its owner's is %s", name,
                       AK_TYPE_TEXT(&tensor->port.type), AK_TYPE_TEXT(&found->port.type));
    }
    tensor->is_borrowed = true;
    tensor->buffer = found->buffer;
    return ANEKIT_OK;
}

static anekit_status create_own_buffers(anekit_program *program,
                                        const anekit_program *state_owner) {
    for (size_t i = 0; i < program->tensor_count; i++) {
        ak_program_tensor *tensor = &program->tensors[i];
        if (state_owner != NULL && tensor->role == AK_TENSOR_STATE) {
            AK_TRY(borrow_state(tensor, state_owner));
        }
        if (ak_tensor_is_owned(tensor)) {
            AK_TRY(ak_program_create_buffer(tensor, &tensor->buffer));
        }
    }
    return ANEKIT_OK;
}

static anekit_status compile_function(anekit_program *program, const ak_graph *function,
                                      const anekit_compile_options *options, bool is_automatic) {
    AK_TRY(check_weights(function));
    ak_platform platform = {.api = AK_API_INMEM};
    AK_TRY(ak_variant_find(options->chip, &platform.variant));
    ak_rates rates = ak_rates_for(NULL, platform);
    ak_specialize_options specialize = {
        .shapes = options->shapes,
        .shape_count = options->shape_count,
        .keep_constexpr = program->engine != &ak_cpu_engine || ak_cpu_engine.takes_constexpr,
        .keep_int8_weights = true,
    };
    ak_graph *graph = NULL;
    AK_TRY(ak_specialize(function, &specialize, &graph));
    ak_partition_options partition = {
        .chip = program->options.chip,
        .as_written = options->as_written,
        .skip_tiny = is_automatic,
        .rates = &rates,
    };
    anekit_status status = place(program, graph, &partition);
    if (status == ANEKIT_OK) {
        status = note_input_uses(program, graph);
    }
    ak_graph_release(graph);
    AK_TRY(status);
    AK_TRY(note_warnings(program));
    return create_own_buffers(program, options->state_owner);
}

static anekit_status compile_model(anekit_program *program, const anekit_model *model,
                                   const anekit_compile_options *options) {
    if (options->threads < 0 || options->threads > ANEKIT_MAX_THREADS) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "threads is %d, but must be from 0 to %d",
                       options->threads, ANEKIT_MAX_THREADS);
    }
    ak_engine_choice choice;
    const ak_graph *function = NULL;
    AK_TRY(ak_chip_find(options->chip, &program->options.chip));
    AK_TRY(ak_engine_choose(options->engine, &choice));
    if (choice.has_excuse) {
        AK_TRY(
            ak_program_note(program, "the model runs on cpu, because %s", anekit_error_message()));
    }
    AK_TRY(anekit_model_find_function(model, options->function, &function));
    AK_TRY(ak_pool_acquire(options->threads, &program->options.pool));
    program->engine = choice.engine;
    return ak_with_source(compile_function(program, function, options, choice.is_automatic), model);
}

anekit_status anekit_compile(const anekit_model *model, const anekit_compile_options *options,
                             anekit_program **out_program) {
    if (out_program != NULL) {
        *out_program = NULL;
    }
    if (model == NULL || out_program == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_compile: the model or out_program is null");
    }
    anekit_program *program = ak_alloc(1, sizeof *program);
    if (program == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_compile_options chosen = options == NULL ? (anekit_compile_options){0} : *options;
    anekit_status status = compile_model(program, model, &chosen);
    if (status != ANEKIT_OK) {
        anekit_program_free(program);
        return status;
    }
    *out_program = program;
    return ANEKIT_OK;
}
