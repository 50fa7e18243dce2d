/* A 64-bit hash (FNV-1a) that is the same on every machine. It is no defence against an attacker.
 */
#ifndef AK_BASE_DIGEST_H
#define AK_BASE_DIGEST_H

#include <stdint.h>
#include <string.h>

#define AK_DIGEST_START 0xcbf29ce484222325U

static inline uint64_t ak_digest(uint64_t digest, const void *data, size_t size) {
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++) {
        digest = (digest ^ bytes[i]) * 0x100000001b3U;
    }
    return digest;
}

/* It takes in the final zero, so that "ab", "c" and "a", "bc" differ. */
static inline uint64_t ak_digest_text(uint64_t digest, const char *text) {
    return ak_digest(digest, text, strlen(text) + 1);
}

/* Another hash, for data that is large. It takes eight bytes at a time. */
static inline uint64_t ak_digest_bulk(uint64_t digest, const void *data, size_t size) {
    const unsigned char *bytes = data;
    size_t done = 0;
    for (uint64_t word = 0; done + sizeof word <= size; done += sizeof word) {
        memcpy(&word, bytes + done, sizeof word);
        digest = (digest ^ word) * 0x9e3779b97f4a7c15U;
        digest ^= digest >> 32;
    }
    return ak_digest(digest, bytes + done, size - done);
}

#endif
