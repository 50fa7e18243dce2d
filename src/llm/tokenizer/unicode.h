/* UTF-8, the character classes that added tokens ask about, and normal forms. */
#ifndef AK_LLM_TOKENIZER_UNICODE_H
#define AK_LLM_TOKENIZER_UNICODE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

/* Borrowed bytes, not ended by a zero. */
typedef struct ak_span {
    const char *data;
    size_t size;
} ak_span;

static inline ak_span ak_span_of(const char *text) {
    return (ak_span){text, strlen(text)};
}

static inline ak_span ak_span_part(ak_span span, size_t start, size_t end) {
    return (ak_span){span.data + start, end - start};
}

static inline bool ak_span_starts_with(ak_span span, ak_span start) {
    return span.size >= start.size && memcmp(span.data, start.data, start.size) == 0;
}

/* What a buffer holds now; its data is never null. */
static inline ak_span ak_span_of_text(const ak_text *text) {
    return (ak_span){text->data != NULL ? text->data : "", text->size};
}

typedef struct ak_character {
    int32_t code; /* -1 for bytes that are not UTF-8 */
    size_t size;  /* for those, as many as could have begun a character, and at least 1 */
} ak_character;

/* The character that starts at `offset`, which is below the size. */
ak_character ak_character_at(ak_span text, size_t offset);

/* The character that ends at `offset`, which is above 0, in valid text. */
ak_character ak_character_before(ak_span text, size_t offset);

void ak_append_character(ak_text *text, int32_t code);

/* The offset of the first byte that is not UTF-8, or the size. */
size_t ak_utf8_valid_size(ak_span text);

bool ak_is_white_space(int32_t code);
bool ak_is_word_character(int32_t code);

typedef struct ak_normal_form {
    bool composes;      /* NFC and NFKC */
    bool is_compatible; /* NFKC and NFKD */
} ak_normal_form;

/* Appends valid text in a normal form. */
anekit_status ak_append_normalized(ak_text *out, ak_span text, ak_normal_form form);

#endif
