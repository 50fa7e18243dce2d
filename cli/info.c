/* anekit info: parses, verifies and describes a model. */
#include <inttypes.h>
#include <stdlib.h>

#include "common.h"
#include "json.h"

#define SHAPES_SHOWN 8

static anekit_op_tally *histogram(const anekit_function *function, size_t *out_count) {
    *out_count = anekit_function_histogram(function, NULL, 0);
    anekit_op_tally *tallies = cli_alloc(*out_count, sizeof(anekit_op_tally));
    anekit_function_histogram(function, tallies, *out_count);
    return tallies;
}

static json_t *input_json(const anekit_function *function, size_t index) {
    anekit_port port = anekit_function_input(function, index);
    anekit_flexibility flexible = anekit_function_flexibility(function, index);
    json_t *input = cli_json_port(&port);
    if (flexible.default_shape != NULL) {
        json_object_set_new(input, "default_shape", cli_json_shape(flexible.default_shape));
    }
    if (flexible.low != NULL) {
        json_t *ranges = json_array();
        for (int axis = 0; axis < port.type.rank; axis++) {
            json_t *high =
                flexible.high[axis] < 0 ? json_null() : json_integer(flexible.high[axis]);
            json_array_append_new(ranges, json_pack("[Io]", (json_int_t)flexible.low[axis], high));
        }
        json_object_set_new(input, "ranges", ranges);
    }
    if (flexible.enumerated_count > 0) {
        json_t *shapes = json_array();
        for (size_t i = 0; i < flexible.enumerated_count; i++) {
            json_array_append_new(shapes, cli_json_shape(&flexible.enumerated[i]));
        }
        json_object_set_new(input, "enumerated_shapes", shapes);
    }
    return input;
}

static json_t *histogram_json(const anekit_function *function) {
    size_t count = 0;
    anekit_op_tally *tallies = histogram(function, &count);
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        json_object_set_new(object, tallies[i].op, json_integer((json_int_t)tallies[i].count));
    }
    free(tallies);
    return object;
}

static json_t *function_json(const anekit_function *function) {
    json_t *inputs = json_array();
    for (size_t i = 0; i < anekit_function_input_count(function); i++) {
        json_array_append_new(inputs, input_json(function, i));
    }
    json_t *outputs = json_array();
    for (size_t i = 0; i < anekit_function_output_count(function); i++) {
        anekit_port port = anekit_function_output(function, i);
        json_array_append_new(outputs, cli_json_port(&port));
    }
    anekit_function_summary summary = anekit_function_summarize(function);
    json_t *object = json_object();
    cli_json_set_text(object, "name", anekit_function_name(function));
    json_object_set_new(object, "opset", json_string(anekit_function_opset(function)));
    json_object_set_new(object, "inputs", inputs);
    json_object_set_new(object, "outputs", outputs);
    json_object_set_new(object, "ops", json_integer((json_int_t)summary.op_count));
    json_object_set_new(object, "histogram", histogram_json(function));
    json_object_set_new(object, "constant_bytes", json_integer(summary.constant_bytes));
    json_object_set_new(object, "absent_bytes", json_integer(summary.absent_bytes));
    return object;
}

static cli_exit print_json(const anekit_model *model, const anekit_function *default_function) {
    json_t *functions = json_array();
    for (size_t i = 0; i < anekit_model_function_count(model); i++) {
        json_array_append_new(functions, function_json(anekit_model_function(model, i)));
    }
    json_t *document = json_object();
    cli_json_set_text(document, "default_function", anekit_function_name(default_function));
    json_object_set_new(document, "functions", functions);
    return cli_print_json(document);
}

static void print_shape(const anekit_type *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        cli_print("%s%" PRId64, axis == 0 ? " " : "x", shape->dims[axis]);
    }
}

static void print_flexibility(const anekit_flexibility *flexible, int rank) {
    if (flexible->default_shape != NULL) {
        cli_print("            default:");
        print_shape(flexible->default_shape);
        cli_print("\n");
    }
    if (flexible->low != NULL) {
        cli_print("            ranges:");
        for (int axis = 0; axis < rank; axis++) {
            cli_print("%s%" PRId64 "..", axis == 0 ? " " : ", ", flexible->low[axis]);
            if (flexible->high[axis] >= 0) {
                cli_print("%" PRId64, flexible->high[axis]);
            }
        }
        cli_print("\n");
    }
    if (flexible->enumerated_count > 0) {
        cli_print("            one of:");
        for (size_t i = 0; i < flexible->enumerated_count && i < SHAPES_SHOWN; i++) {
            print_shape(&flexible->enumerated[i]);
        }
        if (flexible->enumerated_count > SHAPES_SHOWN) {
            cli_print(" and %zu more (see --json)", flexible->enumerated_count - SHAPES_SHOWN);
        }
        cli_print("\n");
    }
}

static void print_function(const anekit_function *function, bool mark_default) {
    cli_print("function %s (%s%s)\n", anekit_function_name(function),
              anekit_function_opset(function), mark_default ? ", default" : "");
    for (size_t i = 0; i < anekit_function_input_count(function); i++) {
        anekit_port port = anekit_function_input(function, i);
        anekit_flexibility flexible = anekit_function_flexibility(function, i);
        cli_print("  input   %s: %s\n", port.name, anekit_type_format(&port.type).text);
        print_flexibility(&flexible, port.type.rank);
    }
    for (size_t i = 0; i < anekit_function_output_count(function); i++) {
        anekit_port port = anekit_function_output(function, i);
        cli_print("  output  %s: %s\n", port.name, anekit_type_format(&port.type).text);
    }
    anekit_function_summary summary = anekit_function_summarize(function);
    cli_print("  weights %" PRId64 " bytes", summary.constant_bytes);
    if (summary.absent_bytes > 0) {
        cli_print(", of which %" PRId64 " are absent", summary.absent_bytes);
    }
    cli_print("\n  ops     %zu\n", summary.op_count);
    size_t count = 0;
    anekit_op_tally *tallies = histogram(function, &count);
    for (size_t i = 0; i < count; i++) {
        cli_print("    %7zu %s\n", tallies[i].count, tallies[i].op);
    }
    free(tallies);
}

static cli_exit describe(const cli_args *args, const anekit_model *model) {
    const anekit_function *default_function = NULL;
    CLI_TRY(cli_check(anekit_model_find_function(model, NULL, &default_function)));
    if (cli_given(args, &cli_json_option)) {
        return print_json(model, default_function);
    }
    size_t count = anekit_model_function_count(model);
    for (size_t i = 0; i < count; i++) {
        const anekit_function *function = anekit_model_function(model, i);
        cli_print("%s", i == 0 ? "" : "\n");
        print_function(function, count > 1 && function == default_function);
    }
    return CLI_DONE;
}

static cli_exit info(const cli_args *args) {
    cli_model model;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_OPTIONAL, &model);
    if (result == CLI_DONE) {
        result = cli_model_narrow(&model);
    }
    if (result == CLI_DONE) {
        result = describe(args, model.model);
    }
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &cli_function_option,
    &cli_shape_option,
    &cli_json_option,
    NULL,
};

const cli_command cli_info_command = {
    .name = "info",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Parse, verify and describe a model",
    .details = "It needs no weights. With --shape, it describes the function as folded for that "
               "shape.",
    .options = options,
    .run = info,
};
