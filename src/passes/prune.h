/* Dead-code removal. */
#ifndef AK_PASSES_PRUNE_H
#define AK_PASSES_PRUNE_H

#include "ir/graph.h"

/* Drops the ops and constants that reach no output and no write_state. Inputs all stay. */
anekit_status ak_prune(const ak_graph *graph, ak_graph **out_graph);

#endif
