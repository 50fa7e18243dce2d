#include "support/scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "support/testing.h"

static ak_arena paths;
static char *folder;

int scratch_create(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    folder = ak_path_join(&paths, parent != NULL ? parent : "/tmp", "anekit tést XXXXXX");
    return folder != NULL && mkdtemp(folder) != NULL ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

int scratch_remove(void **state) {
    (void)state;
    int result = nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    ak_arena_free(&paths);
    return result;
}

const char *scratch_path(const char *name) {
    return ak_path_join(&paths, folder, name);
}

const char *scratch_write(const char *name, const void *data, size_t size) {
    const char *path = scratch_path(name);
    assert_ok(ak_make_folders(ak_path_parent(&paths, path)));
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *scratch_write_text(const char *name, const char *text) {
    return scratch_write(name, text, strlen(text));
}

int scratch_count(const char *name) {
    DIR *entries = opendir(scratch_path(name));
    if (entries == NULL) {
        return 0;
    }
    int count = 0;
    for (const struct dirent *entry = readdir(entries); entry != NULL; entry = readdir(entries)) {
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    }
    closedir(entries);
    return count;
}
