/* The layout of the container: a 64-bit Mach-O file with a magic number of its own.
 * Members are little-endian, as is every machine that anekit runs on. */
#ifndef AK_HWX_CONTAINER_H
#define AK_HWX_CONTAINER_H

#include <stdint.h>

#include "anekit/type.h"

#define AK_HWX_MAGIC 0xbeeffaceU
#define AK_HWX_PAGE 0x4000
#define AK_HWX_OUTPUT_SUFFIX "@output"

enum {
    AK_HWX_SYMBOLS_COMMAND = 2,
    AK_HWX_STATE_COMMAND = 4,
    AK_HWX_OLD_NAME_COMMAND = 6,
    AK_HWX_IDENTIFICATION_COMMAND = 8,
    AK_HWX_SEGMENT_COMMAND = 0x19,
    AK_HWX_NAME_COMMAND = 0x40,
};

/* The flavours of a state command. */
enum {
    AK_HWX_H13_PROGRAM_STATE = 1,
    AK_HWX_TENSOR_STATE = 3,
    AK_HWX_PROGRAM_STATE = 4
};

typedef struct ak_hwx_file_header {
    uint32_t magic;
    uint32_t cpu_type;
    uint32_t cpu_subtype;
    uint32_t file_type;
    uint32_t command_count;
    uint32_t command_bytes;
    uint32_t flags;
    uint32_t reserved;
} ak_hwx_file_header;

typedef struct ak_hwx_command {
    uint32_t type;
    uint32_t size;
} ak_hwx_command;

typedef struct ak_hwx_segment_command {
    ak_hwx_command command;
    char name[16];
    uint64_t address;
    uint64_t size;
    uint64_t file_offset;
    uint64_t file_size;
    uint32_t protections[2];
    uint32_t section_count;
    uint32_t flags;
} ak_hwx_segment_command;

typedef struct ak_hwx_section_header {
    char name[16];
    char segment[16];
    uint64_t address;
    uint64_t size;
    uint32_t file_offset;
    uint32_t log2_alignment;
    uint32_t relocations_offset;
    uint32_t relocation_count;
    uint32_t flags;
    uint32_t reserved[3];
} ak_hwx_section_header;

/* Offsets of strings count from the start of their command. */
typedef struct ak_hwx_name_command {
    ak_hwx_command command;
    uint32_t name_offset;
    uint32_t reserved;
    uint64_t address; /* only 32 bits in the old command */
} ak_hwx_name_command;

typedef struct ak_hwx_state {
    ak_hwx_command command;
    uint32_t flavour;
    uint32_t words; /* from here to the strings */
} ak_hwx_state;

enum {
    AK_HWX_INPUT_DIRECTION = 1,
    AK_HWX_OUTPUT_DIRECTION = 2
};

typedef struct ak_hwx_tensor_state {
    ak_hwx_state state;
    uint32_t version;
    uint32_t direction;
    uint32_t procedure_offset;
    uint32_t reserved;
    uint32_t symbol_offset;
    uint32_t element_type;
    uint32_t dims[4];
    uint32_t depth;
    uint32_t unused[5];
    uint64_t strides[4];
    uint64_t size; /* of one batch element */
    uint32_t interleave;
    uint32_t name_offset;
    uint64_t used_size;
} ak_hwx_tensor_state;

typedef struct ak_hwx_program_state {
    ak_hwx_state state;
    uint64_t slots[128][2]; /* an address, and zero */
    uint64_t text_address;
    uint64_t reserved;
    uint32_t lead_in_words;
    uint32_t text_words;
    uint64_t reserved_too;
    uint64_t task_count;
    uint32_t masks[4];
    uint32_t procedure_offset;
    uint32_t unused[3];
    uint64_t scratch_bytes;
    uint64_t event_count;
    uint64_t revision;
    uint64_t entry_count;
} ak_hwx_program_state;

/* These follow the program state. */
typedef struct ak_hwx_program_entry {
    uint32_t tag;
    uint32_t size;
    uint64_t value;
} ak_hwx_program_entry;

typedef struct ak_hwx_h13_program_state {
    ak_hwx_state state;
    uint64_t slots[256];
    uint64_t text_address;
    uint32_t first_task_words; /* less one */
    uint32_t task_count;
    uint32_t unused[7];
    uint32_t procedure_offset;
    uint64_t reserved;
    uint64_t scratch_bytes;
    uint64_t event_count;
} ak_hwx_h13_program_state;

typedef struct ak_hwx_symbols_command {
    ak_hwx_command command;
    uint32_t symbols_offset;
    uint32_t symbol_count;
    uint32_t strings_offset;
    uint32_t strings_size;
} ak_hwx_symbols_command;

typedef struct ak_hwx_symbol {
    uint32_t name_offset;
    uint8_t type;
    uint8_t section;
    uint16_t description;
    uint64_t address;
} ak_hwx_symbol;

_Static_assert(sizeof(ak_hwx_segment_command) == 72, "as in the file");
_Static_assert(sizeof(ak_hwx_section_header) == 80, "as in the file");
_Static_assert(sizeof(ak_hwx_tensor_state) == 0x88, "as in the file");
_Static_assert(sizeof(ak_hwx_program_state) == 0x878, "as in the file");
_Static_assert(sizeof(ak_hwx_h13_program_state) == 0x858, "as in the file");

/* The number that a tensor state gives an element type, or 0 if there is none. */
static inline uint32_t ak_hwx_type_number(anekit_dtype dtype) {
    static const uint32_t numbers[ANEKIT_STRING + 1] = {
        [ANEKIT_INT8] = 2, [ANEKIT_UINT8] = 3, [ANEKIT_FP16] = 5, [ANEKIT_FP32] = 6};
    return numbers[dtype];
}

#endif
