#include "formats/bundle.h"

#include <stdbool.h>
#include <string.h>

#define MAX_PATH_LENGTH 1024

static anekit_status leaves_bundle(const char *written) {
    return ak_fail(ANEKIT_INVALID_DATA,
                   "the path \"%s\" leads outside the model's bundle; a model may only name its "
                   "own files",
                   written);
}

static size_t drop_last_name(const char *path, size_t length) {
    length--;
    while (length > 0 && path[length - 1] != '/') {
        length--;
    }
    return length;
}

anekit_status ak_confine_path(ak_arena *arena, const char *written, int levels_up,
                              const char **out_path) {
    static const char prefix[] = "@model_path/";
    if (strlen(written) > MAX_PATH_LENGTH) {
        return ak_fail(ANEKIT_LIMIT, "a path is longer than %d bytes", MAX_PATH_LENGTH);
    }
    if (written[0] == '/') {
        return leaves_bundle(written);
    }
    const char *name = written;
    if (strncmp(written, prefix, sizeof prefix - 1) == 0) {
        name += sizeof prefix - 1;
    }
    char path[MAX_PATH_LENGTH + 1]; /* each name is followed by a slash */
    size_t length = 0;
    int depth = 0;
    while (*name != '\0') {
        size_t name_length = strcspn(name, "/");
        bool climbs = name_length == 2 && strncmp(name, "..", 2) == 0;
        bool stays = name_length == 0 || (name_length == 1 && name[0] == '.');
        if (climbs && depth > 0) {
            length = drop_last_name(path, length);
            depth--;
        } else if (climbs && levels_up == 0) {
            return leaves_bundle(written);
        } else if (!stays) {
            memcpy(path + length, name, name_length);
            length += name_length;
            path[length++] = '/';
            levels_up -= climbs;
            depth += !climbs;
        }
        name += name_length + (name[name_length] == '/');
    }
    if (depth == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the path \"%s\" names no file", written);
    }
    *out_path = ak_arena_string(arena, path, length - 1);
    return *out_path == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}
