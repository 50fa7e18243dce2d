#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    TEMPORARY_NAME_SIZE = 64,
    TEMPORARY_NAME_TRIES = 100,
    MOST_LINKS = 40
};

static size_t without_trailing_slashes(const char *path, size_t length) {
    while (length > 1 && path[length - 1] == '/') {
        length--;
    }
    return length;
}

/* The length of the path up to its last name, the slash included. */
static size_t folder_length(const char *path) {
    size_t length = without_trailing_slashes(path, strlen(path));
    while (length > 0 && path[length - 1] != '/') {
        length--;
    }
    return length;
}

static char *copy_string(const char *text, size_t length, size_t extra) {
    char *copy = ak_alloc(length + extra + 1, 1);
    if (copy != NULL) {
        memcpy(copy, text, length);
    }
    return copy;
}

char *ak_path_join(ak_arena *arena, const char *folder, const char *name) {
    size_t length = without_trailing_slashes(folder, strlen(folder));
    const char *separator = length == 0 || folder[length - 1] == '/' ? "" : "/";
    return ak_arena_format(arena, "%.*s%s%s", (int)length, folder, separator, name);
}

char *ak_path_parent(ak_arena *arena, const char *path) {
    size_t length = folder_length(path);
    if (length == 0) {
        return ak_arena_string(arena, ".", 1);
    }
    return ak_arena_string(arena, path, without_trailing_slashes(path, length));
}

bool ak_path_has_suffix(const char *path, const char *suffix) {
    size_t length = without_trailing_slashes(path, strlen(path));
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length &&
           strncasecmp(path + length - suffix_length, suffix, suffix_length) == 0;
}

bool ak_path_exists(const char *path) {
    struct stat info;
    return stat(path, &info) == 0;
}

bool ak_path_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static anekit_status make_folder(const char *path) {
    if (mkdir(path, 0777) == 0) {
        return ANEKIT_OK;
    }
    int cause = errno;
    if (ak_path_is_folder(path)) {
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_IO_ERROR, "%s: cannot make the folder: %s", path,
                   cause == EEXIST ? "a file has that name" : strerror(cause));
}

anekit_status ak_make_folders(const char *path) {
    size_t length = strlen(path);
    if (length == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the folder's name is empty");
    }
    char *prefix = copy_string(path, length, 0);
    if (prefix == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = ANEKIT_OK;
    for (size_t end = 1; end <= length && status == ANEKIT_OK; end++) {
        if (end == length || path[end] == '/') {
            prefix[end] = '\0';
            status = make_folder(prefix);
            prefix[end] = path[end];
        }
    }
    ak_free(prefix);
    return status;
}

static anekit_status write_failure(const char *path) {
    return ak_fail(ANEKIT_IO_ERROR, "%s: cannot write: %s", path, strerror(errno));
}

/* The name does not hold the destination's, which may already be as long as a name can be. */
static int create_temporary(char *path, size_t name_start) {
    static atomic_uint counter;
    int descriptor = -1;
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES; attempt++) {
        (void)snprintf(path + name_start, TEMPORARY_NAME_SIZE, ".anekit-%ld-%u.tmp", (long)getpid(),
                       atomic_fetch_add(&counter, 1));
        descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST) {
            break;
        }
    }
    return descriptor;
}

static anekit_status open_stream(ak_file_writer *writer) {
    struct stat existing;
    bool replaces = stat(writer->path, &existing) == 0;
    if (replaces && !S_ISREG(existing.st_mode)) {
        return ak_fail(ANEKIT_IO_ERROR, "%s: cannot write: it exists and is not a regular file",
                       writer->path);
    }
    size_t name_start = folder_length(writer->path);
    char *temporary = copy_string(writer->path, name_start, TEMPORARY_NAME_SIZE);
    if (temporary == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    int descriptor = create_temporary(temporary, name_start);
    if (descriptor < 0) {
        anekit_status status = write_failure(writer->path);
        ak_free(temporary);
        return status;
    }
    writer->temporary_path = temporary;
    if (replaces) {
        /* A private file stays private. Some file systems have no modes, so this may fail. */
        (void)fchmod(descriptor, existing.st_mode & 0777);
    }
    writer->stream = fdopen(descriptor, "wb");
    if (writer->stream == NULL) {
        anekit_status status = write_failure(writer->path);
        close(descriptor);
        return status;
    }
    return ANEKIT_OK;
}

anekit_status ak_file_begin(const char *path, ak_file_writer *out_writer) {
    *out_writer = (ak_file_writer){.path = copy_string(path, strlen(path), 0)};
    anekit_status status =
        out_writer->path == NULL ? ANEKIT_OUT_OF_MEMORY : open_stream(out_writer);
    if (status != ANEKIT_OK) {
        ak_file_discard(out_writer);
        out_writer->status = status;
    }
    return status;
}

/* Where a chain of links ends, whether or not anything is there yet. */
static anekit_status follow_links(ak_arena *arena, const char *path, const char **out_path) {
    *out_path = path;
    if (path[0] == '\0') {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the file's name is empty");
    }
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(*out_path, target, sizeof target);
        if (length <= 0) {
            return ANEKIT_OK;
        }
        int kept = target[0] == '/' ? 0 : (int)folder_length(*out_path);
        *out_path = ak_arena_format(arena, "%.*s%.*s", kept, *out_path, (int)length, target);
        if (*out_path == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    }
    errno = ELOOP;
    return write_failure(path);
}

anekit_status ak_file_begin_named(const char *path, ak_file_writer *out_writer) {
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        return ak_file_begin(path, out_writer); /* which refuses it by the name that was given */
    }
    ak_arena arena = {0};
    const char *target = NULL;
    anekit_status status = follow_links(&arena, path, &target);
    *out_writer = (ak_file_writer){.status = status};
    if (status == ANEKIT_OK) {
        status = ak_file_begin(target, out_writer);
    }
    ak_arena_free(&arena);
    return status;
}

void ak_file_append(ak_file_writer *writer, const void *data, size_t size) {
    if (writer->status != ANEKIT_OK || size == 0) {
        return;
    }
    if (fwrite(data, 1, size, writer->stream) != size) {
        writer->status = write_failure(writer->path);
    }
    writer->size += size;
}

anekit_status ak_file_finish(ak_file_writer *writer) {
    if (writer->status != ANEKIT_OK || writer->stream == NULL) {
        return writer->status;
    }
    if (fflush(writer->stream) != 0 || fsync(fileno(writer->stream)) != 0) {
        writer->status = write_failure(writer->path);
    }
    if (fclose(writer->stream) != 0 && writer->status == ANEKIT_OK) {
        writer->status = write_failure(writer->path);
    }
    writer->stream = NULL;
    return writer->status;
}

/* Makes the rename itself last. Not every file system can, and the file is whole either way. */
static void sync_folder_of(char *path) {
    size_t length = folder_length(path);
    path[length] = '\0';
    int descriptor = open(length == 0 ? "." : path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        (void)fsync(descriptor);
        close(descriptor);
    }
}

anekit_status ak_file_commit(ak_file_writer *writer) {
    anekit_status status = ak_file_finish(writer);
    if (status == ANEKIT_OK && rename(writer->temporary_path, writer->path) != 0) {
        status = write_failure(writer->path);
    }
    if (status == ANEKIT_OK) {
        sync_folder_of(writer->temporary_path);
        ak_free(writer->temporary_path);
        writer->temporary_path = NULL;
    }
    ak_file_discard(writer);
    return status;
}

void ak_file_discard(ak_file_writer *writer) {
    if (writer->stream != NULL) {
        (void)fclose(writer->stream);
    }
    if (writer->temporary_path != NULL) {
        unlink(writer->temporary_path);
    }
    ak_free(writer->temporary_path);
    ak_free(writer->path);
    *writer = (ak_file_writer){0};
}

void ak_remove_temporary_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (fnmatch(".anekit-*-*.tmp", entry->d_name, 0) == 0) {
            (void)unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    (void)closedir(listing);
}

anekit_status ak_file_write(const char *path, const void *data, size_t size) {
    ak_file_writer writer;
    AK_TRY(ak_file_begin(path, &writer));
    ak_file_append(&writer, data, size);
    return ak_file_commit(&writer);
}

anekit_status ak_file_write_named(const char *path, const void *data, size_t size) {
    ak_file_writer writer;
    AK_TRY(ak_file_begin_named(path, &writer));
    ak_file_append(&writer, data, size);
    return ak_file_commit(&writer);
}
