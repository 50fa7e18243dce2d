/* Token files: bare integers, llm.c's with their header, and .npy. They stay mapped. */
#include <inttypes.h>
#include <string.h>

#include "anekit/npy.h"
#include "base/checked.h"
#include "formats/npy_format.h"
#include "train/data/data_file.h"

#define LLMC_HEADER_SIZE 1024
#define SAMPLE_PAIRS 256

typedef struct llmc_kind {
    int32_t magic;
    int32_t version;
    anekit_dtype dtype;
} llmc_kind;

static const llmc_kind LLMC_KINDS[] = {{20240520, 1, ANEKIT_UINT16}, {20240801, 7, ANEKIT_UINT32}};

static bool is_npy(const ak_bytes *file) {
    return file->size >= AK_NPY_MAGIC_SIZE &&
           memcmp(file->data, AK_NPY_MAGIC, AK_NPY_MAGIC_SIZE) == 0;
}

static const llmc_kind *find_llmc_kind(const ak_bytes *file) {
    for (size_t i = 0; file->size >= sizeof(int32_t) && i < AK_COUNT_OF(LLMC_KINDS); i++) {
        if (memcmp(file->data, &LLMC_KINDS[i].magic, sizeof(int32_t)) == 0) {
            return &LLMC_KINDS[i];
        }
    }
    return NULL;
}

bool ak_has_token_header(const ak_bytes *file) {
    return is_npy(file) || find_llmc_kind(file) != NULL;
}

static anekit_status view_npy(ak_data_file *file, anekit_array *out_view) {
    AK_TRY(ak_npy_view(file->file, out_view));
    if (!ak_dtype_is_integer(out_view->type.dtype)) {
        return ak_fail(ANEKIT_INVALID_DATA, "token ids are integers, but this array is %s",
                       anekit_dtype_name(out_view->type.dtype));
    }
    if (out_view->data == NULL) {
        AK_TRY(anekit_npy_load(file->path, &file->loaded));
        *out_view = file->loaded;
    }
    return ANEKIT_OK;
}

static anekit_status view_llmc(const ak_bytes *file, const llmc_kind *kind,
                               anekit_array *out_view) {
    struct {
        int32_t magic;
        int32_t version;
        uint32_t count;
    } header;
    if (file->size < LLMC_HEADER_SIZE) {
        return ak_fail(ANEKIT_INVALID_DATA, "the file ends within llm.c's header");
    }
    memcpy(&header, file->data, sizeof header);
    if (header.version != kind->version) {
        return ak_fail(ANEKIT_UNSUPPORTED, "version %d of llm.c's token file is not supported",
                       header.version);
    }
    size_t size = file->size - LLMC_HEADER_SIZE;
    if (size != header.count * ak_dtype_size(kind->dtype)) {
        return ak_fail(
            ANEKIT_INVALID_DATA,
            "the header counts %u tokens of %s, but %zu bytes follow; the file is cut or "
            "damaged",
            header.count, anekit_dtype_name(kind->dtype), size);
    }
    *out_view =
        (anekit_array){{kind->dtype, 1, {header.count}}, (char *)file->data + LLMC_HEADER_SIZE};
    return ANEKIT_OK;
}

/* Read as uint16, every other token of a uint32 file is next to nothing. */
static bool looks_wider(const ak_bytes *file) {
    uint32_t sample[SAMPLE_PAIRS];
    if (file->size < sizeof sample || file->size % sizeof(uint32_t) != 0) {
        return false;
    }
    memcpy(sample, file->data, sizeof sample);
    uint32_t bits = 0;
    for (size_t i = 0; i < SAMPLE_PAIRS; i++) {
        bits |= sample[i];
    }
    return bits >> 16 < 4 && (bits & UINT16_MAX) >= 16;
}

static anekit_status view_bare(const ak_data_file *file, anekit_array *out_view) {
    anekit_dtype dtype = file->format == AK_DATA_TOKENS32 ? ANEKIT_UINT32 : ANEKIT_UINT16;
    size_t size = file->file->size;
    if (size % ak_dtype_size(dtype) != 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%zu bytes are not a whole number of %s tokens; the file is cut, or needs "
                       "another --data-format",
                       size, anekit_dtype_name(dtype));
    }
    if (!file->is_format_given && looks_wider(file->file)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the tokens look wider than uint16; say --data-format tokens32 for uint32, "
                       "or --data-format tokens if they are not");
    }
    *out_view =
        (anekit_array){{dtype, 1, {(int64_t)(size / ak_dtype_size(dtype))}}, file->file->data};
    return ANEKIT_OK;
}

static inline uint64_t bits_at(const char *data, size_t size, int64_t index) {
    uint64_t bits = 0;
    memcpy(&bits, data + (size_t)index * size, size);
    return bits;
}

static inline int64_t find_above(const ak_tokens *tokens, size_t size, uint64_t highest) {
    int64_t index = 0;
    while (index < tokens->count && bits_at(tokens->data, size, index) <= highest) {
        index++;
    }
    return index;
}

static anekit_status check_range(const ak_tokens *tokens, anekit_dtype dtype, int64_t vocabulary) {
    /* The bits of a negative number lie above this too. */
    uint64_t highest = (uint64_t)ak_min(vocabulary - 1, ak_dtype_max(dtype));
    /* A constant size makes the scan of the usual file several times faster. */
    int64_t index = tokens->size == sizeof(uint16_t) ? find_above(tokens, sizeof(uint16_t), highest)
                                                     : find_above(tokens, tokens->size, highest);
    if (index == tokens->count) {
        return ANEKIT_OK;
    }
    uint64_t bits = bits_at(tokens->data, tokens->size, index);
    return ak_fail(ANEKIT_INVALID_DATA,
                   "the token id %.0f, at index %" PRId64
                   ", is beyond the model's vocabulary of %" PRId64
                   "; use the model and the tokenizer that these tokens were made for",
                   anekit_array_get(&(anekit_array){{dtype}, &bits}, 0), index, vocabulary);
}

anekit_status ak_read_token_file(ak_data_file *file, int64_t vocabulary) {
    anekit_array view;
    const llmc_kind *kind = find_llmc_kind(file->file);
    if (is_npy(file->file)) {
        AK_TRY(view_npy(file, &view));
    } else {
        AK_TRY(kind != NULL ? view_llmc(file->file, kind, &view) : view_bare(file, &view));
    }
    file->tokens =
        (ak_tokens){view.data, ak_dtype_size(view.type.dtype), anekit_type_count(&view.type)};
    return check_range(&file->tokens, view.type.dtype, vocabulary);
}
