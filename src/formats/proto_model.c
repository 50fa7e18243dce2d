#include "formats/proto_model.h"

#include <string.h>

#include "base/checked.h"
#include "formats/proto_features.h"
#include "formats/proto_shapes.h"
#include "formats/proto_values.h"

/* Field numbers of Core ML's Model.proto and MIL.proto, as MESSAGE_FIELD. */
enum {
    MODEL_DESCRIPTION = 2,
    MODEL_PROGRAM = 502,
    DESCRIPTION_INPUTS = 1,
    DESCRIPTION_OUTPUTS = 10,
    DESCRIPTION_FUNCTIONS = 20,
    DESCRIPTION_DEFAULT_FUNCTION = 21,
    FUNCTION_DESCRIPTION_NAME = 1,
    FUNCTION_DESCRIPTION_INPUTS = 2,
    FUNCTION_DESCRIPTION_OUTPUTS = 3,
    PROGRAM_FUNCTIONS = 2,
    PROGRAM_ATTRIBUTES = 4,
    FUNCTION_INPUTS = 1,
    FUNCTION_OPSET = 2,
    FUNCTION_BLOCKS = 3,
    BLOCK_INPUTS = 1,
    BLOCK_OUTPUTS = 2,
    BLOCK_OPERATIONS = 3,
    OPERATION_TYPE = 1,
    OPERATION_INPUTS = 2,
    OPERATION_OUTPUTS = 3,
    OPERATION_BLOCKS = 4,
    OPERATION_ATTRIBUTES = 5,
    ARGUMENT_BINDINGS = 1,
    BINDING_NAME = 1,
    BINDING_VALUE = 2,
    NAMED_NAME = 1,
    NAMED_TYPE = 2,
};

/* The FeatureDescriptions of one function's inputs. */
typedef struct input_features {
    ak_proto message;
    int field;
} input_features;

typedef struct model_reader {
    ak_weight_store *weights;
    ak_name_map features_by_function;
    ak_arena arena;
} model_reader;

static anekit_status read_operations(ak_proto block, ak_assembler *assembler);

static anekit_status read_name(ak_proto message, int field, ak_assembler *assembler,
                               const char **out_name) {
    return ak_proto_string(ak_proto_get(message, field), &assembler->arena, out_name);
}

static anekit_status read_named_type(ak_proto named, ak_assembler *assembler, const char **out_name,
                                     anekit_type *out_type) {
    AK_TRY(read_name(named, NAMED_NAME, assembler, out_name));
    return ak_with_context(ak_proto_read_type(ak_proto_get(named, NAMED_TYPE), out_type), "'%s'",
                           *out_name);
}

static anekit_status read_inputs(ak_proto owner, int field, ak_assembler *assembler) {
    ak_proto named;
    while (ak_proto_next(&owner, field, &named)) {
        const char *name = NULL;
        anekit_type type = {0};
        AK_TRY(read_named_type(named, assembler, &name, &type));
        AK_TRY(ak_assembler_input(assembler, name, &type));
    }
    return ANEKIT_OK;
}

static anekit_status read_variable(ak_proto name, ak_assembler *assembler, ak_value **out_value) {
    const char *text = NULL;
    AK_TRY(ak_proto_string(name, &assembler->arena, &text));
    return ak_assembler_lookup(assembler, text, out_value);
}

static anekit_status read_argument(ak_proto entry, ak_assembler *assembler,
                                   ak_statement *statement) {
    const char *parameter = NULL;
    AK_TRY(read_name(entry, AK_PROTO_KEY, assembler, &parameter));
    ak_proto bindings = ak_proto_get(entry, AK_PROTO_VALUE);
    ak_proto binding;
    while (ak_proto_next(&bindings, ARGUMENT_BINDINGS, &binding)) {
        ak_proto literal = ak_proto_get(binding, BINDING_VALUE);
        ak_value *value = NULL;
        AK_TRY(literal.present
                   ? ak_proto_read_value(literal, assembler, &value)
                   : read_variable(ak_proto_get(binding, BINDING_NAME), assembler, &value));
        AK_TRY(ak_statement_add_arg(statement, parameter, value));
    }
    return ANEKIT_OK;
}

static anekit_status read_attribute(ak_proto entry, ak_assembler *assembler,
                                    ak_statement *statement) {
    const char *name = NULL;
    AK_TRY(read_name(entry, AK_PROTO_KEY, assembler, &name));
    ak_proto content = ak_proto_get(entry, AK_PROTO_VALUE);
    if (strcmp(name, "name") == 0) {
        return ak_proto_string(ak_proto_string_value(content), &assembler->arena,
                               &statement->label);
    }
    if (!ak_assembler_is_operand(assembler, statement->op, name)) {
        return ANEKIT_OK;
    }
    ak_value *value = NULL;
    AK_TRY(ak_proto_read_value(content, assembler, &value));
    return ak_statement_add_arg(statement, name, value);
}

static anekit_status read_result(ak_proto named, ak_assembler *assembler, ak_statement *statement) {
    const char *name = NULL;
    anekit_type type = {0};
    AK_TRY(read_named_type(named, assembler, &name, &type));
    return ak_statement_add_result(statement, name, &type);
}

static anekit_status read_nested_block(ak_proto block, ak_assembler *assembler,
                                       ak_statement *statement) {
    AK_TRY(ak_assembler_open_block(assembler));
    AK_TRY(read_inputs(block, BLOCK_INPUTS, assembler));
    AK_TRY(read_operations(block, assembler));
    ak_value **outputs = NULL;
    size_t count = 0;
    size_t capacity = 0;
    ak_proto name;
    while (ak_proto_next(&block, BLOCK_OUTPUTS, &name)) {
        AK_TRY(ak_arena_reserve(&assembler->arena, (void *)&outputs, &capacity, count + 1,
                                sizeof(ak_value *)));
        AK_TRY(read_variable(name, assembler, &outputs[count++]));
    }
    return ak_assembler_close_block(assembler, outputs, count, statement);
}

static anekit_status read_operation(ak_proto operation, ak_assembler *assembler,
                                    ak_statement *statement) {
    static const struct {
        int field;
        anekit_status (*read)(ak_proto item, ak_assembler *assembler, ak_statement *statement);
    } parts[] = {
        {OPERATION_OUTPUTS, read_result},
        {OPERATION_INPUTS, read_argument},
        {OPERATION_ATTRIBUTES, read_attribute},
        {OPERATION_BLOCKS, read_nested_block},
    };
    AK_TRY(read_name(operation, OPERATION_TYPE, assembler, &statement->op));
    AK_TRY(ak_assembler_check_op(assembler, statement->op));
    for (size_t i = 0; i < AK_COUNT_OF(parts); i++) {
        ak_proto rest = operation;
        ak_proto item;
        while (ak_proto_next(&rest, parts[i].field, &item)) {
            AK_TRY(parts[i].read(item, assembler, statement));
        }
    }
    AK_TRY(ak_proto_status(operation.file));
    return ak_assembler_add(assembler, statement);
}

static anekit_status read_operations(ak_proto block, ak_assembler *assembler) {
    ak_proto operation;
    while (ak_proto_next(&block, BLOCK_OPERATIONS, &operation)) {
        ak_statement statement = {0};
        anekit_status status = read_operation(operation, assembler, &statement);
        if (statement.result_count > 0) {
            status = ak_with_context(status, "'%s'", statement.result_names[0]);
        }
        ak_statement_free(&statement);
        AK_TRY(ak_proto_at(status, operation));
    }
    return ak_proto_status(block.file);
}

static anekit_status read_function(const model_reader *reader, ak_proto entry,
                                   ak_assembler *assembler) {
    ak_proto function = ak_proto_get(entry, AK_PROTO_VALUE);
    const char *name = NULL;
    const char *opset = NULL;
    AK_TRY(read_name(entry, AK_PROTO_KEY, assembler, &name));
    AK_TRY(read_name(function, FUNCTION_OPSET, assembler, &opset));
    AK_TRY(ak_assembler_begin(assembler, reader->weights, name, opset));
    AK_TRY(read_inputs(function, FUNCTION_INPUTS, assembler));
    input_features *features = ak_name_map_get(&reader->features_by_function, name, strlen(name));
    ak_proto item;
    while (features != NULL && ak_proto_next(&features->message, features->field, &item)) {
        AK_TRY(ak_proto_at(ak_proto_read_input_shapes(item, assembler), item));
    }
    ak_proto body = ak_proto_lookup(function, FUNCTION_BLOCKS, opset);
    if (!body.present) {
        return ak_fail(ANEKIT_INVALID_DATA, "function '%s' has no body for %s", name, opset);
    }
    AK_TRY(read_operations(body, assembler));
    while (ak_proto_next(&body, BLOCK_OUTPUTS, &item)) {
        const char *output = NULL;
        AK_TRY(ak_proto_string(item, &assembler->arena, &output));
        AK_TRY(ak_assembler_output(assembler, output));
    }
    return ak_assembler_finish(assembler);
}

static anekit_status add_features(model_reader *reader, const char *function,
                                  input_features features, int outputs_field) {
    anekit_model *model = reader->weights->model;
    AK_TRY(ak_proto_read_features(features.message, features.field, function, model));
    AK_TRY(ak_proto_read_features(features.message, outputs_field, function, model));
    void *copy = ak_arena_copy(&reader->arena, &features, sizeof features);
    if (copy == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&reader->features_by_function, function, strlen(function), copy);
}

/* A model of one function describes it at the top; one of several has a list. */
static anekit_status read_description(model_reader *reader, ak_proto description) {
    anekit_model *model = reader->weights->model;
    ak_proto default_function = ak_proto_get(description, DESCRIPTION_DEFAULT_FUNCTION);
    if (default_function.size > 0) {
        AK_TRY(ak_proto_string(default_function, &model->arena, &model->default_function));
    }
    AK_TRY(add_features(reader, "main", (input_features){description, DESCRIPTION_INPUTS},
                        DESCRIPTION_OUTPUTS));
    ak_proto function;
    while (ak_proto_next(&description, DESCRIPTION_FUNCTIONS, &function)) {
        const char *name = NULL;
        AK_TRY(ak_proto_string(ak_proto_get(function, FUNCTION_DESCRIPTION_NAME), &model->arena,
                               &name));
        AK_TRY(add_features(reader, name, (input_features){function, FUNCTION_DESCRIPTION_INPUTS},
                            FUNCTION_DESCRIPTION_OUTPUTS));
    }
    return ANEKIT_OK;
}

static anekit_status refuse_other_model(ak_proto root) {
    static const char neural_network[] = AK_NEURAL_NETWORK_MESSAGE;
    static const char pipeline[] = "this is a pipeline of models, not an ML Program; save and load "
                                   "each of its stages by itself";
    static const struct {
        int field;
        const char *message;
    } kinds[] = {
        {200, pipeline},       {201, pipeline},       {202, pipeline},
        {303, neural_network}, {403, neural_network}, {500, neural_network},
    };
    for (size_t i = 0; i < AK_COUNT_OF(kinds); i++) {
        if (ak_proto_get(root, kinds[i].field).present) {
            return ak_fail(ANEKIT_UNSUPPORTED, "%s", kinds[i].message);
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "there is no ML Program; the file is truncated, or is "
                                        "another kind of Core ML model, such as a tree ensemble");
}

static anekit_status read_model(model_reader *reader, ak_proto root) {
    anekit_model *model = reader->weights->model;
    ak_proto program = ak_proto_get(root, MODEL_PROGRAM);
    if (!program.present) {
        return refuse_other_model(root);
    }
    AK_TRY(read_description(reader, ak_proto_get(root, MODEL_DESCRIPTION)));
    AK_TRY(
        ak_proto_read_build_info(ak_proto_lookup(program, PROGRAM_ATTRIBUTES, "buildInfo"), model));
    ak_proto entry;
    while (ak_proto_next(&program, PROGRAM_FUNCTIONS, &entry)) {
        ak_assembler assembler = {0};
        anekit_status status = read_function(reader, entry, &assembler);
        ak_assembler_free(&assembler);
        AK_TRY(ak_proto_at(status, entry));
    }
    if (model->function_count == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the program has no function");
    }
    return ANEKIT_OK;
}

anekit_status ak_proto_parse_model(const void *data, size_t size, ak_weight_store *weights) {
    ak_proto_file file = {.path = weights->model->source_name, .data = data};
    ak_proto root = {&file, data, size, true};
    model_reader reader = {.weights = weights};
    anekit_status status = read_model(&reader, root);
    ak_name_map_free(&reader.features_by_function);
    ak_arena_free(&reader.arena);
    if (file.status != ANEKIT_OK) {
        return ak_proto_status(&file);
    }
    return ak_with_context(status, "%s", file.path);
}
