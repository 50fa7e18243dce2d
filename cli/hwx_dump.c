/* anekit hwx dump: shows a program's container, tensors and tasks, and extracts its weights. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "hwx.h"

static const cli_option all_option = {"all", CLI_FLAG, NULL,
                                      "show fields that are at their defaults too"};
static const cli_option raw_option = {"raw", CLI_FLAG, NULL,
                                      "show packets and registers, not fields"};
static const cli_option extract_option = {"extract", CLI_TEXT, "DIR",
                                          "write each task's weights and table to DIR"};

static void print_identification(const char *text) {
    /* Apple's goes on with pages of flags; the second line names the compiler. */
    const char *second = strchr(text, '\n');
    second = second == NULL ? text : second + 1;
    if (second[0] != '\0') {
        cli_print("compiler: %.*s\n", (int)strcspn(second, "\n"), second);
    }
}

static void print_container(const anekit_hwx *hwx) {
    anekit_hwx_info info = anekit_hwx_describe(hwx);
    cli_print("%s (%s), %zu task%s, %s%s\n", info.generation, info.chips, info.task_count,
              cli_plural(info.task_count), info.has_container ? "procedure " : "no container",
              info.procedure);
    print_identification(info.identification);
    for (size_t i = 0; i < info.section_count; i++) {
        const anekit_hwx_section *section = &info.sections[i];
        cli_print("section %s,%s: %" PRIu64 " bytes at address 0x%" PRIx64, section->segment,
                  section->name, section->size, section->address);
        if (section->file_offset != 0) {
            cli_print(", file offset 0x%" PRIx64 ", relocations %" PRIu32, section->file_offset,
                      section->relocations);
        }
        cli_print("\n");
    }
    for (int index = 0; index < ANEKIT_HWX_SLOTS; index++) {
        anekit_hwx_slot slot = anekit_hwx_get_slot(hwx, index);
        if (slot.role != ANEKIT_HWX_EMPTY) {
            cli_print("slot %d: %s, %" PRId64 " bytes\n", index, slot.role_name, slot.size);
        }
    }
    for (size_t i = 0; i < info.tensor_count; i++) {
        const anekit_hwx_tensor *tensor = &info.tensors[i];
        cli_print("%s %s: %s in slot %d, strides %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                  " bytes\n",
                  tensor->is_output ? "output" : "input", tensor->name,
                  anekit_type_format(&tensor->type).text, tensor->slot, tensor->strides[0],
                  tensor->strides[1], tensor->strides[2], tensor->strides[3]);
    }
}

static void print_registers(const anekit_hwx_task *task) {
    cli_print("  header");
    for (size_t i = 0; i < task->header_count; i++) {
        cli_print(" %08" PRIx32, task->header[i]);
    }
    cli_print("\n");
    for (size_t i = 0; i < task->register_count; i++) {
        const anekit_hwx_register *write = &task->registers[i];
        if (write->starts_packet) {
            cli_print("  packet %08" PRIx32 "\n", write->packet);
        }
        cli_print("    0x%04" PRIx32 " = 0x%08" PRIx32, write->address, write->value);
        if (write->slot >= 0) {
            cli_print(" + slot %d", write->slot);
        }
        cli_print("\n");
    }
}

/* Sizes and the engine are worth seeing even when a task leaves them at their defaults. */
static bool is_always_shown(const anekit_hwx_field *field) {
    return strncmp(field->name, "in.", 3) == 0 || strncmp(field->name, "out.", 4) == 0 ||
           strcmp(field->name, "common.type") == 0;
}

static void print_fields(const anekit_hwx_task *task, bool shows_all) {
    for (size_t i = 0; i < task->field_count; i++) {
        const anekit_hwx_field *field = &task->fields[i];
        if (shows_all || !field->is_default || is_always_shown(field)) {
            bool is_modelled = strcmp(field->role, "modelled") == 0;
            cli_print("  %-23s %-11s %-15s %s%s%s%s\n", field->name, field->text, field->place,
                      is_modelled ? "" : "[", is_modelled ? "" : field->role,
                      is_modelled ? "" : "] ", field->meaning);
        }
    }
}

static void print_task(const cli_args *args, const anekit_hwx *hwx, size_t index,
                       const anekit_hwx_task *task) {
    cli_print("\ntask %zu at 0x%zx, %zu bytes: %s\n", index, task->offset, task->size,
              task->summary.text);
    if (cli_given(args, &raw_option) || !anekit_hwx_describe(hwx).has_named_fields) {
        print_registers(task);
    } else {
        print_fields(task, cli_given(args, &all_option));
    }
    anekit_activation table;
    if (anekit_hwx_get_table(hwx, index, &table) == ANEKIT_OK) {
        cli_print("  table:");
        for (int x = -4; x <= 4; x += abs(x) > 2 || x == 2 ? 2 : 1) {
            cli_print(" f(%d) = %.4g%s", x, anekit_activation_apply(&table, x), x < 4 ? "," : "\n");
        }
    }
}

static cli_exit save_array(const char *folder, size_t task, const char *what, anekit_array *array) {
    char *path = cli_format("%s/task%zu.%s.npy", folder, task, what);
    anekit_status status = array->data == NULL ? ANEKIT_OK : anekit_npy_save(path, array);
    free(path);
    return cli_check(status);
}

static cli_exit extract_weights(const anekit_hwx *hwx, size_t task, const char *folder) {
    anekit_hwx_weights found;
    anekit_status status = anekit_hwx_get_weights(hwx, task, &found);
    cli_exit result = status == ANEKIT_NOT_FOUND ? CLI_DONE : cli_check(status);
    anekit_array *arrays[] = {&found.weights, &found.biases, &found.scales};
    const char *const names[] = {"weights", "biases", "scales"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (result == CLI_DONE) {
            result = save_array(folder, task, names[i], arrays[i]);
        }
        anekit_array_free(arrays[i]);
    }
    return result;
}

static cli_exit extract(const anekit_hwx *hwx, size_t task, const char *folder) {
    CLI_TRY(cli_make_directory(folder));
    CLI_TRY(extract_weights(hwx, task, folder));
    anekit_activation table;
    if (anekit_hwx_get_table(hwx, task, &table) != ANEKIT_OK) {
        return CLI_DONE;
    }
    char *path = cli_format("%s/task%zu.lut", folder, task);
    anekit_status status = anekit_activation_save(path, &table);
    free(path);
    return cli_check(status);
}

/* `tasks` collects the JSON, or is null for text. */
static cli_exit dump_tasks(const cli_args *args, const anekit_hwx *hwx, json_t *tasks) {
    size_t first = (size_t)cli_integer(args, &cli_task_option, 0);
    size_t end =
        cli_given(args, &cli_task_option) ? first + 1 : anekit_hwx_describe(hwx).task_count;
    for (size_t index = first; index < end; index++) {
        anekit_hwx_task task;
        CLI_TRY(cli_check(anekit_hwx_get_task(hwx, index, &task)));
        if (tasks != NULL) {
            json_array_append_new(tasks, cli_hwx_json_task(hwx, index, &task));
        } else {
            if (index == first) {
                print_container(hwx);
            }
            print_task(args, hwx, index, &task);
        }
        anekit_hwx_task_free(&task);
        if (cli_given(args, &extract_option)) {
            CLI_TRY(extract(hwx, index, cli_text(args, &extract_option)));
        }
    }
    return CLI_DONE;
}

static cli_exit run(const cli_args *args) {
    anekit_hwx *hwx = NULL;
    CLI_TRY(cli_hwx_open(args, 0, &hwx));
    json_t *tasks = cli_given(args, &cli_json_option) ? json_array() : NULL;
    cli_exit result = dump_tasks(args, hwx, tasks);
    if (tasks != NULL && result == CLI_DONE) {
        json_t *report = cli_hwx_json(hwx);
        json_object_set(report, "tasks", tasks);
        result = cli_print_json(report);
    }
    json_decref(tasks);
    anekit_hwx_free(hwx);
    return result;
}

static const cli_option *const options[] = {
    &cli_task_option,       &all_option,      &raw_option, &extract_option,
    &cli_generation_option, &cli_json_option, NULL,
};

const cli_command cli_hwx_dump_command = {
    .name = "hwx dump",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Decode an HWX program: its container, its tensors and each task's fields",
    .details = "FILE is an .hwx file or a bare stream of tasks. H13 and H16G have named fields;\n"
               "H14, H15 and H17 are shown as packets and registers.",
    .options = options,
    .run = run,
};
