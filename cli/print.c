#include "print.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void *or_exit(void *memory) {
    if (memory == NULL) {
        fputs("anekit: error: out of memory\n", stderr);
        exit(CLI_FAILED);
    }
    return memory;
}

void *cli_alloc(size_t count, size_t size) {
    return or_exit(calloc(count == 0 ? 1 : count, size));
}

static char *format_list(const char *format, va_list arguments) {
    char *text = NULL;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *cli_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static int character_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) {
        return 1;
    }
    if (text[0] < 0xc0 || text[0] > 0xf4) {
        return 0;
    }
    int length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

/* Terminals obey U+0080 to U+009F as well as the ASCII controls. */
static bool is_control(const unsigned char *text) {
    return (text[0] < ' ' && text[0] != '\n') || text[0] == 0x7f ||
           (text[0] == 0xc2 && text[1] < 0xa0);
}

void cli_mend_text(char *text, bool hide_controls) {
    for (unsigned char *at = (unsigned char *)text; *at != '\0';) {
        int length = character_length(at);
        if (length == 0 || (hide_controls && is_control(at))) {
            *at++ = '?';
        } else {
            at += length;
        }
    }
}

static void print_list(FILE *stream, const char *format, va_list arguments) {
    char *text = format_list(format, arguments);
    cli_mend_text(text, true);
    fputs(text, stream);
    free(text);
}

void cli_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_list(stdout, format, arguments);
    va_end(arguments);
}

void cli_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_list(stderr, format, arguments);
    va_end(arguments);
}

static void print_labelled(const char *label, const char *format, va_list arguments) {
    fprintf(stderr, "anekit: %s: ", label);
    print_list(stderr, format, arguments);
    fputc('\n', stderr);
}

void cli_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_labelled("warning", format, arguments);
    va_end(arguments);
}

void cli_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_labelled("error", format, arguments);
    va_end(arguments);
}

cli_exit cli_check_at(const char *place, anekit_status status) {
    if (status == ANEKIT_OK) {
        return CLI_DONE;
    }
    if (place == NULL) {
        cli_error("%s", anekit_error_message());
    } else {
        cli_error("%s: %s", place, anekit_error_message());
    }
    switch (status) {
    case ANEKIT_INVALID_ARGUMENT:
    case ANEKIT_INVALID_DATA:
    case ANEKIT_UNSUPPORTED:
    case ANEKIT_NOT_FOUND:
    case ANEKIT_LIMIT:
        return CLI_BAD_INPUT;
    default:
        return CLI_FAILED;
    }
}

cli_exit cli_check(anekit_status status) {
    return cli_check_at(NULL, status);
}
