/* checkpoint.safetensors: each trained parameter with its two moments, and a record in JSON of all
 * else that the run needs to go on. */
#ifndef AK_TRAIN_RUN_SNAPSHOT_H
#define AK_TRAIN_RUN_SNAPSHOT_H

#include "base/text.h"
#include "formats/safetensors.h"
#include "train/parameters.h"

anekit_status ak_snapshot_save(const char *path, const ak_parameters *parameters,
                               const ak_text *record);

/* A zeroed ak_snapshot is empty, and may be closed. */
typedef struct ak_snapshot {
    ak_tensor_set tensors;
    json_t *metadata;
} ak_snapshot;

/* Checks the version, and appends the record. */
anekit_status ak_snapshot_open(const char *path, ak_snapshot *snapshot, ak_text *record);
void ak_snapshot_close(ak_snapshot *snapshot);

/* Copies the values and moments in, and checks that nothing in the file has changed. */
anekit_status ak_snapshot_restore(const ak_snapshot *snapshot, const ak_parameters *parameters);

#endif
