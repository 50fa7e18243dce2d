/* Runs a graph on two engines in step, and measures how far apart they are after each op. */
#include "anekit/compare.h"

#include <math.h>

#include "analysis/calibration.h"
#include "analysis/difference.h"
#include "analysis/runner.h"
#include "analysis/trace.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "passes/specialize.h"
#include "target/chip.h"

typedef struct owned_comparison {
    anekit_comparison comparison; /* first, so that a pointer to it is a pointer to the whole */
    ak_arena arena;
} owned_comparison;

typedef struct comparer {
    const anekit_compare_options *options;
    anekit_compile_options compile;
    ak_graph *graph;
    ak_runner whole;
    /* Each trace has inputs of its own, since it writes to the states among them. */
    anekit_array *subject_inputs;
    anekit_array *reference_inputs;
    ak_trace *subject;
    ak_trace *reference;
    owned_comparison *owned;
} comparer;

/* The node's results on the subject, against the reference given the subject's operands. */
static anekit_status measure_own(const comparer *job, const ak_node *node,
                                 anekit_difference *out_difference) {
    anekit_array *expected = ak_alloc(node->result_count, sizeof *expected);
    if (expected == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_piece_options options = ak_trace_wide_options(job->subject);
    ak_piece_facts facts;
    anekit_status status = ak_run_piece(node, &options, expected, &facts);
    ak_difference_sums sums = {0};
    for (size_t i = 0; status == ANEKIT_OK && i < node->result_count; i++) {
        ak_difference_add(&sums, ak_trace_get(job->subject, node->results[i]), &expected[i]);
    }
    *out_difference = ak_difference_of(sums);
    ak_arrays_free(expected, node->result_count);
    return status;
}

/* `errors` has the relative error of each value so far, which is infinite after an overflow. */
static double inherited_error(const ak_node *node, const double *errors) {
    double largest = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        largest = fmax(largest, errors[node->inputs[i].value->id]);
    }
    return largest;
}

static anekit_status describe(const comparer *job, const ak_node *node, const ak_piece_facts *facts,
                              double *errors, anekit_op_comparison *row) {
    *row = (anekit_op_comparison){
        .op = node->op->name,
        .name = ak_arena_format(&job->owned->arena, "%s", node->results[0]->name),
        .line = node->location.line,
        .engine = facts->engine,
        .inherited_error = inherited_error(node, errors),
        .products = facts->products,
        .lost_products = facts->lost_products,
    };
    ak_difference_sums sums = {0};
    for (size_t i = 0; i < node->result_count; i++) {
        const ak_value *result = node->results[i];
        if (ak_is_measurable(result)) {
            ak_difference_add(&sums, ak_trace_get(job->subject, result),
                              ak_trace_get(job->reference, result));
        }
    }
    row->total = ak_difference_of(sums);
    for (size_t i = 0; i < node->result_count; i++) {
        errors[node->results[i]->id] = row->total.relative_error;
    }
    row->starts_overflow =
        isfinite(row->inherited_error) && (facts->starts_overflow || row->total.overflows > 0);
    if (ak_can_be_piece(node)) {
        AK_TRY(measure_own(job, node, &row->own));
    }
    return row->name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status compare_ops(const comparer *job) {
    const ak_graph *graph = job->graph;
    anekit_comparison *comparison = &job->owned->comparison;
    size_t node_count = 1;
    AK_EACH_NODE (node, &graph->body) {
        node_count++;
    }
    anekit_op_comparison *rows = ak_arena_alloc(&job->owned->arena, node_count, sizeof *rows);
    double *errors = ak_arena_alloc(&job->owned->arena, graph->value_count + 1, sizeof *errors);
    if (rows == NULL || errors == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    comparison->ops = rows;
    AK_EACH_NODE (node, &graph->body) {
        ak_piece_facts facts;
        AK_TRY(ak_trace_step(job->reference, node, NULL));
        AK_TRY(ak_trace_step(job->subject, node, &facts));
        if (node->result_count > 0 && !ak_op_is_constexpr(node->op)) {
            AK_TRY(describe(job, node, &facts, errors, &rows[comparison->op_count++]));
        }
        ak_trace_retire(job->reference, node);
        ak_trace_retire(job->subject, node);
    }
    return ANEKIT_OK;
}

static anekit_status compare_outputs(const comparer *job) {
    anekit_comparison *comparison = &job->owned->comparison;
    const ak_block *body = &job->graph->body;
    anekit_output_comparison *rows =
        ak_arena_alloc(&job->owned->arena, body->output_count + 1, sizeof *rows);
    if (rows == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    comparison->outputs = rows;
    AK_TRY(ak_runner_run(&job->whole));
    for (size_t i = 0; i < body->output_count; i++) {
        if (!ak_is_measurable(body->outputs[i])) {
            continue;
        }
        anekit_array output = {0};
        ak_difference_sums sums = {0};
        anekit_status status = ak_copy_of_buffer(job->whole.outputs[i], &output);
        if (status == ANEKIT_OK) {
            ak_difference_add(&sums, &output, ak_trace_get(job->reference, body->outputs[i]));
        }
        anekit_array_free(&output);
        AK_TRY(status);
        const char *name = ak_arena_format(&job->owned->arena, "%s", body->outputs[i]->name);
        if (name == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        rows[comparison->output_count++] = (anekit_output_comparison){name, ak_difference_of(sums)};
    }
    return ANEKIT_OK;
}

static anekit_status fill_at_random(const comparer *job, size_t index) {
    if (!job->options->random_inputs) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "it is not given");
    }
    anekit_array drawn;
    AK_TRY(anekit_program_random_input(job->whole.program, index, job->options->seed, &drawn));
    anekit_status status = anekit_buffer_write(job->whole.inputs[index], &drawn);
    anekit_array_free(&drawn);
    return status;
}

/* Fills the whole program's buffer, and copies it for the traces. `next` counts all but states. */
static anekit_status fill_input(const comparer *job, size_t position, size_t *next) {
    const ak_value *input = job->graph->body.params[position];
    const anekit_array *given =
        ak_find_array(job->options->inputs, job->options->input_count, input->name);
    anekit_buffer *buffer = NULL;
    if (input->array.type.kind == ANEKIT_STATE) {
        AK_TRY(anekit_program_state(job->whole.program, input->name, &buffer));
    } else {
        buffer = job->whole.inputs[*next];
        AK_TRY(given == NULL ? fill_at_random(job, *next) : ANEKIT_OK);
        (*next)++;
    }
    AK_TRY(given != NULL ? anekit_buffer_write(buffer, given) : ANEKIT_OK);
    AK_TRY(ak_copy_of_buffer(buffer, &job->subject_inputs[position]));
    return ak_copy_of_buffer(buffer, &job->reference_inputs[position]);
}

static anekit_status fill_inputs(comparer *job) {
    const ak_block *body = &job->graph->body;
    job->subject_inputs = ak_alloc(body->param_count + 1, sizeof(anekit_array));
    job->reference_inputs = ak_alloc(body->param_count + 1, sizeof(anekit_array));
    if (job->subject_inputs == NULL || job->reference_inputs == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t next = 0;
    for (size_t i = 0; i < body->param_count; i++) {
        AK_TRY(ak_with_context(fill_input(job, i, &next), "input '%s'", body->params[i]->name));
    }
    return ANEKIT_OK;
}

static anekit_status carry_out(comparer *job, const anekit_model *model) {
    const anekit_compile_options *compile = &job->compile;
    const ak_chip *chip = NULL;
    const ak_graph *function = NULL;
    AK_TRY(ak_chip_find(compile->chip, &chip));
    AK_TRY(anekit_model_find_function(model, compile->function, &function));
    ak_specialize_options shapes = {compile->shapes, compile->shape_count, .keep_constexpr = true};
    AK_TRY(ak_specialize(function, &shapes, &job->graph));
    AK_TRY(ak_runner_open(job->graph, compile, &job->whole));
    /* Under "auto" no single op would be worth a dispatch, so pieces name the engine it chose. */
    job->compile.engine = anekit_program_engine(job->whole.program);
    job->owned->comparison.engine = compile->engine;
    job->owned->comparison.chip = chip->name;

    AK_TRY(fill_inputs(job));
    AK_TRY(
        ak_trace_create(job->graph, job->subject_inputs, AK_TRACE_ENGINE, compile, &job->subject));
    AK_TRY(ak_trace_create(job->graph, job->reference_inputs, AK_TRACE_WIDE, compile,
                           &job->reference));
    AK_TRY(compare_ops(job));
    return compare_outputs(job);
}

anekit_status anekit_compare(const anekit_model *model, const anekit_compare_options *options,
                             anekit_comparison **out_comparison) {
    AK_REQUIRE(out_comparison);
    *out_comparison = NULL;
    AK_REQUIRE(model);
    anekit_compare_options chosen = options != NULL ? *options : (anekit_compare_options){0};
    comparer job = {&chosen, chosen.compile, .owned = ak_alloc(1, sizeof(owned_comparison))};
    if (job.owned == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    job.compile.engine = job.compile.engine != NULL ? job.compile.engine : "sim";
    anekit_status status = carry_out(&job, model);
    size_t input_count = job.graph != NULL ? job.graph->body.param_count : 0;
    ak_trace_free(job.subject);
    ak_trace_free(job.reference);
    ak_arrays_free(job.subject_inputs, input_count);
    ak_arrays_free(job.reference_inputs, input_count);
    ak_runner_close(&job.whole);
    ak_graph_release(job.graph);
    if (status != ANEKIT_OK) {
        anekit_comparison_free(&job.owned->comparison);
        return status;
    }
    *out_comparison = &job.owned->comparison;
    return ANEKIT_OK;
}

void anekit_comparison_free(anekit_comparison *comparison) {
    if (comparison != NULL) {
        owned_comparison *owned = (owned_comparison *)comparison;
        ak_arena_free(&owned->arena);
        ak_free(owned);
    }
}
