/* A typed SSA graph. Only a builder makes one, and a finished graph never changes: a pass builds a
 * new graph that shares the old one's weights.
 *
 * Constants are values with data, not nodes. A nested block may use the values around it. */
#ifndef AK_IR_GRAPH_H
#define AK_IR_GRAPH_H

#include "anekit/builder.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/name_map.h"
#include "ir/op.h"

#define AK_MAX_NESTING 64

typedef struct anekit_function ak_graph;
typedef struct anekit_value ak_value;
typedef struct ak_node ak_node;
typedef struct ak_block ak_block;

/* Where an op stands in its source text; line 0 when there is none. Passes carry it along. */
typedef struct ak_location {
    int line;
    int column;
} ak_location;

/* Where a constant was said to be stored. */
typedef struct ak_blob_ref {
    const char *path; /* null for an inline constant */
    uint64_t offset;
} ak_blob_ref;

struct anekit_value {
    anekit_array array;    /* the type; and the data of a constant, unless its weights are absent */
    const char *name;      /* unique in the graph once it is finished */
    size_t id;             /* below the graph's value_count, to index side tables */
    ak_node *producer;     /* null for inputs, block parameters and constants */
    const ak_block *block; /* where it is defined; constants belong to the graph's body */
    bool is_constant;
    ak_bytes *owner; /* holds the data, unless the graph's arena does */
    ak_blob_ref blob;
    const struct ak_shape_value *shape_value; /* elements known before a run, or null */
    ak_location location;
    bool is_inline; /* written as a literal argument, not as a named constant */
};

typedef struct ak_input {
    int param; /* index into the op's parameters */
    ak_value *value;
} ak_input;

struct ak_node {
    const ak_op *op;
    ak_opset opset;
    const char *label; /* the `name` attribute, or null */
    ak_location location;
    ak_input *inputs; /* in parameter order; the values of a variadic one are neighbours */
    size_t input_count;
    ak_value **results;
    size_t result_count;
    ak_block **blocks; /* cond: then, else. while_loop: condition, body */
    size_t block_count;
    ak_node *next;
};

struct ak_block {
    ak_block *parent;
    ak_value **params; /* the body's are the function's inputs */
    size_t param_count;
    ak_node *first; /* in an order that can be run */
    ak_node *last;
    ak_value **outputs;
    size_t output_count;
};

/* The shapes that one flexible input may take. */
typedef struct ak_flexible_input {
    const char *name;
    anekit_type default_shape;
    bool has_range;
    int64_t low[ANEKIT_MAX_RANK];
    int64_t high[ANEKIT_MAX_RANK]; /* -1 for no bound */
    const anekit_type *enumerated;
    size_t enumerated_count;
} ak_flexible_input;

struct anekit_function {
    const char *name;
    ak_opset opset;
    ak_block body;
    ak_value **values; /* by id */
    size_t value_count;
    ak_flexible_input *flexible;
    size_t flexible_count;
    ak_name_map ports_by_name; /* see ir/port_index.h */
    ak_arena arena;
    atomic_size_t references;
};

#define AK_EACH_NODE(node, block)                                                                  \
    for (const ak_node *node = (block)->first; node != NULL; node = node->next)

/* Both accept null. */
ak_graph *ak_graph_retain(const ak_graph *graph);
void ak_graph_release(ak_graph *graph);

/* The first value bound to a parameter, or null if it was omitted. */
ak_value *ak_node_input(const ak_node *node, const char *param);

/* True for a constant and for the result of a constexpr op. */
bool ak_value_is_fixed(const ak_value *value);

/* ANEKIT_NOT_FOUND, for a value whose elements are needed and were not loaded. */
anekit_status ak_fail_absent_weights(const ak_value *value);

/* Calls `visit` for each operand of `node`, and for each operand and output in its blocks. */
void ak_node_visit_uses(const ak_node *node, void (*visit)(void *context, const ak_value *value),
                        void *context);

/* Adds to counts[id] once for each use of a value, the graph's outputs included. */
void ak_graph_count_uses(const ak_graph *graph, size_t *counts);

/* Puts the node's line, op and name before the message of a failure. Returns `status`. */
anekit_status ak_with_node(anekit_status status, const ak_node *node);

#endif
