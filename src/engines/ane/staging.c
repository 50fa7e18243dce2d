#include "engines/ane/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/file.h"
#include "engines/ane/foundation.h"

#define OPEN_FOLDERS 8

/* $TMPDIR is no guide: the framework asks the system, which may answer otherwise. */
static const char *find_folder(ak_id model, const char *identifier, ak_arena *arena) {
    const char *path = AK_HAS_METHOD(local_path) ? ak_ns_text(AK_GET(local_path, model)) : NULL;
    if (path != NULL) {
        return ak_arena_string(arena, path, strlen(path));
    }
    const char *temporary = ak_ns_text(ak_objc.temporary_folder());
    return temporary == NULL ? NULL : ak_path_join(arena, temporary, identifier);
}

anekit_status ak_staging_locate(ak_id model, ak_staging *out_staging) {
    *out_staging = (ak_staging){0};
    ak_arena *arena = &out_staging->arena;
    const char *identifier = ak_ns_text(AK_GET(identifier, model));
    if (identifier == NULL || identifier[0] == '\0' || strpbrk(identifier, "/.") != NULL) {
        return ak_ns_fail("an identifier for the program");
    }
    const char *folder = find_folder(model, identifier, arena);
    if (folder == NULL) {
        return ak_ns_fail("a path for the program's staging folder");
    }
    const char *parent = ak_path_parent(arena, folder);
    const char *name = ak_arena_format(arena, "anekit-%.200s.lock", identifier);
    out_staging->folder = folder;
    out_staging->is_exclusive = ak_path_has_suffix(folder, identifier);
    out_staging->lock_path =
        parent == NULL || name == NULL ? NULL : ak_path_join(arena, parent, name);
    return out_staging->lock_path == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

/* A holder deletes the lock file as it leaves, so a waiter may have locked a file that is gone. */
static bool is_current(int file, const char *path) {
    struct stat locked;
    struct stat named;
    return fstat(file, &locked) == 0 && lstat(path, &named) == 0 && locked.st_dev == named.st_dev &&
           locked.st_ino == named.st_ino;
}

/* Returns -1, with errno set, on failure. */
static int open_and_lock(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    while (file >= 0 && flock(file, LOCK_EX) != 0) {
        int cause = errno;
        if (cause != EINTR) {
            close(file);
            errno = cause;
            return -1;
        }
    }
    return file;
}

anekit_status ak_staging_acquire(ak_staging *staging) {
    const char *parent = ak_path_parent(&staging->arena, staging->lock_path);
    AK_TRY(parent == NULL ? ANEKIT_OUT_OF_MEMORY : ak_make_folders(parent));
    while (!staging->is_held) {
        staging->lock = open_and_lock(staging->lock_path);
        if (staging->lock < 0) {
            return ak_fail(ANEKIT_IO_ERROR, "cannot lock %s: %s", staging->lock_path,
                           strerror(errno));
        }
        staging->is_held = is_current(staging->lock, staging->lock_path);
        if (!staging->is_held) {
            close(staging->lock);
        }
    }
    return ANEKIT_OK;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

/* A folder that is not named after the program may hold more than the program's own files. */
static void remove_folder(const ak_staging *staging) {
    if (staging->is_exclusive) {
        (void)nftw(staging->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
        return;
    }
    static const char *const files[] = {(AK_WEIGHT_FILE), AK_WEIGHT_FOLDER, AK_STAGED_TEXT_FILE,
                                        "net.plist", "data"};
    for (size_t i = 0; i < AK_COUNT_OF(files); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", staging->folder, files[i]) < PATH_MAX) {
            (void)remove(path);
        }
    }
    (void)rmdir(staging->folder);
}

static void append_to_file(void *stream, const void *data, size_t size) {
    (void)fwrite(data, 1, size, stream);
}

/* Writes the weights if there are any, and otherwise the text. The file lives for a moment and
 * under a lock, so it needs neither a temporary name nor a flush to the disk. */
static anekit_status write_file(ak_staging *staging, const char *name, const ak_text *text,
                                const ak_blob_layout *weights) {
    const char *path = ak_path_join(&staging->arena, staging->folder, name);
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    FILE *stream = fopen(path, "wb");
    if (stream == NULL) {
        return ak_fail(ANEKIT_IO_ERROR, "cannot create %s: %s", path, strerror(errno));
    }
    anekit_status status = ANEKIT_OK;
    if (weights != NULL) {
        status = ak_blob_layout_write(weights, append_to_file, stream);
    } else {
        append_to_file(stream, text->data, text->size);
    }
    bool has_failed = ferror(stream) != 0;
    if (fclose(stream) != 0 || has_failed) {
        return ak_fail(ANEKIT_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
    }
    return status;
}

anekit_status ak_staging_write(ak_staging *staging, const ak_mil_program *program) {
    /* What a crashed process left would fail the check that macOS 27 makes of the folder. */
    remove_folder(staging);
    /* Every implementation that has run makes this folder, even when it stays empty. */
    const char *weights = ak_path_join(&staging->arena, staging->folder, AK_WEIGHT_FOLDER);
    AK_TRY(weights == NULL ? ANEKIT_OUT_OF_MEMORY : ak_make_folders(weights));
    AK_TRY(write_file(staging, AK_STAGED_TEXT_FILE, &program->text, NULL));
    if (program->weights.first == NULL) {
        return ANEKIT_OK;
    }
    return write_file(staging, AK_WEIGHT_FILE, NULL, &program->weights);
}

void ak_staging_release(ak_staging *staging) {
    if (!staging->is_held) {
        return;
    }
    remove_folder(staging);
    (void)unlink(staging->lock_path);
    /* Closing alone would leave it locked while a child of a fork has the descriptor. */
    (void)flock(staging->lock, LOCK_UN);
    close(staging->lock);
    staging->is_held = false;
}

void ak_staging_free(ak_staging *staging) {
    ak_staging_release(staging);
    ak_arena_free(&staging->arena);
    *staging = (ak_staging){0};
}
