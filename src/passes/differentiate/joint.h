/* A function and its backward pass in one graph, from which the graphs that run are cut. */
#ifndef AK_PASSES_DIFFERENTIATE_JOINT_H
#define AK_PASSES_DIFFERENTIATE_JOINT_H

#include "passes/differentiate.h"

/* The function's own inputs, outputs and values come first in the graph's lists of them. */
typedef struct ak_joint {
    ak_graph *graph;
    size_t forward_inputs;
    size_t forward_outputs;
    size_t forward_values;
} ak_joint;

/* The caller releases the graph. It holds dead code. */
anekit_status ak_joint_create(const ak_graph *source, const ak_gradient_spec *spec,
                              ak_joint *out_joint);

#endif
