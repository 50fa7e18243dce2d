/* Names that were made up in one pass gain a suffix in each later one that makes them up again. So
 * at the end every name that the program did not have is made up anew. */
#include <string.h>

#include "base/name_map.h"
#include "target/legalize/pass.h"

static bool is_from_program(const ak_name_map *names, const char *name) {
    size_t length = strlen(name);
    size_t suffix = strlen(AK_MOVED_SUFFIX);
    bool is_moved = length > suffix && strcmp(name + length - suffix, AK_MOVED_SUFFIX) == 0;
    return ak_name_map_get(names, name, length) != NULL ||
           (is_moved && ak_name_map_get(names, name, length - suffix) != NULL);
}

static void forget_made_up_name(const ak_name_map *names, ak_value *value) {
    if (value->name != NULL && !is_from_program(names, value->name)) {
        value->name = NULL;
    }
}

static anekit_status copy_unnamed(ak_rewriter *rewriter, const ak_node *node) {
    const ak_node *copy = ak_rewrite_copy(rewriter, node);
    for (size_t slot = 0; copy != NULL && slot < copy->input_count; slot++) {
        forget_made_up_name(rewriter->context, copy->inputs[slot].value);
    }
    return ANEKIT_OK;
}

anekit_status ak_renew_names(ak_graph **graph, const ak_graph *source) {
    ak_name_map names = {0};
    anekit_status status = ANEKIT_OK;
    for (size_t id = 0; status == ANEKIT_OK && id < source->value_count; id++) {
        const char *name = source->values[id]->name;
        status = ak_name_map_put(&names, name, strlen(name), source->values[id]);
    }
    ak_graph *renamed = NULL;
    if (status == ANEKIT_OK) {
        status = ak_rewrite(*graph, &(ak_rewrite_options){copy_unnamed, &names}, &renamed);
    }
    ak_name_map_free(&names);
    if (status == ANEKIT_OK) {
        ak_graph_release(*graph);
        *graph = renamed;
    }
    return status;
}
