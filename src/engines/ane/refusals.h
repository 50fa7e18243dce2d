/* Apple's compiler rejects a program without saying where. This finds the op, and remembers it. */
#ifndef AK_ENGINES_ANE_REFUSALS_H
#define AK_ENGINES_ANE_REFUSALS_H

#include "engines/engine.h"

/* Call it straight after the rejection, in whose message it names the op. */
anekit_status ak_ane_blame(const ak_graph *graph);

/* ak_engine's find_refused. */
anekit_status ak_ane_find_refused(const ak_graph *graph, ak_refusal_visitor *visit, void *context);

size_t ak_ane_refusal_count(void);

#endif
