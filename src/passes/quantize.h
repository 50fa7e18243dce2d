/* Gives the layers of a graph int8 weights and, where scales are known, int8 inputs. */
#ifndef AK_PASSES_QUANTIZE_H
#define AK_PASSES_QUANTIZE_H

#include "anekit/quantize.h"
#include "passes/quantize_weights.h"

/* How a value is rounded to int8 on its way into a layer. A zero scale leaves it alone. */
typedef struct ak_int8_edge {
    double scale;
    double error;
    const char *note; /* why it is left alone, or null */
} ak_int8_edge;

/* A zeroed list is empty and ready. It lives in its arena, text included. */
typedef struct ak_layer_list {
    anekit_quantized_layer *items;
    size_t count;
    size_t capacity;
    ak_arena arena;
} ak_layer_list;

typedef struct ak_quantize_options {
    const ak_int8_edge *edges; /* by value id; null for weights alone */
    const char *const *skip;
    size_t skip_count;
    ak_code_cache *cache;
} ak_quantize_options;

/* The operand that an int8 edge would replace, or null if the node could not be W8A8. */
const ak_value *ak_layer_input(const ak_node *node);

/* Whether `x` comes from int8 codes with one scale in all. */
bool ak_is_int8_edge(const ak_value *x);

bool ak_skip_matches(const char *pattern, const char *name);

/* `graph` is folded, so that its weights are constants or constexpr ops. The opset is raised as far
 * as the new ops need. Adds an entry to `layers` for each layer, but for packing and chains. */
anekit_status ak_quantize(const ak_graph *graph, const ak_quantize_options *options,
                          ak_layer_list *layers, ak_graph **out_graph);

#endif
