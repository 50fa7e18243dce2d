/* anekit run: compiles a model, runs it on .npy files, and reports placement and time. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "files.h"
#include "inputs.h"
#include "print.h"

#define MAX_REPEAT 100000000
#define MAX_POWER_SECONDS 3600
#define VALUES_SHOWN 6

static const cli_option output_option = {"output", CLI_TEXT, "DIR",
                                         "write each output to DIR/NAME.npy", 'o'};
static const cli_option repeat_option = {
    "repeat", CLI_INTEGER, "N", "run N times (default: 1)", .low = 1, .high = MAX_REPEAT};

static const cli_option power_option = {
    "power",   CLI_INTEGER,
    "SECONDS", "then run on for so long, and report the Neural Engine's power (give 10 or more)",
    .low = 1,  .high = MAX_POWER_SECONDS};

typedef struct run_job {
    const cli_args *args;
    cli_model model;
    cli_inputs files;
    anekit_program *program;
    anekit_buffer **inputs;
    anekit_buffer **outputs;
    anekit_array *results; /* dense copies of the outputs */
    size_t input_count;
    size_t output_count;
    int64_t repeat;
    double load_ms;
    double first_ms;
    double min_ms;
    double median_ms;
    anekit_power power; /* zero while it is unknown */
    double mj_per_run;
} run_job;

static cli_exit load(run_job *job) {
    double start = cli_now_ms();
    CLI_TRY(cli_model_open(job->args, ANEKIT_WEIGHTS_REQUIRED, &job->model));
    job->load_ms = cli_now_ms() - start;

    CLI_TRY(cli_inputs_read(job->args, &job->model, &job->files));

    start = cli_now_ms();
    CLI_TRY(cli_check(anekit_compile(job->model.model, &job->model.options, &job->program)));
    job->load_ms += cli_now_ms() - start;
    cli_print_notes(job->program);
    return CLI_DONE;
}

static cli_exit create_buffers(run_job *job) {
    job->input_count = anekit_program_input_count(job->program);
    job->output_count = anekit_program_output_count(job->program);
    job->inputs = (anekit_buffer **)cli_alloc(job->input_count, sizeof(anekit_buffer *));
    job->outputs = (anekit_buffer **)cli_alloc(job->output_count, sizeof(anekit_buffer *));
    job->results = cli_alloc(job->output_count, sizeof(anekit_array));
    for (size_t i = 0; i < job->input_count; i++) {
        const char *name = anekit_program_input(job->program, i).name;
        CLI_TRY(cli_check(anekit_buffer_create(job->program, name, &job->inputs[i])));
    }
    for (size_t i = 0; i < job->output_count; i++) {
        const char *name = anekit_program_output(job->program, i).name;
        CLI_TRY(cli_check(anekit_buffer_create(job->program, name, &job->outputs[i])));
    }
    return CLI_DONE;
}

static cli_exit fill_buffer(anekit_buffer *buffer, cli_input *input) {
    char *place = cli_format("%s: input '%s'", input->path == NULL ? "random" : input->path,
                             input->port.name);
    cli_exit result = cli_check_at(place, anekit_buffer_write(buffer, &input->array));
    free(place);
    anekit_array_free(&input->array);
    return result;
}

static cli_exit fill_inputs(run_job *job) {
    size_t index = 0; /* among the program's inputs, which leave out states */
    for (size_t i = 0; i < job->files.count; i++) {
        cli_input *input = &job->files.items[i];
        if (input->port.type.kind != ANEKIT_STATE) {
            if (input->path == NULL) {
                CLI_TRY(cli_check(anekit_program_random_input(job->program, index,
                                                              cli_seed(job->args), &input->array)));
            }
            CLI_TRY(fill_buffer(job->inputs[index++], input));
        } else if (input->path != NULL) {
            anekit_buffer *state = NULL;
            CLI_TRY(cli_check(anekit_program_state(job->program, input->port.name, &state)));
            CLI_TRY(fill_buffer(state, input));
        }
    }
    return CLI_DONE;
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

static cli_exit time_runs(run_job *job) {
    size_t count = (size_t)job->repeat;
    double *times = cli_alloc(count, sizeof(double));
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; i < count && status == ANEKIT_OK; i++) {
        double start = cli_now_ms();
        status = anekit_run(job->program, job->inputs, job->outputs);
        times[i] = cli_now_ms() - start;
    }
    if (status == ANEKIT_OK) {
        job->first_ms = times[0];
        qsort(times, count, sizeof(double), compare_times);
        job->min_ms = times[0];
        job->median_ms = (times[(count - 1) / 2] + times[count / 2]) / 2;
    }
    free(times);
    return cli_check(status);
}

static cli_exit read_outputs(run_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        anekit_type type = *anekit_buffer_type(job->outputs[i]);
        type.kind = ANEKIT_TENSOR; /* a dict is read as its values */
        CLI_TRY(cli_check(anekit_array_create(&type, &job->results[i])));
        CLI_TRY(cli_check(anekit_buffer_read(job->outputs[i], &job->results[i])));
    }
    return CLI_DONE;
}

/* A machine without counters, or with still ones, is no failure of the run. */
static cli_exit measure_power(run_job *job) {
    double end = cli_now_ms() + 1e3 * (double)cli_integer(job->args, &power_option, 0);
    anekit_power_meter *meter = NULL;
    anekit_status status = anekit_power_meter_create(&meter);
    cli_exit result = CLI_DONE;
    double runs = 0;
    while (status == ANEKIT_OK && result == CLI_DONE && (runs == 0 || cli_now_ms() < end)) {
        result = cli_check(anekit_run(job->program, job->inputs, job->outputs));
        runs++;
    }
    if (status == ANEKIT_OK) {
        status = anekit_power_meter_read(meter, &job->power);
        job->mj_per_run = 1e3 * job->power.joules / runs;
    }
    if (status != ANEKIT_OK) {
        cli_note("anekit: note: %s\n", anekit_error_message());
    }
    anekit_power_meter_free(meter);
    return result;
}

static cli_exit save_outputs(const run_job *job, const char *directory) {
    CLI_TRY(cli_make_directory(directory));
    for (size_t i = 0; i < job->output_count; i++) {
        char *path = cli_npy_path(directory, anekit_program_output(job->program, i).name);
        anekit_status status = anekit_npy_save(path, &job->results[i]);
        free(path);
        CLI_TRY(cli_check(status));
    }
    return CLI_DONE;
}

/* Engine to op count. */
static json_t *placement(const anekit_program *program) {
    json_t *counts = json_object();
    for (size_t i = 0; i < anekit_program_segment_count(program); i++) {
        anekit_segment segment = anekit_program_segment(program, i);
        json_int_t so_far = json_integer_value(json_object_get(counts, segment.engine));
        json_object_set_new(counts, segment.engine,
                            json_integer(so_far + (json_int_t)segment.op_count));
    }
    return counts;
}

static anekit_port output_port(const run_job *job, size_t index) {
    return (anekit_port){anekit_program_output(job->program, index).name,
                         *anekit_buffer_type(job->outputs[index])};
}

static cli_exit print_json(const run_job *job) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < job->output_count; i++) {
        anekit_port port = output_port(job, i);
        json_array_append_new(outputs, cli_json_port(&port));
    }
    size_t segments = anekit_program_segment_count(job->program);
    json_t *report = json_object();
    json_object_set_new(report, "engine", json_string(anekit_program_engine(job->program)));
    json_object_set_new(report, "placement", placement(job->program));
    json_object_set_new(report, "segments", json_integer((json_int_t)segments));
    json_object_set_new(report, "notes", cli_json_notes(job->program));
    json_object_set_new(report, "runs", json_integer(job->repeat));
    json_object_set_new(report, "load_ms", cli_json_number(job->load_ms));
    json_object_set_new(report, "first_ms", cli_json_number(job->first_ms));
    json_object_set_new(report, "min_ms", cli_json_number(job->min_ms));
    json_object_set_new(report, "median_ms", cli_json_number(job->median_ms));
    if (cli_given(job->args, &power_option)) {
        bool is_known = job->power.seconds > 0;
        json_object_set_new(report, "watts", cli_json_number(is_known ? job->power.watts : NAN));
        json_object_set_new(report, "mj_per_run",
                            cli_json_number(is_known ? job->mj_per_run : NAN));
    }
    json_object_set_new(report, "outputs", outputs);
    return cli_print_json(report);
}

static void print_values(const anekit_array *array) {
    int64_t count = anekit_type_count(&array->type);
    bool is_text = array->type.dtype == ANEKIT_STRING;
    for (int64_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        if (is_text) {
            cli_print(" \"%s\"", ((const char *const *)array->data)[i]);
        } else {
            double value = anekit_array_get(array, i);
            cli_print(" %.*g", value == floor(value) ? 10 : 5, value);
        }
    }
    cli_print("%s", count > VALUES_SHOWN ? " ..." : "");
    int64_t not_finite = 0;
    for (int64_t i = 0; i < count && !is_text; i++) {
        not_finite += !isfinite(anekit_array_get(array, i));
    }
    if (not_finite > 0) {
        cli_print(" (%" PRId64 " of %" PRId64 " are infinite or NaN)", not_finite, count);
    }
}

static void print_text(const run_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        anekit_port port = output_port(job, i);
        cli_print("%s: %s =", port.name, anekit_type_format(&port.type).text);
        print_values(&job->results[i]);
        cli_print("\n");
    }
    json_t *counts = placement(job->program);
    const char *engine = NULL;
    json_t *count = NULL;
    cli_print("placement:");
    json_object_foreach(counts, engine, count) {
        json_int_t ops = json_integer_value(count);
        cli_print(" %" JSON_INTEGER_FORMAT " op%s on %s,", ops, ops == 1 ? "" : "s", engine);
    }
    json_decref(counts);
    size_t segments = anekit_program_segment_count(job->program);
    cli_print(" in %zu segment%s\n", segments, segments == 1 ? "" : "s");
    cli_print("time: load %.3f ms, first run %.3f ms", job->load_ms, job->first_ms);
    if (job->repeat > 1) {
        cli_print("; of %" PRId64 " runs, min %.3f ms, median %.3f ms", job->repeat, job->min_ms,
                  job->median_ms);
    }
    cli_print("\n");
    if (job->power.seconds > 0) {
        cli_print("power: %.2f W in the Neural Engine, %.3g mJ a run\n", job->power.watts,
                  job->mj_per_run);
    } else if (cli_given(job->args, &power_option)) {
        cli_print("power: unavailable\n");
    }
}

static cli_exit carry_out(run_job *job) {
    CLI_TRY(load(job));
    CLI_TRY(create_buffers(job));
    CLI_TRY(fill_inputs(job));
    cli_model_close(&job->model); /* gives back the weights that the engine has repacked */
    CLI_TRY(time_runs(job));
    CLI_TRY(read_outputs(job));
    if (cli_given(job->args, &output_option)) {
        CLI_TRY(save_outputs(job, cli_text(job->args, &output_option)));
    }
    if (cli_given(job->args, &power_option)) {
        CLI_TRY(measure_power(job));
    }
    if (cli_given(job->args, &cli_json_option)) {
        return print_json(job);
    }
    print_text(job);
    return CLI_DONE;
}

static cli_exit run(const cli_args *args) {
    run_job job = {.args = args, .repeat = cli_integer(args, &repeat_option, 1)};
    cli_exit result = carry_out(&job);
    for (size_t i = 0; i < job.input_count; i++) {
        anekit_buffer_free(job.inputs[i]);
    }
    for (size_t i = 0; i < job.output_count; i++) {
        anekit_buffer_free(job.outputs[i]);
        anekit_array_free(&job.results[i]);
    }
    free((void *)job.inputs);
    free((void *)job.outputs);
    free(job.results);
    anekit_program_free(job.program);
    cli_inputs_free(&job.files);
    cli_model_close(&job.model);
    return result;
}

static const cli_option *const options[] = {
    &cli_input_option,
    &cli_inputs_option,
    &output_option,
    &cli_random_inputs_option,
    &cli_random_weights_option,
    &cli_seed_option,
    &cli_engine_option,
    &cli_chip_option,
    &cli_as_written_option,
    &cli_function_option,
    &cli_shape_option,
    &cli_threads_option,
    &repeat_option,
    &power_option,
    &cli_json_option,
    NULL,
};

const cli_command cli_run_command = {
    .name = "run",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a model, and report where its ops ran and how long they took",
    .details = "A flexible input takes the shape of its file, else of --shape, else its default.\n"
               "States start at zero and carry over between repeats; outputs are the last run's.",
    .options = options,
    .run = run,
};
