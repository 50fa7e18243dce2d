/* Compressed weights: keeping them compressed as their layer changes form. */
#ifndef AK_TARGET_LEGALIZE_WEIGHTS_H
#define AK_TARGET_LEGALIZE_WEIGHTS_H

#include "target/legalize/pass.h"

/* For a node of `builder` whose operands are fixed: its result as a compressed weight, or null if
 * there is no such form. */
ak_value *ak_weight_follow(anekit_builder *builder, const ak_node *node);

/* Gives 8-bit block scales that are one to a row as `constexpr_affine_dequantize`; else null. */
ak_pass_rule ak_weight_from_blocks;

/* ak_rewrite_copy; but into an ios18 graph, a palette or sparse op takes its ios18 form. */
const ak_node *ak_weight_copy_unpacked(ak_rewriter *rewriter, const ak_node *node);

#endif
