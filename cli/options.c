#include "options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "print.h"

static const cli_option help_option = {"help", CLI_FLAG, NULL, "show this help", 'h'};

size_t cli_count(const cli_args *args, const cli_option *option) {
    size_t count = 0;
    for (size_t i = 0; i < args->setting_count; i++) {
        count += args->settings[i].option == option;
    }
    return count;
}

const char *cli_text_at(const cli_args *args, const cli_option *option, size_t index) {
    for (size_t i = 0; i < args->setting_count; i++) {
        if (args->settings[i].option == option && index-- == 0) {
            return args->settings[i].text;
        }
    }
    return NULL;
}

bool cli_given(const cli_args *args, const cli_option *option) {
    return cli_count(args, option) > 0;
}

const char *cli_text(const cli_args *args, const cli_option *option) {
    return cli_text_at(args, option, 0);
}

int64_t cli_integer(const cli_args *args, const cli_option *option, int64_t fallback) {
    const char *text = cli_text(args, option);
    return text == NULL ? fallback : strtoll(text, NULL, 10);
}

double cli_number(const cli_args *args, const cli_option *option, double fallback) {
    const char *text = cli_text(args, option);
    return text == NULL ? fallback : strtod(text, NULL);
}

static cli_exit check_value(const cli_option *option, const char *text) {
    char *end = NULL;
    errno = 0;
    if (option->kind == CLI_INTEGER) {
        int64_t value = strtoll(text, &end, 10);
        if (end == text || *end != '\0' || errno != 0 || value < option->low ||
            value > option->high) {
            return cli_bad_input("--%s takes a whole number from %" PRId64 " to %" PRId64
                                 ", not '%s'",
                                 option->name, option->low, option->high, text);
        }
    } else if (option->kind == CLI_NUMBER) {
        double value = strtod(text, &end);
        if (end == text || *end != '\0' || !isfinite(value)) {
            return cli_bad_input("--%s takes a number, not '%s'", option->name, text);
        }
    }
    return CLI_DONE;
}

/* Whether `word` is "--name", "--name=VALUE", "-l" or "-lVALUE". */
static bool matches(const cli_option *option, const char *word, const char **out_value) {
    if (word[1] != '-') {
        *out_value = word[2] == '\0' ? NULL : word + 2;
        return word[1] == option->letter;
    }
    size_t length = strcspn(word + 2, "=");
    *out_value = word[2 + length] == '\0' ? NULL : word + 3 + length;
    return strlen(option->name) == length && strncmp(option->name, word + 2, length) == 0;
}

static const cli_option *find_option(const cli_command *command, const char *word,
                                     const char **out_value) {
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        if (matches(*option, word, out_value)) {
            return *option;
        }
    }
    return matches(&help_option, word, out_value) ? &help_option : NULL;
}

/* Reads the option at `*position`, and moves on to its value if that is the next word. */
static cli_exit parse_option(const cli_command *command, char **words, int count, int *position,
                             cli_args *args) {
    const char *word = words[*position];
    const char *value = NULL;
    const cli_option *option = find_option(command, word, &value);
    if (option == NULL) {
        return cli_bad_input("%s has no option '%s'; see 'anekit %s --help'", command->name, word,
                             command->name);
    }
    if (option->kind == CLI_FLAG) {
        if (value != NULL) {
            return cli_bad_input("--%s takes no value", option->name);
        }
        value = "";
    } else if (!option->repeats && cli_given(args, option)) {
        return cli_bad_input("--%s is given twice", option->name);
    } else if (value == NULL) {
        if (*position + 1 == count) {
            return cli_bad_input("--%s needs a value: %s", option->name, option->value_name);
        }
        value = words[++*position];
    }
    CLI_TRY(check_value(option, value));
    args->settings[args->setting_count++] = (cli_setting){option, value};
    args->wants_help = option == &help_option;
    return CLI_DONE;
}

static cli_exit check_complete(const cli_command *command, const cli_args *args) {
    if (args->operand_count < command->min_operands) {
        return cli_bad_input("%s needs %s; see 'anekit %s --help'", command->name,
                             command->operands, command->name);
    }
    if (args->operand_count > command->max_operands) {
        return cli_bad_input("unexpected argument '%s'; see 'anekit %s --help'",
                             args->operands[command->max_operands], command->name);
    }
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        if ((*option)->is_required && !cli_given(args, *option)) {
            return cli_bad_input("%s needs --%s %s", command->name, (*option)->name,
                                 (*option)->value_name);
        }
    }
    return CLI_DONE;
}

cli_exit cli_parse(const cli_command *command, char **words, int count, cli_args *out_args) {
    *out_args = (cli_args){
        .operands = (const char **)cli_alloc((size_t)count, sizeof(const char *)),
        .settings = cli_alloc((size_t)count, sizeof(cli_setting)),
    };
    bool options_ended = false;
    for (int i = 0; i < count && !out_args->wants_help; i++) {
        if (options_ended || words[i][0] != '-' || words[i][1] == '\0') {
            out_args->operands[out_args->operand_count++] = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else {
            CLI_TRY(parse_option(command, words, count, &i, out_args));
        }
    }
    return out_args->wants_help ? CLI_DONE : check_complete(command, out_args);
}

cli_exit cli_refuse(const cli_args *args, const cli_option *const *options, const char *why) {
    for (; *options != NULL; options++) {
        if (cli_given(args, *options)) {
            return cli_bad_input("--%s %s", (*options)->name, why);
        }
    }
    return CLI_DONE;
}

void cli_args_free(cli_args *args) {
    free((void *)args->operands);
    free(args->settings);
}

static void print_option(const cli_option *option) {
    char letter[] = {'-', option->letter, ',', '\0'};
    char *form = cli_format("%3s --%s %s", option->letter == 0 ? "" : letter, option->name,
                            option->value_name == NULL ? "" : option->value_name);
    printf("  %-27s %s\n", form, option->help);
    free(form);
}

void cli_print_help(const cli_command *command) {
    printf("usage: anekit %s", command->name);
    if (command->operands != NULL) {
        printf(" %s", command->operands);
    }
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        if ((*option)->is_required) {
            printf(" --%s %s", (*option)->name, (*option)->value_name);
        }
    }
    printf(" [options]\n\n%s\n", command->summary);
    if (command->details != NULL) {
        printf("\n%s\n", command->details);
    }
    printf("\noptions:\n");
    for (const cli_option *const *option = command->options; *option != NULL; option++) {
        print_option(*option);
    }
    print_option(&help_option);
}
