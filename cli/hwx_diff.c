/* anekit hwx diff: compares two programs field by field. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hwx.h"

/* Each side becomes a flat JSON object from names to text, and the two are compared. */

static void put(json_t *facts, char *name, char *text) {
    json_t *key = cli_json_text(name);
    json_object_set_new(facts, json_string_value(key), cli_json_text(text));
    json_decref(key);
    free(name);
    free(text);
}

static json_t *program_facts(const anekit_hwx *hwx, bool has_containers) {
    anekit_hwx_info info = anekit_hwx_describe(hwx);
    json_t *facts = json_pack("{ss}", "generation", info.generation);
    put(facts, cli_format("tasks"), cli_format("%zu", info.task_count));
    for (size_t i = 0; has_containers && i < info.tensor_count; i++) {
        const anekit_hwx_tensor *tensor = &info.tensors[i];
        const int64_t *strides = tensor->strides;
        put(facts, cli_format("%s %s", tensor->is_output ? "output" : "input", tensor->name),
            cli_format("%s in slot %d, strides %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64,
                       anekit_type_format(&tensor->type).text, tensor->slot, strides[0], strides[1],
                       strides[2], strides[3]));
    }
    return facts;
}

static char *describe_slot(anekit_hwx_slot slot, int64_t first_difference) {
    if (first_difference < 0) {
        return cli_format("%s, %" PRId64 " bytes", slot.role_name, slot.size);
    }
    return cli_format("%s, %" PRId64 " bytes, the first to differ 0x%02x at 0x%" PRIx64,
                      slot.role_name, slot.size, ((const uint8_t *)slot.data)[first_difference],
                      first_difference);
}

static void add_slot_facts(anekit_hwx *const programs[2], bool has_containers, json_t *facts[2]) {
    for (int index = 1; index < ANEKIT_HWX_SLOTS; index++) {
        anekit_hwx_slot slots[] = {anekit_hwx_get_slot(programs[0], index),
                                   anekit_hwx_get_slot(programs[1], index)};
        const uint8_t *a = slots[0].data;
        const uint8_t *b = slots[1].data;
        bool has_data = a != NULL && b != NULL;
        int64_t common = !has_data ? 0 : slots[slots[1].size < slots[0].size].size;
        int64_t offset = 0;
        while (offset < common && a[offset] == b[offset]) {
            offset++;
        }
        for (int side = 0; side < 2 && (has_containers || has_data); side++) {
            put(facts[side], cli_format("slot %d", index),
                describe_slot(slots[side], offset < common ? offset : -1));
        }
    }
}

static json_t *field_facts(const anekit_hwx_task *task) {
    json_t *facts = json_object();
    for (size_t i = 0; i < task->field_count; i++) {
        json_object_set_new(facts, task->fields[i].name, json_string(task->fields[i].text));
    }
    return facts;
}

/* Equal fields can still be written in different ways. */
static json_t *word_facts(const anekit_hwx_task *task) {
    json_t *facts = json_object();
    size_t packets = 0;
    for (size_t i = 0; i < task->register_count; i++) {
        const anekit_hwx_register *write = &task->registers[i];
        put(facts, cli_format("0x%04" PRIx32, write->address),
            cli_format("0x%08" PRIx32, write->value));
        if (write->starts_packet) {
            put(facts, cli_format("packet %zu", packets++),
                cli_format("0x%08" PRIx32, write->packet));
        }
    }
    return facts;
}

/* Releases the facts. `task` is -1 for those of the whole program. */
static void compare(json_t *facts[2], int64_t task, json_t *differences) {
    for (int side = 0; side < 2; side++) {
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(facts[side], name, value) {
            json_t *other = json_object_get(facts[1 - side], name);
            if (side == 0 ? !json_equal(value, other) : other == NULL) {
                json_array_append_new(differences,
                                      json_pack("{so ss sO? sO?}", "task",
                                                task < 0 ? json_null() : json_integer(task),
                                                "field", name, "a", side == 0 ? value : NULL, "b",
                                                side == 0 ? other : value));
            }
        }
    }
    json_decref(facts[0]);
    json_decref(facts[1]);
}

static cli_exit compare_tasks(anekit_hwx *const programs[2], size_t index, json_t *differences) {
    anekit_hwx_task tasks[2] = {0};
    anekit_status status = anekit_hwx_get_task(programs[0], index, &tasks[0]);
    if (status == ANEKIT_OK) {
        status = anekit_hwx_get_task(programs[1], index, &tasks[1]);
    }
    size_t before = json_array_size(differences);
    compare((json_t *[]){field_facts(&tasks[0]), field_facts(&tasks[1])}, (int64_t)index,
            differences);
    size_t found = json_array_size(differences) - before;
    if (found == 0 || (found == 1 && tasks[0].size != tasks[1].size)) {
        compare((json_t *[]){word_facts(&tasks[0]), word_facts(&tasks[1])}, (int64_t)index,
                differences);
    }
    anekit_hwx_task_free(&tasks[0]);
    anekit_hwx_task_free(&tasks[1]);
    return cli_check(status);
}

static cli_exit compare_programs(anekit_hwx *const programs[2], json_t *differences) {
    anekit_hwx_info a = anekit_hwx_describe(programs[0]);
    anekit_hwx_info b = anekit_hwx_describe(programs[1]);
    bool has_containers = a.has_container && b.has_container;
    json_t *facts[] = {program_facts(programs[0], has_containers),
                       program_facts(programs[1], has_containers)};
    add_slot_facts(programs, has_containers, facts);
    compare(facts, -1, differences);
    for (size_t index = 0; index < a.task_count && index < b.task_count; index++) {
        CLI_TRY(compare_tasks(programs, index, differences));
    }
    return CLI_DONE;
}

static const char *text_of(const json_t *difference, const char *key) {
    const char *text = json_string_value(json_object_get(difference, key));
    return text == NULL ? "(absent)" : text;
}

static cli_exit report(const cli_args *args, json_t *differences) {
    size_t count = json_array_size(differences);
    if (cli_given(args, &cli_json_option)) {
        CLI_TRY(
            cli_print_json(json_pack("{sb sO}", "equal", count == 0, "differences", differences)));
        return count == 0 ? CLI_DONE : CLI_FAILED;
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *difference = json_array_get(differences, i);
        const json_t *task = json_object_get(difference, "task");
        if (json_is_integer(task)) {
            cli_print("task %" JSON_INTEGER_FORMAT ": ", json_integer_value(task));
        }
        cli_print("%s: %s -> %s\n", text_of(difference, "field"), text_of(difference, "a"),
                  text_of(difference, "b"));
    }
    if (count == 0) {
        cli_print("no differences\n");
    }
    return count == 0 ? CLI_DONE : CLI_FAILED;
}

static cli_exit carry_out(const cli_args *args, anekit_hwx *programs[2], json_t *differences) {
    CLI_TRY(cli_hwx_open(args, 0, &programs[0]));
    CLI_TRY(cli_hwx_open(args, 1, &programs[1]));
    CLI_TRY(compare_programs(programs, differences));
    return report(args, differences);
}

static cli_exit run(const cli_args *args) {
    anekit_hwx *programs[2] = {0};
    json_t *differences = json_array();
    cli_exit result = carry_out(args, programs, differences);
    json_decref(differences);
    anekit_hwx_free(programs[0]);
    anekit_hwx_free(programs[1]);
    return result;
}

static const cli_option *const options[] = {&cli_generation_option, &cli_json_option, NULL};

const cli_command cli_hwx_diff_command = {
    .name = "hwx diff",
    .operands = "A B",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Compare two HWX programs field by field",
    .details = "Tensors and weights are compared too, unless one side is a bare stream of tasks.\n"
               "The exit status is 1 if there is a difference.",
    .options = options,
    .run = run,
};
