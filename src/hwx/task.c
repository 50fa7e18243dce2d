#include "hwx/task.h"

#include <inttypes.h>
#include <string.h>

#include "base/fp16.h"
#include "base/memory.h"
#include "kernels/ane/half.h"

void ak_hwx_task_free(ak_hwx_task *task) {
    ak_free(task->writes);
    *task = (ak_hwx_task){.generation = task->generation};
}

int ak_hwx_header_words(const ak_hwx_task *task) {
    int words = task->generation->header_words;
    /* Generations whose fields are not known still keep this flag in their last word. */
    if (task->generation->column < 0) {
        return words + (int)(task->header[words - 1] >> 1 & 1);
    }
    return words + (int)ak_hwx_get(task, AK_HWX_TASK_HAS_PRODUCER);
}

ak_hwx_write *ak_hwx_find(const ak_hwx_task *task, uint32_t address) {
    for (size_t index = task->write_count; index-- > 0;) {
        if (task->writes[index].address == address) {
            return &task->writes[index];
        }
    }
    return NULL;
}

uint32_t ak_hwx_get_register(const ak_hwx_task *task, uint32_t address) {
    const ak_hwx_write *write = ak_hwx_find(task, address);
    if (write != NULL) {
        return write->value;
    }
    return ak_hwx_word_facts_of(task->generation, AK_HWX_IN_REGISTER, address).fallback;
}

void ak_hwx_append_write(ak_hwx_task *task, ak_hwx_write write) {
    if (task->status == ANEKIT_OK) {
        task->status =
            ak_reserve(&task->writes, &task->write_capacity, task->write_count + 1, sizeof write);
    }
    if (task->status == ANEKIT_OK) {
        task->writes[task->write_count++] = write;
        task->is_grouped = false;
    }
}

void ak_hwx_set_register(ak_hwx_task *task, uint32_t address, uint32_t value) {
    ak_hwx_write *write = ak_hwx_find(task, address);
    if (write != NULL) {
        write->value = value;
    } else {
        ak_hwx_append_write(task, (ak_hwx_write){address, value, AK_HWX_NO_SLOT});
    }
}

static uint64_t mask_of(ak_hwx_place place) {
    return UINT64_MAX >> (64 - place.bits) << place.low;
}

static int shift_of(ak_hwx_field_id id, ak_hwx_place place) {
    return ak_hwx_field_get(id)->form == AK_HWX_FORM_BYTES ? 0 : place.low;
}

uint64_t ak_hwx_get(const ak_hwx_task *task, ak_hwx_field_id id) {
    ak_hwx_place place = ak_hwx_place_of(task->generation, id);
    if (place.space == AK_HWX_IN_HEADER) {
        return (task->header[place.address] & mask_of(place)) >> place.low;
    }
    const ak_hwx_write *write =
        place.space == AK_HWX_NOWHERE ? NULL : ak_hwx_find(task, place.address);
    if (place.bits == 64) {
        const ak_hwx_write *high = ak_hwx_find(task, place.address + 4);
        return (write == NULL ? 0 : write->value) |
               (high == NULL ? 0 : (uint64_t)high->value << 32);
    }
    if (write == NULL) {
        return ak_hwx_field_get(id)->fallback;
    }
    if (place.space == AK_HWX_IN_PACKET) {
        return (uint64_t)write->slot;
    }
    return (write->value & mask_of(place)) >> shift_of(id, place);
}

double ak_hwx_get_real(const ak_hwx_task *task, ak_hwx_field_id id) {
    uint32_t bits = (uint32_t)ak_hwx_get(task, id);
    /* The default of a field that is fp32 on H16G is given as fp32. */
    bool is_default_single = bits > UINT16_MAX;
    if (ak_hwx_place_of(task->generation, id).bits == 16 && !is_default_single) {
        return ak_ane_read((uint16_t)bits);
    }
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t ak_hwx_real_bits(const ak_hwx_generation *generation, ak_hwx_field_id id, double value) {
    if (ak_hwx_place_of(generation, id).bits == 16) {
        return ak_fp16_from_double(value);
    }
    float single = (float)ak_ane_constant(value);
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

bool ak_hwx_is_written(const ak_hwx_task *task, ak_hwx_field_id id) {
    ak_hwx_place place = ak_hwx_place_of(task->generation, id);
    if (place.space == AK_HWX_IN_HEADER) {
        return (int)place.address < ak_hwx_header_words(task);
    }
    return place.space != AK_HWX_NOWHERE && ak_hwx_find(task, place.address) != NULL;
}

bool ak_hwx_fits(const ak_hwx_generation *generation, ak_hwx_field_id id, uint64_t value) {
    ak_hwx_place place = ak_hwx_place_of(generation, id);
    if (place.space == AK_HWX_NOWHERE) {
        return false;
    }
    if (place.space == AK_HWX_IN_PACKET) {
        return value <= AK_HWX_NO_SLOT;
    }
    return (value & ~(mask_of(place) >> shift_of(id, place))) == 0;
}

static anekit_status refuse_value(const ak_hwx_task *task, ak_hwx_field_id id, uint64_t value) {
    const ak_hwx_field *field = ak_hwx_field_get(id);
    ak_hwx_place place = ak_hwx_place_of(task->generation, id);
    if (place.space == AK_HWX_NOWHERE) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s has no field %s", task->generation->name,
                       field->name);
    }
    int shift = shift_of(id, place);
    return ak_fail(ANEKIT_LIMIT,
                   "%" PRIu64 " does not fit %s, which takes 0 to %" PRIu64 " in steps of %d",
                   value, field->name, mask_of(place) >> shift, 1 << (place.low - shift));
}

/* Both halves of a 64-bit address share their packet, and so their slot. */
static void set_slot(ak_hwx_task *task, ak_hwx_field_id id, uint32_t address, int slot) {
    bool is_wide = false;
    for (int other = id; other <= (int)id + 2 && other < AK_HWX_FIELD_COUNT; other++) {
        ak_hwx_place place = ak_hwx_place_of(task->generation, (ak_hwx_field_id)other);
        is_wide |= place.bits == 64 && place.address == address;
    }
    for (uint32_t at = address; at <= address + (is_wide ? 4 : 0); at += 4) {
        ak_hwx_set_register(task, at, ak_hwx_get_register(task, at));
        ak_hwx_write *write = ak_hwx_find(task, at);
        if (write != NULL && write->slot != slot) {
            write->slot = slot;
            task->is_grouped = false;
        }
    }
}

void ak_hwx_set(ak_hwx_task *task, ak_hwx_field_id id, uint64_t value) {
    if (task->status != ANEKIT_OK) {
        return;
    }
    if (!ak_hwx_fits(task->generation, id, value)) {
        task->status = refuse_value(task, id, value);
        return;
    }
    ak_hwx_place place = ak_hwx_place_of(task->generation, id);
    uint32_t kept = ~(uint32_t)mask_of(place);
    uint32_t bits = (uint32_t)(value << shift_of(id, place));
    if (place.space == AK_HWX_IN_HEADER) {
        task->header[place.address] = (task->header[place.address] & kept) | bits;
    } else if (place.space == AK_HWX_IN_PACKET) {
        set_slot(task, id, place.address, (int)value);
    } else {
        uint32_t before = ak_hwx_get_register(task, place.address);
        ak_hwx_set_register(task, place.address, (before & kept) | bits);
    }
    if (place.bits == 64) {
        ak_hwx_set_register(task, place.address + 4, (uint32_t)(value >> 32));
    }
    if (id == AK_HWX_TASK_PRODUCER) {
        ak_hwx_set(task, AK_HWX_TASK_HAS_PRODUCER, 1);
    }
}

void ak_hwx_update(ak_hwx_task *task, ak_hwx_field_id id, uint64_t value) {
    if (ak_hwx_get(task, id) != value) {
        ak_hwx_set(task, id, value);
    }
}
