#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "print.h"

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
