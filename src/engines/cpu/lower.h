/* Turns each node into views and steps. */
#ifndef AK_ENGINES_CPU_LOWER_H
#define AK_ENGINES_CPU_LOWER_H

#include "engines/cpu/plan.h"

/* Plans the whole body of plan->graph, whose inputs are already bound. */
anekit_status ak_lower_graph(ak_plan *plan);

/* Whether a node is static and non-empty, and its result is fp16 or fp32. */
bool ak_is_plain_float(const ak_node *node);

/* Whether it has one element, which is known while compiling. */
bool ak_is_known_number(const ak_value *value);

/* A lowering binds the node's results. It returns false, having added nothing, to leave the node to
 * the reference kernel. */
typedef bool ak_lowering(ak_plan *plan, const ak_node *node);

/* These take any element type of at least a byte. */
ak_lowering ak_lower_reshape, ak_lower_transpose, ak_lower_slice, ak_lower_split, ak_lower_reverse,
    ak_lower_concat, ak_lower_pad, ak_lower_tile, ak_lower_state, ak_lower_slice_update,
    ak_lower_codes, ak_lower_lines;

/* These take nodes for which ak_is_plain_float holds. */
ak_lowering ak_lower_elementwise, ak_lower_matmul, ak_lower_linear, ak_lower_einsum, ak_lower_conv,
    ak_lower_pool, ak_lower_rows, ak_lower_attention, ak_lower_attention_weights, ak_lower_lstm,
    ak_lower_resize;

/* If `node` ends a written-out attention, marks the nodes before it as fused into it. */
void ak_claim_attention(ak_plan *plan, const ak_node *node);

/* The same if it ends weights that are stored, or the gradient of their scores. */
void ak_claim_attention_weights(ak_plan *plan, const ak_node *node);

/* The scalar kernel, on planned memory. Compressed weights are expanded so, while compiling. */
void ak_lower_reference(ak_plan *plan, const ak_node *node);

/* For control flow, lists and shapes that depend on data. This alone allocates while running. */
void ak_lower_interpreted(ak_plan *plan, const ak_node *node);

#endif
