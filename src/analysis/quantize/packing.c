/* Finds the layers that still multiply int8 by int8 once a graph is legalized and partitioned. */
#include <string.h>

#include "analysis/quantize/steps.h"
#include "base/memory.h"
#include "base/name_map.h"
#include "ir/affine.h"
#include "ir/rewrite.h"
#include "target/flops.h"
#include "target/partition.h"

/* What became of a layer, which legalizing may have cut into several products. */
typedef struct layer_fate {
    size_t packed;
    size_t unpacked;
    bool is_on_cpu;
} layer_fate;

typedef struct packing {
    anekit_quantized_layer *layers;
    size_t layer_count;
    ak_name_map by_name;
    layer_fate *fates;
} packing;

static anekit_quantized_layer *layer_of(const packing *job, const ak_node *node) {
    if (node->result_count == 0) {
        return NULL;
    }
    const char *name = node->results[0]->name;
    return ak_name_map_get(&job->by_name, name, strlen(name));
}

/* Passes carry a node's location along, so its line can say which layer it is a part of. */
static anekit_status tag_node(ak_rewriter *rewriter, const ak_node *node) {
    const packing *job = rewriter->context;
    const anekit_quantized_layer *layer = layer_of(job, node);
    ak_node *copy = ak_rewrite_copy(rewriter, node);
    if (copy != NULL) {
        copy->location.line = layer != NULL ? (int)(layer - job->layers) + 1 : 0;
    }
    return ANEKIT_OK;
}

static bool multiplies_codes(const ak_node *node) {
    ak_affine weights;
    return (node->op->id == AK_OP_conv || node->op->id == AK_OP_linear) &&
           ak_is_int8_edge(ak_node_input(node, "x")) &&
           ak_affine_of(ak_node_input(node, "weight"), &weights);
}

/* Gives the arithmetic that the segment does in the packed mode. */
static double note_fates(const packing *job, const ak_segment *segment) {
    double flops = 0;
    AK_EACH_NODE (node, &segment->graph->body) {
        ak_op_id op = node->op->id;
        if (node->location.line == 0 ||
            (op != AK_OP_conv && op != AK_OP_linear && op != AK_OP_matmul)) {
            continue;
        }
        layer_fate *fate = &job->fates[node->location.line - 1];
        if (segment->placement == AK_PLACE_ANE && multiplies_codes(node)) {
            fate->packed++;
            flops += ak_node_flops(node);
        } else {
            fate->unpacked++;
            fate->is_on_cpu = fate->is_on_cpu || segment->placement == AK_PLACE_CPU;
        }
    }
    return flops;
}

static anekit_status follow_layers(packing *job, const ak_graph *sized, const ak_chip *chip,
                                   double *out_share) {
    ak_graph *tagged = NULL;
    AK_TRY(ak_rewrite(sized, &(ak_rewrite_options){tag_node, job}, &tagged));
    ak_partition *partition = NULL;
    anekit_status status =
        ak_legalize_and_partition(tagged, &(ak_partition_options){.chip = chip}, &partition);
    ak_graph_release(tagged);
    AK_TRY(status);
    double flops = 0;
    for (size_t i = 0; i < partition->segment_count; i++) {
        flops += note_fates(job, &partition->segments[i]);
    }
    *out_share = flops > 0 ? flops / partition->flops : 0;
    ak_partition_free(partition);
    return ANEKIT_OK;
}

static void judge(anekit_quantized_layer *layer, const layer_fate *fate, const ak_chip *chip) {
    layer->is_packed = fate->packed > 0 && fate->unpacked == 0;
    if (layer->is_packed || !layer->has_int8_input || layer->note != NULL) {
        return;
    }
    if (!chip->packs_int8) {
        layer->note = "this chip has no packed mode";
    } else {
        layer->note = fate->is_on_cpu ? "the Neural Engine cannot run it"
                                      : "its legal form does not multiply in int8";
    }
}

/* Whether an op on the way from one layer to the next needs no pass of its own over fp16 data. */
static bool stays_in_chain(const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_quantize:
    case AK_OP_dequantize:
    case AK_OP_clip:
    case AK_OP_reshape:
    case AK_OP_squeeze:
    case AK_OP_expand_dims:
        return true;
    default:
        return node->op->category == AK_CATEGORY_ACTIVATION && node->op->id != AK_OP_softmax;
    }
}

static anekit_status number_chains(const packing *job, const ak_graph *sized, size_t *out_count) {
    /* By value id: the packed layer that it comes straight from. */
    const anekit_quantized_layer **sources =
        (const anekit_quantized_layer **)ak_alloc(sized->value_count + 1, sizeof *sources);
    if (sources == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, &sized->body) {
        anekit_quantized_layer *layer = layer_of(job, node);
        if (layer != NULL && layer->is_packed) {
            const anekit_quantized_layer *before = sources[ak_node_input(node, "x")->id];
            layer->chain = before != NULL ? before->chain : (int)(*out_count)++;
            sources[node->results[0]->id] = layer;
        } else if (stays_in_chain(node)) {
            sources[node->results[0]->id] = sources[node->inputs[0].value->id];
        }
    }
    ak_free((void *)sources);
    return ANEKIT_OK;
}

static anekit_status find_packing(packing *job, const ak_graph *sized, const ak_chip *chip,
                                  anekit_quantize_report *report) {
    bool has_edges = false;
    for (size_t i = 0; i < job->layer_count; i++) {
        anekit_quantized_layer *layer = &job->layers[i];
        AK_TRY(ak_name_map_put(&job->by_name, layer->name, strlen(layer->name), layer));
        has_edges = has_edges || layer->has_int8_input;
    }
    if (!has_edges) {
        return ANEKIT_OK;
    }
    if (chip->packs_int8) {
        AK_TRY(follow_layers(job, sized, chip, &report->packed_share));
    }
    for (size_t i = 0; i < job->layer_count; i++) {
        judge(&job->layers[i], &job->fates[i], chip);
    }
    return number_chains(job, sized, &report->chain_count);
}

anekit_status ak_find_packing(const ak_graph *sized, const ak_chip *chip,
                              anekit_quantized_layer *layers, size_t layer_count,
                              anekit_quantize_report *report) {
    packing job = {layers, layer_count, .fates = ak_alloc(layer_count + 1, sizeof(layer_fate))};
    anekit_status status =
        job.fates != NULL ? find_packing(&job, sized, chip, report) : ANEKIT_OUT_OF_MEMORY;
    ak_name_map_free(&job.by_name);
    ak_free(job.fates);
    return status;
}
