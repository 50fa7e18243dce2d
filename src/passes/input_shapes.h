/* Chooses the static shape of each input of a function. */
#ifndef AK_PASSES_INPUT_SHAPES_H
#define AK_PASSES_INPUT_SHAPES_H

#include "anekit/model.h"
#include "ir/graph.h"

/* Writes a type for each input: with the shape asked for, else the enumerated shape that goes with
 * another input's, else its default. Refuses a shape that the function does not allow. */
anekit_status ak_choose_input_types(const ak_graph *graph, const anekit_port *shapes,
                                    size_t shape_count, anekit_type *out_types);

#endif
