/* Results, diagnostics and JSON. Text from a model passes through here, so that it stays text. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include <jansson.h>

#include "anekit/anekit.h"
#include "command.h"

#define CLI_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* These two end the process when memory runs out. Release their results with free. */
void *cli_alloc(size_t count, size_t size); /* zeroed */
char *cli_format(const char *format, ...) CLI_PRINTF(1);

/* printf, to standard output and to standard error. Control characters other than '\n', and bytes
 * that are not UTF-8, become '?'. */
void cli_print(const char *format, ...) CLI_PRINTF(1);
void cli_note(const char *format, ...) CLI_PRINTF(1);

/* Print "anekit: error: ..." and give the exit status. */
void cli_error(const char *format, ...) CLI_PRINTF(1);
#define cli_bad_input(...) (cli_error(__VA_ARGS__), CLI_BAD_INPUT)
#define cli_failed(...) (cli_error(__VA_ARGS__), CLI_FAILED)

/* The exit status for a library call. On failure, prints `place`, if any, and its message. */
cli_exit cli_check(anekit_status status);
cli_exit cli_check_at(const char *place, anekit_status status);

/* What the library has to say about a program's placement, to standard error and as an array. */
void cli_print_notes(const anekit_program *program);
json_t *cli_json_notes(const anekit_program *program);

json_t *cli_json_text(const char *text);         /* null for null; mends bad UTF-8 */
json_t *cli_json_number(double value);           /* null unless it is finite */
json_t *cli_json_shape(const anekit_type *type); /* null for an unknown dimension */
json_t *cli_json_port(const anekit_port *port);  /* name, type, kind, dtype, shape */
json_t *cli_json_difference(const char *name, const anekit_difference *difference);

void cli_json_set_count(json_t *object, const char *key, int64_t count);
void cli_json_set_number(json_t *object, const char *key, double value);

/* Prints a document to standard output, and releases it. */
cli_exit cli_print_json(json_t *document);

#endif
