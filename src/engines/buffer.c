#include "engines/buffer.h"

#include <string.h>

#include "base/arguments.h"
#include "base/memory.h"

anekit_status ak_buffer_create_host(const anekit_type *type, anekit_buffer **out_buffer) {
    *out_buffer = NULL;
    anekit_buffer *buffer = ak_alloc(1, sizeof *buffer);
    if (buffer == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    buffer->type = *type;
    anekit_status status = ak_type_is_static(type) ? ak_buffer_resize(buffer, type) : ANEKIT_OK;
    if (status != ANEKIT_OK) {
        anekit_buffer_free(buffer);
        return status;
    }
    *out_buffer = buffer;
    return ANEKIT_OK;
}

static anekit_status lock_borrowed(anekit_buffer *buffer, ak_access access) {
    (void)buffer;
    (void)access;
    return ANEKIT_OK;
}

static void unlock_borrowed(anekit_buffer *buffer, ak_access access) {
    (void)buffer;
    (void)access;
}

static void release_borrowed(anekit_buffer *buffer) {
    (void)buffer;
}

static const ak_storage borrowed_storage = {lock_borrowed, unlock_borrowed, release_borrowed};

static anekit_status check_borrowable(const anekit_array *array) {
    AK_TRY(ak_type_validate(&array->type));
    if (array->type.kind == ANEKIT_LIST || ak_type_bytes(&array->type) < 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a buffer cannot hold %s",
                       AK_TYPE_TEXT(&array->type));
    }
    size_t alignment = ((size_t)anekit_dtype_bits(array->type.dtype) + 7) / 8;
    if (array->data == NULL || (uintptr_t)array->data % alignment != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the array's data is null, or is not aligned to %zu bytes", alignment);
    }
    return ANEKIT_OK;
}

void ak_buffer_view_array(const anekit_array *array, anekit_buffer *out_view) {
    *out_view =
        (anekit_buffer){.type = array->type, .data = array->data, .storage = &borrowed_storage};
    ak_dense_strides(&array->type, out_view->strides);
}

anekit_status anekit_buffer_wrap(const anekit_array *array, anekit_buffer **out_buffer) {
    AK_REQUIRE(out_buffer);
    *out_buffer = NULL;
    AK_REQUIRE(array);
    AK_TRY(check_borrowable(array));
    anekit_buffer *buffer = ak_alloc(1, sizeof *buffer);
    if (buffer == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_buffer_view_array(array, buffer);
    buffer->capacity = (size_t)ak_type_bytes(&array->type);
    *out_buffer = buffer;
    return ANEKIT_OK;
}

anekit_status ak_buffer_resize(anekit_buffer *buffer, const anekit_type *type) {
    if (buffer->storage != NULL) {
        if (ak_same_shape(&buffer->type, type)) {
            return ANEKIT_OK;
        }
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a fixed buffer of %s cannot become %s",
                       AK_TYPE_TEXT(&buffer->type), AK_TYPE_TEXT(type));
    }
    int64_t size = ak_type_bytes(type);
    if (size < 0) {
        return ak_fail(ANEKIT_LIMIT, "a buffer cannot hold %s", AK_TYPE_TEXT(type));
    }
    if ((size_t)size > buffer->capacity || buffer->data == NULL) {
        AK_TRY(ak_check_memory(size, AK_TYPE_TEXT(type)));
        void *data = ak_alloc_aligned((size_t)size);
        if (data == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        ak_free(buffer->data);
        buffer->data = memset(data, 0, (size_t)size);
        buffer->capacity = (size_t)size;
    }
    buffer->type = *type;
    ak_dense_strides(type, buffer->strides);
    return ANEKIT_OK;
}

void ak_buffer_retype(anekit_buffer *buffer, const anekit_type *type) {
    int64_t strides[ANEKIT_MAX_RANK] = {0};
    int added = type->rank - buffer->type.rank;
    int64_t span = 1;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        strides[axis] = axis >= added ? buffer->strides[axis - added] : span;
        span = strides[axis] * type->dims[axis];
    }
    memcpy(buffer->strides, strides, sizeof strides);
    buffer->type = *type;
}

/* Member by member, since another thread may be changing the holds. */
void ak_buffer_view(const anekit_buffer *buffer, const anekit_type *type, anekit_buffer *out_view) {
    out_view->type = buffer->type;
    memcpy(out_view->strides, buffer->strides, sizeof buffer->strides);
    out_view->data = buffer->data;
    out_view->capacity = buffer->capacity;
    out_view->storage = buffer->storage;
    out_view->handle = buffer->handle;
    ak_buffer_retype(out_view, type);
}

anekit_status ak_buffer_lock(anekit_buffer *buffer, ak_access access) {
    return buffer->storage == NULL ? ANEKIT_OK : buffer->storage->lock(buffer, access);
}

void ak_buffer_unlock(anekit_buffer *buffer, ak_access access) {
    if (buffer->storage != NULL) {
        buffer->storage->unlock(buffer, access);
    }
}

bool ak_buffer_is_dense(const anekit_buffer *buffer) {
    if (anekit_type_count(&buffer->type) <= 0) {
        return true;
    }
    int64_t expected = 1;
    for (int axis = buffer->type.rank - 1; axis >= 0; axis--) {
        if (buffer->type.dims[axis] > 1 && buffer->strides[axis] != expected) {
            return false;
        }
        expected *= buffer->type.dims[axis];
    }
    return true;
}

void anekit_buffer_free(anekit_buffer *buffer) {
    if (buffer == NULL || !ak_disown(&buffer->holds)) {
        return;
    }
    anekit_buffer_unmap(buffer);
    if (buffer->storage != NULL) {
        buffer->storage->release(buffer);
    } else {
        ak_free(buffer->data);
    }
    ak_free(buffer);
}

const anekit_type *anekit_buffer_type(const anekit_buffer *buffer) {
    return buffer == NULL ? NULL : &buffer->type;
}

const int64_t *anekit_buffer_strides(const anekit_buffer *buffer) {
    return buffer == NULL ? NULL : buffer->strides;
}

anekit_status ak_buffer_check_idle(const anekit_buffer *buffer) {
    if (buffer != NULL && ak_is_held(&buffer->holds)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a queued request is using the buffer; wait for it first");
    }
    return ANEKIT_OK;
}

anekit_status ak_buffer_check_unmapped(const anekit_buffer *buffer) {
    if (buffer == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the buffer is null");
    }
    if (buffer->is_mapped) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the buffer is mapped; call anekit_buffer_unmap first");
    }
    return ANEKIT_OK;
}

anekit_status ak_buffer_check_ready(const anekit_buffer *buffer) {
    AK_TRY(ak_buffer_check_unmapped(buffer));
    if (!ak_type_is_static(&buffer->type)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the buffer of %s has no shape until a run has written it",
                       AK_TYPE_TEXT(&buffer->type));
    }
    return ANEKIT_OK;
}

anekit_status anekit_buffer_map(anekit_buffer *buffer, void **out_data) {
    AK_REQUIRE(out_data);
    *out_data = NULL;
    AK_TRY(ak_buffer_check_idle(buffer));
    AK_TRY(ak_buffer_check_ready(buffer));
    AK_TRY(ak_buffer_lock(buffer, AK_WRITE));
    buffer->is_mapped = true;
    *out_data = buffer->data;
    return ANEKIT_OK;
}

void anekit_buffer_unmap(anekit_buffer *buffer) {
    if (buffer != NULL && buffer->is_mapped) {
        buffer->is_mapped = false;
        ak_buffer_unlock(buffer, AK_WRITE);
    }
}
