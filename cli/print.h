/* Results and diagnostics. Text from a model passes through here, so that it stays text. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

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

/* Replaces bytes that are not UTF-8 with '?', and with `hide_controls` control characters too. */
void cli_mend_text(char *text, bool hide_controls);

/* "s", unless there is one. */
static inline const char *cli_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* Prints a line that starts "anekit: warning: ". */
void cli_warn(const char *format, ...) CLI_PRINTF(1);

/* Print "anekit: error: ..." and give the exit status. */
void cli_error(const char *format, ...) CLI_PRINTF(1);
#define cli_bad_input(...) (cli_error(__VA_ARGS__), CLI_BAD_INPUT)
#define cli_failed(...) (cli_error(__VA_ARGS__), CLI_FAILED)

/* The exit status for a library call. On failure, prints `place`, if any, and its message. */
cli_exit cli_check(anekit_status status);
cli_exit cli_check_at(const char *place, anekit_status status);

#endif
