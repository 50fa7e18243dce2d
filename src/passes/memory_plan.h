/* Packs values into one block of memory by their lifetimes. */
#ifndef AK_PASSES_MEMORY_PLAN_H
#define AK_PASSES_MEMORY_PLAN_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ak_lifetime {
    int64_t size;   /* in bytes */
    size_t first;   /* the step that writes it */
    size_t last;    /* the last step that reads it */
    int64_t offset; /* the result: a multiple of AK_ALIGNMENT */
} ak_lifetime;

/* Two lifetimes that share a step never overlap. Fails if the machine lacks the memory. */
anekit_status ak_plan_memory(ak_lifetime *lifetimes, size_t count, int64_t *out_size);

#endif
