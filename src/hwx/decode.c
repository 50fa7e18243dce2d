/* From the bytes of a task stream to tasks. */
#include "base/checked.h"
#include "hwx/program.h"
#include "hwx/words.h"

#define MAX_TASKS 65536

/* The words of one task that are still to be read. */
typedef struct cursor {
    const uint8_t *text;
    size_t offset;
    size_t end;
} cursor;

static anekit_status take(cursor *at, const char *what, uint32_t *out_word) {
    if (at->end - at->offset < 4) {
        return ak_fail(ANEKIT_INVALID_DATA, "it ends at byte 0x%zx of the tasks, inside %s",
                       at->offset, what);
    }
    *out_word = ak_hwx_load32(at->text + at->offset);
    at->offset += 4;
    return ANEKIT_OK;
}

/* Fills the first write of a packet, and gives a bit for each register that the packet writes. */
static uint64_t read_packet_header(bool is_linked, uint32_t word, ak_hwx_write *first) {
    *first = (ak_hwx_write){(word & AK_HWX_PACKET_INDEX_MASK) * 4, .slot = AK_HWX_NO_SLOT};
    uint32_t count_bits = word >> AK_HWX_PACKET_COUNT_SHIFT;
    if (is_linked) {
        first->address = word & ((1U << AK_HWX_H13_COUNT_SHIFT) - 4);
        first->spare = word & 3;
        return UINT64_MAX >> (63 - (word >> AK_HWX_H13_COUNT_SHIFT));
    }
    if (word & AK_HWX_PACKET_SCATTER) {
        first->is_scatter = true;
        return (count_bits & 0xffffU) << 1 | 1;
    }
    first->spare = word & ~((1U << (AK_HWX_PACKET_COUNT_SHIFT + 6)) - 1);
    if (word & AK_HWX_PACKET_HAS_SLOT) {
        first->slot = (int)(word >> AK_HWX_PACKET_SLOT_SHIFT & 63);
        first->spare &= ~(AK_HWX_PACKET_HAS_SLOT | 63U << AK_HWX_PACKET_SLOT_SHIFT);
    }
    return UINT64_MAX >> (63 - (count_bits & 63));
}

static anekit_status read_packet(cursor *at, ak_hwx_task *task) {
    uint32_t word = 0;
    AK_TRY(take(at, "a packet", &word));
    ak_hwx_write write;
    uint64_t registers = read_packet_header(task->generation->is_linked, word, &write);
    write.packet_length = __builtin_popcountll(registers);
    for (uint32_t base = write.address; registers != 0; registers &= registers - 1) {
        write.address = base + 4 * (uint32_t)__builtin_ctzll(registers);
        AK_TRY(take(at, "a packet", &write.value));
        ak_hwx_append_write(task, write);
        write = (ak_hwx_write){.slot = write.slot};
    }
    return task->status;
}

static bool has_reached_last_block(const ak_hwx_task *task) {
    const ak_hwx_generation *generation = task->generation;
    return task->write_count > 0 &&
           ak_hwx_block_of(generation, task->writes[task->write_count - 1].address) ==
               generation->block_count - 1;
}

/* A length of 0 means: up to the destination block. */
static anekit_status read_task(anekit_hwx *hwx, cursor *at, size_t words) {
    const size_t longest = 2048;
    if (hwx->task_count == MAX_TASKS) {
        return ak_fail(ANEKIT_LIMIT, "a program has at most %d tasks", MAX_TASKS);
    }
    ak_hwx_task *task = NULL;
    AK_TRY(ak_hwx_add_task(hwx, &task));
    task->offset = at->offset;
    if (words > longest || words > (at->end - at->offset) / 4) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "it claims %zu words at byte 0x%zx of the tasks, which end at 0x%zx", words,
                       at->offset, at->end);
    }
    at->end = ak_min(at->end, at->offset + 4 * (words == 0 ? longest : words));
    for (int index = 0; index < ak_hwx_header_words(task); index++) {
        AK_TRY(take(at, "its header", &task->header[index]));
    }
    while (words == 0 ? !has_reached_last_block(task) : at->offset < at->end) {
        AK_TRY(read_packet(at, task));
    }
    task->is_grouped = true;
    return ANEKIT_OK;
}

static anekit_status read_numbered_task(anekit_hwx *hwx, cursor *at, size_t words) {
    size_t number = hwx->task_count;
    return ak_with_context(read_task(hwx, at, words), "task %zu", number);
}

static anekit_status decode_list(anekit_hwx *hwx, const uint8_t *text, size_t size,
                                 size_t *out_end) {
    size_t words = hwx->first_task_words;
    for (size_t offset = 0;;) {
        cursor at = {text, offset, size};
        AK_TRY(read_numbered_task(hwx, &at, words));
        *out_end = at.offset;
        const ak_hwx_task *task = &hwx->tasks[hwx->task_count - 1];
        offset = ak_hwx_get(task, AK_HWX_TASK_NEXT);
        words = ak_hwx_get(task, AK_HWX_TASK_NEXT_WORDS) + 1;
        if (offset == 0) {
            return ANEKIT_OK;
        }
        if (offset < at.offset || offset >= size || offset % 4 != 0) {
            return ak_fail(ANEKIT_INVALID_DATA, "task %zu puts the next task at byte 0x%zx, %s",
                           hwx->task_count - 1, offset,
                           offset < at.offset ? "before its own end, so the list loops"
                                              : "which is no word of the tasks");
        }
    }
}

static anekit_status decode_stream(anekit_hwx *hwx, const uint8_t *text, size_t size,
                                   size_t *out_end) {
    ak_hwx_place length = ak_hwx_place_of(&ak_hwx_h16, AK_HWX_TASK_WORDS);
    for (size_t offset = 0; offset + 4 <= size;) {
        size_t words = ak_hwx_load32(text + offset) >> length.low & ((1U << length.bits) - 1);
        if (words != 0) {
            cursor at = {text, offset, size};
            AK_TRY(read_numbered_task(hwx, &at, words));
            *out_end = at.offset;
        }
        offset += words == 0 ? 16 : (size_t)ak_round_up(4 * (int64_t)words, 16);
    }
    return hwx->task_count > 0 ? ANEKIT_OK : ak_fail(ANEKIT_INVALID_DATA, "it holds no task");
}

anekit_status ak_hwx_decode_tasks(anekit_hwx *hwx, const uint8_t *text, size_t size,
                                  size_t *out_end) {
    return hwx->generation->is_linked ? decode_list(hwx, text, size, out_end)
                                      : decode_stream(hwx, text, size, out_end);
}
