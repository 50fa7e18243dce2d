#include "hwx/program.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"

_Static_assert(AK_HWX_SLOTS == ANEKIT_HWX_SLOTS, "one number of slots");

anekit_status ak_hwx_create(const ak_hwx_generation *generation, anekit_hwx **out_hwx) {
    anekit_hwx *hwx = ak_alloc(1, sizeof *hwx);
    *out_hwx = hwx;
    if (hwx == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    hwx->generation = generation;
    hwx->procedure = "main";
    hwx->identification = "ANEC v1\nanekit v" ANEKIT_VERSION "\n\n Module ANEC:\n\t Target: h16g\n";
    return ANEKIT_OK;
}

void anekit_hwx_free(anekit_hwx *hwx) {
    if (hwx == NULL) {
        return;
    }
    for (size_t index = 0; index < hwx->task_count; index++) {
        ak_hwx_task_free(&hwx->tasks[index]);
    }
    for (int slot = 0; slot < AK_HWX_SLOTS; slot++) {
        ak_bytes_release(hwx->owned[slot]);
    }
    ak_free(hwx->tasks);
    ak_bytes_release(hwx->image);
    ak_arena_free(&hwx->arena);
    ak_free(hwx);
}

anekit_status ak_hwx_add_task(anekit_hwx *hwx, ak_hwx_task **out_task) {
    AK_TRY(ak_reserve(&hwx->tasks, &hwx->task_capacity, hwx->task_count + 1, sizeof *hwx->tasks));
    *out_task = &hwx->tasks[hwx->task_count++];
    **out_task = (ak_hwx_task){.generation = hwx->generation};
    return ANEKIT_OK;
}

anekit_status ak_hwx_check_index(const anekit_hwx *hwx, size_t task) {
    if (task >= hwx->task_count) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no task %zu; the program has %zu, from 0",
                       task, hwx->task_count);
    }
    return ANEKIT_OK;
}

anekit_hwx_tensor ak_hwx_padded_tensor(const char *name, bool is_output, anekit_dtype dtype,
                                       const int64_t dims[4], int slot) {
    anekit_hwx_tensor tensor = {name, is_output, {.dtype = dtype, .rank = 4}, .slot = slot};
    memcpy(tensor.type.dims, dims, 4 * sizeof *dims);
    tensor.strides[3] = anekit_dtype_bits(dtype) / 8;
    tensor.strides[2] = ak_round_up(dims[3] * tensor.strides[3], AK_HWX_ALIGNMENT);
    tensor.strides[1] = dims[2] * tensor.strides[2];
    tensor.strides[0] = dims[1] * tensor.strides[1];
    tensor.size = dims[0] * tensor.strides[0];
    return tensor;
}

static anekit_status check_free_slot(const anekit_hwx *hwx, int slot) {
    if (slot < 0 || slot >= AK_HWX_SLOTS) {
        return ak_fail(ANEKIT_LIMIT, "a program has at most %d slots for its tensors and weights",
                       AK_HWX_SLOTS - hwx->generation->first_tensor_slot);
    }
    if (hwx->slots[slot].role != ANEKIT_HWX_EMPTY) {
        return ak_fail(ANEKIT_INVALID_DATA, "slot %d is given two things to hold", slot);
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_add_tensor(anekit_hwx *hwx, const anekit_hwx_tensor *tensor) {
    AK_TRY(check_free_slot(hwx, tensor->slot));
    const char *name = ak_arena_string(&hwx->arena, tensor->name, strlen(tensor->name));
    if (name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t place = hwx->tensor_count++;
    for (; !tensor->is_output && place > 0 && hwx->tensors[place - 1].is_output; place--) {
        hwx->tensors[place] = hwx->tensors[place - 1];
    }
    hwx->tensors[place] = *tensor;
    hwx->tensors[place].name = name;
    hwx->slots[tensor->slot] =
        (ak_hwx_slot){tensor->is_output ? ANEKIT_HWX_OUTPUT : ANEKIT_HWX_INPUT, tensor->size};
    return ANEKIT_OK;
}

anekit_status ak_hwx_fill_slot(anekit_hwx *hwx, int slot, anekit_hwx_slot_role role, int64_t size) {
    AK_TRY(check_free_slot(hwx, slot));
    uint8_t *data = NULL;
    if (role != ANEKIT_HWX_SCRATCH) {
        AK_TRY(ak_check_memory(size, "the program's weights"));
        AK_TRY(ak_bytes_create((size_t)size, &hwx->owned[slot]));
        data = memset(hwx->owned[slot]->data, 0, (size_t)size);
    }
    hwx->slots[slot] = (ak_hwx_slot){role, size, data};
    return ANEKIT_OK;
}

const anekit_hwx_tensor *ak_hwx_tensor_in(const anekit_hwx *hwx, int slot) {
    for (size_t index = 0; index < hwx->tensor_count; index++) {
        if (hwx->tensors[index].slot == slot) {
            return &hwx->tensors[index];
        }
    }
    return NULL;
}

uint32_t ak_hwx_event_count(const anekit_hwx *hwx) {
    uint32_t count = 0;
    for (size_t index = 0; index < hwx->task_count; index++) {
        count += __builtin_popcountll(ak_hwx_get(&hwx->tasks[index], AK_HWX_TASK_DEBUG_EVENTS));
    }
    return count;
}

uint32_t ak_hwx_longest_time(const anekit_hwx *hwx) {
    int64_t longest = 0;
    for (size_t index = 0; index < hwx->task_count; index++) {
        longest = ak_max(longest, (int64_t)ak_hwx_get(&hwx->tasks[index], AK_HWX_TASK_TIME));
    }
    return (uint32_t)longest;
}

anekit_hwx_info anekit_hwx_describe(const anekit_hwx *hwx) {
    if (hwx == NULL) {
        return (anekit_hwx_info){0};
    }
    return (anekit_hwx_info){
        .generation = hwx->generation->name,
        .chips = hwx->generation->chips,
        .has_container = !hwx->is_bare,
        .has_named_fields = hwx->generation->column >= 0,
        .procedure = hwx->procedure,
        .identification = hwx->identification,
        .task_count = hwx->task_count,
        .sections = hwx->sections,
        .section_count = hwx->section_count,
        .tensors = hwx->tensors,
        .tensor_count = hwx->tensor_count,
    };
}

anekit_hwx_slot anekit_hwx_get_slot(const anekit_hwx *hwx, int slot) {
    static const char *const names[] = {
        [ANEKIT_HWX_EMPTY] = "empty",         [ANEKIT_HWX_TASKS] = "tasks",
        [ANEKIT_HWX_CONSTANTS] = "constants", [ANEKIT_HWX_WEIGHTS] = "weights",
        [ANEKIT_HWX_SCRATCH] = "scratch",     [ANEKIT_HWX_INPUT] = "input",
        [ANEKIT_HWX_OUTPUT] = "output",
    };
    bool exists = hwx != NULL && slot >= 0 && slot < AK_HWX_SLOTS;
    ak_hwx_slot found = exists ? hwx->slots[slot] : (ak_hwx_slot){0};
    return (anekit_hwx_slot){found.role, names[found.role], found.size, found.data};
}
