/* Every heap allocation of the library passes through here. */
#ifndef AK_BASE_MEMORY_H
#define AK_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define AK_ALIGNMENT 64

/* These return null on failure, with the error message set. Release with ak_free. */
void *ak_alloc(size_t count, size_t size); /* zeroed */
void *ak_alloc_aligned(size_t size);       /* not zeroed; aligned to AK_ALIGNMENT */
void ak_free(void *memory);

/* The capacity that a growing array takes next. */
size_t ak_grown_capacity(size_t capacity, size_t needed);

/* Makes room for `needed` items in a heap array, by doubling. New items are zeroed. */
anekit_status ak_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* Fails with ANEKIT_LIMIT when `what` needs more memory than the machine or the process has. */
anekit_status ak_check_memory(int64_t bytes, const char *what);

/* How many allocations this process has made, for tests of "allocates nothing". */
uint64_t ak_allocation_count(void);

#endif
