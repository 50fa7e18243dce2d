/* A model of one function of another. */
#include "anekit/runtime.h"
#include "base/arguments.h"
#include "ir/model.h"
#include "passes/specialize.h"

static anekit_status add_function(anekit_model *part, const ak_graph *function,
                                  const anekit_compile_options *options) {
    if (options->shape_count == 0) {
        return ak_model_add_function(part, function);
    }
    ak_specialize_options specialize = {options->shapes, options->shape_count, true};
    ak_graph *graph = NULL;
    AK_TRY(ak_specialize(function, &specialize, &graph));
    anekit_status status = ak_model_add_function(part, graph);
    ak_graph_release(graph);
    return status;
}

anekit_status anekit_model_extract(const anekit_model *model, const anekit_compile_options *options,
                                   anekit_model **out_model) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(model);
    anekit_compile_options chosen = options == NULL ? (anekit_compile_options){0} : *options;
    const ak_graph *function = NULL;
    AK_TRY(anekit_model_find_function(model, chosen.function, &function));
    anekit_model *part = NULL;
    AK_TRY(ak_model_create(&part));
    anekit_status status = add_function(part, function, &chosen);
    if (status != ANEKIT_OK) {
        anekit_model_free(part);
        return status;
    }
    *out_model = part;
    return ANEKIT_OK;
}
