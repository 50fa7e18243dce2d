/* NumPy's .npy files. */
#ifndef ANEKIT_NPY_H
#define ANEKIT_NPY_H

#include "anekit/type.h"

/* Reads any version, byte order and element order. Release the result with anekit_array_free. */
ANEKIT_API anekit_status anekit_npy_load(const char *path, anekit_array *out_array);

ANEKIT_API anekit_status anekit_npy_save(const char *path, const anekit_array *array);

#endif
