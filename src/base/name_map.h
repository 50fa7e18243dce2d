/* A hash table from names to pointers. A zeroed ak_name_map is empty and ready. */
#ifndef AK_BASE_NAME_MAP_H
#define AK_BASE_NAME_MAP_H

#include <stddef.h>

#include "base/error.h"

typedef struct ak_name_map {
    struct ak_name_entry *entries;
    size_t capacity;
    size_t count;
} ak_name_map;

/* Null when the name is absent. */
void *ak_name_map_get(const ak_name_map *map, const char *name, size_t length);

/* Adds or replaces. The name is borrowed, and must outlive the map. */
anekit_status ak_name_map_put(ak_name_map *map, const char *name, size_t length, void *value);

void ak_name_map_free(ak_name_map *map);

#endif
