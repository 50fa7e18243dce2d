/* Turns a graph's constant weights into inputs, and puts trained values back. */
#ifndef AK_PASSES_DIFFERENTIATE_WEIGHTS_H
#define AK_PASSES_DIFFERENTIATE_WEIGHTS_H

#include "anekit/autodiff.h"
#include "ir/graph.h"

/* No names means all that can be trained. The caller frees `weights`, also after a failure. */
anekit_status ak_expose_weights(const ak_graph *graph, const char *const *names, size_t name_count,
                                anekit_weights *weights, ak_graph **out_graph);

anekit_status ak_replace_weights(const ak_graph *graph, const anekit_weights *weights,
                                 ak_graph **out_graph);

#endif
