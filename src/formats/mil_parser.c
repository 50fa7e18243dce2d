#include "formats/mil_parser.h"

#include <string.h>

#include "formats/input_file.h"
#include "formats/mil_attributes.h"
#include "formats/mil_values.h"
#include "ir/quirk.h"

typedef struct mil_parser {
    ak_lexer lexer;
    ak_assembler assembler;
} mil_parser;

typedef struct op_parser {
    mil_parser *parser;
    ak_statement statement;
    const char *parameter; /* whose values are being read */
} op_parser;

typedef struct result_parser {
    mil_parser *parser;
    ak_value **values;
    size_t count;
    size_t capacity;
} result_parser;

static anekit_status parse_ops(mil_parser *parser);

static anekit_status take_name(mil_parser *parser, const char *what, const char **out_name) {
    return ak_lexer_name(&parser->lexer, what, &parser->assembler.arena, out_name);
}

static anekit_status parse_input(void *context) {
    mil_parser *parser = context;
    anekit_type type = {0};
    const char *name = NULL;
    AK_TRY(ak_mil_parse_type(&parser->lexer, &type));
    ak_token token = parser->lexer.token;
    AK_TRY(take_name(parser, "the name of an input", &name));
    ak_builder_locate(parser->assembler.builder, ak_token_location(&token));
    return ak_at_token(ak_assembler_input(&parser->assembler, name, &type), &parser->lexer, &token);
}

static anekit_status parse_variable(mil_parser *parser, ak_value **out_value) {
    ak_token token = parser->lexer.token;
    const char *name = NULL;
    AK_TRY(take_name(parser, "a variable, or a typed value such as fp16(1)", &name));
    return ak_at_token(ak_assembler_lookup(&parser->assembler, name, out_value), &parser->lexer,
                       &token);
}

/* A variable may be named like a type, so the token after the name decides. */
static bool name_has_brackets(ak_lexer ahead) {
    bool is_name = ahead.token.kind == AK_TOKEN_NAME;
    ak_lexer_advance(&ahead);
    return is_name && (ak_token_is(&ahead.token, "(") || ak_token_is(&ahead.token, "<"));
}

static anekit_status parse_binding(void *context) {
    op_parser *op = context;
    mil_parser *parser = op->parser;
    ak_value *value = NULL;
    if (name_has_brackets(parser->lexer)) {
        AK_TRY(ak_mil_parse_value(&parser->lexer, &parser->assembler, &value));
        value->is_inline = true;
    } else {
        AK_TRY(parse_variable(parser, &value));
    }
    return ak_statement_add_arg(&op->statement, op->parameter, value);
}

static anekit_status parse_argument(void *context) {
    op_parser *op = context;
    ak_lexer *lexer = &op->parser->lexer;
    AK_TRY(take_name(op->parser, "the name of a parameter", &op->parameter));
    AK_TRY(ak_lexer_expect(lexer, "="));
    if (ak_token_is(&lexer->token, "(")) {
        return ak_lexer_list(lexer, "()", parse_binding, op);
    }
    return parse_binding(op);
}

static anekit_status parse_op_attribute(void *context) {
    op_parser *op = context;
    ak_lexer *lexer = &op->parser->lexer;
    ak_assembler *assembler = &op->parser->assembler;
    const char *name = NULL;
    AK_TRY(take_name(op->parser, "the name of an attribute", &name));
    AK_TRY(ak_lexer_expect(lexer, "="));
    if (strcmp(name, "name") == 0) {
        return ak_mil_parse_string_value(lexer, &assembler->arena, &op->statement.label);
    }
    if (!ak_assembler_is_operand(assembler, op->statement.op, name)) {
        return ak_mil_skip_value(lexer);
    }
    ak_value *value = NULL;
    AK_TRY(ak_mil_parse_value(lexer, assembler, &value));
    return ak_statement_add_arg(&op->statement, name, value);
}

static anekit_status parse_block_result(void *context) {
    result_parser *results = context;
    AK_TRY(ak_arena_reserve(&results->parser->assembler.arena, (void *)&results->values,
                            &results->capacity, results->count + 1, sizeof(ak_value *)));
    return parse_variable(results->parser, &results->values[results->count++]);
}

static anekit_status parse_block(mil_parser *parser, ak_statement *owner) {
    ak_lexer *lexer = &parser->lexer;
    ak_token start = lexer->token;
    AK_TRY(ak_at_token(ak_assembler_open_block(&parser->assembler), lexer, &start));
    AK_TRY(ak_lexer_list(lexer, "()", parse_input, parser));
    AK_TRY(parse_ops(parser));
    result_parser results = {.parser = parser};
    AK_TRY(ak_lexer_list(lexer, "()", parse_block_result, &results));
    anekit_status status =
        ak_assembler_close_block(&parser->assembler, results.values, results.count, owner);
    return ak_at_token(status, lexer, &start);
}

static anekit_status parse_declarations(op_parser *op) {
    ak_lexer *lexer = &op->parser->lexer;
    do {
        anekit_type type = {0};
        const char *name = NULL;
        AK_TRY(ak_mil_parse_type(lexer, &type));
        AK_TRY(take_name(op->parser, "the name of a result", &name));
        AK_TRY(ak_statement_add_result(&op->statement, name, &type));
    } while (ak_lexer_accept(lexer, ","));
    return ak_lexer_expect(lexer, "=");
}

/* `<ios17>`, after the name of a function or an op. */
static anekit_status parse_opset(mil_parser *parser, ak_token *out_token, const char **out_name) {
    AK_TRY(ak_lexer_expect(&parser->lexer, "<"));
    *out_token = parser->lexer.token;
    AK_TRY(take_name(parser, "an opset such as ios18", out_name));
    return ak_lexer_expect(&parser->lexer, ">");
}

static anekit_status parse_op_name(op_parser *op) {
    mil_parser *parser = op->parser;
    ak_token token = parser->lexer.token;
    AK_TRY(take_name(parser, "the name of an op", &op->statement.op));
    anekit_status status = ak_assembler_check_op(&parser->assembler, op->statement.op);
    AK_TRY(ak_at_token(status, &parser->lexer, &token));
    if (!ak_token_is(&parser->lexer.token, "<")) {
        return ANEKIT_OK;
    }
    const char *ignored = NULL; /* the function's opset decides what the op means */
    return parse_opset(parser, &token, &ignored);
}

/* An op without results is `name(`, or `name<opset>(`. */
static bool starts_bare_op(ak_lexer ahead) {
    if (ahead.token.kind != AK_TOKEN_NAME || ak_mil_starts_type(&ahead.token)) {
        return false;
    }
    ak_lexer_advance(&ahead);
    if (ak_lexer_accept(&ahead, "<")) {
        ak_lexer_advance(&ahead);
        return ak_token_is(&ahead.token, ">");
    }
    return ak_token_is(&ahead.token, "(");
}

static anekit_status parse_op(op_parser *op) {
    mil_parser *parser = op->parser;
    ak_lexer *lexer = &parser->lexer;
    if (ak_mil_starts_type(&lexer->token)) {
        AK_TRY(parse_declarations(op));
    } else if (!starts_bare_op(*lexer)) {
        return ak_unexpected(lexer, "the type of a result, or '}'");
    }
    ak_token name = lexer->token;
    op->statement.location = ak_token_location(&name);
    AK_TRY(parse_op_name(op));
    AK_TRY(ak_lexer_list(lexer, "()", parse_argument, op));
    op->statement.has_parenthesised_args = op->statement.arg_count > 0;
    if (ak_token_is(&lexer->token, "[")) {
        AK_TRY(ak_lexer_list(lexer, "[]", parse_op_attribute, op));
    }
    while (ak_token_is(&lexer->token, "(")) {
        AK_TRY(parse_block(parser, &op->statement));
    }
    AK_TRY(ak_lexer_expect(lexer, ";"));
    return ak_at_token(ak_assembler_add(&parser->assembler, &op->statement), lexer, &name);
}

/* `{ ops } ->` */
static anekit_status parse_ops(mil_parser *parser) {
    AK_TRY(ak_lexer_expect(&parser->lexer, "{"));
    while (!ak_lexer_accept(&parser->lexer, "}")) {
        op_parser op = {.parser = parser};
        anekit_status status = parse_op(&op);
        ak_statement_free(&op.statement);
        AK_TRY(status);
    }
    return ak_lexer_expect(&parser->lexer, "->");
}

static anekit_status parse_output(void *context) {
    mil_parser *parser = context;
    ak_token token = parser->lexer.token;
    const char *name = NULL;
    AK_TRY(take_name(parser, "the name of an output", &name));
    return ak_at_token(ak_assembler_output(&parser->assembler, name), &parser->lexer, &token);
}

static anekit_status parse_function(mil_parser *parser, ak_weight_store *weights) {
    ak_lexer *lexer = &parser->lexer;
    ak_token name_token = lexer->token;
    ak_token opset_token = {0};
    const char *name = NULL;
    const char *opset = NULL;
    AK_TRY(take_name(parser, "the name of a function", &name));
    AK_TRY(parse_opset(parser, &opset_token, &opset));
    AK_TRY(ak_at_token(ak_assembler_begin(&parser->assembler, weights, name, opset), lexer,
                       &opset_token));
    AK_TRY(ak_lexer_list(lexer, "()", parse_input, parser));
    AK_TRY(ak_mil_parse_function_attributes(lexer, &parser->assembler));
    AK_TRY(parse_ops(parser));
    AK_TRY(ak_lexer_list(lexer, "()", parse_output, parser));
    AK_TRY(ak_lexer_expect(lexer, ";"));
    return ak_at_token(ak_assembler_finish(&parser->assembler), lexer, &name_token);
}

/* Says what the text is, if it is one of the things that people mistake for MIL. */
static anekit_status refuse_opening(const ak_lexer *lexer) {
    ak_lexer ahead = *lexer;
    ak_lexer_advance(&ahead);
    const char *start = lexer->token.start;
    if (lexer->token.kind == AK_TOKEN_END) {
        ak_set_message("the file is empty; MIL text starts with 'program'");
    } else if (lexer->token.kind == AK_TOKEN_NAME && ak_token_is(&ahead.token, "[")) {
        ak_set_message("this is coremltools' debug print of a program, which leaves out its "
                       "weights; save the model as an .mlpackage and load that");
    } else if (ak_is_utf16(start, (size_t)(lexer->end - start))) {
        ak_set_message("the text is UTF-16; save it as UTF-8");
    } else {
        return ak_unexpected(lexer, "MIL text, which starts with 'program'");
    }
    return ak_at_token(ANEKIT_INVALID_DATA, lexer, &lexer->token);
}

static anekit_status parse_version(ak_lexer *lexer, anekit_model *model) {
    AK_TRY(ak_lexer_expect(lexer, "("));
    const ak_token *token = &lexer->token;
    bool is_minor = token->length == 3 && memcmp(token->start, "1.", 2) == 0 &&
                    token->start[2] >= '0' && token->start[2] <= '9';
    if (!is_minor && !ak_token_is(token, "1")) {
        return ak_unexpected(lexer, "a version of MIL 1, such as 1.0 or 1.3");
    }
    model->version = is_minor && token->start[2] >= '3' ? "1.3" : "1.0";
    ak_lexer_advance(lexer);
    return ak_lexer_expect(lexer, ")");
}

static anekit_status note_dialect(const ak_lexer *lexer, anekit_model *model) {
    bool is_short = strcmp(model->version, "1.3") == 0;
    ak_location other = is_short ? lexer->first_long_scalar : lexer->first_short_scalar;
    return other.line == 0 ? ANEKIT_OK : ak_model_add_quirk(model, AK_QUIRK_OTHER_DIALECT, other);
}

static anekit_status parse_program(mil_parser *parser, ak_weight_store *weights) {
    ak_lexer *lexer = &parser->lexer;
    ak_location start = ak_token_location(&lexer->token);
    if (!ak_lexer_accept(lexer, "program")) {
        return refuse_opening(lexer);
    }
    AK_TRY(parse_version(lexer, weights->model));
    AK_TRY(ak_mil_parse_program_attributes(lexer, weights->model, start));
    AK_TRY(ak_lexer_expect(lexer, "{"));
    AK_TRY(ak_lexer_expect(lexer, "func"));
    do {
        anekit_status status = parse_function(parser, weights);
        ak_assembler_free(&parser->assembler);
        AK_TRY(status);
    } while (ak_lexer_accept(lexer, "func"));
    if (!ak_lexer_accept(lexer, "}")) {
        return ak_unexpected(lexer, "'func' or '}'");
    }
    if (lexer->token.kind != AK_TOKEN_END) {
        return ak_unexpected(lexer, "the end of the file");
    }
    return note_dialect(lexer, weights->model);
}

anekit_status ak_mil_parse(const char *text, size_t size, ak_weight_store *weights) {
    const char *source_name = weights->model->source_name;
    AK_TRY(ak_with_context(ak_check_text_size(size), "%s", source_name));
    if (size > 0 && text[size - 1] == '\0') {
        size--; /* the size of a C string literal counts its terminator */
    }
    mil_parser parser = {0};
    ak_lexer_start(&parser.lexer, source_name, size == 0 ? "" : text, size);
    return parse_program(&parser, weights);
}
