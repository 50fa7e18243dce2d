#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "print.h"

#define MAX_TEXT_SIZE ((size_t)1 << 30)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

char *cli_npy_path(const char *directory, const char *name) {
    size_t size = anekit_npy_file_name(name, NULL, 0);
    char *file = cli_alloc(size, 1);
    anekit_npy_file_name(name, file, size);
    size_t length = strlen(directory);
    bool has_slash = length > 0 && directory[length - 1] == '/';
    char *path = cli_format("%s%s%s", directory, has_slash ? "" : "/", file);
    free(file);
    return path;
}

bool cli_path_exists(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

bool cli_is_directory(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

cli_exit cli_make_directory(const char *path) {
    if (path[0] == '\0') {
        return cli_bad_input("the name of the output folder is empty");
    }
    /* A parent that cannot be made shows in the failure of the last step. */
    char *parent = cli_format("%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777);
        *slash = '/';
    }
    free(parent);
    if (mkdir(path, 0777) == 0) {
        return CLI_DONE;
    }
    int cause = errno;
    if (cli_is_directory(path)) {
        return CLI_DONE;
    }
    if (cause == EEXIST || cause == ENOTDIR) {
        return cli_bad_input("%s: a file is in the way of this folder", path);
    }
    return cli_failed("%s: cannot make this folder: %s", path, strerror(cause));
}

static cli_exit read_stream(FILE *stream, cli_input_text *text) {
    struct stat facts;
    size_t expected = fstat(fileno(stream), &facts) == 0 ? (size_t)facts.st_size : 0;
    size_t capacity = expected + BUFSIZ;
    while (expected <= MAX_TEXT_SIZE && text->size <= MAX_TEXT_SIZE) {
        if (feof(stream)) {
            return CLI_DONE;
        }
        char *grown = cli_alloc(capacity + 1, 1);
        memcpy(grown, text->data, text->size);
        free(text->data);
        text->data = grown;
        text->size += fread(grown + text->size, 1, capacity - text->size, stream);
        if (ferror(stream)) {
            return cli_bad_input("%s: %s", text->place, strerror(errno));
        }
        capacity = 2 * capacity < MAX_TEXT_SIZE ? 2 * capacity : MAX_TEXT_SIZE + 1;
    }
    return cli_bad_input("%s: larger than 1 GiB; split it", text->place);
}

cli_exit cli_read_text(const char *path, cli_input_text *out_text) {
    bool is_standard = strcmp(path, "-") == 0;
    *out_text = (cli_input_text){cli_alloc(1, 1), 0, is_standard ? "standard input" : path};
    FILE *stream = is_standard ? stdin : fopen(path, "rb");
    if (stream == NULL) {
        return cli_bad_input("%s: %s", path, strerror(errno));
    }
    cli_exit result = read_stream(stream, out_text);
    if (!is_standard) {
        (void)fclose(stream);
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (strncmp(out_text->data, BYTE_ORDER_MARK, mark) == 0) {
        out_text->size -= mark;
        memmove(out_text->data, out_text->data + mark, out_text->size + 1);
    }
    return result;
}
