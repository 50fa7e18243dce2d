#include "formats/tensor_file.h"

#include <string.h>

#include "base/fp16.h"
#include "formats/input_file.h"

anekit_status ak_tensor_set_map(ak_tensor_set *set, const char *path, ak_bytes **out_file) {
    AK_TRY(ak_arena_reserve(&set->arena, &set->files, &set->file_capacity, set->file_count + 1,
                            sizeof(ak_bytes *)));
    AK_TRY(ak_bytes_map(path, out_file));
    set->files[set->file_count++] = *out_file;
    return ak_refuse_lfs_pointer(*out_file, path);
}

anekit_status ak_tensor_set_add(ak_tensor_set *set, const char *name, size_t length,
                                const ak_stored_tensor *tensor) {
    if (ak_name_map_get(&set->tensors, name, length) != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "it is stored twice");
    }
    ak_stored_tensor *copy = ak_arena_copy(&set->arena, tensor, sizeof *tensor);
    const char *key = ak_arena_string(&set->arena, name, length);
    if (copy == NULL || key == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&set->tensors, key, length, copy);
}

const ak_stored_tensor *ak_tensor_set_find(const ak_tensor_set *set, const char *name) {
    return ak_name_map_get(&set->tensors, name, strlen(name));
}

void ak_tensor_set_free(ak_tensor_set *set) {
    for (size_t i = 0; i < set->file_count; i++) {
        ak_bytes_release(set->files[i]);
    }
    ak_name_map_free(&set->tensors);
    ak_arena_free(&set->arena);
    *set = (ak_tensor_set){0};
}

int64_t ak_stored_row_size(const ak_stored_tensor *tensor) {
    int64_t columns = tensor->type.dims[tensor->type.rank - 1];
    if (tensor->blocks != NULL) {
        return columns / tensor->blocks->elements * tensor->blocks->bytes;
    }
    return columns * (int64_t)ak_dtype_size(tensor->type.dtype);
}

void ak_stored_row(const ak_stored_tensor *tensor, int64_t row, float *out) {
    int64_t columns = tensor->type.dims[tensor->type.rank - 1];
    const uint8_t *bytes = (const uint8_t *)tensor->data + row * ak_stored_row_size(tensor);
    const ak_block_format *blocks = tensor->blocks;
    if (blocks != NULL) {
        for (int64_t i = 0; i < columns / blocks->elements; i++) {
            blocks->expand(bytes + i * blocks->bytes, out + i * blocks->elements);
        }
    } else if (tensor->type.dtype == ANEKIT_FP32) {
        memcpy(out, bytes, (size_t)columns * sizeof(float));
    } else {
        bool is_half = tensor->type.dtype == ANEKIT_FP16;
        for (int64_t i = 0; i < columns; i++) {
            uint16_t bits = (uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8);
            out[i] = is_half ? ak_fp16_to_float(bits) : ak_bf16_to_float(bits);
        }
    }
}
