/* A task, spelled out field by field. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arguments.h"
#include "base/memory.h"
#include "hwx/program.h"

static void format_place(ak_hwx_place place, anekit_hwx_field *field) {
    if (place.space == AK_HWX_IN_PACKET) {
        snprintf(field->place, sizeof field->place, "0x%04" PRIx32 " packet", place.address);
    } else {
        snprintf(field->place, sizeof field->place,
                 place.space == AK_HWX_IN_HEADER ? "header%" PRIu32 "[%d:%d]"
                                                 : "0x%04" PRIx32 "[%d:%d]",
                 place.address, (uint8_t)place.low, (uint8_t)(place.low + place.bits - 1));
    }
}

static void format_value(const ak_hwx_task *task, ak_hwx_field_id id, anekit_hwx_field *field) {
    const char *choice = ak_hwx_choice_name(id, field->value);
    ak_hwx_form form = ak_hwx_field_get(id)->form;
    if (ak_hwx_place_of(task->generation, id).space == AK_HWX_IN_PACKET &&
        field->value == AK_HWX_NO_SLOT) {
        choice = "none";
    }
    if (choice != NULL) {
        snprintf(field->text, sizeof field->text, "%s", choice);
    } else if (form == AK_HWX_FORM_REAL) {
        snprintf(field->text, sizeof field->text, "%.6g", ak_hwx_get_real(task, id));
    } else if (form == AK_HWX_FORM_BITS || form == AK_HWX_FORM_BYTES) {
        snprintf(field->text, sizeof field->text, "0x%" PRIx64, field->value);
    } else {
        snprintf(field->text, sizeof field->text, "%" PRIu64, field->value);
    }
}

static anekit_hwx_field describe_field(const ak_hwx_task *task, ak_hwx_field_id id) {
    static const char *const roles[] = {
        [AK_HWX_ROLE_MODELLED] = "modelled",
        [AK_HWX_ROLE_STEERING] = "steering",
        [AK_HWX_ROLE_FRAMING] = "framing",
        [AK_HWX_ROLE_REFUSED] = "not modelled",
    };
    const ak_hwx_field *known = ak_hwx_field_get(id);
    const ak_hwx_task blank = {.generation = task->generation};
    anekit_hwx_field field = {
        .value = ak_hwx_get(task, id),
        .meaning = known->meaning,
        .role = roles[known->role],
        .is_written = ak_hwx_is_written(task, id),
    };
    field.is_default = known->form == AK_HWX_FORM_REAL
                           ? ak_hwx_get_real(task, id) == ak_hwx_get_real(&blank, id)
                           : field.value == known->fallback;
    snprintf(field.name, sizeof field.name, "%s", known->name);
    format_place(ak_hwx_place_of(task->generation, id), &field);
    format_value(task, id, &field);
    return field;
}

static void add_unknown_bits(const ak_hwx_task *task, ak_hwx_space space, uint32_t address,
                             uint32_t value, anekit_hwx_task *out) {
    uint32_t known = ak_hwx_word_facts_of(task->generation, space, address).known;
    bool is_stray = known == 0 && !task->generation->is_linked;
    if ((value & ~known) == 0 && !is_stray) {
        return;
    }
    anekit_hwx_field *field = &out->fields[out->field_count++];
    *field = (anekit_hwx_field){
        .value = value & ~known,
        .meaning =
            known == 0 ? "a word whose meaning is not known" : "bits whose meaning is not known",
        .role = "unknown",
        .is_written = true,
    };
    snprintf(field->place, sizeof field->place,
             space == AK_HWX_IN_HEADER ? "header%" PRIu32 : "0x%04" PRIx32, address);
    snprintf(field->name, sizeof field->name, AK_HWX_UNKNOWN_PREFIX "%.20s", field->place);
    snprintf(field->text, sizeof field->text, "0x%" PRIx64, field->value);
}

static void describe_fields(const ak_hwx_task *task, anekit_hwx_task *out) {
    for (ak_hwx_field_id id = 0; id < AK_HWX_FIELD_COUNT; id++) {
        if (ak_hwx_place_of(task->generation, id).space != AK_HWX_NOWHERE) {
            out->fields[out->field_count++] = describe_field(task, id);
        }
    }
    for (uint32_t word = 0; word < out->header_count; word++) {
        add_unknown_bits(task, AK_HWX_IN_HEADER, word, task->header[word], out);
    }
    for (size_t index = 0; index < task->write_count; index++) {
        const ak_hwx_write *write = &task->writes[index];
        if (ak_hwx_find(task, write->address) == write) {
            add_unknown_bits(task, AK_HWX_IN_REGISTER, write->address, write->value, out);
        }
    }
}

anekit_status anekit_hwx_get_task(const anekit_hwx *hwx, size_t index, anekit_hwx_task *out_task) {
    AK_REQUIRE(out_task);
    *out_task = (anekit_hwx_task){0};
    AK_REQUIRE(hwx);
    AK_TRY(ak_hwx_check_index(hwx, index));
    const ak_hwx_task *task = &hwx->tasks[index];
    size_t most_fields = AK_HWX_FIELD_COUNT + AK_HWX_MAX_HEADER_WORDS + task->write_count;
    *out_task = (anekit_hwx_task){
        .offset = task->offset,
        .size = 4 * ak_hwx_task_words(task),
        .summary = ak_hwx_summarize(task),
        .header_count = (size_t)ak_hwx_header_words(task),
        .registers = ak_alloc(task->write_count + 1, sizeof(anekit_hwx_register)),
        .register_count = task->write_count,
        .fields = ak_alloc(most_fields, sizeof(anekit_hwx_field)),
    };
    if (out_task->registers == NULL || out_task->fields == NULL) {
        anekit_hwx_task_free(out_task);
        return ANEKIT_OUT_OF_MEMORY;
    }
    memcpy(out_task->header, task->header, sizeof task->header);
    for (size_t at = 0; at < task->write_count; at++) {
        const ak_hwx_write *write = &task->writes[at];
        bool starts_packet = task->is_grouped && write->packet_length != 0;
        out_task->registers[at] = (anekit_hwx_register){
            write->address, write->value, write->slot == AK_HWX_NO_SLOT ? -1 : write->slot,
            starts_packet, starts_packet ? ak_hwx_packet_header(task->generation, write) : 0};
    }
    describe_fields(task, out_task);
    return ANEKIT_OK;
}

void anekit_hwx_task_free(anekit_hwx_task *task) {
    if (task == NULL) {
        return;
    }
    ak_free(task->registers);
    ak_free(task->fields);
    *task = (anekit_hwx_task){0};
}
