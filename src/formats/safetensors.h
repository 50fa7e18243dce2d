/* The safetensors format. */
#ifndef AK_FORMATS_SAFETENSORS_H
#define AK_FORMATS_SAFETENSORS_H

#include "formats/json.h"
#include "formats/tensor_file.h"

#define AK_SAFETENSORS_METADATA "__metadata__"

/* Adds the file's tensors to the set. Those that are not fp32, fp16 or bf16 get no data, so that
 * only using one is an error. */
anekit_status ak_safetensors_open(ak_tensor_set *set, const char *path);

/* Also gives the file's metadata, which may be null. Release it with json_decref. */
anekit_status ak_safetensors_open_with_metadata(ak_tensor_set *set, const char *path,
                                                json_t **out_metadata);

/* A folder's model.safetensors, or all the shards that model.safetensors.index.json lists. */
anekit_status ak_safetensors_open_folder(ak_tensor_set *set, const char *folder);

#endif
