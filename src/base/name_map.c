#include "base/name_map.h"

#include <string.h>

#include "base/digest.h"
#include "base/memory.h"

typedef struct ak_name_entry {
    const char *name; /* null in a free entry */
    size_t length;
    uint64_t hash;
    void *value;
} entry;

/* The high half is folded in because only the low bits pick the entry. */
static uint64_t hash_name(const char *name, size_t length) {
    uint64_t hash = ak_digest(AK_DIGEST_START, name, length);
    return hash ^ (hash >> 32);
}

static entry *find_entry(const ak_name_map *map, const char *name, size_t length, uint64_t hash) {
    for (size_t index = hash;; index++) {
        entry *candidate = &map->entries[index & (map->capacity - 1)];
        if (candidate->name == NULL || (candidate->hash == hash && candidate->length == length &&
                                        memcmp(candidate->name, name, length) == 0)) {
            return candidate;
        }
    }
}

static anekit_status grow(ak_name_map *map) {
    ak_name_map grown = {.capacity = map->capacity > 0 ? 2 * map->capacity : 32,
                         .count = map->count};
    grown.entries = ak_alloc(grown.capacity, sizeof(entry));
    if (grown.entries == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        const entry *old = &map->entries[i];
        if (old->name != NULL) {
            *find_entry(&grown, old->name, old->length, old->hash) = *old;
        }
    }
    ak_free(map->entries);
    *map = grown;
    return ANEKIT_OK;
}

void *ak_name_map_get(const ak_name_map *map, const char *name, size_t length) {
    return map->count > 0 ? find_entry(map, name, length, hash_name(name, length))->value : NULL;
}

anekit_status ak_name_map_put(ak_name_map *map, const char *name, size_t length, void *value) {
    if (2 * map->count >= map->capacity) {
        AK_TRY(grow(map));
    }
    uint64_t hash = hash_name(name, length);
    entry *found = find_entry(map, name, length, hash);
    map->count += found->name == NULL;
    *found = (entry){name, length, hash, value};
    return ANEKIT_OK;
}

void ak_name_map_free(ak_name_map *map) {
    ak_free(map->entries);
    *map = (ak_name_map){0};
}
