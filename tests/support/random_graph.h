/* Seeded graphs of every rank that mix layers, data movement and ops that the ANE lacks. */
#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include "ir/graph.h"

/* Odd seeds give fp32 programs and even ones fp16. For inputs in [-1, 1], values stay small, and
 * the outputs change smoothly with the rounding of everything but the inputs. */
ak_graph *random_graph(uint64_t seed, int steps);

#endif
