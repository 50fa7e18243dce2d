/* An HWX program in memory: its tasks, and what each slot holds.
 *
 * To build one: ak_hwx_create, then fill slots and add tasks, then ak_hwx_write_container. */
#ifndef AK_HWX_PROGRAM_H
#define AK_HWX_PROGRAM_H

#include "anekit/hwx.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/text.h"
#include "hwx/task.h"

enum {
    AK_HWX_TEXT_SLOT = 0,
    AK_HWX_CONSTANTS_SLOT = 1,
    AK_HWX_SCRATCH_SLOT = 3,
    AK_HWX_DATA_SET_SLOT = 4,
};

/* Rows of a tensor, and each core's weights, start at multiples of this. */
#define AK_HWX_ALIGNMENT 64

/* Before "0x4104" or "header8", it names the bits of that word that have no field. */
#define AK_HWX_UNKNOWN_PREFIX "unknown."

typedef struct ak_hwx_slot {
    anekit_hwx_slot_role role;
    int64_t size;
    uint8_t *data; /* of tasks, constants and weights, in `image` or in an entry of `owned` */
} ak_hwx_slot;

struct anekit_hwx {
    ak_arena arena;
    const ak_hwx_generation *generation;
    const char *procedure;
    const char *identification;

    ak_hwx_task *tasks;
    size_t task_count;
    size_t task_capacity;

    ak_hwx_slot slots[AK_HWX_SLOTS];
    ak_bytes *owned[AK_HWX_SLOTS];
    anekit_hwx_tensor tensors[AK_HWX_SLOTS]; /* the inputs, then the outputs */
    size_t tensor_count;

    /* The rest describes the file that was read, if any. */
    ak_bytes *image;
    bool is_bare;             /* tasks alone, with no container */
    bool has_new_events;      /* a patch has changed the events that the descriptor counts */
    bool is_outgrown;         /* a patch has changed something that the container records */
    size_t text_offset;       /* of the tasks */
    size_t descriptor_offset; /* of the command that describes the program */
    size_t first_task_words;  /* on H13 */
    anekit_hwx_section *sections;
    size_t section_count;
    size_t section_capacity;
};

/* An empty program. Release it with anekit_hwx_free. */
anekit_status ak_hwx_create(const ak_hwx_generation *generation, anekit_hwx **out_hwx);

/* Adds a task with no writes. The pointer lasts until the next task is added. */
anekit_status ak_hwx_add_task(anekit_hwx *hwx, ak_hwx_task **out_task);

/* A tensor of dims N, C, H, W with Apple's strides: rows are padded to 64 bytes. */
anekit_hwx_tensor ak_hwx_padded_tensor(const char *name, bool is_output, anekit_dtype dtype,
                                       const int64_t dims[4], int slot);

/* Copies the tensor and its name, and gives it its slot. Inputs stay ahead of outputs. */
anekit_status ak_hwx_add_tensor(anekit_hwx *hwx, const anekit_hwx_tensor *tensor);

/* Fills a slot with `size` zero bytes, for the caller to write at slots[slot].data. The role is
 * ANEKIT_HWX_CONSTANTS, in slot 1, or ANEKIT_HWX_WEIGHTS, in the slot after the tensors.
 * For ANEKIT_HWX_SCRATCH, in slot 3, there is no data. */
anekit_status ak_hwx_fill_slot(anekit_hwx *hwx, int slot, anekit_hwx_slot_role role, int64_t size);

/* Appends the tasks as `__text` holds them, and records each task's offset. Tasks that were
 * decoded keep their packets until a register is added; all others are grouped as Apple does. */
anekit_status ak_hwx_encode_tasks(anekit_hwx *hwx, ak_text *text);

/* Orders the writes and chooses their packets, by the rule that Apple's compiler follows. */
anekit_status ak_hwx_group_writes(ak_hwx_task *task);

/* Both need a task whose writes are grouped. `first` starts a packet. */
size_t ak_hwx_task_words(const ak_hwx_task *task);
uint32_t ak_hwx_packet_header(const ak_hwx_generation *generation, const ak_hwx_write *first);

/* Adds the tasks of a stream, and gives the offset of the end of the last. On H13 the first task
 * has `first_task_words` words or, if that is 0, ends with its destination block. */
anekit_status ak_hwx_decode_tasks(anekit_hwx *hwx, const uint8_t *text, size_t size,
                                  size_t *out_end);

/* Fills the program from the container in `image`. */
anekit_status ak_hwx_read_container(anekit_hwx *hwx);

/* A new H16G container, laid out as those that are known to have loaded on an M4. Relocations,
 * symbols and the descriptor's totals follow from the tasks. */
anekit_status ak_hwx_write_container(anekit_hwx *hwx, ak_bytes **out_bytes);

/* The bytes that anekit_hwx_save would write. */
anekit_status ak_hwx_serialize(anekit_hwx *hwx, ak_bytes **out_bytes);

/* Fails unless the program has a task of that index. */
anekit_status ak_hwx_check_index(const anekit_hwx *hwx, size_t task);

anekit_hwx_summary ak_hwx_summarize(const ak_hwx_task *task);

/* Null if the slot holds no tensor. */
const anekit_hwx_tensor *ak_hwx_tensor_in(const anekit_hwx *hwx, int slot);

/* The descriptor's totals. */
uint32_t ak_hwx_event_count(const anekit_hwx *hwx);
uint32_t ak_hwx_longest_time(const anekit_hwx *hwx);

#endif
