/* Differentiation of whole models, for the public API. */

#include "ir/model.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "passes/differentiate.h"
#include "passes/differentiate/weights.h"
#include "passes/specialize.h"

static anekit_status fill_model(anekit_model *made, const anekit_model *source,
                                const ak_graph *graph) {
    AK_TRY(ak_model_add_function(made, graph));
    return ak_model_name_source(made, source->source_name);
}

/* Makes a model of `graph` unless `status` is a failure. Releases the graph either way. */
static anekit_status wrap(anekit_status status, const anekit_model *source, ak_graph *graph,
                          anekit_model **out_model) {
    if (status == ANEKIT_OK) {
        status = ak_model_create(out_model);
    }
    if (status == ANEKIT_OK) {
        status = fill_model(*out_model, source, graph);
    }
    if (status != ANEKIT_OK) {
        anekit_model_free(*out_model);
        *out_model = NULL;
    }
    ak_graph_release(graph);
    return status;
}

/* Checks and clears what every call here takes. */
static anekit_status begin(const anekit_model *model, const char *name, anekit_model **out_model,
                           const ak_graph **out_function) {
    if (out_model != NULL) {
        *out_model = NULL;
    }
    if (model == NULL || out_model == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the model, or the place for the new one, is null");
    }
    return anekit_model_find_function(model, name, out_function);
}

/* With a null `out_second`, the first model does all the work. */
static anekit_status differentiate(const anekit_model *model, const anekit_gradient_options *given,
                                   anekit_model **out_first, anekit_model **out_second) {
    anekit_gradient_options options = given != NULL ? *given : (anekit_gradient_options){0};
    const ak_graph *function = NULL;
    AK_TRY(begin(model, options.function, out_first, &function));
    ak_specialize_options shapes = {options.shapes, options.shape_count, .keep_constexpr = true};
    ak_graph *fixed = NULL;
    AK_TRY(ak_with_source(ak_specialize(function, &shapes, &fixed), model));

    ak_gradient_spec spec = {options.inputs, options.input_count, options.outputs,
                             options.output_count};
    ak_graph *first = NULL;
    ak_graph *second = NULL;
    anekit_status status = out_second != NULL
                               ? ak_differentiate_pair(fixed, &spec, &first, &second)
                               : ak_differentiate(fixed, &spec, options.keep_outputs, &first);
    ak_graph_release(fixed);
    status = wrap(ak_with_source(status, model), model, first, out_first);
    if (out_second != NULL) {
        status = wrap(status, model, second, out_second);
    }
    if (status != ANEKIT_OK) {
        anekit_model_free(*out_first);
        *out_first = NULL;
    }
    return status;
}

anekit_status anekit_differentiate(const anekit_model *model,
                                   const anekit_gradient_options *options,
                                   anekit_model **out_model) {
    return differentiate(model, options, out_model, NULL);
}

anekit_status anekit_differentiate_pair(const anekit_model *model,
                                        const anekit_gradient_options *options,
                                        anekit_model **out_forward, anekit_model **out_backward) {
    AK_REQUIRE(out_backward);
    *out_backward = NULL;
    return differentiate(model, options, out_forward, out_backward);
}

anekit_status anekit_expose_weights(const anekit_model *model, const anekit_expose_options *options,
                                    anekit_model **out_model, anekit_weights *out_weights) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(out_weights);
    *out_weights = (anekit_weights){0};
    anekit_expose_options chosen = options != NULL ? *options : (anekit_expose_options){0};
    const ak_graph *function = NULL;
    AK_TRY(begin(model, chosen.function, out_model, &function));
    ak_graph *graph = NULL;
    anekit_status status =
        ak_expose_weights(function, chosen.names, chosen.name_count, out_weights, &graph);
    status = wrap(ak_with_source(status, model), model, graph, out_model);
    if (status != ANEKIT_OK) {
        anekit_weights_free(out_weights);
    }
    return status;
}

void anekit_weights_free(anekit_weights *weights) {
    if (weights == NULL) {
        return;
    }
    for (size_t i = 0; i < weights->count; i++) {
        ak_free((void *)weights->items[i].name);
        anekit_array_free(&weights->items[i].array);
    }
    ak_free(weights->items);
    *weights = (anekit_weights){0};
}

anekit_status anekit_replace_weights(const anekit_model *model, const char *function,
                                     const anekit_weights *weights, anekit_model **out_model) {
    const ak_graph *source = NULL;
    AK_TRY(begin(model, function, out_model, &source));
    if (weights == NULL || (weights->items == NULL && weights->count > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_replace_weights: the weights are null");
    }
    ak_graph *graph = NULL;
    anekit_status status = ak_replace_weights(source, weights, &graph);
    return wrap(ak_with_source(status, model), model, graph, out_model);
}
