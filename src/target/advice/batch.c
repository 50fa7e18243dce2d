#include "target/advice/batch.h"

#include "base/memory.h"
#include "ir/emit.h"
#include "ir/rewrite.h"
#include "ir/slice.h"

/* The axis on which a value has grown, or -1. */
static int grown_axis(const anekit_type *old, const anekit_type *now) {
    for (int axis = 0; axis < old->rank; axis++) {
        if (old->dims[axis] != now->dims[axis]) {
            return axis;
        }
    }
    return -1;
}

/* The axis that grows is the first to reach past the elements that lay before the old one. */
static ak_value *widen_reshape(anekit_builder *builder, const ak_node *node, ak_value *x,
                               int axis) {
    const anekit_type *old = &ak_node_input(node, "x")->array.type;
    anekit_type shape = node->results[0]->array.type;
    int64_t before = 1;
    for (int i = 0; i < axis; i++) {
        before *= old->dims[i];
    }
    if (shape.rank == 0) {
        return NULL;
    }
    int target = 0;
    bool is_innermost = axis > 0 && axis == old->rank - 1;
    for (int64_t passed = 1; target < shape.rank - 1; target++) {
        if (!is_innermost && (passed >= before || passed * shape.dims[target] > before)) {
            break;
        }
        passed *= shape.dims[target];
    }
    shape.dims[target] *= ak_type_of(x)->dims[axis] / old->dims[axis];
    return ak_emit_reshape_to(builder, x, &shape);
}

static ak_value *widen_slice(anekit_builder *builder, const ak_node *node, ak_value *x, int axis) {
    ak_slice slice;
    if (ak_slice_resolve(&(ak_call){node}, &slice) != ANEKIT_OK || !slice.is_resolved ||
        slice.count[axis] != ak_node_input(node, "x")->array.type.dims[axis] ||
        slice.squeeze[axis]) {
        return NULL;
    }
    slice.count[axis] = ak_type_of(x)->dims[axis];
    anekit_type shape = {0};
    for (int i = 0; i < slice.rank; i++) {
        if (slice.step[i] < 0 || slice.count[i] == 0) {
            return NULL;
        }
        if (!slice.squeeze[i]) {
            shape.dims[shape.rank++] = slice.count[i];
        }
    }
    ak_value *part = ak_emit_strided(builder, x, slice.begin, slice.step, slice.count);
    return ak_emit_reshape_to(builder, part, &shape);
}

/* For the ops that have a size written into them; otherwise null. */
static ak_value *widen_sized(ak_rewriter *rewriter, const ak_node *node) {
    ak_op_id op = node->op->id;
    bool is_slice = op == AK_OP_slice_by_index || op == AK_OP_slice_by_size;
    if ((!is_slice && op != AK_OP_reshape && op != AK_OP_squeeze) ||
        anekit_type_count(&node->results[0]->array.type) <= 0 ||
        anekit_type_count(&ak_node_input(node, "x")->array.type) <= 0) {
        return NULL;
    }
    ak_value *x = ak_rewrite_input(rewriter, node, "x");
    const anekit_type *old = &ak_node_input(node, "x")->array.type;
    int axis = grown_axis(old, ak_type_of(x));
    if (axis < 0 || ak_type_of(x)->dims[axis] < old->dims[axis]) {
        return NULL;
    }
    return is_slice ? widen_slice(rewriter->builder, node, x, axis)
                    : widen_reshape(rewriter->builder, node, x, axis);
}

/* ak_rewrite_copy, but with the types of the results inferred afresh. */
static anekit_status copy_untyped(ak_rewriter *rewriter, const ak_node *node) {
    anekit_arg *args = ak_alloc(node->input_count + 1, sizeof *args);
    if (args == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t slot = 0; slot < node->input_count; slot++) {
        args[slot] = (anekit_arg){node->op->params[node->inputs[slot].param].name,
                                  ak_rewrite_value(rewriter, node->inputs[slot].value)};
    }
    const ak_node *copy =
        ak_builder_node(rewriter->builder, &(ak_node_spec){node->op, args, node->input_count});
    ak_free(args);
    for (size_t i = 0; copy != NULL && i < node->result_count; i++) {
        if (i >= copy->result_count ||
            copy->results[i]->array.type.rank != node->results[i]->array.type.rank) {
            return ak_fail(ANEKIT_UNSUPPORTED, "its results change with the batch");
        }
        ak_rewrite_bind(rewriter, node->results[i], copy->results[i]);
    }
    return ANEKIT_OK;
}

static anekit_status widen_op(ak_rewriter *rewriter, const ak_node *node) {
    if (node->block_count > 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "control flow has no batch");
    }
    ak_value *result = widen_sized(rewriter, node);
    if (result == NULL) {
        return copy_untyped(rewriter, node);
    }
    ak_rewrite_bind(rewriter, node->results[0], result);
    return ANEKIT_OK;
}

static bool has_grown(const ak_block *old, const ak_block *now, int64_t factor) {
    for (size_t i = 0; i < old->output_count; i++) {
        int64_t count = anekit_type_count(&old->outputs[i]->array.type);
        if (count <= 0 || anekit_type_count(&now->outputs[i]->array.type) != count * factor) {
            return false;
        }
    }
    return old->output_count > 0;
}

anekit_status ak_widen_batch(const ak_graph *graph, int64_t factor, bool is_last,
                             ak_graph **out_graph) {
    *out_graph = NULL;
    anekit_type *types = ak_alloc(graph->body.param_count + 1, sizeof *types);
    if (types == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < graph->body.param_count; i++) {
        types[i] = graph->body.params[i]->array.type;
        /* A lone number is a setting, such as a position, unless it is all that there is. */
        bool is_setting = types[i].rank < 2 && graph->body.param_count > 1;
        if (types[i].rank > 0 && !is_setting && anekit_type_count(&types[i]) > 0) {
            types[i].dims[is_last ? types[i].rank - 1 : 0] *= factor;
        }
    }
    ak_rewrite_options options = {widen_op, .input_types = types};
    anekit_status status = ak_rewrite(graph, &options, out_graph);
    ak_free(types);
    if (status == ANEKIT_OK && !has_grown(&graph->body, &(*out_graph)->body, factor)) {
        ak_graph_release(*out_graph);
        *out_graph = NULL;
        return ak_fail(ANEKIT_UNSUPPORTED, "its outputs do not grow with its inputs");
    }
    return status;
}
