/* Builds the graph of each segment, and wires its ports to tensors. */
#include <stdio.h>

#include "base/memory.h"
#include "target/flops.h"
#include "target/legalize/weights.h"
#include "target/partition/plan.h"

typedef struct index_list {
    size_t *items;
    size_t count;
    size_t capacity;
} index_list;

typedef struct assembler {
    ak_partition_plan *plan;
    ak_partition *partition;
    /* Its mapping serves every segment: an entry from an earlier one belongs to another graph. */
    ak_rewriter rewriter;
    size_t index;
    ak_segment *segment;
    index_list inputs;
    index_list outputs;
    const ak_value **origins;
    size_t origin_capacity;
    int depth;
} assembler;

static void append(assembler *self, index_list *list, size_t item) {
    if (ak_builder_note(self->rewriter.builder,
                        ak_arena_reserve(&self->partition->arena, &list->items, &list->capacity,
                                         list->count + 1, sizeof item))) {
        list->items[list->count++] = item;
    }
}

static void note_origin(assembler *self, const ak_value *value, const ak_value *origin) {
    if (value != NULL &&
        ak_builder_note(self->rewriter.builder,
                        ak_arena_reserve(&self->partition->arena, &self->origins,
                                         &self->origin_capacity, value->id + 1, sizeof origin))) {
        self->origins[value->id] = origin;
    }
}

/* Apple's runtime binds ports in the order of their names (rule B2). */
typedef struct port_name {
    char text[32];
} port_name;

static port_name name_port(const assembler *self, const char *side, size_t index) {
    port_name name;
    int width = self->segment->placement == AK_PLACE_ANE ? 3 : 9;
    (void)snprintf(name.text, sizeof name.text, "%s_%0*zu", side, width, index);
    return name;
}

static bool is_boolean_on_ane(const assembler *self, const ak_value *value) {
    return self->segment->placement == AK_PLACE_ANE && ak_type_of(value)->dtype == ANEKIT_BOOL;
}

static ak_value *add_input(assembler *self, const ak_value *value, size_t tensor) {
    anekit_builder *builder = self->rewriter.builder;
    anekit_type type = value->array.type;
    bool is_boolean = is_boolean_on_ane(self, value);
    type.dtype = is_boolean ? ANEKIT_FP16 : type.dtype;
    ak_value *port =
        anekit_builder_input(builder, name_port(self, "in", self->inputs.count).text, &type);
    append(self, &self->inputs, tensor);
    return is_boolean ? ak_emit_with_number(builder, AK_OP_greater, port, 0) : port;
}

static void add_output(assembler *self, ak_value *value, size_t tensor) {
    anekit_builder *builder = self->rewriter.builder;
    if (is_boolean_on_ane(self, value)) {
        value = ak_emit_cast(builder, value, ANEKIT_FP16);
    }
    anekit_builder_output(builder, name_port(self, "out", self->outputs.count).text, value);
    append(self, &self->outputs, tensor);
}

static ak_value *adapt(anekit_builder *builder, ak_value *value, const anekit_type *type) {
    return ak_emit_cast(builder, ak_emit_reshape_to(builder, value, type), type->dtype);
}

static void copy_node(assembler *self, const ak_node *node);

/* Makes sure that something stands for `value` in this segment. */
static void provide(void *context, const ak_value *value) {
    assembler *self = context;
    const ak_partition_plan *plan = self->plan;
    anekit_builder *builder = self->rewriter.builder;
    ak_value **mapped = &self->rewriter.mapped[value->id];
    if (value->block != &plan->graph->body ||
        (*mapped != NULL && (*mapped)->block == &ak_builder_graph(builder)->body)) {
        return;
    }
    const ak_value *root = plan->values[value->id].root;
    const ak_value_plan *source = &plan->values[root->id];
    *mapped = NULL;
    if (value->is_constant) {
        ak_rewrite_value(&self->rewriter, value);
    } else if (ak_value_is_fixed(value)) {
        copy_node(self, value->producer);
    } else if (source->unit != AK_NONE && plan->units[source->unit].segment == self->index) {
        *mapped = adapt(builder, self->rewriter.mapped[root->id], &value->array.type);
    } else {
        *mapped = add_input(self, value, source->tensor);
        note_origin(self, *mapped, value);
    }
}

static void copy_node(assembler *self, const ak_node *node) {
    ak_rewriter *rewriter = &self->rewriter;
    if (self->depth > AK_MAX_NESTING) {
        ak_builder_note(
            rewriter->builder,
            ak_fail(ANEKIT_LIMIT, "compressed weights nest deeper than %d", AK_MAX_NESTING));
    }
    if (anekit_builder_status(rewriter->builder) != ANEKIT_OK) {
        return;
    }
    self->depth++;
    ak_node_visit_uses(node, provide, self);
    self->depth--;
    ak_builder_locate(rewriter->builder, node->location);
    ak_weight_copy_unpacked(rewriter, node);
    for (size_t i = 0; i < node->result_count; i++) {
        note_origin(self, rewriter->mapped[node->results[i]->id], node->results[i]);
    }
}

static void add_unit(assembler *self, const ak_unit *unit) {
    const ak_block *body = &self->plan->graph->body;
    self->segment->op_count++;
    if (unit->node != NULL) {
        copy_node(self, unit->node);
        self->segment->flops += ak_node_flops(unit->node);
        return;
    }
    const ak_value *output = body->outputs[unit->output];
    provide(self, output);
    ak_value *copy =
        ak_emit_unary(self->rewriter.builder, AK_OP_identity, self->rewriter.mapped[output->id]);
    add_output(self, copy, body->param_count + unit->output);
}

static void export_results(assembler *self, const ak_node *node) {
    for (size_t i = 0; node != NULL && i < node->result_count; i++) {
        size_t tensor = self->plan->values[node->results[i]->id].tensor;
        if (tensor == AK_NONE) {
            continue;
        }
        ak_value *value = self->rewriter.mapped[node->results[i]->id];
        const anekit_type *type = &self->partition->tensors[tensor];
        if (self->segment->placement == AK_PLACE_CPU && ak_type_is_portable(type)) {
            value = adapt(self->rewriter.builder, value, type);
        }
        add_output(self, value, tensor);
    }
}

static anekit_status fill_segment(assembler *self, size_t first, size_t end) {
    const ak_partition_plan *plan = self->plan;
    anekit_builder *builder = self->rewriter.builder;
    for (size_t position = first; position < end; position++) {
        const ak_unit *unit = &plan->units[plan->order[position]];
        add_unit(self, unit);
        anekit_status status = anekit_builder_status(builder);
        AK_TRY(unit->node != NULL ? ak_with_node(status, unit->node) : status);
    }
    for (size_t position = first; position < end; position++) {
        export_results(self, plan->units[plan->order[position]].node);
    }
    AK_TRY(ak_arena_reserve(&self->partition->arena, &self->origins, &self->origin_capacity,
                            ak_builder_graph(builder)->value_count, sizeof(ak_value *)));
    self->segment->inputs = self->inputs.items;
    self->segment->outputs = self->outputs.items;
    self->segment->origins = self->origins;
    return ak_builder_finish(builder, &self->segment->graph);
}

static anekit_status build_segment(ak_partition_plan *plan, ak_partition *partition,
                                   ak_value **mapped, size_t first, size_t end) {
    const ak_unit *unit = &plan->units[plan->order[first]];
    assembler self = {.plan = plan,
                      .partition = partition,
                      .rewriter = {.source = plan->graph, .mapped = mapped},
                      .index = unit->segment,
                      .segment = &partition->segments[unit->segment]};
    self.segment->placement = unit->placement;
    bool is_on_ane = unit->placement == AK_PLACE_ANE;
    ak_opset opset = is_on_ane && !plan->options->as_written ? AK_IOS18 : plan->graph->opset;
    AK_TRY(ak_builder_create(plan->graph->name, opset, &self.rewriter.builder));
    anekit_status status = fill_segment(&self, first, end);
    anekit_builder_free(self.rewriter.builder);
    partition->segment_count++;
    partition->ane_segment_count += is_on_ane;
    partition->flops += self.segment->flops;
    partition->ane_flops += is_on_ane ? self.segment->flops : 0;
    return status;
}

static anekit_status list_tensors(ak_partition_plan *plan, ak_partition *partition) {
    const ak_block *body = &plan->graph->body;
    size_t count = body->param_count + body->output_count;
    for (size_t i = 0; i < plan->unit_count; i++) {
        AK_EACH_NEED (need, plan, &plan->units[i]) {
            if (need->value != NULL && need->unit != AK_NONE &&
                plan->units[need->unit].segment != plan->units[i].segment) {
                ak_value_plan *source = &plan->values[plan->values[need->value->id].root->id];
                source->tensor = source->tensor == AK_NONE ? count++ : source->tensor;
            }
        }
    }
    partition->tensors = ak_arena_alloc(&partition->arena, count, sizeof(anekit_type));
    if (partition->tensors == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    partition->tensor_count = count;
    for (size_t id = 0; id < plan->graph->value_count; id++) {
        if (plan->values[id].tensor != AK_NONE) {
            partition->tensors[plan->values[id].tensor] = plan->graph->values[id]->array.type;
        }
    }
    for (size_t i = 0; i < body->output_count; i++) {
        partition->tensors[body->param_count + i] = body->outputs[i]->array.type;
    }
    return ANEKIT_OK;
}

anekit_status ak_partition_build(ak_partition_plan *plan, ak_partition *partition) {
    AK_TRY(list_tensors(plan, partition));
    partition->segments =
        ak_arena_alloc(&partition->arena, plan->segment_count, sizeof(ak_segment));
    ak_value **mapped = ak_arena_alloc(&plan->arena, plan->graph->value_count, sizeof(ak_value *));
    if (partition->segments == NULL || mapped == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t first = 0; first < plan->unit_count;) {
        size_t end = first + 1;
        while (end < plan->unit_count &&
               plan->units[plan->order[end]].segment == partition->segment_count) {
            end++;
        }
        AK_TRY(build_segment(plan, partition, mapped, first, end));
        first = end;
    }
    return ANEKIT_OK;
}
