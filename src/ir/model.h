/* A model: its functions, and what its file said about them. */
#ifndef AK_IR_MODEL_H
#define AK_IR_MODEL_H

#include "base/name_map.h"
#include "ir/graph.h"

typedef struct ak_build_entry {
    const char *key;
    const char *value;
} ak_build_entry;

struct anekit_model {
    ak_graph **functions;
    size_t function_count;
    size_t function_capacity;
    ak_name_map functions_by_name;
    const char *default_function; /* null means "main", or else the first */
    const char *source_name;      /* the file that locations refer to, or null */
    const char *version;          /* "1.0" or "1.3" when it was read from text, else null */
    ak_build_entry *build_info;
    size_t build_info_count;
    const char **warnings;
    size_t warning_count;
    size_t warning_capacity;
    struct ak_quirk *quirks;     /* newest first; see ir/quirk.h */
    ak_name_map described_ports; /* see ir/features.h */
    ak_arena arena;
};

anekit_status ak_model_create(anekit_model **out_model);

/* Copies the name of the file that locations refer to, which may be null. */
anekit_status ak_model_name_source(anekit_model *model, const char *source_name);

/* Puts the name of the model's file, if it has one, before the message of a failure. */
anekit_status ak_with_source(anekit_status status, const anekit_model *model);

/* Retains the graph. Refuses a second function of one name. */
anekit_status ak_model_add_function(anekit_model *model, const ak_graph *graph);

anekit_status ak_model_warn(anekit_model *model, const char *format, ...) AK_PRINTF(2);

#endif
