/* Little-endian numbers at any alignment, and the bit layout of packet headers. */
#ifndef AK_HWX_WORDS_H
#define AK_HWX_WORDS_H

#include <stdint.h>
#include <string.h>

/* From H14 on: a word index, then a count and perhaps a slot, or else a mask. */
#define AK_HWX_PACKET_INDEX_MASK 0x7fffU
#define AK_HWX_PACKET_COUNT_SHIFT 15
#define AK_HWX_PACKET_SLOT_SHIFT 23
#define AK_HWX_PACKET_HAS_SLOT (1U << 29)
#define AK_HWX_PACKET_SCATTER (1U << 31)
#define AK_HWX_SCATTER_REACH 16
#define AK_HWX_LONGEST_RUN 64

/* On H13: a byte address, then a count. */
#define AK_HWX_H13_COUNT_SHIFT 26

static inline uint32_t ak_hwx_load32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline void ak_hwx_store32(uint8_t *bytes, uint64_t value) {
    uint32_t word = (uint32_t)value;
    memcpy(bytes, &word, sizeof word);
}

#endif
