/* Writing a file as the library does. */
#ifndef ANEKIT_FILE_H
#define ANEKIT_FILE_H

#include <stddef.h>

#include "anekit/status.h"

/* The file appears whole or not at all, so a failure loses nothing that was there. A link at
 * `path` is followed. */
ANEKIT_API anekit_status anekit_file_write(const char *path, const void *data, size_t size);

#endif
