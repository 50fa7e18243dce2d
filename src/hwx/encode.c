/* From tasks to the bytes of a task stream. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/memory.h"
#include "hwx/program.h"
#include "hwx/words.h"

/* A write, with what the grouping works out for it. */
typedef struct entry {
    ak_hwx_write write;
    uint64_t rank; /* its place in the stream */
    int block;
    int packets; /* the fewest that hold it and all later writes */
} entry;

/* Packets with a slot come last, in this order, and then the rest of them by address. */
static uint64_t rank_of_slot_write(uint32_t address) {
    static const ak_hwx_field_id order[] = {
        AK_HWX_TABLE_BASE, AK_HWX_WEIGHTS_BASE,    AK_HWX_SRC1_BASE,       AK_HWX_SRC2_BASE,
        AK_HWX_DST_BASE,   AK_HWX_SRC1_DMA_ENABLE, AK_HWX_SRC2_DMA_ENABLE, AK_HWX_DST_DMA_ENABLE,
    };
    size_t rank = 0;
    for (; rank < AK_COUNT_OF(order); rank++) {
        ak_hwx_place place = ak_hwx_place_of(&ak_hwx_h16, order[rank]);
        if (address == place.address || (place.bits == 64 && address == place.address + 4)) {
            break;
        }
    }
    return rank;
}

static entry make_entry(const ak_hwx_generation *generation, const ak_hwx_write *write) {
    int block = ak_hwx_block_of(generation, write->address);
    uint64_t group = block < 0 ? generation->block_count : block;
    if (write->slot != AK_HWX_NO_SLOT) {
        group = generation->block_count + 1 + rank_of_slot_write(write->address);
    }
    return (entry){
        {write->address, write->value, write->slot}, group << 32 | write->address, block};
}

static int compare_entries(const void *left, const void *right) {
    uint64_t a = ((const entry *)left)->rank;
    uint64_t b = ((const entry *)right)->rank;
    return (a > b) - (a < b);
}

static bool may_share_packet(const entry *first, const entry *other) {
    return first->rank >> 32 == other->rank >> 32 && first->block == other->block &&
           first->write.slot == other->write.slot;
}

/* A packet with a slot holds one value, or the two halves of an address. */
static int longest_run(const ak_hwx_generation *generation, const entry *first, size_t left) {
    int limit = AK_HWX_LONGEST_RUN;
    if (first->write.slot != AK_HWX_NO_SLOT) {
        uint32_t known =
            ak_hwx_word_facts_of(generation, AK_HWX_IN_REGISTER, first->write.address).known;
        limit = known == UINT32_MAX || known == 0 ? 2 : 1;
    }
    int length = 1;
    while (length < ak_min(limit, (int64_t)left) && may_share_packet(first, first + length) &&
           first[length].write.address == first->write.address + 4 * (uint32_t)length) {
        length++;
    }
    return length;
}

static int fullest_scatter(const ak_hwx_generation *generation, const entry *first, size_t left) {
    int length = 1;
    while (!generation->is_linked && first->write.slot == AK_HWX_NO_SLOT && (size_t)length < left &&
           may_share_packet(first, first + length) &&
           first[length].write.address <= first->write.address + 4 * AK_HWX_SCATTER_REACH) {
        length++;
    }
    return length;
}

/* Apple takes whichever leads to fewer packets. On a tie it takes a run, unless that is of one. */
static void choose_packets(const ak_hwx_generation *generation, entry *entries, size_t count) {
    for (size_t index = count; index-- > 0;) {
        entry *first = &entries[index];
        int run = longest_run(generation, first, count - index);
        int scatter = fullest_scatter(generation, first, count - index);
        int saved = first[run].packets - first[scatter].packets;
        first->write.is_scatter = scatter > run && (saved > 0 || (saved == 0 && run == 1));
        first->write.packet_length = first->write.is_scatter ? scatter : run;
        first->packets = 1 + first[first->write.packet_length].packets;
    }
}

anekit_status ak_hwx_group_writes(ak_hwx_task *task) {
    entry *entries = ak_alloc(task->write_count + 1, sizeof *entries);
    if (entries == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t count = 0;
    for (size_t index = 0; index < task->write_count; index++) {
        const ak_hwx_write *write = &task->writes[index];
        if (ak_hwx_find(task, write->address) == write) {
            entries[count++] = make_entry(task->generation, write);
        }
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    choose_packets(task->generation, entries, count);
    for (size_t index = 0, next_packet = 0; index < count; index++) {
        ak_hwx_write write = entries[index].write;
        if (index == next_packet) {
            next_packet += (size_t)write.packet_length;
        } else {
            write = (ak_hwx_write){write.address, write.value, write.slot};
        }
        task->writes[index] = write;
    }
    task->write_count = count;
    task->is_grouped = true;
    ak_free(entries);
    return ANEKIT_OK;
}

uint32_t ak_hwx_packet_header(const ak_hwx_generation *generation, const ak_hwx_write *first) {
    uint32_t count = (uint32_t)first->packet_length - 1;
    if (generation->is_linked) {
        return first->spare | first->address | count << AK_HWX_H13_COUNT_SHIFT;
    }
    uint32_t word = first->spare | first->address / 4;
    if (first->is_scatter) {
        for (uint32_t index = 1; index <= count; index++) {
            uint32_t distance = (first[index].address - first->address) / 4;
            word |= 1U << (AK_HWX_PACKET_COUNT_SHIFT + distance - 1);
        }
        return word | AK_HWX_PACKET_SCATTER;
    }
    if (first->slot != AK_HWX_NO_SLOT) {
        word |= AK_HWX_PACKET_HAS_SLOT | (uint32_t)first->slot << AK_HWX_PACKET_SLOT_SHIFT;
    }
    return word | count << AK_HWX_PACKET_COUNT_SHIFT;
}

size_t ak_hwx_task_words(const ak_hwx_task *task) {
    size_t words = (size_t)ak_hwx_header_words(task) + task->write_count;
    for (size_t index = 0; index < task->write_count; index++) {
        words += task->writes[index].packet_length != 0;
    }
    return words;
}

static void append_task(const ak_hwx_task *task, ak_text *text) {
    ak_text_append(text, task->header, 4 * (size_t)ak_hwx_header_words(task));
    for (size_t index = 0; index < task->write_count; index++) {
        const ak_hwx_write *write = &task->writes[index];
        if (write->packet_length != 0) {
            uint32_t header = ak_hwx_packet_header(task->generation, write);
            ak_text_append(text, &header, sizeof header);
        }
        ak_text_append(text, &write->value, sizeof write->value);
    }
}

/* Sets the lengths and links. A task stays where it was, unless its forerunner has grown. */
static anekit_status place_task(anekit_hwx *hwx, size_t index, size_t *end) {
    ak_hwx_task *task = &hwx->tasks[index];
    AK_TRY(task->status);
    if (!task->is_grouped) {
        AK_TRY(ak_hwx_group_writes(task));
    }
    size_t words = ak_hwx_task_words(task);
    bool is_linked = hwx->generation->is_linked;
    if (task->offset < *end) {
        task->offset = (size_t)ak_round_up((int64_t)*end, is_linked ? 0x100 : 16);
    }
    *end = task->offset + 4 * words;
    if (is_linked && index > 0) {
        ak_hwx_set(task - 1, AK_HWX_TASK_NEXT, task->offset);
        ak_hwx_set(task - 1, AK_HWX_TASK_NEXT_WORDS, words - 1);
        return task[-1].status;
    }
    if (!is_linked) {
        /* Every generation from H14 on keeps the length where H16G does. */
        ak_hwx_task framed = {.generation = &ak_hwx_h16, .header = {task->header[0]}};
        ak_hwx_set(&framed, AK_HWX_TASK_WORDS, words);
        task->header[0] = framed.header[0];
        return framed.status;
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_encode_tasks(anekit_hwx *hwx, ak_text *text) {
    static const uint32_t lead_in[4] = {1};
    static const uint32_t padding = 0;
    bool is_lone_task = hwx->is_bare && hwx->task_count > 0 && hwx->tasks[0].offset == 0;
    size_t start = text->size;
    if (!hwx->generation->is_linked && !is_lone_task) {
        ak_text_append(text, lead_in, sizeof lead_in);
    }
    size_t end = text->size - start;
    for (size_t index = 0; index < hwx->task_count; index++) {
        AK_TRY(ak_with_context(place_task(hwx, index, &end), "task %zu", index));
    }
    for (size_t index = 0; index < hwx->task_count; index++) {
        while (text->status == ANEKIT_OK && text->size - start < hwx->tasks[index].offset) {
            ak_text_append(text, &padding, sizeof padding);
        }
        append_task(&hwx->tasks[index], text);
    }
    return text->status;
}
