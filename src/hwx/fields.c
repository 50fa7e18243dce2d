#include "hwx/fields.h"

#include "base/checked.h"

#define BLOCK_BYTES 0x400

static const ak_hwx_choice task_types[] = {
    {AK_HWX_TASK_NE, "ne"},         {AK_HWX_TASK_UNARY, "unary"},
    {AK_HWX_TASK_BINARY, "binary"}, {AK_HWX_TASK_GAIN_OFFSET, "gain_offset"},
    {AK_HWX_TASK_REDUCE, "reduce"}, {0},
};
static const ak_hwx_choice element_types[] = {
    {AK_HWX_UINT8, "uint8"}, {AK_HWX_INT8, "int8"}, {AK_HWX_FP16, "fp16"}, {0}};
static const ak_hwx_choice operand_kinds[] = {
    {AK_HWX_IN_L2, "l2"},
    {AK_HWX_BY_DMA_KEPT, "dma_kept"},
    {AK_HWX_BY_DMA, "dma"},
    {AK_HWX_STREAMED, "streamed"},
    {0},
};
static const ak_hwx_choice memory_formats[] = {
    {AK_HWX_FORMAT_UINT8, "uint8"}, {AK_HWX_FORMAT_INT8, "int8"},
    {AK_HWX_FORMAT_FP16, "fp16"},   {AK_HWX_FORMAT_SECOND_FP16, "second_fp16"},
    {AK_HWX_FORMAT_FP32, "fp32"},   {0},
};
static const ak_hwx_choice reductions[] = {
    {AK_HWX_REDUCE_SUM, "sum"}, {AK_HWX_REDUCE_MAX, "max"}, {AK_HWX_REDUCE_MIN, "min"}, {0}};
static const ak_hwx_choice operations[] = {
    {AK_HWX_PE_ADD, "add"},
    {AK_HWX_PE_MULTIPLY, "multiply"},
    {AK_HWX_PE_MAX, "max"},
    {AK_HWX_PE_MIN, "min"},
    {0},
};
static const ak_hwx_choice conditions[] = {
    {AK_HWX_CONDITION_NONE, "none"}, {AK_HWX_CONDITION_ABS, "abs"}, {0}};
static const ak_hwx_choice finishes[] = {
    {AK_HWX_FINISH_NONE, "none"}, {AK_HWX_FINISH_RECIPROCAL, "reciprocal"}, {0}};
static const ak_hwx_choice second_operands[] = {
    {AK_HWX_SECOND_NONE, "none"},
    {AK_HWX_SECOND_SOURCE, "src2"},
    {AK_HWX_SECOND_NEGATED, "negated_src2"},
    {0},
};
static const ak_hwx_choice ne_modes[] = {
    {AK_HWX_MODE_CONVOLVE, "convolve"}, {AK_HWX_MODE_MAX, "max"}, {AK_HWX_MODE_PASS, "pass"}, {0}};
static const ak_hwx_choice activations[] = {
    {AK_HWX_ACTIVATION_NONE, "none"},
    {AK_HWX_ACTIVATION_RELU, "relu"},
    {AK_HWX_ACTIVATION_TABLE, "table"},
    {0},
};

/* A place stays in parentheses until FIELD, so that it can pass through the table's macros. */
#define AT(address, low, bits) (AK_HWX_IN_REGISTER, address, low, bits)
#define WORD(index, low, bits) (AK_HWX_IN_HEADER, index, low, bits)
#define SLOT(address) (AK_HWX_IN_PACKET, address, 0, 6)
#define ABSENT (AK_HWX_NOWHERE, 0, 0, 0)
#define PLACE(...)                                                                                 \
    { __VA_ARGS__ }
#define PLACE_OF(place) PLACE place
#define NUMBER AK_HWX_FORM_NUMBER, NULL
#define BITS AK_HWX_FORM_BITS, NULL
#define BYTES AK_HWX_FORM_BYTES, NULL
#define REAL AK_HWX_FORM_REAL, NULL
#define ONE_OF(choices) AK_HWX_FORM_CHOICE, choices

#define FIELD(id, name, form, role, fallback, h16, h13, meaning)                                   \
    {name, form, AK_HWX_ROLE_##role, fallback, {PLACE_OF(h16), PLACE_OF(h13)}, meaning},

static const ak_hwx_field fields[] = {
#include "hwx/fields.def"
};

static const uint32_t h13_blocks[] = {0x1f800, 0, 0x13800, 0x4800, 0x8800, 0xc800, 0x17800};
static const uint32_t h14_blocks[] = {0x1900, 0, 0x1100, 0x500, 0x900, 0xd00, 0x1500};
static const uint32_t h16_blocks[] = {0x5500, 0, 0x4d00, 0x4100, 0x4500, 0x4900, 0x5100, 0x5900};

#define BLOCKS(list) list, AK_COUNT_OF(list)

const ak_hwx_generation ak_hwx_h13 = {"h13", "A14, M1", 4, 10, 1, true, 4, BLOCKS(h13_blocks)};
const ak_hwx_generation ak_hwx_h16 = {"h16g", "A17 Pro, M4", 7, 9, 0, false, 6, BLOCKS(h16_blocks)};
static const ak_hwx_generation h14 = {"h14", "A15, M2", 5, 8, -1, false, 4, BLOCKS(h14_blocks)};
static const ak_hwx_generation h15 = {"h15", "A16, M3", 6, 8, -1, false, 6, BLOCKS(h16_blocks)};
static const ak_hwx_generation h17 = {"h17", "A18 Pro, M5", 9, 9, -1, false, 6, BLOCKS(h16_blocks)};

const ak_hwx_generation *ak_hwx_generation_at(size_t index) {
    /* A bare stream is tried against these in turn. */
    static const ak_hwx_generation *const all[] = {&ak_hwx_h16, &ak_hwx_h13, &h14, &h15, &h17};
    return index < AK_COUNT_OF(all) ? all[index] : NULL;
}

const ak_hwx_field *ak_hwx_field_get(ak_hwx_field_id id) {
    return &fields[id];
}

ak_hwx_place ak_hwx_place_of(const ak_hwx_generation *generation, ak_hwx_field_id id) {
    return generation->column < 0 ? (ak_hwx_place){0} : fields[id].places[generation->column];
}

const char *ak_hwx_choice_name(ak_hwx_field_id id, uint64_t value) {
    for (const ak_hwx_choice *choice = fields[id].choices; choice && choice->name; choice++) {
        if (choice->value == value) {
            return choice->name;
        }
    }
    return NULL;
}

ak_hwx_word_facts ak_hwx_word_facts_of(const ak_hwx_generation *generation, ak_hwx_space space,
                                       uint32_t address) {
    ak_hwx_word_facts facts = {0};
    for (size_t id = 0; generation->column >= 0 && id < AK_HWX_FIELD_COUNT; id++) {
        const ak_hwx_place *place = &fields[id].places[generation->column];
        if (place->space != space) {
            continue;
        }
        if (place->bits == 64 && address - place->address <= 4) {
            facts.known = UINT32_MAX;
        } else if (place->address == address) {
            uint32_t mask = UINT32_MAX >> (32 - place->bits) << place->low;
            facts.known |= mask;
            facts.fallback |= (fields[id].fallback << place->low) & mask;
        }
    }
    return facts;
}

int ak_hwx_block_of(const ak_hwx_generation *generation, uint32_t address) {
    for (int block = 0; block < generation->block_count; block++) {
        if (address - generation->blocks[block] < BLOCK_BYTES) {
            return block;
        }
    }
    return -1;
}
