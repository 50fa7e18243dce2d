/* Data written to a temporary file that has no name, and then mapped. A zeroed ak_spill is empty
 * and ready. A failed write sticks in `status`. */
#ifndef AK_BASE_SPILL_H
#define AK_BASE_SPILL_H

#include <stdint.h>
#include <stdio.h>

#include "base/bytes.h"

typedef struct ak_spill {
    FILE *stream;
    uint64_t size;
    anekit_status status;
} ak_spill;

void ak_spill_append(ak_spill *spill, const void *data, size_t size);

/* Pads to AK_ALIGNMENT, and returns the offset of what comes next. */
uint64_t ak_spill_align(ak_spill *spill);

/* Gives null if nothing was written. The mapping outlives the spill. */
anekit_status ak_spill_map(ak_spill *spill, ak_bytes **out_bytes);
void ak_spill_close(ak_spill *spill);

#endif
