/* Finds what there is to run, where each part can run, and what it waits for. */
#include "base/checked.h"
#include "base/memory.h"
#include "ir/dims.h"
#include "target/legalize/pass.h"
#include "target/partition/plan.h"
#include "target/rules.h"

bool ak_type_is_portable(const anekit_type *type) {
    return type->kind == ANEKIT_TENSOR && anekit_type_count(type) > 0 &&
           type->dtype != ANEKIT_STRING && ak_dtype_size(type->dtype) > 0;
}

static int64_t constant_bytes(const ak_value *value, size_t *counted, size_t stamp) {
    if (!value->is_constant || (counted != NULL && counted[value->id] == stamp)) {
        return 0;
    }
    if (counted != NULL) {
        counted[value->id] = stamp;
    }
    /* Bounded, so that sums cannot overflow. */
    return ak_clamp(ak_type_bytes(&value->array.type), 0, 2 * AK_ANE_SAFE_WEIGHT_BYTES);
}

int64_t ak_weight_bytes(const ak_node *node, size_t *counted, size_t stamp) {
    int64_t bytes = 0;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        bytes += constant_bytes(operand, counted, stamp);
        const ak_node *weight = ak_value_is_fixed(operand) ? operand->producer : NULL;
        for (size_t i = 0; weight != NULL && i < weight->input_count; i++) {
            bytes += constant_bytes(weight->inputs[i].value, counted, stamp);
        }
    }
    return bytes;
}

static bool is_adapter(const ak_partition_plan *plan, const ak_node *node) {
    if (!ak_node_is_static(node) || node->input_count == 0) {
        return false;
    }
    const ak_value *x = node->inputs[0].value;
    const ak_value *result = node->results[0];
    const ak_value *root = plan->values[x->id].root;
    if (ak_value_is_fixed(x) || !ak_type_is_portable(&x->array.type)) {
        return false;
    }
    switch (node->op->id) {
    case AK_OP_cast:
        /* A port converts once, so a second cast is an op of its own. */
        return ak_value_is_real(x) && ak_value_is_real(result) &&
               root->array.type.dtype == x->array.type.dtype;
    case AK_OP_reshape:
    case AK_OP_squeeze:
        return !plan->options->as_written &&
               (node->input_count == 1 || node->inputs[1].value->is_constant) &&
               x->array.type.rank != result->array.type.rank &&
               ak_same_but_for_leading_ones(&x->array.type, &result->array.type);
    default:
        return false;
    }
}

static bool has_refused_weight(const ak_node *node, const ak_chip *chip) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (!operand->is_constant && ak_value_is_fixed(operand) &&
            ak_node_refusal(operand->producer, chip) != NULL) {
            return true;
        }
    }
    return false;
}

static bool touches_fp32(const ak_node *node) {
    return node->op->id == AK_OP_cast && (node->results[0]->array.type.dtype == ANEKIT_FP32 ||
                                          node->inputs[0].value->array.type.dtype == ANEKIT_FP32);
}

static bool suits_ane(const ak_node *node, const ak_partition_options *options) {
    const ak_chip *chip = options->chip;
    if (!ak_node_is_static(node) || node->input_count > AK_ANE_MAX_PORTS ||
        node->result_count > AK_ANE_MAX_PORTS || touches_fp32(node) ||
        ak_weight_bytes(node, NULL, 0) > AK_ANE_SAFE_WEIGHT_BYTES ||
        has_refused_weight(node, chip)) {
        return false;
    }
    bool reads_a_tensor = false;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        reads_a_tensor = reads_a_tensor || !ak_value_is_fixed(node->inputs[slot].value);
    }
    if (options->as_written) {
        return reads_a_tensor && ak_node_refusal(node, chip) == NULL;
    }
    return reads_a_tensor && ak_node_is_lowered(node) && node->op->id != AK_OP_identity &&
           ak_op_is_wanted(node, chip) && ak_node_error(node, chip) == NULL &&
           ak_node_breaks(node, chip, AK_RULE_T3) == AK_CLEAR;
}

static ak_placement placement_of(const ak_node *node, const ak_partition_options *options) {
    for (size_t i = 0; options->force_cpu != NULL && i < node->result_count; i++) {
        if (options->force_cpu[node->results[i]->id]) {
            return AK_PLACE_CPU;
        }
    }
    return suits_ane(node, options) ? AK_PLACE_ANE : AK_PLACE_CPU;
}

typedef struct collector {
    ak_partition_plan *plan;
    size_t *last_user; /* of each state, by value id, plus one */
    anekit_status status;
} collector;

static void add_need(collector *self, ak_need need) {
    ak_partition_plan *plan = self->plan;
    if (self->status == ANEKIT_OK) {
        self->status =
            ak_reserve(&plan->needs, &plan->need_capacity, plan->need_count + 1, sizeof need);
    }
    if (self->status == ANEKIT_OK) {
        plan->needs[plan->need_count++] = need;
        plan->units[plan->unit_count].need_count++;
    }
}

static void collect_use(void *context, const ak_value *value) {
    collector *self = context;
    ak_partition_plan *plan = self->plan;
    if (value->block != &plan->graph->body || ak_value_is_fixed(value)) {
        return;
    }
    add_need(self, (ak_need){value, plan->values[plan->values[value->id].root->id].unit});
    if (value->array.type.kind == ANEKIT_STATE) {
        size_t previous = self->last_user[value->id];
        if (previous != 0 && previous - 1 != plan->unit_count) {
            add_need(self, (ak_need){NULL, previous - 1});
        }
        self->last_user[value->id] = plan->unit_count + 1;
    }
}

static void add_node(collector *self, const ak_node *node) {
    ak_partition_plan *plan = self->plan;
    if (ak_op_is_constexpr(node->op)) {
        return;
    }
    if (is_adapter(plan, node)) {
        plan->values[node->results[0]->id].root = plan->values[node->inputs[0].value->id].root;
        return;
    }
    plan->units[plan->unit_count] = (ak_unit){.node = node,
                                              .first_need = plan->need_count,
                                              .placement = placement_of(node, plan->options)};
    ak_node_visit_uses(node, collect_use, self);
    for (size_t i = 0; i < node->result_count; i++) {
        plan->values[node->results[i]->id].unit = plan->unit_count;
    }
    plan->unit_count++;
}

/* An output holds its root's value itself, unless that would lose something or is spoken for. */
static void add_output(collector *self, size_t index) {
    ak_partition_plan *plan = self->plan;
    const ak_block *body = &plan->graph->body;
    const ak_value *output = body->outputs[index];
    const ak_value *root = plan->values[output->id].root;
    ak_value_plan *source = &plan->values[root->id];
    bool is_narrowed =
        root->array.type.dtype == ANEKIT_FP32 && output->array.type.dtype == ANEKIT_FP16;
    if (source->unit != AK_NONE && source->tensor == AK_NONE && !is_narrowed) {
        source->tensor = body->param_count + index;
        return;
    }
    plan->units[plan->unit_count] = (ak_unit){.output = index, .first_need = plan->need_count};
    collect_use(self, output);
    plan->unit_count++;
}

anekit_status ak_partition_units(ak_partition_plan *plan) {
    const ak_graph *graph = plan->graph;
    size_t most = graph->body.output_count;
    AK_EACH_NODE (node, &graph->body) {
        most++;
    }
    collector self = {.plan = plan};
    plan->units = ak_arena_alloc(&plan->arena, most, sizeof(ak_unit));
    plan->values = ak_arena_alloc(&plan->arena, graph->value_count, sizeof(ak_value_plan));
    self.last_user = ak_arena_alloc(&plan->arena, graph->value_count, sizeof(size_t));
    if (plan->units == NULL || plan->values == NULL || self.last_user == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_reserve(&plan->needs, &plan->need_capacity, 1, sizeof(ak_need)));
    for (size_t id = 0; id < graph->value_count; id++) {
        plan->values[id] = (ak_value_plan){graph->values[id], AK_NONE, AK_NONE};
    }
    for (size_t i = 0; i < graph->body.param_count; i++) {
        plan->values[graph->body.params[i]->id].tensor = i;
    }
    AK_EACH_NODE (node, &graph->body) {
        add_node(&self, node);
    }
    for (size_t i = 0; i < graph->body.output_count; i++) {
        add_output(&self, i);
    }
    return self.status;
}
