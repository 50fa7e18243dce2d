/* IOSurface. A surface's pages can be touched only as far as its locks allow, so any other access
 * is a segmentation fault. */
#ifndef TESTS_STANDIN_IO_SURFACE_H
#define TESTS_STANDIN_IO_SURFACE_H

#include <pthread.h>

#include "standin/foundation.h"

/* What new surfaces and the padding of outputs hold; as fp16 or fp32 it is a NaN. */
#define SURFACE_GARBAGE 0xFF

typedef struct io_surface {
    standin_object object;
    unsigned char *bytes;
    size_t size;
    pthread_mutex_t mutex;
    int read_locks;
    int write_locks;
    int device_readers;
    bool has_device_writer;
} io_surface;

/* The engine brackets its use of a surface with these. */
void surface_begin_use(io_surface *surface, bool is_written);
void surface_end_use(io_surface *surface, bool is_written);

standin_id IOSurfaceCreate(standin_id properties);
int IOSurfaceLock(standin_id id, uint32_t options, uint32_t *seed);
int IOSurfaceUnlock(standin_id id, uint32_t options, uint32_t *seed);
void *IOSurfaceGetBaseAddress(standin_id id);
size_t IOSurfaceGetAllocSize(standin_id id);

#endif
