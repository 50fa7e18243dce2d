/* Finds the command, parses its options and runs it. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "print.h"

static const cli_command *const commands[] = {
#define CLI_COMMAND(name) &cli_##name##_command,
#include "commands.def"
#undef CLI_COMMAND
    NULL,
};

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool has_first_word(const cli_command *command, const char *word) {
    size_t length = strcspn(command->name, " ");
    return strlen(word) == length && strncmp(command->name, word, length) == 0;
}

/* Lists the commands whose first word is `group`, or all if it is null. */
static void print_overview(FILE *stream, const char *group) {
    fputs("usage: anekit COMMAND [options]\n\n"
          "Runs, explains and compiles neural networks for Apple's Neural Engine.\n\n"
          "commands:\n",
          stream);
    for (const cli_command *const *command = commands; *command != NULL; command++) {
        if (group == NULL || has_first_word(*command, group)) {
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
        }
    }
    fputs("\nMODEL is a .mil file, a folder that holds model.mil, or an .mlpackage.\n"
          "'anekit COMMAND --help' lists a command's options; 'anekit --version' the version.\n",
          stream);
}

static cli_exit run_command(const cli_command *command, char **words, int count, bool wants_help) {
    cli_args args = {0};
    cli_exit result = wants_help ? CLI_DONE : cli_parse(command, words, count, &args);
    if (wants_help || args.wants_help) {
        cli_print_help(command);
    } else if (result == CLI_DONE) {
        result = command->run(&args);
    }
    cli_args_free(&args);
    return result;
}

static cli_exit dispatch(char **words, int count, bool wants_help) {
    if (count == 0 || is_help(words[0])) {
        wants_help = wants_help || count > 0;
        print_overview(wants_help ? stdout : stderr, NULL);
        return wants_help ? CLI_DONE : CLI_BAD_INPUT;
    }
    bool is_group = false;
    for (const cli_command *const *command = commands; *command != NULL; command++) {
        if (!has_first_word(*command, words[0])) {
            continue;
        }
        const char *space = strchr((*command)->name, ' ');
        if (space == NULL) {
            return run_command(*command, words + 1, count - 1, wants_help);
        }
        if (count > 1 && strcmp(space + 1, words[1]) == 0) {
            return run_command(*command, words + 2, count - 2, wants_help);
        }
        is_group = true;
    }
    if (!is_group) {
        return cli_bad_input("there is no command '%s'; see 'anekit --help'", words[0]);
    }
    wants_help = wants_help || (count > 1 && is_help(words[1]));
    print_overview(wants_help ? stdout : stderr, words[0]);
    return wants_help ? CLI_DONE : CLI_BAD_INPUT;
}

int main(int argc, char **argv) {
    /* A write past the file size limit then fails like any other, and is cleaned up. */
    signal(SIGXFSZ, SIG_IGN);

    cli_exit result = CLI_DONE;
    if (argc > 1 && strcmp(argv[1], "--version") == 0) {
        printf("anekit %s\n", anekit_version());
    } else if (argc > 1 && strcmp(argv[1], "help") == 0) {
        result = dispatch(argv + 2, argc - 2, true);
    } else {
        result = dispatch(argv + 1, argc > 1 ? argc - 1 : 0, false);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        result = cli_failed("cannot write to standard output: %s", strerror(errno));
    }
    return (int)result;
}
