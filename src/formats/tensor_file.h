/* Named tensors in mapped files, as safetensors and GGUF hold them. */
#ifndef AK_FORMATS_TENSOR_FILE_H
#define AK_FORMATS_TENSOR_FILE_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/name_map.h"
#include "formats/gguf_blocks.h"
#include "ir/type.h"

typedef struct ak_stored_tensor {
    anekit_type type;              /* fp32 if it is held in blocks */
    const ak_block_format *blocks; /* null for plain elements */
    const void *data;              /* may be misaligned */
    ak_bytes *owner;
} ak_stored_tensor;

/* A zeroed ak_tensor_set is empty and ready. */
typedef struct ak_tensor_set {
    ak_name_map tensors;
    ak_bytes **files;
    size_t file_count;
    size_t file_capacity;
    ak_arena arena;
} ak_tensor_set;

/* The mapping lives as long as the set. A Git LFS pointer is refused as such. */
anekit_status ak_tensor_set_map(ak_tensor_set *set, const char *path, ak_bytes **out_file);

anekit_status ak_tensor_set_add(ak_tensor_set *set, const char *name, size_t length,
                                const ak_stored_tensor *tensor);

/* Null if there is none of that name. */
const ak_stored_tensor *ak_tensor_set_find(const ak_tensor_set *set, const char *name);

void ak_tensor_set_free(ak_tensor_set *set);

/* The bytes of one run along the last axis. */
int64_t ak_stored_row_size(const ak_stored_tensor *tensor);

/* Reads one such run as fp32. */
void ak_stored_row(const ak_stored_tensor *tensor, int64_t row, float *out);

#endif
