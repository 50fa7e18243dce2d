/* From a model to a program: choose the engine, specialize, and decide where each op runs. */
#include <string.h>

#include "anekit/inspect.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "ir/model.h"
#include "passes/specialize.h"
#include "runtime/assemble.h"
#include "runtime/engines.h"
#include "runtime/retreat.h"
#include "target/cost/parameters.h"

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

static anekit_status place_partition(anekit_program *program, const ak_graph *graph,
                                     ak_retreat *retreat) {
    AK_TRY(ak_retreat_from_known(retreat));
    while (!retreat->options.skip_tiny || retreat->partition->ane_segment_count > 0) {
        anekit_status status = ak_assemble_segments(program, graph, retreat->partition);
        if (status == ANEKIT_OK) {
            return status;
        }
        AK_TRY(ak_retreat_after(retreat, status));
    }
    return ak_assemble_on_cpu(program, graph, true);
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
        return ak_assemble_on_cpu(program, graph, false);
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
    AK_TRY(ak_check_threads(options->threads));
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
    AK_REQUIRE(out_program);
    *out_program = NULL;
    AK_REQUIRE(model);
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
