#include "formats/mil_spelling.h"

#include <inttypes.h>
#include <string.h>

#include "formats/mil_lexer.h"
#include "formats/number.h"

/* coremltools moves a constant to the weight file from this size on. */
enum {
    LEAST_STORED_ELEMENTS = 10
};

void ak_mil_write(const ak_mil_writer *writer, const char *text) {
    ak_text_append(writer->text, text, strlen(text));
}

static void write_size(const ak_mil_writer *writer, int64_t size) {
    if (size == ANEKIT_UNKNOWN_DIM) {
        ak_mil_write(writer, "?");
    } else {
        ak_text_format(writer->text, "%" PRId64, size);
    }
}

static void write_shape(const ak_mil_writer *writer, const anekit_type *type) {
    ak_mil_write(writer, "[");
    for (int axis = 0; axis < type->rank; axis++) {
        ak_mil_write(writer, axis > 0 ? ", " : "");
        write_size(writer, type->dims[axis]);
    }
    ak_mil_write(writer, "]");
}

static void write_tensor_type(const ak_mil_writer *writer, const anekit_type *type) {
    if (type->rank == 0 && writer->short_scalars) {
        ak_mil_write(writer, anekit_dtype_name(type->dtype));
        return;
    }
    ak_text_format(writer->text, "tensor<%s, ", anekit_dtype_name(type->dtype));
    write_shape(writer, type);
    ak_mil_write(writer, ">");
}

static void write_scalar_type(const ak_mil_writer *writer, anekit_dtype dtype) {
    write_tensor_type(writer, &(anekit_type){.dtype = dtype});
}

void ak_mil_write_type(const ak_mil_writer *writer, const anekit_type *type) {
    switch (type->kind) {
    case ANEKIT_TENSOR:
        write_tensor_type(writer, type);
        return;
    case ANEKIT_STATE:
        ak_mil_write(writer, "state<");
        write_tensor_type(writer, type);
        break;
    case ANEKIT_LIST:
        ak_mil_write(writer, "list<");
        write_tensor_type(writer, type);
        ak_mil_write(writer, ", ");
        write_size(writer, type->length);
        break;
    case ANEKIT_DICT:
        ak_mil_write(writer, "dict<");
        write_scalar_type(writer, type->key_dtype);
        ak_mil_write(writer, ", ");
        write_scalar_type(writer, type->dtype);
        break;
    }
    ak_mil_write(writer, ">");
}

void ak_mil_write_string(const ak_mil_writer *writer, const char *text) {
    write_scalar_type(writer, ANEKIT_STRING);
    ak_mil_write(writer, "(");
    ak_mil_quote(writer->text, text);
    ak_mil_write(writer, ")");
}

static void write_elements(const ak_mil_writer *writer, const anekit_array *array, int axis,
                           int64_t *next_index) {
    if (axis < array->type.rank) {
        ak_mil_write(writer, "[");
        int64_t length = anekit_type_count(&array->type) == 0 ? 0 : array->type.dims[axis];
        for (int64_t i = 0; i < length; i++) {
            ak_mil_write(writer, i > 0 ? ", " : "");
            write_elements(writer, array, axis + 1, next_index);
        }
        ak_mil_write(writer, "]");
    } else if (array->type.dtype == ANEKIT_STRING) {
        ak_mil_quote(writer->text, ((const char *const *)array->data)[(*next_index)++]);
    } else {
        ak_print_element(writer->text, array, (*next_index)++);
    }
}

static void write_literal(const ak_mil_writer *writer, const anekit_type *written_type,
                          anekit_array array) {
    if (array.type.kind == ANEKIT_LIST && array.type.rank == 0) {
        array.type = ak_tensor_type(array.type.dtype, 1, &written_type->length);
    }
    if (array.type.kind != ANEKIT_TENSOR || array.data == NULL) {
        writer->text->status = ak_fail(ANEKIT_UNSUPPORTED, "this constant %s has no form in text",
                                       AK_TYPE_TEXT(written_type));
        return;
    }
    int64_t next_index = 0;
    ak_mil_write_type(writer, written_type);
    ak_mil_write(writer, "(");
    write_elements(writer, &array, 0, &next_index);
    ak_mil_write(writer, ")");
}

static bool belongs_in_weight_file(const ak_value *constant, ak_opset opset) {
    const anekit_type *type = &constant->array.type;
    if (type->kind != ANEKIT_TENSOR || !ak_blob_holds(type->dtype)) {
        return false;
    }
    if (constant->blob.path != NULL || constant->array.data == NULL) {
        return true;
    }
    bool is_wide_integer = ak_dtype_is_integer(type->dtype) && anekit_dtype_bits(type->dtype) > 8;
    return anekit_type_count(type) >= LEAST_STORED_ELEMENTS &&
           (opset >= AK_IOS18 || !is_wide_integer);
}

void ak_mil_write_constant(const ak_mil_writer *writer, const ak_value *constant) {
    if (!belongs_in_weight_file(constant, writer->opset)) {
        write_literal(writer, &constant->array.type, constant->array);
        return;
    }
    uint64_t offset = 0;
    if (writer->text->status == ANEKIT_OK) {
        writer->text->status = ak_blob_layout_add(writer->weights, constant, &offset);
    }
    ak_mil_write_type(writer, &constant->array.type);
    ak_mil_write(writer, "(BLOBFILE(path = ");
    ak_mil_write_string(writer, writer->weight_path);
    ak_mil_write(writer, ", offset = ");
    write_scalar_type(writer, ANEKIT_UINT64);
    ak_text_format(writer->text, "(%" PRIu64 ")))", offset);
}

void ak_mil_write_as_list(const ak_mil_writer *writer, const ak_value *constant) {
    const anekit_type *type = &constant->array.type;
    if (type->kind != ANEKIT_TENSOR || type->rank != 1 || constant->array.data == NULL) {
        ak_mil_write_constant(writer, constant);
        return;
    }
    anekit_type list = {.dtype = type->dtype, .kind = ANEKIT_LIST, .length = type->dims[0]};
    write_literal(writer, &list, constant->array);
}

/* `{"key", `, after a comma unless it is the first. */
static void open_pair(const ak_mil_writer *writer, const char *key, size_t *pair_count) {
    ak_mil_write(writer, (*pair_count)++ > 0 ? ", {" : "{");
    ak_mil_quote(writer->text, key);
    ak_mil_write(writer, ", ");
}

void ak_mil_write_build_info(const ak_mil_writer *writer, const ak_build_entry *entries,
                             size_t count) {
    /* Apple's parser is reported to want this key. The value is one that it is known to accept. */
    static const ak_build_entry compiler = {"coremlc-version", "3505.4.1"};
    ak_mil_write(writer, "[buildInfo = ");
    ak_mil_write_type(
        writer,
        &(anekit_type){.dtype = ANEKIT_STRING, .kind = ANEKIT_DICT, .key_dtype = ANEKIT_STRING});
    ak_mil_write(writer, "({");
    size_t pairs = 0;
    bool names_compiler = false;
    for (size_t i = 0; i < count || !names_compiler; i++) {
        const ak_build_entry *entry = i < count ? &entries[i] : &compiler;
        names_compiler = names_compiler || strcmp(entry->key, compiler.key) == 0;
        open_pair(writer, entry->key, &pairs);
        ak_mil_quote(writer->text, entry->value);
        ak_mil_write(writer, "}");
    }
    ak_mil_write(writer, "})]");
}

/* Writes `pattern` with the dialect's spelling of the string type for each '$'. */
static void write_with_string_type(const ak_mil_writer *writer, const char *pattern) {
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '$') {
            write_scalar_type(writer, ANEKIT_STRING);
        } else {
            ak_text_append(writer->text, at, 1);
        }
    }
}

static void write_default_shapes(const ak_mil_writer *writer, const ak_graph *graph,
                                 const char *const *names) {
    size_t pairs = 0;
    ak_mil_write(writer, "(\"DefaultShapes\", {");
    for (size_t i = 0; i < graph->flexible_count; i++) {
        open_pair(writer, names[i], &pairs);
        write_shape(writer, &graph->flexible[i].default_shape);
        ak_mil_write(writer, "}");
    }
    ak_mil_write(writer, "})");
}

static void write_ranges(const ak_mil_writer *writer, const ak_graph *graph,
                         const char *const *names) {
    size_t pairs = 0;
    ak_mil_write(writer, ", (\"RangeDims\", {");
    for (size_t i = 0; i < graph->flexible_count; i++) {
        const ak_flexible_input *input = &graph->flexible[i];
        if (!input->has_range) {
            continue;
        }
        open_pair(writer, names[i], &pairs);
        ak_mil_write(writer, "[");
        for (int axis = 0; axis < input->default_shape.rank; axis++) {
            ak_text_format(writer->text, "%s[%" PRId64 ", %" PRId64 "]", axis > 0 ? ", " : "",
                           input->low[axis], input->high[axis]);
        }
        ak_mil_write(writer, "]}");
    }
    ak_mil_write(writer, "})");
}

/* Choice n holds the nth shape of every input that has one. */
static void write_enumerated(const ak_mil_writer *writer, const ak_graph *graph,
                             const char *const *names, size_t choice_count) {
    ak_mil_write(writer, ", (\"EnumeratedShapes\", {");
    for (size_t choice = 0; choice < choice_count; choice++) {
        ak_text_format(writer->text, "%s{\"%08zx\", {", choice > 0 ? ", " : "", choice);
        size_t pairs = 0;
        for (size_t i = 0; i < graph->flexible_count; i++) {
            if (choice < graph->flexible[i].enumerated_count) {
                open_pair(writer, names[i], &pairs);
                write_shape(writer, &graph->flexible[i].enumerated[choice]);
                ak_mil_write(writer, "}");
            }
        }
        ak_mil_write(writer, "}}");
    }
    ak_mil_write(writer, "})");
}

void ak_mil_write_flexible_shapes(const ak_mil_writer *writer, const ak_graph *graph,
                                  const char *const *names) {
    bool has_ranges = false;
    size_t choice_count = 0;
    for (size_t i = 0; i < graph->flexible_count; i++) {
        has_ranges = has_ranges || graph->flexible[i].has_range;
        if (graph->flexible[i].enumerated_count > choice_count) {
            choice_count = graph->flexible[i].enumerated_count;
        }
    }
    ak_mil_write(writer, "[FlexibleShapeInformation = ");
    write_with_string_type(writer, "tuple<tuple<$, dict<$, tensor<int32, [?]>>>");
    if (has_ranges) {
        write_with_string_type(writer, ", tuple<$, dict<$, list<tensor<int32, [2]>, ?>>>");
    }
    if (choice_count > 0) {
        write_with_string_type(writer, ", tuple<$, dict<$, dict<$, tensor<int32, [?]>>>>");
    }
    ak_mil_write(writer, ">((");
    write_default_shapes(writer, graph, names);
    if (has_ranges) {
        write_ranges(writer, graph, names);
    }
    if (choice_count > 0) {
        write_enumerated(writer, graph, names, choice_count);
    }
    ak_mil_write(writer, "))]");
}
