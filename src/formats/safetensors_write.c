#include "formats/safetensors_write.h"

#include "formats/json_write.h"

ak_safetensors_header ak_safetensors_header_start(json_t *metadata) {
    return (ak_safetensors_header){json_pack("{so}", AK_SAFETENSORS_METADATA, metadata)};
}

void ak_safetensors_header_add(ak_safetensors_header *header, const char *prefix, const char *name,
                               const anekit_type *shape) {
    json_t *dims = json_array();
    for (int axis = 0; axis < shape->rank; axis++) {
        ak_json_push(&dims, json_integer(shape->dims[axis]));
    }
    json_int_t start = header->data_size;
    header->data_size += anekit_type_count(shape) * (int64_t)sizeof(float);
    json_t *key = json_sprintf("%s%s", prefix, name);
    ak_json_set(&header->entries, json_string_value(key),
                json_pack("{ss so s[II]}", "dtype", "F32", "shape", dims, "data_offsets", start,
                          (json_int_t)header->data_size));
    json_decref(key);
}

anekit_status ak_safetensors_begin(const char *path, ak_safetensors_header *header,
                                   ak_file_writer *out_writer) {
    ak_text text = {0};
    anekit_status status = ak_json_append_line(&text, header->entries, JSON_COMPACT);
    json_decref(header->entries);
    header->entries = NULL;
    if (status == ANEKIT_OK) {
        status = ak_file_begin(path, out_writer);
    }
    if (status == ANEKIT_OK) {
        /* Spaces in place of the line break align the elements. */
        static const char spaces[] = "        ";
        size_t size = text.size - 1;
        size_t padding = sizeof(uint64_t) - size % sizeof(uint64_t);
        ak_file_append(out_writer, &(uint64_t){size + padding}, sizeof(uint64_t));
        ak_file_append(out_writer, text.data, size);
        ak_file_append(out_writer, spaces, padding);
    }
    ak_text_free(&text);
    return status;
}
