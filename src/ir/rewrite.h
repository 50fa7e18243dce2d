/* The frame of a pass: walks one graph and builds another. */
#ifndef AK_IR_REWRITE_H
#define AK_IR_REWRITE_H

#include "ir/emit.h"

typedef struct ak_rewriter ak_rewriter;

/* Emits what stands for `node` and binds its results, or calls ak_rewrite_copy, or drops it. */
typedef anekit_status ak_rewrite_rule(ak_rewriter *rewriter, const ak_node *node);

struct ak_rewriter {
    const ak_graph *source;
    anekit_builder *builder;
    ak_value **mapped; /* by source value id */
    ak_rewrite_rule *rule;
    void *context;
};

typedef struct ak_rewrite_options {
    ak_rewrite_rule *rule; /* also applied inside nested blocks; null copies every node */
    void *context;
    const anekit_type *input_types; /* optional, one for each input; drops flexible shapes */
    ak_opset opset;                 /* 0 keeps the source's */
} ak_rewrite_options;

/* Inputs and outputs keep their names and order. */
anekit_status ak_rewrite(const ak_graph *source, const ak_rewrite_options *options,
                         ak_graph **out_graph);

/* What stands for a source value in the new graph. Constants are brought over on first use. */
ak_value *ak_rewrite_value(ak_rewriter *rewriter, const ak_value *source_value);

/* ak_rewrite_value of a node's parameter, or null if it was omitted. */
ak_value *ak_rewrite_input(ak_rewriter *rewriter, const ak_node *node, const char *param);

/* ak_args_of, with each value as it stands in the new graph. */
ak_args ak_rewrite_args(ak_rewriter *rewriter, const ak_node *node);

/* Lets `value` stand for `source_value`; a value with no name yet takes the source's. */
void ak_rewrite_bind(ak_rewriter *rewriter, const ak_value *source_value, ak_value *value);

/* Emits `node` unchanged on the mapped operands, and binds its results. Null on failure. */
ak_node *ak_rewrite_copy(ak_rewriter *rewriter, const ak_node *node);

#endif
