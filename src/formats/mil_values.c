#include "formats/mil_values.h"

#include <inttypes.h>
#include <string.h>

#include "formats/number.h"

static bool dtype_of_token(const ak_token *token, anekit_dtype *out_dtype) {
    char name[16] = {0};
    if (token->kind != AK_TOKEN_NAME || token->length >= sizeof name) {
        return false;
    }
    memcpy(name, token->start, token->length);
    return anekit_dtype_from_name(name, out_dtype);
}

bool ak_mil_starts_type(const ak_token *token) {
    anekit_dtype dtype = ANEKIT_FP32;
    return ak_token_is(token, "tensor") || ak_token_is(token, "list") ||
           ak_token_is(token, "state") || ak_token_is(token, "dict") ||
           ak_token_is(token, "tuple") || ak_token_is(token, "tensor_buffer") ||
           dtype_of_token(token, &dtype);
}

static anekit_status parse_dtype(ak_lexer *lexer, const char *what, anekit_dtype *out_dtype) {
    if (!dtype_of_token(&lexer->token, out_dtype)) {
        return ak_unexpected(lexer, what);
    }
    ak_lexer_advance(lexer);
    return ANEKIT_OK;
}

/* Reads one element of a numeric array. */
static anekit_status parse_number(ak_lexer *lexer, const anekit_array *array, int64_t index) {
    const ak_token *token = &lexer->token;
    if (token->kind != AK_TOKEN_NUMBER && !ak_token_is(token, "inf") &&
        !ak_token_is(token, "nan")) {
        return ak_unexpected(lexer, "a number");
    }
    AK_TRY(ak_at_token(ak_parse_element(token->start, token->length, array, index), lexer, token));
    ak_lexer_advance(lexer);
    return ANEKIT_OK;
}

static anekit_status parse_dim(ak_lexer *lexer, bool may_be_negative, int64_t *out_dim) {
    if (ak_lexer_accept(lexer, "?")) {
        *out_dim = ANEKIT_UNKNOWN_DIM;
        return ANEKIT_OK;
    }
    if (lexer->token.kind != AK_TOKEN_NUMBER || (!may_be_negative && *lexer->token.start == '-')) {
        return ak_unexpected(lexer, "a dimension (a size, or ? if it is unknown)");
    }
    int64_t dim = 0;
    AK_TRY(parse_number(lexer, &(anekit_array){{.dtype = ANEKIT_INT64}, &dim}, 0));
    *out_dim = dim;
    return ANEKIT_OK;
}

typedef struct shape_parser {
    ak_lexer *lexer;
    bool may_be_negative;
    ak_shape shape;
} shape_parser;

static anekit_status parse_axis(void *context) {
    shape_parser *parser = context;
    ak_token token = parser->lexer->token;
    int64_t dim = 0;
    AK_TRY(parse_dim(parser->lexer, parser->may_be_negative, &dim));
    return ak_at_token(ak_shape_append(&parser->shape, dim), parser->lexer, &token);
}

anekit_status ak_mil_parse_shape(ak_lexer *lexer, ak_shape *out_shape) {
    shape_parser parser = {.lexer = lexer, .may_be_negative = true};
    anekit_status status = ak_lexer_list(lexer, "[]", parse_axis, &parser);
    *out_shape = parser.shape;
    return status;
}

/* The `, strides = [...]` and the like that follow the shape of a tensor_buffer. */
static anekit_status skip_buffer_layout(ak_lexer *lexer) {
    while (ak_lexer_accept(lexer, ",")) {
        if (!ak_lexer_accept(lexer, "strides") && !ak_lexer_accept(lexer, "interleave_factors")) {
            return ak_unexpected(lexer, "'strides' or 'interleave_factors'");
        }
        AK_TRY(ak_lexer_expect(lexer, "="));
        AK_TRY(ak_lexer_skip_group(lexer));
    }
    return ANEKIT_OK;
}

static anekit_status parse_tensor_type(ak_lexer *lexer, anekit_type *out_type) {
    anekit_dtype dtype = ANEKIT_FP32;
    shape_parser parser = {.lexer = lexer};
    ak_location location = ak_token_location(&lexer->token);
    bool is_buffer = ak_lexer_accept(lexer, "tensor_buffer");
    bool is_long = is_buffer || ak_lexer_accept(lexer, "tensor");
    if (is_long) {
        AK_TRY(ak_lexer_expect(lexer, "<"));
        AK_TRY(parse_dtype(lexer, "an element type such as fp16", &dtype));
        AK_TRY(ak_lexer_expect(lexer, ","));
        if (is_buffer && ak_lexer_accept(lexer, "shape")) {
            AK_TRY(ak_lexer_expect(lexer, "="));
        }
        AK_TRY(ak_lexer_list(lexer, "[]", parse_axis, &parser));
        AK_TRY(is_buffer ? skip_buffer_layout(lexer) : ANEKIT_OK);
        AK_TRY(ak_lexer_expect(lexer, ">"));
    } else {
        AK_TRY(parse_dtype(lexer, "a scalar or tensor type", &dtype));
    }
    ak_location *first = is_long ? &lexer->first_long_scalar : &lexer->first_short_scalar;
    if (parser.shape.rank == 0 && first->line == 0) {
        *first = location;
    }
    *out_type = ak_tensor_type(dtype, parser.shape.rank, parser.shape.dims);
    return ANEKIT_OK;
}

/* What follows the word `state`, `list` or `dict`. */
static anekit_status parse_container_type(ak_lexer *lexer, anekit_kind kind,
                                          anekit_type *out_type) {
    AK_TRY(ak_lexer_expect(lexer, "<"));
    AK_TRY(parse_tensor_type(lexer, out_type));
    if (kind != ANEKIT_STATE) {
        AK_TRY(ak_lexer_expect(lexer, ","));
    }
    if (kind == ANEKIT_LIST) {
        AK_TRY(parse_dim(lexer, false, &out_type->length));
    } else if (kind == ANEKIT_DICT) {
        anekit_dtype key_dtype = out_type->dtype;
        AK_TRY(parse_tensor_type(lexer, out_type));
        *out_type = ak_declared_dict(key_dtype, out_type->dtype);
    }
    out_type->kind = kind;
    return ak_lexer_expect(lexer, ">");
}

anekit_status ak_mil_parse_type(ak_lexer *lexer, anekit_type *out_type) {
    ak_token start = lexer->token;
    if (ak_token_is(&start, "tuple")) {
        ak_set_message("no op takes or gives a tuple; only attributes may be tuples");
        return ak_at_token(ANEKIT_UNSUPPORTED, lexer, &start);
    }
    if (ak_lexer_accept(lexer, "state")) {
        AK_TRY(parse_container_type(lexer, ANEKIT_STATE, out_type));
    } else if (ak_lexer_accept(lexer, "list")) {
        AK_TRY(parse_container_type(lexer, ANEKIT_LIST, out_type));
    } else if (ak_lexer_accept(lexer, "dict")) {
        AK_TRY(parse_container_type(lexer, ANEKIT_DICT, out_type));
    } else {
        AK_TRY(parse_tensor_type(lexer, out_type));
    }
    return ak_at_token(ak_type_validate(out_type), lexer, &start);
}

/* Reads the type and the bracket of a scalar value, whose dtype must be `dtype` or one like it. */
static anekit_status open_scalar(ak_lexer *lexer, anekit_dtype dtype) {
    ak_token start = lexer->token;
    anekit_type type = {0};
    AK_TRY(parse_tensor_type(lexer, &type));
    bool alike =
        type.dtype == dtype || (ak_dtype_is_integer(type.dtype) && ak_dtype_is_integer(dtype));
    if (type.rank != 0 || !alike) {
        ak_set_message("expected a %s, found a %s", anekit_dtype_name(dtype), AK_TYPE_TEXT(&type));
        return ak_at_token(ANEKIT_INVALID_DATA, lexer, &start);
    }
    return ak_lexer_expect(lexer, "(");
}

anekit_status ak_mil_parse_string_value(ak_lexer *lexer, ak_arena *arena, const char **out_text) {
    AK_TRY(open_scalar(lexer, ANEKIT_STRING));
    AK_TRY(ak_lexer_string(lexer, arena, out_text));
    return ak_lexer_expect(lexer, ")");
}

typedef struct blob_parser {
    ak_lexer *lexer;
    ak_arena *arena;
    ak_blob_ref where;
    bool has_offset;
} blob_parser;

static anekit_status parse_blob_field(void *context) {
    blob_parser *parser = context;
    ak_lexer *lexer = parser->lexer;
    if (parser->where.path == NULL && ak_lexer_accept(lexer, "path")) {
        AK_TRY(ak_lexer_expect(lexer, "="));
        return ak_mil_parse_string_value(lexer, parser->arena, &parser->where.path);
    }
    if (parser->has_offset || !ak_lexer_accept(lexer, "offset")) {
        return ak_unexpected(lexer, "one 'path' and one 'offset'");
    }
    parser->has_offset = true;
    AK_TRY(ak_lexer_expect(lexer, "="));
    AK_TRY(open_scalar(lexer, ANEKIT_UINT64));
    AK_TRY(parse_number(lexer, &(anekit_array){{ANEKIT_UINT64}, &parser->where.offset}, 0));
    return ak_lexer_expect(lexer, ")");
}

static anekit_status parse_blob(ak_lexer *lexer, ak_assembler *assembler, const anekit_type *type,
                                ak_value **out_constant) {
    ak_token start = lexer->token;
    ak_lexer_advance(lexer);
    blob_parser parser = {.lexer = lexer, .arena = &assembler->arena};
    AK_TRY(ak_lexer_list(lexer, "()", parse_blob_field, &parser));
    anekit_status status = parser.where.path == NULL || !parser.has_offset
                               ? ak_fail(ANEKIT_INVALID_DATA, "BLOBFILE needs a path and an offset")
                               : ak_weight_store_constant(assembler->weights, assembler->builder,
                                                          type, parser.where, out_constant);
    return ak_at_token(status, lexer, &start);
}

typedef struct literal_parser {
    ak_lexer *lexer;
    ak_arena *strings;
    const anekit_array *array;
    int64_t next_index;
} literal_parser;

static anekit_status parse_element(literal_parser *parser) {
    ak_lexer *lexer = parser->lexer;
    const anekit_array *array = parser->array;
    int64_t index = parser->next_index++;
    if (array->type.dtype == ANEKIT_STRING) {
        return ak_lexer_string(lexer, parser->strings, (const char **)array->data + index);
    }
    if (array->type.dtype != ANEKIT_BOOL) {
        return parse_number(lexer, array, index);
    }
    bool truth = ak_lexer_accept(lexer, "true");
    if (!truth && !ak_lexer_accept(lexer, "false")) {
        return ak_unexpected(lexer, "true or false");
    }
    ak_array_set_int(array, index, truth);
    return ANEKIT_OK;
}

static anekit_status wrong_length(const literal_parser *parser, int axis, const char *how) {
    const anekit_type *type = &parser->array->type;
    ak_set_message("too %s elements: axis %d of %s has %" PRId64, how, axis, AK_TYPE_TEXT(type),
                   type->dims[axis]);
    return ak_at_token(ANEKIT_INVALID_DATA, parser->lexer, &parser->lexer->token);
}

static anekit_status parse_elements(literal_parser *parser, int axis) {
    ak_lexer *lexer = parser->lexer;
    const anekit_type *type = &parser->array->type;
    if (axis == type->rank) {
        return parse_element(parser);
    }
    AK_TRY(ak_lexer_expect(lexer, "["));
    for (int64_t i = 0; i < type->dims[axis]; i++) {
        if (ak_token_is(&lexer->token, "]")) {
            if (anekit_type_count(type) == 0) {
                break; /* an empty tensor need not spell out its empty rows */
            }
            return wrong_length(parser, axis, "few");
        }
        AK_TRY(i > 0 ? ak_lexer_expect(lexer, ",") : ANEKIT_OK);
        AK_TRY(parse_elements(parser, axis + 1));
    }
    if (ak_token_is(&lexer->token, ",")) {
        return wrong_length(parser, axis, "many");
    }
    return ak_lexer_expect(lexer, "]");
}

static anekit_status count_item(void *context) {
    literal_parser *counter = context;
    counter->next_index++;
    ak_lexer_advance(counter->lexer);
    return ANEKIT_OK;
}

/* A list or vector whose type leaves its length open takes that of its literal. */
static anekit_status settle_length(ak_lexer ahead, anekit_type *type) {
    bool is_list = type->kind == ANEKIT_LIST;
    int64_t *length = is_list ? &type->length : &type->dims[0];
    if (type->rank != (is_list ? 0 : 1) || *length != ANEKIT_UNKNOWN_DIM) {
        return ANEKIT_OK;
    }
    literal_parser counter = {.lexer = &ahead};
    AK_TRY(ak_lexer_list(&ahead, "[]", count_item, &counter));
    *length = counter.next_index;
    return ANEKIT_OK;
}

anekit_status ak_mil_parse_value(ak_lexer *lexer, ak_assembler *assembler,
                                 ak_value **out_constant) {
    ak_token start = lexer->token;
    anekit_type type = {0};
    ak_builder_locate(assembler->builder, ak_token_location(&start));
    AK_TRY(ak_mil_parse_type(lexer, &type));
    AK_TRY(ak_lexer_expect(lexer, "("));
    if (ak_token_is(&lexer->token, "BLOBFILE")) {
        AK_TRY(parse_blob(lexer, assembler, &type, out_constant));
    } else {
        AK_TRY(settle_length(*lexer, &type));
        size_t room = (size_t)(lexer->end - start.start);
        anekit_status status = ak_assembler_literal(assembler, &type, room, out_constant);
        AK_TRY(ak_at_token(status, lexer, &start));
        literal_parser parser = {.lexer = lexer,
                                 .strings = &ak_builder_graph(assembler->builder)->arena,
                                 .array = &(*out_constant)->array};
        AK_TRY(parse_elements(&parser, 0));
    }
    return ak_lexer_expect(lexer, ")");
}

anekit_status ak_mil_skip_type(ak_lexer *lexer) {
    if (!ak_mil_starts_type(&lexer->token)) {
        return ak_unexpected(lexer, "a type");
    }
    ak_lexer_advance(lexer);
    return ak_token_is(&lexer->token, "<") ? ak_lexer_skip_group(lexer) : ANEKIT_OK;
}

anekit_status ak_mil_skip_value(ak_lexer *lexer) {
    AK_TRY(ak_mil_skip_type(lexer));
    if (!ak_token_is(&lexer->token, "(")) {
        return ak_unexpected(lexer, "'('");
    }
    return ak_lexer_skip_group(lexer);
}
