#include "base/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sanitizer.h"

#ifdef AK_SANITIZE_ADDRESS
#include <sanitizer/asan_interface.h>
#endif

/* Reading one byte of a file can map this much around it. */
#define MAPPED_TOGETHER ((size_t)2 << 20)

/* The rest of a file's last page can be read, which would hide an overrun from the sanitizer. */
static void guard_end(const char *data, size_t size, bool is_guarded) {
#ifdef AK_SANITIZE_ADDRESS
    size_t rest = -size % (size_t)sysconf(_SC_PAGESIZE);
    (is_guarded ? __asan_poison_memory_region : __asan_unpoison_memory_region)(data + size, rest);
#else
    (void)data;
    (void)size;
    (void)is_guarded;
#endif
}

static void release_data(void *data, size_t size, ak_bytes_origin origin) {
    if (origin == AK_BYTES_HEAP) {
        ak_free(data);
    } else if (origin == AK_BYTES_MAPPED) {
        guard_end(data, size, false);
        (void)munmap(data, size);
    }
}

/* Takes over `data`, even on failure. */
static anekit_status wrap(void *data, size_t size, ak_bytes_origin origin, ak_bytes **out_bytes) {
    ak_bytes *bytes = ak_alloc(1, sizeof *bytes);
    *out_bytes = bytes;
    if (bytes == NULL) {
        release_data(data, size, origin);
        return ANEKIT_OUT_OF_MEMORY;
    }
    bytes->data = data;
    bytes->size = size;
    bytes->origin = origin;
    atomic_init(&bytes->references, 1);
    return ANEKIT_OK;
}

anekit_status ak_bytes_create(size_t size, ak_bytes **out_bytes) {
    *out_bytes = NULL;
    AK_TRY(ak_check_memory((int64_t)size, "a tensor"));
    void *data = ak_alloc_aligned(size);
    return data != NULL ? wrap(data, size, AK_BYTES_HEAP, out_bytes) : ANEKIT_OUT_OF_MEMORY;
}

anekit_status ak_bytes_borrow(const void *data, size_t size, ak_bytes **out_bytes) {
    return wrap((void *)data, size, AK_BYTES_BORROWED, out_bytes);
}

anekit_status ak_bytes_map_descriptor(int descriptor, ak_bytes **out_bytes) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return ak_fail(ANEKIT_NOT_FOUND, "%s", strerror(errno));
    }
    if (!S_ISREG(facts.st_mode)) {
        return ak_fail(ANEKIT_INVALID_DATA, "is %s, not a regular file",
                       S_ISDIR(facts.st_mode) ? "a folder" : "a device or a pipe");
    }
    if (facts.st_size == 0) {
        return ak_bytes_borrow("", 0, out_bytes);
    }
    size_t size = (size_t)facts.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        return ak_fail(ANEKIT_LIMIT, "cannot be mapped into memory: %s", strerror(errno));
    }
    guard_end(data, size, true);
    return wrap(data, size, AK_BYTES_MAPPED, out_bytes);
}

anekit_status ak_bytes_map(const char *path, ak_bytes **out_bytes) {
    *out_bytes = NULL;
    /* Without O_NONBLOCK, a pipe in the place of a file would block for ever. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return ak_fail(ANEKIT_NOT_FOUND, "%s: %s", path, strerror(errno));
    }
    anekit_status status = ak_bytes_map_descriptor(descriptor, out_bytes);
    (void)close(descriptor);
    return ak_with_context(status, "%s", path);
}

void ak_bytes_evict(const ak_bytes *bytes, const void *start, size_t size) {
    if (bytes == NULL || bytes->origin != AK_BYTES_MAPPED) {
        return;
    }
    size_t offset = (size_t)((const char *)start - (const char *)bytes->data);
    size_t first = offset / MAPPED_TOGETHER * MAPPED_TOGETHER;
    size_t end = (offset + size + MAPPED_TOGETHER - 1) / MAPPED_TOGETHER * MAPPED_TOGETHER;
    (void)madvise((char *)bytes->data + first, (end < bytes->size ? end : bytes->size) - first,
                  MADV_DONTNEED);
}

ak_bytes *ak_bytes_retain(ak_bytes *bytes) {
    if (bytes != NULL) {
        atomic_fetch_add(&bytes->references, 1);
    }
    return bytes;
}

void ak_bytes_release(ak_bytes *bytes) {
    if (bytes != NULL && atomic_fetch_sub(&bytes->references, 1) == 1) {
        release_data(bytes->data, bytes->size, bytes->origin);
        ak_free(bytes);
    }
}
