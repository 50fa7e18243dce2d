#include "passes/fold.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/affine.h"
#include "ir/axes.h"
#include "ir/patterns.h"
#include "ir/rewrite.h"
#include "ir/slice.h"
#include "kernels/fp32/kernels.h"
#include "kernels/reference/reference.h"

/* A result is folded if it has at most this many elements, or has grown by at most this factor. */
#define SMALL_ELEMENTS ((int64_t)1 << 18)
#define MAX_GROWTH 4

/* What is known of a source value. A computed constant enters the new graph only when an op that
 * stays uses it, so the steps of a long computation on weights are not all held at once. */
typedef struct fold_value {
    bool is_constant;
    anekit_array array; /* of a constant; its data is null if the weights are absent */
    ak_bytes *owner;    /* retained; null if the source's arena holds the data */
    bool is_pending;    /* computed here, and not in the new graph yet */
    bool is_output;     /* of the function or of a block */
    bool stays_compressed;
    size_t uses_left;
} fold_value;

typedef struct folder {
    bool keep_constexpr;
    fold_value *values;        /* by source value id */
    int64_t constant_elements; /* of the whole source, with compressed weights expanded */
    anekit_array *operands;    /* these two describe the node at hand */
    size_t operand_capacity;
    anekit_array *results;
    size_t result_capacity;
    anekit_type *types;
    size_t type_capacity;
} folder;

static void emit_pending(void *context, const ak_value *source_value) {
    ak_rewriter *rewriter = context;
    fold_value *value = &((folder *)rewriter->context)->values[source_value->id];
    if (value->is_pending) {
        value->is_pending = false;
        ak_rewrite_bind(rewriter, source_value,
                        ak_builder_shared(rewriter->builder, &value->array.type, value->array.data,
                                          value->owner));
    }
}

/* Takes over the reference to `owner`. */
static void set_constant(ak_rewriter *rewriter, const ak_value *source_value, anekit_array array,
                         ak_bytes *owner) {
    fold_value *value = &((folder *)rewriter->context)->values[source_value->id];
    value->is_constant = true;
    value->is_pending = true;
    value->array = array;
    value->owner = owner;
    if (value->is_output) {
        emit_pending(rewriter, source_value);
    }
}

/* Fills in the type of `array`, a static one, with zeroed elements. */
static anekit_status allocate(anekit_array *array, ak_bytes **out_owner) {
    int64_t size = ak_type_bytes(&array->type);
    AK_TRY(ak_check_memory(size, "a constant"));
    AK_TRY(ak_bytes_create((size_t)size, out_owner));
    array->data = memset((*out_owner)->data, 0, (size_t)size);
    return ANEKIT_OK;
}

static bool is_absent(const anekit_array *array) {
    return array->data == NULL && anekit_type_count(&array->type) != 0;
}

static bool is_plain_tensor(const anekit_type *type) {
    return type->kind == ANEKIT_TENSOR && type->dtype != ANEKIT_STRING && ak_type_is_static(type);
}

/* Lets `result` be the elements of the constant `operand`, in the shape of `type`. */
static anekit_status share_constant(ak_rewriter *rewriter, const ak_value *result,
                                    const fold_value *operand, const anekit_type *type) {
    anekit_array array = {*type, operand->array.data};
    ak_bytes *owner = ak_bytes_retain(operand->owner);
    if (owner == NULL && !is_absent(&array)) {
        AK_TRY(allocate(&array, &owner));
        if (operand->array.data != NULL) {
            memcpy(array.data, operand->array.data, owner->size);
        }
    }
    set_constant(rewriter, result, array, owner);
    return ANEKIT_OK;
}

/* Lets `result` stand for the same thing as `operand`. */
static anekit_status forward(ak_rewriter *rewriter, const ak_value *result,
                             const ak_value *operand) {
    const fold_value *value = &((folder *)rewriter->context)->values[operand->id];
    if (value->is_constant && is_plain_tensor(&value->array.type)) {
        return share_constant(rewriter, result, value, &value->array.type);
    }
    ak_rewrite_bind(rewriter, result, ak_rewrite_value(rewriter, operand));
    return ANEKIT_OK;
}

static bool keeps_axis_order(const ak_call *call, int rank) {
    int perm[ANEKIT_MAX_RANK];
    bool keeps = ak_perm_resolve(call, perm) == ANEKIT_OK;
    for (int axis = 0; keeps && axis < rank; axis++) {
        keeps = perm[axis] == axis;
    }
    return keeps;
}

static bool slices_forward(const ak_call *call) {
    ak_slice slice;
    bool is_forward = ak_slice_resolve(call, &slice) == ANEKIT_OK && slice.is_resolved;
    for (int axis = 0; is_forward && axis < slice.rank; axis++) {
        is_forward = slice.step[axis] == 1;
    }
    return is_forward;
}

/* Whether the one result, of `type`, equals the first operand. */
static bool changes_nothing(const ak_call *call, const anekit_type *type) {
    ak_op_id op = call->node->op->id;
    if (call->node->input_count == 0 || !ak_type_equal(&call->operands[0].type, type)) {
        return false;
    }
    switch (op) {
    case AK_OP_identity:
    case AK_OP_cast:
        return true;
    case AK_OP_transpose:
        return keeps_axis_order(call, type->rank);
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        return ak_type_is_static(type) && slices_forward(call);
    case AK_OP_concat:
        return ak_call_slots(call, "values").count == 1;
    default:
        return ak_type_is_static(type) &&
               (ak_op_only_reshapes(op) || op == AK_OP_tile || op == AK_OP_pad);
    }
}

/* Whether the op reads only the type of this operand. */
static bool reads_type_alone(const ak_node *node, size_t slot) {
    ak_op_id op = node->op->id;
    return (slot == 0 && (op == AK_OP_shape || op == AK_OP_fill_like)) ||
           (op == AK_OP_reshape_like && slot > 0 &&
            node->inputs[slot].param == ak_op_param_index(node->op, "ref_tensors"));
}

static bool has_constant_operands(const folder *fold, const ak_node *node) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        bool is_known = reads_type_alone(node, slot)
                            ? ak_type_is_static(&fold->operands[slot].type)
                            : fold->values[node->inputs[slot].value->id].is_constant;
        if (!is_known) {
            return false;
        }
    }
    return true;
}

static bool is_worth_computing(const folder *fold, const ak_node *node) {
    bool expands_weights = ak_op_is_constexpr(node->op) || node->op->id == AK_OP_dequantize;
    if (!ak_reference_exists(node->op->id) || (expands_weights && fold->keep_constexpr) ||
        fold->values[node->results[0]->id].stays_compressed) {
        return false;
    }
    int64_t stored = 0;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (!reads_type_alone(node, slot)) {
            stored += anekit_type_count(&fold->operands[slot].type);
            stored = ak_min(stored, fold->constant_elements); /* so that doubling cannot go on */
        }
    }
    int64_t limit = ak_max(SMALL_ELEMENTS, MAX_GROWTH * stored);
    for (size_t i = 0; i < node->result_count; i++) {
        const anekit_type *type = &fold->types[i];
        if (!is_plain_tensor(type) || (!expands_weights && anekit_type_count(type) > limit)) {
            return false;
        }
    }
    return true;
}

static bool needs_absent_weights(const folder *fold, const ak_node *node) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (!reads_type_alone(node, slot) && is_absent(&fold->operands[slot])) {
            return true;
        }
    }
    return false;
}

/* An op that fails on its constants stays, to fail if it is ever run. */
static anekit_status compute(ak_rewriter *rewriter, const ak_call *call, bool *out_done) {
    folder *fold = rewriter->context;
    const ak_node *node = call->node;
    bool has_data = !needs_absent_weights(fold, node);
    for (size_t i = 0; i < node->result_count; i++) {
        fold->results[i] = (anekit_array){fold->types[i], NULL};
        if (has_data) {
            AK_TRY(allocate(&fold->results[i], &fold->values[node->results[i]->id].owner));
        }
    }
    *out_done = true;
    if (has_data) {
        anekit_status status = ak_reference_evaluate(call, fold->results);
        if (status == ANEKIT_OUT_OF_MEMORY) {
            return status;
        }
        *out_done = status == ANEKIT_OK;
    }
    for (size_t i = 0; i < node->result_count && *out_done; i++) {
        const ak_value *result = node->results[i];
        set_constant(rewriter, result, fold->results[i], fold->values[result->id].owner);
    }
    return ANEKIT_OK;
}

static anekit_status gather_operands(ak_rewriter *rewriter, const ak_node *node) {
    folder *fold = rewriter->context;
    AK_TRY(ak_reserve((void *)&fold->operands, &fold->operand_capacity, node->input_count + 1,
                      sizeof(anekit_array)));
    AK_TRY(ak_reserve((void *)&fold->results, &fold->result_capacity, node->result_count,
                      sizeof(anekit_array)));
    AK_TRY(ak_reserve((void *)&fold->types, &fold->type_capacity, node->result_count,
                      sizeof(anekit_type)));
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (fold->values[operand->id].is_constant) {
            fold->operands[slot] = fold->values[operand->id].array;
            continue;
        }
        const ak_value *mapped = ak_rewrite_value(rewriter, operand);
        if (mapped == NULL) {
            return anekit_builder_status(rewriter->builder);
        }
        fold->operands[slot] = mapped->array;
    }
    return ANEKIT_OK;
}

/* False if the types do not fit; copying the node then reports why. False too for a shape that is
 * only declared: run-time operands may contradict it, so the node must stay to be checked. */
static bool infer_results(folder *fold, const ak_call *call) {
    bool fits = ak_infer_types(call, fold->types) == ANEKIT_OK;
    for (size_t i = 0; fits && i < call->node->result_count; i++) {
        bool is_proven = ak_type_is_static(&fold->types[i]);
        fits = ak_type_refine(&fold->types[i], &call->node->results[i]->array.type) &&
               (is_proven || !ak_type_is_static(&fold->types[i]));
    }
    return fits;
}

static anekit_status simplify_op(ak_rewriter *rewriter, const ak_node *node, bool *out_done) {
    folder *fold = rewriter->context;
    AK_TRY(gather_operands(rewriter, node));
    ak_call call = {node, fold->operands};
    if (!infer_results(fold, &call)) {
        return ANEKIT_OK;
    }
    const ak_value *result = node->results[0];
    if (has_constant_operands(fold, node) && is_worth_computing(fold, node)) {
        if (!ak_op_only_reshapes(node->op->id)) {
            return compute(rewriter, &call, out_done);
        }
        *out_done = true;
        const fold_value *operand = &fold->values[node->inputs[0].value->id];
        return share_constant(rewriter, result, operand, &fold->types[0]);
    }
    if (changes_nothing(&call, &fold->types[0])) {
        *out_done = true;
        return forward(rewriter, result, node->inputs[0].value);
    }
    return ANEKIT_OK;
}

static anekit_status simplify_cond(ak_rewriter *rewriter, const ak_node *node, bool *out_done) {
    const folder *fold = rewriter->context;
    const fold_value *predicate = &fold->values[ak_node_input(node, "pred")->id];
    if (!predicate->is_constant || is_absent(&predicate->array)) {
        return ANEKIT_OK;
    }
    const ak_block *branch = node->blocks[anekit_array_get(&predicate->array, 0) != 0 ? 0 : 1];
    AK_EACH_NODE (inner, branch) {
        ak_builder_locate(rewriter->builder, inner->location);
        AK_TRY(rewriter->rule(rewriter, inner));
    }
    for (size_t i = 0; i < node->result_count; i++) {
        AK_TRY(forward(rewriter, node->results[i], branch->outputs[i]));
    }
    *out_done = true;
    return ANEKIT_OK;
}

static void finish_uses(folder *fold, const ak_node *node, bool was_read) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        fold_value *value = &fold->values[node->inputs[slot].value->id];
        if (--value->uses_left > 0 || value->owner == NULL) {
            continue;
        }
        if (was_read) {
            ak_bytes_evict(value->owner, value->array.data,
                           (size_t)ak_type_bytes(&value->array.type));
        }
        ak_bytes_release(value->owner);
        value->owner = NULL;
    }
}

static anekit_status fold_node(ak_rewriter *rewriter, const ak_node *node) {
    bool done = false;
    if (node->op->id == AK_OP_cond) {
        AK_TRY(simplify_cond(rewriter, node, &done));
    } else if (node->block_count == 0 && node->result_count > 0) {
        AK_TRY(simplify_op(rewriter, node, &done));
    }
    if (!done) {
        for (size_t slot = 0; slot < node->input_count; slot++) {
            emit_pending(rewriter, node->inputs[slot].value);
        }
        ak_rewrite_copy(rewriter, node);
    }
    finish_uses(rewriter->context, node, done);
    return anekit_builder_status(rewriter->builder);
}

static void mark_outputs(folder *fold, const ak_block *block) {
    for (size_t i = 0; i < block->output_count; i++) {
        fold->values[block->outputs[i]->id].is_output = true;
    }
    AK_EACH_NODE (node, block) {
        for (size_t i = 0; i < node->block_count; i++) {
            mark_outputs(fold, node->blocks[i]);
        }
    }
}

/* Takes the weights of conv and linear off `uses`, to find those that nothing else needs. */
static void mark_int8_weights(folder *fold, const ak_graph *graph, size_t *uses) {
    AK_EACH_NODE (node, &graph->body) {
        if (node->op->id != AK_OP_conv && node->op->id != AK_OP_linear) {
            continue;
        }
        const ak_value *weight = ak_node_input(node, "weight");
        ak_affine affine;
        if (--uses[weight->id] == 0 && ak_value_is_fixed(weight)) {
            fold->values[weight->id].stays_compressed =
                ak_symmetric_weights_of(weight, &affine) ||
                ak_block_weights_of(weight, AK_WEIGHT_BLOCK, &affine);
        }
    }
}

static anekit_status survey(folder *fold, const ak_graph *graph, bool keep_int8_weights) {
    size_t *uses = ak_alloc(graph->value_count, sizeof(size_t));
    if (uses == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph_count_uses(graph, uses);
    for (size_t id = 0; id < graph->value_count; id++) {
        const ak_value *source = graph->values[id];
        fold->values[id] = (fold_value){
            .is_constant = source->is_constant,
            .array = source->array,
            .owner = ak_bytes_retain(source->owner),
            .uses_left = uses[id],
        };
        if (ak_value_is_fixed(source)) {
            int64_t count = ak_max(anekit_type_count(&source->array.type), 0);
            fold->constant_elements = ak_min(fold->constant_elements + count, AK_MAX_ELEMENTS);
        }
    }
    if (keep_int8_weights) {
        mark_int8_weights(fold, graph, uses);
    }
    ak_free(uses);
    mark_outputs(fold, &graph->body);
    return ANEKIT_OK;
}

anekit_status ak_fold(const ak_graph *graph, const ak_fold_options *options, ak_graph **out_graph) {
    *out_graph = NULL;
    ak_fold_options chosen = options == NULL ? (ak_fold_options){0} : *options;
    folder fold = {
        .keep_constexpr = chosen.keep_constexpr,
        .values = ak_alloc(graph->value_count, sizeof(fold_value)),
    };
    if (fold.values == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = survey(&fold, graph, chosen.keep_int8_weights);
    if (status == ANEKIT_OK) {
        ak_rewrite_options rewrite = {fold_node, &fold, chosen.input_types};
        status = ak_rewrite(graph, &rewrite, out_graph);
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        ak_bytes_release(fold.values[id].owner);
    }
    ak_free(fold.values);
    ak_free(fold.operands);
    ak_free(fold.results);
    ak_free(fold.types);
    return status;
}
