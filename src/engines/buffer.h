/* Buffers: typed, strided storage that an engine provides. */
#ifndef AK_ENGINES_BUFFER_H
#define AK_ENGINES_BUFFER_H

#include "anekit/runtime.h"
#include "base/holds.h"
#include "ir/type.h"

typedef enum ak_access {
    AK_READ, /* other threads may be reading it too, and so may the Neural Engine */
    AK_WRITE,
} ak_access;

/* How storage that is not plain host memory is reached and released. */
typedef struct ak_storage {
    anekit_status (*lock)(anekit_buffer *buffer, ak_access access); /* makes `data` valid */
    void (*unlock)(anekit_buffer *buffer, ak_access access);
    void (*release)(anekit_buffer *buffer);
} ak_storage;

struct anekit_buffer {
    anekit_type type;
    int64_t strides[ANEKIT_MAX_RANK]; /* in elements */
    void *data;
    size_t capacity;           /* in bytes */
    const ak_storage *storage; /* null for host memory */
    void *handle;              /* the storage's own */
    bool is_mapped;            /* by the caller */
    bool is_claimed;           /* as an output, while a run checks its arguments */
    ak_holds holds;            /* of queued requests */
};

/* Zeroed dense host memory. A type with unknown dimensions gets none until it is resized. */
anekit_status ak_buffer_create_host(const anekit_type *type, anekit_buffer **out_buffer);

/* Gives a host buffer the static shape that a run produced. The contents are lost. */
anekit_status ak_buffer_resize(anekit_buffer *buffer, const anekit_type *type);

/* Fails if a queued request holds the buffer. Null passes. */
anekit_status ak_buffer_check_idle(const anekit_buffer *buffer);

/* Fails if the buffer is null, or is mapped by the caller. */
anekit_status ak_buffer_check_unmapped(const anekit_buffer *buffer);

/* The same, or if it has no shape yet. */
anekit_status ak_buffer_check_ready(const anekit_buffer *buffer);

/* An engine brackets its use of `data` with these, giving both the same access. */
anekit_status ak_buffer_lock(anekit_buffer *buffer, ak_access access);
void ak_buffer_unlock(anekit_buffer *buffer, ak_access access);

bool ak_buffer_is_dense(const anekit_buffer *buffer);

/* Changes the type by leading axes of size 1, or in its kind, and keeps the storage. */
void ak_buffer_retype(anekit_buffer *buffer, const anekit_type *type);

/* Makes `out_view` the buffer retyped, borrowing its storage. */
void ak_buffer_view(const anekit_buffer *buffer, const anekit_type *type, anekit_buffer *out_view);

/* Makes `out_view` a dense buffer that borrows the array's data, to copy to or from. */
void ak_buffer_view_array(const anekit_array *array, anekit_buffer *out_view);

/* Copies between two buffers whose shapes are equal but for leading axes of size 1, converting the
 * element type. fp32 rounds to fp16 with ties away from zero, as the ANE's own cast does. */
anekit_status ak_buffer_transfer(anekit_buffer *source, anekit_buffer *target);

#endif
