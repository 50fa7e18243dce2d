#include "llm/tokenizer/unicode.h"

#include <utf8proc.h>

#include "base/memory.h"

/* U+FDFA has the longest decomposition, of 18. */
#define MAX_DECOMPOSITION 32
/* It composes with nothing, but older versions of utf8proc swallow it after a syllable. */
#define HANGUL_TRAILING_BASE 0x11A7

static bool is_between(int32_t code, int32_t low, int32_t high) {
    return code >= low && code <= high;
}

/* Narrower ranges for the second byte rule out overlong forms, surrogates and codes too high. */
static bool may_follow(uint8_t lead, size_t position, uint8_t byte) {
    if (position == 1 && (lead == 0xE0 || lead == 0xF0)) {
        return is_between(byte, lead == 0xE0 ? 0xA0 : 0x90, 0xBF);
    }
    if (position == 1 && (lead == 0xED || lead == 0xF4)) {
        return is_between(byte, 0x80, lead == 0xED ? 0x9F : 0x8F);
    }
    return is_between(byte, 0x80, 0xBF);
}

ak_character ak_character_at(ak_span text, size_t offset) {
    const uint8_t *bytes = (const uint8_t *)text.data + offset;
    uint8_t lead = bytes[0];
    if (!is_between(lead, 0xC2, 0xF4)) {
        return (ak_character){lead < 0x80 ? lead : -1, 1};
    }
    size_t size = (size_t)2 + (lead >= 0xE0) + (lead >= 0xF0);
    int32_t code = lead & (0x7F >> size);
    for (size_t i = 1; i < size; i++) {
        if (offset + i == text.size || !may_follow(lead, i, bytes[i])) {
            return (ak_character){-1, i};
        }
        code = code << 6 | (bytes[i] & 0x3F);
    }
    return (ak_character){code, size};
}

ak_character ak_character_before(ak_span text, size_t offset) {
    size_t start = offset - 1;
    while (start > 0 && ((uint8_t)text.data[start] & 0xC0) == 0x80) {
        start--;
    }
    return ak_character_at(text, start);
}

void ak_append_character(ak_text *text, int32_t code) {
    uint8_t bytes[4];
    ak_text_append(text, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

size_t ak_utf8_valid_size(ak_span text) {
    size_t offset = 0;
    while (offset < text.size) {
        ak_character character = ak_character_at(text, offset);
        if (character.code < 0) {
            break;
        }
        offset += character.size;
    }
    return offset;
}

bool ak_is_white_space(int32_t code) {
    return is_between(code, '\t', '\r') || code == 0x85 ||
           is_between(utf8proc_category(code), UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

/* Unicode's \w: letters, marks, digits, connectors, the two joiners and letters in frames. */
bool ak_is_word_character(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return is_between(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || is_between(code, 0x200C, 0x200D) ||
           is_between(code, 0x24B6, 0x24E9) || is_between(code, 0x1F130, 0x1F149) ||
           is_between(code, 0x1F150, 0x1F169) || is_between(code, 0x1F170, 0x1F189);
}

/* Decomposed characters that may yet combine with what follows. */
typedef struct cluster {
    int32_t *codes;
    size_t count;
    size_t capacity;
    utf8proc_option_t options;
} cluster;

static int combining_class(int32_t code) {
    return utf8proc_get_property(code)->combining_class;
}

/* A counting sort. utf8proc's own ordering takes quadratic time on a long run of marks. */
static anekit_status sort_marks(int32_t *marks, size_t count) {
    int32_t *sorted = ak_alloc(count, sizeof(int32_t));
    if (sorted == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t starts[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[combining_class(marks[i]) + 1]++;
    }
    for (size_t i = 1; i <= UINT8_MAX; i++) {
        starts[i] += starts[i - 1];
    }
    for (size_t i = 0; i < count; i++) {
        sorted[starts[combining_class(marks[i])]++] = marks[i];
    }
    memcpy(marks, sorted, count * sizeof(int32_t));
    ak_free(sorted);
    return ANEKIT_OK;
}

static anekit_status order_marks(cluster *pending) {
    size_t start = 0;
    for (size_t end = 0; end <= pending->count; end++) {
        if (end == pending->count || combining_class(pending->codes[end]) == 0) {
            if (end > start + 1) {
                AK_TRY(sort_marks(pending->codes + start, end - start));
            }
            start = end + 1;
        }
    }
    return ANEKIT_OK;
}

static anekit_status flush(cluster *pending, ak_text *out) {
    utf8proc_ssize_t count = (utf8proc_ssize_t)pending->count;
    if (count > 1) {
        AK_TRY(order_marks(pending));
        count = utf8proc_normalize_utf32(pending->codes, count, pending->options);
    }
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        ak_append_character(out, pending->codes[i]);
    }
    pending->count = 0;
    return out->status;
}

static anekit_status decompose(cluster *pending, int32_t code) {
    AK_TRY(ak_reserve(&pending->codes, &pending->capacity, pending->count + MAX_DECOMPOSITION,
                      sizeof(int32_t)));
    utf8proc_ssize_t count = utf8proc_decompose_char(code, pending->codes + pending->count,
                                                     MAX_DECOMPOSITION, pending->options, NULL);
    if (count < 0 || count > MAX_DECOMPOSITION) {
        return ak_fail(ANEKIT_FAILED, "U+%04X cannot be normalized", (unsigned)code);
    }
    pending->count += (size_t)count;
    return ANEKIT_OK;
}

static anekit_status normalize(cluster *pending, ak_span text, ak_text *out) {
    for (size_t offset = 0; offset < text.size;) {
        ak_character character = ak_character_at(text, offset);
        if (character.code < 0x80 || character.code == HANGUL_TRAILING_BASE) {
            AK_TRY(flush(pending, out));
        }
        AK_TRY(decompose(pending, character.code));
        offset += character.size;
    }
    return flush(pending, out);
}

anekit_status ak_append_normalized(ak_text *out, ak_span text, ak_normal_form form) {
    cluster pending = {
        .options = UTF8PROC_STABLE | (form.composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                   (form.is_compatible ? UTF8PROC_COMPAT : 0),
    };
    anekit_status status = normalize(&pending, text, out);
    ak_free(pending.codes);
    return status;
}
