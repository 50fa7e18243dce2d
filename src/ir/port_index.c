#include "ir/port_index.h"

#include <string.h>

static ak_named_port *port_named(const ak_graph *graph, const char *name) {
    return ak_name_map_get(&graph->ports_by_name, name, strlen(name));
}

static anekit_status add_port(ak_graph *graph, const char *name, ak_named_port **out_port) {
    *out_port = port_named(graph, name);
    if (*out_port != NULL) {
        return ANEKIT_OK;
    }
    *out_port = ak_arena_alloc(&graph->arena, 1, sizeof(ak_named_port));
    if (*out_port == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&graph->ports_by_name, name, strlen(name), *out_port);
}

anekit_status ak_index_ports(ak_graph *graph) {
    const ak_block *body = &graph->body;
    ak_named_port *port = NULL;
    for (size_t i = 0; i < body->param_count; i++) {
        AK_TRY(add_port(graph, body->params[i]->name, &port));
        port->is_input = true;
        port->input_index = i;
    }
    for (size_t i = 0; i < body->output_count; i++) {
        AK_TRY(add_port(graph, body->outputs[i]->name, &port));
        port->output = body->outputs[i];
    }
    for (size_t i = 0; i < graph->flexible_count; i++) {
        port = port_named(graph, graph->flexible[i].name);
        if (port != NULL) {
            port->flexible = &graph->flexible[i];
        }
    }
    return ANEKIT_OK;
}

ak_named_port ak_find_port(const ak_graph *graph, const char *name) {
    const ak_named_port *port = port_named(graph, name);
    return port != NULL ? *port : (ak_named_port){0};
}
