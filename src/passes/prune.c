#include "passes/prune.h"

#include "base/memory.h"
#include "ir/rewrite.h"

typedef struct listed_node {
    const ak_node *node;
    bool writes_state;
} listed_node;

typedef struct pruner {
    bool *is_live; /* by value id */
    listed_node *nodes;
    size_t node_count;
    size_t node_capacity;
} pruner;

/* Lists every node after the nodes of its own blocks, so that a backward walk meets a use before
 * its definition. */
static anekit_status list_nodes(pruner *prune, const ak_block *block, bool *writes_state) {
    AK_EACH_NODE (node, block) {
        listed_node entry = {node, node->op->id == AK_OP_write_state};
        for (size_t i = 0; i < node->block_count; i++) {
            AK_TRY(list_nodes(prune, node->blocks[i], &entry.writes_state));
        }
        AK_TRY(ak_reserve((void *)&prune->nodes, &prune->node_capacity, prune->node_count + 1,
                          sizeof(listed_node)));
        prune->nodes[prune->node_count++] = entry;
        *writes_state = *writes_state || entry.writes_state;
    }
    return ANEKIT_OK;
}

static bool has_live_result(const pruner *prune, const ak_node *node) {
    for (size_t i = 0; i < node->result_count; i++) {
        if (prune->is_live[node->results[i]->id]) {
            return true;
        }
    }
    return false;
}

static void mark_values(pruner *prune, ak_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        prune->is_live[values[i]->id] = true;
    }
}

static void mark_node(pruner *prune, const ak_node *node) {
    mark_values(prune, node->results, node->result_count);
    for (size_t i = 0; i < node->input_count; i++) {
        prune->is_live[node->inputs[i].value->id] = true;
    }
    for (size_t i = 0; i < node->block_count; i++) {
        mark_values(prune, node->blocks[i]->outputs, node->blocks[i]->output_count);
    }
}

static anekit_status mark_graph(pruner *prune, const ak_graph *graph) {
    bool writes_state = false;
    AK_TRY(list_nodes(prune, &graph->body, &writes_state));
    mark_values(prune, graph->body.outputs, graph->body.output_count);
    for (size_t i = prune->node_count; i-- > 0;) {
        if (prune->nodes[i].writes_state || has_live_result(prune, prune->nodes[i].node)) {
            mark_node(prune, prune->nodes[i].node);
        }
    }
    return ANEKIT_OK;
}

static bool is_kept(const pruner *prune, const ak_node *node) {
    if (node->result_count > 0) {
        return has_live_result(prune, node);
    }
    bool writes_state = node->op->id == AK_OP_write_state;
    for (size_t i = 0; i < node->block_count; i++) {
        AK_EACH_NODE (inner, node->blocks[i]) {
            writes_state = writes_state || is_kept(prune, inner);
        }
    }
    return writes_state;
}

static anekit_status copy_if_live(ak_rewriter *rewriter, const ak_node *node) {
    if (is_kept(rewriter->context, node)) {
        ak_rewrite_copy(rewriter, node);
    }
    return anekit_builder_status(rewriter->builder);
}

anekit_status ak_prune(const ak_graph *graph, ak_graph **out_graph) {
    *out_graph = NULL;
    pruner prune = {.is_live = ak_alloc(graph->value_count, sizeof(bool))};
    anekit_status status = prune.is_live == NULL ? ak_out_of_memory() : mark_graph(&prune, graph);
    if (status == ANEKIT_OK) {
        ak_rewrite_options options = {.rule = copy_if_live, .context = &prune};
        status = ak_rewrite(graph, &options, out_graph);
    }
    ak_free(prune.nodes);
    ak_free(prune.is_live);
    return status;
}
