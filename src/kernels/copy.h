/* Moves elements between layouts and element types. Neither call allocates. */
#ifndef AK_KERNELS_COPY_H
#define AK_KERNELS_COPY_H

#include "ir/type.h"

/* Equal types keep their bits; others convert as anekit_array_set does. Packed types are allowed.
 */
void ak_convert(void *to, anekit_dtype to_dtype, const void *from, anekit_dtype from_dtype,
                int64_t count);

/* Elements of at least one byte. Strides are in elements; a source's may be zero or negative. */
typedef struct ak_strided {
    void *data;
    anekit_dtype dtype;
    const int64_t *strides;
} ak_strided;

/* As ak_convert, for a box of `dims`. The two sides must not overlap. */
void ak_copy_strided(int rank, const int64_t *dims, ak_strided to, ak_strided from);

#endif
