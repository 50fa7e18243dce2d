/* A run of a segment's ops as a program of its own, to ask Apple's compiler about. */
#ifndef AK_ENGINES_ANE_EXCERPT_H
#define AK_ENGINES_ANE_EXCERPT_H

#include "ir/graph.h"

/* `nodes` are in the graph's order, and bring their constants and compressed weights with them.
 * What else they read becomes an input, and each result that they do not read an output. */
anekit_status ak_excerpt(const ak_graph *graph, const ak_node *const *nodes, size_t count,
                         ak_graph **out_graph);

#endif
