#include "hwx/weights.h"

ak_hwx_weight_layout ak_hwx_weight_layout_of(const ak_hwx_task *task) {
    bool reads_weights = ak_hwx_get(task, AK_HWX_NE_MODE) == AK_HWX_MODE_CONVOLVE &&
                         !ak_hwx_get(task, AK_HWX_NE_UNITY);
    uint64_t channels = ak_hwx_get(task, ak_hwx_get(task, AK_HWX_UNICAST) ? AK_HWX_UNICAST_CHANNELS
                                                                          : AK_HWX_IN_CHANNELS);
    uint64_t taps = ak_hwx_get(task, AK_HWX_KERNEL_HEIGHT) * ak_hwx_get(task, AK_HWX_KERNEL_WIDTH);
    return (ak_hwx_weight_layout){
        .filters = (int64_t)ak_hwx_get(task, AK_HWX_OUT_CHANNELS),
        .terms = reads_weights ? (int64_t)(channels * taps) : 0,
        .groups =
            ak_hwx_get(task, AK_HWX_WEIGHT_REUSE) ? 1 : (int64_t)ak_hwx_get(task, AK_HWX_GROUPS),
        .cores = 1 << ak_hwx_get(task, AK_HWX_LOG2_CORES),
        .lanes = 1 << ak_hwx_get(task, AK_HWX_LOG2_LANES),
        .element_size = ak_hwx_get(task, AK_HWX_WEIGHT_TYPE) == AK_HWX_FP16 ? 2 : 1,
        .fills_low_cores = ak_hwx_get(task, AK_HWX_FILL_LOW_CORES),
        .has_biases = ak_hwx_get(task, AK_HWX_NE_HAS_BIASES),
        .has_scales = ak_hwx_get(task, AK_HWX_NE_HAS_SCALES),
        .has_table = ak_hwx_get(task, AK_HWX_NE_ACTIVATION) == AK_HWX_ACTIVATION_TABLE &&
                     !ak_hwx_get(task, AK_HWX_TABLE_ENABLE),
    };
}

ak_hwx_share ak_hwx_share_of(const ak_hwx_weight_layout *layout, int64_t pass, int core) {
    int64_t full = (int64_t)layout->cores * layout->lanes;
    int64_t start = pass * full;
    int64_t count = ak_min(layout->filters - start, full);
    if (layout->fills_low_cores) {
        int64_t before = ak_min((int64_t)core * layout->lanes, count);
        return (ak_hwx_share){start + before, ak_min(count - before, layout->lanes)};
    }
    int64_t each = count / layout->cores;
    int64_t extra = count % layout->cores;
    return (ak_hwx_share){start + core * each + ak_min(core, extra), each + (core < extra)};
}

int64_t ak_hwx_core_bytes(const ak_hwx_weight_layout *layout, int core) {
    int64_t last = ak_hwx_pass_count(layout) - 1;
    int64_t filters = last * layout->lanes + ak_hwx_share_of(layout, last, core).count;
    int64_t table = layout->has_table ? AK_HWX_TABLE_BYTES : 0;
    return table + layout->groups * filters * ak_hwx_filter_bytes(layout);
}
