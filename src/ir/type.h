/* Types and dense tensors, beyond what the public header offers. */
#ifndef AK_IR_TYPE_H
#define AK_IR_TYPE_H

#include "anekit/type.h"
#include "base/error.h"

#define AK_DTYPE_COUNT (ANEKIT_STRING + 1)

/* No tensor has more elements, so byte and bit counts and sums of a few cannot overflow. */
#define AK_MAX_ELEMENTS ((int64_t)1 << 48)

bool ak_dtype_is_float(anekit_dtype dtype);
bool ak_dtype_is_integer(anekit_dtype dtype);
bool ak_dtype_is_signed(anekit_dtype dtype);

/* Bytes in one element; 0 for types narrower than a byte. */
size_t ak_dtype_size(anekit_dtype dtype);

/* The least and greatest values of an integer or boolean type, held to the range of int64. */
int64_t ak_dtype_min(anekit_dtype dtype);
int64_t ak_dtype_max(anekit_dtype dtype);

anekit_type ak_tensor_type(anekit_dtype dtype, int rank, const int64_t *dims);

/* Refuses a bad kind, dtype, rank or dimension, and more than AK_MAX_ELEMENTS. */
anekit_status ak_type_validate(const anekit_type *type);

bool ak_type_is_static(const anekit_type *type);
bool ak_same_shape(const anekit_type *a, const anekit_type *b);
bool ak_type_equal(const anekit_type *a, const anekit_type *b);

/* Fills in what `type` leaves unknown from `other`. False, and no change, if they conflict. */
bool ak_type_refine(anekit_type *type, const anekit_type *other);

/* The size of the dense elements, or -1 as for anekit_type_count. */
int64_t ak_type_bytes(const anekit_type *type);

/* Row-major strides, in elements. */
void ak_dense_strides(const anekit_type *type, int64_t *out_strides);

/* For a "%s" in a message; valid to the end of the full expression. */
#define AK_TYPE_TEXT(type) (anekit_type_format(type).text)

/* As anekit_array_get and anekit_array_set, but exact for 64-bit integers. Setting wraps. */
int64_t ak_array_get_int(const anekit_array *array, int64_t index);
void ak_array_set_int(const anekit_array *array, int64_t index, int64_t value);

#endif
