/* How the weights of a convolution are dealt out to the cores.
 *
 * Output channels go in passes of cores * lanes, each core taking the next `lanes` of them. A core
 * stores, for each pass: its channels' biases and then their scales, if the task has them, and then
 * [input channel][ky][kx][its channels]. A table that does not stand alone comes before all that.
 * With groups, all the passes of one group come before the next group's. */
#ifndef AK_HWX_WEIGHTS_H
#define AK_HWX_WEIGHTS_H

#include "base/checked.h"
#include "hwx/task.h"

typedef struct ak_hwx_weight_layout {
    int64_t filters; /* output channels of one group */
    int64_t terms;   /* weights of one filter; 0 if the task reads none */
    int64_t groups;  /* that have weights of their own */
    int cores;
    int lanes;
    int element_size;
    bool fills_low_cores;
    bool has_biases;
    bool has_scales;
    bool has_table; /* at the start of each core's bytes */
} ak_hwx_weight_layout;

/* The channels of one core in one pass. */
typedef struct ak_hwx_share {
    int64_t first;
    int64_t count;
} ak_hwx_share;

/* From the task's geometry and its ne.* and table.enable fields. */
ak_hwx_weight_layout ak_hwx_weight_layout_of(const ak_hwx_task *task);

static inline int64_t ak_hwx_pass_count(const ak_hwx_weight_layout *layout) {
    return ak_ceil_div(layout->filters, (int64_t)layout->cores * layout->lanes);
}

ak_hwx_share ak_hwx_share_of(const ak_hwx_weight_layout *layout, int64_t pass, int core);

/* What one output channel takes up. */
static inline int64_t ak_hwx_filter_bytes(const ak_hwx_weight_layout *layout) {
    return 2 * (layout->has_biases + layout->has_scales) + layout->terms * layout->element_size;
}

/* All that a core reads when passes and groups follow each other, before padding to 64 bytes. */
int64_t ak_hwx_core_bytes(const ak_hwx_weight_layout *layout, int core);

#endif
