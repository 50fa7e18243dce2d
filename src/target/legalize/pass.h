/* The frame that legalization's passes share, and the list of them. */
#ifndef AK_TARGET_LEGALIZE_PASS_H
#define AK_TARGET_LEGALIZE_PASS_H

#include "base/fp16.h"
#include "ir/emit.h"
#include "ir/patterns.h"
#include "ir/rewrite.h"
#include "target/chip.h"

/* Added to the name of a value whose elements are in another order than the program's. */
#define AK_MOVED_SUFFIX "_moved"

typedef struct ak_pass {
    ak_rewriter *rewriter;
    anekit_builder *builder;
    const ak_chip *chip;
    ak_value **notes; /* by source value id: what the rule derived from it, to do so only once */
    void *state;
} ak_pass;

/* Gives what stands for the node's first result, or null to keep the node. It sees only the nodes
 * of the function's own body that are ak_node_is_static. */
typedef ak_value *ak_pass_rule(ak_pass *pass, const ak_node *node);

/* Replaces *graph by its rewritten and pruned form. It is left in place if the rule kept every
 * node, or on failure. */
anekit_status ak_pass_run(ak_graph **graph, const ak_chip *chip, ak_pass_rule *rule, void *state);

/* Replaces *graph by `rewritten` pruned, and releases both. */
anekit_status ak_pass_commit(ak_graph **graph, ak_graph *rewritten);

ak_value *ak_pass_input(ak_pass *pass, const ak_node *node, const char *param);

typedef ak_value *ak_operand_rule(ak_pass *pass, const ak_node *node, const ak_input *input);

/* Emits `node` on the operands that `rule` gives; null if they are the ones that it had. */
ak_value *ak_pass_replace_operands(ak_pass *pass, const ak_node *node, ak_operand_rule *rule);

/* It has a result and no blocks, and works on tensors with known, non-zero sizes. */
bool ak_node_is_static(const ak_node *node);

/* fp16 or fp32: the types that the ANE can stand in for. */
bool ak_value_is_real(const ak_value *value);

/* Its results and computed operands have rank 4, and are fp16, 8-bit or boolean. */
bool ak_node_is_lowered(const ak_node *node);

/* Whether the chip has the op at all, and computes it well enough to be given it. */
bool ak_op_is_wanted(const ak_node *node, const ak_chip *chip);

/* Follows an axis of `before` through a reshape. False if it is no longer one whole axis. */
bool ak_axis_after_reshape(const anekit_type *before, const anekit_type *after, int *axis);

/* The ops that only move elements, or choose among them by constants. */
bool ak_node_moves_data(const ak_node *node);

/* The nodes of the body, in order, for a pass that must look ahead. Release with ak_free. */
const ak_node **ak_graph_list_nodes(const ak_graph *graph, size_t *out_count);

/* The rules and passes, in the order in which ak_legalize first uses them. */
ak_pass_rule ak_expand_norm;
ak_pass_rule ak_expand_layer;
ak_pass_rule ak_expand_rearrangement;
ak_pass_rule ak_settle_constant;
anekit_status ak_bound_masks(ak_graph **graph, const ak_chip *chip);
ak_pass_rule ak_simplify_product;
ak_pass_rule ak_fit_kernel;
anekit_status ak_legalize_to_rank_4(ak_graph **graph, const ak_chip *chip);
ak_pass_rule ak_split_long_axis;
ak_pass_rule ak_avoid_hazard;
ak_pass_rule ak_prepare_weights;
anekit_status ak_finish_legal(ak_graph **graph, const ak_graph *source);

#endif
