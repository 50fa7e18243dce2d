/* anekit run, for an HWX program. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "inputs.h"
#include "run.h"

const cli_option cli_trace_option = {"trace", CLI_FLAG, NULL,
                                     "HWX: show each task and the range of its result"};
const cli_option cli_install_option = {
    "install", CLI_FLAG, NULL, "HWX: with --engine ane, put it in the system's cache; needs root"};

typedef struct hwx_job {
    const cli_args *args;
    anekit_hwx *hwx;
    anekit_emulator *emulator;
    anekit_installed *installed; /* null on the emulator */
    cli_inputs files;
    cli_times times;
    int64_t runs_done;
    json_t *trace;
    json_t *outputs;
} hwx_job;

static void note_task(void *user, const anekit_task_trace *task) {
    hwx_job *job = user;
    if (job->runs_done > 0) {
        return;
    }
    const char *second = task->sources[1];
    cli_note("task %zu: %s\n  from %s%s%s\n  to   %s: %g to %g", task->task, task->operation,
             task->sources[0], second == NULL ? "" : "\n  and  ", second == NULL ? "" : second,
             task->result, task->least, task->greatest);
    if (task->overflows > 0) {
        cli_note(", and %" PRId64 " infinite", task->overflows);
    }
    cli_note("\n");
    json_array_append_new(
        job->trace,
        json_pack("{sI ss s[ss*] ss so so sI}", "task", (json_int_t)task->task, "operation",
                  task->operation, "sources", task->sources[0], second, "result", task->result,
                  "least", cli_json_number(task->least), "greatest",
                  cli_json_number(task->greatest), "overflows", (json_int_t)task->overflows));
}

static cli_exit check_engine(const cli_args *args) {
    const char *engine =
        cli_given(args, &cli_engine_option) ? cli_text(args, &cli_engine_option) : "auto";
    bool wants_hardware = strcmp(engine, "ane") == 0;
    if (!wants_hardware && strcmp(engine, "auto") != 0 && strcmp(engine, "sim") != 0 &&
        strcmp(engine, "emulator") != 0) {
        return cli_bad_input("an HWX program runs on the emulator or on ane, not on '%s'", engine);
    }
    if (wants_hardware != cli_given(args, &cli_install_option)) {
        return cli_bad_input(
            "to run an HWX file on the hardware, give both --engine ane and --install. macOS loads "
            "programs only from its daemon's cache, so the file is written there, which needs "
            "root. "
            "A wrong program can hang the Neural Engine");
    }
    if (wants_hardware && cli_given(args, &cli_trace_option)) {
        return cli_bad_input("only the emulator can --trace");
    }
    return CLI_DONE;
}

static cli_exit load(hwx_job *job) {
    const char *path = job->args->operands[0];
    double start = cli_now_ms();
    CLI_TRY(cli_check(anekit_hwx_load(path, NULL, &job->hwx)));
    anekit_emulator_options options = {
        .threads = (int)cli_integer(job->args, &cli_threads_option, 0),
        .trace = cli_given(job->args, &cli_trace_option) ? note_task : NULL,
        .user = job,
    };
    CLI_TRY(cli_check_at(path, anekit_emulator_create(job->hwx, &options, &job->emulator)));
    job->times.load_ms = cli_now_ms() - start;
    return CLI_DONE;
}

static cli_exit fill_inputs(hwx_job *job) {
    CLI_TRY(cli_inputs_read_hwx(job->args, job->hwx, &job->files));
    for (size_t i = 0; i < job->files.count; i++) {
        const cli_input *input = &job->files.items[i];
        const char *name = input->port.name;
        anekit_status status =
            input->path == NULL
                ? anekit_emulator_write_random(job->emulator, name, cli_seed(job->args))
                : anekit_emulator_write(job->emulator, name, &input->array);
        char *place =
            cli_format("%s: input '%s'", input->path == NULL ? "random" : input->path, name);
        cli_exit result = cli_check_at(place, status);
        free(place);
        CLI_TRY(result);
    }
    return CLI_DONE;
}

static anekit_status run_once(void *context) {
    hwx_job *job = context;
    anekit_status status = job->installed != NULL ? anekit_installed_run(job->installed)
                                                  : anekit_emulator_run(job->emulator);
    job->runs_done++;
    return status;
}

static cli_exit deliver_outputs(const hwx_job *job) {
    anekit_hwx_info info = anekit_hwx_describe(job->hwx);
    for (size_t i = job->files.count; i < info.tensor_count; i++) {
        anekit_port port = {info.tensors[i].name, info.tensors[i].type};
        anekit_array array;
        CLI_TRY(cli_check(anekit_emulator_read(job->emulator, port.name, &array)));
        cli_exit result = cli_save_output(job->args, port.name, &array);
        if (result == CLI_DONE && !cli_given(job->args, &cli_json_option)) {
            cli_print_output(&port, &array);
        }
        anekit_array_free(&array);
        CLI_TRY(result);
        json_array_append_new(job->outputs, cli_json_port(&port));
    }
    return CLI_DONE;
}

static json_t *json_hazards(const anekit_emulator *emulator) {
    size_t count = 0;
    const anekit_hazard *hazards = anekit_emulator_hazards(emulator, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *kind = hazards[i].kind == ANEKIT_HAZARD_OVERLAP ? "overlap" : "unwritten";
        json_array_append_new(list, json_pack("{ss sI so}", "kind", kind, "task",
                                              (json_int_t)hazards[i].task, "message",
                                              cli_json_text(hazards[i].message)));
    }
    return list;
}

static cli_exit report(const hwx_job *job) {
    const char *engine =
        job->installed == NULL ? "emulator" : anekit_installed_engine(job->installed);
    anekit_hwx_info info = anekit_hwx_describe(job->hwx);
    if (!cli_given(job->args, &cli_json_option)) {
        cli_print("placement: %zu %s task%s on %s\n", info.task_count, info.generation,
                  cli_plural(info.task_count), engine);
        cli_print_times(&job->times);
        return CLI_DONE;
    }
    json_t *document =
        json_pack("{ss ss s{sI} si s[] sO so}", "engine", engine, "generation", info.generation,
                  "placement", engine, (json_int_t)info.task_count, "segments", 1, "notes",
                  "outputs", job->outputs, "hazards", json_hazards(job->emulator));
    cli_json_add_times(document, &job->times);
    if (cli_given(job->args, &cli_trace_option)) {
        json_object_set(document, "trace", job->trace);
    }
    return cli_print_json(document);
}

static cli_exit carry_out(hwx_job *job) {
    CLI_TRY(check_engine(job->args));
    CLI_TRY(load(job));
    CLI_TRY(fill_inputs(job));
    size_t count = 0;
    const anekit_hazard *hazards = anekit_emulator_hazards(job->emulator, &count);
    for (size_t i = 0; i < count; i++) {
        cli_error("%s: task %zu: %s", job->args->operands[0], hazards[i].task, hazards[i].message);
    }
    if (cli_given(job->args, &cli_install_option)) {
        double start = cli_now_ms();
        CLI_TRY(cli_check(anekit_hwx_install(job->hwx, job->emulator, &job->installed)));
        job->times.load_ms += cli_now_ms() - start;
    }
    CLI_TRY(cli_time_runs(job->args, run_once, job, &job->times));
    CLI_TRY(deliver_outputs(job));
    CLI_TRY(report(job));
    return count == 0 ? CLI_DONE : CLI_FAILED;
}

cli_exit cli_run_hwx(const cli_args *args) {
    hwx_job job = {.args = args, .trace = json_array(), .outputs = json_array()};
    cli_exit result = carry_out(&job);
    json_decref(job.trace);
    json_decref(job.outputs);
    cli_inputs_free(&job.files);
    anekit_installed_free(job.installed);
    anekit_emulator_free(job.emulator);
    anekit_hwx_free(job.hwx);
    return result;
}
