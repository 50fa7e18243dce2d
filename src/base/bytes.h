/* Reference-counted bytes, so that graphs share weights without copying them. */
#ifndef AK_BASE_BYTES_H
#define AK_BASE_BYTES_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"

typedef enum ak_bytes_origin {
    AK_BYTES_HEAP,
    AK_BYTES_MAPPED,
    AK_BYTES_BORROWED,
} ak_bytes_origin;

typedef struct ak_bytes {
    void *data;
    size_t size;
    ak_bytes_origin origin;
    atomic_size_t references;
} ak_bytes;

/* Aligned, and not zeroed. */
anekit_status ak_bytes_create(size_t size, ak_bytes **out_bytes);
anekit_status ak_bytes_borrow(const void *data, size_t size, ak_bytes **out_bytes);

/* Maps a regular file read-only. */
anekit_status ak_bytes_map(const char *path, ak_bytes **out_bytes);
anekit_status ak_bytes_map_descriptor(int descriptor, ak_bytes **out_bytes);

/* Lets the system drop a mapped range that has been read and will not soon be needed again. */
void ak_bytes_evict(const ak_bytes *bytes, const void *start, size_t size);

/* Both accept null. */
ak_bytes *ak_bytes_retain(ak_bytes *bytes);
void ak_bytes_release(ak_bytes *bytes);

#endif
