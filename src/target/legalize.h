/* Rewrites any graph so that as much of it as can be is in the subset that the ANE runs safely. */
#ifndef AK_TARGET_LEGALIZE_H
#define AK_TARGET_LEGALIZE_H

#include "ir/graph.h"
#include "target/chip.h"

/* `source` comes from ak_specialize with `keep_constexpr`; its weights may be absent. The result
 * has the same inputs and outputs. What the ANE can run is in rank-4 fp16 within the chip's limits;
 * the rest is as it was. Nodes keep the location of the op that they stand for. A value keeps its
 * name if its elements keep their order, and gains the suffix "_moved" if they do not. */
anekit_status ak_legalize(const ak_graph *source, const ak_chip *chip, ak_graph **out_graph);

#endif
