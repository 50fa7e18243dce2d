/* NumPy's .npy files. */
#ifndef ANEKIT_NPY_H
#define ANEKIT_NPY_H

#include "anekit/type.h"

/* Reads any version, byte order and element order. Release the result with anekit_array_free. */
ANEKIT_API anekit_status anekit_npy_load(const char *path, anekit_array *out_array);

ANEKIT_API anekit_status anekit_npy_save(const char *path, const anekit_array *array);

/* "NAME.npy", the file that holds an input or output in a folder. So that a name cannot lead out of
 * the folder, '/', '\', '%' and control characters are written %XX. Returns the size that it needs,
 * and writes only if `capacity` is at least that. */
ANEKIT_API size_t anekit_npy_file_name(const char *name, char *out_file, size_t capacity);

#endif
