#include "target/legalize/pass.h"

#include "base/memory.h"
#include "passes/prune.h"
#include "target/rules.h"

typedef struct driver {
    ak_pass pass;
    ak_pass_rule *rule;
    bool has_changed;
} driver;

static anekit_status apply_rule(ak_rewriter *rewriter, const ak_node *node) {
    driver *self = rewriter->context;
    self->pass.rewriter = rewriter;
    self->pass.builder = rewriter->builder;
    bool is_offered = ak_node_is_static(node) && node->results[0]->block == &rewriter->source->body;
    ak_value *replacement = is_offered ? self->rule(&self->pass, node) : NULL;
    if (replacement != NULL) {
        ak_rewrite_bind(rewriter, node->results[0], replacement);
        self->has_changed = true;
    } else {
        ak_rewrite_copy(rewriter, node);
    }
    return ANEKIT_OK;
}

anekit_status ak_pass_commit(ak_graph **graph, ak_graph *rewritten) {
    ak_graph *pruned = NULL;
    anekit_status status = ak_prune(rewritten, &pruned);
    ak_graph_release(rewritten);
    if (status == ANEKIT_OK) {
        ak_graph_release(*graph);
        *graph = pruned;
    }
    return status;
}

anekit_status ak_pass_run(ak_graph **graph, const ak_chip *chip, ak_pass_rule *rule, void *state) {
    driver self = {.pass = {.chip = chip, .state = state}, .rule = rule};
    self.pass.notes = ak_alloc((*graph)->value_count, sizeof(ak_value *));
    if (self.pass.notes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph *rewritten = NULL;
    ak_rewrite_options options = {.rule = apply_rule, .context = &self};
    anekit_status status = ak_rewrite(*graph, &options, &rewritten);
    ak_free(self.pass.notes);
    if (status == ANEKIT_OK && self.has_changed) {
        return ak_pass_commit(graph, rewritten);
    }
    ak_graph_release(rewritten);
    return status;
}

ak_value *ak_pass_input(ak_pass *pass, const ak_node *node, const char *param) {
    return ak_rewrite_input(pass->rewriter, node, param);
}

ak_value *ak_pass_replace_operands(ak_pass *pass, const ak_node *node, ak_operand_rule *rule) {
    anekit_arg *args = ak_alloc(node->input_count, sizeof *args);
    if (args == NULL) {
        ak_builder_note(pass->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    bool has_changed = false;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_input *input = &node->inputs[slot];
        args[slot] = (anekit_arg){node->op->params[input->param].name, rule(pass, node, input)};
        has_changed |= args[slot].value != ak_rewrite_value(pass->rewriter, input->value);
    }
    ak_value *result =
        has_changed ? ak_emit(pass->builder, node->op->id, args, node->input_count) : NULL;
    ak_free(args);
    return result;
}

static bool is_static_tensor(const ak_value *value) {
    return value->array.type.kind == ANEKIT_TENSOR && anekit_type_count(&value->array.type) > 0;
}

bool ak_node_is_static(const ak_node *node) {
    bool is_static = node->result_count > 0 && node->block_count == 0;
    for (size_t slot = 0; is_static && slot < node->input_count; slot++) {
        is_static = is_static_tensor(node->inputs[slot].value);
    }
    for (size_t i = 0; is_static && i < node->result_count; i++) {
        is_static = is_static_tensor(node->results[i]);
    }
    return is_static;
}

bool ak_value_is_real(const ak_value *value) {
    anekit_dtype dtype = value->array.type.dtype;
    return dtype == ANEKIT_FP16 || dtype == ANEKIT_FP32;
}

static bool is_lowered_value(const ak_value *value) {
    anekit_dtype dtype = value->array.type.dtype;
    return value->array.type.rank == 4 && (dtype == ANEKIT_FP16 || dtype == ANEKIT_BOOL ||
                                           dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8);
}

bool ak_node_is_lowered(const ak_node *node) {
    bool is_lowered = ak_node_is_static(node);
    for (size_t slot = 0; is_lowered && slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        is_lowered = ak_value_is_fixed(operand) || is_lowered_value(operand);
    }
    for (size_t i = 0; is_lowered && i < node->result_count; i++) {
        is_lowered = is_lowered_value(node->results[i]);
    }
    return is_lowered;
}

bool ak_op_is_wanted(const ak_node *node, const ak_chip *chip) {
    if (node->op->id == AK_OP_cast && !ak_value_is_real(node->results[0])) {
        return false; /* the engine rounds where MIL truncates */
    }
    return node->op->id != AK_OP_pad && ak_node_breaks(node, chip, AK_RULE_O1) == AK_CLEAR &&
           ak_node_breaks(node, chip, AK_RULE_O2) == AK_CLEAR &&
           ak_node_breaks(node, chip, AK_RULE_O3) < AK_DOUBT &&
           ak_node_breaks(node, chip, AK_RULE_O16) == AK_CLEAR;
}

bool ak_axis_after_reshape(const anekit_type *before, const anekit_type *after, int *axis) {
    int64_t before_strides[ANEKIT_MAX_RANK];
    int64_t after_strides[ANEKIT_MAX_RANK];
    ak_dense_strides(before, before_strides);
    ak_dense_strides(after, after_strides);
    for (int i = 0; i < after->rank; i++) {
        if (after->dims[i] == before->dims[*axis] && after_strides[i] == before_strides[*axis]) {
            *axis = i;
            return true;
        }
    }
    return false;
}

bool ak_node_moves_data(const ak_node *node) {
    return node->op->category == AK_CATEGORY_REARRANGE || node->op->id == AK_OP_slice_by_index ||
           node->op->id == AK_OP_slice_by_size;
}

const ak_node **ak_graph_list_nodes(const ak_graph *graph, size_t *out_count) {
    *out_count = 0;
    AK_EACH_NODE (node, &graph->body) {
        ++*out_count;
    }
    const ak_node **nodes = ak_alloc(*out_count, sizeof(ak_node *));
    size_t index = 0;
    for (const ak_node *node = graph->body.first; nodes != NULL && node != NULL;
         node = node->next) {
        nodes[index++] = node;
    }
    return nodes;
}
