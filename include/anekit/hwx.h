/* HWX, the Neural Engine's own program format: read it, inspect it, edit it and emulate it.
 *
 *     anekit_hwx *hwx;
 *     anekit_hwx_load("model.hwx", NULL, &hwx);
 *     anekit_hwx_set_field(hwx, 0, "ne.activation", "relu");
 *     anekit_hwx_save(hwx, "patched.hwx");
 *     anekit_hwx_free(hwx);
 *
 * Pointers that these functions return last until the program is changed or freed. */
#ifndef ANEKIT_HWX_H
#define ANEKIT_HWX_H

#include "anekit/type.h"

typedef struct anekit_hwx anekit_hwx;

/* Reads a container, or a bare stream of tasks. `generation`, such as "h16g", says what a bare
 * stream is for; if it is null, the first generation whose framing fits is taken. */
ANEKIT_API anekit_status anekit_hwx_load(const char *path, const char *generation,
                                         anekit_hwx **out_hwx);
ANEKIT_API anekit_status anekit_hwx_parse(const void *data, size_t size, const char *generation,
                                          anekit_hwx **out_hwx);

/* Encodes the tasks from their fields. Everything else in a file that was read stays as it was,
 * unless its tasks have moved: then an H16G program gets a new container. */
ANEKIT_API anekit_status anekit_hwx_save(anekit_hwx *hwx, const char *path);
ANEKIT_API void anekit_hwx_free(anekit_hwx *hwx);

/* True for a file that starts as a container does, or whose name ends in ".hwx". */
ANEKIT_API bool anekit_hwx_is_program(const char *path);

/* ---- The container ---- */

typedef struct anekit_hwx_section {
    const char *segment;
    const char *name;
    uint64_t address;
    uint64_t size;
    uint64_t file_offset; /* 0 if the loader supplies the memory */
    uint32_t relocations;
} anekit_hwx_section;

/* Element (n, c, y, x) is at the sum of index times stride, in bytes. */
typedef struct anekit_hwx_tensor {
    const char *name;
    bool is_output;
    anekit_type type; /* of rank 4: N, C, H, W */
    int64_t strides[4];
    int64_t size;
    int slot;
} anekit_hwx_tensor;

typedef struct anekit_hwx_info {
    const char *generation; /* "h13", "h14", "h15", "h16g" or "h17" */
    const char *chips;
    bool has_container;
    bool has_named_fields; /* else its registers are shown raw, and it cannot be emulated */
    const char *procedure;
    const char *identification; /* the compiler's own words */
    size_t task_count;
    const anekit_hwx_section *sections;
    size_t section_count;
    const anekit_hwx_tensor *tensors; /* the inputs, then the outputs */
    size_t tensor_count;
} anekit_hwx_info;

ANEKIT_API anekit_hwx_info anekit_hwx_describe(const anekit_hwx *hwx);

/* Tasks address memory as a slot and an offset. */
#define ANEKIT_HWX_SLOTS 64

typedef enum anekit_hwx_slot_role {
    ANEKIT_HWX_EMPTY,
    ANEKIT_HWX_TASKS,
    ANEKIT_HWX_CONSTANTS,
    ANEKIT_HWX_WEIGHTS,
    ANEKIT_HWX_SCRATCH,
    ANEKIT_HWX_INPUT,
    ANEKIT_HWX_OUTPUT,
} anekit_hwx_slot_role;

typedef struct anekit_hwx_slot {
    anekit_hwx_slot_role role;
    const char *role_name;
    int64_t size;
    const void *data; /* null unless the file holds it */
} anekit_hwx_slot;

ANEKIT_API anekit_hwx_slot anekit_hwx_get_slot(const anekit_hwx *hwx, int slot);

/* ---- Tasks ---- */

typedef struct anekit_hwx_summary {
    char text[160];
} anekit_hwx_summary;

typedef struct anekit_hwx_register {
    uint32_t address; /* in bytes */
    uint32_t value;
    int slot; /* whose address the loader adds, or -1 */
    bool starts_packet;
    uint32_t packet; /* the header word of the packet that it starts */
} anekit_hwx_register;

/* Bits that have no name appear as a field called "unknown.0x4104" or "unknown.header8". */
typedef struct anekit_hwx_field {
    char name[32];
    char place[32]; /* such as "0x0028[6:11]" */
    uint64_t value;
    char text[32]; /* the value, as anekit_hwx_set_field takes it */
    const char *meaning;
    const char *role; /* "modelled", "steering", "framing", "not modelled" or "unknown" */
    bool is_written;  /* else the task leaves its register at the default */
    bool is_default;
} anekit_hwx_field;

typedef struct anekit_hwx_task {
    size_t offset; /* in the stream of tasks */
    size_t size;   /* in bytes */
    anekit_hwx_summary summary;
    uint32_t header[16];
    size_t header_count;
    anekit_hwx_register *registers; /* in the order of the stream */
    size_t register_count;
    anekit_hwx_field *fields;
    size_t field_count;
} anekit_hwx_task;

/* Describes a task. Release the result with anekit_hwx_task_free. */
ANEKIT_API anekit_status anekit_hwx_get_task(const anekit_hwx *hwx, size_t index,
                                             anekit_hwx_task *out_task);
ANEKIT_API void anekit_hwx_task_free(anekit_hwx_task *task);

/* `name` is a field's name, or the address of a whole register, such as "0x4904". `value` is a
 * decimal or 0x number, the name of a choice, or a real number for a scale or a bias. */
ANEKIT_API anekit_status anekit_hwx_set_field(anekit_hwx *hwx, size_t task, const char *name,
                                              const char *value);

/* An array that the task does not have is left without data. */
typedef struct anekit_hwx_weights {
    anekit_array weights; /* [output channels, input channels, height, width] */
    anekit_array biases;
    anekit_array scales;
} anekit_hwx_weights;

/* Undoes the packing for the cores. Fails with ANEKIT_NOT_FOUND if the file holds no weights for
 * the task. Release each array with anekit_array_free. */
ANEKIT_API anekit_status anekit_hwx_get_weights(const anekit_hwx *hwx, size_t task,
                                                anekit_hwx_weights *out_weights);

#endif
