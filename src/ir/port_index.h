/* Finding the inputs and outputs of a finished graph by name. */
#ifndef AK_IR_PORT_INDEX_H
#define AK_IR_PORT_INDEX_H

#include "ir/graph.h"

/* An input that is returned as it is has one name for both. */
typedef struct ak_named_port {
    bool is_input;
    size_t input_index;
    const ak_flexible_input *flexible; /* or null */
    const ak_value *output;            /* or null */
} ak_named_port;

anekit_status ak_index_ports(ak_graph *graph);

/* All zeros when no port has the name. */
ak_named_port ak_find_port(const ak_graph *graph, const char *name);

#endif
