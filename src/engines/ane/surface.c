#include "engines/ane/surface.h"

#include <inttypes.h>
#include <string.h>

#include "anekit/mac.h"
#include "base/checked.h"
#include "base/memory.h"
#include "engines/ane/foundation.h"

static const uint32_t lock_options[] = {[AK_READ] = 1, [AK_WRITE] = 0};

static struct {
    void *(*create)(ak_id properties);
    int (*lock)(void *surface, uint32_t options, uint32_t *seed);
    int (*unlock)(void *surface, uint32_t options, uint32_t *seed);
    void *(*base_address)(void *surface);
    size_t (*size)(void *surface);
} iosurface;

anekit_status ak_surface_open_library(void) {
    static const ak_symbol symbols[] = {
        {"IOSurfaceCreate", (void *)&iosurface.create},
        {"IOSurfaceLock", (void *)&iosurface.lock},
        {"IOSurfaceUnlock", (void *)&iosurface.unlock},
        {"IOSurfaceGetBaseAddress", (void *)&iosurface.base_address},
        {"IOSurfaceGetAllocSize", (void *)&iosurface.size},
    };
    return ak_library_open(AK_LIBRARY_IOSURFACE, symbols, AK_COUNT_OF(symbols));
}

void ak_surface_retain(ak_surface *surface) {
    atomic_fetch_add(&surface->holders, 1);
}

void ak_surface_release(ak_surface *surface) {
    if (atomic_fetch_sub(&surface->holders, 1) > 1) {
        return;
    }
    if (surface->reference != NULL && !ak_objc_is_forked()) {
        void *pool = ak_objc.push_pool();
        ak_ns_release(&surface->wrapper);
        ak_objc.cf_release(surface->reference);
        ak_objc.pop_pool(pool);
    }
    ak_free(surface);
}

static anekit_status lock_buffer(anekit_buffer *buffer, ak_access access) {
    AK_TRY(ak_objc_check_process());
    const ak_surface *surface = buffer->handle;
    int result = iosurface.lock(surface->reference, lock_options[access], NULL);
    if (result != 0) {
        return ak_fail(ANEKIT_FAILED, "macOS could not lock an IOSurface (IOSurfaceLock gave 0x%x)",
                       (unsigned)result);
    }
    return ANEKIT_OK;
}

static void unlock_buffer(anekit_buffer *buffer, ak_access access) {
    const ak_surface *surface = buffer->handle;
    if (!ak_objc_is_forked()) {
        (void)iosurface.unlock(surface->reference, lock_options[access], NULL);
    }
}

static void release_buffer(anekit_buffer *buffer) {
    ak_surface *surface = buffer->handle;
    atomic_store(&surface->is_abandoned, true);
    ak_surface_release(surface);
}

static const ak_storage surface_storage = {lock_buffer, unlock_buffer, release_buffer};

ak_surface *ak_surface_of(const anekit_buffer *buffer) {
    return buffer->storage == &surface_storage ? buffer->handle : NULL;
}

/* One row of bytes: the engine follows the program's layout, not the surface's. */
static anekit_status create_surface(ak_surface *surface, int64_t size) {
    const ak_ns_entry entries[] = {
        {"IOSurfaceWidth", ak_ns_number(size)},        {"IOSurfaceHeight", ak_ns_number(1)},
        {"IOSurfaceBytesPerElement", ak_ns_number(1)}, {"IOSurfaceBytesPerRow", ak_ns_number(size)},
        {"IOSurfaceAllocSize", ak_ns_number(size)},    {"IOSurfacePixelFormat", ak_ns_number(0)},
    };
    ak_id properties = ak_ns_dictionary(entries, AK_COUNT_OF(entries));
    surface->reference = properties == NULL ? NULL : iosurface.create(properties);
    if (surface->reference == NULL || iosurface.size(surface->reference) < (size_t)size) {
        return ak_fail(
            ANEKIT_OUT_OF_MEMORY,
            "macOS could not create an IOSurface of %" PRId64 " bytes; free some buffers", size);
    }
    surface->wrapper =
        ak_ns_retain(AK_SEND(wrap_surface, AK_CLASS_OF(_ANEIOSurfaceObject), surface->reference));
    return surface->wrapper == NULL ? ak_ns_fail("the wrapper of an IOSurface") : ANEKIT_OK;
}

/* A surface stays mapped at one address for as long as it lives. */
static anekit_status find_and_clear(anekit_buffer *buffer) {
    const ak_surface *surface = buffer->handle;
    AK_TRY(lock_buffer(buffer, AK_WRITE));
    buffer->data = iosurface.base_address(surface->reference);
    if (buffer->data != NULL) {
        memset(buffer->data, 0, buffer->capacity);
    }
    unlock_buffer(buffer, AK_WRITE);
    return buffer->data == NULL ? ak_ns_fail("an address for an IOSurface") : ANEKIT_OK;
}

anekit_status ak_surface_create_buffer(const anekit_type *type, const int64_t *strides,
                                       int64_t size, anekit_buffer **out_buffer) {
    *out_buffer = NULL;
    AK_TRY(ak_objc_check_process());
    AK_TRY(ak_check_memory(size, AK_TYPE_TEXT(type)));
    anekit_buffer *buffer = ak_alloc(1, sizeof *buffer);
    ak_surface *surface = ak_alloc(1, sizeof *surface);
    if (buffer == NULL || surface == NULL) {
        ak_free(buffer);
        ak_free(surface);
        return ANEKIT_OUT_OF_MEMORY;
    }
    atomic_init(&surface->holders, 1);
    buffer->type = *type;
    buffer->capacity = (size_t)size;
    buffer->storage = &surface_storage;
    buffer->handle = surface;
    memcpy(buffer->strides, strides, sizeof buffer->strides);

    void *pool = ak_objc.push_pool();
    anekit_status status = create_surface(surface, size);
    if (status == ANEKIT_OK) {
        status = find_and_clear(buffer);
    }
    ak_objc.pop_pool(pool);
    if (status != ANEKIT_OK) {
        anekit_buffer_free(buffer);
        return status;
    }
    *out_buffer = buffer;
    return ANEKIT_OK;
}

void *anekit_buffer_iosurface(const anekit_buffer *buffer) {
    const ak_surface *surface = buffer == NULL ? NULL : ak_surface_of(buffer);
    return surface == NULL ? NULL : surface->reference;
}

size_t anekit_buffer_size(const anekit_buffer *buffer) {
    return buffer == NULL ? 0 : buffer->capacity;
}
