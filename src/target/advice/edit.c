#include "target/advice/edit.h"

#include <limits.h>

#include "base/memory.h"
#include "passes/prune.h"

static void copy_at(ak_rewriter *rewriter, const ak_node *node, ak_location location) {
    ak_node moved = *node;
    moved.location = location;
    ak_rewrite_copy(rewriter, &moved);
}

typedef struct numberer {
    ak_numbered *numbered;
    size_t capacity;
} numberer;

static anekit_status number_op(ak_rewriter *rewriter, const ak_node *node) {
    numberer *job = rewriter->context;
    ak_numbered *numbered = job->numbered;
    if (numbered->end == INT_MAX) {
        return ak_fail(ANEKIT_LIMIT, "the function has too many ops to advise on");
    }
    AK_TRY(ak_reserve((void *)&numbered->origins, &job->capacity, numbered->end + 1,
                      sizeof(ak_node *)));
    numbered->origins[numbered->end] = node;
    copy_at(rewriter, node, (ak_location){(int)numbered->end++});
    return ANEKIT_OK;
}

anekit_status ak_number_ops(const ak_graph *source, ak_numbered *out_numbered) {
    *out_numbered = (ak_numbered){.source = ak_graph_retain(source), .end = 1};
    numberer job = {out_numbered};
    return ak_rewrite(source, &(ak_rewrite_options){number_op, &job}, &out_numbered->graph);
}

void ak_numbered_free(ak_numbered *numbered) {
    ak_graph_release(numbered->source);
    ak_graph_release(numbered->graph);
    ak_free((void *)numbered->origins);
    *numbered = (ak_numbered){0};
}

static anekit_status restore_line(ak_rewriter *rewriter, const ak_node *node) {
    const ak_numbered *numbered = rewriter->context;
    int number = node->location.line;
    copy_at(rewriter, node, number > 0 ? numbered->origins[number]->location : (ak_location){0});
    return ANEKIT_OK;
}

anekit_status ak_restore_lines(const ak_numbered *numbered, const ak_graph *edited,
                               ak_graph **out_graph) {
    return ak_rewrite(edited, &(ak_rewrite_options){restore_line, (void *)numbered}, out_graph);
}

ak_op_facts *ak_facts_of(const ak_sites *sites, const ak_node *node) {
    return &sites->ops[node != NULL ? node->location.line : 0];
}

typedef struct application {
    ak_editor editor;
    const ak_edit *edit;
    const int *variants;
} application;

static anekit_status edit_op(ak_rewriter *rewriter, const ak_node *node) {
    application *job = rewriter->context;
    job->editor.rewriter = rewriter;
    job->editor.builder = rewriter->builder;
    size_t site = ak_facts_of(job->editor.sites, node)->site;
    ak_value *result = NULL;
    if (site != 0 && job->variants[site] != AK_UNCHANGED) {
        result = job->edit->rewrite(&job->editor, node, job->variants[site]);
    }
    if (result != NULL) {
        ak_rewrite_bind(rewriter, node->results[0], result);
    } else {
        ak_rewrite_copy(rewriter, node);
    }
    return ANEKIT_OK;
}

/* An edit turns each of its results back into the usual form; pruning keeps only those in use. */
anekit_status ak_edit_apply(const ak_edit *edit, const ak_graph *graph, const ak_sites *sites,
                            const int *variants, ak_graph **out_graph) {
    *out_graph = NULL;
    application job = {{.sites = sites}, edit, variants};
    job.editor.shadows = (ak_value **)ak_alloc(graph->value_count + 1, sizeof(ak_value *));
    if (job.editor.shadows == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph *draft = NULL;
    anekit_status status = ak_rewrite(graph, &(ak_rewrite_options){edit_op, &job}, &draft);
    ak_free((void *)job.editor.shadows);
    if (status == ANEKIT_OK) {
        status = ak_prune(draft, out_graph);
    }
    ak_graph_release(draft);
    return status;
}

bool ak_holds_floats(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->kind == ANEKIT_TENSOR && ak_dtype_is_float(type->dtype) &&
           anekit_type_count(type) > 0;
}

static bool is_pointwise_op(const ak_op *op) {
    switch (op->id) {
    case AK_OP_abs:
    case AK_OP_add:
    case AK_OP_clip:
    case AK_OP_erf:
    case AK_OP_maximum:
    case AK_OP_minimum:
    case AK_OP_mul:
    case AK_OP_square:
    case AK_OP_sub:
    case AK_OP_tanh:
    case AK_OP_threshold:
        return true;
    case AK_OP_prelu:
    case AK_OP_softmax:
    case AK_OP_softplus_parametric:
        return false;
    default:
        return op->category == AK_CATEGORY_ACTIVATION;
    }
}

bool ak_is_pointwise(const ak_node *node) {
    if (!is_pointwise_op(node->op) || !ak_holds_floats(node->results[0])) {
        return false;
    }
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        bool is_scalar = operand->is_constant && anekit_type_count(&operand->array.type) == 1;
        bool is_whole = !ak_value_is_fixed(operand) &&
                        ak_same_shape(&operand->array.type, &node->results[0]->array.type);
        if (!is_scalar && !is_whole) {
            return false;
        }
    }
    return true;
}

bool ak_is_dense_layer(const ak_node *node) {
    bool is_conv = node->op->id == AK_OP_conv && ak_call_int(&(ak_call){node}, "groups") == 1;
    if (!is_conv && node->op->id != AK_OP_linear) {
        return false;
    }
    const ak_value *weight = ak_node_input(node, "weight");
    const ak_value *bias = ak_node_input(node, "bias");
    return ak_holds_floats(node->results[0]) && ak_holds_floats(weight) &&
           ak_value_is_fixed(weight) && (bias == NULL || ak_value_is_fixed(bias));
}

int ak_channel_axis(const ak_node *layer) {
    return layer->op->id == AK_OP_conv ? 1 : layer->results[0]->array.type.rank - 1;
}

ak_value *ak_constant_like(anekit_builder *builder, const ak_value *source,
                           const anekit_type *type) {
    if (source == NULL || source->array.data == NULL) {
        return ak_builder_shared(builder, type, NULL, NULL);
    }
    bool fits = ak_builder_note(builder, ak_check_memory(ak_type_bytes(type), "rewritten weights"));
    return fits ? ak_builder_blank(builder, type) : NULL;
}
