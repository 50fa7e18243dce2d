/* Allocations that are released together. A zeroed ak_arena is empty and ready. */
#ifndef AK_BASE_ARENA_H
#define AK_BASE_ARENA_H

#include <stddef.h>

#include "base/error.h"

typedef struct ak_arena {
    struct ak_arena_chunk *chunks;
} ak_arena;

/* These return null on failure, with the error message set. */
void *ak_arena_alloc(ak_arena *arena, size_t count, size_t size); /* zeroed, 16-byte aligned */
void *ak_arena_copy(ak_arena *arena, const void *data, size_t size);
char *ak_arena_string(ak_arena *arena, const char *text, size_t length);
char *ak_arena_format(ak_arena *arena, const char *format, ...) AK_PRINTF(2);

/* ak_reserve for an array that lives in the arena. */
anekit_status ak_arena_reserve(ak_arena *arena, void *items_address, size_t *capacity,
                               size_t needed, size_t item_size);

void ak_arena_free(ak_arena *arena);

#endif
