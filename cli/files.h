/* Folders of .npy files that are named after a model's inputs and outputs. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "command.h"

/* `directory`/`name`.npy, to be freed. So that a name cannot lead out of the folder, '/', '\', '%'
 * and control characters are written %XX. */
char *cli_npy_path(const char *directory, const char *name);

bool cli_path_exists(const char *path);
bool cli_is_directory(const char *path);

/* Makes the folder and any that lead to it. */
cli_exit cli_make_directory(const char *path);

#endif
