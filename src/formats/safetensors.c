#include "formats/safetensors.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "formats/bundle.h"
#include "formats/json.h"

#define LENGTH_SIZE 8
#define LONGEST_HEADER 100000000

static bool read_dtype(const json_t *entry, anekit_dtype *out_dtype) {
    static const char *const names[] = {
        [ANEKIT_FP32] = "F32", [ANEKIT_FP16] = "F16", [ANEKIT_BF16] = "BF16"};
    const char *name = json_string_value(json_object_get(entry, "dtype"));
    for (anekit_dtype dtype = 0; name != NULL && dtype <= ANEKIT_BF16; dtype++) {
        if (strcmp(name, names[dtype]) == 0) {
            *out_dtype = dtype;
            return true;
        }
    }
    return false;
}

/* -1 unless it is a whole number that is not negative. */
static int64_t size_at(const json_t *array, size_t index) {
    const json_t *item = json_array_get(array, index);
    return json_is_integer(item) && json_integer_value(item) >= 0 ? json_integer_value(item) : -1;
}

static anekit_status read_tensor(const json_t *entry, size_t data_start, ak_stored_tensor *tensor) {
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t begin = size_at(offsets, 0);
    int64_t end = size_at(offsets, 1);
    if (!json_is_array(shape) || json_array_size(shape) > ANEKIT_MAX_RANK || begin < 0 ||
        end < begin) {
        return ak_fail(ANEKIT_INVALID_DATA, "its \"shape\" or \"data_offsets\" is malformed");
    }
    if ((uint64_t)end > tensor->owner->size - data_start) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "it ends at byte %" PRIu64 ", but the file has %zu; the file is cut",
                       (uint64_t)end + data_start, tensor->owner->size);
    }
    tensor->type.rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->type.rank; axis++) {
        tensor->type.dims[axis] = size_at(shape, (size_t)axis);
    }
    if (!read_dtype(entry, &tensor->type.dtype)) {
        return ANEKIT_OK;
    }
    if (ak_type_bytes(&tensor->type) != end - begin) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s does not take %" PRId64 " bytes",
                       AK_TYPE_TEXT(&tensor->type), end - begin);
    }
    tensor->data = (const char *)tensor->owner->data + data_start + begin;
    return ANEKIT_OK;
}

static anekit_status read_tensors(ak_tensor_set *set, ak_bytes *file, json_t *header,
                                  size_t data_start) {
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, AK_SAFETENSORS_METADATA) == 0) {
            continue;
        }
        ak_stored_tensor tensor = {.owner = file};
        anekit_status status = read_tensor(entry, data_start, &tensor);
        if (status == ANEKIT_OK) {
            status = ak_tensor_set_add(set, name, strlen(name), &tensor);
        }
        AK_TRY(ak_with_context(status, "tensor '%s'", name));
    }
    return ANEKIT_OK;
}

static anekit_status read_file(ak_tensor_set *set, ak_bytes *file, json_t **out_metadata) {
    uint64_t length = UINT64_MAX;
    if (file->size >= LENGTH_SIZE) {
        memcpy(&length, file->data, LENGTH_SIZE);
    }
    if (length > LONGEST_HEADER || length > file->size - LENGTH_SIZE) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "byte 0: the header does not fit; the file is cut, or is not safetensors");
    }
    json_error_t error;
    json_t *header = NULL;
    anekit_status status =
        ak_json_parse((const char *)file->data + LENGTH_SIZE, length, 0, &header, &error);
    if (status == ANEKIT_INVALID_DATA) {
        return ak_fail(status, "byte %d: the header is not valid JSON: %s",
                       LENGTH_SIZE + error.position, error.text);
    }
    AK_TRY(status);
    status = read_tensors(set, file, header, LENGTH_SIZE + length);
    if (status == ANEKIT_OK && out_metadata != NULL) {
        *out_metadata = json_incref(json_object_get(header, AK_SAFETENSORS_METADATA));
    }
    json_decref(header);
    return status;
}

anekit_status ak_safetensors_open_with_metadata(ak_tensor_set *set, const char *path,
                                                json_t **out_metadata) {
    ak_bytes *file = NULL;
    AK_TRY(ak_tensor_set_map(set, path, &file));
    return ak_with_context(read_file(set, file, out_metadata), "%s", path);
}

anekit_status ak_safetensors_open(ak_tensor_set *set, const char *path) {
    return ak_safetensors_open_with_metadata(set, path, NULL);
}

static anekit_status open_shard(ak_tensor_set *set, const char *folder, const char *written,
                                ak_name_map *opened) {
    if (written == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "\"weight_map\" must map tensors to file names");
    }
    if (ak_name_map_get(opened, written, strlen(written)) != NULL) {
        return ANEKIT_OK;
    }
    const char *name = NULL;
    AK_TRY(ak_name_map_put(opened, written, strlen(written), set));
    AK_TRY(ak_confine_path(&set->arena, written, 0, &name));
    const char *path = ak_path_join(&set->arena, folder, name);
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (!ak_path_exists(path)) {
        return ak_fail(ANEKIT_NOT_FOUND, "the shard %s is missing; download it again", name);
    }
    return ak_safetensors_open(set, path);
}

static anekit_status open_shards(ak_tensor_set *set, const char *folder, const char *index_path) {
    json_t *index = NULL;
    AK_TRY(ak_json_load(index_path, &index));
    json_t *files = json_object_get(index, "weight_map");
    ak_name_map opened = {0};
    anekit_status status = ANEKIT_OK;
    if (json_object_size(files) == 0) {
        status = ak_fail(ANEKIT_INVALID_DATA, "there is no \"weight_map\"");
    }
    for (void *at = json_object_iter(files); at != NULL && status == ANEKIT_OK;
         at = json_object_iter_next(files, at)) {
        status = open_shard(set, folder, json_string_value(json_object_iter_value(at)), &opened);
    }
    ak_name_map_free(&opened);
    json_decref(index);
    return ak_with_context(status, "%s", index_path);
}

anekit_status ak_safetensors_open_folder(ak_tensor_set *set, const char *folder) {
    const char *whole = ak_path_join(&set->arena, folder, "model.safetensors");
    const char *index = ak_path_join(&set->arena, folder, "model.safetensors.index.json");
    if (whole == NULL || index == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (ak_path_exists(whole)) {
        return ak_safetensors_open(set, whole);
    }
    if (ak_path_exists(index)) {
        return open_shards(set, folder, index);
    }
    return ak_fail(ANEKIT_NOT_FOUND,
                   "%s has neither model.safetensors nor model.safetensors.index.json; weights in "
                   "PyTorch's own format must be saved again as safetensors",
                   folder);
}
