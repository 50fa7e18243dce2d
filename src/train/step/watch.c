#include "train/step/watch.h"

#include <math.h>

#include "base/memory.h"
#include "ir/emit.h"
#include "ir/patterns.h"
#include "ir/rewrite.h"

#define MOST_SHAPES 8

typedef struct watcher {
    const ak_watch_options *options;
    bool *is_reached;                 /* by value id */
    ak_value *row_peaks[MOST_SHAPES]; /* so far, one for each shape */
    ak_value *peak;
} watcher;

static bool is_output(const ak_graph *graph, const ak_value *value) {
    for (size_t i = 0; i < graph->body.output_count; i++) {
        if (graph->body.outputs[i] == value) {
            return true;
        }
    }
    return false;
}

static bool is_at_most_one(const ak_value *value) {
    if (!value->is_constant) {
        return ak_made_by(value, AK_OP_softmax) || ak_made_by(value, AK_OP_sigmoid) ||
               ak_made_by(value, AK_OP_tanh);
    }
    for (int64_t i = 0; i < anekit_type_count(&value->array.type); i++) {
        if (fabs(anekit_array_get(&value->array, i)) > 1) {
            return false;
        }
    }
    return true;
}

static bool is_sum(const ak_value *value) {
    return ak_made_by(value, AK_OP_add) || ak_made_by(value, AK_OP_sub);
}

/* The most that an element of normalized rows can be, or 0 for any other value. */
static double normal_bound(const ak_value *value) {
    const ak_node *product = ak_made_by(value, AK_OP_mul);
    const ak_node *root = product != NULL ? ak_node_input(product, "y")->producer : NULL;
    ak_square_sum sum = {0};
    bool is_inverse = false;
    bool is_normal = root != NULL && ak_match_root(root, &sum, &is_inverse) && is_inverse &&
                     sum.keeps_axes && sum.x == ak_node_input(product, "x");
    return is_normal ? 1 / sqrt(sum.weight) : 0;
}

/* Adding a sum, which is always below 32768, leaves an infinity above the safe peak. The result of
 * such an addition is watched, so its other operand need not be. */
static bool is_added_to_sum(const ak_node *producer) {
    const ak_value *value = producer->results[0];
    for (const ak_node *node = producer->next; node != NULL && !is_sum(value); node = node->next) {
        const ak_value *x = ak_node_input(node, "x");
        const ak_value *y = ak_node_input(node, "y");
        if (node->op->id == AK_OP_add && ((x == value && is_sum(y)) || (y == value && is_sum(x)))) {
            return true;
        }
    }
    return false;
}

static bool needs_watching(const watcher *self, const ak_graph *graph, const ak_node *node) {
    const ak_value *x = ak_node_input(node, "x");
    const ak_value *y = ak_node_input(node, "y");
    switch (node->op->id) {
    case AK_OP_matmul:
        /* A weighted mean is no larger than its terms. */
        if (ak_made_by(x, AK_OP_softmax) && !ak_call_bool(&(ak_call){node}, "transpose_x")) {
            return false;
        }
        return !self->options->trusts_host || !is_output(graph, node->results[0]);
    case AK_OP_reduce_sum:
        return !self->options->trusts_host || !is_output(graph, node->results[0]);
    case AK_OP_mul:
        /* A square is that of a norm, which legalization scales into range. */
        return x != y && !is_at_most_one(x) && !is_at_most_one(y) &&
               normal_bound(node->results[0]) == 0;
    case AK_OP_add:
    case AK_OP_sub:
        return is_sum(x) || is_sum(y) || is_output(graph, node->results[0]);
    default:
        return false;
    }
}

static void add_to_peak(watcher *self, anekit_builder *builder, ak_value *rows) {
    unsigned axes = (1U << ak_type_of(rows)->rank) - 1;
    ak_value *largest = ak_emit_reduce(builder, AK_OP_reduce_max, rows, axes);
    largest = ak_emit_reshape(builder, largest, AK_DIMS(1, 1));
    self->peak =
        self->peak != NULL ? ak_emit_binary(builder, AK_OP_maximum, self->peak, largest) : largest;
}

/* Row by row, which the engine can do on each tile while that is on chip. A reduction of the whole
 * would have to fetch the tensor from DRAM again. */
static void watch(watcher *self, anekit_builder *builder, ak_value *value) {
    ak_value *rows =
        ak_emit_reduce(builder, AK_OP_reduce_max, ak_emit_unary(builder, AK_OP_abs, value),
                       (1U << ak_type_of(value)->rank) >> 1);
    for (ak_value **held = self->row_peaks; held < self->row_peaks + MOST_SHAPES; held++) {
        if (*held == NULL || ak_same_shape(ak_type_of(*held), ak_type_of(rows))) {
            *held = *held != NULL ? ak_emit_binary(builder, AK_OP_maximum, *held, rows) : rows;
            return;
        }
    }
    add_to_peak(self, builder, rows);
}

/* Normalized rows times a gain are bounded by the gain, which is far less to read. */
static ak_value *stand_in_for(ak_rewriter *rewriter, const ak_node *node) {
    double bound = node->op->id == AK_OP_mul ? normal_bound(ak_node_input(node, "x")) : 0;
    if (bound > 0 && ak_node_input(node, "y")->producer == NULL) {
        return ak_emit_with_number(rewriter->builder, AK_OP_mul,
                                   ak_rewrite_input(rewriter, node, "y"), bound);
    }
    return ak_rewrite_value(rewriter, node->results[0]);
}

static anekit_status copy_and_watch(ak_rewriter *rewriter, const ak_node *node) {
    watcher *self = rewriter->context;
    const ak_node *copy = ak_rewrite_copy(rewriter, node);
    bool is_reached = false;
    for (size_t i = 0; i < node->input_count; i++) {
        is_reached |= self->is_reached[node->inputs[i].value->id];
    }
    for (size_t i = 0; i < node->result_count; i++) {
        self->is_reached[node->results[i]->id] = is_reached;
    }
    if (copy != NULL && is_reached && needs_watching(self, rewriter->source, node) &&
        !is_added_to_sum(node)) {
        watch(self, rewriter->builder, stand_in_for(rewriter, node));
    }
    if (node->next == NULL) {
        for (size_t i = 0; i < MOST_SHAPES && self->row_peaks[i] != NULL; i++) {
            add_to_peak(self, rewriter->builder, self->row_peaks[i]);
        }
        anekit_builder_output(rewriter->builder, self->options->name, self->peak);
    }
    return anekit_builder_status(rewriter->builder);
}

anekit_status ak_watch_range(ak_graph **graph, const ak_watch_options *options) {
    const ak_block *body = &(*graph)->body;
    watcher self = {options, ak_alloc((*graph)->value_count, sizeof(bool))};
    if (self.is_reached == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = options->first_input; i < body->param_count; i++) {
        self.is_reached[body->params[i]->id] = true;
    }
    ak_graph *watched = NULL;
    anekit_status status =
        ak_rewrite(*graph, &(ak_rewrite_options){copy_and_watch, &self}, &watched);
    ak_free(self.is_reached);
    AK_TRY(status);
    ak_graph_release(*graph);
    *graph = watched;
    return ANEKIT_OK;
}
