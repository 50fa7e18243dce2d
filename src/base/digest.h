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

#endif
