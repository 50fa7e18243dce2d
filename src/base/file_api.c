#include "anekit/file.h"
#include "base/file.h"

anekit_status anekit_file_write(const char *path, const void *data, size_t size) {
    if (path == NULL || (data == NULL && size > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_file_write: the path or data is null");
    }
    return ak_file_write_named(path, data, size);
}
