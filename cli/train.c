/* anekit train: trains or fine-tunes a language model. */
#include <inttypes.h>

#include "common.h"
#include "interrupt.h"
#include "print.h"
#include "train_job.h"
#include "train_options.h"
#include "train_report.h"

/* Only rank 0 has a report. */
static bool take_progress(void *user, const anekit_progress *progress) {
    cli_train_report *report = user;
    bool goes_on = !cli_is_interrupted();
    if (report != NULL) {
        cli_train_report_step(report, progress);
        if (!goes_on) {
            cli_train_report_end_line(report);
            cli_note("interrupted; saving step %" PRId64 "\n", progress->step);
        }
    }
    return goes_on;
}

static cli_exit report_failure(const anekit_training *training) {
    cli_error("%s", anekit_error_message());
    int64_t saved = anekit_training_progress(training).saved_step;
    if (saved > 0) {
        cli_note("the checkpoint of step %" PRId64 " is intact; go on from it with --resume\n",
                 saved);
    }
    return CLI_FAILED;
}

static cli_exit lead(const cli_args *args, const anekit_training_options *options,
                     anekit_training *training) {
    cli_train_report report = cli_train_report_start(training, options);
    anekit_status status = anekit_training_run(training, take_progress, &report);
    cli_train_report_end_line(&report);
    return status == ANEKIT_OK
               ? cli_train_report_summary(&report, cli_given(args, &cli_json_option))
               : report_failure(training);
}

static cli_exit run_training(const cli_args *args, const anekit_training_options *options,
                             int rank) {
    anekit_training *training = NULL;
    CLI_TRY(cli_check(anekit_training_open(options, &training)));
    cli_catch_interrupts();
    cli_exit result = CLI_DONE;
    if (rank == 0) {
        result = lead(args, options, training);
    } else if (anekit_training_run(training, take_progress, NULL) != ANEKIT_OK) {
        result = cli_failed("rank %d: %s", rank, anekit_error_message());
    }
    anekit_training_free(training);
    return result;
}

static cli_exit train(const cli_args *args) {
    anekit_training_options options;
    CLI_TRY(cli_train_read_options(args, &options));
    cli_job job = {0};
    cli_exit result = cli_job_join(&job);
    if (result == CLI_DONE) {
        options.trainer.group = job.mpi != NULL ? &job.group : NULL;
        result = run_training(args, &options, job.group.rank);
    }
    cli_job_leave(&job, result);
    if (result == CLI_DONE) {
        cli_end_if_interrupted();
    }
    return result;
}

const cli_command cli_train_command = {
    .name = "train",
    .summary = "Train or fine-tune a language model",
    .details =
        "For example:\n"
        "  anekit train --preset tiny --data book.txt --steps 2000 --out run\n"
        "  anekit train --model SmolLM2-135M --lora --data chats.jsonl --steps 200 --out run\n"
        "  anekit generate run -p \"Once\"\n\n"
        "Ctrl-C saves a checkpoint. With --resume, name the model and the data again; settings\n"
        "that are not given are the checkpoint's. Under mpirun, the processes share each step.",
    .options = cli_train_options,
    .run = train,
};
