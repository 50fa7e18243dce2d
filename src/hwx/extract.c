/* Takes weights and tables out of a program, and puts tables in. */
#include <string.h>

#include "anekit/activation.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "hwx/parameters.h"

static bool runs_on_ne(const ak_hwx_task *task) {
    return task->generation->column >= 0 && ak_hwx_get(task, AK_HWX_TASK_TYPE) == AK_HWX_TASK_NE;
}

static anekit_status locate(const anekit_hwx *hwx, size_t task, ak_hwx_parameters *out) {
    *out = (ak_hwx_parameters){.slot = AK_HWX_NO_SLOT, .table_slot = AK_HWX_NO_SLOT};
    AK_TRY(ak_hwx_check_index(hwx, task));
    /* A bare H16G stream comes without the slots that its tasks name. */
    bool has_slots = !hwx->is_bare || hwx->generation->is_linked;
    if (!runs_on_ne(&hwx->tasks[task]) || !has_slots) {
        return ANEKIT_OK;
    }
    return ak_with_context(ak_hwx_locate_parameters(hwx, &hwx->tasks[task], out), "task %zu", task);
}

static uint8_t *data_of(const anekit_hwx *hwx, int slot) {
    return slot == AK_HWX_NO_SLOT ? NULL : hwx->slots[slot].data;
}

static anekit_status create_arrays(const ak_hwx_task *task, const ak_hwx_weight_layout *layout,
                                   anekit_hwx_weights *out) {
    int64_t height = (int64_t)ak_hwx_get(task, AK_HWX_KERNEL_HEIGHT);
    int64_t width = (int64_t)ak_hwx_get(task, AK_HWX_KERNEL_WIDTH);
    anekit_type vector = {ANEKIT_FP16, 1, {layout->groups * layout->filters}};
    if (layout->terms > 0) {
        anekit_type type = {
            ANEKIT_FP16, 4, {vector.dims[0], layout->terms / (height * width), height, width}};
        if (layout->element_size == 1) {
            type.dtype =
                ak_hwx_get(task, AK_HWX_WEIGHT_TYPE) == AK_HWX_INT8 ? ANEKIT_INT8 : ANEKIT_UINT8;
        }
        AK_TRY(anekit_array_create(&type, &out->weights));
    }
    if (layout->has_biases) {
        AK_TRY(anekit_array_create(&vector, &out->biases));
    }
    return layout->has_scales ? anekit_array_create(&vector, &out->scales) : ANEKIT_OK;
}

static uint16_t *halves_from(const anekit_array *array, int64_t index) {
    return array->data == NULL ? NULL : (uint16_t *)array->data + index;
}

static anekit_status unpack(const ak_hwx_parameters *parameters, const uint8_t *slot,
                            const anekit_hwx_weights *out) {
    const ak_hwx_weight_layout *layout = &parameters->layout;
    int64_t count = layout->filters * layout->terms;
    uint16_t *elements = ak_alloc((size_t)count + 1, sizeof *elements);
    if (elements == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t size = (size_t)layout->element_size;
    for (int64_t group = 0; group < layout->groups; group++) {
        ak_hwx_filters filters = {elements, halves_from(&out->biases, group * layout->filters),
                                  halves_from(&out->scales, group * layout->filters)};
        ak_hwx_unpack_filters(parameters, slot, group, &filters);
        for (int64_t index = 0; index < count; index++) {
            memcpy((uint8_t *)out->weights.data + (size_t)(group * count + index) * size,
                   &elements[index], size);
        }
    }
    ak_free(elements);
    return ANEKIT_OK;
}

anekit_status anekit_hwx_get_weights(const anekit_hwx *hwx, size_t task,
                                     anekit_hwx_weights *out_weights) {
    AK_REQUIRE(out_weights);
    *out_weights = (anekit_hwx_weights){0};
    AK_REQUIRE(hwx);
    ak_hwx_parameters parameters;
    AK_TRY(locate(hwx, task, &parameters));
    const uint8_t *slot = data_of(hwx, parameters.slot);
    if (slot == NULL || ak_hwx_filter_bytes(&parameters.layout) == 0) {
        return ak_fail(ANEKIT_NOT_FOUND, "the file holds no weights for task %zu", task);
    }
    const ak_hwx_task *found = &hwx->tasks[task];
    if (ak_hwx_get(found, AK_HWX_WEIGHT_PALETTE) || ak_hwx_get(found, AK_HWX_WEIGHT_SPARSE)) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "task %zu has compressed weights, whose layout is not known", task);
    }
    anekit_status status = create_arrays(found, &parameters.layout, out_weights);
    if (status == ANEKIT_OK) {
        status = unpack(&parameters, slot, out_weights);
    }
    if (status != ANEKIT_OK) {
        anekit_array_free(&out_weights->weights);
        anekit_array_free(&out_weights->biases);
        anekit_array_free(&out_weights->scales);
    }
    return status;
}

anekit_status anekit_hwx_get_table(const anekit_hwx *hwx, size_t task,
                                   anekit_activation *out_table) {
    AK_REQUIRE(hwx);
    AK_REQUIRE(out_table);
    ak_hwx_parameters parameters;
    AK_TRY(locate(hwx, task, &parameters));
    const uint8_t *slot = data_of(hwx, parameters.table_slot);
    if (slot == NULL) {
        return ak_fail(ANEKIT_NOT_FOUND, "the file holds no table for task %zu", task);
    }
    memcpy(out_table, slot + parameters.table_offsets[0], sizeof *out_table);
    return ANEKIT_OK;
}

static bool is_shared(const anekit_hwx *hwx, size_t task, const ak_hwx_parameters *own) {
    for (size_t index = 0; index < hwx->task_count; index++) {
        ak_hwx_parameters other;
        if (index != task && locate(hwx, index, &other) == ANEKIT_OK &&
            other.table_slot == own->table_slot &&
            other.table_offsets[0] == own->table_offsets[0]) {
            return true;
        }
    }
    return false;
}

/* The last slot of weights, or else the first free one after the tensors. */
static int slot_for_tables(const anekit_hwx *hwx) {
    int slot = AK_HWX_SLOTS;
    while (slot > hwx->generation->first_tensor_slot &&
           hwx->slots[slot - 1].role == ANEKIT_HWX_EMPTY) {
        slot--;
    }
    return hwx->slots[slot - 1].role == ANEKIT_HWX_WEIGHTS ? slot - 1 : slot;
}

static anekit_status append_table(anekit_hwx *hwx, int slot, const anekit_activation *table,
                                  int64_t *out_offset) {
    if (slot == AK_HWX_SLOTS) {
        return ak_fail(ANEKIT_LIMIT, "no slot is free for a table");
    }
    ak_hwx_slot *weights = &hwx->slots[slot];
    *out_offset = ak_round_up(weights->size, AK_HWX_ALIGNMENT);
    ak_bytes *grown = NULL;
    AK_TRY(ak_bytes_create((size_t)*out_offset + sizeof *table, &grown));
    uint8_t *data = memset(grown->data, 0, grown->size);
    if (weights->data != NULL) {
        memcpy(data, weights->data, (size_t)weights->size);
    }
    memcpy(data + *out_offset, table, sizeof *table);
    ak_bytes_release(hwx->owned[slot]);
    hwx->owned[slot] = grown;
    *weights = (ak_hwx_slot){ANEKIT_HWX_WEIGHTS, (int64_t)grown->size, data};
    hwx->is_outgrown = true;
    return ANEKIT_OK;
}

/* The cores no longer read the table that leads their weights. */
static void skip_leading_tables(ak_hwx_task *task, const ak_hwx_parameters *parameters) {
    for (int core = 0; parameters->layout.has_table && core < parameters->table_count; core++) {
        ak_hwx_field_id offset = ak_hwx_core_field(core, AK_HWX_CORE0_OFFSET);
        ak_hwx_field_id size = ak_hwx_core_field(core, AK_HWX_CORE0_SIZE);
        ak_hwx_set(task, offset, ak_hwx_get(task, offset) + AK_HWX_TABLE_BYTES);
        ak_hwx_set(task, size, ak_hwx_get(task, size) - AK_HWX_TABLE_BYTES);
    }
}

/* The fields are those that Apple sets for a table that stands alone. */
static anekit_status add_lone_table(anekit_hwx *hwx, ak_hwx_task *task,
                                    const ak_hwx_parameters *parameters,
                                    const anekit_activation *table) {
    int slot = slot_for_tables(hwx);
    int64_t offset = 0;
    AK_TRY(append_table(hwx, slot, table, &offset));
    skip_leading_tables(task, parameters);
    uint64_t number = ak_hwx_get(task, AK_HWX_TASK_NUMBER);
    ak_hwx_set(task, AK_HWX_NE_ACTIVATION, AK_HWX_ACTIVATION_TABLE);
    ak_hwx_set(task, AK_HWX_WEIGHT_ALIGNED, 1);
    ak_hwx_set(task, AK_HWX_WEIGHTS_ENABLE, 1);
    ak_hwx_set(task, AK_HWX_WEIGHTS_PREFETCH, 1);
    ak_hwx_set(task, AK_HWX_WEIGHTS_TAG, (uint16_t)(number + 1));
    ak_hwx_set(task, AK_HWX_TABLE_ENABLE, 1);
    ak_hwx_set(task, AK_HWX_TABLE_HINT, 2);
    ak_hwx_set(task, AK_HWX_TABLE_TAG, (uint8_t)number);
    ak_hwx_set(task, AK_HWX_TABLE_SIZE, AK_HWX_TABLE_BYTES);
    ak_hwx_set(task, AK_HWX_TABLE_SLOT, (uint64_t)slot);
    ak_hwx_set(task, AK_HWX_TABLE_BASE, (uint64_t)offset);
    return task->status;
}

anekit_status anekit_hwx_set_table(anekit_hwx *hwx, size_t task, const anekit_activation *table) {
    AK_REQUIRE(hwx);
    AK_REQUIRE(table);
    ak_hwx_parameters parameters;
    AK_TRY(locate(hwx, task, &parameters));
    if (!runs_on_ne(&hwx->tasks[task])) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "task %zu (%s) cannot have a table; only the convolution engine has one",
                       task, ak_hwx_summarize(&hwx->tasks[task]).text);
    }
    uint8_t *slot = data_of(hwx, parameters.table_slot);
    if (slot != NULL && !is_shared(hwx, task, &parameters)) {
        for (int copy = 0; copy < parameters.table_count; copy++) {
            memcpy(slot + parameters.table_offsets[copy], table, sizeof *table);
        }
        return ANEKIT_OK;
    }
    if (hwx->generation != &ak_hwx_h16 || hwx->is_bare) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "task %zu has no table of its own, and anekit can add one only to a whole "
                       "h16g file",
                       task);
    }
    return add_lone_table(hwx, &hwx->tasks[task], &parameters, table);
}
