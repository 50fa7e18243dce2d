/* A command: its name, its options and the function that carries it out. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "options.h"

typedef enum cli_exit {
    CLI_DONE = 0,
    CLI_FAILED = 1,    /* a check found errors, or the work failed */
    CLI_BAD_INPUT = 2, /* bad usage or bad input */
} cli_exit;

/* Returns from the calling function unless `expression`, a cli_exit, is CLI_DONE. */
#define CLI_TRY(expression)                                                                        \
    do {                                                                                           \
        cli_exit cli_try_exit = (expression);                                                      \
        if (cli_try_exit != CLI_DONE) {                                                            \
            return cli_try_exit;                                                                   \
        }                                                                                          \
    } while (0)

typedef struct cli_command {
    const char *name;     /* one word, or two such as "hwx dump" */
    const char *operands; /* as the usage line shows them, such as "MODEL" */
    int min_operands;
    int max_operands;
    const char *summary;              /* one line, for the list of commands */
    const char *details;              /* optional paragraphs for its own --help */
    const cli_option *const *options; /* ends in a null pointer */
    cli_exit (*run)(const cli_args *args);
} cli_command;

#define CLI_COMMAND(name) extern const cli_command cli_##name##_command;
#include "commands.def"
#undef CLI_COMMAND

/* Every command; it ends in a null pointer. */
extern const cli_command *const cli_commands[];

/* The command that the first one or two words name, or null. */
const cli_command *cli_find_command(const char *const *words, int count);

bool cli_has_first_word(const cli_command *command, const char *word);
const char *cli_second_word(const cli_command *command); /* null if it has none */

/* Whether `word` begins commands of two words, as "hwx" does. */
bool cli_is_group(const char *word);

/* Checks `words` against the command's options. Free the result whatever the outcome. */
cli_exit cli_parse(const cli_command *command, char **words, int count, cli_args *out_args);
void cli_args_free(cli_args *args);

/* Bad usage if any of `options`, which end in a null pointer, was given: "--NAME `why`". */
cli_exit cli_refuse(const cli_args *args, const cli_option *const *options, const char *why);

void cli_print_help(const cli_command *command);

#endif
