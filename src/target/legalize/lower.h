/* What the files that lower ops to rank-4 fp16 share. */
#ifndef AK_TARGET_LEGALIZE_LOWER_H
#define AK_TARGET_LEGALIZE_LOWER_H

#include "ir/rewrite.h"
#include "target/legalize/layout.h"

/* A source value may stand in the new graph in two ways: as it was (the rewriter's mapping), for
 * the ops that stay on the CPU, and as a layout in fp16, where booleans are 0 and 1. Each is made
 * from the other on demand. */
typedef struct ak_lowering {
    ak_rewriter *rewriter;
    anekit_builder *builder;
    const ak_chip *chip;
    ak_mover mover;
    ak_layout *layouts; /* by source value id, like the two below */
    bool *stays_on_cpu;
    bool *is_output;
} ak_lowering;

const ak_layout *ak_lowered(ak_lowering *lowering, const ak_value *value);

/* The value in its own order, in the shape of `type`. */
ak_value *ak_lowered_as(ak_lowering *lowering, const ak_value *value, const anekit_type *type);

/* The node's constant parameters in fp16, with each omitted one that has a default. */
ak_args ak_lowered_settings(ak_lowering *lowering, const ak_node *node);

/* Gives the layout of the node's result, or one with a null base if the op must stay as it is. */
typedef ak_layout ak_legalize_op(ak_lowering *lowering, const ak_node *node);

ak_legalize_op ak_legalize_elementwise;
ak_legalize_op ak_legalize_softmax;
ak_legalize_op ak_legalize_quantization;
ak_legalize_op ak_legalize_reduction;
ak_legalize_op ak_legalize_concat;
ak_legalize_op ak_legalize_slice;
ak_legalize_op ak_legalize_reverse;
ak_legalize_op ak_legalize_tile;

ak_legalize_op ak_legalize_product;
ak_legalize_op ak_legalize_window;
ak_legalize_op ak_legalize_image_op;

#endif
