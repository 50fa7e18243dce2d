#include "hwx/parameters.h"

#include <inttypes.h>
#include <string.h>

anekit_status ak_hwx_check_range(const anekit_hwx *hwx, const char *what, uint64_t slot,
                                 uint64_t offset, int64_t size) {
    if (slot >= AK_HWX_SLOTS) {
        return ak_fail(ANEKIT_INVALID_DATA, "the address of %s names no slot", what);
    }
    anekit_hwx_slot found = anekit_hwx_get_slot(hwx, (int)slot);
    if (found.role == ANEKIT_HWX_EMPTY) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: slot %" PRIu64 " holds nothing", what, slot);
    }
    if (offset > (uint64_t)found.size || size > found.size - (int64_t)offset) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: %" PRId64 " bytes at 0x%" PRIx64 " run outside slot %" PRIu64
                       " (%s), which has %" PRId64 " bytes",
                       what, size, offset, slot, found.role_name, found.size);
    }
    return ANEKIT_OK;
}

static anekit_status locate_core(const anekit_hwx *hwx, const ak_hwx_task *task, int core,
                                 ak_hwx_parameters *parameters) {
    const ak_hwx_weight_layout *layout = &parameters->layout;
    if (!ak_hwx_get(task, ak_hwx_core_field(core, AK_HWX_CORE0_ENABLE))) {
        return ak_fail(ANEKIT_INVALID_DATA, "core %d has output channels, but core%d.enable is 0",
                       core, core);
    }
    int64_t table = layout->has_table ? AK_HWX_TABLE_BYTES : 0;
    int64_t filter_bytes = ak_hwx_filter_bytes(layout);
    int64_t last = ak_hwx_pass_count(layout) - 1;
    if (ak_hwx_share_of(layout, last, core).count == 0) {
        last--;
    }
    int64_t group_bytes =
        last * parameters->pass_stride + ak_hwx_share_of(layout, last, core).count * filter_bytes;
    int64_t group_stride = (int64_t)ak_hwx_get(task, AK_HWX_WEIGHTS_GROUP_STRIDE);
    parameters->group_strides[core] = group_stride != 0 ? group_stride : group_bytes;

    /* The size register covers what is fetched in one piece. */
    int64_t size = (int64_t)ak_hwx_get(task, ak_hwx_core_field(core, AK_HWX_CORE0_SIZE));
    int64_t piece = ak_hwx_get(task, AK_HWX_WEIGHTS_PASS_STRIDE) != 0
                        ? ak_hwx_share_of(layout, 0, core).count * filter_bytes
                        : group_bytes;
    if (table + piece > size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "core %d needs %" PRId64 " bytes of weights, but core%d.size is %" PRId64,
                       core, table + piece, core, size);
    }
    uint64_t base = ak_hwx_get(task, AK_HWX_WEIGHTS_BASE);
    int64_t offset = (int64_t)ak_hwx_get(task, ak_hwx_core_field(core, AK_HWX_CORE0_OFFSET));
    int64_t end = table + (layout->groups - 1) * parameters->group_strides[core] + group_bytes;
    AK_TRY(ak_hwx_check_range(hwx, "the weights", (uint64_t)parameters->slot, base, offset + end));
    if (layout->has_table) {
        parameters->table_slot = parameters->slot;
        parameters->table_offsets[parameters->table_count++] = (int64_t)base + offset;
    }
    parameters->core_offsets[core] = (int64_t)base + offset + table;
    return ANEKIT_OK;
}

static anekit_status locate_lone_table(const anekit_hwx *hwx, const ak_hwx_task *task,
                                       ak_hwx_parameters *parameters) {
    if (ak_hwx_get(task, AK_HWX_TABLE_SIZE) != AK_HWX_TABLE_BYTES) {
        return ak_fail(ANEKIT_UNSUPPORTED, "table.size is %" PRIu64 ", and only %d is modelled",
                       ak_hwx_get(task, AK_HWX_TABLE_SIZE), AK_HWX_TABLE_BYTES);
    }
    uint64_t slot = ak_hwx_get(task, AK_HWX_TABLE_SLOT);
    uint64_t base = ak_hwx_get(task, AK_HWX_TABLE_BASE);
    AK_TRY(ak_hwx_check_range(hwx, "the table", slot, base, AK_HWX_TABLE_BYTES));
    parameters->table_slot = (int)slot;
    parameters->table_offsets[parameters->table_count++] = (int64_t)base;
    return ANEKIT_OK;
}

anekit_status ak_hwx_locate_parameters(const anekit_hwx *hwx, const ak_hwx_task *task,
                                       ak_hwx_parameters *out_parameters) {
    ak_hwx_weight_layout layout = ak_hwx_weight_layout_of(task);
    *out_parameters =
        (ak_hwx_parameters){.layout = layout, .slot = AK_HWX_NO_SLOT, .table_slot = AK_HWX_NO_SLOT};
    if (layout.cores > AK_HWX_CORES || layout.filters == 0 || layout.groups == 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%" PRId64 " groups of %" PRId64 " channels cannot be dealt to %d cores",
                       layout.groups, layout.filters, layout.cores);
    }
    bool has_table = ak_hwx_get(task, AK_HWX_NE_ACTIVATION) == AK_HWX_ACTIVATION_TABLE;
    bool cores_read = layout.has_table || ak_hwx_filter_bytes(&layout) > 0;
    if ((has_table || cores_read) && !ak_hwx_get(task, AK_HWX_WEIGHTS_ENABLE)) {
        return ak_fail(ANEKIT_INVALID_DATA, "it needs weights or a table, but weights.enable is 0");
    }
    if (has_table && !layout.has_table) {
        AK_TRY(locate_lone_table(hwx, task, out_parameters));
    }
    if (!cores_read) {
        return ANEKIT_OK;
    }
    if (ak_hwx_get(task, AK_HWX_WEIGHTS_HAS_SLOT)) {
        out_parameters->slot = (int)ak_hwx_get(task, AK_HWX_WEIGHTS_SLOT);
    }
    int64_t pass_stride = (int64_t)ak_hwx_get(task, AK_HWX_WEIGHTS_PASS_STRIDE);
    out_parameters->pass_stride =
        pass_stride != 0 ? pass_stride : layout.lanes * ak_hwx_filter_bytes(&layout);
    for (int core = 0; core < layout.cores; core++) {
        if (ak_hwx_share_of(&layout, 0, core).count > 0) {
            AK_TRY(locate_core(hwx, task, core, out_parameters));
        }
    }
    return ANEKIT_OK;
}

static void unpack_share(const ak_hwx_weight_layout *layout, ak_hwx_share share,
                         const uint8_t *bytes, const ak_hwx_filters *filters) {
    size_t row = 2 * (size_t)share.count;
    if (layout->has_biases) {
        memcpy(filters->biases + share.first, bytes, row);
        bytes += row;
    }
    if (layout->has_scales) {
        memcpy(filters->scales + share.first, bytes, row);
        bytes += row;
    }
    int64_t step = share.count * layout->element_size;
    for (int64_t lane = 0; lane < share.count; lane++) {
        uint16_t *weights = filters->weights + (share.first + lane) * layout->terms;
        const uint8_t *first = bytes + lane * layout->element_size;
        for (int64_t term = 0; term < layout->terms; term++) {
            const uint8_t *element = first + term * step;
            weights[term] = layout->element_size == 1 ? element[0] : element[0] | element[1] << 8;
        }
    }
}

void ak_hwx_unpack_filters(const ak_hwx_parameters *parameters, const uint8_t *slot, int64_t group,
                           const ak_hwx_filters *filters) {
    const ak_hwx_weight_layout *layout = &parameters->layout;
    for (int64_t pass = 0; pass < ak_hwx_pass_count(layout); pass++) {
        for (int core = 0; core < layout->cores; core++) {
            ak_hwx_share share = ak_hwx_share_of(layout, pass, core);
            if (share.count > 0) {
                int64_t offset = ak_hwx_share_offset(parameters, group, pass, core);
                unpack_share(layout, share, slot + offset, filters);
            }
        }
    }
}
