/* Text files, and folders of .npy files that are named after a model's inputs and outputs. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "command.h"

/* anekit_npy_file_name in `directory`, to be freed. */
char *cli_npy_path(const char *directory, const char *name);

bool cli_path_exists(const char *path);
bool cli_is_directory(const char *path);

/* Makes the folder and any that lead to it. */
cli_exit cli_make_directory(const char *path);

typedef struct cli_input_text {
    char *data; /* ends in a zero byte */
    size_t size;
    const char *place; /* for errors; null for the command line */
} cli_input_text;

/* A whole file without its byte-order mark; "-" is standard input. Free `data` even on failure. */
cli_exit cli_read_text(const char *path, cli_input_text *out_text);

#endif
