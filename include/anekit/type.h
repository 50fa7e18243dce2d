/* Element types, shapes and dense arrays. */
#ifndef ANEKIT_TYPE_H
#define ANEKIT_TYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "anekit/status.h"

#define ANEKIT_MAX_RANK 8
#define ANEKIT_UNKNOWN_DIM (-1)

typedef enum anekit_dtype {
    ANEKIT_FP32,
    ANEKIT_FP16,
    ANEKIT_BF16,
    ANEKIT_FP64,
    ANEKIT_INT4,
    ANEKIT_INT8,
    ANEKIT_INT16,
    ANEKIT_INT32,
    ANEKIT_INT64,
    ANEKIT_UINT1,
    ANEKIT_UINT2,
    ANEKIT_UINT3,
    ANEKIT_UINT4,
    ANEKIT_UINT6,
    ANEKIT_UINT8,
    ANEKIT_UINT16,
    ANEKIT_UINT32,
    ANEKIT_UINT64,
    ANEKIT_BOOL,   /* one byte, 0 or 1 */
    ANEKIT_STRING, /* one `const char *` */
} anekit_dtype;

typedef enum anekit_kind {
    ANEKIT_TENSOR, /* a scalar is a tensor of rank 0 */
    ANEKIT_STATE,  /* a tensor that persists between runs */
    ANEKIT_LIST,   /* `length` tensors of this dtype and shape */
    ANEKIT_DICT,   /* `key_dtype` to scalars of `dtype`; its data is the vector of values */
} anekit_kind;

typedef struct anekit_type {
    anekit_dtype dtype;
    int rank;
    int64_t dims[ANEKIT_MAX_RANK]; /* a size, or ANEKIT_UNKNOWN_DIM */
    anekit_kind kind;
    anekit_dtype key_dtype; /* dicts only */
    int64_t length;         /* lists only; may be ANEKIT_UNKNOWN_DIM */
} anekit_type;

/* Dense row-major elements. Types narrower than a byte form one bit stream, low bits first. */
typedef struct anekit_array {
    anekit_type type;
    void *data;
} anekit_array;

/* The data for the input of that name. */
typedef struct anekit_named_array {
    const char *name;
    anekit_array array;
} anekit_named_array;

/* The name that MIL uses, such as "fp16". */
ANEKIT_API const char *anekit_dtype_name(anekit_dtype dtype);
ANEKIT_API bool anekit_dtype_from_name(const char *name, anekit_dtype *out_dtype);
ANEKIT_API int anekit_dtype_bits(anekit_dtype dtype);

/* The number of elements, or -1 when a dimension is unknown or the product is absurd. */
ANEKIT_API int64_t anekit_type_count(const anekit_type *type);

typedef struct anekit_type_text {
    char text[256];
} anekit_type_text;

/* The type as MIL writes it, such as "tensor<fp16, [1, ?]>". */
ANEKIT_API anekit_type_text anekit_type_format(const anekit_type *type);

/* Allocates zeroed elements. Release them with anekit_array_free. */
ANEKIT_API anekit_status anekit_array_create(const anekit_type *type, anekit_array *out_array);
ANEKIT_API void anekit_array_free(anekit_array *array);

/* One element of a numeric or boolean array, by flat index. */
ANEKIT_API double anekit_array_get(const anekit_array *array, int64_t index);

/* Floats round to nearest even; integers truncate and saturate, and take NaN as 0. */
ANEKIT_API void anekit_array_set(const anekit_array *array, int64_t index, double value);

#endif
