/* What the program's slots hold: its ports, its constants, and its weights packed for the cores. */
#include <stdlib.h>
#include <string.h>

#include "hwx/compile/passes.h"

static int compare_ports(const void *first, const void *second) {
    const ak_store *a = *(ak_store *const *)first;
    const ak_store *b = *(ak_store *const *)second;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : (int)a->home - (int)b->home;
}

/* Apple numbers the ports by name, inputs and outputs together. The weights take the next slot. */
static anekit_status add_ports(const ak_schedule *schedule, anekit_hwx *hwx, int *out_next_slot) {
    ak_store *ports[AK_HWX_SLOTS];
    int first = hwx->generation->first_tensor_slot;
    int most = AK_HWX_SLOTS - first - 1;
    int count = 0;
    for (ak_store *store = schedule->stores; store != NULL; store = store->next) {
        if (store->home != AK_HOME_INPUT && store->home != AK_HOME_OUTPUT) {
            continue;
        }
        if (count == most) {
            return ak_fail(ANEKIT_UNSUPPORTED, "a program has at most %d inputs and outputs", most);
        }
        ports[count++] = store;
    }
    ak_store *sorted[AK_HWX_SLOTS];
    memcpy((void *)sorted, (const void *)ports, (size_t)count * sizeof *sorted);
    qsort((void *)sorted, (size_t)count, sizeof *sorted, compare_ports);
    for (int index = 0; index < count; index++) {
        sorted[index]->slot = first + index;
    }
    for (int index = count - 1; index >= 0; index--) {
        const ak_store *port = ports[index];
        anekit_hwx_tensor tensor = ak_hwx_padded_tensor(port->name, port->home == AK_HOME_OUTPUT,
                                                        port->dtype, port->dims, port->slot);
        AK_TRY(ak_hwx_add_tensor(hwx, &tensor));
    }
    *out_next_slot = first + count;
    return ANEKIT_OK;
}

static bool is_constant(const ak_store *store) {
    return store->is_used && store->home == AK_HOME_CONSTANTS;
}

static anekit_status add_constants(const ak_schedule *schedule, anekit_hwx *hwx) {
    int64_t total = 0;
    for (const ak_store *store = schedule->stores; store != NULL; store = store->next) {
        total += is_constant(store) ? store->rows * ak_store_pitch(store) : 0;
    }
    if (total == 0) {
        return ANEKIT_OK;
    }
    AK_TRY(ak_hwx_fill_slot(hwx, AK_HWX_CONSTANTS_SLOT, ANEKIT_HWX_CONSTANTS, total));
    for (ak_store *store = schedule->stores; store != NULL; store = store->next) {
        if (!is_constant(store)) {
            continue;
        }
        int64_t length = store->width * ak_store_element_size(store);
        total -= store->rows * ak_store_pitch(store);
        store->slot = AK_HWX_CONSTANTS_SLOT;
        store->offset = total;
        for (int64_t row = 0; row < store->rows; row++) {
            memcpy(hwx->slots[store->slot].data + total + row * ak_store_pitch(store),
                   (const uint8_t *)store->data + row * length, (size_t)length);
        }
    }
    return ANEKIT_OK;
}

static uint8_t *pack_side(uint8_t *target, const uint16_t *numbers, const int64_t *filters,
                          int64_t count) {
    for (int64_t lane = 0; numbers != NULL && lane < count; lane++, target += sizeof *numbers) {
        memcpy(target, &numbers[filters[lane]], sizeof *numbers);
    }
    return target;
}

static uint8_t *pack_share(uint8_t *target, const ak_kernel *kernel, ak_hwx_share share) {
    const int64_t *filters = kernel->filters + share.first;
    int64_t size = kernel->layout.element_size;
    target = pack_side(target, kernel->biases, filters, share.count);
    target = pack_side(target, kernel->scales, filters, share.count);
    for (int64_t lane = 0; lane < share.count; lane++) {
        const uint8_t *from = kernel->weights + filters[lane] * kernel->filter_step * size;
        uint8_t *to = target + lane * size;
        for (int64_t term = 0; term < kernel->layout.terms; term++) {
            to[0] = from[0];
            to[size - 1] = from[size - 1];
            from += kernel->term_step * size;
            to += share.count * size;
        }
    }
    return target + kernel->layout.terms * share.count * size;
}

/* Returns the size. With no `start`, does nothing else. */
static int64_t pack(const ak_kernel *kernel, uint8_t *start) {
    const ak_hwx_weight_layout *layout = &kernel->layout;
    if (layout->terms == 0) {
        if (start != NULL) {
            memcpy(start, kernel->table, AK_HWX_TABLE_BYTES);
        }
        return AK_HWX_TABLE_BYTES;
    }
    int64_t size = 0;
    for (int core = 0; core < layout->cores; core++) {
        uint8_t *target = start != NULL ? start + size : NULL;
        if (target != NULL && layout->has_table) {
            memcpy(target, kernel->table, AK_HWX_TABLE_BYTES);
            target += AK_HWX_TABLE_BYTES;
        }
        for (int64_t pass = 0; target != NULL && pass < ak_hwx_pass_count(layout); pass++) {
            target = pack_share(target, kernel, ak_hwx_share_of(layout, pass, core));
        }
        size += ak_round_up(ak_hwx_core_bytes(layout, core), AK_HWX_ALIGNMENT);
    }
    return size;
}

/* Jobs that are strips or pieces of one layer share its weights. */
static anekit_status add_weights(const ak_schedule *schedule, anekit_hwx *hwx, int slot) {
    int64_t total = 0;
    ak_kernel *placed = NULL;
    for (size_t index = 0; index < schedule->job_count; index++) {
        const ak_job *job = &schedule->jobs[index];
        ak_kernel *kernel = job->kernel != NULL ? job->kernel : job->table;
        if (kernel != NULL && !kernel->is_placed) {
            kernel->is_placed = true;
            kernel->offset = total;
            kernel->next = placed;
            placed = kernel;
            total += pack(kernel, NULL);
        }
    }
    if (total > 0) {
        AK_TRY(ak_hwx_fill_slot(hwx, slot, ANEKIT_HWX_WEIGHTS, total));
    }
    for (const ak_kernel *kernel = placed; kernel != NULL; kernel = kernel->next) {
        pack(kernel, hwx->slots[slot].data + kernel->offset);
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_fill_slots(ak_schedule *schedule, anekit_hwx *hwx, int *out_weights_slot) {
    AK_TRY(add_ports(schedule, hwx, out_weights_slot));
    AK_TRY(add_constants(schedule, hwx));
    if (schedule->scratch_bytes > 0) {
        AK_TRY(ak_hwx_fill_slot(hwx, AK_HWX_SCRATCH_SLOT, ANEKIT_HWX_SCRATCH,
                                schedule->scratch_bytes));
    }
    return add_weights(schedule, hwx, *out_weights_slot);
}
