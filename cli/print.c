#include "print.h"

#include <math.h>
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

static void mend(char *text, bool hide_controls) {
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
    mend(text, true);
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

void cli_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("anekit: error: ", stderr);
    print_list(stderr, format, arguments);
    fputc('\n', stderr);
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

json_t *cli_json_text(const char *text) {
    if (text == NULL) {
        return json_null();
    }
    char *copy = cli_format("%s", text);
    mend(copy, false);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

void cli_print_notes(const anekit_program *program) {
    for (size_t i = 0; i < anekit_program_note_count(program); i++) {
        cli_note("anekit: note: %s\n", anekit_program_note(program, i));
    }
}

json_t *cli_json_notes(const anekit_program *program) {
    json_t *notes = json_array();
    for (size_t i = 0; i < anekit_program_note_count(program); i++) {
        json_array_append_new(notes, cli_json_text(anekit_program_note(program, i)));
    }
    return notes;
}

json_t *cli_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *cli_json_shape(const anekit_type *type) {
    json_t *shape = json_array();
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = type->dims[axis];
        json_array_append_new(shape, size == ANEKIT_UNKNOWN_DIM ? json_null() : json_integer(size));
    }
    return shape;
}

json_t *cli_json_port(const anekit_port *port) {
    static const char *const kinds[] = {
        [ANEKIT_TENSOR] = "tensor",
        [ANEKIT_STATE] = "state",
        [ANEKIT_LIST] = "list",
        [ANEKIT_DICT] = "dict",
    };
    json_t *object = json_object();
    json_object_set_new(object, "name", cli_json_text(port->name));
    json_object_set_new(object, "type", json_string(anekit_type_format(&port->type).text));
    json_object_set_new(object, "kind", json_string(kinds[port->type.kind]));
    json_object_set_new(object, "dtype", json_string(anekit_dtype_name(port->type.dtype)));
    json_object_set_new(object, "shape", cli_json_shape(&port->type));
    return object;
}

void cli_json_set_count(json_t *object, const char *key, int64_t count) {
    json_object_set_new(object, key, json_integer(count));
}

void cli_json_set_number(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, cli_json_number(value));
}

cli_exit cli_print_json(json_t *document) {
    /* Escaping all but ASCII keeps controls in a name from reaching a terminal. */
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(document);
    puts(or_exit(text));
    free(text);
    return CLI_DONE;
}

json_t *cli_json_difference(const char *name, const anekit_difference *difference) {
    return json_pack("{so so so so sI}", "name", cli_json_text(name), "relative_error",
                     cli_json_number(difference->relative_error), "max_abs_error",
                     cli_json_number(difference->max_abs_error), "max_abs_reference",
                     cli_json_number(difference->max_abs_reference), "overflows",
                     (json_int_t)difference->overflows);
}
