/* Files for the readers that take a path. */
#ifndef TESTS_FUZZ_FILES_H
#define TESTS_FUZZ_FILES_H

#include "fuzz/harness.h"

#define FUZZ_MOST_WEIGHTS (64 << 10)

/* A path in a private folder, which is emptied after each input. Valid until then. */
const char *fuzz_path(const char *name);

/* Makes the file and the folders above it, unless `content` is an absent part. Gives its path. */
const char *fuzz_write(const char *name, fuzz_bytes content);
void fuzz_append(const char *name, fuzz_bytes content);

/* Appends up to FUZZ_MOST_WEIGHTS bytes that are small, finite numbers in every float type. */
void fuzz_append_weights(const char *name, size_t size);

void fuzz_clear_folder(void);

#endif
