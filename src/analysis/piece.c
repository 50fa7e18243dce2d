#include "analysis/piece.h"

#include <stdio.h>

#include "analysis/runner.h"
#include "base/memory.h"
#include "engines/sim/sim.h"
#include "ir/emit.h"
#include "kernels/copy.h"
#include "runtime/program.h"

typedef struct piece_builder {
    const ak_piece_options *options;
    anekit_builder *builder;
    const anekit_array **inputs; /* the data for each input of the piece */
    size_t input_count;
    size_t input_capacity;
    ak_arena arena;
} piece_builder;

typedef struct port_name {
    char text[32];
} port_name;

static port_name name_port(const char *side, size_t index) {
    port_name name;
    (void)snprintf(name.text, sizeof name.text, "%s_%zu", side, index);
    return name;
}

static bool is_plain_tensor(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->kind == ANEKIT_TENSOR && anekit_type_count(type) > 0 &&
           (value->is_constant || (type->dtype != ANEKIT_STRING && ak_dtype_size(type->dtype) > 0));
}

bool ak_can_be_piece(const ak_node *node) {
    bool can = node->block_count == 0 && node->result_count > 0 && !ak_op_is_constexpr(node->op);
    for (size_t i = 0; can && i < node->input_count; i++) {
        can = is_plain_tensor(node->inputs[i].value);
    }
    for (size_t i = 0; can && i < node->result_count; i++) {
        can = is_plain_tensor(node->results[i]);
    }
    return can;
}

static anekit_type type_in_piece(const piece_builder *piece, const ak_value *value) {
    anekit_type type = value->array.type;
    if (piece->options->widen && type.dtype == ANEKIT_FP16) {
        type.dtype = ANEKIT_FP32;
    }
    return type;
}

static ak_node *copy_node(piece_builder *piece, const ak_node *node);

static ak_value *copy_of_producer(piece_builder *piece, const ak_value *value) {
    const ak_node *copy = copy_node(piece, value->producer);
    for (size_t i = 0; copy != NULL && i < copy->result_count; i++) {
        if (value->producer->results[i] == value) {
            return copy->results[i];
        }
    }
    return NULL;
}

static ak_value *constant_operand(piece_builder *piece, const ak_value *value,
                                  const anekit_array *data) {
    anekit_type type = type_in_piece(piece, value);
    if (data == &value->array && type.dtype == data->type.dtype) {
        return ak_builder_import(piece->builder, value);
    }
    ak_value *constant = ak_builder_blank(piece->builder, &type);
    if (constant != NULL) {
        ak_convert(constant->array.data, type.dtype, data->data, data->type.dtype,
                   anekit_type_count(&type));
    }
    return constant;
}

static ak_value *operand(piece_builder *piece, const ak_value *value) {
    const ak_piece_options *options = piece->options;
    /* An engine treats compressed weights and int8 edges in ways of their own. */
    if (!options->widen && value->producer != NULL &&
        (ak_value_is_fixed(value) || ak_made_by(value, AK_OP_dequantize) != NULL)) {
        return copy_of_producer(piece, value);
    }
    const anekit_array *data = options->fetch(options->context, value);
    if (data->data == NULL) {
        ak_builder_note(piece->builder, ak_fail_absent_weights(value));
        return NULL;
    }
    if (ak_value_is_fixed(value)) {
        return constant_operand(piece, value, data);
    }
    if (!ak_builder_note(piece->builder,
                         ak_arena_reserve(&piece->arena, (void *)&piece->inputs,
                                          &piece->input_capacity, piece->input_count + 1,
                                          sizeof(anekit_array *)))) {
        return NULL;
    }
    anekit_type type = type_in_piece(piece, value);
    port_name name = name_port("input", piece->input_count);
    piece->inputs[piece->input_count++] = data;
    return anekit_builder_input(piece->builder, name.text, &type);
}

static ak_node *copy_node(piece_builder *piece, const ak_node *node) {
    anekit_arg *args = ak_arena_alloc(&piece->arena, node->input_count + 1, sizeof *args);
    anekit_type *declared = ak_arena_alloc(&piece->arena, node->result_count, sizeof *declared);
    if (args == NULL || declared == NULL) {
        ak_builder_note(piece->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        args[i].name = node->op->params[node->inputs[i].param].name;
        args[i].value = operand(piece, node->inputs[i].value);
    }
    for (size_t i = 0; i < node->result_count; i++) {
        bool names_its_type = node->op->id == AK_OP_cast;
        const ak_value *result = node->results[i];
        declared[i] = names_its_type ? result->array.type : type_in_piece(piece, result);
    }
    ak_node_spec spec = {node->op, args, node->input_count, .declared = declared,
                         .declared_count = node->result_count};
    return ak_builder_node(piece->builder, &spec);
}

static anekit_status build(piece_builder *piece, const ak_node *node, ak_graph **out_graph) {
    AK_TRY(ak_builder_create("piece", node->opset, &piece->builder));
    const ak_node *copy = copy_node(piece, node);
    for (size_t i = 0; copy != NULL && i < copy->result_count; i++) {
        anekit_builder_output(piece->builder, name_port("output", i).text, copy->results[i]);
    }
    return ak_builder_finish(piece->builder, out_graph);
}

static anekit_status observe(void *context, const ak_sim_report *report) {
    ak_piece_facts *facts = context;
    facts->starts_overflow |= report->overflows > 0 && report->operand_overflows == 0;
    facts->products += report->products;
    facts->lost_products += report->lost_products;
    return ANEKIT_OK;
}

static void watch(const anekit_program *program, ak_piece_facts *facts) {
    *facts = (ak_piece_facts){.engine = ak_cpu_engine.name};
    for (size_t i = 0; i < program->step_count; i++) {
        const ak_program_step *step = &program->steps[i];
        if (step->engine != &ak_cpu_engine) {
            facts->engine = step->engine->name;
        }
        if (step->engine == &ak_sim_engine) {
            ak_sim_observe(step->executable, observe, facts);
        }
    }
}

static anekit_status run(const piece_builder *piece, const ak_runner *runner,
                         anekit_array *out_results) {
    for (size_t i = 0; i < piece->input_count; i++) {
        AK_TRY(anekit_buffer_write(runner->inputs[i], piece->inputs[i]));
    }
    AK_TRY(ak_runner_run(runner));
    for (size_t i = 0; i < runner->output_count; i++) {
        AK_TRY(ak_copy_of_buffer(runner->outputs[i], &out_results[i]));
    }
    return ANEKIT_OK;
}

anekit_status ak_run_piece(const ak_node *node, const ak_piece_options *options,
                           anekit_array *out_results, ak_piece_facts *out_facts) {
    piece_builder piece = {.options = options};
    ak_graph *graph = NULL;
    ak_runner runner = {0};
    anekit_status status = build(&piece, node, &graph);
    anekit_builder_free(piece.builder);
    if (status == ANEKIT_OK) {
        status = ak_runner_open(graph, &options->compile, &runner);
    }
    ak_graph_release(graph);
    if (status == ANEKIT_OK) {
        watch(runner.program, out_facts);
        status = run(&piece, &runner, out_results);
    }
    ak_runner_close(&runner);
    ak_arena_free(&piece.arena);
    return ak_with_node(status, node);
}
