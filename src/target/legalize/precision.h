/* Which ops of an fp32 program must not be converted to fp16. */
#ifndef AK_TARGET_LEGALIZE_PRECISION_H
#define AK_TARGET_LEGALIZE_PRECISION_H

#include "ir/graph.h"

/* Sets keeps_fp32[id] for the first result of each op that has a constant which fp16 cannot hold,
 * for the few ops around it that see the same range, and for arithmetic on indices. */
anekit_status ak_find_fp32_ops(const ak_graph *graph, bool *keeps_fp32);

#endif
