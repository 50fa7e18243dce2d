/* How much arithmetic a graph does. */
#ifndef AK_TARGET_FLOPS_H
#define AK_TARGET_FLOPS_H

#include "ir/graph.h"

/* A multiply-add counts as two, any other arithmetic as one an element, and moving data as none.
 * An unknown dimension counts as 1, and a nested block as if it ran once. */
double ak_node_flops(const ak_node *node);

#endif
