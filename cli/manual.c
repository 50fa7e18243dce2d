/* Writes the man page from the tables that the parser reads. */
#include <stdio.h>

#include "command.h"
#include "print.h"

static const char opening[] =
    ".SH NAME\n"
    "anekit \\- run, train, explain and compile networks for Apple's Neural Engine\n"
    ".SH SYNOPSIS\n"
    ".B anekit\n"
    ".I command\n"
    ".RI [ options ]\n"
    ".SH DESCRIPTION\n"
    "anekit programs the Neural Engine directly, without Core ML.\n"
    "The engine\n.B cpu\nruns any model in fp32,\n"
    ".B sim\ncomputes what the Neural Engine would, on any machine, and\n"
    ".B ane\nuses the hardware through private API.\n"
    "The last has not yet been run on Apple hardware;\n"
    ".B anekit doctor\ntests it on a Mac.\n"
    ".PP\n"
    "MODEL is a .mil file, a folder that holds model.mil, or an .mlpackage.\n"
    "Results go to standard output, and progress and diagnostics to standard error.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B ANEKIT_ISA\nThe instruction set of the kernels: scalar, avx2, avx512 or neon.\n"
    ".TP\n.B ANEKIT_ACCELERATE\nWhether matrix products on a Mac use Accelerate; 0 turns it off.\n"
    ".TP\n.B ANEKIT_CACHE_DIR\nWhere the ane engine keeps what it has learnt about the machine.\n"
    ".TP\n.B TMPDIR\nWhere converted weights and programs for Apple's compiler are staged.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nDone.\n"
    ".TP\n.B 1\nA check found errors, or the work failed.\n"
    ".TP\n.B 2\nBad usage or bad input.\n"
    ".SH SEE ALSO\n"
    "The manual, which is installed in share/doc/anekit.\n";

/* Keeps roff from reading any of `text` as a request or an escape. */
static void print_escaped(const char *text) {
    fputs("\\&", stdout);
    for (; *text != '\0'; text++) {
        if (*text == '-') {
            fputs("\\-", stdout);
        } else if (*text == '\\') {
            fputs("\\e", stdout);
        } else if (*text == '\n' && text[1] == '\n') {
            fputs("\n.PP\n\\&", stdout);
            text++;
        } else if (*text == '\n') {
            fputs(text[1] == ' ' ? "\n.br\n\\&" : "\n\\&", stdout);
        } else {
            putchar(*text);
        }
    }
}

static void print_line(const char *text) {
    print_escaped(text);
    putchar('\n');
}

static void print_option(const cli_option *option) {
    fputs(".TP\n\\fB", stdout);
    if (option->letter != 0) {
        printf("\\-%c, ", option->letter);
    }
    fputs("\\-\\-", stdout);
    print_escaped(option->name);
    if (option->value_name != NULL) {
        fputs(" \\fI", stdout);
        print_escaped(option->value_name);
    }
    fputs("\\fR\n", stdout);
    print_line(option->help);
    if (option->is_required) {
        puts("(required)");
    }
}

static void print_command(const cli_command *command) {
    printf(".SS anekit %s ", command->name);
    print_line(command->operands == NULL ? "" : command->operands);
    print_escaped(command->summary);
    puts(".");
    if (command->details != NULL) {
        puts(".PP");
        print_line(command->details);
    }
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        print_option(*option);
    }
}

static cli_exit manual(const cli_args *args) {
    (void)args;
    printf(".TH ANEKIT 1 \"\" \"anekit %s\"\n", anekit_version());
    fputs(opening, stdout);
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        print_command(*command);
    }
    fputs(closing, stdout);
    return CLI_DONE;
}

static const cli_option *const options[] = {NULL};

const cli_command cli_manual_command = {
    .name = "manual",
    .summary = "Print the man page, which covers every command and option",
    .options = options,
    .run = manual,
};
