/* Finds the command, parses its options and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "print.h"
#include "spare.h"

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Lists the commands whose first word is `group`, or all if it is null. */
static void print_overview(FILE *stream, const char *group) {
    fputs("usage: anekit COMMAND [options]\n\n"
          "Runs, trains, explains and compiles neural networks for Apple's Neural Engine.\n\n"
          "commands:\n",
          stream);
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        if (group == NULL || cli_has_first_word(*command, group)) {
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
        }
    }
    fputs("\nMODEL is a .mil file, a folder that holds model.mil, or an .mlpackage.\n"
          "'anekit COMMAND --help' lists a command's options; 'anekit --version' the version.\n",
          stream);
}

static cli_exit run_checked(const cli_command *command, const cli_args *args) {
    CLI_TRY(cli_spare_inputs(args));
    return command->run(args);
}

static cli_exit run_command(const cli_command *command, char **words, int count, bool wants_help) {
    cli_args args = {0};
    cli_exit result = wants_help ? CLI_DONE : cli_parse(command, words, count, &args);
    if (wants_help || args.wants_help) {
        cli_print_help(command);
    } else if (result == CLI_DONE) {
        result = run_checked(command, &args);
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
    const cli_command *command = cli_find_command((const char *const *)words, count);
    if (command != NULL) {
        int used = cli_second_word(command) == NULL ? 1 : 2;
        return run_command(command, words + used, count - used, wants_help);
    }
    if (!cli_is_group(words[0])) {
        return cli_bad_input("there is no command '%s'; see 'anekit --help'", words[0]);
    }
    wants_help = wants_help || (count > 1 && is_help(words[1]));
    print_overview(wants_help ? stdout : stderr, words[0]);
    return wants_help ? CLI_DONE : CLI_BAD_INPUT;
}

/* A file would take the number of a closed stream, and get what is printed there. What takes it
 * instead is opened the wrong way round, so that using the stream still fails. */
static void reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv) {
    reserve_standard_streams();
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
