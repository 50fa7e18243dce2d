/* Advice that another command carries out: to quantize, and to legalize. */
#include "analysis/advice/adviser.h"
#include "analysis/quantize/steps.h"
#include "base/memory.h"
#include "passes/quantize.h"

/* Calibration is worth asking for only if weights alone fall short of this share of its gain. */
#define WEIGHTS_ALONE_SUFFICE 0.9

anekit_status ak_advise_legalizing(ak_adviser *adviser) {
    if (!adviser->options.as_written) {
        return ANEKIT_OK;
    }
    ak_adviser legalizing = *adviser;
    legalizing.options.as_written = false;
    ak_outcome outcome;
    AK_TRY(ak_adviser_try(&legalizing, adviser->numbered.graph, &outcome));
    anekit_advice advice = {
        ANEKIT_ADVICE_FUSE,
        .summary = "Fuse dispatches: rewrite the model into what the Neural Engine runs",
        .remedy = "anekit convert MODEL --legalize -o DIR",
        .latency_us = outcome.latency_us,
        .batch = 1,
    };
    return ak_adviser_add(adviser, advice, NULL);
}

/* With no cache of codes, no weight is read: time depends on neither the codes nor the scales. */
static anekit_status try_quantized(const ak_adviser *adviser, const ak_int8_edge *edges,
                                   ak_outcome *out_outcome) {
    ak_layer_list layers = {0};
    ak_graph *graph = NULL;
    anekit_status status =
        ak_quantize(adviser->numbered.graph, &(ak_quantize_options){edges}, &layers, &graph);
    ak_arena_free(&layers.arena);
    if (status == ANEKIT_OK) {
        status = ak_adviser_try(adviser, graph, out_outcome);
    }
    ak_graph_release(graph);
    return status;
}

/* Half the time of the layers that wait for their weights. It spares a plan that cannot gain. */
static double most_saved_by_weights(const anekit_plan *plan) {
    return plan->time_by_bound_us[ANEKIT_BOUND_WEIGHTS] / 2;
}

static anekit_status advise(ak_adviser *adviser, const ak_int8_edge *edges, const bool *changed) {
    ak_outcome both;
    AK_TRY(try_quantized(adviser, edges, &both));
    double now_us = adviser->plan->latency_us;
    ak_outcome weights = {now_us};
    if (ak_adviser_gains(adviser, now_us - most_saved_by_weights(adviser->plan))) {
        AK_TRY(try_quantized(adviser, NULL, &weights));
    }
    anekit_advice advice = {
        ANEKIT_ADVICE_QUANTIZE,
        .summary = "Quantize chains of layers to W8A8: int8 weights and int8 inputs",
        .remedy = "anekit quantize MODEL --calibration SAMPLES -o DIR",
        .latency_us = both.latency_us,
        .batch = 1,
    };
    if (ak_adviser_gains(adviser, weights.latency_us) &&
        now_us - weights.latency_us >= WEIGHTS_ALONE_SUFFICE * (now_us - both.latency_us)) {
        advice.summary = "Quantize the weights to int8, so that half as many bytes are streamed";
        advice.remedy = "anekit quantize MODEL -o DIR";
        advice.latency_us = weights.latency_us;
    }
    return ak_adviser_add(adviser, advice, changed);
}

anekit_status ak_advise_quantizing(ak_adviser *adviser) {
    const ak_graph *graph = adviser->numbered.graph;
    ak_int8_edge *edges = NULL;
    AK_TRY(ak_suppose_edges(graph, &edges));
    bool *changed = ak_alloc(adviser->numbered.end, sizeof(bool));
    anekit_status status = changed != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    bool has_layers = false;
    AK_EACH_NODE (node, &graph->body) {
        const ak_value *x = ak_layer_input(node);
        if (changed != NULL && x != NULL && edges[x->id].scale > 0) {
            changed[node->location.line] = has_layers = true;
        }
    }
    if (has_layers) {
        status = advise(adviser, edges, changed);
    }
    ak_free(changed);
    ak_free(edges);
    return status;
}
