#include "passes/quantize.h"

#include <string.h>

#include "base/memory.h"
#include "ir/affine.h"
#include "ir/call.h"
#include "ir/emit.h"
#include "ir/rewrite.h"
#include "passes/prune.h"

/* A smaller table is more likely to hold settings than embeddings, and saves next to nothing. */
#define LEAST_TABLE_ELEMENTS 2048

/* Weights in the new graph. A constexpr op serves only the block that it is in. */
typedef struct new_weights {
    bool is_tried;
    ak_int8_weights rounded;
    ak_value *expanded;
    const ak_block *block;
} new_weights;

/* What has been made from one source value, for all the layers that share it. */
typedef struct derived {
    new_weights weights[2]; /* as it is, and transposed */
    ak_value *edge;
} derived;

typedef struct quantizer {
    const ak_quantize_options *options;
    ak_layer_list *layers;
    derived *values; /* by source value id */
} quantizer;

static bool is_plain_product(const ak_node *node) {
    const anekit_type *x = &ak_node_input(node, "x")->array.type;
    const anekit_type *y = &ak_node_input(node, "y")->array.type;
    return y->rank == 2 && x->dtype == y->dtype && !ak_call_int(&(ak_call){node}, "transpose_x");
}

static bool is_large_table(const ak_value *table) {
    return table->array.type.rank == 2 &&
           anekit_type_count(&table->array.type) >= LEAST_TABLE_ELEMENTS;
}

/* The parameter that holds a node's weights, or null if the node is no layer. */
static const char *weight_param(const ak_node *node) {
    const char *param = NULL;
    switch (node->op->id) {
    case AK_OP_conv:
    case AK_OP_conv_transpose:
    case AK_OP_linear:
        param = "weight";
        break;
    case AK_OP_matmul:
        param = is_plain_product(node) ? "y" : NULL;
        break;
    case AK_OP_gather:
        param = is_large_table(ak_node_input(node, "x")) ? "x" : NULL;
        break;
    default:
        break;
    }
    if (param == NULL) {
        return NULL;
    }
    const ak_value *weight = ak_node_input(node, param);
    anekit_dtype dtype = weight->array.type.dtype;
    bool is_layer = ak_value_is_fixed(weight) && (dtype == ANEKIT_FP16 || dtype == ANEKIT_FP32) &&
                    anekit_type_count(&weight->array.type) > 0;
    return is_layer ? param : NULL;
}

const ak_value *ak_layer_input(const ak_node *node) {
    ak_op_id op = node->op->id;
    if (weight_param(node) == NULL || op == AK_OP_gather || op == AK_OP_conv_transpose) {
        return NULL;
    }
    const ak_value *x = ak_node_input(node, "x");
    return ak_value_is_fixed(x) ? NULL : x;
}

bool ak_is_int8_edge(const ak_value *x) {
    ak_affine affine;
    return ak_made_by(x, AK_OP_dequantize) != NULL && ak_affine_of(x, &affine) &&
           anekit_type_count(&affine.scale->array.type) == 1;
}

bool ak_skip_matches(const char *pattern, const char *name) {
    size_t length = strlen(pattern);
    if (length > 0 && pattern[length - 1] == '*') {
        return strncmp(pattern, name, length - 1) == 0;
    }
    return strcmp(pattern, name) == 0;
}

static bool is_skipped(const ak_quantize_options *options, const char *name) {
    for (size_t i = 0; i < options->skip_count; i++) {
        if (ak_skip_matches(options->skip[i], name)) {
            return true;
        }
    }
    return false;
}

static ak_value *named(anekit_builder *builder, ak_value *value, const ak_value *source,
                       const char *suffix) {
    if (value != NULL) {
        ak_arena *arena = &ak_builder_graph(builder)->arena;
        const char *name = ak_arena_format(arena, "%s_%s", source->name, suffix);
        if (ak_builder_note(builder, name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY)) {
            ak_builder_name(builder, value, name);
        }
    }
    return value;
}

static ak_value *emit_edge(ak_rewriter *rewriter, const ak_value *x, double scale) {
    anekit_builder *builder = rewriter->builder;
    derived *made = &((quantizer *)rewriter->context)->values[x->id];
    if (made->edge == NULL) {
        ak_value *step = anekit_builder_scalar(builder, x->array.type.dtype, scale);
        ak_value *codes =
            ak_emit(builder, AK_OP_quantize,
                    ANEKIT_ARGS({"input", ak_rewrite_value(rewriter, x)},
                                {"scale", named(builder, step, x, "scale")},
                                {"output_dtype", anekit_builder_string(builder, "int8")}));
        ak_value *reals =
            ak_emit(builder, AK_OP_dequantize,
                    ANEKIT_ARGS({"input", named(builder, codes, x, "int8")}, {"scale", step}));
        made->edge = named(builder, reals, x, "rounded");
    }
    return made->edge;
}

/* Null if the weights are not finite, or on failure. */
static const new_weights *emit_weights(ak_rewriter *rewriter, const ak_node *node,
                                       const ak_value *weight, bool transposes) {
    anekit_builder *builder = rewriter->builder;
    const quantizer *job = rewriter->context;
    new_weights *made = &job->values[weight->id].weights[transposes];
    if (!made->is_tried) {
        made->is_tried = true;
        ak_builder_note(builder, ak_quantize_weights(builder, weight, transposes,
                                                     job->options->cache, &made->rounded));
    }
    if (made->rounded.codes == NULL) {
        return NULL;
    }
    const ak_block *block = node->results[0]->block;
    if (made->block != block && made->block != &rewriter->source->body) {
        ak_value *expanded = ak_emit(
            builder, AK_OP_constexpr_affine_dequantize,
            ANEKIT_ARGS({"quantized_data", made->rounded.codes},
                        {"zero_point", anekit_builder_scalar(builder, ANEKIT_INT8, 0)},
                        {"scale", made->rounded.scales}, {"axis", anekit_builder_int(builder, 0)}));
        made->expanded = named(builder, expanded, weight, "int8");
        made->block = block;
    }
    return made;
}

/* The int8 weights for a layer, or null with a note if it is to stay as it is. */
static ak_value *choose_weights(ak_rewriter *rewriter, const ak_node *node, bool needs_int8,
                                anekit_quantized_layer *layer) {
    const ak_value *weight = ak_node_input(node, weight_param(node));
    bool transposes = node->op->id == AK_OP_matmul && !ak_call_int(&(ak_call){node}, "transpose_y");
    ak_affine affine;
    layer->has_int8_weights = !transposes && ak_symmetric_weights_of(weight, &affine);
    if (is_skipped(((quantizer *)rewriter->context)->options, layer->name)) {
        layer->note = "skipped on request";
        return NULL;
    }
    if (layer->has_int8_weights) {
        return ak_rewrite_value(rewriter, weight);
    }
    /* Rounding twice is worth it only for the sake of the packed mode. */
    if (!weight->is_constant && weight->producer->op->id != AK_OP_constexpr_cast && !needs_int8) {
        layer->note = "its weights are compressed already";
        return NULL;
    }
    const new_weights *made = emit_weights(rewriter, node, weight, transposes);
    if (made == NULL) {
        layer->note = "its weights are not all finite";
        return NULL;
    }
    layer->has_int8_weights = true;
    layer->weight_error = made->rounded.error;
    return made->expanded;
}

/* A matmul becomes a linear, whose weights have a row for each output. Null `x` keeps the old. */
static void emit_layer(ak_rewriter *rewriter, const ak_node *node, ak_value *x, ak_value *weights) {
    ak_node_spec spec = {.op = node->op, .label = node->label, .declared_count = 1};
    spec.declared = &node->results[0]->array.type;
    ak_args args = {0};
    if (node->op->id == AK_OP_matmul) {
        spec.op = ak_op_get(AK_OP_linear);
        ak_args_set(&args, "x", x != NULL ? x : ak_rewrite_input(rewriter, node, "x"));
        ak_args_set(&args, "weight", weights);
    } else {
        args = ak_rewrite_args(rewriter, node);
        ak_args_set(&args, weight_param(node), weights);
        if (x != NULL) {
            ak_args_set(&args, "x", x);
        }
    }
    spec.args = args.items;
    spec.arg_count = args.count;
    const ak_node *made = ak_builder_node(rewriter->builder, &spec);
    ak_rewrite_bind(rewriter, node->results[0], made != NULL ? made->results[0] : NULL);
}

static anekit_status add_layer(ak_layer_list *list, const ak_graph *graph, const ak_node *node) {
    AK_TRY(ak_arena_reserve(&list->arena, (void *)&list->items, &list->capacity, list->count + 1,
                            sizeof *list->items));
    anekit_quantized_layer *layer = &list->items[list->count++];
    *layer = (anekit_quantized_layer){
        .function = ak_arena_format(&list->arena, "%s", graph->name),
        .name = ak_arena_format(&list->arena, "%s", node->results[0]->name),
        .op = node->op->name,
        .line = node->location.line,
        .chain = -1,
    };
    return layer->function != NULL && layer->name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status quantize_node(ak_rewriter *rewriter, const ak_node *node) {
    const quantizer *job = rewriter->context;
    if (weight_param(node) == NULL) {
        ak_rewrite_copy(rewriter, node);
        return ANEKIT_OK;
    }
    AK_TRY(add_layer(job->layers, rewriter->source, node));
    anekit_quantized_layer *layer = &job->layers->items[job->layers->count - 1];
    const ak_value *x = ak_layer_input(node);
    ak_int8_edge edge = {0};
    if (x != NULL && job->options->edges != NULL &&
        node->results[0]->block == &rewriter->source->body) {
        edge = job->options->edges[x->id];
    }
    layer->has_int8_input = x != NULL && ak_is_int8_edge(x);
    bool needs_int8 = edge.scale > 0 || (layer->has_int8_input && job->options->edges != NULL);
    ak_value *weights = choose_weights(rewriter, node, needs_int8, layer);
    if (weights == NULL) {
        ak_rewrite_copy(rewriter, node);
        return ANEKIT_OK;
    }
    ak_value *rounded = NULL;
    if (edge.scale > 0) {
        rounded = emit_edge(rewriter, x, edge.scale);
        layer->has_int8_input = true;
        layer->input_scale = edge.scale;
    }
    layer->input_error = edge.error;
    layer->note = edge.note;
    emit_layer(rewriter, node, rounded, weights);
    return ANEKIT_OK;
}

anekit_status ak_quantize(const ak_graph *graph, const ak_quantize_options *options,
                          ak_layer_list *layers, ak_graph **out_graph) {
    *out_graph = NULL;
    quantizer job = {options, layers, ak_alloc(graph->value_count + 1, sizeof(derived))};
    if (job.values == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_op_id newest = options->edges != NULL ? AK_OP_quantize : AK_OP_constexpr_affine_dequantize;
    ak_opset needed = ak_op_get(newest)->since;
    ak_rewrite_options rewrite = {quantize_node, &job,
                                  .opset = graph->opset > needed ? graph->opset : needed};
    ak_graph *draft = NULL;
    anekit_status status = ak_rewrite(graph, &rewrite, &draft);
    ak_free(job.values);
    if (status == ANEKIT_OK) {
        status = ak_prune(draft, out_graph);
    }
    ak_graph_release(draft);
    return status;
}
