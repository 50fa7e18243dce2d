#include "formats/blob.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"

#define SENTINEL 0xDEADBEEFU

enum {
    BLOCK_SIZE = 64,
    FORMAT_VERSION = 2
};

typedef struct file_header {
    uint32_t record_count; /* wrong in the files of several producers, and never needed */
    uint32_t version;
    uint8_t reserved[56];
} file_header;

typedef struct record {
    uint32_t sentinel;
    uint32_t type_code;
    uint64_t size;
    uint64_t data_offset;
    uint64_t padding_bits; /* older coremltools leaves garbage from here on */
    uint8_t reserved[32];
} record;

_Static_assert(sizeof(file_header) == BLOCK_SIZE && sizeof(record) == BLOCK_SIZE, "no padding");

typedef struct ak_blob_entry {
    const ak_value *constant;
    uint64_t offset;
    struct ak_blob_entry *next;
} blob_entry;

static const uint32_t type_codes[AK_DTYPE_COUNT] = {
    [ANEKIT_FP16] = 1,   [ANEKIT_FP32] = 2,   [ANEKIT_UINT8] = 3,   [ANEKIT_INT8] = 4,
    [ANEKIT_BF16] = 5,   [ANEKIT_INT16] = 6,  [ANEKIT_UINT16] = 7,  [ANEKIT_INT4] = 8,
    [ANEKIT_UINT1] = 9,  [ANEKIT_UINT2] = 10, [ANEKIT_UINT4] = 11,  [ANEKIT_UINT3] = 12,
    [ANEKIT_UINT6] = 13, [ANEKIT_INT32] = 14, [ANEKIT_UINT32] = 15,
};

bool ak_blob_holds(anekit_dtype dtype) {
    return type_codes[dtype] != 0;
}

static const char *name_of_code(uint32_t code) {
    for (int dtype = 0; dtype < AK_DTYPE_COUNT && code != 0; dtype++) {
        if (type_codes[dtype] == code) {
            return anekit_dtype_name((anekit_dtype)dtype);
        }
    }
    return "an unknown type";
}

static anekit_status check_range(const ak_bytes *file, const char *what, uint64_t offset,
                                 uint64_t size) {
    if (offset > file->size || size > file->size - offset) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the %s at offset %" PRIu64 " (%" PRIu64 " bytes) runs past the end of the "
                       "file (%zu bytes); the file is truncated, or belongs to another model",
                       what, offset, size, file->size);
    }
    return ANEKIT_OK;
}

static anekit_status check_header(const ak_bytes *file) {
    AK_TRY(check_range(file, "header", 0, BLOCK_SIZE));
    file_header header;
    memcpy(&header, file->data, sizeof header);
    bool starts_with_record = header.record_count == SENTINEL;
    if (!starts_with_record && header.version != FORMAT_VERSION) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "not a Core ML weight file: the version at offset 4 is %" PRIu32 ", not %d",
                       header.version, FORMAT_VERSION);
    }
    return ANEKIT_OK;
}

static anekit_status check_record(const record *found, uint64_t offset, const anekit_type *type) {
    if (found->type_code != type_codes[type->dtype] ||
        found->size != (uint64_t)ak_type_bytes(type)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the record at offset %" PRIu64 " holds %" PRIu64 " bytes of %s, but %s "
                       "needs %" PRId64 " bytes of %s",
                       offset, found->size, name_of_code(found->type_code), AK_TYPE_TEXT(type),
                       ak_type_bytes(type), anekit_dtype_name(type->dtype));
    }
    return ANEKIT_OK;
}

anekit_status ak_blob_find(const ak_bytes *file, uint64_t offset, const anekit_type *type,
                           const void **out_data, bool *out_guessed) {
    AK_TRY(check_header(file));
    AK_TRY(check_range(file, "record", offset, BLOCK_SIZE));
    record found;
    memcpy(&found, (const char *)file->data + offset, sizeof found);
    if (found.sentinel != SENTINEL) {
        return ak_fail(
            ANEKIT_INVALID_DATA,
            "no weight record at offset %" PRIu64 ": it starts with 0x%08" PRIX32
            ", not 0xDEADBEEF; an offset must point at a record, not at its data (rule T9)",
            offset, found.sentinel);
    }
    *out_guessed = found.data_offset == 0;
    if (*out_guessed) {
        found.data_offset = offset + BLOCK_SIZE;
    } else {
        AK_TRY(check_record(&found, offset, type));
    }
    AK_TRY(check_range(file, "data", found.data_offset, (uint64_t)ak_type_bytes(type)));
    *out_data = (const char *)file->data + found.data_offset;
    return ANEKIT_OK;
}

char *ak_blob_source_key(ak_arena *arena, const ak_value *constant) {
    const anekit_array *array = &constant->array;
    bool stored = array->data == NULL && constant->blob.path != NULL;
    return ak_arena_format(arena, "%d %" PRId64 " %p %" PRIu64 " %s", (int)array->type.dtype,
                           anekit_type_count(&array->type), array->data,
                           stored ? constant->blob.offset : 0, stored ? constant->blob.path : "");
}

uint64_t ak_blob_layout_size(const ak_blob_layout *layout) {
    const blob_entry *last = layout->last;
    if (last == NULL) {
        return BLOCK_SIZE;
    }
    return last->offset + BLOCK_SIZE + (uint64_t)ak_type_bytes(&last->constant->array.type);
}

anekit_status ak_blob_layout_add(ak_blob_layout *layout, const ak_value *constant,
                                 uint64_t *out_offset) {
    const char *key = ak_blob_source_key(&layout->arena, constant);
    if (key == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    blob_entry *entry = ak_name_map_get(&layout->by_source, key, strlen(key));
    if (entry == NULL) {
        uint64_t size = ak_blob_layout_size(layout);
        if (size > INT64_MAX / 2) {
            return ak_fail(ANEKIT_LIMIT, "the weights are too large for one file");
        }
        entry = ak_arena_alloc(&layout->arena, 1, sizeof *entry);
        if (entry == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        *entry = (blob_entry){constant, (uint64_t)ak_round_up((int64_t)size, BLOCK_SIZE), NULL};
        AK_TRY(ak_name_map_put(&layout->by_source, key, strlen(key), entry));
        *(layout->last == NULL ? &layout->first : &layout->last->next) = entry;
        layout->last = entry;
    }
    *out_offset = entry->offset;
    return ANEKIT_OK;
}

anekit_status ak_blob_layout_check(const ak_blob_layout *layout) {
    for (const blob_entry *entry = layout->first; entry != NULL; entry = entry->next) {
        const ak_value *constant = entry->constant;
        if (constant->array.data == NULL) {
            return ak_fail(ANEKIT_NOT_FOUND, "the weights of '%s' are absent: %s was not loaded",
                           constant->name,
                           constant->blob.path == NULL ? "their file" : constant->blob.path);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_blob_layout_write(const ak_blob_layout *layout, ak_blob_sink *sink,
                                   void *context) {
    static const char zeros[BLOCK_SIZE] = {0};
    file_header header = {(uint32_t)layout->by_source.count, FORMAT_VERSION};
    AK_TRY(ak_blob_layout_check(layout));
    sink(context, &header, sizeof header);
    uint64_t position = sizeof header;
    for (const blob_entry *entry = layout->first; entry != NULL; entry = entry->next) {
        const anekit_array *array = &entry->constant->array;
        int64_t size = ak_type_bytes(&array->type);
        int64_t bits = anekit_type_count(&array->type) * anekit_dtype_bits(array->type.dtype);
        record written = {.sentinel = SENTINEL,
                          .type_code = type_codes[array->type.dtype],
                          .size = (uint64_t)size,
                          .data_offset = entry->offset + BLOCK_SIZE,
                          .padding_bits = (uint64_t)(size * 8 - bits)};
        sink(context, zeros, entry->offset - position);
        sink(context, &written, sizeof written);
        sink(context, array->data, written.size);
        position = written.data_offset + written.size;
    }
    return ANEKIT_OK;
}

static void copy_to_cursor(void *context, const void *data, size_t size) {
    char **cursor = context;
    memcpy(*cursor, data, size);
    *cursor += size;
}

anekit_status ak_blob_layout_copy(const ak_blob_layout *layout, void *destination) {
    char *cursor = destination;
    return ak_blob_layout_write(layout, copy_to_cursor, (void *)&cursor);
}

void ak_blob_layout_free(ak_blob_layout *layout) {
    ak_name_map_free(&layout->by_source);
    ak_arena_free(&layout->arena);
    *layout = (ak_blob_layout){0};
}
