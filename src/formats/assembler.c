#include "formats/assembler.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "ir/quirk.h"

typedef struct ak_variable {
    const char *name;
    ak_value *value;
    int depth;
    int line;
    struct ak_variable *shadowed; /* of the same name, in a block around this one */
    struct ak_variable *older;
} variable;

anekit_status ak_assembler_begin(ak_assembler *assembler, ak_weight_store *weights,
                                 const char *function_name, const char *opset_name) {
    assembler->model = weights->model;
    assembler->weights = weights;
    ak_opset opset = AK_IOS18;
    if (!ak_opset_from_name(opset_name, &opset)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "unknown opset '%s'; anekit reads %s to %s", opset_name,
                       ak_opset_name(AK_IOS15), ak_opset_name(AK_IOS18));
    }
    return ak_builder_create(function_name, opset, &assembler->builder);
}

anekit_status ak_assembler_finish(ak_assembler *assembler) {
    ak_flexible_apply(&assembler->flexible, assembler->builder);
    ak_graph *graph = NULL;
    AK_TRY(ak_builder_finish(assembler->builder, &graph));
    anekit_status status = ak_model_add_function(assembler->model, graph);
    ak_graph_release(graph);
    return status;
}

void ak_assembler_free(ak_assembler *assembler) {
    anekit_builder_free(assembler->builder);
    ak_name_map_free(&assembler->variables);
    ak_flexible_free(&assembler->flexible);
    ak_arena_free(&assembler->arena);
    *assembler = (ak_assembler){0};
}

static variable *find_variable(const ak_assembler *assembler, const char *name) {
    return ak_name_map_get(&assembler->variables, name, strlen(name));
}

static bool same_strings(const anekit_array *a, const anekit_array *b) {
    const char *const *left = a->data;
    const char *const *right = b->data;
    int64_t count = anekit_type_count(&a->type);
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(left[i], right[i]) != 0) {
            return false;
        }
    }
    return true;
}

static bool equal_constants(const ak_value *a, const ak_value *b) {
    if (!a->is_constant || !b->is_constant || !ak_type_equal(&a->array.type, &b->array.type)) {
        return false;
    }
    if (a->blob.path != NULL && b->blob.path != NULL && a->blob.offset == b->blob.offset &&
        strcmp(a->blob.path, b->blob.path) == 0) {
        return true;
    }
    if (a->array.data == NULL || b->array.data == NULL) {
        return false;
    }
    if (a->array.type.dtype == ANEKIT_STRING) {
        return same_strings(&a->array, &b->array);
    }
    return memcmp(a->array.data, b->array.data, (size_t)ak_type_bytes(&a->array.type)) == 0;
}

static anekit_status warn(const ak_assembler *assembler, int line, const char *text) {
    const char *source = assembler->model->source_name;
    if (line == 0) {
        return ak_model_warn(assembler->model, "%s: %s", source, text);
    }
    return ak_model_warn(assembler->model, "%s:%d: %s", source, line, text);
}

static anekit_status redefine(ak_assembler *assembler, const variable *first, const ak_value *value,
                              int line) {
    if (!equal_constants(first->value, value)) {
        if (first->line == 0) {
            return ak_fail(ANEKIT_INVALID_DATA, "'%s' is already defined", first->name);
        }
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' is already defined, on line %d", first->name,
                       first->line);
    }
    const char *text = ak_arena_format(
        &assembler->arena,
        "'%s' is defined again with the same value; Apple's compiler may refuse this", first->name);
    return text == NULL ? ANEKIT_OUT_OF_MEMORY : warn(assembler, line, text);
}

static anekit_status define(ak_assembler *assembler, const char *name, ak_value *value, int line) {
    variable *earlier = find_variable(assembler, name);
    if (earlier != NULL && earlier->depth == assembler->depth) {
        return redefine(assembler, earlier, value, line);
    }
    variable *defined = ak_arena_alloc(&assembler->arena, 1, sizeof *defined);
    if (defined == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *defined = (variable){name, value, assembler->depth, line, earlier, assembler->newest};
    assembler->newest = defined;
    ak_builder_name(assembler->builder, value, name);
    AK_TRY(anekit_builder_status(assembler->builder));
    return ak_name_map_put(&assembler->variables, name, strlen(name), defined);
}

anekit_status ak_assembler_lookup(const ak_assembler *assembler, const char *name,
                                  ak_value **out_value) {
    const variable *found = find_variable(assembler, name);
    if (found == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' is not defined before this use", name);
    }
    *out_value = found->value;
    return ANEKIT_OK;
}

anekit_status ak_assembler_input(ak_assembler *assembler, const char *name,
                                 const anekit_type *type) {
    ak_value *value = anekit_builder_input(assembler->builder, name, type);
    if (value == NULL) {
        return anekit_builder_status(assembler->builder);
    }
    AK_TRY(define(assembler, name, value, 0));
    return assembler->depth > 0 ? ANEKIT_OK : ak_flexible_declare(&assembler->flexible, name, type);
}

anekit_status ak_assembler_output(ak_assembler *assembler, const char *name) {
    const variable *found = find_variable(assembler, name);
    if (found == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "the output '%s' is not defined (rule T5)", name);
    }
    anekit_builder_output(assembler->builder, name, found->value);
    return anekit_builder_status(assembler->builder);
}

static anekit_type as_tensor(const anekit_type *type) {
    if (type->kind == ANEKIT_LIST && type->rank == 0) {
        return ak_tensor_type(type->dtype, 1, &type->length);
    }
    return *type;
}

anekit_status ak_assembler_literal(ak_assembler *assembler, const anekit_type *type,
                                   size_t most_elements, ak_value **out_constant) {
    anekit_type tensor = as_tensor(type);
    if (tensor.kind != ANEKIT_TENSOR || !ak_type_is_static(&tensor)) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "a constant must be a tensor or a list of scalars, of known size, not a %s",
                       AK_TYPE_TEXT(type));
    }
    AK_TRY(ak_type_validate(&tensor));
    if ((uint64_t)anekit_type_count(&tensor) > most_elements) {
        return ak_fail(ANEKIT_INVALID_DATA, "a %s needs %" PRId64 " elements, but fewer follow",
                       AK_TYPE_TEXT(type), anekit_type_count(&tensor));
    }
    *out_constant = ak_builder_blank(assembler->builder, &tensor);
    return anekit_builder_status(assembler->builder);
}

anekit_status ak_assembler_open_block(ak_assembler *assembler) {
    if (assembler->depth == AK_MAX_NESTING) {
        return ak_fail(ANEKIT_LIMIT, "blocks are nested deeper than the limit of %d",
                       AK_MAX_NESTING);
    }
    assembler->depth++;
    ak_builder_open_block(assembler->builder);
    return anekit_builder_status(assembler->builder);
}

anekit_status ak_assembler_close_block(ak_assembler *assembler, ak_value *const *outputs,
                                       size_t count, ak_statement *owner) {
    while (assembler->newest != NULL && assembler->newest->depth == assembler->depth) {
        const variable *ended = assembler->newest;
        AK_TRY(ak_name_map_put(&assembler->variables, ended->name, strlen(ended->name),
                               ended->shadowed));
        assembler->newest = ended->older;
    }
    assembler->depth--;
    AK_TRY(ak_reserve((void *)&owner->blocks, &owner->block_capacity, owner->block_count + 1,
                      sizeof(ak_block *)));
    owner->blocks[owner->block_count++] =
        ak_builder_close_block(assembler->builder, outputs, count);
    return anekit_builder_status(assembler->builder);
}

static bool is_const(const char *op) {
    return strcmp(op, "const") == 0;
}

/* These state how a tensor lies in a surface, and change no element. */
static bool is_buffer_op(const char *op) {
    return strcmp(op, "tensor_buffer_to_tensor") == 0 || strcmp(op, "tensor_to_tensor_buffer") == 0;
}

static anekit_status find_op(const ak_assembler *assembler, const char *name,
                             const ak_op **out_op) {
    return ak_op_find(name, ak_builder_graph(assembler->builder)->opset, out_op);
}

anekit_status ak_assembler_check_op(const ak_assembler *assembler, const char *op) {
    const ak_op *found = NULL;
    return is_const(op) || is_buffer_op(op) ? ANEKIT_OK : find_op(assembler, op, &found);
}

bool ak_assembler_is_operand(const ak_assembler *assembler, const char *op, const char *attribute) {
    if (is_const(op)) {
        return strcmp(attribute, "val") == 0;
    }
    const ak_op *found = NULL;
    return find_op(assembler, op, &found) == ANEKIT_OK && ak_op_param_index(found, attribute) >= 0;
}

anekit_type ak_declared_dict(anekit_dtype key_dtype, anekit_dtype dtype) {
    return (anekit_type){.dtype = dtype,
                         .rank = 1,
                         .dims = {ANEKIT_UNKNOWN_DIM},
                         .kind = ANEKIT_DICT,
                         .key_dtype = key_dtype};
}

static anekit_status note_misplaced_attributes(const ak_assembler *assembler,
                                               const ak_statement *statement, const ak_node *node) {
    if (statement->has_parenthesised_args && node->input_count > 0 &&
        ak_input_is_attribute(node, 0)) {
        return ak_model_add_quirk(assembler->model, AK_QUIRK_ATTRIBUTE_AS_ARGUMENT, node->location);
    }
    return ANEKIT_OK;
}

static anekit_status add_constant(ak_assembler *assembler, const ak_statement *statement) {
    if (statement->result_count != 1 || statement->block_count != 0 || statement->arg_count != 1 ||
        strcmp(statement->args[0].name, "val") != 0 || statement->args[0].value->name != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "const takes no arguments, one attribute 'val' and has one result");
    }
    ak_value *value = statement->args[0].value;
    anekit_type declared = as_tensor(&statement->result_types[0]);
    if (!ak_type_refine(&declared, &value->array.type)) {
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' is declared as %s, but its value is a %s",
                       statement->result_names[0], AK_TYPE_TEXT(&declared),
                       AK_TYPE_TEXT(&value->array.type));
    }
    return define(assembler, statement->result_names[0], value, statement->location.line);
}

static anekit_status add_node(ak_assembler *assembler, const ak_statement *statement) {
    ak_node_spec spec = {.args = statement->args,
                         .arg_count = statement->arg_count,
                         .label = statement->label,
                         .blocks = statement->blocks,
                         .block_count = statement->block_count,
                         .declared = statement->result_types,
                         .declared_count = statement->result_count};
    AK_TRY(find_op(assembler, statement->op, &spec.op));
    ak_builder_locate(assembler->builder, statement->location);
    ak_node *node = ak_builder_node(assembler->builder, &spec);
    if (node == NULL) {
        return anekit_builder_status(assembler->builder);
    }
    if (node->result_count != statement->result_count) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s gives a result, which must be declared",
                       statement->op);
    }
    for (size_t i = 0; i < node->result_count; i++) {
        AK_TRY(define(assembler, statement->result_names[i], node->results[i],
                      statement->location.line));
    }
    return note_misplaced_attributes(assembler, statement, node);
}

static anekit_status add_buffer_op(ak_assembler *assembler, const ak_statement *statement) {
    anekit_arg operand = {"x", NULL};
    for (size_t i = 0; i < statement->arg_count; i++) {
        if (strcmp(statement->args[i].name, "input") == 0) {
            operand.value = statement->args[i].value;
        }
    }
    if (operand.value == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s needs the argument 'input'", statement->op);
    }
    if (!assembler->warned_of_buffers) {
        assembler->warned_of_buffers = true;
        AK_TRY(warn(assembler, statement->location.line,
                    "a tensor_buffer is read as a plain tensor; the engine chooses its strides, "
                    "and its buffers report them"));
    }
    ak_statement identity = *statement;
    identity.op = "identity";
    identity.args = &operand;
    identity.arg_count = 1;
    return add_node(assembler, &identity);
}

anekit_status ak_assembler_add(ak_assembler *assembler, const ak_statement *statement) {
    if (is_const(statement->op)) {
        return add_constant(assembler, statement);
    }
    if (is_buffer_op(statement->op)) {
        return add_buffer_op(assembler, statement);
    }
    return add_node(assembler, statement);
}

anekit_status ak_statement_add_arg(ak_statement *statement, const char *name, ak_value *value) {
    AK_TRY(ak_reserve((void *)&statement->args, &statement->arg_capacity, statement->arg_count + 1,
                      sizeof *statement->args));
    statement->args[statement->arg_count++] = (anekit_arg){name, value};
    return ANEKIT_OK;
}

anekit_status ak_statement_add_result(ak_statement *statement, const char *name,
                                      const anekit_type *type) {
    size_t index = statement->result_count;
    AK_TRY(ak_reserve((void *)&statement->result_names, &statement->name_capacity, index + 1,
                      sizeof *statement->result_names));
    AK_TRY(ak_reserve((void *)&statement->result_types, &statement->type_capacity, index + 1,
                      sizeof *statement->result_types));
    statement->result_names[index] = name;
    statement->result_types[index] = *type;
    statement->result_count++;
    return ANEKIT_OK;
}

void ak_statement_free(ak_statement *statement) {
    ak_free(statement->args);
    ak_free((void *)statement->result_names);
    ak_free(statement->result_types);
    ak_free((void *)statement->blocks);
    *statement = (ak_statement){0};
}

anekit_status ak_add_build_entry(anekit_model *model, size_t *capacity, const char *key,
                                 const char *value) {
    ak_build_entry entry = {ak_arena_string(&model->arena, key, strlen(key)),
                            ak_arena_string(&model->arena, value, strlen(value))};
    if (entry.key == NULL || entry.value == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_arena_reserve(&model->arena, (void *)&model->build_info, capacity,
                            model->build_info_count + 1, sizeof entry));
    model->build_info[model->build_info_count++] = entry;
    return ANEKIT_OK;
}
