#include "llm/tokenizer/byte_level.h"

#include "base/checked.h"

/* Bytes that are not visible in Latin-1 move, in order, to U+0100 and up. */
static const struct {
    int32_t first_byte;
    int32_t last_byte;
    int32_t first_code;
} RANGES[] = {
    {0x21, 0x7E, 0x21}, {0x00, 0x20, 0x100}, {0x7F, 0xA0, 0x121},
    {0xA1, 0xAC, 0xA1}, {0xAD, 0xAD, 0x143}, {0xAE, 0xFF, 0xAE},
};

static int32_t code_of_byte(uint8_t byte) {
    size_t i = 0;
    while (byte < RANGES[i].first_byte || byte > RANGES[i].last_byte) {
        i++;
    }
    return byte - RANGES[i].first_byte + RANGES[i].first_code;
}

static int32_t byte_of_code(int32_t code) {
    for (size_t i = 0; i < AK_COUNT_OF(RANGES); i++) {
        int32_t byte = code - RANGES[i].first_code + RANGES[i].first_byte;
        if (byte >= RANGES[i].first_byte && byte <= RANGES[i].last_byte) {
            return byte;
        }
    }
    return -1;
}

void ak_append_spelling(ak_text *out, ak_span bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        ak_append_character(out, code_of_byte((uint8_t)bytes.data[i]));
    }
}

void ak_append_spelled_bytes(ak_text *out, ak_span name) {
    size_t start = out->size;
    for (size_t offset = 0; offset < name.size;) {
        ak_character character = ak_character_at(name, offset);
        int32_t byte = byte_of_code(character.code);
        if (byte < 0) {
            out->size = start;
            ak_text_append(out, name.data, name.size);
            return;
        }
        ak_text_append(out, &(uint8_t){(uint8_t)byte}, 1);
        offset += character.size;
    }
}
