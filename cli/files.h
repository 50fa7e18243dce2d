/* Folders of .npy files that are named after a model's inputs and outputs. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "command.h"

/* anekit_npy_file_name in `directory`, to be freed. */
char *cli_npy_path(const char *directory, const char *name);

bool cli_path_exists(const char *path);
bool cli_is_directory(const char *path);

/* Makes the folder and any that lead to it. */
cli_exit cli_make_directory(const char *path);

#endif
