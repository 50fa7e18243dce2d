/* Advice to give each call more tokens or images. */
#include <math.h>

#include "analysis/advice/adviser.h"
#include "anekit/inspect.h"
#include "base/checked.h"
#include "base/memory.h"
#include "passes/specialize.h"
#include "target/advice/batch.h"

#define BATCH_FACTOR 8

/* A layer with fewer pixels or tokens may leave much of the multiply array idle. */
#define FEW_POSITIONS 64

/* With less of the time than this to spread over a batch, none can gain enough to be advised. */
#define LEAST_SHARED_TIME 0.25

/* A larger graph that cannot be built is no error: there is just no advice. */
static anekit_status forgive(anekit_status status) {
    return status == ANEKIT_OUT_OF_MEMORY ? status : ANEKIT_OK;
}

/* Lengthens the first axis of `shape` that has room, by at most the factor. */
static void grow_in_range(const ak_flexible_input *flexible, anekit_type *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis] * BATCH_FACTOR;
        size = flexible->high[axis] < 0 ? size : ak_min(size, flexible->high[axis]);
        if (size > shape->dims[axis]) {
            shape->dims[axis] = size;
            return;
        }
    }
}

/* Takes the largest shape within the factor, or else the smallest beyond it. */
static void grow_in_list(const ak_flexible_input *flexible, anekit_type *shape) {
    int64_t count = anekit_type_count(shape);
    int64_t most = count * BATCH_FACTOR;
    for (size_t i = 0; i < flexible->enumerated_count; i++) {
        int64_t chosen = anekit_type_count(shape);
        int64_t other = anekit_type_count(&flexible->enumerated[i]);
        bool is_better = chosen > most ? other < chosen : other > chosen && other <= most;
        if (other > count && (chosen == count || is_better)) {
            *shape = flexible->enumerated[i];
        }
    }
}

/* Fills in a shape for each input, and the options that ask for them. Gives the most that an input
 * grew by. */
static double grow_inputs(ak_adviser *adviser, const ak_graph *written, anekit_port *shapes,
                          const char **flags) {
    ak_arena *arena = &adviser->list->arena;
    double growth = 1;
    for (size_t i = 0; i < written->flexible_count; i++) {
        const ak_flexible_input *flexible = &written->flexible[i];
        size_t index = 0;
        if (anekit_function_find_input(written, flexible->name, &index) != ANEKIT_OK) {
            return 1;
        }
        anekit_type *shape = &shapes[i].type;
        shapes[i] = anekit_function_input(adviser->numbered.graph, index);
        int64_t count = anekit_type_count(shape);
        if (count <= 0) {
            return 1;
        }
        if (flexible->enumerated_count > 0) {
            grow_in_list(flexible, shape);
        } else if (flexible->has_range) {
            grow_in_range(flexible, shape);
        }
        growth = fmax(growth, (double)anekit_type_count(shape) / (double)count);
        for (int axis = 0; *flags != NULL && axis < shape->rank; axis++) {
            long long size = shape->dims[axis];
            *flags = axis == 0 ? ak_arena_format(arena, "%s --shape %s=%lld", *flags,
                                                 flexible->name, size)
                               : ak_arena_format(arena, "%sx%lld", *flags, size);
        }
    }
    return growth;
}

static anekit_status try_larger_shapes(ak_adviser *adviser, const ak_graph *written,
                                       anekit_advice *advice, ak_graph **out_graph) {
    anekit_port *shapes = ak_alloc(written->flexible_count + 1, sizeof *shapes);
    if (shapes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const char *flags = "";
    advice->batch = grow_inputs(adviser, written, shapes, &flags);
    anekit_status status = flags != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    if (status == ANEKIT_OK && advice->batch > 1) {
        advice->remedy =
            ak_arena_format(&adviser->list->arena, "anekit convert MODEL%s -o DIR", flags);
        ak_specialize_options options = {shapes, written->flexible_count, .keep_constexpr = true};
        status = forgive(ak_specialize(written, &options, out_graph));
    }
    ak_free(shapes);
    return status;
}

/* [batch, channels, 1, tokens] is how language models are laid out for the Neural Engine. */
static bool has_tokens_last(const ak_graph *graph) {
    const anekit_type *type = &graph->body.params[0]->array.type;
    return type->rank == 4 && type->dims[2] == 1;
}

static anekit_status try_new_export(const ak_graph *graph, anekit_advice *advice,
                                    ak_graph **out_graph) {
    advice->batch = BATCH_FACTOR;
    if (has_tokens_last(graph)) {
        advice->remedy = "the shapes are fixed, so export the model again with more tokens on the "
                         "last axis of its inputs";
        AK_TRY(forgive(ak_widen_batch(graph, BATCH_FACTOR, true, out_graph)));
    }
    if (*out_graph == NULL) {
        advice->remedy = "the shapes are fixed, so export the model again with a larger batch on "
                         "the first axis of its inputs";
        AK_TRY(forgive(ak_widen_batch(graph, BATCH_FACTOR, false, out_graph)));
    }
    return ANEKIT_OK;
}

/* The time that would grow less than the batch does. */
static double shared_us(const anekit_plan *plan) {
    double total = plan->time_by_bound_us[ANEKIT_BOUND_OVERHEAD] +
                   plan->time_by_bound_us[ANEKIT_BOUND_WEIGHTS];
    for (size_t i = 0; i < plan->layer_count; i++) {
        const anekit_plan_layer *layer = &plan->layers[i];
        bool is_narrow = layer->positions > 0 && layer->positions < FEW_POSITIONS;
        bool is_counted = layer->bound == ANEKIT_BOUND_WEIGHTS;
        total +=
            (is_narrow && !is_counted) || layer->bound == ANEKIT_BOUND_CPU ? layer->time_us : 0;
    }
    return total;
}

anekit_status ak_advise_batching(ak_adviser *adviser, const ak_graph *written) {
    if (shared_us(adviser->plan) < LEAST_SHARED_TIME * adviser->plan->latency_us) {
        return ANEKIT_OK;
    }
    anekit_advice advice = {ANEKIT_ADVICE_BATCH};
    ak_graph *graph = NULL;
    AK_TRY(try_larger_shapes(adviser, written, &advice, &graph));
    if (graph == NULL && written->body.param_count > 0) {
        AK_TRY(try_new_export(adviser->numbered.graph, &advice, &graph));
    }
    if (graph == NULL) {
        return ANEKIT_OK;
    }
    ak_outcome outcome;
    anekit_status status = ak_adviser_try(adviser, graph, &outcome);
    ak_graph_release(graph);
    if (status != ANEKIT_OK) {
        return forgive(status);
    }
    advice.latency_us = outcome.latency_us;
    advice.summary = ak_arena_format(
        &adviser->list->arena, "Batch %.3g times as many tokens or images in a call", advice.batch);
    return ak_adviser_add(adviser, advice, NULL);
}
