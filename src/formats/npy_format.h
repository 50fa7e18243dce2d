/* What reading and writing .npy files share. */
#ifndef AK_FORMATS_NPY_FORMAT_H
#define AK_FORMATS_NPY_FORMAT_H

#include "base/bytes.h"
#include "ir/type.h"

#define AK_NPY_MAGIC "\x93NUMPY"
#define AK_NPY_MAGIC_SIZE 6

/* NumPy's name for the type without its byte order, such as "f2"; null if NumPy has none. */
static inline const char *ak_npy_code(anekit_dtype dtype) {
    static const char *const codes[AK_DTYPE_COUNT] = {
        [ANEKIT_FP16] = "f2",   [ANEKIT_FP32] = "f4",   [ANEKIT_FP64] = "f8",
        [ANEKIT_INT8] = "i1",   [ANEKIT_INT16] = "i2",  [ANEKIT_INT32] = "i4",
        [ANEKIT_INT64] = "i8",  [ANEKIT_UINT8] = "u1",  [ANEKIT_UINT16] = "u2",
        [ANEKIT_UINT32] = "u4", [ANEKIT_UINT64] = "u8", [ANEKIT_BOOL] = "b1",
    };
    return codes[dtype];
}

/* The array where it lies, perhaps misaligned. Its data is null if loading would rearrange it. */
anekit_status ak_npy_view(const ak_bytes *file, anekit_array *out_view);

#endif
