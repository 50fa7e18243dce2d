#include "formats/gguf.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"

enum {
    VALUE_STRING = 8,
    VALUE_ARRAY = 9,
    TENSOR_F32 = 0,
    TENSOR_F16 = 1,
    TENSOR_BF16 = 30
};

#define DEFAULT_ALIGNMENT 32
#define MOST_AXES 4
#define LEAST_TENSOR_RECORD 24
#define LONGEST_NAME_SHOWN 200

typedef struct reader {
    ak_gguf *gguf;
    ak_bytes *file;
    size_t at;
} reader;

static anekit_status take(reader *in, uint64_t count, size_t size, const void **out_data) {
    if (count > (in->file->size - in->at) / size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "byte %zu: the file ends too soon; it is cut or corrupt", in->at);
    }
    *out_data = (const char *)in->file->data + in->at;
    in->at += count * size;
    return ANEKIT_OK;
}

static anekit_status take_integer(reader *in, size_t size, uint64_t *out_value) {
    const void *data = NULL;
    *out_value = 0;
    AK_TRY(take(in, 1, size, &data));
    memcpy(out_value, data, size);
    return ANEKIT_OK;
}

static anekit_status take_string(reader *in, ak_gguf_string *out_string) {
    uint64_t length = 0;
    const void *text = NULL;
    AK_TRY(take_integer(in, 8, &length));
    AK_TRY(take(in, length, 1, &text));
    *out_string = (ak_gguf_string){text, length};
    return ANEKIT_OK;
}

static anekit_status with_name(anekit_status status, const char *kind, ak_gguf_string name) {
    return ak_with_context(status, "%s '%.*s'", kind,
                           (int)ak_min((int64_t)name.length, LONGEST_NAME_SHOWN), name.text);
}

/* Refuses a count that the rest of the file cannot hold, before anything is allocated for it. */
static anekit_status check_count(reader in, uint64_t count, size_t least_size) {
    const void *data = NULL;
    return take(&in, count, least_size, &data);
}

static anekit_status take_strings(reader *in, bool is_array, ak_gguf_value *value) {
    AK_TRY(check_count(*in, value->count, 8));
    ak_arena *arena = &in->gguf->set.arena;
    ak_gguf_string *strings = ak_arena_alloc(arena, value->count, sizeof *strings);
    if (strings == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < value->count; i++) {
        AK_TRY(take_string(in, &strings[i]));
    }
    value->strings = strings;
    if (!is_array) {
        /* ak_gguf_text hands out this copy, which ends in a zero byte. */
        value->numbers = ak_arena_string(arena, strings[0].text, strings[0].length);
        return value->numbers != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    }
    return ANEKIT_OK;
}

static anekit_status take_value(reader *in, ak_gguf_value *value) {
    static const anekit_dtype dtypes[] = {ANEKIT_UINT8,  ANEKIT_INT8,   ANEKIT_UINT16, ANEKIT_INT16,
                                          ANEKIT_UINT32, ANEKIT_INT32,  ANEKIT_FP32,   ANEKIT_BOOL,
                                          ANEKIT_STRING, ANEKIT_STRING, ANEKIT_UINT64, ANEKIT_INT64,
                                          ANEKIT_FP64};
    uint64_t kind = 0;
    uint64_t count = 1;
    AK_TRY(take_integer(in, 4, &kind));
    bool is_array = kind == VALUE_ARRAY;
    if (is_array) {
        AK_TRY(take_integer(in, 4, &kind));
        AK_TRY(take_integer(in, 8, &count));
    }
    if (kind >= AK_COUNT_OF(dtypes) || kind == VALUE_ARRAY) {
        return ak_fail(ANEKIT_INVALID_DATA, "byte %zu: value type %" PRIu64 " cannot be read here",
                       in->at, kind);
    }
    *value = (ak_gguf_value){dtypes[kind], count};
    if (kind == VALUE_STRING) {
        return take_strings(in, is_array, value);
    }
    return take(in, count, ak_dtype_size(value->dtype), &value->numbers);
}

static anekit_status take_entry(reader *in) {
    ak_gguf_string key;
    AK_TRY(take_string(in, &key));
    ak_gguf_value *value = ak_arena_alloc(&in->gguf->set.arena, 1, sizeof *value);
    if (value == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(with_name(take_value(in, value), "key", key));
    return ak_name_map_put(&in->gguf->metadata, key.text, key.length, value);
}

typedef struct tensor_record {
    ak_gguf_string name;
    anekit_type type;
    uint64_t kind;
    uint64_t offset;
} tensor_record;

static anekit_status take_record(reader *in, tensor_record *record) {
    uint64_t rank = 0;
    AK_TRY(take_string(in, &record->name));
    AK_TRY(take_integer(in, 4, &rank));
    if (rank == 0 || rank > MOST_AXES) {
        return ak_fail(ANEKIT_INVALID_DATA, "byte %zu: a tensor has %" PRIu64 " axes", in->at,
                       rank);
    }
    record->type = (anekit_type){ANEKIT_FP32, (int)rank};
    /* The file lists the innermost axis first. */
    for (int axis = (int)rank - 1; axis >= 0; axis--) {
        uint64_t size = 0;
        AK_TRY(take_integer(in, 8, &size));
        record->type.dims[axis] = size < INT64_MAX ? (int64_t)size : INT64_MAX;
    }
    AK_TRY(take_integer(in, 4, &record->kind));
    return take_integer(in, 8, &record->offset);
}

static anekit_status refuse_type(uint64_t kind) {
    static const char *const names[] = {
        [10] = "Q2_K",  [11] = "Q3_K",   [16] = "IQ2_XXS", [17] = "IQ2_XS", [18] = "IQ3_XXS",
        [19] = "IQ1_S", [20] = "IQ4_NL", [21] = "IQ3_S",   [22] = "IQ2_S",  [23] = "IQ4_XS",
        [29] = "IQ1_M", [34] = "TQ1_0",  [35] = "TQ2_0",   [39] = "MXFP4",
    };
    bool is_known = kind < AK_COUNT_OF(names) && names[kind] != NULL;
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "GGUF type %" PRIu64 " (%s) is not supported; use F32, F16, BF16, Q8_0, Q6_K, "
                   "Q5_K, Q5_1, Q5_0, Q4_K, Q4_1 or Q4_0",
                   kind, is_known ? names[kind] : "unknown");
}

static anekit_status add_tensor(reader in, const tensor_record *record) {
    ak_stored_tensor tensor = {record->type, .owner = in.file};
    AK_TRY(ak_type_validate(&tensor.type));
    int64_t columns = tensor.type.dims[tensor.type.rank - 1];
    if (record->kind == TENSOR_F16 || record->kind == TENSOR_BF16) {
        tensor.type.dtype = record->kind == TENSOR_F16 ? ANEKIT_FP16 : ANEKIT_BF16;
    } else if (record->kind != TENSOR_F32) {
        tensor.blocks = ak_block_format_of((uint32_t)record->kind);
        if (tensor.blocks == NULL) {
            return refuse_type(record->kind);
        }
        if (columns % tensor.blocks->elements != 0) {
            return ak_fail(ANEKIT_INVALID_DATA, "its rows are not whole blocks");
        }
    }
    int64_t rows = columns > 0 ? anekit_type_count(&tensor.type) / columns : 0;
    AK_TRY(take(&in, record->offset, 1, &tensor.data));
    AK_TRY(take(&in, (uint64_t)(rows * ak_stored_row_size(&tensor)), 1, &tensor.data));
    return ak_tensor_set_add(&in.gguf->set, record->name.text, record->name.length, &tensor);
}

static anekit_status take_tensors(reader *in, uint64_t count) {
    AK_TRY(check_count(*in, count, LEAST_TENSOR_RECORD));
    reader data = *in;
    tensor_record record;
    for (uint64_t i = 0; i < count; i++) {
        AK_TRY(take_record(&data, &record));
    }
    double alignment = ak_gguf_number(in->gguf, "general.alignment", DEFAULT_ALIGNMENT);
    if (!(alignment >= 1 && alignment <= 1 << 20)) {
        return ak_fail(ANEKIT_INVALID_DATA, "general.alignment is %g", alignment);
    }
    data.at =
        (size_t)ak_min(ak_round_up((int64_t)data.at, (int64_t)alignment), (int64_t)in->file->size);
    for (uint64_t i = 0; i < count; i++) {
        AK_TRY(take_record(in, &record));
        AK_TRY(with_name(add_tensor(data, &record), "tensor", record.name));
    }
    return ANEKIT_OK;
}

static anekit_status take_file(reader *in) {
    if (!ak_is_gguf(in->file)) {
        return ak_fail(ANEKIT_INVALID_DATA, "it does not start with GGUF");
    }
    uint64_t version = 0;
    uint64_t tensor_count = 0;
    uint64_t entry_count = 0;
    in->at = 4;
    AK_TRY(take_integer(in, 4, &version));
    if (version != 2 && version != 3) {
        return ak_fail(
            ANEKIT_UNSUPPORTED,
            "GGUF version %" PRIu64 " is not supported; use little-endian version 2 or 3", version);
    }
    AK_TRY(take_integer(in, 8, &tensor_count));
    AK_TRY(take_integer(in, 8, &entry_count));
    for (uint64_t i = 0; i < entry_count; i++) {
        AK_TRY(take_entry(in));
    }
    return take_tensors(in, tensor_count);
}

bool ak_is_gguf(const ak_bytes *file) {
    return file->size >= 4 && memcmp(file->data, "GGUF", 4) == 0;
}

anekit_status ak_gguf_open(ak_gguf *gguf, const char *path) {
    reader in = {gguf};
    AK_TRY(ak_tensor_set_map(&gguf->set, path, &in.file));
    return ak_with_context(take_file(&in), "%s", path);
}

void ak_gguf_close(ak_gguf *gguf) {
    ak_name_map_free(&gguf->metadata);
    ak_tensor_set_free(&gguf->set);
}

const ak_gguf_value *ak_gguf_get(const ak_gguf *gguf, const char *key) {
    return ak_name_map_get(&gguf->metadata, key, strlen(key));
}

double ak_gguf_element(const ak_gguf_value *value, size_t index) {
    if (value->dtype == ANEKIT_STRING) {
        return 0;
    }
    size_t size = ak_dtype_size(value->dtype);
    _Alignas(8) unsigned char aligned[8];
    memcpy(aligned, (const char *)value->numbers + index * size, size);
    return anekit_array_get(&(anekit_array){{value->dtype}, aligned}, 0);
}

double ak_gguf_number(const ak_gguf *gguf, const char *key, double fallback) {
    const ak_gguf_value *value = ak_gguf_get(gguf, key);
    bool is_number = value != NULL && value->dtype != ANEKIT_STRING && value->count == 1;
    return is_number ? ak_gguf_element(value, 0) : fallback;
}

const char *ak_gguf_text(const ak_gguf *gguf, const char *key, const char *fallback) {
    const ak_gguf_value *value = ak_gguf_get(gguf, key);
    bool is_text = value != NULL && value->dtype == ANEKIT_STRING && value->numbers != NULL;
    return is_text ? value->numbers : fallback;
}
