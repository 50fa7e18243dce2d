/* Compressed weights: keeping them compressed as their layer changes form. */
#ifndef AK_TARGET_LEGALIZE_WEIGHTS_H
#define AK_TARGET_LEGALIZE_WEIGHTS_H

#include "target/legalize/pass.h"

/* For a node of `builder` whose operands are fixed: its result as a compressed weight, or null if
 * there is no such form. */
ak_value *ak_weight_follow(anekit_builder *builder, const ak_node *node);

/* Gives 8-bit block scales that are one to a row as `constexpr_affine_dequantize`; else null. */
ak_pass_rule ak_weight_from_blocks;

/* Emits a palette or sparse op of the ios16 form, on `args`, in the ios18 form. */
ak_value *ak_weight_unpack(anekit_builder *builder, const ak_node *node, ak_args args);

#endif
