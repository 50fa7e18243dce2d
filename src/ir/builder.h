/* The builder as the library's own readers and passes use it. Failures stick, as in the public API.
 */
#ifndef AK_IR_BUILDER_H
#define AK_IR_BUILDER_H

#include "ir/graph.h"

anekit_status ak_builder_create(const char *name, ak_opset opset, anekit_builder **out_builder);

/* The graph so far; its arena lives as long as the finished graph. */
ak_graph *ak_builder_graph(anekit_builder *builder);

/* Makes a failure from elsewhere stick, with the present message. Returns whether all is well. */
bool ak_builder_note(anekit_builder *builder, anekit_status status);

/* The location given to the nodes that follow. */
void ak_builder_locate(anekit_builder *builder, ak_location location);

/* Asks for a name. Inputs and outputs get theirs exactly; others get a suffix if it is taken. */
void ak_builder_name(anekit_builder *builder, ak_value *value, const char *name);

/* A constant that shares `data` with `owner`, which is retained. Null data means absent weights. */
ak_value *ak_builder_shared(anekit_builder *builder, const anekit_type *type, const void *data,
                            ak_bytes *owner);

/* A zeroed constant, for the caller to fill before any op uses it. Strings go in the arena. */
ak_value *ak_builder_blank(anekit_builder *builder, const anekit_type *type);

/* The same constant as `constant` of another graph. */
ak_value *ak_builder_import(anekit_builder *builder, const ak_value *constant);

typedef struct ak_node_spec {
    const ak_op *op;
    const anekit_arg *args;
    size_t arg_count;
    const char *label;
    ak_block *const *blocks;
    size_t block_count;
    /* Optional. They must agree with the inferred types, and settle what those leave unknown. */
    const anekit_type *declared;
    size_t declared_count;
} ak_node_spec;

ak_node *ak_builder_node(anekit_builder *builder, const ak_node_spec *spec);

/* Adds an op and returns its first result: ak_emit(b, AK_OP_add, ANEKIT_ARGS({"x", x}, {"y", y}))
 */
ak_value *ak_emit(anekit_builder *builder, ak_op_id op, const anekit_arg *args, size_t arg_count);

/* Opens a nested block. Until it is closed, inputs are its parameters and ops go into it. */
void ak_builder_open_block(anekit_builder *builder);
ak_block *ak_builder_close_block(anekit_builder *builder, ak_value *const *outputs, size_t count);

/* Deep-copies the description of a flexible input. */
void ak_builder_flexible(anekit_builder *builder, const ak_flexible_input *flexible);

/* Hands over the graph, or the first failure. The builder is spent, and must still be freed. */
anekit_status ak_builder_finish(anekit_builder *builder, ak_graph **out_graph);

#endif
