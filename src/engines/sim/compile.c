/* Expands compressed weights, prepares a step for each other node, and plans the memory. */
#include "engines/sim/program.h"
#include "kernels/reference/reference.h"
#include "passes/memory_plan.h"
#include "target/integer_layer.h"

static anekit_status check_value(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    if (type->kind != ANEKIT_TENSOR || !ak_type_is_static(type)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "sim takes only tensors of fixed shape, and '%s' is %s",
                       value->name, AK_TYPE_TEXT(type));
    }
    if (value->is_constant && value->array.data == NULL && ak_type_bytes(type) > 0) {
        return ak_fail_absent_weights(value);
    }
    return ANEKIT_OK;
}

/* Points a step's operands and results at the present data of their values. */
static void bind_step(const ak_sim_program *program, ak_sim_step *step) {
    for (size_t slot = 0; slot < step->node->input_count; slot++) {
        if (step->operands[slot].data == NULL) {
            step->operands[slot] = program->arrays[step->sources[slot]->id];
        }
    }
    for (size_t index = 0; index < step->node->result_count; index++) {
        step->results[index] = program->arrays[step->node->results[index]->id];
    }
}

static anekit_status start_step(ak_sim_program *program, const ak_node *node, ak_sim_step *step) {
    if (!ak_reference_exists(node->op->id)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the Neural Engine has no state, lists or control flow");
    }
    *step = (ak_sim_step){.node = node, .op = node->op->id};
    step->sources = ak_arena_alloc(&program->arena, node->input_count, sizeof *step->sources);
    step->operands = ak_arena_alloc(&program->arena, node->input_count + node->result_count,
                                    sizeof *step->operands);
    if (step->sources == NULL || step->operands == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    step->results = step->operands + node->input_count;
    step->call = (ak_call){node, step->operands};
    for (size_t slot = 0; slot < node->input_count; slot++) {
        step->sources[slot] = node->inputs[slot].value;
        AK_TRY(check_value(step->sources[slot]));
    }
    for (size_t index = 0; index < node->result_count; index++) {
        AK_TRY(check_value(node->results[index]));
    }
    bind_step(program, step);
    return ANEKIT_OK;
}

/* Apple's compiler does this on the host, so it is IEEE arithmetic. */
static anekit_status expand_weights(ak_sim_program *program, ak_sim_step *step) {
    for (size_t index = 0; index < step->node->result_count; index++) {
        anekit_array *array = &program->arrays[step->node->results[index]->id];
        int64_t bytes = ak_type_bytes(&array->type);
        AK_TRY(ak_check_memory(bytes, "the expanded weights"));
        array->data = ak_arena_alloc(&program->arena, (size_t)bytes, 1);
        if (array->data == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    }
    bind_step(program, step);
    return ak_reference_evaluate(&step->call, step->results);
}

static anekit_status add_node(ak_sim_program *program, ak_sim_compiler *compiler,
                              const ak_node *node) {
    ak_sim_step *step = &program->steps[program->step_count];
    AK_TRY(start_step(program, node, step));
    if (ak_op_is_constexpr(node->op)) {
        return expand_weights(program, step);
    }
    program->step_count++;
    AK_TRY(ak_sim_prepare(compiler, step));
    if (step->is_alias) {
        program->arrays[node->results[0]->id].data = step->operands[0].data;
    }
    return ANEKIT_OK;
}

/* Both are by value id. Inputs are written at time 0, and step i runs at time i + 1. */
typedef struct memory_plan {
    ak_lifetime *lifetimes;
    size_t *owners; /* the value whose storage this one uses */
} memory_plan;

static void note_write(memory_plan *plan, const ak_value *value, size_t time) {
    plan->lifetimes[value->id] = (ak_lifetime){ak_type_bytes(&value->array.type), time, time};
}

static void note_read(memory_plan *plan, const ak_value *value, size_t time) {
    plan->lifetimes[plan->owners[value->id]].last = time;
}

static void find_lifetimes(const ak_sim_program *program, memory_plan *plan) {
    const ak_block *body = &program->graph->body;
    for (size_t id = 0; id < program->graph->value_count; id++) {
        plan->owners[id] = id;
    }
    for (size_t index = 0; index < body->param_count; index++) {
        note_write(plan, body->params[index], 0);
    }
    for (size_t time = 1; time <= program->step_count; time++) {
        const ak_sim_step *step = &program->steps[time - 1];
        for (size_t slot = 0; slot < step->node->input_count; slot++) {
            note_read(plan, step->sources[slot], time);
        }
        for (size_t index = 0; index < step->node->result_count; index++) {
            const ak_value *result = step->node->results[index];
            if (step->is_alias) {
                plan->owners[result->id] = plan->owners[step->sources[0]->id];
            } else {
                note_write(plan, result, time);
            }
        }
    }
    for (size_t index = 0; index < body->output_count; index++) {
        note_read(plan, body->outputs[index], program->step_count + 1);
    }
}

static anekit_status place_values(ak_sim_program *program, memory_plan *plan) {
    int64_t size = 0;
    find_lifetimes(program, plan);
    AK_TRY(ak_plan_memory(plan->lifetimes, program->graph->value_count, &size));
    program->memory = ak_alloc_aligned((size_t)size);
    if (program->memory == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t id = 0; id < program->graph->value_count; id++) {
        if (program->arrays[id].data == NULL) {
            int64_t offset = plan->lifetimes[plan->owners[id]].offset;
            program->arrays[id].data = (char *)program->memory + offset;
        }
    }
    return ANEKIT_OK;
}

static anekit_status allocate(ak_sim_program *program) {
    size_t count = program->graph->value_count;
    memory_plan plan = {ak_alloc(count, sizeof *plan.lifetimes), ak_alloc(count, sizeof(size_t))};
    bool has_plan = plan.lifetimes != NULL && plan.owners != NULL;
    anekit_status status = has_plan ? place_values(program, &plan) : ANEKIT_OUT_OF_MEMORY;
    ak_free(plan.lifetimes);
    ak_free(plan.owners);
    AK_TRY(status);

    int64_t scratch = 0;
    for (size_t index = 0; index < program->step_count; index++) {
        bind_step(program, &program->steps[index]);
        scratch = ak_max(scratch, (int64_t)program->steps[index].scratch);
    }
    AK_TRY(ak_check_memory(scratch, "the simulator's working memory"));
    program->workshop.scratch = ak_alloc_aligned((size_t)scratch);
    return program->workshop.scratch == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

anekit_status ak_sim_compile(const ak_graph *graph, const ak_engine_options *options,
                             ak_sim_program *program) {
    program->graph = ak_graph_retain(graph);
    program->workshop.kernels = ak_ane_kernels_for(ak_isa_current());
    program->workshop.pool = options->pool;
    size_t node_count = 0;
    AK_EACH_NODE (node, &graph->body) {
        node_count++;
    }
    program->arrays = ak_arena_alloc(&program->arena, graph->value_count, sizeof *program->arrays);
    program->steps = ak_arena_alloc(&program->arena, node_count, sizeof *program->steps);
    if (program->arrays == NULL || program->steps == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        program->arrays[id].type = graph->values[id]->array.type;
        program->arrays[id].data =
            graph->values[id]->is_constant ? graph->values[id]->array.data : NULL;
    }
    for (size_t index = 0; index < graph->body.param_count; index++) {
        AK_TRY(check_value(graph->body.params[index]));
    }
    for (size_t index = 0; index < graph->body.output_count; index++) {
        AK_TRY(check_value(graph->body.outputs[index]));
    }
    ak_sim_compiler compiler = {.chip = options->chip != NULL ? options->chip : ak_chip_default(),
                                .threads = ak_pool_threads(options->pool),
                                .arena = &program->arena,
                                .arrays = program->arrays,
                                .consumers = ak_sole_consumers(graph, &program->arena)};
    if (compiler.consumers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, &graph->body) {
        AK_TRY(ak_with_node(add_node(program, &compiler, node), node));
    }
    return allocate(program);
}
