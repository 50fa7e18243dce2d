/* Dense arrays, one element at a time. */
#include <math.h>

#include "base/arguments.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "ir/type.h"

anekit_status anekit_array_create(const anekit_type *type, anekit_array *out_array) {
    AK_REQUIRE(type);
    AK_REQUIRE(out_array);
    anekit_type wanted = *type;
    *out_array = (anekit_array){.type = wanted};
    AK_TRY(ak_type_validate(&wanted));
    if (!ak_type_is_static(&wanted)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "an array needs a known shape, not %s",
                       AK_TYPE_TEXT(&wanted));
    }
    int64_t bytes = ak_type_bytes(&wanted);
    AK_TRY(ak_check_memory(bytes, "the array"));
    out_array->data = ak_alloc((size_t)bytes, 1);
    return out_array->data != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

void anekit_array_free(anekit_array *array) {
    if (array != NULL) {
        ak_free(array->data);
        array->data = NULL;
    }
}

static int64_t get_packed(const anekit_array *array, int64_t index) {
    int bits = anekit_dtype_bits(array->type.dtype);
    const uint8_t *bytes = (const uint8_t *)array->data + index * bits / 8;
    int shift = (int)(index * bits % 8);
    int window = bytes[0] | (shift + bits > 8 ? bytes[1] << 8 : 0);
    int field = (window >> shift) & ((1 << bits) - 1);
    return array->type.dtype == ANEKIT_INT4 ? (field ^ 8) - 8 : field;
}

static void set_packed(const anekit_array *array, int64_t index, int64_t value) {
    int bits = anekit_dtype_bits(array->type.dtype);
    uint8_t *bytes = (uint8_t *)array->data + index * bits / 8;
    int shift = (int)(index * bits % 8);
    unsigned mask = ((1U << bits) - 1) << shift;
    unsigned field = ((unsigned)value << shift) & mask;
    bytes[0] = (uint8_t)((bytes[0] & ~mask) | field);
    if (shift + bits > 8) {
        bytes[1] = (uint8_t)((bytes[1] & ~(mask >> 8)) | (field >> 8));
    }
}

static int64_t saturate(double value, anekit_dtype dtype) {
    if (isnan(value)) {
        return 0;
    }
    if (value <= (double)ak_dtype_min(dtype)) {
        return ak_dtype_min(dtype);
    }
    return value >= (double)ak_dtype_max(dtype) ? ak_dtype_max(dtype) : (int64_t)value;
}

int64_t ak_array_get_int(const anekit_array *array, int64_t index) {
    switch (array->type.dtype) {
    case ANEKIT_INT8:
        return ((const int8_t *)array->data)[index];
    case ANEKIT_INT16:
        return ((const int16_t *)array->data)[index];
    case ANEKIT_INT32:
        return ((const int32_t *)array->data)[index];
    case ANEKIT_INT64:
    case ANEKIT_UINT64:
        return ((const int64_t *)array->data)[index];
    case ANEKIT_UINT8:
        return ((const uint8_t *)array->data)[index];
    case ANEKIT_UINT16:
        return ((const uint16_t *)array->data)[index];
    case ANEKIT_UINT32:
        return ((const uint32_t *)array->data)[index];
    case ANEKIT_BOOL:
        return ((const uint8_t *)array->data)[index] != 0;
    case ANEKIT_STRING:
        return 0;
    case ANEKIT_FP16:
    case ANEKIT_BF16:
    case ANEKIT_FP32:
    case ANEKIT_FP64:
        return saturate(anekit_array_get(array, index), ANEKIT_INT64);
    default:
        return get_packed(array, index);
    }
}

void ak_array_set_int(const anekit_array *array, int64_t index, int64_t value) {
    switch (array->type.dtype) {
    case ANEKIT_INT8:
    case ANEKIT_UINT8:
        ((uint8_t *)array->data)[index] = (uint8_t)value;
        break;
    case ANEKIT_INT16:
    case ANEKIT_UINT16:
        ((uint16_t *)array->data)[index] = (uint16_t)value;
        break;
    case ANEKIT_INT32:
    case ANEKIT_UINT32:
        ((uint32_t *)array->data)[index] = (uint32_t)value;
        break;
    case ANEKIT_INT64:
    case ANEKIT_UINT64:
        ((int64_t *)array->data)[index] = value;
        break;
    case ANEKIT_BOOL:
        ((uint8_t *)array->data)[index] = value != 0;
        break;
    case ANEKIT_STRING:
        break;
    case ANEKIT_FP16:
    case ANEKIT_BF16:
    case ANEKIT_FP32:
    case ANEKIT_FP64:
        anekit_array_set(array, index, (double)value);
        break;
    default:
        set_packed(array, index, value);
    }
}

double anekit_array_get(const anekit_array *array, int64_t index) {
    switch (array->type.dtype) {
    case ANEKIT_FP32:
        return ((const float *)array->data)[index];
    case ANEKIT_FP16:
        return ak_fp16_to_float(((const uint16_t *)array->data)[index]);
    case ANEKIT_BF16:
        return ak_bf16_to_float(((const uint16_t *)array->data)[index]);
    case ANEKIT_FP64:
        return ((const double *)array->data)[index];
    case ANEKIT_UINT64:
        return (double)((const uint64_t *)array->data)[index];
    default:
        return (double)ak_array_get_int(array, index);
    }
}

void anekit_array_set(const anekit_array *array, int64_t index, double value) {
    switch (array->type.dtype) {
    case ANEKIT_FP32:
        ((float *)array->data)[index] = (float)value;
        break;
    case ANEKIT_FP16:
        ((uint16_t *)array->data)[index] = ak_fp16_from_double(value);
        break;
    case ANEKIT_BF16:
        ((uint16_t *)array->data)[index] = ak_bf16_from_double(value);
        break;
    case ANEKIT_FP64:
        ((double *)array->data)[index] = value;
        break;
    case ANEKIT_BOOL:
        ak_array_set_int(array, index, value != 0);
        break;
    default:
        ak_array_set_int(array, index, saturate(value, array->type.dtype));
    }
}
