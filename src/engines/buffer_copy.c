/* Copies between buffers and dense arrays, across row padding and element types. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "engines/buffer.h"
#include "kernels/copy.h"

#define CHUNK 512
#define FP32_EXPONENT_BITS 0x7f800000U

/* Setting the lowest bit of an fp32 value lifts a tie, and moves no other value across one. */
static void narrow_run(const anekit_array *source, const anekit_array *target, int64_t count) {
    uint32_t bits[CHUNK] = {0};
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = ak_min(CHUNK, count - start);
        memcpy(bits, (const float *)source->data + start, (size_t)length * sizeof(float));
        for (int i = 0; i < CHUNK; i++) {
            bits[i] |= (bits[i] & FP32_EXPONENT_BITS) != FP32_EXPONENT_BITS;
        }
        ak_convert((uint16_t *)target->data + start, ANEKIT_FP16, bits, ANEKIT_FP32, length);
    }
}

static anekit_array row_of(const anekit_buffer *buffer, int64_t row) {
    int64_t offset = 0;
    for (int axis = buffer->type.rank - 2; axis >= 0; axis--) {
        offset += row % buffer->type.dims[axis] * buffer->strides[axis];
        row /= buffer->type.dims[axis];
    }
    return (anekit_array){buffer->type, (char *)buffer->data +
                                            (size_t)offset * ak_dtype_size(buffer->type.dtype)};
}

/* The rows of both are contiguous. */
static void narrow_rows(const anekit_buffer *source, const anekit_buffer *target) {
    int64_t count = anekit_type_count(&source->type);
    bool is_dense = ak_buffer_is_dense(source) && ak_buffer_is_dense(target);
    int64_t length = is_dense ? count : source->type.dims[source->type.rank - 1];
    for (int64_t row = 0; row * length < count; row++) {
        anekit_array from = row_of(source, row);
        anekit_array to = row_of(target, row);
        narrow_run(&from, &to, length);
    }
}

static ak_strided last_axes(const anekit_buffer *buffer, int count) {
    return (ak_strided){buffer->data, buffer->type.dtype,
                        buffer->strides + buffer->type.rank - count};
}

/* Both are locked. Only types of whole bytes are ever padded. */
static void copy_elements(const anekit_buffer *source, const anekit_buffer *target) {
    const anekit_type *type = &source->type;
    if (ak_buffer_is_dense(source) && ak_buffer_is_dense(target)) {
        ak_convert(target->data, target->type.dtype, source->data, type->dtype,
                   anekit_type_count(type));
        return;
    }
    int rank = (int)ak_min(type->rank, target->type.rank);
    ak_copy_strided(rank, type->dims + type->rank - rank, last_axes(target, rank),
                    last_axes(source, rank));
}

anekit_status ak_buffer_transfer(anekit_buffer *source, anekit_buffer *target) {
    AK_TRY(ak_buffer_lock(source, AK_READ));
    anekit_status status = ak_buffer_lock(target, AK_WRITE);
    if (status == ANEKIT_OK) {
        bool narrows = source->type.dtype == ANEKIT_FP32 && target->type.dtype == ANEKIT_FP16;
        (narrows ? narrow_rows : copy_elements)(source, target);
        ak_buffer_unlock(target, AK_WRITE);
    }
    ak_buffer_unlock(source, AK_READ);
    return status;
}

/* Whether the element at `index` keeps its value as `dtype`, apart from the rounding of floats. */
static bool survives(const anekit_array *array, int64_t index, anekit_dtype dtype) {
    uint64_t storage = 0;
    anekit_array converted = {ak_tensor_type(dtype, 0, NULL), &storage};
    double value = anekit_array_get(array, index);
    if (ak_dtype_is_float(dtype)) {
        anekit_array_set(&converted, 0, value);
        return isfinite(anekit_array_get(&converted, 0));
    }
    double past_greatest = dtype == ANEKIT_UINT64 ? 0x1p64 : (double)ak_dtype_max(dtype) + 1;
    return value == floor(value) && value >= (double)ak_dtype_min(dtype) && value < past_greatest;
}

static anekit_status check_run(const anekit_array *run, int64_t first, int64_t length,
                               anekit_dtype dtype) {
    for (int64_t i = 0; i < length; i++) {
        if (!survives(run, i, dtype)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "element %" PRId64 " of the %s data is %.17g, which %s cannot hold",
                           first + i, anekit_dtype_name(run->type.dtype), anekit_array_get(run, i),
                           anekit_dtype_name(dtype));
        }
    }
    return ANEKIT_OK;
}

static anekit_status check_values(const anekit_buffer *source, anekit_dtype dtype) {
    anekit_dtype from = source->type.dtype;
    if (from == dtype || (ak_dtype_is_float(from) && ak_dtype_is_float(dtype))) {
        return ANEKIT_OK;
    }
    if (from == ANEKIT_STRING || dtype == ANEKIT_STRING) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s does not convert to %s",
                       anekit_dtype_name(from), anekit_dtype_name(dtype));
    }
    int64_t count = anekit_type_count(&source->type);
    int64_t length = ak_buffer_is_dense(source) ? count : source->type.dims[source->type.rank - 1];
    for (int64_t row = 0; row * length < count; row++) {
        anekit_array run = row_of(source, row);
        AK_TRY(check_run(&run, row * length, length, dtype));
    }
    return ANEKIT_OK;
}

/* Checks the caller's array against the buffer, and describes it as a buffer. */
static anekit_status wrap_array(const anekit_buffer *buffer, const anekit_array *array,
                                anekit_buffer *out_wrapper) {
    AK_TRY(ak_buffer_check_idle(buffer));
    AK_TRY(ak_buffer_check_ready(buffer));
    if (array == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the array is null");
    }
    AK_TRY(ak_type_validate(&array->type));
    if (!ak_same_shape(&buffer->type, &array->type)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "expected the shape of %s, but the array is %s",
                       AK_TYPE_TEXT(&buffer->type), AK_TYPE_TEXT(&array->type));
    }
    if (array->data == NULL && anekit_type_count(&array->type) > 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the array's data is null");
    }
    ak_buffer_view_array(array, out_wrapper);
    return ANEKIT_OK;
}

static anekit_status copy_checked(anekit_buffer *buffer, const anekit_array *array, bool inward) {
    anekit_buffer wrapper;
    AK_TRY(wrap_array(buffer, array, &wrapper));
    ak_access access = inward ? AK_WRITE : AK_READ;
    AK_TRY(ak_buffer_lock(buffer, access));
    const anekit_buffer *source = inward ? &wrapper : buffer;
    const anekit_buffer *target = inward ? buffer : &wrapper;
    anekit_status status = check_values(source, target->type.dtype);
    if (status == ANEKIT_OK) {
        copy_elements(source, target);
    }
    ak_buffer_unlock(buffer, access);
    return status;
}

anekit_status anekit_buffer_write(anekit_buffer *buffer, const anekit_array *array) {
    return copy_checked(buffer, array, true);
}

anekit_status anekit_buffer_read(anekit_buffer *buffer, const anekit_array *array) {
    return copy_checked(buffer, array, false);
}
