/* Rules that no single node can break. */
#include <string.h>

#include "base/memory.h"
#include "target/rules/checker.h"

#define FATAL_CHAIN_OPS 2304
#define FATAL_CHAIN_CONVS 384
#define FATAL_WEIGHT_BYTES ((int64_t)4 << 30)
#define ROW_ALIGNMENT 64
#define RISKY_SCALE_LENGTH 1024

static void mark_live(void *context, const ak_value *value) {
    bool *is_live = context;
    is_live[value->id] = true;
}

static bool is_needed(const ak_node *node, const bool *is_live) {
    for (size_t i = 0; i < node->result_count; i++) {
        if (is_live[node->results[i]->id]) {
            return true;
        }
    }
    return node->result_count == 0 || node->block_count > 0;
}

static void report_dead(ak_check *check, const ak_node *node) {
    const anekit_type *result = &node->results[0]->array.type;
    bool has_fp16_constant = false;
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *operand = node->inputs[i].value;
        has_fp16_constant |= ak_value_is_fixed(operand) && operand->array.type.dtype == ANEKIT_FP16;
    }
    ak_check_at_node(check, node);
    if (has_fp16_constant) {
        ak_report(check, AK_ERROR, "no output needs this op, and it has an fp16 constant operand");
    } else if (result->rank == 0 || result->dims[result->rank - 1] == 1) {
        ak_report(check, AK_ERROR, "no output needs this op, and its result has width 1");
    } else {
        ak_report(check, AK_WARNING, "no output needs this op");
    }
}

AK_GRAPH_CHECK(dead_code) {
    bool *is_live = ak_check_alloc(check, graph->value_count, sizeof(bool));
    size_t count = 0;
    AK_EACH_NODE (node, &graph->body) {
        count++;
    }
    const ak_node **nodes = (const ak_node **)ak_check_alloc(check, count, sizeof(ak_node *));
    if (is_live != NULL && nodes != NULL) {
        size_t index = 0;
        AK_EACH_NODE (node, &graph->body) {
            nodes[index++] = node;
        }
        for (size_t i = 0; i < graph->body.output_count; i++) {
            is_live[graph->body.outputs[i]->id] = true;
        }
        while (index-- > 0) {
            if (is_needed(nodes[index], is_live)) {
                ak_node_visit_uses(nodes[index], mark_live, is_live);
            } else if (!ak_op_is_constexpr(nodes[index]->op)) {
                report_dead(check, nodes[index]);
            }
        }
    }
    ak_free((void *)nodes);
    ak_free(is_live);
}

AK_GRAPH_CHECK(trailing_identity) {
    for (size_t i = 0; i < graph->body.output_count; i++) {
        const ak_value *output = graph->body.outputs[i];
        if (ak_made_by(output, AK_OP_identity) != NULL) {
            ak_check_at_value(check, output);
            ak_report(check, AK_WARNING, "the output comes from identity");
        }
    }
}

AK_GRAPH_CHECK(weight_size) {
    int64_t bytes = 0;
    for (size_t id = 0; id < graph->value_count; id++) {
        const ak_value *value = graph->values[id];
        if (value->is_constant &&
            !ak_checked_add(bytes, ak_max(ak_type_bytes(&value->array.type), 0), &bytes)) {
            bytes = INT64_MAX;
        }
    }
    if (bytes > AK_ANE_SAFE_WEIGHT_BYTES) {
        ak_chip_set failing = bytes >= FATAL_WEIGHT_BYTES ? AK_ALL_CHIPS : AK_CHIP(M1);
        double gibibytes = (double)bytes * 0x1p-30;
        ak_report_on(check, failing, AK_ERROR, "the weights take %.2f GiB", gibibytes);
        ak_report_on(check, ~failing, AK_WARNING, "the weights take %.2f GiB", gibibytes);
    }
}

static const ak_value *port_at(const ak_block *body, size_t index) {
    return index < body->param_count ? body->params[index]
                                     : body->outputs[index - body->param_count];
}

AK_GRAPH_CHECK(padded_rows) {
    const ak_block *body = &graph->body;
    for (size_t i = 0; i < body->param_count + body->output_count; i++) {
        const ak_value *port = port_at(body, i);
        const anekit_type *type = &port->array.type;
        if (type->kind != ANEKIT_TENSOR || type->rank == 0 || anekit_type_count(type) <= 0) {
            continue;
        }
        int64_t width = type->dims[type->rank - 1];
        int64_t row = width * (int64_t)ak_dtype_size(type->dtype);
        if (row % ROW_ALIGNMENT != 0 && anekit_type_count(type) > width) {
            ak_check_at_value(check, port);
            ak_report(check, AK_NOTE, "rows of %" PRId64 " bytes lie %" PRId64 " bytes apart", row,
                      ak_round_up(row, ROW_ALIGNMENT));
        }
    }
}

static void check_sorted(ak_check *check, ak_value *const *ports, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (strcmp(ports[i - 1]->name, ports[i]->name) > 0) {
            ak_check_at_value(check, ports[i]);
            ak_report(check, AK_NOTE, "'%s' is declared after '%s' but is bound before it",
                      ports[i]->name, ports[i - 1]->name);
            return;
        }
    }
}

AK_GRAPH_CHECK(binding_order) {
    check_sorted(check, graph->body.params, graph->body.param_count);
    check_sorted(check, graph->body.outputs, graph->body.output_count);
}

AK_GRAPH_CHECK(port_count) {
    if (graph->body.param_count > AK_ANE_MAX_PORTS) {
        ak_report(check, AK_WARNING, "the function has %zu inputs", graph->body.param_count);
    }
    if (graph->body.output_count > AK_ANE_MAX_PORTS) {
        ak_report(check, AK_WARNING, "the function has %zu outputs", graph->body.output_count);
    }
}

/* The longest chain of dependent ops that `counts` selects. A report falls on its last op. */
static void check_chain(ak_check *check, const ak_graph *graph, bool (*counts)(const ak_op *op),
                        const char *what, int64_t safe, int64_t fatal) {
    int64_t *depths = ak_check_alloc(check, graph->value_count, sizeof(int64_t));
    if (depths == NULL) {
        return;
    }
    int64_t longest = 0;
    AK_EACH_NODE (node, &graph->body) {
        int64_t depth = 0;
        for (size_t i = 0; i < node->input_count; i++) {
            depth = ak_max(depth, depths[node->inputs[i].value->id]);
        }
        depth += counts(node->op);
        for (size_t i = 0; i < node->result_count; i++) {
            depths[node->results[i]->id] = depth;
        }
        if (depth > longest) {
            longest = depth;
            ak_check_at_node(check, node);
        }
    }
    ak_free(depths);
    if (longest > safe) {
        ak_report(check, longest >= fatal ? AK_ERROR : AK_WARNING,
                  "this ends a chain of %" PRId64 " %s; %" PRId64 " kill the compiler", longest,
                  what, fatal);
    }
}

static bool runs(const ak_op *op) {
    return !ak_op_is_constexpr(op);
}

static bool convolves(const ak_op *op) {
    return op->category == AK_CATEGORY_CONVOLUTION || op->id == AK_OP_linear;
}

AK_GRAPH_CHECK(chain_length) {
    check_chain(check, graph, runs, "ops", AK_ANE_SAFE_CHAIN_OPS, FATAL_CHAIN_OPS);
    check_chain(check, graph, convolves, "convolutions", AK_ANE_SAFE_CHAIN_CONVS,
                FATAL_CHAIN_CONVS);
}

static const ak_node *first_node(const ak_graph *graph, ak_op_id op) {
    AK_EACH_NODE (node, &graph->body) {
        if (node->op->id == op) {
            return node;
        }
    }
    return NULL;
}

static bool is_long_channel_scale(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return ak_value_is_fixed(value) && type->rank == 4 && type->dims[1] >= RISKY_SCALE_LENGTH &&
           anekit_type_count(type) == type->dims[1];
}

AK_GRAPH_CHECK(scale_between_reshapes) {
    AK_EACH_NODE (node, &graph->body) {
        const ak_node *product =
            node->op->id == AK_OP_reshape ? ak_made_by(ak_node_input(node, "x"), AK_OP_mul) : NULL;
        for (size_t i = 0; product != NULL && i < 2; i++) {
            const ak_value *scale = product->inputs[i].value;
            if (is_long_channel_scale(scale) &&
                ak_made_by(product->inputs[1 - i].value, AK_OP_reshape) != NULL) {
                ak_check_at_node(check, product);
                ak_report(check, AK_WARNING, "%" PRId64 " factors are applied between two reshapes",
                          scale->array.type.dims[1]);
            }
        }
    }
}

AK_GRAPH_CHECK(sliced_input) {
    if (first_node(graph, AK_OP_softmax) == NULL) {
        return;
    }
    AK_EACH_NODE (node, &graph->body) {
        const ak_value *x = node->op->id == AK_OP_slice_by_index ? ak_node_input(node, "x") : NULL;
        if (x != NULL && x->producer == NULL && !x->is_constant) {
            ak_check_at_node(check, node);
            ak_report(check, AK_WARNING, "input '%s' is sliced in a program with softmax", x->name);
            return;
        }
    }
}

AK_GRAPH_CHECK(only_elementwise) {
    AK_EACH_NODE (node, &graph->body) {
        ak_op_category category = node->op->category;
        if (node->op->id == AK_OP_softmax ||
            (category != AK_CATEGORY_UNARY && category != AK_CATEGORY_BINARY &&
             category != AK_CATEGORY_ACTIVATION)) {
            return;
        }
    }
    ak_report(check, AK_WARNING, "every op is elementwise");
}

AK_GRAPH_CHECK(tables) {
    static const struct {
        ak_op_id op;
        double worst_error; /* as measured on M6 */
    } activations[] = {
        {AK_OP_sigmoid, 0.0034},
        {AK_OP_tanh, 0.0016},
        {AK_OP_gelu, 0.0062},
        {AK_OP_silu, 0.015},
    };
    for (size_t i = 0; i < AK_COUNT_OF(activations); i++) {
        const ak_node *node = first_node(graph, activations[i].op);
        if (node != NULL) {
            ak_check_at_node(check, node);
            ak_report(check, AK_NOTE, "each %s comes from a table and is off by up to %g",
                      node->op->name, activations[i].worst_error);
        }
    }
}
