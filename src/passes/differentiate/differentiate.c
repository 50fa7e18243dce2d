/* Cuts the graphs that run out of the joint one, and chooses what passes between two of them. */
#include "passes/differentiate.h"

#include "ir/emit.h"
#include "ir/rewrite.h"
#include "passes/differentiate/joint.h"

typedef struct value_state {
    size_t uses;       /* by the graph being cut */
    bool is_given;     /* it is an input of that graph, so is not computed there */
    int64_t own_bytes; /* of the saved values that nothing needs but this one */
} value_state;

typedef struct cutter {
    ak_joint joint;
    const ak_block *body;
    const ak_node **nodes;
    size_t node_count;
    value_state *values;     /* by id */
    const char **port_names; /* by id; null for a value that is no port */
    ak_value **mapped;       /* by id */
    ak_value **ports;        /* room for one list of ports */
    ak_value **saved;
    size_t saved_count;
    ak_arena arena;
} cutter;

typedef struct port_list {
    ak_value **items;
    size_t count;
} port_list;

static anekit_status open_cutter(cutter *cut, const ak_graph *graph, const ak_gradient_spec *spec) {
    AK_TRY(ak_joint_create(graph, spec, &cut->joint));
    cut->body = &cut->joint.graph->body;
    size_t count = cut->joint.graph->value_count;
    cut->nodes = ak_arena_alloc(&cut->arena, count, sizeof(ak_node *));
    cut->values = ak_arena_alloc(&cut->arena, count, sizeof(value_state));
    cut->port_names = ak_arena_alloc(&cut->arena, count, sizeof(char *));
    cut->mapped = ak_arena_alloc(&cut->arena, count, sizeof(ak_value *));
    cut->ports = ak_arena_alloc(&cut->arena, count + cut->body->output_count, sizeof(ak_value *));
    cut->saved = ak_arena_alloc(&cut->arena, count, sizeof(ak_value *));
    if (!cut->nodes || !cut->values || !cut->port_names || !cut->mapped || !cut->ports ||
        !cut->saved) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, cut->body) {
        if (node->result_count > 0) {
            cut->nodes[cut->node_count++] = node;
        }
    }
    for (size_t i = 0; i < cut->body->param_count; i++) {
        cut->port_names[cut->body->params[i]->id] = cut->body->params[i]->name;
    }
    for (size_t i = 0; i < cut->body->output_count; i++) {
        cut->port_names[cut->body->outputs[i]->id] = cut->body->outputs[i]->name;
    }
    return ANEKIT_OK;
}

static void close_cutter(cutter *cut) {
    ak_graph_release(cut->joint.graph);
    ak_arena_free(&cut->arena);
}

static void count_use(void *context, const ak_value *value) {
    ((cutter *)context)->values[value->id].uses++;
}

static bool is_computed(const cutter *cut, const ak_node *node) {
    for (size_t i = 0; i < node->result_count; i++) {
        const value_state *result = &cut->values[node->results[i]->id];
        if (result->uses > 0 && !result->is_given) {
            return true;
        }
    }
    return false;
}

static void count_uses(cutter *cut, port_list outputs) {
    for (size_t id = 0; id < cut->joint.graph->value_count; id++) {
        cut->values[id].uses = 0;
    }
    for (size_t i = 0; i < outputs.count; i++) {
        count_use(cut, outputs.items[i]);
    }
    for (size_t i = cut->node_count; i-- > 0;) {
        if (is_computed(cut, cut->nodes[i])) {
            ak_node_visit_uses(cut->nodes[i], count_use, cut);
        }
    }
}

/* Makes the graph that computes `outputs`, stopping at the values that are given. */
static anekit_status cut_graph(cutter *cut, port_list inputs, port_list outputs,
                               ak_graph **out_graph) {
    const ak_graph *joint = cut->joint.graph;
    ak_rewriter rewriter = {.source = joint, .mapped = cut->mapped};
    AK_TRY(ak_builder_create(joint->name, joint->opset, &rewriter.builder));
    count_uses(cut, outputs);
    for (size_t id = 0; id < joint->value_count; id++) {
        cut->mapped[id] = NULL;
    }
    for (size_t i = 0; i < inputs.count; i++) {
        const ak_value *input = inputs.items[i];
        cut->mapped[input->id] =
            anekit_builder_input(rewriter.builder, cut->port_names[input->id], ak_type_of(input));
    }
    for (size_t i = 0; i < cut->node_count; i++) {
        if (is_computed(cut, cut->nodes[i])) {
            ak_rewrite_copy(&rewriter, cut->nodes[i]);
        }
    }
    for (size_t i = 0; i < outputs.count; i++) {
        const ak_value *output = outputs.items[i];
        anekit_builder_output(rewriter.builder, cut->port_names[output->id],
                              ak_rewrite_value(&rewriter, output));
    }
    anekit_status status = ak_builder_finish(rewriter.builder, out_graph);
    anekit_builder_free(rewriter.builder);
    return status;
}

static port_list outputs_from(const cutter *cut, size_t first) {
    return (port_list){cut->body->outputs + first, cut->body->output_count - first};
}

anekit_status ak_differentiate(const ak_graph *graph, const ak_gradient_spec *spec,
                               bool keeps_outputs, ak_graph **out_graph) {
    *out_graph = NULL;
    cutter cut = {0};
    anekit_status status = open_cutter(&cut, graph, spec);
    if (status == ANEKIT_OK) {
        port_list inputs = {cut.body->params, cut.body->param_count};
        port_list outputs = outputs_from(&cut, keeps_outputs ? 0 : cut.joint.forward_outputs);
        status = cut_graph(&cut, inputs, outputs, out_graph);
    }
    close_cutter(&cut);
    return status;
}

static bool can_save(const cutter *cut, const ak_node *node) {
    const anekit_type *type = ak_type_of(node->results[0]);
    return node->results[0]->id < cut->joint.forward_values && node->result_count == 1 &&
           type->kind == ANEKIT_TENSOR && ak_dtype_is_float(type->dtype) && ak_type_is_static(type);
}

static bool is_dear(const ak_op *op) {
    return op->category == AK_CATEGORY_LINEAR || op->category == AK_CATEGORY_CONVOLUTION ||
           op->category == AK_CATEGORY_RECURRENT || op->category == AK_CATEGORY_CONTROL;
}

/* Saves a later value in place of those that only it needs, if it is no larger: the shares of a
 * softmax and not its scores, or a sum and not its two terms. */
static void save_later(cutter *cut, const ak_node *node) {
    value_state *result = &cut->values[node->results[0]->id];
    int64_t bytes = ak_type_bytes(ak_type_of(node->results[0]));
    for (size_t slot = 0; !result->is_given && slot < node->input_count; slot++) {
        const value_state *operand = &cut->values[node->inputs[slot].value->id];
        result->own_bytes += operand->uses == 1 ? operand->own_bytes : 0;
    }
    result->is_given = result->is_given || result->own_bytes >= bytes;
    if (result->is_given) {
        result->own_bytes = cut->port_names[node->results[0]->id] == NULL ? bytes : 0;
    }
}

static anekit_status choose_saved(cutter *cut, port_list gradients) {
    for (size_t i = 0; i < cut->node_count; i++) {
        size_t id = cut->nodes[i]->results[0]->id;
        cut->values[id].is_given = can_save(cut, cut->nodes[i]) &&
                                   (is_dear(cut->nodes[i]->op) || cut->port_names[id] != NULL);
    }
    count_uses(cut, gradients);
    for (size_t i = 0; i < cut->node_count; i++) {
        if (can_save(cut, cut->nodes[i]) && cut->values[cut->nodes[i]->results[0]->id].uses > 0) {
            save_later(cut, cut->nodes[i]);
        }
    }
    count_uses(cut, gradients);
    for (size_t i = 0; i < cut->node_count; i++) {
        ak_value *result = cut->nodes[i]->results[0];
        const char **name = &cut->port_names[result->id];
        if (cut->values[result->id].is_given && cut->values[result->id].uses > 0 && *name == NULL) {
            *name = ak_arena_format(&cut->arena, "saved_%zu", cut->saved_count);
            if (*name == NULL) {
                return ANEKIT_OUT_OF_MEMORY;
            }
            cut->saved[cut->saved_count++] = result;
        }
    }
    return ANEKIT_OK;
}

static void append(port_list *list, ak_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        list->items[list->count++] = values[i];
    }
}

static anekit_status cut_backward(cutter *cut, ak_graph **out_graph) {
    const ak_joint *joint = &cut->joint;
    port_list gradients = outputs_from(cut, joint->forward_outputs);
    AK_TRY(choose_saved(cut, gradients));
    port_list inputs = {cut->ports};
    for (size_t i = 0; i < joint->forward_inputs; i++) {
        append(&inputs, &cut->body->params[i], cut->values[cut->body->params[i]->id].uses > 0);
    }
    for (size_t i = 0; i < joint->forward_outputs; i++) {
        value_state *output = &cut->values[cut->body->outputs[i]->id];
        append(&inputs, &cut->body->outputs[i], output->is_given && output->uses > 0);
        output->uses = 0; /* it may be listed twice */
    }
    append(&inputs, cut->saved, cut->saved_count);
    append(&inputs, cut->body->params + joint->forward_inputs,
           cut->body->param_count - joint->forward_inputs);
    return cut_graph(cut, inputs, gradients, out_graph);
}

static anekit_status cut_forward(cutter *cut, ak_graph **out_graph) {
    for (size_t id = 0; id < cut->joint.graph->value_count; id++) {
        cut->values[id].is_given = false;
    }
    port_list outputs = {cut->ports};
    append(&outputs, cut->body->outputs, cut->joint.forward_outputs);
    append(&outputs, cut->saved, cut->saved_count);
    return cut_graph(cut, (port_list){cut->body->params, cut->joint.forward_inputs}, outputs,
                     out_graph);
}

anekit_status ak_differentiate_pair(const ak_graph *graph, const ak_gradient_spec *spec,
                                    ak_graph **out_forward, ak_graph **out_backward) {
    *out_forward = NULL;
    *out_backward = NULL;
    cutter cut = {0};
    anekit_status status = open_cutter(&cut, graph, spec);
    if (status == ANEKIT_OK) {
        status = cut_backward(&cut, out_backward);
    }
    if (status == ANEKIT_OK) {
        status = cut_forward(&cut, out_forward);
    }
    if (status != ANEKIT_OK) {
        ak_graph_release(*out_backward);
        *out_backward = NULL;
    }
    close_cutter(&cut);
    return status;
}
