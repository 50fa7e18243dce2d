/* Quantizes each function of a model, and reports on the one that was chosen. */
#include "analysis/quantize/steps.h"
#include "base/memory.h"
#include "ir/model.h"
#include "passes/fold.h"
#include "passes/prune.h"
#include "passes/specialize.h"

typedef struct owned_report {
    anekit_quantize_report report; /* first, so that one pointer serves for both */
    ak_layer_list layers;          /* its arena holds the rest of the report too */
} owned_report;

typedef struct quantize_job {
    const anekit_quantize_options *options;
    const ak_graph *chosen;
    ak_graph *sized; /* the chosen function at the shapes of the samples */
    size_t first_chosen_layer;
    size_t chosen_layer_count;
    ak_code_cache cache;
    anekit_model *result;
    owned_report *owned;
} quantize_job;

static anekit_status size_graph(const quantize_job *job, const ak_graph *graph,
                                ak_graph **out_graph) {
    const anekit_compile_options *compile = &job->options->compile;
    ak_specialize_options shapes = {compile->shapes, compile->shape_count, .keep_constexpr = true};
    return ak_specialize(graph, &shapes, out_graph);
}

/* Makes constants of the weights that are cast or transposed on their way to a layer. */
static anekit_status fold_weights(const ak_graph *function, ak_graph **out_graph) {
    ak_graph *folded = NULL;
    AK_TRY(ak_fold(function, &(ak_fold_options){.keep_constexpr = true}, &folded));
    anekit_status status = ak_prune(folded, out_graph);
    ak_graph_release(folded);
    return status;
}

static int64_t constant_bytes(const ak_graph *graph) {
    int64_t bytes = 0;
    for (size_t id = 0; id < graph->value_count; id++) {
        const anekit_type *type = &graph->values[id]->array.type;
        if (graph->values[id]->is_constant && type->kind == ANEKIT_TENSOR &&
            type->dtype != ANEKIT_STRING) {
            bytes += ak_type_bytes(type);
        }
    }
    return bytes;
}

static anekit_status add_function(quantize_job *job, const ak_graph *function) {
    const anekit_quantize_options *options = job->options;
    ak_graph *folded = NULL;
    AK_TRY(fold_weights(function, &folded));
    ak_int8_edge *edges = NULL;
    ak_graph *quantized = NULL;
    anekit_status status = ANEKIT_OK;
    if (function == job->chosen) {
        status = size_graph(job, folded, &job->sized);
    }
    if (status == ANEKIT_OK && function == job->chosen && options->calibration != NULL) {
        status = ak_choose_edges(folded, job->sized, options, &edges);
    }
    size_t first_layer = job->owned->layers.count;
    if (status == ANEKIT_OK) {
        ak_quantize_options pass = {edges, options->skip, options->skip_count, &job->cache};
        status = ak_quantize(folded, &pass, &job->owned->layers, &quantized);
    }
    if (function == job->chosen) {
        job->first_chosen_layer = first_layer;
        job->chosen_layer_count = job->owned->layers.count - first_layer;
    }
    if (status == ANEKIT_OK) {
        status = ak_model_add_function(job->result, quantized);
    }
    ak_free(edges);
    ak_graph_release(quantized);
    ak_graph_release(folded);
    return status;
}

static anekit_status check_skips(const quantize_job *job) {
    const ak_layer_list *layers = &job->owned->layers;
    for (size_t skip = 0; skip < job->options->skip_count; skip++) {
        const char *pattern = job->options->skip[skip];
        bool matches = false;
        for (size_t i = 0; i < layers->count && !matches; i++) {
            matches = ak_skip_matches(pattern, layers->items[i].name);
        }
        if (!matches) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "no layer to skip is called '%s'; a layer has the name of its result",
                           pattern);
        }
    }
    return ANEKIT_OK;
}

static anekit_status add_functions(quantize_job *job, const anekit_model *model) {
    const char *wanted = job->options->compile.function;
    AK_TRY(anekit_model_find_function(model, wanted, &job->chosen));
    /* MIL text names no default, and takes the first function when there is no `main`. */
    const ak_graph *first = NULL;
    AK_TRY(anekit_model_find_function(model, NULL, &first));
    AK_TRY(add_function(job, first));
    job->result->default_function = job->result->functions[0]->name;
    for (size_t i = 0; i < model->function_count; i++) {
        const ak_graph *function = model->functions[i];
        if (function != first) {
            AK_TRY(ak_with_context(add_function(job, function), "function '%s'", function->name));
        }
    }
    return check_skips(job);
}

static anekit_status fill_report(const quantize_job *job, const ak_chip *chip) {
    anekit_quantize_report *report = &job->owned->report;
    ak_layer_list *layers = &job->owned->layers;
    report->function = ak_arena_format(&layers->arena, "%s", job->chosen->name);
    report->chip = chip->name;
    report->layers = layers->items;
    report->layer_count = layers->count;
    if (report->function == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const ak_graph *quantized = NULL;
    ak_graph *sized = NULL;
    AK_TRY(anekit_model_find_function(job->result, job->chosen->name, &quantized));
    report->constant_bytes_before = constant_bytes(job->chosen);
    report->constant_bytes_after = constant_bytes(quantized);
    AK_TRY(size_graph(job, quantized, &sized));
    anekit_status status = ANEKIT_OK;
    if (job->chosen_layer_count > 0) {
        status = ak_find_packing(sized, chip, &layers->items[job->first_chosen_layer],
                                 job->chosen_layer_count, report);
    }
    if (status == ANEKIT_OK) {
        status = ak_measure_accuracy(job->sized, sized, job->options, &layers->arena, report);
    }
    ak_graph_release(sized);
    return status;
}

static anekit_status carry_out(quantize_job *job, const anekit_model *model, bool reports) {
    const ak_chip *chip = NULL;
    AK_TRY(ak_chip_find(job->options->compile.chip, &chip));
    AK_TRY(ak_model_create(&job->result));
    AK_TRY(add_functions(job, model));
    return reports ? fill_report(job, chip) : ANEKIT_OK;
}

static bool has_whole_skip_list(const anekit_quantize_options *options) {
    for (size_t i = 0; i < options->skip_count; i++) {
        if (options->skip == NULL || options->skip[i] == NULL) {
            return false;
        }
    }
    return true;
}

anekit_status anekit_quantize(const anekit_model *model, const anekit_quantize_options *options,
                              anekit_model **out_model, anekit_quantize_report **out_report) {
    static const anekit_quantize_options defaults = {0};
    if (out_report != NULL) {
        *out_report = NULL;
    }
    if (out_model != NULL) {
        *out_model = NULL;
    }
    quantize_job job = {options != NULL ? options : &defaults};
    if (model == NULL || out_model == NULL || !has_whole_skip_list(job.options)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "anekit_quantize: the model, out_model or a name to skip is null");
    }
    if (!(job.options->max_input_error >= 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the largest input error cannot be %g",
                       job.options->max_input_error);
    }
    job.owned = ak_alloc(1, sizeof *job.owned);
    if (job.owned == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = carry_out(&job, model, out_report != NULL);
    ak_graph_release(job.sized);
    ak_code_cache_free(&job.cache);
    if (status == ANEKIT_OK) {
        *out_model = job.result;
    } else {
        anekit_model_free(job.result);
    }
    if (status == ANEKIT_OK && out_report != NULL) {
        *out_report = &job.owned->report;
    } else {
        anekit_quantize_report_free(&job.owned->report);
    }
    return status;
}

void anekit_quantize_report_free(anekit_quantize_report *report) {
    owned_report *owned = (owned_report *)report;
    if (owned != NULL) {
        ak_arena_free(&owned->layers.arena);
        ak_free(owned);
    }
}
