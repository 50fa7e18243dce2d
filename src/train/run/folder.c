#include "train/run/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"

const char *ak_run_file_name(ak_run_file file) {
    static const char *const names[AK_RUN_FILE_COUNT] = {
        [AK_RUN_WEIGHTS] = "model.safetensors",
        [AK_RUN_CONFIG] = "config.json",
        [AK_RUN_GENERATION_CONFIG] = "generation_config.json",
        [AK_RUN_TOKENIZER] = "tokenizer.json",
        [AK_RUN_TOKENIZER_CONFIG] = "tokenizer_config.json",
        [AK_RUN_SPECIAL_TOKENS] = "special_tokens_map.json",
        [AK_RUN_CHAT_TEMPLATE] = "chat_template.jinja",
        [AK_RUN_ADAPTER_WEIGHTS] = "adapter/adapter_model.safetensors",
        [AK_RUN_ADAPTER_CONFIG] = "adapter/adapter_config.json",
        [AK_RUN_BASE_WEIGHTS] = "base/model.safetensors",
        [AK_RUN_BASE_CONFIG] = "base/config.json",
        [AK_RUN_CURVE] = "loss.svg",
        [AK_RUN_METRICS] = "metrics.jsonl",
        [AK_RUN_CHECKPOINT] = "checkpoint.safetensors",
    };
    return names[file];
}

/* The system lifts the lock when the process ends, however it does. */
static anekit_status hold(ak_run_folder *folder) {
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s: cannot be the folder of a run: %s",
                       folder->path, strerror(errno));
    }
    folder->is_held = true;
    /* Some network file systems have no locks. */
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s: another process is training there; stop it, or choose another folder",
                       folder->path);
    }
    return ANEKIT_OK;
}

anekit_status ak_run_folder_open(const char *path, ak_run_folder *folder) {
    folder->path = path;
    for (ak_run_file file = 0; file < AK_RUN_FILE_COUNT; file++) {
        folder->files[file] = ak_path_join(&folder->arena, path, ak_run_file_name(file));
        if (folder->files[file] == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    }
    return ak_path_exists(path) ? hold(folder) : ANEKIT_OK;
}

void ak_run_folder_close(ak_run_folder *folder) {
    if (folder->is_held) {
        (void)close(folder->descriptor);
    }
    ak_arena_free(&folder->arena);
    *folder = (ak_run_folder){0};
}

static bool is_same(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return first != NULL && second != NULL && stat(first, &a) == 0 && stat(second, &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

anekit_status ak_run_folder_spare(const ak_run_folder *folder, const char *input) {
    ak_arena arena = {0};
    bool clashes = false;
    for (ak_run_file file = 0; file < AK_RUN_FILE_COUNT && !clashes; file++) {
        const char *path = folder->files[file];
        clashes = is_same(input, path) || is_same(input, ak_path_parent(&arena, path));
    }
    ak_arena_free(&arena);
    if (clashes) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the run reads %s, and would write over it; choose another folder than %s",
                       input, folder->path);
    }
    return ANEKIT_OK;
}

anekit_status ak_run_folder_check_unused(const ak_run_folder *folder, bool allows_metrics) {
    if (ak_path_exists(folder->files[AK_RUN_CHECKPOINT]) ||
        (!allows_metrics && ak_path_exists(folder->files[AK_RUN_METRICS]))) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s already holds a run; continue it with --resume, replace it with "
                       "--overwrite, or choose another folder",
                       folder->path);
    }
    for (ak_run_file file = 0; file < AK_RUN_METRICS; file++) {
        if (ak_path_exists(folder->files[file])) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "%s already holds %s, and no checkpoint; replace it with --overwrite, "
                           "or choose another folder",
                           folder->path, ak_run_file_name(file));
        }
    }
    return ANEKIT_OK;
}

static anekit_status clear(const ak_run_folder *folder) {
    for (ak_run_file file = 0; file < AK_RUN_FILE_COUNT; file++) {
        if (unlink(folder->files[file]) != 0 && errno != ENOENT && errno != ENOTDIR) {
            return ak_fail(ANEKIT_IO_ERROR, "%s: cannot delete: %s", folder->files[file],
                           strerror(errno));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_folder_prepare(ak_run_folder *folder, bool clears) {
    if (!folder->is_held) {
        AK_TRY(ak_make_folders(folder->path));
        AK_TRY(hold(folder));
        /* Another process may have come and gone since the folder was looked for. */
        AK_TRY(clears ? ANEKIT_OK : ak_run_folder_check_unused(folder, false));
    }
    AK_TRY(clears ? clear(folder) : ANEKIT_OK);
    ak_remove_temporary_files(folder->path);
    const ak_run_file nested[] = {AK_RUN_ADAPTER_WEIGHTS, AK_RUN_BASE_WEIGHTS};
    for (size_t i = 0; i < AK_COUNT_OF(nested); i++) {
        const char *subfolder = ak_path_parent(&folder->arena, folder->files[nested[i]]);
        if (subfolder == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        ak_remove_temporary_files(subfolder);
        if (clears) {
            (void)rmdir(subfolder); /* only if it is empty */
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_folder_make_room(const ak_run_folder *folder, ak_run_file file) {
    ak_arena arena = {0};
    const char *parent = ak_path_parent(&arena, folder->files[file]);
    anekit_status status = parent != NULL ? ak_make_folders(parent) : ANEKIT_OUT_OF_MEMORY;
    ak_arena_free(&arena);
    return status;
}
