/* anekit compare: an engine against cpu, op by op. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "inputs.h"
#include "json.h"

#define WORST_SHOWN 5
#define MOST_OPS_LISTED 40
#define NOTABLE_LOSS 0.05

static const cli_option tolerance_option = {"tolerance", CLI_NUMBER, "E",
                                            "exit with 1 if an output's relative error is above E"};
static const cli_option verbose_option = {"verbose", CLI_FLAG, NULL,
                                          "list every op, however many there are", 'v'};

typedef struct summary {
    const anekit_op_comparison *first_overflow;
    const anekit_op_comparison *first_unmeasured;
    const anekit_op_comparison *worst[WORST_SHOWN]; /* by growth; null past the last */
    double lost_share;                              /* NaN if no product was counted */
} summary;

static double share(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

/* What the op adds to the error, by its own rounding or by magnifying what it was given. */
static double growth(const anekit_op_comparison *op) {
    return isfinite(op->inherited_error) ? op->total.relative_error - op->inherited_error : 0;
}

static void rank_op(summary *found, const anekit_op_comparison *op) {
    for (size_t place = 0; place < WORST_SHOWN && op != NULL; place++) {
        const anekit_op_comparison *holder = found->worst[place];
        if (growth(op) > (holder != NULL ? growth(holder) : 0)) {
            found->worst[place] = op;
            op = holder;
        }
    }
}

static summary summarize(const anekit_comparison *comparison) {
    summary found = {0};
    double products = 0;
    double lost = 0;
    for (size_t i = 0; i < comparison->op_count; i++) {
        const anekit_op_comparison *op = &comparison->ops[i];
        if (op->starts_overflow && found.first_overflow == NULL) {
            found.first_overflow = op;
        }
        if (op->total.unmeasured > 0 && found.first_unmeasured == NULL) {
            found.first_unmeasured = op;
        }
        rank_op(&found, op);
        products += (double)op->products;
        lost += (double)op->lost_products;
    }
    found.lost_share = share(lost, products);
    return found;
}

static json_t *op_json(const anekit_op_comparison *op) {
    if (op == NULL) {
        return json_null();
    }
    json_t *object = cli_json_difference(op->name, &op->total);
    json_object_set_new(object, "op", json_string(op->op));
    json_object_set_new(object, "line", json_integer(op->line));
    json_object_set_new(object, "engine", json_string(op->engine));
    cli_json_set_number(object, "own_error", op->own.relative_error);
    cli_json_set_number(object, "inherited_error", op->inherited_error);
    cli_json_set_flag(object, "starts_overflow", op->starts_overflow);
    json_object_set_new(object, "products", json_integer(op->products));
    cli_json_set_number(object, "underflow_share",
                        share((double)op->lost_products, (double)op->products));
    return object;
}

static cli_exit print_json(const anekit_comparison *comparison, const summary *found) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < comparison->output_count; i++) {
        const anekit_output_comparison *output = &comparison->outputs[i];
        json_array_append_new(outputs, cli_json_difference(output->name, &output->difference));
    }
    json_t *worst = json_array();
    for (size_t i = 0; i < WORST_SHOWN && found->worst[i] != NULL; i++) {
        json_array_append_new(worst, op_json(found->worst[i]));
    }
    json_t *ops = json_array();
    for (size_t i = 0; i < comparison->op_count; i++) {
        json_array_append_new(ops, op_json(&comparison->ops[i]));
    }
    return cli_print_json(json_pack(
        "{ss ss so so so so so}", "engine", comparison->engine, "chip", comparison->chip, "outputs",
        outputs, "first_overflow", op_json(found->first_overflow), "underflow_share",
        cli_json_number(found->lost_share), "error_sources", worst, "ops", ops));
}

static void print_header(const char *title) {
    cli_print("%s\n%7s  %-18s %-6s %9s %9s %9s %7s  %s\n", title, "line", "op", "engine", "error",
              "own error", "largest", "lost", "name");
}

static void print_op(const anekit_op_comparison *op) {
    if (op->line > 0) {
        cli_print("%7d", op->line);
    } else {
        cli_print("%7s", "-");
    }
    cli_print("  %-18s %-6s %9.2e %9.2e %9.3g ", op->op, op->engine, op->total.relative_error,
              op->own.relative_error, op->total.max_abs_reference);
    if (op->products > 0) {
        cli_print("%6.2f%%", 100 * share((double)op->lost_products, (double)op->products));
    } else {
        cli_print("%7s", "-");
    }
    cli_print("  %s%s\n", op->name, op->starts_overflow ? "  <- overflows" : "");
}

static void print_ops(const anekit_comparison *comparison, const summary *found, bool lists_all) {
    if (lists_all || comparison->op_count <= MOST_OPS_LISTED) {
        print_header("Op by op:");
        for (size_t i = 0; i < comparison->op_count; i++) {
            print_op(&comparison->ops[i]);
        }
    } else {
        print_header("The ops at which error grows most (--verbose lists all):");
        for (size_t i = 0; i < WORST_SHOWN && found->worst[i] != NULL; i++) {
            print_op(found->worst[i]);
        }
    }
    cli_print("\n");
}

static void print_place(const char *title, const anekit_op_comparison *op) {
    cli_print("%s: ", title);
    if (op->line > 0) {
        cli_print("line %d, ", op->line);
    }
    cli_print("%s '%s'", op->op, op->name);
}

static void print_summary(const anekit_comparison *comparison, const summary *found) {
    const anekit_op_comparison *overflow = found->first_overflow;
    if (overflow != NULL) {
        print_place("First overflow", overflow);
        cli_print(", in %" PRId64 " elements of its result; on cpu it reaches %g\n",
                  overflow->total.overflows, overflow->total.max_abs_reference);
    } else if (found->first_unmeasured == NULL) {
        cli_print("Every value stays finite.\n");
    }
    if (found->first_unmeasured != NULL) {
        print_place("First infinity or NaN on cpu", found->first_unmeasured);
        cli_print("; the errors leave such elements out\n");
    }
    if (!isnan(found->lost_share)) {
        cli_print("Products lost to underflow: %.3g%%\n", 100 * found->lost_share);
    }
    if (found->worst[0] != NULL) {
        print_place("Error grows most at", found->worst[0]);
        cli_print(", from %.2e to %.2e\n", found->worst[0]->inherited_error,
                  found->worst[0]->total.relative_error);
    }
    for (size_t i = 0; i < comparison->output_count; i++) {
        const anekit_output_comparison *output = &comparison->outputs[i];
        cli_print("Output '%s' on %s (%s) against cpu: relative error %.2e, at most %.3g apart\n",
                  output->name, comparison->engine, comparison->chip,
                  output->difference.relative_error, output->difference.max_abs_error);
        if (output->difference.unmeasured > 0) {
            cli_print("  %" PRId64 " of its elements are not finite on cpu, and %" PRId64
                      " of those differ on %s\n",
                      output->difference.unmeasured, output->difference.unmatched,
                      comparison->engine);
        }
    }
    if (overflow != NULL || found->lost_share > NOTABLE_LOSS) {
        cli_print("`anekit convert --legalize --calibration DIR` scales values into range.\n");
    }
}

static cli_exit check_tolerance(const anekit_comparison *comparison, double tolerance) {
    for (size_t i = 0; i < comparison->output_count; i++) {
        const anekit_output_comparison *output = &comparison->outputs[i];
        if (output->difference.relative_error > tolerance) {
            return cli_failed("the relative error of '%s' is %.2e, above the tolerance of %g",
                              output->name, output->difference.relative_error, tolerance);
        }
        if (output->difference.unmatched > 0 && isfinite(tolerance)) {
            return cli_failed("'%s' differs in %" PRId64 " elements that are not finite on cpu",
                              output->name, output->difference.unmatched);
        }
    }
    return CLI_DONE;
}

static cli_exit report(const cli_args *args, const anekit_comparison *comparison) {
    summary found = summarize(comparison);
    if (cli_given(args, &cli_json_option)) {
        CLI_TRY(print_json(comparison, &found));
    } else {
        print_ops(comparison, &found, cli_given(args, &verbose_option));
        print_summary(comparison, &found);
    }
    return check_tolerance(comparison, cli_number(args, &tolerance_option, INFINITY));
}

static cli_exit compare_on(const cli_args *args, const cli_model *model, const cli_inputs *files) {
    anekit_named_array *arrays = cli_alloc(files->count, sizeof *arrays);
    anekit_compare_options options = {
        .compile = model->options,
        .inputs = arrays,
        .random_inputs = cli_given(args, &cli_random_inputs_option),
        .seed = cli_seed(args),
    };
    for (size_t i = 0; i < files->count; i++) {
        const cli_input *file = &files->items[i];
        if (file->path != NULL) {
            arrays[options.input_count++] = (anekit_named_array){file->port.name, file->array};
        }
    }
    anekit_comparison *comparison = NULL;
    cli_exit result = cli_check(anekit_compare(model->model, &options, &comparison));
    if (result == CLI_DONE) {
        result = report(args, comparison);
    }
    anekit_comparison_free(comparison);
    free(arrays);
    return result;
}

static cli_exit compare(const cli_args *args) {
    cli_model model;
    cli_inputs files = {0};
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_REQUIRED, &model);
    if (result == CLI_DONE) {
        result = cli_inputs_read(args, &model, &files);
    }
    if (result == CLI_DONE) {
        result = compare_on(args, &model, &files);
    }
    cli_inputs_free(&files);
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &cli_input_option,
    &cli_inputs_option,
    &cli_random_inputs_option,
    &cli_random_weights_option,
    &cli_seed_option,
    &cli_engine_option,
    &cli_chip_option,
    &cli_as_written_option,
    &cli_function_option,
    &cli_shape_option,
    &cli_threads_option,
    &tolerance_option,
    &verbose_option,
    &cli_json_option,
    NULL,
};

const cli_command cli_compare_command = {
    .name = "compare",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Compare an engine with cpu op by op: overflow, underflow and error",
    .details = "The engine is sim unless --engine names another. Errors are relative, in the L2 "
               "norm:\n`error` includes that of earlier ops, and `own error` does not. `lost` is "
               "the share of\nproducts that were too small to add anything to their sum.",
    .options = options,
    .run = compare,
};
