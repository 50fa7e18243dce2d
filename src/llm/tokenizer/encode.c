/* Text to tokens. */
#include "base/memory.h"
#include "llm/tokenizer/byte_level.h"
#include "llm/tokenizer/tokenizer.h"

typedef struct encoder {
    const anekit_tokenizer *tokenizer;
    unsigned flags;
    ak_text_run normalizer;
    ak_text_run pre_tokenizer;
    ak_merger merger;
    ak_text spelling;
    ak_token_list symbols; /* of the present word */
    bool owes_unknown;     /* an unknown symbol waits to see whether more follow */
    ak_token_list tokens;
} encoder;

static anekit_status settle_unknown(encoder *state) {
    if (!state->owes_unknown) {
        return ANEKIT_OK;
    }
    state->owes_unknown = false;
    return ak_token_list_add(&state->symbols, state->tokenizer->unknown);
}

/* -1 is an unknown symbol. A vocabulary with no token for those drops them. */
static anekit_status add_symbol(encoder *state, int32_t token) {
    if (token >= 0 || !state->tokenizer->fuses_unknown) {
        AK_TRY(settle_unknown(state));
    }
    if (token >= 0) {
        return ak_token_list_add(&state->symbols, token);
    }
    state->owes_unknown = state->tokenizer->unknown >= 0;
    return ANEKIT_OK;
}

static anekit_status add_bytes(encoder *state, ak_span bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        AK_TRY(add_symbol(state, state->tokenizer->byte_tokens[(uint8_t)bytes.data[i]]));
    }
    return ANEKIT_OK;
}

static bool can_fall_back(const anekit_tokenizer *tokenizer, ak_span bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        if (tokenizer->byte_tokens[(uint8_t)bytes.data[i]] < 0) {
            return false;
        }
    }
    return tokenizer->has_byte_fallback;
}

static anekit_status add_characters(encoder *state, ak_span word) {
    for (size_t offset = 0; offset < word.size;) {
        ak_span character = {word.data + offset, ak_character_at(word, offset).size};
        int32_t token = ak_tokenizer_lookup(state->tokenizer, character);
        if (token < 0 && can_fall_back(state->tokenizer, character)) {
            AK_TRY(add_bytes(state, character));
        } else {
            AK_TRY(add_symbol(state, token));
        }
        offset += character.size;
    }
    return ANEKIT_OK;
}

static int32_t find_whole_word(encoder *state, ak_span word) {
    if (!state->tokenizer->takes_whole_words || word.size > AK_MAX_TOKEN_SIZE) {
        return -1;
    }
    if (state->tokenizer->is_byte_level) {
        state->spelling.size = 0;
        ak_append_spelling(&state->spelling, word);
        word = ak_span_of_text(&state->spelling);
    }
    return ak_tokenizer_lookup(state->tokenizer, word);
}

static anekit_status encode_word(void *context, ak_span word, bool is_first) {
    (void)is_first;
    encoder *state = context;
    int32_t whole = find_whole_word(state, word);
    AK_TRY(state->spelling.status);
    if (whole >= 0) {
        return ak_token_list_add(&state->tokens, whole);
    }
    state->symbols.count = 0;
    AK_TRY(ak_reserve(&state->symbols.items, &state->symbols.capacity, word.size, sizeof(int32_t)));
    AK_TRY(state->tokenizer->is_byte_level ? add_bytes(state, word) : add_characters(state, word));
    AK_TRY(settle_unknown(state));
    return ak_merge_word(&state->tokenizer->merges, &state->merger, &state->symbols,
                         &state->tokens);
}

/* Takes a set's tokens out of a text, and passes what lies between them on to `rest`. */
static anekit_status encode_around_added(encoder *state, const ak_added_set *set, ak_span text,
                                         bool is_first, ak_text_run *rest) {
    ak_added_scan scan = {set, text, (state->flags & ANEKIT_ENCODE_LITERAL) != 0};
    while (true) {
        ak_span plain;
        int32_t token = ak_added_next(&scan, &plain);
        AK_TRY(ak_text_run_feed(rest, plain, is_first && plain.data == text.data));
        if (token < 0) {
            return ANEKIT_OK;
        }
        AK_TRY(ak_token_list_add(&state->tokens, token));
    }
}

static anekit_status encode_normalized(void *context, ak_span text, bool is_first) {
    encoder *state = context;
    return encode_around_added(state, &state->tokenizer->added_normalized, text, is_first,
                               &state->pre_tokenizer);
}

static anekit_status add_frame(encoder *state, const ak_token_list *frame) {
    if ((state->flags & ANEKIT_ENCODE_BARE) == 0) {
        for (size_t i = 0; i < frame->count; i++) {
            AK_TRY(ak_token_list_add(&state->tokens, frame->items[i]));
        }
    }
    return ANEKIT_OK;
}

static anekit_status encode(encoder *state, ak_span text, anekit_array *out_tokens) {
    const anekit_tokenizer *tokenizer = state->tokenizer;
    AK_TRY(add_frame(state, &tokenizer->before));
    AK_TRY(encode_around_added(state, &tokenizer->added_raw, text, true, &state->normalizer));
    AK_TRY(add_frame(state, &tokenizer->after));
    return ak_vector_copy(ANEKIT_INT32, state->tokens.items, state->tokens.count, out_tokens);
}

static anekit_status check_text(ak_span text) {
    if (text.size > AK_MAX_TEXT_SIZE) {
        return ak_fail(ANEKIT_LIMIT, "the text is larger than 1 GiB; encode it in parts");
    }
    size_t valid = ak_utf8_valid_size(text);
    if (valid == text.size) {
        return ANEKIT_OK;
    }
    size_t line = 1;
    for (size_t i = 0; i < valid; i++) {
        line += text.data[i] == '\n';
    }
    return ak_fail(ANEKIT_INVALID_DATA,
                   "the text is not UTF-8: byte 0x%02X at offset %zu, on line %zu; convert it, for "
                   "example with iconv",
                   (uint8_t)text.data[valid], valid, line);
}

anekit_status anekit_tokenizer_encode(const anekit_tokenizer *tokenizer, const char *text,
                                      size_t size, unsigned flags, anekit_array *out_tokens) {
    if (out_tokens != NULL) {
        *out_tokens = (anekit_array){0};
    }
    if (tokenizer == NULL || out_tokens == NULL || (text == NULL && size > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_tokenizer_encode was given a null pointer");
    }
    if ((flags & ~(unsigned)(ANEKIT_ENCODE_BARE | ANEKIT_ENCODE_LITERAL)) != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "0x%x is not a set of encoding flags", flags);
    }
    ak_span whole = {size > 0 ? text : "", size};
    AK_TRY(check_text(whole));
    ak_searcher *searcher = NULL;
    AK_TRY(ak_searcher_create(&searcher));
    encoder state = {
        .tokenizer = tokenizer,
        .flags = flags,
        .normalizer = {&tokenizer->normalizer, searcher, encode_normalized, &state},
        .pre_tokenizer = {&tokenizer->pre_tokenizer, searcher, encode_word, &state},
    };
    anekit_status status = encode(&state, whole, out_tokens);
    ak_searcher_free(searcher);
    ak_text_run_free(&state.normalizer);
    ak_text_run_free(&state.pre_tokenizer);
    ak_merger_free(&state.merger);
    ak_text_free(&state.spelling);
    ak_free(state.symbols.items);
    ak_free(state.tokens.items);
    return status;
}
