#include "standin/io_surface.h"

#include <string.h>
#include <sys/mman.h>

#define READ_ONLY 1U
#define IO_RETURN_CANNOT_LOCK ((int)0xe00002cc)

static void free_surface(void *object) {
    io_surface *self = object;
    if (self->read_locks + self->write_locks > 0) {
        standin_violation("a surface was freed while locked");
    }
    munmap(self->bytes, self->size);
    pthread_mutex_destroy(&self->mutex);
    STANDIN_ADD(surfaces, -1);
}

static standin_class surface_class = {{0}, "IOSurface", &ns_object_class, NULL, free_surface};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&surface_class);
}

/* Ends a change to the locks or users, which began by taking the mutex. */
static void protect_and_leave(io_surface *self) {
    bool is_writable = self->write_locks > 0 || self->has_device_writer;
    bool is_readable = is_writable || self->read_locks > 0 || self->device_readers > 0;
    int access = (is_readable ? PROT_READ : 0) | (is_writable ? PROT_WRITE : 0);
    if (mprotect(self->bytes, self->size, access) != 0) {
        standin_violation("cannot protect a surface");
    }
    pthread_mutex_unlock(&self->mutex);
}

static int64_t property(const ns_dictionary *properties, const char *key) {
    const ns_number *number = ns_dictionary_get(properties, key, "NSNumber");
    return number == NULL ? 0 : number->value;
}

/* 0 if the properties do not describe a surface. */
static size_t size_of(const ns_dictionary *properties) {
    int64_t width = property(properties, "IOSurfaceWidth");
    int64_t height = property(properties, "IOSurfaceHeight");
    int64_t element = property(properties, "IOSurfaceBytesPerElement");
    int64_t row = property(properties, "IOSurfaceBytesPerRow");
    int64_t size = property(properties, "IOSurfaceAllocSize");
    bool has_format = ns_dictionary_get(properties, "IOSurfacePixelFormat", "NSNumber") != NULL;
    bool is_valid = has_format && width > 0 && height > 0 && element > 0 &&
                    row / element >= width && size / height >= row;
    return is_valid ? (size_t)size : 0;
}

standin_id IOSurfaceCreate(standin_id properties) {
    size_t size = size_of(standin_resolve(properties, "NSDictionary", __func__));
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE || size == 0) {
        return 0;
    }
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        return 0;
    }
    io_surface *self = standin_new(&surface_class, sizeof *self);
    self->bytes = memset(bytes, SURFACE_GARBAGE, size);
    self->size = size;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_mutex_lock(&self->mutex);
    protect_and_leave(self);
    STANDIN_ADD(surfaces, 1);
    STANDIN_ADD(surfaces_created, 1);
    return standin_owned(self);
}

static int change_lock(io_surface *self, uint32_t options, uint32_t *seed, int change) {
    if (options > READ_ONLY) {
        standin_violation("a surface was locked with the unknown options %u", options);
    }
    pthread_mutex_lock(&self->mutex);
    int *locks = options == READ_ONLY ? &self->read_locks : &self->write_locks;
    *locks += change;
    if (*locks < 0) {
        standin_violation("IOSurfaceUnlock: the surface is not locked with options %u", options);
    }
    if (self->has_device_writer || (self->device_readers > 0 && self->write_locks > 0)) {
        standin_violation("a surface was locked while a request that uses it was in flight");
    }
    protect_and_leave(self);
    if (seed != NULL) {
        *seed = 1;
    }
    STANDIN_ADD(surface_locks, change);
    return 0;
}

int IOSurfaceLock(standin_id id, uint32_t options, uint32_t *seed) {
    io_surface *self = standin_resolve(id, "IOSurface", __func__);
    if (standin_strike(STANDIN_AT_LOCK) != STANDIN_FAULT_NONE) {
        return IO_RETURN_CANNOT_LOCK;
    }
    return change_lock(self, options, seed, 1);
}

int IOSurfaceUnlock(standin_id id, uint32_t options, uint32_t *seed) {
    return change_lock(standin_resolve(id, "IOSurface", __func__), options, seed, -1);
}

void *IOSurfaceGetBaseAddress(standin_id id) {
    const io_surface *self = standin_resolve(id, "IOSurface", __func__);
    return self->bytes;
}

size_t IOSurfaceGetAllocSize(standin_id id) {
    const io_surface *self = standin_resolve(id, "IOSurface", __func__);
    return self->size;
}

/* Another thread may be reading an input, so a read-only lock on one is allowed. */
void surface_begin_use(io_surface *surface, bool is_written) {
    pthread_mutex_lock(&surface->mutex);
    if (surface->write_locks > 0 || (is_written && surface->read_locks > 0)) {
        standin_violation("evaluation with a surface that is still locked");
    }
    if (surface->has_device_writer || (is_written && surface->device_readers > 0)) {
        standin_violation("a surface is an output while it is also bound elsewhere");
    }
    surface->has_device_writer = is_written;
    surface->device_readers += !is_written;
    protect_and_leave(surface);
}

void surface_end_use(io_surface *surface, bool is_written) {
    pthread_mutex_lock(&surface->mutex);
    surface->has_device_writer = false;
    surface->device_readers -= !is_written;
    protect_and_leave(surface);
}
