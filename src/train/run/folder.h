/* The folder of a run, which one process at a time may hold. */
#ifndef AK_TRAIN_RUN_FOLDER_H
#define AK_TRAIN_RUN_FOLDER_H

#include "base/file.h"

/* Everything that a run writes. An overwrite deletes them in this order. */
typedef enum ak_run_file {
    AK_RUN_WEIGHTS,
    AK_RUN_CONFIG,
    AK_RUN_GENERATION_CONFIG,
    AK_RUN_TOKENIZER,
    AK_RUN_TOKENIZER_CONFIG,
    AK_RUN_SPECIAL_TOKENS,
    AK_RUN_CHAT_TEMPLATE,
    AK_RUN_ADAPTER_WEIGHTS,
    AK_RUN_ADAPTER_CONFIG,
    AK_RUN_BASE_WEIGHTS,
    AK_RUN_BASE_CONFIG,
    AK_RUN_CURVE,
    AK_RUN_METRICS,
    AK_RUN_CHECKPOINT,
    AK_RUN_FILE_COUNT,
} ak_run_file;

const char *ak_run_file_name(ak_run_file file);

/* A zeroed ak_run_folder may be closed. */
typedef struct ak_run_folder {
    const char *path;
    const char *files[AK_RUN_FILE_COUNT];
    bool is_held;
    int descriptor;
    ak_arena arena;
} ak_run_folder;

/* Holds the folder if it exists, and changes nothing. */
anekit_status ak_run_folder_open(const char *path, ak_run_folder *folder);
void ak_run_folder_close(ak_run_folder *folder);

/* Fails if the run would write over this file or folder, which may be null. */
anekit_status ak_run_folder_spare(const ak_run_folder *folder, const char *input);

/* Fails if the folder holds any of a run's files; `allows_metrics` excepts those that exist before
 * the first checkpoint. */
anekit_status ak_run_folder_check_unused(const ak_run_folder *folder, bool allows_metrics);

/* Makes the folder if need be, and deletes what killed writes left. `clears` deletes the run. */
anekit_status ak_run_folder_prepare(ak_run_folder *folder, bool clears);

/* Makes the subfolder that the file is in. */
anekit_status ak_run_folder_make_room(const ak_run_folder *folder, ak_run_file file);

#endif
