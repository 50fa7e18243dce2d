/* anekit quantize: int8 weights, and with calibration int8 edges between layers too. */
#include <stdlib.h>

#include "common.h"
#include "json.h"
#include "spare.h"

#define MOST_LINES_LISTED 24
#define NOTABLE_COSINE 0.98

static const cli_option output_option = {"output", CLI_TEXT,           "DIR", "the folder to write",
                                         'o',      .is_required = true};
static const cli_option calibration_option = {
    "calibration", CLI_TEXT, "DIR", "sample inputs; makes the inputs of layers int8 too (W8A8)"};
static const cli_option validation_option = {"validation", CLI_TEXT, "DIR",
                                             "other sample inputs, to measure accuracy on"};
static const cli_option skip_option = {"skip", CLI_TEXT, "LAYER",
                                       "leave a layer as it is; a final * matches any ending",
                                       .repeats = true};
static const cli_option min_cosine_option = {
    "min-cosine", CLI_NUMBER, "C",
    "write nothing and exit with 1 if an output's cosine is below C"};
static const cli_option max_input_error_option = {
    "max-input-error", CLI_NUMBER, "E",
    "keep an input float if int8 gives it more error (default 0.06)"};
static const cli_option verbose_option = {"verbose", CLI_FLAG, NULL, "list every layer and chain",
                                          'v'};

static const char *sample_source(const cli_args *args) {
    if (cli_given(args, &validation_option)) {
        return "validation";
    }
    return cli_given(args, &calibration_option) ? "calibration" : "random";
}

static json_t *layer_json(const anekit_quantized_layer *layer) {
    return json_pack(
        "{so so ss si sb sb sb so so so so so}", "function", cli_json_text(layer->function), "name",
        cli_json_text(layer->name), "op", layer->op, "line", layer->line, "int8_weights",
        layer->has_int8_weights, "int8_input", layer->has_int8_input, "packed", layer->is_packed,
        "chain", layer->chain >= 0 ? json_integer(layer->chain) : json_null(), "weight_error",
        cli_json_number(layer->weight_error), "input_error", cli_json_number(layer->input_error),
        "input_scale", layer->input_scale > 0 ? cli_json_number(layer->input_scale) : json_null(),
        "note", cli_json_text(layer->note));
}

/* The names of the layers of each chain. */
static json_t *chains_json(const anekit_quantize_report *report) {
    json_t *chains = json_array();
    for (size_t i = 0; i < report->chain_count; i++) {
        json_array_append_new(chains, json_array());
    }
    for (size_t i = 0; i < report->layer_count; i++) {
        const anekit_quantized_layer *layer = &report->layers[i];
        if (layer->chain >= 0) {
            json_array_append_new(json_array_get(chains, (size_t)layer->chain),
                                  cli_json_text(layer->name));
        }
    }
    return chains;
}

static cli_exit print_json(const cli_args *args, const anekit_quantize_report *report) {
    json_t *layers = json_array();
    for (size_t i = 0; i < report->layer_count; i++) {
        json_array_append_new(layers, layer_json(&report->layers[i]));
    }
    json_t *outputs = json_array();
    for (size_t i = 0; i < report->output_count; i++) {
        const anekit_output_accuracy *output = &report->outputs[i];
        json_t *object = cli_json_difference(output->name, &output->difference);
        cli_json_set_number(object, "cosine", output->cosine);
        json_array_append_new(outputs, object);
    }
    return cli_print_json(json_pack(
        "{ss so ss ss ss sI so sI sI so so so}", "mode",
        cli_given(args, &calibration_option) ? "w8a8" : "w8", "function",
        cli_json_text(report->function), "engine", report->engine, "chip", report->chip,
        "measured_on", sample_source(args), "samples", (json_int_t)report->sample_count, "outputs",
        outputs, "constant_bytes_before", (json_int_t)report->constant_bytes_before,
        "constant_bytes_after", (json_int_t)report->constant_bytes_after, "packed_share",
        cli_json_number(report->packed_share), "chains", chains_json(report), "layers", layers));
}

static void print_error_cell(bool is_int8, double error) {
    if (is_int8) {
        cli_print("  int8 %5.2f%%", 100 * error);
    } else if (error > 0) {
        cli_print("  (%8.2f%%)", 100 * error);
    } else {
        cli_print("  %-11s", "-");
    }
}

static void print_layers(const anekit_quantize_report *report, bool lists_all) {
    size_t listed = 0;
    for (size_t i = 0; i < report->layer_count; i++) {
        const anekit_quantized_layer *layer = &report->layers[i];
        if (!lists_all && report->layer_count > MOST_LINES_LISTED &&
            (layer->note == NULL || listed == MOST_LINES_LISTED)) {
            continue;
        }
        if (listed++ == 0) {
            cli_print("%-14s  %-11s  %-11s  %-6s  %s\n", "op", "weights", "input", "packed",
                      "layer");
        }
        cli_print("%-14s", layer->op);
        print_error_cell(layer->has_int8_weights, layer->weight_error);
        print_error_cell(layer->has_int8_input, layer->input_error);
        cli_print("  %-6s  %s", layer->is_packed ? "yes" : "no", layer->name);
        cli_print(layer->note != NULL ? " (%s)\n" : "\n", layer->note);
    }
    if (listed < report->layer_count) {
        cli_print("--verbose lists all %zu layers.\n", report->layer_count);
    }
}

static void print_chains(const anekit_quantize_report *report, bool lists_all) {
    json_t *chains = chains_json(report);
    cli_print("\nPacked chains on %s (predicted), with %.1f%% of the arithmetic:\n", report->chip,
              100 * report->packed_share);
    for (size_t i = 0; i < report->chain_count; i++) {
        if (i == MOST_LINES_LISTED && !lists_all) {
            cli_print("  and %zu more\n", report->chain_count - i);
            break;
        }
        const json_t *names = json_array_get(chains, i);
        for (size_t place = 0; place < json_array_size(names); place++) {
            cli_print("%s%s", place == 0 ? "  " : ", ",
                      json_string_value(json_array_get(names, place)));
        }
        cli_print("\n");
    }
    json_decref(chains);
}

static void print_accuracy(const cli_args *args, const anekit_quantize_report *report) {
    if (report->sample_count == 0) {
        cli_print("Accuracy is unknown: the model refuses random inputs. Give --validation DIR.\n");
        return;
    }
    cli_print("Accuracy on %s against the original, over %zu %s sample%s:\n", report->engine,
              report->sample_count, sample_source(args), cli_plural(report->sample_count));
    bool is_poor = false;
    for (size_t i = 0; i < report->output_count; i++) {
        const anekit_output_accuracy *output = &report->outputs[i];
        cli_print("  %s: lowest cosine %.5f, relative error %.2e, at most %.3g apart\n",
                  output->name, output->cosine, output->difference.relative_error,
                  output->difference.max_abs_error);
        is_poor = is_poor || output->cosine < NOTABLE_COSINE;
    }
    if (is_poor) {
        cli_print("To regain accuracy, lower --max-input-error, or --skip layers.\n");
    }
}

static void print_text(const cli_args *args, const anekit_quantize_report *report) {
    bool lists_all = cli_given(args, &verbose_option);
    print_layers(report, lists_all);
    if (report->chain_count > 0) {
        print_chains(report, lists_all);
    }
    size_t weights = 0;
    size_t packed = 0;
    for (size_t i = 0; i < report->layer_count; i++) {
        weights += report->layers[i].has_int8_weights;
        packed += report->layers[i].is_packed;
    }
    cli_print("\nLayers: %zu, with int8 weights %zu, packed %zu%s\n", report->layer_count, weights,
              packed,
              packed == 0 && !cli_given(args, &calibration_option)
                  ? " (the packed mode needs --calibration)"
                  : "");
    cli_print("Constants: %.3g MB, from %.3g MB\n", (double)report->constant_bytes_after / 1e6,
              (double)report->constant_bytes_before / 1e6);
    print_accuracy(args, report);
}

static cli_exit check_cosines(const cli_args *args, const anekit_quantize_report *report) {
    if (!cli_given(args, &min_cosine_option)) {
        return CLI_DONE;
    }
    if (report->output_count == 0) {
        return cli_failed("no output could be measured, so nothing was written");
    }
    double least = cli_number(args, &min_cosine_option, 0);
    for (size_t i = 0; i < report->output_count; i++) {
        const anekit_output_accuracy *output = &report->outputs[i];
        if (output->cosine < least) {
            return cli_failed("the cosine of '%s' is %.5f, below %g, so nothing was written",
                              output->name, output->cosine, least);
        }
    }
    return CLI_DONE;
}

static cli_exit conclude(const cli_args *args, const anekit_model *quantized,
                         const anekit_quantize_report *report) {
    cli_exit verdict = check_cosines(args, report);
    if (verdict == CLI_DONE) {
        CLI_TRY(cli_check(anekit_model_save(quantized, cli_text(args, &output_option))));
    }
    if (cli_given(args, &cli_json_option)) {
        CLI_TRY(print_json(args, report));
    } else {
        print_text(args, report);
    }
    return verdict;
}

static cli_exit quantize_with(const cli_args *args, const cli_model *model,
                              const anekit_calibration *calibration,
                              const anekit_calibration *validation) {
    if (cli_number(args, &max_input_error_option, 1) <= 0) {
        return cli_bad_input("--max-input-error must be above 0");
    }
    size_t skip_count = cli_count(args, &skip_option);
    const char **skip = (const char **)cli_alloc(skip_count, sizeof *skip);
    for (size_t i = 0; i < skip_count; i++) {
        skip[i] = cli_text_at(args, &skip_option, i);
    }
    anekit_quantize_options options = {
        .compile = model->options,
        .calibration = calibration,
        .validation = validation,
        .seed = cli_seed(args),
        .skip = skip,
        .skip_count = skip_count,
        .max_input_error = cli_number(args, &max_input_error_option, 0),
    };
    anekit_model *quantized = NULL;
    anekit_quantize_report *report = NULL;
    cli_exit result = cli_check(anekit_quantize(model->model, &options, &quantized, &report));
    if (result == CLI_DONE) {
        result = conclude(args, quantized, report);
    }
    anekit_quantize_report_free(report);
    anekit_model_free(quantized);
    free((void *)skip);
    return result;
}

static cli_exit open_samples(const cli_args *args, const cli_option *option,
                             anekit_calibration **out_samples) {
    const char *directory = cli_text(args, option);
    return directory != NULL ? cli_check(anekit_calibration_open(directory, out_samples))
                             : CLI_DONE;
}

static cli_exit quantize(const cli_args *args) {
    CLI_TRY(cli_spare_model(args, cli_text(args, &output_option)));
    cli_model model;
    anekit_calibration *calibration = NULL;
    anekit_calibration *validation = NULL;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_REQUIRED, &model);
    if (result == CLI_DONE) {
        result = open_samples(args, &calibration_option, &calibration);
    }
    if (result == CLI_DONE) {
        result = open_samples(args, &validation_option, &validation);
    }
    if (result == CLI_DONE) {
        result = quantize_with(args, &model, calibration, validation);
    }
    anekit_calibration_free(validation);
    anekit_calibration_free(calibration);
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &output_option,       &calibration_option, &validation_option,  &max_input_error_option,
    &skip_option,         &min_cosine_option,  &cli_engine_option,  &cli_chip_option,
    &cli_function_option, &cli_shape_option,   &cli_threads_option, &cli_random_weights_option,
    &cli_seed_option,     &verbose_option,     &cli_json_option,    NULL,
};

const cli_command cli_quantize_command = {
    .name = "quantize",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a model with int8 weights, or in W8A8, and report its accuracy",
    .details = "Samples are a folder of NAME.npy, or of one such folder for each sample.\n"
               "--function and --shape say what the samples are for; the result keeps every\n"
               "function and flexible shape. It is measured on cpu unless --engine names another.",
    .options = options,
    .run = quantize,
};
