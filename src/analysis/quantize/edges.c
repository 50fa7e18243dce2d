/* Chooses the scale of each int8 edge: the one with the least squared error on the samples. */
#include <math.h>
#include <string.h>

#include "analysis/quantize/steps.h"
#include "analysis/ranges.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/name_map.h"
#include "kernels/copy.h"
#include "passes/quantize_weights.h"

/* A bin is the top bits of an fp32 magnitude: 16 bins to an octave, whatever the range. */
#define BIN_SHIFT 19
#define BIN_COUNT (1 << (31 - BIN_SHIFT))
#define FIRST_NONFINITE_BIN (0x7f800000 >> BIN_SHIFT)
#define MOST_BINS_CLIPPED 64
#define CHUNK 1024

/* A first layer that reads so few channels, such as a picture's, has little to gain. */
#define MOST_STEM_CHANNELS 4

/* Inputs in ResNet-18 lose up to 5.5% without harm. Those with outliers in transformers lose more.
 */
#define DEFAULT_MAX_ERROR 0.06

typedef struct histogram {
    int64_t counts[BIN_COUNT];
} histogram;

typedef struct edge_survey {
    histogram **histograms;  /* by value id of the sized graph; null if no layer reads it */
    const ak_node **readers; /* likewise: the one layer at which a value is counted */
    ak_name_map by_layer;    /* the histogram of each layer's input; both graphs use these names */
    double max_error;
    ak_arena arena;
    bool has_no_samples;
} edge_survey;

static double bin_start(int bin) {
    uint32_t bits = (uint32_t)bin << BIN_SHIFT;
    float start = 0;
    memcpy(&start, &bits, sizeof start);
    return start;
}

static void count_magnitudes(histogram *sizes, const anekit_array *array) {
    int64_t count = anekit_type_count(&array->type);
    size_t width = ak_dtype_size(array->type.dtype);
    for (int64_t first = 0; first < count; first += CHUNK) {
        float values[CHUNK];
        int64_t length = ak_min(CHUNK, count - first);
        ak_convert(values, ANEKIT_FP32, (const char *)array->data + (size_t)first * width,
                   array->type.dtype, length);
        for (int64_t i = 0; i < length; i++) {
            uint32_t bits = 0;
            memcpy(&bits, &values[i], sizeof bits);
            sizes->counts[(bits >> BIN_SHIFT) % BIN_COUNT]++;
        }
    }
}

static anekit_status visit_layer(void *context, const ak_trace *trace, const ak_node *node) {
    const edge_survey *survey = context;
    const ak_value *x = ak_layer_input(node);
    if (x != NULL && survey->readers[x->id] == node) {
        count_magnitudes(survey->histograms[x->id], ak_trace_get(trace, x));
    }
    return ANEKIT_OK;
}

/* The squared error of rounding with `scale`. An infinite one rounds everything to zero. */
static double squared_error(const histogram *sizes, double scale) {
    double limit = scale * AK_LARGEST_CODE;
    double sum = 0;
    for (int bin = 1; bin < FIRST_NONFINITE_BIN - 1; bin++) {
        if (sizes->counts[bin] == 0) {
            continue;
        }
        double size = (bin_start(bin) + bin_start(bin + 1)) / 2;
        double square = scale * scale / 12;
        if (size < scale / 2) {
            square = size * size;
        } else if (size > limit) {
            square += (size - limit) * (size - limit);
        }
        sum += square * (double)sizes->counts[bin];
    }
    return sum;
}

/* No edge where the samples show only zeros, which say nothing about the range. */
static ak_int8_edge best_edge(const histogram *sizes, anekit_dtype dtype) {
    int top = FIRST_NONFINITE_BIN - 2;
    while (top > 0 && sizes->counts[top] == 0) {
        top--;
    }
    ak_int8_edge best = {.note = "the samples gave it only zeros"};
    double total = squared_error(sizes, INFINITY);
    for (int bin = top; bin > 0 && bin > top - MOST_BINS_CLIPPED; bin--) {
        double scale = ak_code_scale(bin_start(bin + 1), dtype);
        double error = sqrt(squared_error(sizes, scale) / total);
        if (bin == top || error < best.error) {
            best = (ak_int8_edge){scale, error};
        }
    }
    return best;
}

static anekit_status prepare_survey(edge_survey *survey, const ak_graph *sized) {
    ak_arena *arena = &survey->arena;
    survey->histograms =
        (histogram **)ak_arena_alloc(arena, sized->value_count + 1, sizeof(histogram *));
    survey->readers =
        (const ak_node **)ak_arena_alloc(arena, sized->value_count + 1, sizeof(ak_node *));
    if (survey->histograms == NULL || survey->readers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, &sized->body) {
        const ak_value *x = ak_layer_input(node);
        if (x == NULL) {
            continue;
        }
        if (survey->readers[x->id] == NULL) {
            survey->readers[x->id] = node;
            survey->histograms[x->id] = ak_arena_alloc(arena, 1, sizeof(histogram));
        }
        if (survey->histograms[x->id] == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        const char *name = node->results[0]->name;
        AK_TRY(ak_name_map_put(&survey->by_layer, name, strlen(name), survey->histograms[x->id]));
    }
    return ANEKIT_OK;
}

static bool is_stem(const ak_node *node, const ak_value *x, const bool *follows_layer) {
    return node->op->id == AK_OP_conv && !follows_layer[x->id] &&
           x->array.type.dims[1] <= MOST_STEM_CHANNELS;
}

static anekit_status choose_all(edge_survey *survey, const ak_graph *graph, ak_int8_edge *edges) {
    bool *follows_layer = ak_arena_alloc(&survey->arena, graph->value_count + 1, sizeof(bool));
    if (follows_layer == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, &graph->body) {
        const ak_value *x = ak_layer_input(node);
        bool follows = x != NULL;
        for (size_t i = 0; i < node->input_count; i++) {
            follows = follows || follows_layer[node->inputs[i].value->id];
        }
        for (size_t i = 0; i < node->result_count; i++) {
            follows_layer[node->results[i]->id] = follows;
        }
        if (x == NULL || ak_is_int8_edge(x)) {
            continue;
        }
        if (is_stem(node, x, follows_layer)) {
            edges[x->id].note = "a first layer of few channels keeps a float input";
            continue;
        }
        const char *name = node->results[0]->name;
        const histogram *sizes = ak_name_map_get(&survey->by_layer, name, strlen(name));
        if (sizes != NULL) {
            edges[x->id] = best_edge(sizes, x->array.type.dtype);
        } else if (survey->has_no_samples) {
            edges[x->id].scale = 1;
        }
        if (edges[x->id].error > survey->max_error) {
            edges[x->id].scale = 0;
            edges[x->id].note = "its input would lose too much in int8";
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_choose_edges(const ak_graph *graph, const ak_graph *sized,
                              const anekit_quantize_options *options, ak_int8_edge **out_edges) {
    double limit = options->max_input_error;
    edge_survey survey = {.max_error = limit > 0 ? limit : DEFAULT_MAX_ERROR};
    ak_value_range *ranges = NULL;
    *out_edges = ak_alloc(graph->value_count + 1, sizeof(ak_int8_edge));
    anekit_status status =
        *out_edges != NULL ? prepare_survey(&survey, sized) : ANEKIT_OUT_OF_MEMORY;
    if (status == ANEKIT_OK) {
        status = ak_collect_ranges(sized, options->calibration, visit_layer, &survey, &ranges);
    }
    if (status == ANEKIT_OK) {
        status = choose_all(&survey, graph, *out_edges);
    }
    ak_free(ranges);
    ak_name_map_free(&survey.by_layer);
    ak_arena_free(&survey.arena);
    return status;
}

anekit_status ak_suppose_edges(const ak_graph *graph, ak_int8_edge **out_edges) {
    edge_survey survey = {.has_no_samples = true};
    *out_edges = ak_alloc(graph->value_count + 1, sizeof(ak_int8_edge));
    anekit_status status =
        *out_edges != NULL ? choose_all(&survey, graph, *out_edges) : ANEKIT_OUT_OF_MEMORY;
    ak_arena_free(&survey.arena);
    if (status != ANEKIT_OK) {
        ak_free(*out_edges);
        *out_edges = NULL;
    }
    return status;
}
