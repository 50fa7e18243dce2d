/* Reads the container. Nothing in it is trusted. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "hwx/container.h"
#include "hwx/program.h"
#include "hwx/words.h"

#define LARGEST_SLOT ((uint64_t)1 << 40)

/* One load command. */
typedef struct span {
    const uint8_t *bytes;
    size_t size;
    size_t offset;
} span;

typedef struct named_address {
    const char *name;
    uint64_t address;
} named_address;

typedef struct reader {
    anekit_hwx *hwx;
    named_address names[AK_HWX_SLOTS];
    size_t name_count;
    span tensors[AK_HWX_SLOTS];
    size_t tensor_count;
    span descriptor;
    uint64_t slot_addresses[AK_HWX_SLOTS];
    uint64_t task_count;
    uint64_t scratch_bytes;
} reader;

static anekit_status copy_out(span from, size_t offset, void *target, size_t size) {
    if (offset > from.size || size > from.size - offset) {
        return ak_fail(ANEKIT_INVALID_DATA, "it needs %zu bytes and has only %zu", offset + size,
                       from.size);
    }
    memcpy(target, from.bytes + offset, size);
    return ANEKIT_OK;
}

static anekit_status copy_text(reader *in, const void *bytes, size_t room, const char **out_text) {
    *out_text = ak_arena_string(&in->hwx->arena, bytes, strnlen(bytes, room));
    return *out_text == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

static anekit_status read_string(reader *in, span from, size_t offset, const char **out_text) {
    if (offset >= from.size) {
        return ak_fail(ANEKIT_INVALID_DATA, "a name at +0x%zx lies outside its %zu bytes", offset,
                       from.size);
    }
    return copy_text(in, from.bytes + offset, from.size - offset, out_text);
}

static anekit_status read_section(reader *in, const ak_hwx_section_header *header) {
    anekit_hwx *hwx = in->hwx;
    anekit_hwx_section section = {
        NULL, NULL, header->address, header->size, header->file_offset, header->relocation_count};
    AK_TRY(copy_text(in, header->segment, sizeof header->segment, &section.segment));
    AK_TRY(copy_text(in, header->name, sizeof header->name, &section.name));
    if (section.size > LARGEST_SLOT) {
        return ak_fail(ANEKIT_INVALID_DATA, "section %s claims %" PRIu64 " bytes", section.name,
                       section.size);
    }
    if (section.file_offset != 0 && section.file_offset + section.size > hwx->image->size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "section %s,%s ends at byte %" PRIu64 " but the file has only %zu; it may "
                       "have been cut short",
                       section.segment, section.name, section.file_offset + section.size,
                       hwx->image->size);
    }
    AK_TRY(ak_arena_reserve(&hwx->arena, &hwx->sections, &hwx->section_capacity,
                            hwx->section_count + 1, sizeof section));
    hwx->sections[hwx->section_count++] = section;
    return ANEKIT_OK;
}

static anekit_status read_segment(reader *in, span command) {
    ak_hwx_segment_command segment;
    AK_TRY(copy_out(command, 0, &segment, sizeof segment));
    for (size_t index = 0; index < segment.section_count; index++) {
        ak_hwx_section_header header;
        AK_TRY(copy_out(command, sizeof segment + index * sizeof header, &header, sizeof header));
        AK_TRY(read_section(in, &header));
    }
    size_t file_size = in->hwx->image->size;
    if (segment.file_size > file_size || segment.file_offset > file_size - segment.file_size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "segment %.16s runs past the file's %zu bytes; it may have been cut short",
                       segment.name, file_size);
    }
    return ANEKIT_OK;
}

static anekit_status too_many_tensors(void) {
    return ak_fail(ANEKIT_INVALID_DATA, "there are more tensors than the %d slots", AK_HWX_SLOTS);
}

static anekit_status read_name(reader *in, span command) {
    ak_hwx_name_command name;
    AK_TRY(copy_out(command, 0, &name, sizeof name));
    if (in->name_count == AK_HWX_SLOTS) {
        return too_many_tensors();
    }
    named_address *entry = &in->names[in->name_count++];
    bool is_old = name.command.type == AK_HWX_OLD_NAME_COMMAND;
    entry->address = is_old ? (uint32_t)name.address : name.address;
    return read_string(in, command, name.name_offset, &entry->name);
}

static anekit_status read_h13_descriptor(reader *in, span command) {
    ak_hwx_h13_program_state state;
    AK_TRY(copy_out(command, 0, &state, sizeof state));
    memcpy(in->slot_addresses, state.slots, sizeof in->slot_addresses);
    in->task_count = state.task_count;
    in->hwx->first_task_words = (size_t)state.first_task_words + 1;
    return read_string(in, command, state.procedure_offset, &in->hwx->procedure);
}

static anekit_status read_descriptor(reader *in, span command) {
    ak_hwx_program_state state;
    AK_TRY(copy_out(command, 0, &state, sizeof state));
    for (int slot = 0; slot < AK_HWX_SLOTS; slot++) {
        in->slot_addresses[slot] = state.slots[slot][0];
    }
    in->task_count = (uint32_t)state.task_count;
    in->scratch_bytes = (uint32_t)state.scratch_bytes;
    return read_string(in, command, state.procedure_offset, &in->hwx->procedure);
}

static anekit_status read_state(reader *in, span command) {
    ak_hwx_state state;
    AK_TRY(copy_out(command, 0, &state, sizeof state));
    if (state.flavour == AK_HWX_TENSOR_STATE) {
        if (in->tensor_count == AK_HWX_SLOTS) {
            return too_many_tensors();
        }
        in->tensors[in->tensor_count++] = command;
        return ANEKIT_OK;
    }
    bool is_linked = in->hwx->generation->is_linked;
    if (state.flavour != (is_linked ? AK_HWX_H13_PROGRAM_STATE : AK_HWX_PROGRAM_STATE)) {
        return ANEKIT_OK;
    }
    if (in->descriptor.bytes != NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the file holds several procedures; anekit reads files "
                                           "of one, so compile each function on its own");
    }
    in->descriptor = command;
    in->hwx->descriptor_offset = command.offset;
    return is_linked ? read_h13_descriptor(in, command) : read_descriptor(in, command);
}

static anekit_status read_command(reader *in, uint32_t type, span command) {
    switch (type) {
    case AK_HWX_SEGMENT_COMMAND:
        return read_segment(in, command);
    case AK_HWX_NAME_COMMAND:
    case AK_HWX_OLD_NAME_COMMAND:
        return read_name(in, command);
    case AK_HWX_STATE_COMMAND:
        return read_state(in, command);
    case AK_HWX_IDENTIFICATION_COMMAND:
        return copy_text(in, command.bytes + sizeof(ak_hwx_command),
                         command.size - sizeof(ak_hwx_command), &in->hwx->identification);
    default:
        return ANEKIT_OK;
    }
}

static anekit_status in_command(anekit_status status, size_t offset) {
    return ak_with_context(status, "the command at byte 0x%zx", offset);
}

static anekit_status read_commands(reader *in, span file, const ak_hwx_file_header *header) {
    size_t offset = sizeof *header;
    size_t end = offset + header->command_bytes;
    if (end > file.size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the commands end at byte %zu but the file has only %zu; it may have been "
                       "cut short",
                       end, file.size);
    }
    for (uint32_t index = 0; index < header->command_count; index++) {
        ak_hwx_command command = {0};
        span rest = {file.bytes + offset, end - offset, offset};
        AK_TRY(in_command(copy_out(rest, 0, &command, sizeof command), offset));
        if (command.size < sizeof command || command.size > rest.size) {
            return in_command(ak_fail(ANEKIT_INVALID_DATA,
                                      "it claims %" PRIu32 " bytes of the %zu "
                                      "that are left",
                                      command.size, rest.size),
                              offset);
        }
        rest.size = command.size;
        AK_TRY(in_command(read_command(in, command.type, rest), offset));
        offset += command.size;
    }
    return ANEKIT_OK;
}

static size_t length_without_suffix(const char *name) {
    size_t length = strlen(name);
    size_t suffix = strlen(AK_HWX_OUTPUT_SUFFIX);
    bool has_suffix = length > suffix && strcmp(name + length - suffix, AK_HWX_OUTPUT_SUFFIX) == 0;
    return has_suffix ? length - suffix : length;
}

static const anekit_hwx_section *section_at(const anekit_hwx *hwx, uint64_t address) {
    for (size_t index = 0; index < hwx->section_count; index++) {
        if (address - hwx->sections[index].address < hwx->sections[index].size) {
            return &hwx->sections[index];
        }
    }
    return NULL;
}

/* Name commands lead from a name to an address, and the descriptor from there to a slot. */
static anekit_status find_slot(const reader *in, anekit_hwx_tensor *tensor) {
    size_t length = strlen(tensor->name);
    for (size_t index = 0; index < in->name_count; index++) {
        const named_address *entry = &in->names[index];
        const anekit_hwx_section *section = section_at(in->hwx, entry->address);
        if (length_without_suffix(entry->name) != length ||
            memcmp(entry->name, tensor->name, length) != 0 || section == NULL ||
            (strcmp(section->name, "__data") == 0) != tensor->is_output) {
            continue;
        }
        for (tensor->slot = 0; tensor->slot < AK_HWX_SLOTS; tensor->slot++) {
            if (in->slot_addresses[tensor->slot] == entry->address) {
                return ANEKIT_OK;
            }
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "no slot holds the tensor '%s'", tensor->name);
}

static anekit_status read_layout(const ak_hwx_tensor_state *state, anekit_hwx_tensor *tensor) {
    int dtype = 0;
    while (dtype < ANEKIT_STRING && ak_hwx_type_number(dtype) != state->element_type) {
        dtype++;
    }
    if (dtype == ANEKIT_STRING || state->element_type == 0 || state->depth > 1 ||
        state->interleave > 1) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "'%s' has element type %" PRIu32 ", depth %" PRIu32
                       " and interleave %" PRIu32
                       "; anekit reads fp16, fp32, int8 and uint8 with both at 1",
                       tensor->name, state->element_type, state->depth, state->interleave);
    }
    tensor->type = (anekit_type){.dtype = (anekit_dtype)dtype, .rank = 4};
    /* Each axis must step over all that the axes inside it cover. */
    uint64_t extent = (uint64_t)anekit_dtype_bits(tensor->type.dtype) / 8;
    for (int axis = 3; axis >= 0; axis--) {
        uint64_t steps = (uint64_t)state->dims[axis] - 1;
        uint64_t stride = state->strides[axis];
        if (state->dims[axis] == 0 || stride > LARGEST_SLOT ||
            (steps > 0 && (stride < extent || steps > LARGEST_SLOT / stride))) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "axis %d of '%s' cannot have %" PRIu32 " elements %" PRIu64
                           " bytes apart",
                           axis, tensor->name, state->dims[axis], stride);
        }
        extent += steps * stride;
        tensor->type.dims[axis] = state->dims[axis];
        tensor->strides[axis] = (int64_t)stride;
    }
    uint64_t size = (uint64_t)(tensor->type.dims[0] - 1) * state->strides[0] + state->size;
    if (state->size > LARGEST_SLOT || size < extent) {
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' covers %" PRIu64 " bytes but claims %" PRIu64,
                       tensor->name, extent, state->size);
    }
    tensor->size = (int64_t)size;
    return ANEKIT_OK;
}

static anekit_status read_tensor(reader *in, span command) {
    ak_hwx_tensor_state state;
    AK_TRY(copy_out(command, 0, &state, sizeof state));
    if (state.direction != AK_HWX_INPUT_DIRECTION && state.direction != AK_HWX_OUTPUT_DIRECTION) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "a tensor of kind %" PRIu32 " is neither an input nor "
                       "an output",
                       state.direction);
    }
    anekit_hwx_tensor tensor = {.is_output = state.direction == AK_HWX_OUTPUT_DIRECTION};
    const char *symbol = NULL;
    AK_TRY(read_string(in, command, state.symbol_offset, &symbol));
    AK_TRY(copy_text(in, symbol, length_without_suffix(symbol), &tensor.name));
    AK_TRY(read_layout(&state, &tensor));
    AK_TRY(find_slot(in, &tensor));
    const anekit_hwx_section *section = section_at(in->hwx, in->slot_addresses[tensor.slot]);
    if (section == NULL || state.size > (uint64_t)ak_round_up(section->size, AK_HWX_PAGE)) {
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' is larger than its section", tensor.name);
    }
    return ak_hwx_add_tensor(in->hwx, &tensor);
}

static anekit_hwx_slot_role role_of(const anekit_hwx_section *section) {
    if (section->file_offset == 0) {
        return strcmp(section->name, "__bss") == 0 ? ANEKIT_HWX_SCRATCH : ANEKIT_HWX_EMPTY;
    }
    if (strcmp(section->name, "__text") == 0) {
        return ANEKIT_HWX_TASKS;
    }
    return strcmp(section->segment, "__TEXT") == 0 ? ANEKIT_HWX_CONSTANTS : ANEKIT_HWX_WEIGHTS;
}

static void fill_other_slots(const reader *in) {
    anekit_hwx *hwx = in->hwx;
    for (int index = 0; index < AK_HWX_SLOTS; index++) {
        ak_hwx_slot *slot = &hwx->slots[index];
        uint64_t address = in->slot_addresses[index];
        const anekit_hwx_section *section = address == 0 ? NULL : section_at(hwx, address);
        if (slot->role != ANEKIT_HWX_EMPTY || section == NULL ||
            role_of(section) == ANEKIT_HWX_EMPTY) {
            continue;
        }
        uint64_t skipped = address - section->address;
        *slot = (ak_hwx_slot){role_of(section), (int64_t)(section->size - skipped)};
        if (section->file_offset != 0) {
            slot->data = (uint8_t *)hwx->image->data + section->file_offset + skipped;
        }
    }
    /* A descriptor may ask for scratch without giving it a section. */
    if (hwx->slots[AK_HWX_SCRATCH_SLOT].role == ANEKIT_HWX_EMPTY && in->scratch_bytes > 0) {
        hwx->slots[AK_HWX_SCRATCH_SLOT] =
            (ak_hwx_slot){ANEKIT_HWX_SCRATCH, (int64_t)in->scratch_bytes};
    }
}

static anekit_status read_tasks(const reader *in) {
    anekit_hwx *hwx = in->hwx;
    const ak_hwx_slot *text = &hwx->slots[AK_HWX_TEXT_SLOT];
    if (text->role != ANEKIT_HWX_TASKS) {
        return ak_fail(ANEKIT_INVALID_DATA, "slot 0 does not lead to a __text section");
    }
    hwx->text_offset = (size_t)(text->data - (uint8_t *)hwx->image->data);
    size_t end = 0;
    AK_TRY(ak_hwx_decode_tasks(hwx, text->data, (size_t)text->size, &end));
    if (hwx->task_count != in->task_count) {
        return ak_fail(ANEKIT_INVALID_DATA, "the program declares %" PRIu64 " tasks but holds %zu",
                       in->task_count, hwx->task_count);
    }
    return ANEKIT_OK;
}

static anekit_status find_generation(anekit_hwx *hwx, uint32_t subtype) {
    for (size_t index = 0; (hwx->generation = ak_hwx_generation_at(index)) != NULL; index++) {
        if (hwx->generation->subtype == subtype) {
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "byte 8 names generation %" PRIu32 "; anekit reads H13 to H17", subtype);
}

anekit_status ak_hwx_read_container(anekit_hwx *hwx) {
    reader in = {.hwx = hwx};
    span file = {hwx->image->data, hwx->image->size, 0};
    ak_hwx_file_header header = {0};
    AK_TRY(ak_with_context(copy_out(file, 0, &header, sizeof header), "the header is cut short"));
    AK_TRY(find_generation(hwx, header.cpu_subtype));
    AK_TRY(read_commands(&in, file, &header));
    if (in.descriptor.bytes == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "no command describes a program for %s",
                       hwx->generation->name);
    }
    for (size_t index = 0; index < in.tensor_count; index++) {
        AK_TRY(in_command(read_tensor(&in, in.tensors[index]), in.tensors[index].offset));
    }
    fill_other_slots(&in);
    return read_tasks(&in);
}
