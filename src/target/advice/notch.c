/* Takes a layer off the DMA notch: two layers share its output channels, and each gives a core
 * weights of another size. Every sum stays as it was. */
#include "base/checked.h"
#include "target/advice/edit.h"
#include "target/legalize/constants.h"
#include "target/legalize/weights.h"

#define FILTER_GRANULE 16

/* The first layer's part. The notch recurs at every multiple, so halves are often in it too. */
static const double shares[] = {1.0 / 2, 3.0 / 8, 13.0 / 32};

/* Where a layer has its filters. */
typedef struct filter_axes {
    const char *param;
    int weight;
    int result;
} filter_axes;

static bool find_axes(const ak_node *node, filter_axes *out) {
    if (ak_is_dense_layer(node)) {
        *out = (filter_axes){"weight", 0, ak_channel_axis(node)};
        return true;
    }
    if (node->op->id != AK_OP_matmul) {
        return false;
    }
    const ak_value *y = ak_node_input(node, "y");
    *out = (filter_axes){"y", ak_call_bool(&(ak_call){node}, "transpose_y") ? 0 : 1,
                         node->results[0]->array.type.rank - 1};
    return ak_value_is_fixed(y) && y->array.type.rank == 2 && ak_holds_floats(node->results[0]);
}

static void visit(ak_sites *sites, const ak_node *node) {
    filter_axes axes;
    if (ak_facts_of(sites, node)->is_in_notch && find_axes(node, &axes)) {
        ak_facts_of(sites, node)->site = ++sites->count;
    }
}

static ak_value *part_of(anekit_builder *builder, ak_value *whole, int axis, int64_t begin,
                         int64_t size) {
    if (whole == NULL) {
        return NULL;
    }
    if (axis == 0 && whole->owner != NULL && whole->array.data != NULL) {
        anekit_type type = whole->array.type;
        int64_t row_bytes = ak_type_bytes(&type) / type.dims[0];
        type.dims[0] = size;
        const char *rows = (const char *)whole->array.data + begin * row_bytes;
        return ak_builder_shared(builder, &type, rows, whole->owner);
    }
    ak_value *slice = ak_emit_slice(builder, whole, axis, begin, size);
    ak_value *compressed = slice != NULL ? ak_weight_follow(builder, slice->producer) : NULL;
    return compressed != NULL ? compressed : ak_constant_of(builder, slice);
}

static ak_value *emit_part(ak_editor *editor, const ak_node *node, const filter_axes *axes,
                           int64_t begin, int64_t size) {
    anekit_builder *builder = editor->builder;
    ak_args args = ak_rewrite_args(editor->rewriter, node);
    ak_value *weight = ak_args_get(&args, axes->param);
    ak_args_set(&args, axes->param, part_of(builder, weight, axes->weight, begin, size));
    ak_args_set(&args, "bias", part_of(builder, ak_args_get(&args, "bias"), 0, begin, size));
    return ak_emit_args(builder, node->op->id, &args);
}

static ak_value *rewrite(ak_editor *editor, const ak_node *node, int variant) {
    filter_axes axes;
    if (!find_axes(node, &axes)) {
        return NULL;
    }
    int64_t filters = node->results[0]->array.type.dims[axes.result];
    int64_t first = ak_round_up((int64_t)((double)filters * shares[variant]), FILTER_GRANULE);
    if (first == 0 || first >= filters) {
        return NULL;
    }
    ak_value *parts[2];
    parts[0] = emit_part(editor, node, &axes, 0, first);
    parts[1] = emit_part(editor, node, &axes, first, filters - first);
    return ak_emit_concat(editor->builder, parts, 2, axes.result);
}

const ak_edit ak_notch_edit = {AK_COUNT_OF(shares), visit, rewrite};
