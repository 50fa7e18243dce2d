/* anekit run: compiles a model, runs it on .npy files, and reports placement and time. */
#include <math.h>
#include <stdlib.h>

#include "classes.h"
#include "inputs.h"
#include "print.h"
#include "run.h"

#define MAX_POWER_SECONDS 3600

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
    json_t *classes;       /* of each dictionary among the outputs */
    size_t input_count;
    size_t output_count;
    cli_times times;
    anekit_power power; /* zero while it is unknown */
    double mj_per_run;
} run_job;

static cli_exit load(run_job *job) {
    double start = cli_now_ms();
    CLI_TRY(cli_model_open(job->args, ANEKIT_WEIGHTS_REQUIRED, &job->model));
    job->times.load_ms = cli_now_ms() - start;

    CLI_TRY(cli_inputs_read(job->args, &job->model, &job->files));

    start = cli_now_ms();
    CLI_TRY(cli_check(anekit_compile(job->model.model, &job->model.options, &job->program)));
    job->times.load_ms += cli_now_ms() - start;
    for (size_t i = 0; i < anekit_program_note_count(job->program); i++) {
        cli_note("anekit: note: %s\n", anekit_program_note(job->program, i));
    }
    job->classes = cli_json_classes(&job->model);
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

static anekit_status run_once(void *context) {
    run_job *job = context;
    return anekit_run(job->program, job->inputs, job->outputs);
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

static cli_exit save_outputs(const run_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        const char *name = anekit_program_output(job->program, i).name;
        CLI_TRY(cli_save_output(job->args, name, &job->results[i]));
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

static json_t *notes_json(const anekit_program *program) {
    json_t *notes = json_array();
    for (size_t i = 0; i < anekit_program_note_count(program); i++) {
        json_array_append_new(notes, cli_json_text(anekit_program_note(program, i)));
    }
    return notes;
}

static anekit_port output_port(const run_job *job, size_t index) {
    return (anekit_port){anekit_program_output(job->program, index).name,
                         *anekit_buffer_type(job->outputs[index])};
}

static cli_exit print_json(const run_job *job) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < job->output_count; i++) {
        anekit_port port = output_port(job, i);
        json_t *output = cli_json_port(&port);
        json_t *classes = json_object_get(job->classes, port.name);
        if (classes != NULL) {
            cli_json_add_dictionary(output, classes, &job->results[i]);
        }
        json_array_append_new(outputs, output);
    }
    size_t segments = anekit_program_segment_count(job->program);
    json_t *report = json_object();
    json_object_set_new(report, "engine", json_string(anekit_program_engine(job->program)));
    json_object_set_new(report, "placement", placement(job->program));
    json_object_set_new(report, "segments", json_integer((json_int_t)segments));
    json_object_set_new(report, "notes", notes_json(job->program));
    cli_json_add_times(report, &job->times);
    if (cli_given(job->args, &power_option)) {
        bool is_known = job->power.seconds > 0;
        cli_json_set_number(report, "watts", is_known ? job->power.watts : NAN);
        cli_json_set_number(report, "mj_per_run", is_known ? job->mj_per_run : NAN);
    }
    json_object_set_new(report, "outputs", outputs);
    return cli_print_json(report);
}

static void print_text(const run_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        anekit_port port = output_port(job, i);
        const json_t *classes = json_object_get(job->classes, port.name);
        if (classes != NULL) {
            cli_print_dictionary(&port, classes, &job->results[i]);
        } else {
            cli_print_output(&port, &job->results[i]);
        }
    }
    json_t *counts = placement(job->program);
    const char *engine = NULL;
    json_t *count = NULL;
    cli_print("placement:");
    json_object_foreach(counts, engine, count) {
        json_int_t ops = json_integer_value(count);
        cli_print(" %" JSON_INTEGER_FORMAT " op%s on %s,", ops, cli_plural((size_t)ops), engine);
    }
    json_decref(counts);
    size_t segments = anekit_program_segment_count(job->program);
    cli_print(" in %zu segment%s\n", segments, cli_plural(segments));
    cli_print_times(&job->times);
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
    CLI_TRY(cli_time_runs(job->args, run_once, job, &job->times));
    CLI_TRY(read_outputs(job));
    CLI_TRY(save_outputs(job));
    if (cli_given(job->args, &power_option)) {
        CLI_TRY(measure_power(job));
    }
    if (cli_given(job->args, &cli_json_option)) {
        return print_json(job);
    }
    print_text(job);
    return CLI_DONE;
}

static const cli_option *const model_options[] = {
    &cli_random_weights_option, &cli_as_written_option, &cli_function_option,
    &cli_shape_option,          &power_option,          NULL,
};
static const cli_option *const hwx_options[] = {&cli_trace_option, &cli_install_option, NULL};

static cli_exit run(const cli_args *args) {
    if (anekit_hwx_is_program(args->operands[0])) {
        CLI_TRY(cli_refuse(args, model_options, "does not apply to an HWX program"));
        return cli_run_hwx(args);
    }
    CLI_TRY(cli_refuse(args, hwx_options, "applies only to an HWX program"));
    run_job job = {.args = args};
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
    json_decref(job.classes);
    anekit_program_free(job.program);
    cli_inputs_free(&job.files);
    cli_model_close(&job.model);
    return result;
}

static const cli_option *const options[] = {
    &cli_input_option,          &cli_inputs_option,
    &cli_outputs_option,        &cli_random_inputs_option,
    &cli_random_weights_option, &cli_seed_option,
    &cli_engine_option,         &cli_chip_option,
    &cli_as_written_option,     &cli_function_option,
    &cli_shape_option,          &cli_threads_option,
    &cli_repeat_option,         &power_option,
    &cli_trace_option,          &cli_install_option,
    &cli_json_option,           NULL,
};

const cli_command cli_run_command = {
    .name = "run",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a model, and report where its ops ran and how long they took",
    .details =
        "A flexible input takes the shape of its file, else of --shape, else its default.\n"
        "States start at zero and carry over between repeats; outputs are the last run's.\n"
        "MODEL may be an .hwx file, which is emulated; a memory hazard in it gives status 1.",
    .options = options,
    .run = run,
};
