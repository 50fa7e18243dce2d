/* llama2.c's fp32 checkpoints: the legacy one, which has no magic number, and version 1. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "llm/checkpoint.h"

#define MAGIC 0x616b3432
#define VERSIONED_HEADER 256
#define TIED_FLAG_OFFSET 36
#define BOS_TOKEN 1
#define EOS_TOKEN 2

enum {
    WIDTH,
    HIDDEN,
    LAYERS,
    HEADS,
    KV_HEADS,
    VOCABULARY,
    CONTEXT,
    SIZE_COUNT
};

/* The legacy format has two unused rotary tables where AK_POSITIONS stands. */
static const ak_llm_part legacy_order[] = {
    AK_EMBEDDING,     AK_ATTENTION_NORM, AK_QUERY, AK_KEY,  AK_VALUE,
    AK_ATTENTION_OUT, AK_FFN_NORM,       AK_GATE,  AK_DOWN, AK_UP,
    AK_FINAL_NORM,    AK_POSITIONS,      AK_HEAD};
static const ak_llm_part versioned_order[] = {
    AK_ATTENTION_NORM, AK_FFN_NORM,      AK_FINAL_NORM, AK_EMBEDDING, AK_QUERY, AK_KEY,
    AK_VALUE,          AK_ATTENTION_OUT, AK_GATE,       AK_DOWN,      AK_UP,    AK_HEAD};

static int32_t integer_at(const ak_bytes *file, size_t index) {
    int32_t value = 0;
    if ((index + 1) * sizeof value <= file->size) {
        memcpy(&value, (const char *)file->data + index * sizeof value, sizeof value);
    }
    return value;
}

/* Returns the size that the file must have, or -1 for an absurd one. */
static int64_t place_parts(ak_checkpoint *checkpoint, ak_bytes *file, bool is_legacy,
                           bool is_tied) {
    const ak_llm_config *config = &checkpoint->config;
    const ak_llm_part *order = is_legacy ? legacy_order : versioned_order;
    size_t count = is_legacy ? AK_COUNT_OF(legacy_order) : AK_COUNT_OF(versioned_order);
    int64_t offset = is_legacy ? SIZE_COUNT * sizeof(int32_t) : VERSIONED_HEADER;
    for (size_t i = 0; i < count - is_tied; i++) {
        anekit_type shape = ak_part_shape(config, order[i]);
        shape.dims[1] = order[i] == AK_POSITIONS ? config->head_size : shape.dims[1];
        for (int64_t layer = 0; layer < (order[i] >= AK_ATTENTION_NORM ? config->layers : 1);
             layer++) {
            ak_stored_tensor *tensor = &ak_checkpoint_part(checkpoint, layer, order[i])->weight;
            const char *data = (const char *)file->data + ak_min(offset, (int64_t)file->size);
            *tensor = (ak_stored_tensor){shape, NULL, data, file};
            if (ak_type_bytes(&shape) < 0 ||
                !ak_checked_add(offset, ak_type_bytes(&shape), &offset)) {
                return -1;
            }
        }
    }
    return offset;
}

anekit_status ak_read_llama2c(ak_bytes *file, ak_checkpoint *checkpoint) {
    bool is_legacy = integer_at(file, 0) != MAGIC;
    if (!is_legacy && integer_at(file, 1) != 1) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "version %d of llama2.c's format is not supported; export version 0 or 1",
                       integer_at(file, 1));
    }
    int64_t sizes[SIZE_COUNT];
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        sizes[i] = integer_at(file, i + (is_legacy ? 0 : 2));
    }
    ak_llm_config *config = &checkpoint->config;
    *config = (ak_llm_config){.vocabulary = llabs(sizes[VOCABULARY]),
                              .width = sizes[WIDTH],
                              .hidden = sizes[HIDDEN],
                              .layers = sizes[LAYERS],
                              .heads = sizes[HEADS],
                              .kv_heads = sizes[KV_HEADS],
                              .head_size = sizes[WIDTH] / ak_max(sizes[HEADS], 1),
                              .context = sizes[CONTEXT],
                              .epsilon = 1e-5,
                              .rope = {.pairs_neighbours = true, .base = 10000},
                              /* Its stories are set apart by the token that begins one. */
                              .stop_tokens = {BOS_TOKEN, EOS_TOKEN},
                              .stop_token_count = 2};
    AK_TRY(ak_llm_family_find("llama", &config->family));
    AK_TRY(ak_with_context(ak_checkpoint_start(checkpoint),
                           "it is neither GGUF nor a llama2.c checkpoint"));
    bool is_tied =
        is_legacy ? sizes[VOCABULARY] > 0 : (integer_at(file, TIED_FLAG_OFFSET / 4) & 0xff) != 0;
    int64_t size = place_parts(checkpoint, file, is_legacy, is_tied);
    if (size != (int64_t)file->size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "a llama2.c checkpoint with this header has %" PRId64
                       " bytes, but the file has %zu; it is cut, or of another format",
                       size, file->size);
    }
    if (is_tied) {
        *ak_checkpoint_part(checkpoint, 0, AK_HEAD) =
            *ak_checkpoint_part(checkpoint, 0, AK_EMBEDDING);
    }
    return ANEKIT_OK;
}
