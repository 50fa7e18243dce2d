/* anekit compile: writes a model as an HWX program. */
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "hwx.h"
#include "print.h"

static const cli_option output_option = {
    "output",          CLI_TEXT, "FILE", "the program to write", 'o', .is_required = true,
    .is_written = true};
static const cli_option activation_option = {
    "activation", CLI_TEXT, "OP=FILE",
    "a table, or samples to fit one to, in the place of an op type or a result", .repeats = true};
static const cli_option tasks_option = {"tasks", CLI_FLAG, NULL,
                                        "list each task with its op and its form"};

static const cli_option apple_option = {"apple", CLI_FLAG, NULL,
                                        "on a Mac, have Apple's compiler do it, for any --chip"};

typedef struct activations {
    anekit_hwx_activation *tables;
    anekit_activation_error *errors;
    char **targets;
    size_t count;
} activations;

static cli_exit load_activations(const cli_args *args, activations *custom) {
    custom->count = cli_count(args, &activation_option);
    custom->tables = cli_alloc(custom->count + 1, sizeof *custom->tables);
    custom->errors = cli_alloc(custom->count + 1, sizeof *custom->errors);
    custom->targets = (char **)cli_alloc(custom->count + 1, sizeof *custom->targets);
    for (size_t index = 0; index < custom->count; index++) {
        const char *pair = cli_text_at(args, &activation_option, index);
        const char *equals = strchr(pair, '=');
        if (equals == NULL || equals == pair) {
            return cli_bad_input("--activation takes OP=FILE, and '%s' is not that", pair);
        }
        custom->targets[index] = cli_format("%.*s", (int)(equals - pair), pair);
        custom->tables[index].target = custom->targets[index];
        CLI_TRY(cli_check(anekit_activation_load(equals + 1, &custom->tables[index].table,
                                                 &custom->errors[index])));
    }
    return CLI_DONE;
}

static void free_activations(activations *custom) {
    for (size_t index = 0; index < custom->count; index++) {
        free(custom->targets[index]);
    }
    free((void *)custom->targets);
    free(custom->errors);
    free(custom->tables);
}

static int64_t bytes_in_role(const anekit_hwx *hwx, anekit_hwx_slot_role role) {
    int64_t bytes = 0;
    for (int index = 0; index < ANEKIT_HWX_SLOTS; index++) {
        anekit_hwx_slot slot = anekit_hwx_get_slot(hwx, index);
        bytes += slot.role == role ? slot.size : 0;
    }
    return bytes;
}

static json_t *json_of(const anekit_hwx *hwx, const anekit_hwx_report *report,
                       const activations *custom) {
    json_t *tasks = json_array();
    for (size_t index = 0; index < report->task_count; index++) {
        const anekit_hwx_origin *task = &report->tasks[index];
        json_array_append_new(tasks,
                              json_pack("{s:s, s:o, s:i, s:s, s:b}", "op", task->op, "result",
                                        cli_json_text(task->result), "line", task->line, "form",
                                        task->form, "has_apple_form", task->has_apple_form));
    }
    json_t *tables = json_array();
    for (size_t index = 0; index < custom->count; index++) {
        const anekit_activation_error *error = &custom->errors[index];
        json_array_append_new(tables, json_pack("{s:o, s:o}", "target",
                                                cli_json_text(custom->targets[index]), "fit",
                                                cli_json_fit(error)));
    }
    return json_pack("{s:s, s:s, s:o, s:I, s:I, s:I, s:I, s:o}", "evidence", report->evidence,
                     "generation", anekit_hwx_describe(hwx).generation, "tasks", tasks, "on_chip",
                     (json_int_t)report->on_chip_count, "spilled",
                     (json_int_t)report->spilled_count, "weight_bytes",
                     (json_int_t)bytes_in_role(hwx, ANEKIT_HWX_WEIGHTS), "scratch_bytes",
                     (json_int_t)bytes_in_role(hwx, ANEKIT_HWX_SCRATCH), "activations", tables);
}

static void print_report(const cli_args *args, const anekit_hwx *hwx,
                         const anekit_hwx_report *report, const activations *custom) {
    for (size_t index = 0; cli_given(args, &tasks_option) && index < report->task_count; index++) {
        const anekit_hwx_origin *task = &report->tasks[index];
        cli_print("%5zu  %-13s  %s (%s, line %d): %s\n", index,
                  task->has_apple_form ? "Apple's form" : "emulator only", task->result, task->op,
                  task->line, task->form);
    }
    for (size_t index = 0; index < custom->count; index++) {
        const anekit_activation_error *error = &custom->errors[index];
        if (error->inputs > 0) {
            cli_print("%s ", custom->targets[index]);
            cli_print_fit(error);
        }
    }
    cli_print("%s: %zu task%s, %lld bytes of weights, %lld of scratch\n",
              cli_text(args, &output_option), report->task_count, cli_plural(report->task_count),
              (long long)bytes_in_role(hwx, ANEKIT_HWX_WEIGHTS),
              (long long)bytes_in_role(hwx, ANEKIT_HWX_SCRATCH));
    cli_print("intermediates: %zu on chip, %zu in scratch memory\n", report->on_chip_count,
              report->spilled_count);
    size_t unseen = report->task_count - report->apple_form_count;
    if (unseen == 0) {
        cli_print("evidence: %s (each task has a form that Apple's compiler also writes; this file "
                  "has not been run on hardware)\n",
                  report->evidence);
    } else {
        cli_print("evidence: %s (%zu of %zu tasks have a form not seen from Apple's compiler; the "
                  "program may hang real hardware)\n",
                  report->evidence, unseen, report->task_count);
    }
}

static cli_exit write_program(const cli_args *args, const cli_model *model,
                              const activations *custom) {
    anekit_hwx_options options = {.function = model->options.function,
                                  .shapes = model->options.shapes,
                                  .shape_count = model->options.shape_count,
                                  .chip = model->options.chip,
                                  .activations = custom->tables,
                                  .activation_count = custom->count};
    anekit_hwx *hwx = NULL;
    anekit_hwx_report report;
    CLI_TRY(
        cli_check_at(args->operands[0], anekit_hwx_compile(model->model, &options, &hwx, &report)));
    cli_exit result = cli_check(anekit_hwx_save(hwx, cli_text(args, &output_option)));
    if (result == CLI_DONE && cli_given(args, &cli_json_option)) {
        result = cli_print_json(json_of(hwx, &report, custom));
    } else if (result == CLI_DONE) {
        print_report(args, hwx, &report, custom);
    }
    anekit_hwx_free(hwx);
    return result;
}

static cli_exit write_apples_program(const cli_args *args, const cli_model *model) {
    if (cli_given(args, &activation_option) || cli_given(args, &tasks_option)) {
        return cli_bad_input("--activation and --tasks do not apply to Apple's compiler");
    }
    anekit_hwx *hwx = NULL;
    CLI_TRY(cli_check(anekit_hwx_compile_with_apple(model->model, &model->options, &hwx)));
    const char *path = cli_text(args, &output_option);
    const char *evidence = "apple-compiler";
    anekit_hwx_info info = anekit_hwx_describe(hwx);
    cli_exit result = cli_check(anekit_hwx_save(hwx, path));
    if (result == CLI_DONE && cli_given(args, &cli_json_option)) {
        result = cli_print_json(
            json_pack("{ss ss}", "evidence", evidence, "generation", info.generation));
    } else if (result == CLI_DONE) {
        cli_print("%s: for %s\nevidence: %s\n", path, info.generation, evidence);
    }
    anekit_hwx_free(hwx);
    return result;
}

static cli_exit compile(const cli_args *args) {
    activations custom = {0};
    cli_model model;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_REQUIRED, &model);
    if (result == CLI_DONE) {
        result = load_activations(args, &custom);
    }
    if (result == CLI_DONE) {
        result = cli_given(args, &apple_option) ? write_apples_program(args, &model)
                                                : write_program(args, &model, &custom);
    }
    free_activations(&custom);
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &output_option,
    &activation_option,
    &tasks_option,
    &apple_option,
    &cli_chip_option,
    &cli_function_option,
    &cli_shape_option,
    &cli_random_weights_option,
    &cli_seed_option,
    &cli_json_option,
    NULL,
};

const cli_command cli_compile_command = {
    .name = "compile",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a model as an HWX program for M4, without Apple's compiler",
    .details = "`anekit run FILE` emulates the result. No such program has been run on hardware,\n"
               "and one whose evidence is emulator-only may hang it.",
    .options = options,
    .run = compile,
};
