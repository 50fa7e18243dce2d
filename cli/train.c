/* anekit train: trains or fine-tunes a language model. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "common.h"
#include "print.h"
#include "train_job.h"
#include "train_options.h"
#include "train_report.h"

static volatile sig_atomic_t caught_signal;

/* A second Ctrl-C ends the process at once. Other signals may well come twice. */
static void note_signal(int number) {
    if (number == SIGINT) {
        (void)signal(SIGINT, SIG_DFL);
    }
    caught_signal = number;
}

static void catch_signals(void) {
    struct sigaction action = {.sa_flags = SA_RESTART};
    action.sa_handler = note_signal;
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) { /* nohup */
        (void)sigaction(SIGHUP, &action, NULL);
    }
    /* Ctrl-C also ends a `tee` that reads the progress, and the save must outlive it. */
    (void)signal(SIGPIPE, SIG_IGN);
}

/* Only rank 0 has a report. */
static bool take_progress(void *user, const anekit_progress *progress) {
    cli_train_report *report = user;
    bool goes_on = caught_signal == 0;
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
    catch_signals();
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
    /* Only by dying of the signal does it tell a shell to end its script too. */
    if (caught_signal != 0 && result == CLI_DONE) {
        (void)fflush(stdout);
        (void)signal(caught_signal, SIG_DFL);
        (void)raise(caught_signal);
    }
    return result;
}

const cli_command cli_train_command = {
    .name = "train",
    .operands = "",
    .summary = "Train or fine-tune a language model",
    .details =
        "For example:\n"
        "  anekit train --preset tiny --data book.txt --steps 2000 --out run\n"
        "  anekit train --model SmolLM2-135M --lora --data chats.jsonl --steps 200 --out run\n"
        "  anekit generate run -p \"Once\"\n\n"
        "Ctrl-C saves a checkpoint. With --resume, settings that are not given are the "
        "checkpoint's.\nUnder mpirun, the processes share each step.",
    .options = cli_train_options,
    .run = train,
};
