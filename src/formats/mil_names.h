/* Chooses names that MIL text can hold. Those of a protobuf or of a builder may be any string. */
#ifndef AK_FORMATS_MIL_NAMES_H
#define AK_FORMATS_MIL_NAMES_H

#include "base/name_map.h"
#include "ir/graph.h"

/* The names taken in one scope. Start it with `taken` zeroed. */
typedef struct ak_mil_names {
    ak_arena *arena;
    ak_name_map taken;
    size_t next_suffix;
} ak_mil_names;

/* `wanted` itself if it is valid and free, else the nearest that is. */
anekit_status ak_mil_choose_name(ak_mil_names *names, const char *wanted, bool allow_reserved,
                                 const char **out_name);

/* A name for each value, by id. Valid names are kept, and ports have the first claim to the rest.
 */
anekit_status ak_mil_name_values(const ak_graph *graph, bool allow_reserved_ports, ak_arena *arena,
                                 const char ***out_names);

#endif
