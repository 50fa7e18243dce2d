/* The generations of the Neural Engine, and the named fields of their tasks. */
#ifndef AK_HWX_FIELDS_H
#define AK_HWX_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AK_HWX_CORES 16
#define AK_HWX_SLOTS 64
#define AK_HWX_NO_SLOT AK_HWX_SLOTS
#define AK_HWX_L2_BYTES (2 << 20)
#define AK_HWX_TABLE_BYTES 128

typedef enum ak_hwx_field_id {
#define FIELD(id, ...) AK_HWX_##id,
#include "hwx/fields.def"
#undef FIELD
    AK_HWX_FIELD_COUNT,
} ak_hwx_field_id;

typedef enum ak_hwx_operand_id {
    AK_HWX_SRC1,
    AK_HWX_SRC2,
    AK_HWX_DST,
    AK_HWX_OPERANDS,
} ak_hwx_operand_id;

/* The field of an operand that matches a field of source 1, from SRC1_TYPE to SRC1_INTERLEAVE. */
static inline ak_hwx_field_id ak_hwx_operand_field(ak_hwx_operand_id operand, ak_hwx_field_id id) {
    return (ak_hwx_field_id)(id + operand * (AK_HWX_SRC2_TYPE - AK_HWX_SRC1_TYPE));
}

/* The field of a core that matches a field of core 0. */
static inline ak_hwx_field_id ak_hwx_core_field(int core, ak_hwx_field_id id) {
    return (ak_hwx_field_id)(id + core * (AK_HWX_CORE1_ENABLE - AK_HWX_CORE0_ENABLE));
}

/* The values of the fields that choose among alternatives. */

typedef enum ak_hwx_task_type {
    AK_HWX_TASK_NE = 0,
    AK_HWX_TASK_UNARY = 2,
    AK_HWX_TASK_BINARY = 3,
    AK_HWX_TASK_GAIN_OFFSET = 4, /* source 2 has two rows: an offset and a gain for each channel */
    AK_HWX_TASK_REDUCE = 5,
} ak_hwx_task_type;

typedef enum ak_hwx_element {
    AK_HWX_UINT8 = 0,
    AK_HWX_INT8 = 1,
    AK_HWX_FP16 = 2,
} ak_hwx_element;

typedef enum ak_hwx_kind {
    AK_HWX_IN_L2 = 0,
    AK_HWX_BY_DMA_KEPT = 1, /* in a slot, and afterwards in L2 as well */
    AK_HWX_BY_DMA = 2,
    AK_HWX_STREAMED = 3, /* from one task's result to the next task's source */
} ak_hwx_kind;

typedef enum ak_hwx_memory_format {
    AK_HWX_FORMAT_UINT8 = 0x0000,
    AK_HWX_FORMAT_INT8 = 0x1000,
    AK_HWX_FORMAT_SECOND_FP16 = 0x2030, /* source 2 on H13, which shares bit 0 with source 1 */
    AK_HWX_FORMAT_FP16 = 0x2031,
    AK_HWX_FORMAT_FP32 = 0x3103,
} ak_hwx_memory_format;

enum {
    AK_HWX_ALONG_WIDTH = 1,
    AK_HWX_ALONG_HEIGHT = 2,
    AK_HWX_ALONG_CHANNELS = 8
};
enum {
    AK_HWX_REDUCE_SUM = 0,
    AK_HWX_REDUCE_MAX = 2,
    AK_HWX_REDUCE_MIN = 3
};
enum {
    AK_HWX_PE_ADD,
    AK_HWX_PE_MULTIPLY,
    AK_HWX_PE_MAX,
    AK_HWX_PE_MIN
};
enum {
    AK_HWX_CONDITION_NONE,
    AK_HWX_CONDITION_ABS
};
enum {
    AK_HWX_FINISH_NONE,
    AK_HWX_FINISH_RECIPROCAL
};
enum {
    AK_HWX_SECOND_NONE = 0,
    AK_HWX_SECOND_SOURCE = 2,
    AK_HWX_SECOND_NEGATED = 3
};
enum {
    AK_HWX_MODE_CONVOLVE = 0,
    AK_HWX_MODE_MAX = 3,
    AK_HWX_MODE_PASS = 4
};
enum {
    AK_HWX_ACTIVATION_NONE,
    AK_HWX_ACTIVATION_RELU,
    AK_HWX_ACTIVATION_TABLE
};

typedef enum ak_hwx_form {
    AK_HWX_FORM_NUMBER,
    AK_HWX_FORM_BITS,
    AK_HWX_FORM_BYTES, /* the value is not shifted, so the bits below the field must be zero */
    AK_HWX_FORM_REAL,  /* fp16 or fp32, by the size of the place */
    AK_HWX_FORM_CHOICE,
} ak_hwx_form;

typedef enum ak_hwx_role {
    AK_HWX_ROLE_MODELLED,
    AK_HWX_ROLE_STEERING, /* results do not depend on it, but the hardware may need it right */
    AK_HWX_ROLE_FRAMING,  /* the encoder sets it */
    AK_HWX_ROLE_REFUSED,  /* the emulator takes only the default */
} ak_hwx_role;

typedef enum ak_hwx_space {
    AK_HWX_NOWHERE,
    AK_HWX_IN_REGISTER,
    AK_HWX_IN_HEADER,
    AK_HWX_IN_PACKET,
} ak_hwx_space;

typedef struct ak_hwx_place {
    ak_hwx_space space;
    uint32_t address; /* in bytes; in the header, the index of a word */
    int low;
    int bits; /* 64 spans two registers */
} ak_hwx_place;

typedef struct ak_hwx_choice {
    uint32_t value;
    const char *name; /* null ends a list */
} ak_hwx_choice;

typedef struct ak_hwx_field {
    const char *name;
    ak_hwx_form form;
    const ak_hwx_choice *choices;
    ak_hwx_role role;
    uint32_t fallback; /* the value when the register is not written, or the field is absent */
    ak_hwx_place places[2];
    const char *meaning;
} ak_hwx_field;

typedef struct ak_hwx_generation {
    const char *name;
    const char *chips;
    uint32_t subtype;
    int header_words; /* without the optional last one */
    int column;       /* of ak_hwx_field.places, or -1 if the fields are not known */
    bool is_linked;   /* H13's framing: a list of tasks, whose packets are plain runs */
    int first_tensor_slot;
    const uint32_t *blocks; /* base addresses, in the order in which Apple writes them */
    int block_count;
} ak_hwx_generation;

extern const ak_hwx_generation ak_hwx_h13;
extern const ak_hwx_generation ak_hwx_h16;

/* Null past the last. */
const ak_hwx_generation *ak_hwx_generation_at(size_t index);

const ak_hwx_field *ak_hwx_field_get(ak_hwx_field_id id);
ak_hwx_place ak_hwx_place_of(const ak_hwx_generation *generation, ak_hwx_field_id id);

/* Null for a value that is not modelled. */
const char *ak_hwx_choice_name(ak_hwx_field_id id, uint64_t value);

/* What the table says of one register or header word. */
typedef struct ak_hwx_word_facts {
    uint32_t known; /* the bits that belong to a field */
    uint32_t fallback;
} ak_hwx_word_facts;

ak_hwx_word_facts ak_hwx_word_facts_of(const ak_hwx_generation *generation, ak_hwx_space space,
                                       uint32_t address);

/* The position in `blocks` of the block that holds an address, or -1. */
int ak_hwx_block_of(const ak_hwx_generation *generation, uint32_t address);

#endif
