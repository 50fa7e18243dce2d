/* The tokenizer whose 256 tokens are the bytes. */
#include "base/checked.h"
#include "llm/tokenizer/byte_level.h"
#include "llm/tokenizer/readers.h"

/* They take the last numbers, since UTF-8 never uses those bytes. */
static const char *const SPECIAL_NAMES[] = {"<|im_start|>", "<|im_end|>", "<|endoftext|>"};

#define FIRST_SPECIAL (UINT8_MAX + 1 - (int32_t)AK_COUNT_OF(SPECIAL_NAMES))

static anekit_status name_byte(anekit_tokenizer *tokenizer, int32_t token) {
    ak_text name = {0};
    ak_append_spelling(&name, (ak_span){&(char){(char)token}, 1});
    anekit_status status = name.status;
    if (status == ANEKIT_OK) {
        status = ak_tokenizer_name(tokenizer, token, ak_span_of_text(&name));
    }
    ak_text_free(&name);
    return status;
}

anekit_status ak_tokenizer_of_bytes(anekit_tokenizer *tokenizer) {
    tokenizer->is_byte_level = true;
    tokenizer->decoding.is_byte_level = true;
    tokenizer->bos = UINT8_MAX;
    tokenizer->eos = UINT8_MAX;
    AK_TRY(ak_tokenizer_reserve(tokenizer, UINT8_MAX + 1));
    for (int32_t token = 0; token < FIRST_SPECIAL; token++) {
        AK_TRY(name_byte(tokenizer, token));
    }
    for (int32_t token = FIRST_SPECIAL; token <= UINT8_MAX; token++) {
        ak_span name = ak_span_of(SPECIAL_NAMES[token - FIRST_SPECIAL]);
        ak_added_token added = {name, token, .is_special = true};
        AK_TRY(ak_tokenizer_add(tokenizer, added, false));
    }
    return ANEKIT_OK;
}
