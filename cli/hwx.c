#include "hwx.h"

#include <inttypes.h>

const cli_option cli_generation_option = {"generation", CLI_TEXT, "NAME",
                                          "of a bare task stream: h13, h14, h15, h16g or h17"};
const cli_option cli_task_option = {"task", CLI_INTEGER, "N", "only this task, counting from 0",
                                    .high = UINT16_MAX};

cli_exit cli_hwx_open(const cli_args *args, int operand, anekit_hwx **out_hwx) {
    const char *generation = cli_text(args, &cli_generation_option);
    return cli_check(anekit_hwx_load(args->operands[operand], generation, out_hwx));
}

static json_t *json_sections(const anekit_hwx_info *info) {
    json_t *sections = json_array();
    for (size_t i = 0; i < info->section_count; i++) {
        const anekit_hwx_section *section = &info->sections[i];
        json_array_append_new(
            sections,
            json_pack("{so so sI sI sI sI}", "segment", cli_json_text(section->segment), "name",
                      cli_json_text(section->name), "address", (json_int_t)section->address, "size",
                      (json_int_t)section->size, "file_offset", (json_int_t)section->file_offset,
                      "relocations", (json_int_t)section->relocations));
    }
    return sections;
}

static json_t *json_tensors(const anekit_hwx_info *info) {
    json_t *tensors = json_array();
    for (size_t i = 0; i < info->tensor_count; i++) {
        const anekit_hwx_tensor *tensor = &info->tensors[i];
        const int64_t *strides = tensor->strides;
        json_t *entry = cli_json_port(&(anekit_port){tensor->name, tensor->type});
        json_object_update_new(entry,
                               json_pack("{ss s[IIII] sI si}", "direction",
                                         tensor->is_output ? "output" : "input", "strides",
                                         (json_int_t)strides[0], (json_int_t)strides[1],
                                         (json_int_t)strides[2], (json_int_t)strides[3], "size",
                                         (json_int_t)tensor->size, "slot", tensor->slot));
        json_array_append_new(tensors, entry);
    }
    return tensors;
}

static json_t *json_slots(const anekit_hwx *hwx) {
    json_t *slots = json_array();
    for (int index = 0; index < ANEKIT_HWX_SLOTS; index++) {
        anekit_hwx_slot slot = anekit_hwx_get_slot(hwx, index);
        if (slot.role != ANEKIT_HWX_EMPTY) {
            json_array_append_new(slots, json_pack("{si ss sI}", "slot", index, "role",
                                                   slot.role_name, "size", (json_int_t)slot.size));
        }
    }
    return slots;
}

json_t *cli_hwx_json(const anekit_hwx *hwx) {
    anekit_hwx_info info = anekit_hwx_describe(hwx);
    return json_pack("{ss ss sb so so so so so sI}", "generation", info.generation, "chips",
                     info.chips, "has_container", info.has_container, "procedure",
                     cli_json_text(info.procedure), "identification",
                     cli_json_text(info.identification), "sections", json_sections(&info),
                     "tensors", json_tensors(&info), "slots", json_slots(hwx), "task_count",
                     (json_int_t)info.task_count);
}

static json_t *json_words(const uint16_t *words, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(list, json_integer(words[i]));
    }
    return list;
}

static json_t *json_registers(const anekit_hwx_task *task) {
    json_t *registers = json_array();
    for (size_t i = 0; i < task->register_count; i++) {
        const anekit_hwx_register *write = &task->registers[i];
        json_array_append_new(
            registers, json_pack("{sI sI so* so*}", "address", (json_int_t)write->address, "value",
                                 (json_int_t)write->value, "slot",
                                 write->slot < 0 ? NULL : json_integer(write->slot), "packet",
                                 write->starts_packet ? json_integer(write->packet) : NULL));
    }
    return registers;
}

json_t *cli_hwx_json_task(const anekit_hwx *hwx, size_t index, const anekit_hwx_task *task) {
    json_t *header = json_array();
    for (size_t i = 0; i < task->header_count; i++) {
        json_array_append_new(header, json_integer(task->header[i]));
    }
    json_t *fields = json_object();
    for (size_t i = 0; i < task->field_count; i++) {
        const anekit_hwx_field *field = &task->fields[i];
        json_object_set_new(fields, field->name,
                            json_pack("{sI ss ss ss sb ss}", "value", (json_int_t)field->value,
                                      "text", field->text, "place", field->place, "role",
                                      field->role, "written", field->is_written, "meaning",
                                      field->meaning));
    }
    anekit_activation table;
    bool has_table = anekit_hwx_get_table(hwx, index, &table) == ANEKIT_OK;
    return json_pack(
        "{sI sI sI ss so so so so*}", "index", (json_int_t)index, "offset",
        (json_int_t)task->offset, "size", (json_int_t)task->size, "summary", task->summary.text,
        "header", header, "registers", json_registers(task), "fields", fields, "table",
        has_table ? json_words(table.words, sizeof table / sizeof *table.words) : NULL);
}

json_t *cli_json_fit(const anekit_activation_error *error) {
    if (error->inputs == 0) {
        return json_null();
    }
    return json_pack("{sf sf sI sf sf sf}", "low", error->low, "high", error->high, "inputs",
                     (json_int_t)error->inputs, "max_error", error->max_error, "worst_input",
                     error->worst_input, "rms_error", error->rms_error);
}

void cli_print_fit(const anekit_activation_error *error) {
    if (error->inputs > 0) {
        cli_print("table: over the %" PRId64
                  " fp16 inputs from %g to %g, the largest error is %.4g "
                  "(at %g) and the rms error %.4g\n",
                  error->inputs, error->low, error->high, error->max_error, error->worst_input,
                  error->rms_error);
    }
}
