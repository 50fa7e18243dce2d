#include "passes/differentiate/sweep.h"

#include "base/memory.h"

static ak_gradient_rule *const rules[AK_OP_COUNT] = {
#define AK_GRADIENT(op, rule) [AK_OP_##op] = ak_gradient_of_##rule,
#include "passes/differentiate/rules.def"
#undef AK_GRADIENT
};

/* The tables are by value id, and cover the forward pass alone. */
struct ak_sweep {
    anekit_builder *builder;
    bool *is_active; /* it depends on an input that is differentiated by */
    ak_value **gradients;
    const ak_node **active_nodes;
    size_t active_count;
    bool reads_active; /* of the node that is being marked */
};

static void note_use(void *context, const ak_value *value) {
    ak_sweep *sweep = context;
    sweep->reads_active = sweep->reads_active || sweep->is_active[value->id];
}

/* Integers carry no gradient. Codes stand for floats, though, and must not drop theirs unseen. */
static bool carries_gradient(const ak_value *value) {
    return ak_dtype_is_float(value->array.type.dtype) || ak_made_by(value, AK_OP_quantize) != NULL;
}

static void mark_active(ak_sweep *sweep, const ak_graph *graph) {
    AK_EACH_NODE (node, &graph->body) {
        sweep->reads_active = false;
        ak_node_visit_uses(node, note_use, sweep);
        if (!sweep->reads_active || node->result_count == 0) {
            continue;
        }
        sweep->active_nodes[sweep->active_count++] = node;
        for (size_t i = 0; i < node->result_count; i++) {
            sweep->is_active[node->results[i]->id] = carries_gradient(node->results[i]);
        }
    }
}

static void accumulate(ak_sweep *sweep, const ak_value *value, ak_value *gradient) {
    if (value == NULL || gradient == NULL || !sweep->is_active[value->id]) {
        return;
    }
    ak_value **total = &sweep->gradients[value->id];
    gradient = ak_emit_cast(sweep->builder, gradient, value->array.type.dtype);
    *total = *total ? ak_emit_binary(sweep->builder, AK_OP_add, *total, gradient) : gradient;
}

static ak_value *full_gradient(ak_sweep *sweep, const ak_value *value) {
    ak_value *gradient = sweep->gradients[value->id];
    return gradient != NULL ? ak_emit_expanded(sweep->builder, gradient, &value->array.type)
                            : ak_emit_zeros(sweep->builder, &value->array.type);
}

bool ak_wants_gradient(const ak_backward *self, const ak_value *value) {
    return value != NULL && self->sweep->is_active[value->id];
}

void ak_give(const ak_backward *self, const ak_value *value, ak_value *gradient) {
    accumulate(self->sweep, value, gradient);
}

ak_value *ak_result_gradient(const ak_backward *self, size_t index) {
    return full_gradient(self->sweep, self->node->results[index]);
}

ak_value *ak_refuse(const ak_backward *self, const char *form) {
    ak_builder_note(self->builder, ak_fail(ANEKIT_UNSUPPORTED,
                                           "anekit has no gradient for this op with %s", form));
    return NULL;
}

static bool is_elementwise(const ak_op *op) {
    return op->category == AK_CATEGORY_UNARY || op->category == AK_CATEGORY_BINARY ||
           (op->category == AK_CATEGORY_ACTIVATION && op->id != AK_OP_softmax);
}

static bool has_gradient(const ak_sweep *sweep, const ak_node *node) {
    for (size_t i = 0; i < node->result_count; i++) {
        if (sweep->gradients[node->results[i]->id] != NULL) {
            return true;
        }
    }
    return false;
}

static bool has_static_shapes(const ak_node *node) {
    bool is_static = ak_type_is_static(ak_type_of(node->results[0]));
    for (size_t slot = 0; slot < node->input_count; slot++) {
        is_static = is_static && ak_type_is_static(ak_type_of(node->inputs[slot].value));
    }
    return is_static;
}

static anekit_status apply_rule(ak_sweep *sweep, const ak_node *node) {
    if (rules[node->op->id] == NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "anekit has no gradient for this op; write it with other ops, or "
                       "differentiate only by inputs that it does not depend on");
    }
    if (!has_static_shapes(node)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a gradient needs shapes that are known before a run");
    }
    ak_builder_locate(sweep->builder, node->location);
    const ak_call call = {node};
    ak_backward self = {sweep, sweep->builder,        node,
                        &call, node->inputs[0].value, node->results[0]};
    self.dy =
        is_elementwise(node->op) ? sweep->gradients[self.y->id] : full_gradient(sweep, self.y);
    accumulate(sweep, self.x, rules[node->op->id](&self));
    return anekit_builder_status(sweep->builder);
}

static anekit_status walk_back(ak_sweep *sweep) {
    for (size_t i = sweep->active_count; i-- > 0;) {
        const ak_node *node = sweep->active_nodes[i];
        if (has_gradient(sweep, node)) {
            AK_TRY(ak_with_node(apply_rule(sweep, node), node));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_sweep_backward(anekit_builder *builder, const ak_gradient_pair *outputs,
                                size_t output_count, ak_gradient_pair *inputs, size_t input_count) {
    AK_TRY(anekit_builder_status(builder));
    const ak_graph *graph = ak_builder_graph(builder);
    ak_sweep sweep = {.builder = builder,
                      .is_active = ak_alloc(graph->value_count, sizeof(bool)),
                      .gradients = ak_alloc(graph->value_count, sizeof(ak_value *)),
                      .active_nodes = ak_alloc(graph->value_count, sizeof(ak_node *))};
    anekit_status status = ANEKIT_OUT_OF_MEMORY;
    if (sweep.is_active != NULL && sweep.gradients != NULL && sweep.active_nodes != NULL) {
        for (size_t i = 0; i < input_count; i++) {
            sweep.is_active[inputs[i].value->id] = true;
        }
        mark_active(&sweep, graph);
        for (size_t i = 0; i < output_count; i++) {
            accumulate(&sweep, outputs[i].value, outputs[i].gradient);
        }
        status = walk_back(&sweep);
    }
    for (size_t i = 0; status == ANEKIT_OK && i < input_count; i++) {
        inputs[i].gradient = full_gradient(&sweep, inputs[i].value);
    }
    ak_free(sweep.is_active);
    ak_free((void *)sweep.gradients);
    ak_free((void *)sweep.active_nodes);
    return status != ANEKIT_OK ? status : anekit_builder_status(builder);
}
