/* Which ops need more than the ANE's fp16 can give. */
#ifndef AK_TARGET_LEGALIZE_PRECISION_H
#define AK_TARGET_LEGALIZE_PRECISION_H

#include "ir/graph.h"

/* Sets stays_on_cpu[id] for the first result of each op that has a constant which fp16 cannot hold,
 * for the few ops around it that see the same range, and for arithmetic on indices. */
anekit_status ak_find_precise_ops(const ak_graph *graph, bool *stays_on_cpu);

#endif
