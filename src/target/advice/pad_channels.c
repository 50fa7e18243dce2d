/* Rounds up the channels between two layers. The first gets more filters, all zero; the second
 * gives what they make a weight of zero. It is tried where the channels do not divide among the
 * cores, and where a few more would take the weights off the DMA notch. */
#include <string.h>

#include "base/checked.h"
#include "target/advice/edit.h"
#include "target/legalize/constants.h"

static const int64_t multiples[] = {16, 64};

/* The operand of a pointwise op, if it has only one that is not a scalar. */
static const ak_value *sole_operand(const ak_node *node) {
    const ak_value *found = NULL;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (!operand->is_constant && found != NULL) {
            return NULL;
        }
        found = operand->is_constant ? found : operand;
    }
    return found;
}

static int64_t filters_of(const ak_node *layer) {
    return layer->results[0]->array.type.dims[ak_channel_axis(layer)];
}

/* An op's leader is the layer whose channels its result has. Marked ops have results to pad. */
static void visit(ak_sites *sites, const ak_node *node) {
    ak_op_facts *facts = ak_facts_of(sites, node);
    if (ak_is_pointwise(node) && sole_operand(node) != NULL) {
        facts->leader = ak_facts_of(sites, sole_operand(node)->producer)->leader;
    }
    if (!ak_is_dense_layer(node)) {
        return;
    }
    facts->leader = node;
    const ak_node *step = ak_node_input(node, "x")->producer;
    const ak_node *before = ak_facts_of(sites, step)->leader;
    if (before == NULL || ak_channel_axis(before) != ak_channel_axis(node) ||
        !ak_same_shape(ak_type_of(before->results[0]), ak_type_of(ak_node_input(node, "x")))) {
        return;
    }
    ak_op_facts *first = ak_facts_of(sites, before);
    if (filters_of(before) % multiples[0] == 0 && !first->is_in_notch && !facts->is_in_notch) {
        return;
    }
    facts->site = first->site = first->site != 0 ? first->site : ++sites->count;
    first->is_marked = true;
    for (; !ak_facts_of(sites, step)->is_marked; step = sole_operand(step)->producer) {
        ak_facts_of(sites, step)->is_marked = true;
        ak_facts_of(sites, step)->site = first->site;
    }
}

/* A weight or a bias with zeros after its filters, and after the channels of each. */
static ak_value *pad_constant(ak_editor *editor, const ak_value *source, int64_t filters,
                              int64_t channels) {
    anekit_type type = source->array.type;
    type.dims[0] = filters;
    if (type.rank > 1) {
        type.dims[1] = channels;
    }
    ak_value *own = ak_rewrite_value(editor->rewriter, source);
    ak_value **padded = &editor->shadows[source->id];
    if (ak_same_shape(&type, &source->array.type)) {
        return own;
    }
    if (*padded != NULL && ak_same_shape(&type, ak_type_of(*padded))) {
        return *padded;
    }
    const ak_value *dense = ak_constant_of(editor->builder, own);
    *padded = ak_constant_like(editor->builder, dense, &type);
    if (*padded != NULL && (*padded)->array.data != NULL) {
        size_t rows = (size_t)dense->array.type.dims[0];
        size_t old_row = (size_t)ak_type_bytes(&dense->array.type) / rows;
        size_t new_row = (size_t)(ak_type_bytes(&type) / filters);
        for (size_t row = 0; row < rows; row++) {
            memcpy((char *)(*padded)->array.data + row * new_row,
                   (const char *)dense->array.data + row * old_row, old_row);
        }
    }
    return *padded;
}

static ak_value *rewrite_layer(ak_editor *editor, const ak_node *node, int64_t multiple) {
    ak_args args = ak_rewrite_args(editor->rewriter, node);
    const ak_value *x = ak_node_input(node, "x");
    const ak_op_facts *facts = ak_facts_of(editor->sites, node);
    const ak_op_facts *before = ak_facts_of(editor->sites, x->producer);
    if (before->site == facts->site && editor->shadows[x->id] != NULL) {
        ak_args_set(&args, "x", editor->shadows[x->id]);
    }
    int64_t channels = ak_type_of(ak_args_get(&args, "x"))->dims[ak_channel_axis(node)];
    int64_t filters =
        facts->is_marked ? ak_round_up(filters_of(node) + 1, multiple) : filters_of(node);
    ak_args_set(&args, "weight",
                pad_constant(editor, ak_node_input(node, "weight"), filters, channels));
    if (ak_node_input(node, "bias") != NULL) {
        ak_args_set(&args, "bias", pad_constant(editor, ak_node_input(node, "bias"), filters, 0));
    }
    return ak_emit_args(editor->builder, node->op->id, &args);
}

static ak_value *rewrite_pointwise(ak_editor *editor, const ak_node *node) {
    ak_args args = ak_args_of(node);
    for (size_t i = 0; i < args.count; i++) {
        const ak_value *operand = args.items[i].value;
        args.items[i].value = operand->is_constant ? ak_rewrite_value(editor->rewriter, operand)
                                                   : editor->shadows[operand->id];
    }
    return ak_emit_args(editor->builder, node->op->id, &args);
}

static ak_value *rewrite(ak_editor *editor, const ak_node *node, int variant) {
    const ak_node *layer = ak_facts_of(editor->sites, node)->leader;
    ak_value *result = node == layer ? rewrite_layer(editor, node, multiples[variant])
                                     : rewrite_pointwise(editor, node);
    editor->shadows[node->results[0]->id] = result;
    return ak_emit_slice(editor->builder, result, ak_channel_axis(layer), 0, filters_of(layer));
}

const ak_edit ak_pad_channels_edit = {AK_COUNT_OF(multiples), visit, rewrite};
