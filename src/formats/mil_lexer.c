#include "formats/mil_lexer.h"

#include <stdio.h>
#include <string.h>

#include "formats/input_file.h"

/* Room for the words that say what was expected. */
#define EXPECTED_SIZE 40

/* What may follow a backslash in a string, and what it stands for. Any other backslash is itself.
 */
static const char escape_letters[] = "\"\\nr";
static const char escaped_characters[] = "\"\\\n\r";

/* Text that is copied from a web page is indented with these. */
#define NO_BREAK_SPACE "\xC2\xA0"

static bool is_one_of(char character, const char *set) {
    return character != '\0' && strchr(set, character) != NULL;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

bool ak_mil_starts_name(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           character == '_';
}

bool ak_mil_continues_name(char character) {
    return ak_mil_starts_name(character) || is_digit(character) || character == '@';
}

static bool starts_with(const char *at, const char *end, const char *prefix) {
    for (; *prefix != '\0'; prefix++, at++) {
        if (at == end || *at != *prefix) {
            return false;
        }
    }
    return true;
}

/* Moves the token's start on by one byte. LF, CRLF and a lone CR each end a line. */
static void step(ak_token *token, const char *end) {
    char passed = *token->start++;
    if (passed == '\n' || (passed == '\r' && !starts_with(token->start, end, "\n"))) {
        token->line++;
        token->line_start = token->start;
    }
}

static bool skip_block_comment(ak_token *token, const char *end) {
    ak_token inside = *token;
    inside.start += 2;
    while (!starts_with(inside.start, end, "*/")) {
        if (inside.start == end) {
            return false;
        }
        step(&inside, end);
    }
    inside.start += 2;
    *token = inside;
    return true;
}

/* Stops at a comment that is never closed. */
static void skip_space(ak_token *token, const char *end) {
    while (token->start < end) {
        char first = *token->start;
        if (first == ' ' || (first >= '\t' && first <= '\r')) {
            step(token, end);
        } else if (starts_with(token->start, end, NO_BREAK_SPACE)) {
            token->start += strlen(NO_BREAK_SPACE);
        } else if (first == '#' || starts_with(token->start, end, "//")) {
            while (token->start < end && !ak_mil_ends_line(*token->start)) {
                token->start++;
            }
        } else if (!starts_with(token->start, end, "/*") || !skip_block_comment(token, end)) {
            return;
        }
    }
}

static const char *end_of_name(const char *at, const char *end) {
    while (at < end && ak_mil_continues_name(*at)) {
        at++;
    }
    return at;
}

static const char *end_of_number(const char *at, const char *end) {
    at++;
    while (at < end && (ak_mil_continues_name(*at) || *at == '.' ||
                        (is_one_of(*at, "+-") && is_one_of(at[-1], "eEpP")))) {
        at++;
    }
    return at;
}

/* Null if the line ends first. */
static const char *end_of_string(const char *at, const char *end) {
    for (at++; at < end && *at != '\0' && !ak_mil_ends_line(*at); at++) {
        if (*at == '"') {
            return at + 1;
        }
        if (*at == '\\' && at + 1 < end && is_one_of(at[1], escape_letters)) {
            at++;
        }
    }
    return NULL;
}

void ak_lexer_advance(ak_lexer *lexer) {
    ak_token *token = &lexer->token;
    const char *end = lexer->end;
    token->start += token->length;
    skip_space(token, end);
    const char *start = token->start;
    const char *after = start;
    if (start == end) {
        token->kind = AK_TOKEN_END;
    } else if (ak_mil_starts_name(*start)) {
        token->kind = AK_TOKEN_NAME;
        after = end_of_name(start, end);
    } else if (starts_with(start, end, "->")) {
        token->kind = AK_TOKEN_SYMBOL;
        after = start + 2;
    } else if (is_digit(*start) || *start == '-' || *start == '+' || *start == '.') {
        token->kind = AK_TOKEN_NUMBER;
        after = end_of_number(start, end);
    } else if (*start == '"') {
        const char *closed = end_of_string(start, end);
        token->kind = closed == NULL ? AK_TOKEN_OPEN_STRING : AK_TOKEN_STRING;
        after = closed == NULL ? start + 1 : closed;
    } else {
        token->kind = starts_with(start, end, "/*") ? AK_TOKEN_OPEN_COMMENT : AK_TOKEN_SYMBOL;
        after = start + 1;
    }
    token->length = (size_t)(after - start);
}

void ak_lexer_start(ak_lexer *lexer, const char *source_name, const char *text, size_t size) {
    const char *end = text + size;
    text += ak_byte_order_mark_size(text, size);
    *lexer = (ak_lexer){source_name, end, {.start = text, .line_start = text, .line = 1}};
    ak_lexer_advance(lexer);
}

ak_location ak_token_location(const ak_token *token) {
    return (ak_location){token->line, (int)(token->start - token->line_start) + 1};
}

bool ak_token_is(const ak_token *token, const char *text) {
    return token->length == strlen(text) && memcmp(token->start, text, token->length) == 0;
}

bool ak_lexer_accept(ak_lexer *lexer, const char *text) {
    bool matches = ak_token_is(&lexer->token, text);
    if (matches) {
        ak_lexer_advance(lexer);
    }
    return matches;
}

anekit_status ak_lexer_expect(ak_lexer *lexer, const char *text) {
    if (ak_lexer_accept(lexer, text)) {
        return ANEKIT_OK;
    }
    char what[EXPECTED_SIZE];
    (void)snprintf(what, sizeof what, "'%s'", text);
    return ak_unexpected(lexer, what);
}

anekit_status ak_lexer_name(ak_lexer *lexer, const char *what, ak_arena *arena,
                            const char **out_name) {
    if (lexer->token.kind != AK_TOKEN_NAME) {
        return ak_unexpected(lexer, what);
    }
    *out_name = ak_arena_string(arena, lexer->token.start, lexer->token.length);
    ak_lexer_advance(lexer);
    return *out_name == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

anekit_status ak_lexer_string(ak_lexer *lexer, ak_arena *arena, const char **out_text) {
    if (lexer->token.kind != AK_TOKEN_STRING) {
        return ak_unexpected(lexer, "a string");
    }
    char *text = ak_arena_string(arena, lexer->token.start + 1, lexer->token.length - 2);
    if (text == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    char *to = text;
    for (const char *from = text; *from != '\0'; from++) {
        if (*from == '\\' && is_one_of(from[1], escape_letters)) {
            from++;
            *to++ = escaped_characters[strchr(escape_letters, *from) - escape_letters];
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    *out_text = text;
    ak_lexer_advance(lexer);
    return ANEKIT_OK;
}

void ak_mil_quote(ak_text *out, const char *text) {
    ak_text_append(out, "\"", 1);
    while (true) {
        size_t plain = strcspn(text, escaped_characters);
        ak_text_append(out, text, plain);
        text += plain;
        if (*text == '\0') {
            break;
        }
        ak_text_format(out, "\\%c",
                       escape_letters[strchr(escaped_characters, *text) - escaped_characters]);
        text++;
    }
    ak_text_append(out, "\"", 1);
}

anekit_status ak_lexer_list(ak_lexer *lexer, const char *brackets, ak_item_parser *parse_item,
                            void *context) {
    const char opening[] = {brackets[0], '\0'};
    const char *closing = brackets + 1;
    AK_TRY(ak_lexer_expect(lexer, opening));
    if (ak_lexer_accept(lexer, closing)) {
        return ANEKIT_OK;
    }
    do {
        AK_TRY(parse_item(context));
    } while (ak_lexer_accept(lexer, ","));
    if (ak_lexer_accept(lexer, closing)) {
        return ANEKIT_OK;
    }
    char what[EXPECTED_SIZE];
    (void)snprintf(what, sizeof what, "',' or '%s'", closing);
    return ak_unexpected(lexer, what);
}

anekit_status ak_lexer_skip_group(ak_lexer *lexer) {
    static const char openings[] = "([{<";
    static const char *const closings[] = {")", "]", "}", ">"};
    const char *awaited[AK_MAX_NESTING];
    int depth = 0;
    do {
        const ak_token *token = &lexer->token;
        bool is_symbol = token->kind == AK_TOKEN_SYMBOL;
        if (is_symbol && is_one_of(*token->start, openings)) {
            if (depth == AK_MAX_NESTING) {
                ak_set_message("brackets are nested deeper than the limit of %d", AK_MAX_NESTING);
                return ak_at_token(ANEKIT_LIMIT, lexer, token);
            }
            awaited[depth++] = closings[strchr(openings, *token->start) - openings];
            ak_lexer_advance(lexer);
        } else if (depth == 0) {
            return ak_unexpected(lexer, "an opening bracket");
        } else if (token->kind == AK_TOKEN_NAME || token->kind == AK_TOKEN_NUMBER ||
                   token->kind == AK_TOKEN_STRING ||
                   (is_symbol && is_one_of(*token->start, ",=?"))) {
            ak_lexer_advance(lexer);
        } else {
            AK_TRY(ak_lexer_expect(lexer, awaited[--depth]));
        }
    } while (depth > 0);
    return ANEKIT_OK;
}
