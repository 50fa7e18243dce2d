/* Writes an H16G container. Its commands hold the offsets of what follows them, so they are
 * written twice: once to learn their length, and once with the offsets. */
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "hwx/container.h"
#include "hwx/program.h"

#define FIRST_ADDRESS 0x30000000
#define TENSOR_STRINGS_OFFSET 0xd38
#define WIDE_RELOCATION (7U << 24)
#define DEFINED_SYMBOL 0x0f

enum {
    READ = 1,
    WRITE = 2,
    EXECUTE = 4
};

/* Where the section of one slot lies. */
typedef struct placement {
    uint64_t address;
    uint64_t size;
    uint64_t file_offset;
    uint32_t section; /* counted from 1 */
} placement;

typedef struct writer {
    const anekit_hwx *hwx;
    ak_text text;
    ak_text commands;
    uint32_t command_count;
    ak_text symbols;
    ak_text strings;
    ak_text relocations;
    placement placements[AK_HWX_SLOTS];
    uint64_t next_address;
    uint64_t next_file_offset;
    uint32_t section_count;
    size_t symbols_offset;
    size_t relocations_offset;
} writer;

static uint64_t rounded(uint64_t size, int64_t multiple) {
    return (uint64_t)ak_round_up((int64_t)size, multiple);
}

static void append_zeros(ak_text *text, size_t count) {
    static const uint8_t zeros[256];
    for (size_t done = 0; done < count; done += sizeof zeros) {
        ak_text_append(text, zeros, (size_t)ak_min((int64_t)(count - done), sizeof zeros));
    }
}

static void append_string(ak_text *text, const char *string) {
    ak_text_append(text, string, strlen(string) + 1);
}

/* Pads the command that started at `start`, and fills in its size. */
static void end_command(writer *out, size_t start) {
    ak_text *commands = &out->commands;
    append_zeros(commands, rounded(commands->size, 8) - commands->size);
    if (commands->status == ANEKIT_OK) {
        uint32_t size = (uint32_t)(commands->size - start);
        memcpy(commands->data + start + offsetof(ak_hwx_command, size), &size, sizeof size);
    }
    out->command_count++;
}

typedef struct section_plan {
    int slot;
    ak_hwx_section_header header; /* with its name, size, alignment and flags */
} section_plan;

static void add_segment(writer *out, ak_hwx_segment_command segment, bool is_in_file,
                        section_plan *sections) {
    segment.command.type = AK_HWX_SEGMENT_COMMAND;
    segment.protections[1] = segment.protections[0];
    segment.address = out->next_address;
    segment.file_offset = is_in_file ? out->next_file_offset : 0;
    for (uint32_t index = 0; index < segment.section_count; index++) {
        ak_hwx_section_header *header = &sections[index].header;
        uint64_t offset = rounded(segment.size, AK_HWX_ALIGNMENT);
        memcpy(header->segment, segment.name, sizeof segment.name);
        header->address = segment.address + offset;
        header->file_offset = is_in_file ? (uint32_t)(segment.file_offset + offset) : 0;
        segment.size = offset + header->size;
        out->placements[sections[index].slot] =
            (placement){header->address, header->size, header->file_offset, ++out->section_count};
    }
    segment.size = rounded(ak_max((int64_t)segment.size, 1), AK_HWX_PAGE);
    segment.file_size = is_in_file ? segment.size : 0;
    out->next_address += segment.size;
    out->next_file_offset += segment.file_size;

    size_t start = out->commands.size;
    ak_text_append(&out->commands, &segment, sizeof segment);
    for (uint32_t index = 0; index < segment.section_count; index++) {
        ak_text_append(&out->commands, &sections[index].header, sizeof sections[index].header);
    }
    end_command(out, start);
}

/* A segment of one section, for each slot of a role from `first` to `last`. */
static void add_slot_segments(writer *out, anekit_hwx_slot_role first, anekit_hwx_slot_role last) {
    static const struct {
        ak_hwx_segment_command segment;
        ak_hwx_section_header section;
    } kinds[] = {
        [ANEKIT_HWX_WEIGHTS] = {{.protections = {READ}, .flags = 4},
                                {.log2_alignment = 6, .flags = 0x26}},
        [ANEKIT_HWX_SCRATCH] = {{.name = "__DATA", .protections = {READ | WRITE}, .flags = 4},
                                {.name = "__bss", .log2_alignment = 6, .flags = 0x25}},
        [ANEKIT_HWX_INPUT] = {{.name = "__FVMLIB", .protections = {READ}, .flags = 6},
                              {.name = "__const", .log2_alignment = 14, .flags = 0x21}},
        [ANEKIT_HWX_OUTPUT] = {{.name = "__FVMLIB", .protections = {WRITE}, .flags = 6},
                               {.name = "__data", .log2_alignment = 14, .flags = 0x23}},
    };
    uint8_t count = 0;
    for (int index = 0; index < AK_HWX_SLOTS; index++) {
        const ak_hwx_slot *slot = &out->hwx->slots[index];
        if (slot->role < first || slot->role > last) {
            continue;
        }
        ak_hwx_segment_command segment = kinds[slot->role].segment;
        section_plan section = {index, kinds[slot->role].section};
        segment.section_count = 1;
        section.header.size = (uint64_t)slot->size;
        if (slot->role == ANEKIT_HWX_WEIGHTS) {
            snprintf(segment.name, sizeof segment.name, "__KERN_%d", count);
            snprintf(section.header.name, sizeof section.header.name, "__kern_%d", count++);
        }
        add_segment(out, segment, slot->role == ANEKIT_HWX_WEIGHTS, &section);
    }
}

static void add_text_segment(writer *out) {
    uint32_t relocations = (uint32_t)(out->relocations.size / 8);
    int64_t constants = out->hwx->slots[AK_HWX_CONSTANTS_SLOT].size;
    section_plan sections[] = {
        {AK_HWX_TEXT_SLOT,
         {.name = "__text",
          .size = out->text.size,
          .log2_alignment = 14,
          .relocations_offset = relocations > 0 ? (uint32_t)out->relocations_offset : 0,
          .relocation_count = relocations,
          .flags = relocations > 0 ? 0x128 : 0x28}},
        {AK_HWX_CONSTANTS_SLOT,
         {.name = "__const",
          .size = constants > 0 ? (uint64_t)constants : AK_HWX_PAGE,
          .log2_alignment = 6,
          .flags = 0x26}},
    };
    ak_hwx_segment_command segment = {.name = "__TEXT",
                                      .protections = {READ | EXECUTE},
                                      .section_count = AK_COUNT_OF(sections),
                                      .flags = relocations > 0 ? 0 : 4};
    add_segment(out, segment, true, sections);
}

static void add_segments(writer *out) {
    out->next_address = 0;
    add_segment(out, (ak_hwx_segment_command){.name = "__PAGEZERO", .flags = 4}, false, NULL);
    out->next_address = FIRST_ADDRESS;
    add_slot_segments(out, ANEKIT_HWX_SCRATCH, ANEKIT_HWX_SCRATCH);
    add_slot_segments(out, ANEKIT_HWX_INPUT, ANEKIT_HWX_OUTPUT);
    add_text_segment(out);
    add_slot_segments(out, ANEKIT_HWX_WEIGHTS, ANEKIT_HWX_WEIGHTS);
}

static void add_names(writer *out) {
    for (int slot = 0; slot < AK_HWX_SLOTS; slot++) {
        const anekit_hwx_tensor *tensor = ak_hwx_tensor_in(out->hwx, slot);
        if (tensor != NULL) {
            size_t start = out->commands.size;
            ak_hwx_name_command name = {
                {AK_HWX_NAME_COMMAND}, sizeof name, .address = out->placements[slot].address};
            ak_text_append(&out->commands, &name, sizeof name);
            append_string(&out->commands, tensor->name);
            end_command(out, start);
        }
    }
}

static ak_hwx_state make_state(uint32_t flavour, size_t strings_offset) {
    uint32_t words = (uint32_t)(strings_offset - sizeof(ak_hwx_state)) / 4;
    return (ak_hwx_state){{AK_HWX_STATE_COMMAND}, flavour, words};
}

static void add_descriptor(writer *out) {
    const anekit_hwx *hwx = out->hwx;
    uint64_t scratch = (uint64_t)hwx->slots[AK_HWX_SCRATCH_SLOT].size;
    /* The first two come only with scratch. The meaning of the middle two is not known. */
    const ak_hwx_program_entry entries[] = {
        {2, 8, scratch}, {3, 8, 0x808020004}, {7, 8, 0x461c4000}, {9, 8, ak_hwx_longest_time(hwx)}};
    size_t skipped = scratch > 0 ? 0 : 2;
    size_t entries_size = sizeof entries - skipped * sizeof *entries;
    size_t strings_offset = sizeof(ak_hwx_program_state) + entries_size;
    ak_hwx_program_state state = {
        .state = make_state(AK_HWX_PROGRAM_STATE, strings_offset),
        .text_address = out->placements[AK_HWX_TEXT_SLOT].address,
        .lead_in_words = 4,
        .text_words = (uint32_t)(out->text.size / 4),
        .task_count = hwx->task_count,
        .masks = {UINT32_MAX, UINT32_MAX, 0, UINT16_MAX},
        .procedure_offset = (uint32_t)strings_offset,
        .scratch_bytes = scratch,
        .event_count = ak_hwx_event_count(hwx),
        .revision = 4,
        .entry_count = AK_COUNT_OF(entries) - skipped,
    };
    for (int slot = 0; slot < AK_HWX_SLOTS; slot++) {
        state.slots[slot][0] = out->placements[slot].address;
    }
    size_t start = out->commands.size;
    ak_text_append(&out->commands, &state, sizeof state);
    ak_text_append(&out->commands, entries + skipped, entries_size);
    append_string(&out->commands, hwx->procedure);
    end_command(out, start);
}

static void add_tensor_state(writer *out, const anekit_hwx_tensor *tensor) {
    const char *suffix = tensor->is_output ? AK_HWX_OUTPUT_SUFFIX : "";
    size_t symbol_offset = TENSOR_STRINGS_OFFSET + strlen(out->hwx->procedure) + 1;
    uint64_t size = (uint64_t)(tensor->size - (tensor->type.dims[0] - 1) * tensor->strides[0]);
    ak_hwx_tensor_state state = {
        .state = make_state(AK_HWX_TENSOR_STATE, TENSOR_STRINGS_OFFSET),
        .version = 3,
        .direction = tensor->is_output ? AK_HWX_OUTPUT_DIRECTION : AK_HWX_INPUT_DIRECTION,
        .procedure_offset = TENSOR_STRINGS_OFFSET,
        .symbol_offset = (uint32_t)symbol_offset,
        .element_type = ak_hwx_type_number(tensor->type.dtype),
        .depth = 1,
        .size = size,
        .interleave = 1,
        .name_offset = (uint32_t)(symbol_offset + strlen(tensor->name) + strlen(suffix) + 1),
        .used_size = size,
    };
    for (int axis = 0; axis < 4; axis++) {
        state.dims[axis] = (uint32_t)tensor->type.dims[axis];
        state.strides[axis] = (uint64_t)tensor->strides[axis];
    }
    size_t start = out->commands.size;
    ak_text_append(&out->commands, &state, sizeof state);
    append_zeros(&out->commands, TENSOR_STRINGS_OFFSET - sizeof state);
    append_string(&out->commands, out->hwx->procedure);
    ak_text_append(&out->commands, tensor->name, strlen(tensor->name));
    append_string(&out->commands, suffix);
    append_string(&out->commands, tensor->name);
    end_command(out, start);
}

static void add_symbol(writer *out, const char *name, int slot, uint64_t offset, bool is_first) {
    const placement *place = &out->placements[slot];
    ak_hwx_symbol symbol = {(uint32_t)out->strings.size, DEFINED_SYMBOL, (uint8_t)place->section,
                            is_first ? 2 : 0, place->address + offset};
    ak_text_append(&out->symbols, &symbol, sizeof symbol);
    append_string(&out->strings, name);
}

/* Each address of weights or of a table gets a relocation, and a symbol. */
static void link_task(writer *out, const ak_hwx_task *task) {
    size_t offset = task->offset + 4 * (size_t)ak_hwx_header_words(task);
    for (size_t index = 0; index < task->write_count; index++, offset += 4) {
        const ak_hwx_write *write = &task->writes[index];
        if (write->packet_length == 0) {
            continue;
        }
        offset += 4;
        if (write->slot == AK_HWX_NO_SLOT ||
            out->hwx->slots[write->slot].role != ANEKIT_HWX_WEIGHTS) {
            continue;
        }
        uint32_t relocation[] = {(uint32_t)offset,
                                 WIDE_RELOCATION | out->placements[write->slot].section};
        size_t number = out->relocations.size / sizeof relocation;
        char name[48];
        snprintf(name, sizeof name, "__kern_0_tile_%zu", number);
        add_symbol(out, name, write->slot, write->value, number == 0);
        ak_text_append(&out->relocations, relocation, sizeof relocation);
    }
}

static void add_symbols(writer *out) {
    out->symbols.size = 0;
    out->strings.size = 0;
    out->relocations.size = 0;
    append_string(&out->strings, "");
    for (int slot = 0; slot < AK_HWX_SLOTS; slot++) {
        const anekit_hwx_tensor *tensor = ak_hwx_tensor_in(out->hwx, slot);
        if (tensor != NULL) {
            add_symbol(out, tensor->name, slot, 0, false);
        }
    }
    for (size_t index = 0; index < out->hwx->task_count; index++) {
        link_task(out, &out->hwx->tasks[index]);
    }
    ak_hwx_symbols_command command = {
        {AK_HWX_SYMBOLS_COMMAND},
        (uint32_t)out->symbols_offset,
        (uint32_t)(out->symbols.size / sizeof(ak_hwx_symbol)),
        (uint32_t)(out->symbols_offset + out->symbols.size),
        (uint32_t)out->strings.size,
    };
    size_t start = out->commands.size;
    ak_text_append(&out->commands, &command, sizeof command);
    end_command(out, start);
}

static anekit_status add_commands(writer *out) {
    out->commands.size = 0;
    out->command_count = 0;
    out->section_count = 0;
    add_segments(out);
    add_names(out);
    add_descriptor(out);
    for (size_t index = 0; index < out->hwx->tensor_count; index++) {
        add_tensor_state(out, &out->hwx->tensors[index]);
    }
    size_t start = out->commands.size;
    ak_hwx_command identification = {AK_HWX_IDENTIFICATION_COMMAND};
    ak_text_append(&out->commands, &identification, sizeof identification);
    append_string(&out->commands, out->hwx->identification);
    end_command(out, start);
    add_symbols(out);
    AK_TRY(out->commands.status);
    AK_TRY(out->symbols.status);
    AK_TRY(out->strings.status);
    return out->relocations.status;
}

static void put(uint8_t *file, uint64_t offset, const void *data, size_t size) {
    if (size > 0) {
        memcpy(file + offset, data, size);
    }
}

static void assemble(const writer *out, uint8_t *file) {
    ak_hwx_file_header header = {
        .magic = AK_HWX_MAGIC,
        .cpu_type = 0x80,
        .cpu_subtype = out->hwx->generation->subtype,
        .file_type = 2,
        .command_count = out->command_count,
        .command_bytes = (uint32_t)out->commands.size,
        .flags = 0x200000,
    };
    memset(file, 0, out->next_file_offset);
    put(file, 0, &header, sizeof header);
    put(file, sizeof header, out->commands.data, out->commands.size);
    put(file, out->symbols_offset, out->symbols.data, out->symbols.size);
    put(file, out->symbols_offset + out->symbols.size, out->strings.data, out->strings.size);
    put(file, out->relocations_offset, out->relocations.data, out->relocations.size);
    put(file, out->placements[AK_HWX_TEXT_SLOT].file_offset, out->text.data, out->text.size);
    for (int index = AK_HWX_TEXT_SLOT + 1; index < AK_HWX_SLOTS; index++) {
        const ak_hwx_slot *slot = &out->hwx->slots[index];
        if (slot->data != NULL && out->placements[index].file_offset != 0) {
            put(file, out->placements[index].file_offset, slot->data, (size_t)slot->size);
        }
    }
}

static anekit_status write_file(writer *out, ak_bytes **out_bytes) {
    AK_TRY(add_commands(out));
    out->symbols_offset = sizeof(ak_hwx_file_header) + out->commands.size;
    out->relocations_offset =
        rounded(out->symbols_offset + out->symbols.size + out->strings.size, 8);
    size_t end = out->relocations_offset + out->relocations.size;
    out->next_file_offset =
        rounded(ak_max((int64_t)end, (int64_t)out->hwx->text_offset), AK_HWX_PAGE);
    AK_TRY(add_commands(out));
    if (out->next_file_offset > UINT32_MAX) {
        return ak_fail(ANEKIT_LIMIT, "an HWX file holds at most 4 GiB; split the model");
    }
    AK_TRY(ak_bytes_create(out->next_file_offset, out_bytes));
    assemble(out, (*out_bytes)->data);
    return ANEKIT_OK;
}

anekit_status ak_hwx_write_container(anekit_hwx *hwx, ak_bytes **out_bytes) {
    *out_bytes = NULL;
    if (hwx->generation != &ak_hwx_h16) {
        return ak_fail(ANEKIT_UNSUPPORTED, "anekit writes new containers only for h16g, not %s",
                       hwx->generation->name);
    }
    writer out = {.hwx = hwx};
    anekit_status status = ak_hwx_encode_tasks(hwx, &out.text);
    if (status == ANEKIT_OK) {
        status = write_file(&out, out_bytes);
    }
    ak_text_free(&out.text);
    ak_text_free(&out.commands);
    ak_text_free(&out.symbols);
    ak_text_free(&out.strings);
    ak_text_free(&out.relocations);
    return status;
}
