/* llama2.c's tokenizer.bin: an int32 longest size, then for each token an fp32 score, an int32 size
 * and the bytes. The first tokens are unknown, begin and end, and then the 256 bytes. */
#include <stdio.h>

#include "llm/tokenizer/readers.h"

#define HEADER_SIZE sizeof(int32_t)
#define RECORD_HEAD_SIZE (sizeof(float) + sizeof(int32_t))

/* The file has line breaks around the last two, for printing. */
static const char *const SPECIAL_NAMES[] = {"<unk>", "<s>", "</s>"};

enum {
    UNKNOWN,
    BOS,
    EOS,
    FIRST_BYTE,
    FIRST_WORD = FIRST_BYTE + UINT8_MAX + 1
};

typedef struct record {
    float score;
    ak_span name;
} record;

bool ak_is_llama2c_tokenizer(ak_span file) {
    size_t start = HEADER_SIZE + RECORD_HEAD_SIZE;
    return file.size > start && file.data[start - 1] == 0 &&
           ak_span_starts_with(ak_span_part(file, start, file.size),
                               ak_span_of(SPECIAL_NAMES[UNKNOWN]));
}

static anekit_status read_record(ak_span file, size_t *offset, record *out_record) {
    size_t left = file.size - *offset;
    uint32_t size = 0;
    if (left >= RECORD_HEAD_SIZE) {
        memcpy(&out_record->score, file.data + *offset, sizeof(float));
        memcpy(&size, file.data + *offset + sizeof(float), sizeof size);
    }
    if (left < RECORD_HEAD_SIZE + size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the token at byte %zu runs past the end; the file is cut short or damaged",
                       *offset);
    }
    out_record->name = (ak_span){file.data + *offset + RECORD_HEAD_SIZE, size};
    *offset += RECORD_HEAD_SIZE + size;
    return ANEKIT_OK;
}

static anekit_status count_tokens(ak_span file, size_t *out_count) {
    *out_count = 0;
    for (size_t offset = HEADER_SIZE; offset < file.size; (*out_count)++) {
        record unused;
        AK_TRY(read_record(file, &offset, &unused));
    }
    if (*out_count < FIRST_WORD) {
        return ak_fail(
            ANEKIT_INVALID_DATA,
            "there are only %zu tokens, not even one for each byte; the file is cut short",
            *out_count);
    }
    return ANEKIT_OK;
}

static anekit_status name_token(anekit_tokenizer *tokenizer, int32_t token, record entry) {
    if (token < FIRST_BYTE) {
        ak_added_token added = {ak_span_of(SPECIAL_NAMES[token]), token, .is_special = true};
        return ak_tokenizer_add(tokenizer, added, false);
    }
    if (token < FIRST_WORD) {
        /* Early files hold the byte's character in place of its name. */
        char name[sizeof "<0x00>"];
        (void)snprintf(name, sizeof name, "<0x%02X>", (uint8_t)(token - FIRST_BYTE));
        return ak_tokenizer_name(tokenizer, token, ak_span_of(name));
    }
    return ak_tokenizer_name(tokenizer, token, entry.name);
}

static anekit_status add_merges(anekit_tokenizer *tokenizer, int32_t token, record entry) {
    return token < FIRST_WORD ? ANEKIT_OK : ak_tokenizer_merge_into(tokenizer, token, entry.score);
}

static anekit_status visit_tokens(anekit_tokenizer *tokenizer, ak_span file,
                                  anekit_status (*visit)(anekit_tokenizer *, int32_t, record)) {
    size_t offset = HEADER_SIZE;
    for (size_t token = 0; token < tokenizer->size; token++) {
        record entry = {0};
        AK_TRY(read_record(file, &offset, &entry));
        AK_TRY(visit(tokenizer, (int32_t)token, entry));
    }
    return ANEKIT_OK;
}

static anekit_status read_tokens(anekit_tokenizer *tokenizer, ak_span file) {
    size_t count = 0;
    AK_TRY(count_tokens(file, &count));
    AK_TRY(ak_tokenizer_reserve(tokenizer, count));
    AK_TRY(visit_tokens(tokenizer, file, name_token));
    return visit_tokens(tokenizer, file, add_merges);
}

anekit_status ak_tokenizer_read_llama2c(anekit_tokenizer *tokenizer, const char *path,
                                        ak_span file) {
    AK_TRY(ak_with_context(read_tokens(tokenizer, file), "%s", path));
    tokenizer->unknown = UNKNOWN;
    tokenizer->bos = BOS;
    tokenizer->eos = EOS;
    tokenizer->has_byte_fallback = true;
    tokenizer->decoding =
        (ak_decoding){.has_byte_names = true, .first_space = AK_FIRST_SPACE_DROPPED};
    AK_TRY(ak_token_list_add(&tokenizer->before, BOS));
    return ak_text_steps_add(&tokenizer->normalizer,
                             (ak_text_step){AK_TEXT_PREFIX, ak_span_of(" ")});
}
