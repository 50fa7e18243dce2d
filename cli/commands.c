#include <string.h>

#include "command.h"

const cli_command *const cli_commands[] = {
#define CLI_COMMAND(name) &cli_##name##_command,
#include "commands.def"
#undef CLI_COMMAND
    NULL,
};

bool cli_has_first_word(const cli_command *command, const char *word) {
    size_t length = strcspn(command->name, " ");
    return strlen(word) == length && strncmp(command->name, word, length) == 0;
}

const char *cli_second_word(const cli_command *command) {
    const char *space = strchr(command->name, ' ');
    return space == NULL ? NULL : space + 1;
}

const cli_command *cli_find_command(const char *const *words, int count) {
    for (const cli_command *const *command = cli_commands; count > 0 && *command != NULL;
         command++) {
        const char *second = cli_second_word(*command);
        if (cli_has_first_word(*command, words[0]) &&
            (second == NULL || (count > 1 && strcmp(second, words[1]) == 0))) {
            return *command;
        }
    }
    return NULL;
}

bool cli_is_group(const char *word) {
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        if (cli_second_word(*command) != NULL && cli_has_first_word(*command, word)) {
            return true;
        }
    }
    return false;
}
