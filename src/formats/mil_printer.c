#include "formats/mil_printer.h"

#include <string.h>

#include "base/checked.h"
#include "formats/mil_names.h"
#include "formats/mil_spelling.h"

enum {
    INDENT = 4,
    BODY_DEPTH = 2
};

typedef struct function_printer {
    ak_mil_writer writer;
    const char **names; /* by value id */
    bool *is_defined;   /* by value id: the constant's line has been written */
} function_printer;

static void print_node(function_printer *printer, const ak_node *node, int depth);

static void put(const function_printer *printer, const char *text) {
    ak_mil_write(&printer->writer, text);
}

static void indent(const function_printer *printer, int depth) {
    ak_text_format(printer->writer.text, "%*s", depth * INDENT, "");
}

static void print_declarations(const function_printer *printer, ak_value *const *values,
                               size_t count) {
    for (size_t i = 0; i < count; i++) {
        put(printer, i > 0 ? ", " : "");
        ak_mil_write_type(&printer->writer, &values[i]->array.type);
        put(printer, " ");
        put(printer, printer->names[values[i]->id]);
    }
}

static const char *parameter_of(const ak_node *node, size_t slot) {
    return node->op->params[node->inputs[slot].param].name;
}

/* The operands that coremltools binds as literals, because Core ML needs them so. */
static bool is_written_inline(const ak_node *node, size_t slot) {
    static const struct {
        ak_op_id op;
        const char *parameter;
    } literals[] = {
        {AK_OP_classify, "classes"},
        {AK_OP_reshape_like, "begins"},
        {AK_OP_reshape_like, "ends"},
        {AK_OP_reshape_like, "end_masks"},
    };
    if (!node->inputs[slot].value->is_constant) {
        return false;
    }
    for (size_t i = 0; i < AK_COUNT_OF(literals); i++) {
        if (node->op->id == literals[i].op &&
            strcmp(parameter_of(node, slot), literals[i].parameter) == 0) {
            return true;
        }
    }
    return ak_op_is_constexpr(node->op);
}

static bool is_attribute(const ak_node *node, size_t slot) {
    return node->inputs[slot].value->is_constant && ak_input_is_attribute(node, slot);
}

static void define_constant(function_printer *printer, ak_value *value) {
    if (!value->is_constant || printer->is_defined[value->id]) {
        return;
    }
    printer->is_defined[value->id] = true;
    indent(printer, BODY_DEPTH);
    print_declarations(printer, &value, 1);
    put(printer, " = const()[name = ");
    ak_mil_write_string(&printer->writer, printer->names[value->id]);
    put(printer, ", val = ");
    ak_mil_write_constant(&printer->writer, value);
    put(printer, "];\n");
}

static void define_returned_constants(function_printer *printer, const ak_block *block) {
    for (size_t i = 0; i < block->output_count; i++) {
        define_constant(printer, block->outputs[i]);
    }
}

/* Those of nested blocks too, since another block or a later op may share them. */
static void define_constants_of(function_printer *printer, const ak_node *node) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (!is_written_inline(node, slot)) {
            define_constant(printer, node->inputs[slot].value);
        }
    }
    for (size_t i = 0; i < node->block_count; i++) {
        AK_EACH_NODE (inner, node->blocks[i]) {
            define_constants_of(printer, inner);
        }
        define_returned_constants(printer, node->blocks[i]);
    }
}

static void print_operand(const function_printer *printer, const ak_node *node, size_t slot) {
    const ak_value *value = node->inputs[slot].value;
    if (!is_written_inline(node, slot)) {
        put(printer, printer->names[value->id]);
    } else if (node->op->id == AK_OP_classify) {
        ak_mil_write_as_list(&printer->writer, value);
    } else {
        ak_mil_write_constant(&printer->writer, value);
    }
}

/* Returns whether it wrote anything. */
static bool print_operands(const function_printer *printer, const ak_node *node, bool attributes) {
    bool wrote = false;
    size_t end = 0;
    for (size_t first = 0; first < node->input_count; first = end) {
        while (end < node->input_count && node->inputs[end].param == node->inputs[first].param) {
            end++;
        }
        if (is_attribute(node, first) != attributes) {
            continue;
        }
        bool is_list = end - first > 1;
        ak_text_format(printer->writer.text, "%s%s = %s", wrote ? ", " : "",
                       parameter_of(node, first), is_list ? "(" : "");
        for (size_t slot = first; slot < end; slot++) {
            put(printer, slot > first ? ", " : "");
            print_operand(printer, node, slot);
        }
        put(printer, is_list ? ")" : "");
        wrote = true;
    }
    return wrote;
}

static void print_block_end(const function_printer *printer, const ak_block *block, int depth) {
    indent(printer, depth);
    put(printer, "} -> (");
    for (size_t i = 0; i < block->output_count; i++) {
        put(printer, i > 0 ? ", " : "");
        put(printer, printer->names[block->outputs[i]->id]);
    }
    put(printer, ")");
}

static void print_nested_block(function_printer *printer, const ak_block *block, int depth) {
    put(printer, "\n");
    indent(printer, depth);
    put(printer, "(");
    print_declarations(printer, block->params, block->param_count);
    put(printer, ") {\n");
    AK_EACH_NODE (node, block) {
        print_node(printer, node, depth + 1);
    }
    print_block_end(printer, block, depth);
}

static const char *label_of(const function_printer *printer, const ak_node *node) {
    if (node->label != NULL) {
        return node->label;
    }
    return node->result_count > 0 ? printer->names[node->results[0]->id] : node->op->name;
}

static void print_node(function_printer *printer, const ak_node *node, int depth) {
    indent(printer, depth);
    print_declarations(printer, node->results, node->result_count);
    ak_text_format(printer->writer.text, "%s%s(", node->result_count > 0 ? " = " : "",
                   node->op->name);
    print_operands(printer, node, false);
    put(printer, ")[");
    bool has_attributes = print_operands(printer, node, true);
    put(printer, has_attributes ? ", name = " : "name = ");
    ak_mil_write_string(&printer->writer, label_of(printer, node));
    put(printer, "]");
    for (size_t i = 0; i < node->block_count; i++) {
        print_nested_block(printer, node->blocks[i], depth + 1);
    }
    put(printer, ";\n");
}

static anekit_status name_ports(const function_printer *printer, ak_value *const *ports,
                                size_t count, ak_arena *arena, const char ***out_names) {
    *out_names = (const char **)ak_arena_alloc(arena, count + 1, sizeof(char *));
    if (*out_names == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        (*out_names)[i] = printer->names[ports[i]->id];
    }
    return ANEKIT_OK;
}

static anekit_status print_flexible_shapes(const function_printer *printer, const ak_graph *graph,
                                           ak_arena *arena) {
    const char **names = (const char **)ak_arena_alloc(arena, graph->flexible_count, sizeof *names);
    ak_name_map renamed = {0};
    anekit_status status = names == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
    for (size_t i = 0; i < graph->body.param_count && status == ANEKIT_OK; i++) {
        const ak_value *input = graph->body.params[i];
        status = ak_name_map_put(&renamed, input->name, strlen(input->name),
                                 (void *)printer->names[input->id]);
    }
    for (size_t i = 0; i < graph->flexible_count && status == ANEKIT_OK; i++) {
        const char *name = graph->flexible[i].name;
        const char *written = ak_name_map_get(&renamed, name, strlen(name));
        names[i] = written == NULL ? name : written;
    }
    ak_name_map_free(&renamed);
    AK_TRY(status);
    ak_mil_write_flexible_shapes(&printer->writer, graph, names);
    put(printer, " ");
    return ANEKIT_OK;
}

static ak_mil_writer writer_for(ak_mil_program *program, ak_mil_options options, ak_opset opset) {
    const char *usual_path = "@model_path/" AK_WEIGHT_FILE;
    return (ak_mil_writer){.text = &program->text,
                           .weights = &program->weights,
                           .weight_path =
                               options.weight_path == NULL ? usual_path : options.weight_path,
                           .short_scalars = options.dialect == AK_DIALECT_1_3,
                           .opset = opset};
}

static anekit_status print_function(ak_mil_program *program, ak_mil_options options,
                                    const ak_graph *graph, const char *name) {
    const ak_block *body = &graph->body;
    ak_arena *arena = &program->arena;
    function_printer printer = {
        .writer = writer_for(program, options, graph->opset),
        .is_defined = ak_arena_alloc(arena, graph->value_count + 1, sizeof(bool)),
    };
    if (printer.is_defined == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_mil_name_values(graph, !options.rename_reserved_ports, arena, &printer.names));
    if (program->input_names == NULL) {
        AK_TRY(name_ports(&printer, body->params, body->param_count, arena, &program->input_names));
        AK_TRY(
            name_ports(&printer, body->outputs, body->output_count, arena, &program->output_names));
    }
    indent(&printer, 1);
    ak_text_format(&program->text, "func %s<%s>(", name, ak_opset_name(graph->opset));
    print_declarations(&printer, body->params, body->param_count);
    put(&printer, ") ");
    if (graph->flexible_count > 0) {
        AK_TRY(print_flexible_shapes(&printer, graph, arena));
    }
    put(&printer, "{\n");
    AK_EACH_NODE (node, body) {
        define_constants_of(&printer, node);
        print_node(&printer, node, BODY_DEPTH);
    }
    define_returned_constants(&printer, body);
    print_block_end(&printer, body, 1);
    put(&printer, ";\n");
    return program->text.status;
}

static ak_mil_dialect choose_dialect(const anekit_model *model) {
    for (size_t i = 0; i < model->function_count; i++) {
        if (model->functions[i]->opset >= AK_IOS18) {
            return AK_DIALECT_1_3;
        }
    }
    bool was_short = model->version != NULL && strcmp(model->version, "1.3") == 0;
    return was_short ? AK_DIALECT_1_3 : AK_DIALECT_1_0;
}

static anekit_status print_program(const anekit_model *model, ak_mil_options options,
                                   ak_mil_names *function_names, ak_mil_program *program) {
    if (options.dialect == AK_DIALECT_AUTO) {
        options.dialect = choose_dialect(model);
    }
    ak_mil_writer writer = writer_for(program, options, AK_IOS18);
    ak_mil_write(&writer, writer.short_scalars ? "program(1.3)\n" : "program(1.0)\n");
    ak_mil_write_build_info(&writer, model->build_info, model->build_info_count);
    ak_mil_write(&writer, "\n{\n");
    program->function_names =
        (const char **)ak_arena_alloc(&program->arena, model->function_count + 1, sizeof(char *));
    if (program->function_names == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < model->function_count; i++) {
        const ak_graph *graph = model->functions[i];
        AK_TRY(ak_mil_choose_name(function_names, graph->name, !options.rename_reserved_ports,
                                  &program->function_names[i]));
        AK_TRY(print_function(program, options, graph, program->function_names[i]));
    }
    ak_mil_write(&writer, "}\n");
    return program->text.status;
}

anekit_status ak_mil_print_model(const anekit_model *model, ak_mil_options options,
                                 ak_mil_program *out_program) {
    *out_program = (ak_mil_program){0};
    ak_mil_names function_names = {.arena = &out_program->arena};
    anekit_status status = print_program(model, options, &function_names, out_program);
    ak_name_map_free(&function_names.taken);
    if (status != ANEKIT_OK) {
        ak_mil_program_free(out_program);
    }
    return status;
}

anekit_status ak_mil_print_graph(const ak_graph *graph, ak_mil_options options,
                                 ak_mil_program *out_program) {
    ak_graph *functions[] = {(ak_graph *)graph};
    const anekit_model model = {.functions = functions, .function_count = 1};
    return ak_mil_print_model(&model, options, out_program);
}

void ak_mil_program_free(ak_mil_program *program) {
    ak_text_free(&program->text);
    ak_blob_layout_free(&program->weights);
    ak_arena_free(&program->arena);
    *program = (ak_mil_program){0};
}
