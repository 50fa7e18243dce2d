#include <utf8proc.h>

#include "base/checked.h"
#include "fuzz/exercise.h"

#define CONTEXT 16
#define NEW_TOKENS 2

static void expect_utf8(const uint8_t *text, size_t size) {
    for (size_t at = 0; at < size;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t length = utf8proc_iterate(text + at, (utf8proc_ssize_t)(size - at), &code);
        fuzz_expect(length > 0, "decoded text is UTF-8");
        at += (size_t)length;
    }
    fuzz_note_bytes(text, size);
}

static bool take_token(void *user, int32_t token, const char *text, size_t size) {
    (void)user;
    fuzz_note_bytes(&token, sizeof token);
    expect_utf8((const uint8_t *)text, size);
    return true;
}

bool exercise_llm(const char *path, const anekit_tokenizer *tokenizer) {
    anekit_llm *llm = NULL;
    anekit_llm_options options = {.engine = "cpu", .threads = 1, .context = CONTEXT};
    if (!fuzz_try(anekit_llm_load(path, &options, &llm))) {
        return false;
    }
    size_t vocabulary = anekit_llm_describe(llm).vocabulary;
    const int32_t prompt[] = {0, (int32_t)vocabulary - 1};
    anekit_generate_options sampling = {
        .max_tokens = NEW_TOKENS, .temperature = 1, .top_p = 0.9, .callback = take_token};
    anekit_generation generation;
    if (fuzz_try(
            anekit_generate(llm, tokenizer, prompt, AK_COUNT_OF(prompt), &sampling, &generation))) {
        fuzz_note_bytes(anekit_llm_logits(llm), vocabulary * sizeof(float));
    }
    anekit_llm_free(llm);
    return true;
}

static void decode(const anekit_tokenizer *tokenizer, const anekit_array *tokens, unsigned flags) {
    size_t count = (size_t)anekit_type_count(&tokens->type);
    anekit_array text = {0};
    if (fuzz_must(anekit_tokenizer_decode(tokenizer, tokens->data, count, flags, &text))) {
        expect_utf8(text.data, (size_t)anekit_type_count(&text.type));
    }
    anekit_array_free(&text);
    for (size_t i = 0; i < count; i++) {
        int32_t token = ((const int32_t *)tokens->data)[i];
        anekit_piece piece = anekit_tokenizer_piece(tokenizer, token, i == 0);
        fuzz_note_bytes(piece.bytes, piece.size);
    }
}

void exercise_tokenizer(const anekit_tokenizer *tokenizer, fuzz_bytes text) {
    const char *characters = text.data != NULL ? (const char *)text.data : "";
    anekit_array tokens = {0};
    for (unsigned is_plain = 0; is_plain < 2; is_plain++) {
        unsigned flags = is_plain ? ANEKIT_ENCODE_BARE | ANEKIT_ENCODE_LITERAL : 0;
        if (fuzz_try(anekit_tokenizer_encode(tokenizer, characters, text.size, flags, &tokens))) {
            fuzz_note_array(&tokens);
            decode(tokenizer, &tokens, is_plain ? ANEKIT_DECODE_SKIP_SPECIAL : 0);
        }
        anekit_array_free(&tokens);
    }
    if (fuzz_try(anekit_chat_encode(tokenizer, &(anekit_message){"user", "Hi"}, 1, &tokens))) {
        decode(tokenizer, &tokens, 0);
    }
    anekit_array_free(&tokens);
}
