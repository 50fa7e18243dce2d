#include "formats/gguf_blocks.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/checked.h"
#include "base/fp16.h"

static float half_at(const uint8_t *bytes) {
    return ak_fp16_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

static int nibble(uint8_t byte, int which) {
    return byte >> (4 * which) & 15;
}

/* The low nibbles are the first 16 codes. `fifth_bits` may be null. */
static void expand_nibbles(const uint8_t *codes, const uint8_t *fifth_bits, float scale,
                           float offset, float *out) {
    for (int i = 0; i < 32; i++) {
        int fifth = fifth_bits != NULL ? fifth_bits[i / 8] >> (i % 8) & 1 : 0;
        out[i] = scale * (float)(nibble(codes[i % 16], i / 16) | fifth << 4) + offset;
    }
}

static void expand_q4_0(const uint8_t *block, float *out) {
    expand_nibbles(block + 2, NULL, half_at(block), -8 * half_at(block), out);
}

static void expand_q4_1(const uint8_t *block, float *out) {
    expand_nibbles(block + 4, NULL, half_at(block), half_at(block + 2), out);
}

static void expand_q5_0(const uint8_t *block, float *out) {
    expand_nibbles(block + 6, block + 2, half_at(block), -16 * half_at(block), out);
}

static void expand_q5_1(const uint8_t *block, float *out) {
    expand_nibbles(block + 8, block + 4, half_at(block), half_at(block + 2), out);
}

static void expand_q8_0(const uint8_t *block, float *out) {
    float scale = half_at(block);
    for (int i = 0; i < 32; i++) {
        out[i] = scale * (float)(int8_t)block[2 + i];
    }
}

/* Twelve bytes hold a 6-bit scale and a 6-bit minimum for each of eight groups. */
static int six_bits(const uint8_t *packed, int group, bool is_minimum) {
    int first = is_minimum ? 4 : 0;
    if (group < 4) {
        return packed[first + group] & 63;
    }
    return nibble(packed[group + 4], is_minimum) | (packed[first + group - 4] >> 6) << 4;
}

static void expand_groups(const uint8_t *block, const uint8_t *codes, const uint8_t *fifth_bits,
                          float *out) {
    for (int group = 0; group < 8; group++) {
        float scale = half_at(block) * (float)six_bits(block + 4, group, false);
        float minimum = half_at(block + 2) * (float)six_bits(block + 4, group, true);
        for (int i = 0; i < 32; i++) {
            int fifth = fifth_bits != NULL ? fifth_bits[i] >> group & 1 : 0;
            int code = nibble(codes[group / 2 * 32 + i], group % 2) | fifth << 4;
            out[group * 32 + i] = scale * (float)code - minimum;
        }
    }
}

static void expand_q4_k(const uint8_t *block, float *out) {
    expand_groups(block, block + 16, NULL, out);
}

static void expand_q5_k(const uint8_t *block, float *out) {
    expand_groups(block, block + 48, block + 16, out);
}

/* 128 bytes of low nibbles, 64 of high pairs, 16 signed scales, and the scale of those. */
static void expand_q6_k(const uint8_t *block, float *out) {
    float scale = half_at(block + 208);
    for (int i = 0; i < 256; i++) {
        int half = i / 128;
        int quarter = i / 32 % 4;
        int low = nibble(block[half * 64 + quarter % 2 * 32 + i % 32], quarter / 2);
        int high = block[128 + half * 32 + i % 32] >> (2 * quarter) & 3;
        out[i] = scale * (float)(int8_t)block[192 + i / 16] * (float)((low | high << 4) - 32);
    }
}

static const ak_block_format formats[] = {
    {2, 32, 18, expand_q4_0},
    {3, 32, 20, expand_q4_1},
    {6, 32, 22, expand_q5_0},
    {7, 32, 24, expand_q5_1},
    {AK_GGUF_Q8_0, 32, 34, expand_q8_0},
    {12, 256, 144, expand_q4_k},
    {13, 256, 176, expand_q5_k},
    {14, 256, 210, expand_q6_k},
};

const ak_block_format *ak_block_format_of(uint32_t id) {
    for (size_t i = 0; i < AK_COUNT_OF(formats); i++) {
        if (formats[i].id == id) {
            return &formats[i];
        }
    }
    return NULL;
}
