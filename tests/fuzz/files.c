/* Nothing here goes through the library's allocator, which a replay may be starving. */
#include "fuzz/files.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH_SIZE 512
#define MOST_PATHS 64
#define OPEN_FOLDERS 8

static char folder[PATH_SIZE];
static char paths[MOST_PATHS][2 * PATH_SIZE];
static size_t path_count;

static void remove_folder(void) {
    fuzz_clear_folder();
    (void)rmdir(folder);
}

static void make_folder(void) {
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/anekit-fuzz-XXXXXX", parent ? parent : "/tmp");
    fuzz_expect(mkdtemp(folder) != NULL && atexit(remove_folder) == 0, "TMPDIR can be written");
}

const char *fuzz_path(const char *name) {
    if (folder[0] == '\0') {
        make_folder();
    }
    fuzz_expect(path_count < MOST_PATHS, "a target uses few paths");
    char *path = paths[path_count++];
    (void)snprintf(path, sizeof paths[0], "%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    return path;
}

static const char *put(const char *name, fuzz_bytes content, int mode) {
    const char *path = fuzz_path(name);
    if (content.data != NULL) {
        int file = open(path, O_WRONLY | O_CREAT | mode, 0600);
        fuzz_expect(write(file, content.data, content.size) == (ssize_t)content.size &&
                        close(file) == 0,
                    "TMPDIR has room");
    }
    return path;
}

const char *fuzz_write(const char *name, fuzz_bytes content) {
    return put(name, content, O_TRUNC);
}

void fuzz_append(const char *name, fuzz_bytes content) {
    (void)put(name, content, O_APPEND);
}

void fuzz_append_weights(const char *name, size_t size) {
    static uint8_t weights[FUZZ_MOST_WEIGHTS];
    static size_t filled;
    size = size < sizeof weights ? size : sizeof weights;
    for (; filled < size; filled++) {
        weights[filled] = (uint8_t)((filled % 7 < 3 ? 0x3a : 0xba) + filled % 3);
    }
    fuzz_append(name, (fuzz_bytes){weights, size});
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

void fuzz_clear_folder(void) {
    if (path_count > 0) {
        fuzz_expect(nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0,
                    "the private folder can be emptied");
    }
    path_count = 0;
}
