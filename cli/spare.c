#include "spare.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "print.h"

/* Where the folder of a model keeps what is read. */
static const char *const FOLDER_FILES[] = {"model.mil",        "weights/*",        "Manifest.json",
                                           "Data/*/*.mlmodel", "Data/*/weights/*", "tokenizer*",
                                           "*.safetensors",    "config.json",      NULL};
static const char *const FILES_BESIDE_TEXT[] = {"weights/*", NULL};

/* Links are followed on both sides. */
static bool is_same(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static char *escaped_for_glob(const char *path) {
    char *escaped = cli_alloc(2 * strlen(path) + 1, 1);
    for (char *at = escaped; *path != '\0'; path++) {
        if (strchr("*?[\\", *path) != NULL) {
            *at++ = '\\';
        }
        *at++ = *path;
    }
    return escaped;
}

static bool is_among(const char *path, const char *folder, const char *const *patterns) {
    char *escaped = escaped_for_glob(folder);
    bool is_found = false;
    for (; *patterns != NULL && !is_found; patterns++) {
        char *pattern = cli_format("%s/%s", escaped, *patterns);
        glob_t matches = {0};
        if (glob(pattern, GLOB_NOSORT, NULL, &matches) == 0) {
            for (size_t i = 0; i < matches.gl_pathc && !is_found; i++) {
                is_found = is_same(path, matches.gl_pathv[i]);
            }
        }
        globfree(&matches);
        free(pattern);
    }
    free(escaped);
    return is_found;
}

static bool belongs_to(const char *path, const char *operand) {
    const char *suffix = strrchr(operand, '.');
    if (suffix == NULL || strcmp(suffix, ".mil") != 0) {
        return is_same(path, operand) || is_among(path, operand, FOLDER_FILES);
    }
    char *copy = cli_format("%s", operand);
    bool belongs = is_same(path, operand) || is_among(path, dirname(copy), FILES_BESIDE_TEXT);
    free(copy);
    return belongs;
}

/* The file that a setting reads, as FILE or as NAME=FILE, or null. */
static const char *file_read_by(const cli_setting *setting) {
    const cli_option *option = setting->option;
    if (option->kind != CLI_TEXT || option->is_written ||
        strstr(option->value_name, "FILE") == NULL) {
        return NULL;
    }
    const char *equals =
        strchr(option->value_name, '=') != NULL ? strchr(setting->text, '=') : NULL;
    return equals != NULL ? equals + 1 : setting->text;
}

static cli_exit refuse(const char *input, const char *output) {
    return cli_bad_input(
        "the command reads %s, and would write over it at %s; choose another output", input,
        output);
}

static cli_exit spare_from(const cli_args *args, const char *output, const cli_option *updated) {
    for (int i = 0; i < args->operand_count; i++) {
        if (belongs_to(output, args->operands[i])) {
            return refuse(args->operands[i], output);
        }
    }
    for (size_t i = 0; i < args->setting_count; i++) {
        const char *input = file_read_by(&args->settings[i]);
        if (input != NULL && args->settings[i].option != updated && is_same(output, input)) {
            return refuse(input, output);
        }
    }
    return CLI_DONE;
}

cli_exit cli_spare_inputs(const cli_args *args) {
    for (size_t i = 0; i < args->setting_count; i++) {
        const cli_setting *setting = &args->settings[i];
        if (setting->option->is_written) {
            CLI_TRY(spare_from(args, setting->text, setting->option->updates));
        }
    }
    return CLI_DONE;
}

cli_exit cli_spare_model(const cli_args *args, const char *folder) {
    static const char *const written[] = {"model.mil", "weights/weight.bin"};
    cli_exit result = CLI_DONE;
    for (size_t i = 0; i < sizeof written / sizeof *written && result == CLI_DONE; i++) {
        char *path = cli_format("%s/%s", folder, written[i]);
        result = spare_from(args, path, NULL);
        free(path);
    }
    return result;
}
