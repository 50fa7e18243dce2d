/* IOSurfaces: the memory that the processor and the Neural Engine share. */
#ifndef AK_ENGINES_ANE_SURFACE_H
#define AK_ENGINES_ANE_SURFACE_H

#include <stdatomic.h>

#include "engines/ane/objc.h"
#include "engines/buffer.h"

/* The largest multiple that any implementation has found to be needed. */
#define AK_SURFACE_GRANULE ((int64_t)64 << 10)

/* Its buffer and the requests that name it each hold a reference. */
typedef struct ak_surface {
    void *reference; /* the IOSurfaceRef */
    ak_id wrapper;   /* the _ANEIOSurfaceObject */
    atomic_size_t holders;
    atomic_bool is_abandoned; /* its buffer is gone, so no run can name it again */
} ak_surface;

anekit_status ak_surface_open_library(void);

/* Zeroed. `size` is a multiple of AK_SURFACE_GRANULE. */
anekit_status ak_surface_create_buffer(const anekit_type *type, const int64_t *strides,
                                       int64_t size, anekit_buffer **out_buffer);

/* Null for a buffer of any other kind. */
ak_surface *ak_surface_of(const anekit_buffer *buffer);

void ak_surface_retain(ak_surface *surface);
void ak_surface_release(ak_surface *surface);

#endif
