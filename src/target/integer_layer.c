#include "target/integer_layer.h"

#include "base/checked.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "kernels/ane/half.h"

#define LARGEST_TO_DOUBLE 32752.0
#define LARGEST_SHIFT 24

const ak_node **ak_sole_consumers(const ak_graph *graph, ak_arena *arena) {
    const ak_node **consumers = ak_arena_alloc(arena, graph->value_count, sizeof *consumers);
    size_t *uses = ak_arena_alloc(arena, graph->value_count, sizeof *uses);
    if (consumers == NULL || uses == NULL) {
        return NULL;
    }
    ak_graph_count_uses(graph, uses);
    AK_EACH_NODE (node, &graph->body) {
        for (size_t slot = 0; slot < node->input_count; slot++) {
            size_t id = node->inputs[slot].value->id;
            consumers[id] = uses[id] == 1 ? node : NULL;
        }
    }
    return consumers;
}

static bool is_one_number(const ak_value *value) {
    return value->array.data != NULL && anekit_type_count(&value->array.type) == 1;
}

/* For a `quantize` or `dequantize` whose integers are `codes`. */
static bool is_symmetric(const ak_node *node, const ak_value *codes) {
    const ak_value *scale = ak_node_input(node, "scale");
    const ak_value *zero = ak_node_input(node, "zero_point");
    return codes->array.type.dtype == ANEKIT_INT8 && is_one_number(scale) &&
           anekit_array_get(&scale->array, 0) > 0 &&
           (zero == NULL || (is_one_number(zero) && anekit_array_get(&zero->array, 0) == 0));
}

static bool is_op(const ak_node *node, ak_op_id op) {
    return node != NULL && node->op->id == op;
}

static double scale_of(const ak_node *node) {
    return anekit_array_get(&ak_node_input(node, "scale")->array, 0);
}

bool ak_integer_layer_of(const ak_node *node, const ak_node *const *consumers,
                         ak_integer_layer *out_layer) {
    *out_layer = (ak_integer_layer){.input_scale = 1, .output_scale = 1};
    if ((!is_op(node, AK_OP_conv) && !is_op(node, AK_OP_linear)) ||
        !ak_symmetric_weights_of(ak_node_input(node, "weight"), &out_layer->weights)) {
        return false;
    }
    const ak_node *source = ak_node_input(node, "x")->producer;
    if (is_op(source, AK_OP_dequantize) && is_symmetric(source, ak_node_input(source, "input"))) {
        out_layer->codes = ak_node_input(source, "input");
        out_layer->input_scale = scale_of(source);
    }
    if (is_op(source, AK_OP_dequantize) && out_layer->codes == NULL) {
        return false;
    }
    const ak_node *next = consumers[node->results[0]->id];
    const ak_node *last = is_op(next, AK_OP_relu) ? consumers[next->results[0]->id] : next;
    if (is_op(last, AK_OP_quantize) && is_symmetric(last, last->results[0])) {
        out_layer->relu = last == next ? NULL : next;
        out_layer->quantize = last;
        out_layer->output_scale = scale_of(last);
    }
    return out_layer->codes != NULL || out_layer->quantize != NULL;
}

/* The least shift that makes every scale a normal fp16, unless something would overflow first. */
static int choose_shift(const ak_integer_layer *layer, int64_t filters) {
    double least = INFINITY;
    double largest = 0;
    for (int64_t filter = 0; filter < filters; filter++) {
        double scale = fabs(layer->scales[filter]);
        least = scale > 0 ? fmin(least, scale) : least;
        largest = fmax(largest, scale);
        if (layer->biases != NULL) {
            largest = fmax(largest, fabsf(ak_ane_read(layer->biases[filter])));
        }
    }
    int shift = 0;
    while (shift < LARGEST_SHIFT && ldexp(least, shift) < AK_FP16_LEAST_NORMAL &&
           ldexp(largest, shift) <= LARGEST_TO_DOUBLE) {
        shift++;
    }
    return shift;
}

anekit_status ak_integer_layer_scale(ak_integer_layer *layer, const uint16_t *biases,
                                     ak_arena *arena) {
    int64_t filters = layer->weights.codes->array.type.dims[0];
    layer->scales = ak_arena_alloc(arena, (size_t)filters, sizeof *layer->scales);
    layer->biases = biases == NULL ? NULL : ak_arena_alloc(arena, (size_t)filters, sizeof *biases);
    if (layer->scales == NULL || (biases != NULL && layer->biases == NULL)) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const anekit_array *steps = &layer->weights.scale->array;
    for (int64_t filter = 0; filter < filters; filter++) {
        double step = anekit_array_get(steps, filter % anekit_type_count(&steps->type));
        layer->scales[filter] = layer->input_scale * step / layer->output_scale;
        if (biases != NULL) {
            layer->biases[filter] =
                ak_fp16_from_double(ak_ane_read(biases[filter]) / layer->output_scale);
        }
    }
    layer->shift = choose_shift(layer, filters);
    for (int64_t filter = 0; filter < filters; filter++) {
        uint16_t stored = ak_fp16_from_double(ldexp(layer->scales[filter], layer->shift));
        layer->scales[filter] = ldexp(ak_ane_read(stored), -layer->shift);
    }
    return ANEKIT_OK;
}
