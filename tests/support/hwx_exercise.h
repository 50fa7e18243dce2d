/* Puts the bytes of an HWX file, which may be damaged, through all that reads one. */
#ifndef TESTS_SUPPORT_HWX_EXERCISE_H
#define TESTS_SUPPORT_HWX_EXERCISE_H

#include <stddef.h>

#include "anekit/status.h"

/* Decodes, describes, extracts, emulates and encodes. Gives the first failure of decoding or
 * emulating, and aborts if what it encodes cannot be read again. */
anekit_status hwx_exercise(const void *data, size_t size);

#endif
