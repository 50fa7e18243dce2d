/* Buffers: typed, strided storage that an engine provides. */
#ifndef AK_ENGINES_BUFFER_H
#define AK_ENGINES_BUFFER_H

#include "anekit/runtime.h"
#include "ir/type.h"

/* How storage that is not plain host memory is reached and released. */
typedef struct ak_storage {
    anekit_status (*lock)(anekit_buffer *buffer); /* makes `data` valid for the processor */
    void (*unlock)(anekit_buffer *buffer);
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
};

/* Zeroed dense host memory. A type with unknown dimensions gets none until it is resized. */
anekit_status ak_buffer_create_host(const anekit_type *type, anekit_buffer **out_buffer);

/* Gives a host buffer the static shape that a run produced. The contents are lost. */
anekit_status ak_buffer_resize(anekit_buffer *buffer, const anekit_type *type);

/* An engine brackets its use of `data` with these. */
anekit_status ak_buffer_lock(anekit_buffer *buffer);
void ak_buffer_unlock(anekit_buffer *buffer);

bool ak_buffer_is_dense(const anekit_buffer *buffer);

#endif
