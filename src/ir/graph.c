#include "ir/graph.h"

#include "base/memory.h"

ak_graph *ak_graph_retain(const ak_graph *graph) {
    ak_graph *shared = (ak_graph *)graph;
    if (shared != NULL) {
        atomic_fetch_add(&shared->references, 1);
    }
    return shared;
}

void ak_graph_release(ak_graph *graph) {
    if (graph == NULL || atomic_fetch_sub(&graph->references, 1) != 1) {
        return;
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        ak_bytes_release(graph->values[id]->owner);
    }
    ak_free(graph->values);
    ak_name_map_free(&graph->ports_by_name);
    ak_arena_free(&graph->arena);
    ak_free(graph);
}

ak_value *ak_node_input(const ak_node *node, const char *param) {
    int index = ak_op_param_index(node->op, param);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (node->inputs[slot].param == index) {
            return node->inputs[slot].value;
        }
    }
    return NULL;
}

bool ak_value_is_fixed(const ak_value *value) {
    return value->is_constant ||
           (value->producer != NULL && ak_op_is_constexpr(value->producer->op));
}

anekit_status ak_fail_absent_weights(const ak_value *value) {
    return ak_fail(ANEKIT_NOT_FOUND, "the weights of '%s' are absent", value->name);
}

typedef void use_visitor(void *context, const ak_value *value);

static void visit_block(const ak_block *block, use_visitor *visit, void *context) {
    AK_EACH_NODE (node, block) {
        ak_node_visit_uses(node, visit, context);
    }
    for (size_t i = 0; i < block->output_count; i++) {
        visit(context, block->outputs[i]);
    }
}

void ak_node_visit_uses(const ak_node *node, use_visitor *visit, void *context) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        visit(context, node->inputs[slot].value);
    }
    for (size_t i = 0; i < node->block_count; i++) {
        visit_block(node->blocks[i], visit, context);
    }
}

static void count_use(void *counts, const ak_value *value) {
    ((size_t *)counts)[value->id]++;
}

void ak_graph_count_uses(const ak_graph *graph, size_t *counts) {
    visit_block(&graph->body, count_use, counts);
}

anekit_status ak_with_node(anekit_status status, const ak_node *node) {
    if (status == ANEKIT_OK) {
        return status;
    }
    const char *name = node->result_count > 0 ? node->results[0]->name : node->label;
    if (name != NULL) {
        (void)ak_with_context(status, "%s '%s'", node->op->name, name);
    } else {
        (void)ak_with_context(status, "%s", node->op->name);
    }
    return node->location.line > 0 ? ak_with_context(status, "line %d", node->location.line)
                                   : status;
}

const char *anekit_function_name(const anekit_function *function) {
    return function != NULL ? function->name : NULL;
}

const char *anekit_function_opset(const anekit_function *function) {
    return function != NULL ? ak_opset_name(function->opset) : NULL;
}

static anekit_port port_of(const ak_value *value) {
    return (anekit_port){value->name, value->array.type};
}

size_t anekit_function_input_count(const anekit_function *function) {
    return function != NULL ? function->body.param_count : 0;
}

anekit_port anekit_function_input(const anekit_function *function, size_t index) {
    return index < anekit_function_input_count(function) ? port_of(function->body.params[index])
                                                         : (anekit_port){0};
}

size_t anekit_function_output_count(const anekit_function *function) {
    return function != NULL ? function->body.output_count : 0;
}

anekit_port anekit_function_output(const anekit_function *function, size_t index) {
    return index < anekit_function_output_count(function) ? port_of(function->body.outputs[index])
                                                          : (anekit_port){0};
}
