/* One task: a header, and the registers that it writes. Every other register has its default.
 *
 *     ak_hwx_task task = {.generation = &ak_hwx_h16};
 *     ak_hwx_set(&task, AK_HWX_IN_WIDTH, 64);
 *
 * A failed change sticks in `status`, with the message set, so one check at the end is enough. */
#ifndef AK_HWX_TASK_H
#define AK_HWX_TASK_H

#include "base/error.h"
#include "hwx/fields.h"

#define AK_HWX_MAX_HEADER_WORDS 11

typedef struct ak_hwx_write {
    uint32_t address;
    uint32_t value;
    int slot;          /* whose address the loader adds, or AK_HWX_NO_SLOT */
    int packet_length; /* of the packet that starts here, or 0 inside a packet */
    bool is_scatter;   /* that packet has a mask, and not a count */
    uint32_t spare;    /* the bits of its header that have no known meaning */
} ak_hwx_write;

typedef struct ak_hwx_task {
    const ak_hwx_generation *generation;
    uint32_t header[AK_HWX_MAX_HEADER_WORDS];
    ak_hwx_write *writes; /* the last write to an address counts */
    size_t write_count;
    size_t write_capacity;
    bool is_grouped; /* the writes are in stream order, and know their packets */
    size_t offset;   /* in the stream from which the task was decoded, or to which it was encoded */
    anekit_status status;
} ak_hwx_task;

void ak_hwx_task_free(ak_hwx_task *task);

int ak_hwx_header_words(const ak_hwx_task *task);

/* The value of a field: bytes for an address or a stride, the bits of a real number. */
uint64_t ak_hwx_get(const ak_hwx_task *task, ak_hwx_field_id id);
double ak_hwx_get_real(const ak_hwx_task *task, ak_hwx_field_id id);

/* True if the task holds the field, even at its default. */
bool ak_hwx_is_written(const ak_hwx_task *task, ak_hwx_field_id id);

bool ak_hwx_fits(const ak_hwx_generation *generation, ak_hwx_field_id id, uint64_t value);

/* Writes the field's register, whose other fields keep their values. A value that does not fit
 * fails with ANEKIT_LIMIT. Setting TASK_PRODUCER also sets TASK_HAS_PRODUCER. */
void ak_hwx_set(ak_hwx_task *task, ak_hwx_field_id id, uint64_t value);

/* The same, but does nothing if the field has that value already: Apple omits defaults. */
void ak_hwx_update(ak_hwx_task *task, ak_hwx_field_id id, uint64_t value);

/* The bits for a real field: 11 significant bits, ties to even, as Apple's compiler rounds. */
uint64_t ak_hwx_real_bits(const ak_hwx_generation *generation, ak_hwx_field_id id, double value);

/* Whole registers. ak_hwx_find gives null for one that is not written. */
ak_hwx_write *ak_hwx_find(const ak_hwx_task *task, uint32_t address);
uint32_t ak_hwx_get_register(const ak_hwx_task *task, uint32_t address);
void ak_hwx_set_register(ak_hwx_task *task, uint32_t address, uint32_t value);

/* Adds a write, even to an address that has one. */
void ak_hwx_append_write(ak_hwx_task *task, ak_hwx_write write);

#endif
