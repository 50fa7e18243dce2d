/* The tokens of MIL text, and errors that point at one. */
#ifndef AK_FORMATS_MIL_LEXER_H
#define AK_FORMATS_MIL_LEXER_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/text.h"
#include "ir/graph.h"

typedef enum ak_token_kind {
    AK_TOKEN_END,
    AK_TOKEN_NAME,
    AK_TOKEN_NUMBER, /* anything that starts like one; "inf" and "nan" are names */
    AK_TOKEN_STRING,
    AK_TOKEN_SYMBOL, /* "->", or any other single byte */
    AK_TOKEN_OPEN_STRING,
    AK_TOKEN_OPEN_COMMENT,
} ak_token_kind;

typedef struct ak_token {
    ak_token_kind kind;
    const char *start;
    size_t length;
    const char *line_start;
    int line;
} ak_token;

/* A copy of a lexer looks ahead without disturbing the original. */
typedef struct ak_lexer {
    const char *source_name;
    const char *end;
    ak_token token; /* the next one to be taken */
    /* Where a scalar type was first spelled `T`, and where `tensor<T, []>`. */
    ak_location first_short_scalar;
    ak_location first_long_scalar;
} ak_lexer;

static inline bool ak_mil_ends_line(char character) {
    return character == '\n' || character == '\r';
}

/* The text need not end in a zero byte. */
void ak_lexer_start(ak_lexer *lexer, const char *source_name, const char *text, size_t size);
void ak_lexer_advance(ak_lexer *lexer);

/* The column counts bytes. */
ak_location ak_token_location(const ak_token *token);

/* Whether the token is this name or symbol. */
bool ak_token_is(const ak_token *token, const char *text);
bool ak_lexer_accept(ak_lexer *lexer, const char *text);
anekit_status ak_lexer_expect(ak_lexer *lexer, const char *text);

/* These two copy the token's text into the arena. `what` words the error. */
anekit_status ak_lexer_name(ak_lexer *lexer, const char *what, ak_arena *arena,
                            const char **out_name);
anekit_status ak_lexer_string(ak_lexer *lexer, ak_arena *arena, const char **out_text);

typedef anekit_status ak_item_parser(void *context);

/* Reads items separated by commas between a pair of `brackets`, such as "()". */
anekit_status ak_lexer_list(ak_lexer *lexer, const char *brackets, ak_item_parser *parse_item,
                            void *context);

/* Passes over an opening bracket, and everything up to its partner. */
anekit_status ak_lexer_skip_group(ak_lexer *lexer);

/* If `status` is a failure, puts the token's file, line and column before its message, and the
 * source line with a caret after it. Returns `status`. */
anekit_status ak_at_token(anekit_status status, const ak_lexer *lexer, const ak_token *token);

/* Sets the message to "expected `what`, found" the present token, with its place. */
void ak_describe_unexpected(const ak_lexer *lexer, const char *what);
#define ak_unexpected(lexer, what) (ak_describe_unexpected(lexer, what), ANEKIT_INVALID_DATA)

/* The printer's side of the same spelling. */
bool ak_mil_starts_name(char character);
bool ak_mil_continues_name(char character);
void ak_mil_quote(ak_text *out, const char *text);

#endif
