#include <stdlib.h>
#include <string.h>

#include "anekit/plan.h"
#include "fuzz/exercise.h"
#include "ir/graph.h"

/* Larger programs are valid, and would only be slow. */
#define MOST_ELEMENTS 4096
#define MOST_PORTS 16

static bool is_small_type(const anekit_type *type) {
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        count *= type->dims[axis] > 1 ? (double)type->dims[axis] : 1;
    }
    return count <= MOST_ELEMENTS;
}

static bool is_small(const ak_graph *graph) {
    for (size_t id = 0; id < graph->value_count; id++) {
        if (!is_small_type(&graph->values[id]->array.type)) {
            return false;
        }
    }
    for (size_t i = 0; i < graph->flexible_count; i++) {
        if (!is_small_type(&graph->flexible[i].default_shape)) {
            return false;
        }
    }
    return graph->body.param_count <= MOST_PORTS && graph->body.output_count <= MOST_PORTS;
}

static bool same_data(anekit_data a, anekit_data b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static void print_and_read(const anekit_model *model) {
    anekit_data text[2] = {{0}};
    anekit_data weights[2] = {{0}};
    anekit_model *again = NULL;
    if (fuzz_try(anekit_model_print(model, &text[0], &weights[0]))) {
        fuzz_note_bytes(text[0].bytes, text[0].size);
        anekit_weight_file file = {"@model_path/weights/weight.bin", weights[0].bytes,
                                   weights[0].size};
        if (fuzz_must(anekit_model_parse(text[0].bytes, text[0].size, &file, 1, NULL, &again)) &&
            fuzz_must(anekit_model_print(again, &text[1], &weights[1]))) {
            fuzz_expect(same_data(weights[0], weights[1]), "weights survive printing");
        }
    }
    anekit_model_free(again);
    for (int i = 0; i < 2; i++) {
        anekit_data_free(&text[i]);
        anekit_data_free(&weights[i]);
    }
}

static bool fill_input(const anekit_program *program, size_t index, anekit_buffer **out_buffer) {
    const char *name = anekit_program_input(program, index).name;
    anekit_array array = {0};
    bool is_filled = fuzz_try(anekit_buffer_create(program, name, out_buffer)) &&
                     fuzz_try(anekit_program_random_input(program, index, 1, &array)) &&
                     fuzz_must(anekit_buffer_write(*out_buffer, &array));
    anekit_array_free(&array);
    return is_filled;
}

static void read_output(anekit_buffer *buffer) {
    anekit_type type = *anekit_buffer_type(buffer);
    type.kind = ANEKIT_TENSOR;
    anekit_array array = {0};
    if (fuzz_try(anekit_array_create(&type, &array)) &&
        fuzz_try(anekit_buffer_read(buffer, &array))) {
        fuzz_note_array(&array);
    }
    anekit_array_free(&array);
}

static void run(anekit_program *program) {
    anekit_buffer *inputs[MOST_PORTS] = {NULL};
    anekit_buffer *outputs[MOST_PORTS] = {NULL};
    size_t output_count = anekit_program_output_count(program);
    bool is_ready = true;
    for (size_t i = 0; is_ready && i < anekit_program_input_count(program); i++) {
        is_ready = fill_input(program, i, &inputs[i]);
    }
    for (size_t i = 0; is_ready && i < output_count; i++) {
        const char *name = anekit_program_output(program, i).name;
        is_ready = fuzz_try(anekit_buffer_create(program, name, &outputs[i]));
    }
    if (is_ready && fuzz_try(anekit_run(program, inputs, outputs))) {
        for (size_t i = 0; i < output_count; i++) {
            read_output(outputs[i]);
        }
    }
    for (size_t i = 0; i < MOST_PORTS; i++) {
        anekit_buffer_free(inputs[i]);
        anekit_buffer_free(outputs[i]);
    }
}

static void compile_and_run(const anekit_model *model, const char *function, const char *engine) {
    anekit_compile_options options = {.engine = engine, .function = function, .threads = 1};
    anekit_program *program = NULL;
    if (fuzz_try(anekit_compile(model, &options, &program))) {
        run(program);
    }
    anekit_program_free(program);
}

static void check(const anekit_model *model, const char *function) {
    anekit_check_report *report = NULL;
    if (fuzz_try(anekit_check(model, &(anekit_check_options){.function = function}, &report))) {
        fuzz_note_bytes(&report->finding_count, sizeof report->finding_count);
        fuzz_note_bytes(&report->outlooks[0].ane_ops, sizeof report->outlooks[0].ane_ops);
    }
    anekit_check_report_free(report);
}

static void plan(const anekit_model *model, const char *function) {
    anekit_plan *result = NULL;
    if (fuzz_try(
            anekit_plan_create(model, &(anekit_plan_options){.function = function}, &result))) {
        fuzz_note_bytes(&result->latency_us, sizeof result->latency_us);
    }
    anekit_plan_free(result);
}

static void compile_to_hwx(const anekit_model *model, const char *function) {
    anekit_hwx *hwx = NULL;
    anekit_hwx_options options = {.function = function};
    if (fuzz_try(anekit_hwx_compile(model, &options, &hwx, NULL))) {
        anekit_hwx_slot tasks = anekit_hwx_get_slot(hwx, 0);
        fuzz_note_bytes(tasks.data, tasks.data != NULL ? (size_t)tasks.size : 0);
    }
    anekit_hwx_free(hwx);
}

void exercise_model(const anekit_model *model) {
    for (size_t i = 0; i < anekit_model_function_count(model); i++) {
        const anekit_function *function = anekit_model_function(model, i);
        const char *name = anekit_function_name(function);
        (void)anekit_function_summarize(function);
        check(model, name);
        if (is_small(function)) {
            compile_and_run(model, name, "cpu");
            compile_and_run(model, name, "sim");
            plan(model, name);
            compile_to_hwx(model, name);
        }
    }
    print_and_read(model);
}
