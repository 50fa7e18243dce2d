/* A graph for more tokens or images than it was written for. */
#ifndef AK_TARGET_ADVICE_BATCH_H
#define AK_TARGET_ADVICE_BATCH_H

#include "ir/graph.h"

/* Makes one axis of each input `factor` times as long, and follows that through the ops. The result
 * has the work of the larger model and is only to be planned: elements may be out of order.
 *
 * The axis is the first or, with `is_last`, the last. It fails if an op cannot follow, or if an
 * output does not grow by the factor. */
anekit_status ak_widen_batch(const ak_graph *graph, int64_t factor, bool is_last,
                             ak_graph **out_graph);

#endif
