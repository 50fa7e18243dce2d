/* Tokens to text. Each token's piece is worked out once, on loading. */
#include <ctype.h>
#include <stdlib.h>

#include "llm/tokenizer/byte_level.h"
#include "llm/tokenizer/text_stream.h"

/* The byte that a name such as "<0x0A>" stands for, or -1. */
static int named_byte(ak_span name) {
    if (name.size != strlen("<0x00>") || !ak_span_starts_with(name, ak_span_of("<0x")) ||
        !isxdigit((uint8_t)name.data[3]) || !isxdigit((uint8_t)name.data[4]) ||
        name.data[5] != '>') {
        return -1;
    }
    return (int)strtol(name.data + 3, NULL, 16);
}

static void append_with_spaces(ak_text *out, ak_span name, ak_span sign, bool drops_signs) {
    for (size_t offset = 0; offset < name.size;) {
        if (sign.size > 0 && ak_span_starts_with(ak_span_part(name, offset, name.size), sign)) {
            ak_text_append(out, " ", drops_signs ? 0 : 1);
            offset += sign.size;
        } else {
            ak_text_append(out, name.data + offset, 1);
            offset++;
        }
    }
}

static anekit_status make_piece(anekit_tokenizer *tokenizer, ak_span name, bool drops_signs,
                                ak_text *scratch, ak_span *out_piece) {
    const ak_decoding *decoding = &tokenizer->decoding;
    int byte = decoding->has_byte_names ? named_byte(name) : -1;
    scratch->size = 0;
    if (decoding->is_byte_level) {
        ak_append_spelled_bytes(scratch, name);
    } else if (byte >= 0) {
        ak_text_append(scratch, &(uint8_t){(uint8_t)byte}, 1);
    } else {
        append_with_spaces(scratch, name, decoding->space_sign, drops_signs);
    }
    AK_TRY(scratch->status);
    ak_span piece = ak_span_of_text(scratch);
    *out_piece = (ak_span){ak_arena_string(&tokenizer->arena, piece.data, piece.size), piece.size};
    return out_piece->data != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status make_both_pieces(anekit_tokenizer *tokenizer, ak_token_entry *entry,
                                      ak_text *scratch) {
    AK_TRY(make_piece(tokenizer, entry->name, false, scratch, &entry->piece));
    ak_first_space first_space = tokenizer->decoding.first_space;
    if (first_space == AK_FIRST_SIGNS_DROPPED) {
        return make_piece(tokenizer, entry->name, true, scratch, &entry->first_piece);
    }
    bool drops_space = first_space == AK_FIRST_SPACE_DROPPED && entry->piece.data[0] == ' ';
    entry->first_piece = ak_span_part(entry->piece, drops_space ? 1 : 0, entry->piece.size);
    return ANEKIT_OK;
}

anekit_status ak_tokenizer_make_pieces(anekit_tokenizer *tokenizer) {
    ak_text scratch = {0};
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; i < tokenizer->size && status == ANEKIT_OK; i++) {
        status = make_both_pieces(tokenizer, &tokenizer->entries[i], &scratch);
    }
    ak_text_free(&scratch);
    return status;
}

static bool is_in_range(const anekit_tokenizer *tokenizer, int32_t token) {
    return token >= 0 && (size_t)token < anekit_tokenizer_size(tokenizer);
}

anekit_piece anekit_tokenizer_piece(const anekit_tokenizer *tokenizer, int32_t token,
                                    bool starts_text) {
    if (!is_in_range(tokenizer, token)) {
        return (anekit_piece){.bytes = ""};
    }
    const ak_token_entry *entry = &tokenizer->entries[token];
    ak_span piece = starts_text ? entry->first_piece : entry->piece;
    return (anekit_piece){piece.data, piece.size, entry->is_special};
}

static anekit_status join_pieces(const anekit_tokenizer *tokenizer, const int32_t *tokens,
                                 size_t count, bool skips_special, ak_text *out) {
    ak_text_stream stream = {0};
    bool starts_text = true;
    for (size_t i = 0; i < count; i++) {
        if (!is_in_range(tokenizer, tokens[i])) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "there is no token %d; this tokenizer's go from 0 to %zu", tokens[i],
                           tokenizer->size - 1);
        }
        anekit_piece piece = anekit_tokenizer_piece(tokenizer, tokens[i], starts_text);
        if (!piece.is_special || !skips_special) {
            ak_span whole = ak_text_stream_add(&stream, piece);
            ak_text_append(out, whole.data, whole.size);
            starts_text = false;
        }
    }
    ak_span rest = ak_text_stream_finish(&stream);
    ak_text_append(out, rest.data, rest.size);
    return out->status;
}

anekit_status anekit_tokenizer_decode(const anekit_tokenizer *tokenizer, const int32_t *tokens,
                                      size_t count, unsigned flags, anekit_array *out_text) {
    if (out_text != NULL) {
        *out_text = (anekit_array){0};
    }
    if (tokenizer == NULL || out_text == NULL || (tokens == NULL && count > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_tokenizer_decode was given a null pointer");
    }
    if ((flags & ~(unsigned)ANEKIT_DECODE_SKIP_SPECIAL) != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "0x%x is not a set of decoding flags", flags);
    }
    ak_text text = {0};
    bool skips_special = (flags & ANEKIT_DECODE_SKIP_SPECIAL) != 0;
    anekit_status status = join_pieces(tokenizer, tokens, count, skips_special, &text);
    if (status == ANEKIT_OK) {
        status = ak_vector_copy(ANEKIT_UINT8, text.data, text.size, out_text);
    }
    ak_text_free(&text);
    return status;
}
