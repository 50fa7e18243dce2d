#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/sanitizer.h"

#define ALIGNMENT 16

/* Under AddressSanitizer each allocation gets a chunk of its own, so that overruns are seen. */
#ifdef AK_SANITIZE_ADDRESS
#define FIRST_CHUNK 0
#else
#define FIRST_CHUNK 1024
#endif
#define LARGEST_CHUNK ((size_t)64 << 10)

typedef struct ak_arena_chunk {
    struct ak_arena_chunk *next;
    size_t used;
    size_t size;
    alignas(ALIGNMENT) char data[];
} chunk;

static chunk *add_chunk(ak_arena *arena, size_t bytes) {
    size_t size = arena->chunks != NULL && FIRST_CHUNK > 0 ? 2 * arena->chunks->size : 0;
    size = (size_t)ak_clamp((int64_t)size, FIRST_CHUNK, LARGEST_CHUNK);
    bool is_single = bytes > size / 2;
    size = is_single ? bytes : size;
    chunk *added = ak_alloc(1, sizeof(chunk) + size);
    if (added == NULL) {
        return NULL;
    }
    added->size = size;
    /* A chunk for one large item goes second, so that the first can still be filled. */
    chunk **link = is_single && arena->chunks != NULL ? &arena->chunks->next : &arena->chunks;
    added->next = *link;
    *link = added;
    return added;
}

void *ak_arena_alloc(ak_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        ak_set_message("out of memory");
        return NULL;
    }
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    chunk *current = arena->chunks;
    if (current == NULL || current->size - current->used < bytes) {
        current = add_chunk(arena, bytes);
        if (current == NULL) {
            return NULL;
        }
    }
    void *memory = current->data + current->used;
    current->used += bytes;
    return memory;
}

void *ak_arena_copy(ak_arena *arena, const void *data, size_t size) {
    void *copy = ak_arena_alloc(arena, 1, size);
    if (copy != NULL && size > 0) {
        memcpy(copy, data, size);
    }
    return copy;
}

char *ak_arena_string(ak_arena *arena, const char *text, size_t length) {
    char *copy = ak_arena_alloc(arena, 1, length + 1);
    if (copy != NULL && length > 0) {
        memcpy(copy, text, length);
    }
    return copy;
}

char *ak_arena_format(ak_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = ak_arena_alloc(arena, 1, size);
    if (text != NULL) {
        va_start(arguments, format);
        (void)vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

anekit_status ak_arena_reserve(ak_arena *arena, void *items_address, size_t *capacity,
                               size_t needed, size_t item_size) {
    if (needed <= *capacity) {
        return ANEKIT_OK;
    }
    size_t grown = ak_grown_capacity(*capacity, needed);
    void *items = ak_arena_alloc(arena, grown, item_size);
    if (items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (*capacity > 0) {
        void *old_items = NULL;
        memcpy(&old_items, items_address, sizeof old_items);
        memcpy(items, old_items, *capacity * item_size);
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return ANEKIT_OK;
}

void ak_arena_free(ak_arena *arena) {
    while (arena->chunks != NULL) {
        chunk *next = arena->chunks->next;
        ak_free(arena->chunks);
        arena->chunks = next;
    }
}
