/* The Neural Engine reads infinity as 65536, so a later op can make an overflow finite again. This
 * pass gives a graph one more output, which shows the host whether that may have happened. */
#ifndef AK_TRAIN_STEP_WATCH_H
#define AK_TRAIN_STEP_WATCH_H

#include "ir/graph.h"

/* While the peak is below this, nothing has overflowed. The margin is for sums of two values, which
 * are not watched. */
#define AK_SAFE_PEAK 16384.0

typedef struct ak_watch_options {
    const char *name;   /* of the new output: the largest magnitude, as [1, 1] */
    size_t first_input; /* only what depends on this input, or on a later one, is watched */
    bool trusts_host;   /* outputs that are sums of products are left for the host to check */
} ak_watch_options;

/* Replaces the graph, which is left as it was on failure. */
anekit_status ak_watch_range(ak_graph **graph, const ak_watch_options *options);

#endif
