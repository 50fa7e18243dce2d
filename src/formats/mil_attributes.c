#include "formats/mil_attributes.h"

#include <string.h>

#include "formats/mil_values.h"
#include "ir/quirk.h"

typedef struct attribute_parser attribute_parser;

/* Reads the value of one entry of a dict whose keys are strings. */
typedef anekit_status entry_parser(attribute_parser *parser, const char *key);

struct attribute_parser {
    ak_lexer *lexer;
    ak_arena arena;
    const char *wanted; /* the one attribute that is understood */
    ak_item_parser *parse_wanted;
    ak_location found; /* where it starts; line 0 if it is not there */
    int last_line;
    anekit_model *model;
    size_t build_info_capacity;
    ak_flexible_shapes *shapes;
    ak_shape low; /* of the range being read */
    ak_shape high;
};

typedef struct dict_parser {
    attribute_parser *parser;
    entry_parser *parse_entry;
} dict_parser;

static anekit_status parse_pair(void *context) {
    const dict_parser *dict = context;
    ak_lexer *lexer = dict->parser->lexer;
    const char *key = NULL;
    AK_TRY(ak_lexer_expect(lexer, "{"));
    AK_TRY(ak_lexer_string(lexer, &dict->parser->arena, &key));
    AK_TRY(ak_lexer_expect(lexer, ","));
    AK_TRY(dict->parse_entry(dict->parser, key));
    return ak_lexer_expect(lexer, "}");
}

static anekit_status parse_dict(attribute_parser *parser, entry_parser *parse_entry) {
    dict_parser dict = {parser, parse_entry};
    return ak_lexer_list(parser->lexer, "{}", parse_pair, &dict);
}

static anekit_status parse_build_entry(attribute_parser *parser, const char *key) {
    const char *value = NULL;
    AK_TRY(ak_lexer_string(parser->lexer, &parser->arena, &value));
    return ak_add_build_entry(parser->model, &parser->build_info_capacity, key, value);
}

static anekit_status parse_build_info(void *context) {
    return parse_dict(context, parse_build_entry);
}

static anekit_status parse_default_shape(attribute_parser *parser, const char *input) {
    ak_token start = parser->lexer->token;
    ak_shape shape;
    AK_TRY(ak_mil_parse_shape(parser->lexer, &shape));
    return ak_at_token(ak_flexible_set_default(parser->shapes, input, &shape), parser->lexer,
                       &start);
}

static anekit_status parse_enumerated_shape(attribute_parser *parser, const char *input) {
    ak_token start = parser->lexer->token;
    ak_shape shape;
    AK_TRY(ak_mil_parse_shape(parser->lexer, &shape));
    return ak_at_token(ak_flexible_enumerate(parser->shapes, input, &shape), parser->lexer, &start);
}

static anekit_status parse_enumerated_choice(attribute_parser *parser, const char *opaque_key) {
    (void)opaque_key;
    return parse_dict(parser, parse_enumerated_shape);
}

static anekit_status parse_bounds(void *context) {
    attribute_parser *parser = context;
    ak_token start = parser->lexer->token;
    ak_shape bounds;
    AK_TRY(ak_mil_parse_shape(parser->lexer, &bounds));
    anekit_status status = bounds.rank == 2
                               ? ak_shape_append(&parser->low, bounds.dims[0])
                               : ak_fail(ANEKIT_INVALID_DATA, "a range must be [low, high]");
    AK_TRY(ak_at_token(status, parser->lexer, &start));
    return ak_shape_append(&parser->high, bounds.dims[1]);
}

static anekit_status parse_range(attribute_parser *parser, const char *input) {
    ak_token start = parser->lexer->token;
    parser->low = (ak_shape){0};
    parser->high = (ak_shape){0};
    AK_TRY(ak_lexer_list(parser->lexer, "[]", parse_bounds, parser));
    return ak_at_token(ak_flexible_set_range(parser->shapes, input, &parser->low, &parser->high),
                       parser->lexer, &start);
}

/* One `("tag", {...})` of FlexibleShapeInformation. */
static anekit_status parse_shape_section(void *context) {
    attribute_parser *parser = context;
    ak_lexer *lexer = parser->lexer;
    const char *tag = NULL;
    AK_TRY(ak_lexer_expect(lexer, "("));
    AK_TRY(ak_lexer_string(lexer, &parser->arena, &tag));
    AK_TRY(ak_lexer_expect(lexer, ","));
    if (strcmp(tag, "DefaultShapes") == 0) {
        AK_TRY(parse_dict(parser, parse_default_shape));
    } else if (strcmp(tag, "RangeDims") == 0) {
        AK_TRY(parse_dict(parser, parse_range));
    } else if (strcmp(tag, "EnumeratedShapes") == 0) {
        AK_TRY(parse_dict(parser, parse_enumerated_choice));
    } else {
        AK_TRY(ak_lexer_skip_group(lexer));
    }
    return ak_lexer_expect(lexer, ")");
}

static anekit_status parse_flexible_shapes(void *context) {
    attribute_parser *parser = context;
    return ak_lexer_list(parser->lexer, "()", parse_shape_section, parser);
}

static anekit_status parse_attribute(void *context) {
    attribute_parser *parser = context;
    ak_lexer *lexer = parser->lexer;
    const char *name = NULL;
    ak_location location = ak_token_location(&lexer->token);
    AK_TRY(ak_lexer_name(lexer, "the name of an attribute", &parser->arena, &name));
    AK_TRY(ak_lexer_expect(lexer, "="));
    if (strcmp(name, parser->wanted) != 0) {
        return ak_mil_skip_value(lexer);
    }
    AK_TRY(ak_mil_skip_type(lexer));
    AK_TRY(ak_lexer_expect(lexer, "("));
    AK_TRY(parser->parse_wanted(parser));
    parser->found = location;
    parser->last_line = lexer->token.line;
    return ak_lexer_expect(lexer, ")");
}

static anekit_status parse_attributes(attribute_parser *parser) {
    if (!ak_token_is(&parser->lexer->token, "[")) {
        return ANEKIT_OK;
    }
    anekit_status status = ak_lexer_list(parser->lexer, "[]", parse_attribute, parser);
    ak_arena_free(&parser->arena);
    return status;
}

anekit_status ak_mil_parse_program_attributes(ak_lexer *lexer, anekit_model *model,
                                              ak_location program) {
    attribute_parser parser = {
        .lexer = lexer, .wanted = "buildInfo", .parse_wanted = parse_build_info, .model = model};
    AK_TRY(parse_attributes(&parser));
    if (parser.found.line == 0) {
        return ak_model_add_quirk(model, AK_QUIRK_NO_BUILD_INFO, program);
    }
    if (parser.last_line != parser.found.line) {
        return ak_model_add_quirk(model, AK_QUIRK_SPLIT_BUILD_INFO, parser.found);
    }
    return ANEKIT_OK;
}

anekit_status ak_mil_parse_function_attributes(ak_lexer *lexer, ak_assembler *assembler) {
    attribute_parser parser = {.lexer = lexer,
                               .wanted = "FlexibleShapeInformation",
                               .parse_wanted = parse_flexible_shapes,
                               .shapes = &assembler->flexible};
    return parse_attributes(&parser);
}
