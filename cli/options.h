/* Options as data. The parser checks every value, so reading one cannot fail. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum cli_option_kind {
    CLI_FLAG,
    CLI_TEXT,
    CLI_INTEGER, /* from `low` to `high` */
    CLI_NUMBER,  /* any finite number */
} cli_option_kind;

typedef struct cli_option {
    const char *name; /* without the dashes */
    cli_option_kind kind;
    const char *value_name; /* for --help, such as "DIR" */
    const char *help;
    char letter;  /* the short form, or 0 */
    bool repeats; /* may be given several times */
    bool is_required;
    int64_t low;
    int64_t high;
    const char *const *choices; /* usual values, which shell completion offers; ends in null */
    bool is_written;            /* names a file to write, which spare.h keeps off the inputs */
    const struct cli_option *updates; /* but for this option's file */
} cli_option;

typedef struct cli_setting {
    const cli_option *option;
    const char *text;
} cli_setting;

typedef struct cli_args {
    const char **operands;
    int operand_count;
    cli_setting *settings;
    size_t setting_count;
    bool wants_help;
} cli_args;

/* How many times the option was given, and its value each time. */
size_t cli_count(const cli_args *args, const cli_option *option);
const char *cli_text_at(const cli_args *args, const cli_option *option, size_t index);

bool cli_given(const cli_args *args, const cli_option *option);
const char *cli_text(const cli_args *args, const cli_option *option); /* null if not given */
int64_t cli_integer(const cli_args *args, const cli_option *option, int64_t fallback);
double cli_number(const cli_args *args, const cli_option *option, double fallback);

#endif
