#include "passes/specialize.h"

#include "base/memory.h"
#include "passes/fold.h"
#include "passes/input_shapes.h"
#include "passes/prune.h"

anekit_status ak_specialize(const ak_graph *graph, const ak_specialize_options *options,
                            ak_graph **out_graph) {
    *out_graph = NULL;
    ak_specialize_options chosen = options == NULL ? (ak_specialize_options){0} : *options;
    anekit_type *types = ak_alloc(graph->body.param_count, sizeof(anekit_type));
    if (types == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph *folded = NULL;
    anekit_status status = ak_choose_input_types(graph, chosen.shapes, chosen.shape_count, types);
    if (status == ANEKIT_OK) {
        ak_fold_options fold = {types, chosen.keep_constexpr, chosen.keep_int8_weights};
        status = ak_fold(graph, &fold, &folded);
    }
    if (status == ANEKIT_OK) {
        status = ak_prune(folded, out_graph);
    }
    ak_graph_release(folded);
    ak_free(types);
    return status;
}
