/* Answers the shells' completion scripts from the tables that the parser reads. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "print.h"

static void offer(const char *typed, const char *word, const char *help) {
    if (strncmp(word, typed, strlen(typed)) == 0) {
        printf("%s\t%s\n", word, help);
    }
}

/* Offers the second words of `group`, or every first word if it is null. */
static void offer_commands(const char *typed, const char *group) {
    const cli_command *previous = NULL;
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        const char *second = cli_second_word(*command);
        char *first = cli_format("%.*s", (int)strcspn((*command)->name, " "), (*command)->name);
        if (group != NULL && second != NULL && strcmp(first, group) == 0) {
            offer(typed, second, (*command)->summary);
        } else if (group == NULL && (previous == NULL || !cli_has_first_word(previous, first))) {
            offer(typed, first, second == NULL ? (*command)->summary : "A group of commands");
        }
        previous = *command;
        free(first);
    }
}

static void offer_options(const char *typed, const cli_command *command) {
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        char *word = cli_format("--%s", (*option)->name);
        offer(typed, word, (*option)->help);
        free(word);
    }
    offer(typed, "--help", "show this help");
}

static void offer_choices(const char *typed, const cli_command *command, const char *before) {
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        if (strncmp(before, "--", 2) != 0 || strcmp(before + 2, (*option)->name) != 0) {
            continue;
        }
        for (const char *const *choice = (*option)->choices; choice != NULL && *choice != NULL;
             choice++) {
            offer(typed, *choice, "");
        }
    }
}

static cli_exit complete(const cli_args *args) {
    const char *const *words = args->operands;
    int finished = args->operand_count - 1;
    const char *typed = words[finished];
    const cli_command *command = cli_find_command(words, finished);
    if (command == NULL && finished <= 1) {
        offer_commands(typed, finished == 1 ? words[0] : NULL);
    } else if (command != NULL && typed[0] == '-') {
        offer_options(typed, command);
    } else if (command != NULL) {
        offer_choices(typed, command, words[finished - 1]);
    }
    return CLI_DONE;
}

static const cli_option *const options[] = {NULL};

const cli_command cli_complete_command = {
    .name = "complete",
    .operands = "-- WORD...",
    .min_operands = 1,
    .max_operands = 1024,
    .summary = "List what the last word of a command line may become, for shell completion",
    .details = "Each line is a word, a tab and its meaning. With none, the shell offers files.",
    .options = options,
    .run = complete,
};
