#include "spare.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "print.h"

static bool ends_with(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static bool is_same(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_or_lies_in(const char *path, const char *input) {
    char *resolved = realpath(path, NULL);
    bool is_found = false;
    for (char *end = resolved != NULL ? strchr(resolved, '\0') : NULL; end != NULL && !is_found;
         end = strrchr(resolved, '/')) {
        *end = '\0';
        is_found = is_same(resolved, input);
    }
    free(resolved);
    return is_found;
}

/* A file in a model's folder may be a link that leads out of it, so its own folder counts too. */
static bool is_part_of(const char *path, const char *input) {
    char *copy = cli_format("%s", path);
    bool is_part = access(path, F_OK) == 0 &&
                   (is_or_lies_in(path, input) || is_or_lies_in(dirname(copy), input));
    free(copy);
    return is_part;
}

static const char *clashing_input(const cli_args *args, const char *output) {
    for (int i = 0; i < args->operand_count; i++) {
        if (is_part_of(output, args->operands[i])) {
            return args->operands[i];
        }
    }
    for (size_t i = 0; i < args->setting_count; i++) {
        const cli_option *option = args->settings[i].option;
        bool is_input = option->kind == CLI_TEXT && option->writes == NULL &&
                        strncmp(option->value_name, "FILE", strlen("FILE")) == 0;
        if (is_input && is_same(output, args->settings[i].text)) {
            return args->settings[i].text;
        }
    }
    return NULL;
}

static cli_exit refuse(const char *input, const char *output) {
    return cli_bad_input(
        "the command reads %s, and would write over it at %s; choose another output", input,
        output);
}

cli_exit cli_spare_inputs(const cli_args *args) {
    for (size_t i = 0; i < args->setting_count; i++) {
        const char *suffix = args->settings[i].option->writes;
        const char *output = args->settings[i].text;
        const char *input =
            suffix != NULL && !ends_with(output, suffix) ? clashing_input(args, output) : NULL;
        if (input != NULL) {
            return refuse(input, output);
        }
    }
    return CLI_DONE;
}

cli_exit cli_spare_model(const char *model, const char *folder) {
    char *text = cli_format("%s/model.mil", folder);
    bool clashes = is_same(model, folder) || is_same(model, text);
    free(text);
    return clashes ? refuse(model, folder) : CLI_DONE;
}
