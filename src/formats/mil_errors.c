/* Errors that point at a token, and show its line with a caret. */
#include <string.h>
#include <utf8proc.h>

#include "base/checked.h"
#include "formats/mil_lexer.h"

enum {
    SHOWN_BEFORE = 70, /* bytes of a long source line on each side of an error */
    SHOWN_AFTER = 50,
    MAX_QUOTED = 40,
};

static bool continues_utf8(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static int count_characters(const char *start, const char *end) {
    int count = 0;
    for (const char *at = start; at < end; at++) {
        count += !continues_utf8(*at);
    }
    return count;
}

/* The length of the well-formed, printable UTF-8 character at `at`, or 0. */
static int printable_length(const char *at, const char *end) {
    utf8proc_int32_t point = 0;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)at, end - at, &point);
    return length > 0 && utf8proc_category(point) != UTF8PROC_CATEGORY_CC ? (int)length : 0;
}

/* Copies source text so that each character takes one column, and returns their number. */
static int show(const char *start, const char *end, char *out) {
    int columns = 0;
    while (start < end) {
        int length = printable_length(start, end);
        if (length == 0) {
            *out++ = *start++ == '\t' ? ' ' : '?';
        } else {
            memcpy(out, start, (size_t)length);
            out += length;
            start += length;
        }
        columns++;
    }
    *out = '\0';
    return columns;
}

anekit_status ak_at_token(anekit_status status, const ak_lexer *lexer, const ak_token *token) {
    if (status == ANEKIT_OK) {
        return status;
    }
    const char *first = token->start - ak_min(token->start - token->line_start, SHOWN_BEFORE);
    const char *last = token->start;
    while (last < lexer->end && !ak_mil_ends_line(*last) && last - token->start < SHOWN_AFTER) {
        last++;
    }
    const char *opening = first > token->line_start ? "..." : "";
    const char *closing = last < lexer->end && !ak_mil_ends_line(*last) ? "..." : "";
    char before[SHOWN_BEFORE + 1];
    char after[SHOWN_AFTER + 1];
    int caret = (int)strlen(opening) + show(first, token->start, before);
    show(token->start, last, after);
    ak_set_message("%s:%d:%d: %.*s\n    %s%s%s%s\n    %*s^", lexer->source_name, token->line,
                   count_characters(token->line_start, token->start) + 1, AK_MESSAGE_SIZE / 2,
                   anekit_error_message(), opening, before, after, closing, caret, "");
    return status;
}

void ak_describe_unexpected(const ak_lexer *lexer, const char *what) {
    const ak_token *token = &lexer->token;
    if (token->kind == AK_TOKEN_END) {
        ak_set_message("expected %s, found the end of the file; is it truncated?", what);
    } else if (token->kind == AK_TOKEN_OPEN_STRING) {
        ak_set_message("this string is not closed before the end of the line");
    } else if (token->kind == AK_TOKEN_OPEN_COMMENT) {
        ak_set_message("this comment is not closed before the end of the file");
    } else if (printable_length(token->start, token->start + 1) == 0) {
        ak_set_message("expected %s, found the byte 0x%02X", what, (unsigned char)*token->start);
    } else {
        char found[MAX_QUOTED + 1];
        show(token->start, token->start + ak_min((int64_t)token->length, MAX_QUOTED), found);
        ak_set_message("expected %s, found '%s'", what, found);
    }
    (void)ak_at_token(ANEKIT_INVALID_DATA, lexer, token);
}
