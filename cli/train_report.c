#include "train_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common.h"
#include "figures.h"
#include "json.h"

#define TERMINAL_PAUSE_MS 250
#define LOG_PAUSE_MS 10000

static int process_count(const anekit_training_options *options) {
    return options->trainer.group != NULL ? options->trainer.group->size : 1;
}

/* The run's own, and then the trainer's. */
static const char *note_at(anekit_training *training, size_t index) {
    size_t own = 0;
    while (anekit_training_note(training, own) != NULL) {
        own++;
    }
    return index < own ? anekit_training_note(training, index)
                       : anekit_trainer_note(anekit_training_trainer(training), index - own);
}

/* The step may add to them at any time. */
static void print_new_notes(cli_train_report *report) {
    for (const char *note; (note = note_at(report->training, report->notes_shown)) != NULL;
         report->notes_shown++) {
        cli_train_report_end_line(report);
        cli_note("anekit: note: %s\n", note);
    }
}

cli_train_report cli_train_report_start(anekit_training *training,
                                        const anekit_training_options *options) {
    anekit_trainer_info info = anekit_trainer_describe(anekit_training_trainer(training));
    anekit_progress progress = anekit_training_progress(training);
    cli_train_report report = {training, options, isatty(STDERR_FILENO), .start_ms = cli_now_ms()};
    print_new_notes(&report);
    cli_note("model: %s, %" PRId64 " parameters", info.architecture, info.parameters);
    if (info.trained_parameters != info.parameters) {
        cli_note(", of which %" PRId64 " are trained", info.trained_parameters);
    }
    cli_note("; on %s", info.engine);
    if (process_count(options) > 1) {
        cli_note(" in %d processes", process_count(options));
    }
    cli_note("\ndata: %" PRId64 " tokens to train on and %" PRId64 " to validate on\n",
             progress.training_tokens, progress.validation_tokens);
    cli_note(
        "steps: %" PRId64 ", each of %" PRId64 " sequences of %" PRId64 " tokens; %.2f epochs\n",
        progress.steps, progress.step_tokens / info.sequence, info.sequence,
        (double)progress.steps * (double)progress.step_tokens / (double)progress.training_tokens);
    if (progress.step > 0) {
        cli_note("resuming after step %" PRId64 "\n", progress.step);
    }
    return report;
}

static void print_duration(double seconds) {
    long whole = lround(seconds);
    if (whole >= 3600) {
        cli_note("%ldh%02ldm", whole / 3600, whole / 60 % 60);
    } else {
        cli_note("%ldm%02lds", whole / 60, whole % 60);
    }
}

static double tokens_per_second(const cli_train_report *report, const anekit_progress *progress) {
    double tokens = (double)(progress->step - progress->first_step) * (double)progress->step_tokens;
    return cli_ratio(tokens, report->step_seconds);
}

/* By the clock, so that validation and saves count; but not what came before the first step. */
static double seconds_left(const cli_train_report *report, const anekit_progress *progress) {
    int64_t timed = progress->step - progress->first_step - 1;
    double each = timed > 0 ? (cli_now_ms() - report->first_step_ms) / 1000 / (double)timed
                            : report->step_seconds;
    return each * (double)(progress->steps - progress->step);
}

static void print_line(cli_train_report *report, const anekit_progress *progress, bool stays) {
    if (report->has_open_line) {
        fputs("\r\033[K", stderr);
    }
    cli_note("step %" PRId64 "/%" PRId64 "  loss %.4f  %.0f tokens/s  ", progress->step,
             progress->steps,
             report->loss_count > 0 ? report->loss_sum / (double)report->loss_count : NAN,
             tokens_per_second(report, progress));
    print_duration(seconds_left(report, progress));
    cli_note(" left");
    if (progress->validated_step == progress->step) {
        cli_note("  val_loss %.4f", progress->validation_loss);
    }
    if (progress->skipped_steps > 0) {
        cli_note("  %" PRId64 " skipped", progress->skipped_steps);
    }
    report->has_open_line = !stays;
    cli_note("%s", stays ? "\n" : "");
    report->shown_ms = cli_now_ms();
    report->loss_sum = 0;
    report->loss_count = 0;
}

void cli_train_report_step(cli_train_report *report, const anekit_progress *progress) {
    print_new_notes(report);
    bool is_first = progress->step == progress->first_step + 1;
    report->first_step_ms = is_first ? cli_now_ms() : report->first_step_ms;
    report->step_seconds += (double)progress->step_tokens / progress->tokens_per_second;
    if (isfinite(progress->update.loss)) {
        report->loss_sum += progress->update.loss;
        report->loss_count++;
    }
    bool is_milestone =
        is_first || progress->validated_step == progress->step || progress->step == progress->steps;
    double pause = report->is_terminal ? TERMINAL_PAUSE_MS : LOG_PAUSE_MS;
    if (is_milestone || cli_now_ms() - report->shown_ms >= pause) {
        print_line(report, progress, is_milestone || !report->is_terminal);
    }
}

void cli_train_report_end_line(cli_train_report *report) {
    if (report->has_open_line) {
        cli_note("\n");
        report->has_open_line = false;
    }
}

static cli_exit print_json(const cli_train_report *report, const anekit_trainer_info *info,
                           const anekit_progress *progress) {
    json_t *notes = json_array();
    for (size_t i = 0; note_at(report->training, i) != NULL; i++) {
        json_array_append_new(notes, cli_json_text(note_at(report->training, i)));
    }
    json_t *summary = json_pack("{so ss ss sb}", "out", cli_json_text(report->options->folder),
                                "architecture", info->architecture, "engine", info->engine,
                                "finished", progress->step == progress->steps);
    cli_json_set_count(summary, "step", progress->step);
    cli_json_set_count(summary, "steps", progress->steps);
    cli_json_set_count(summary, "resumed_from", progress->first_step);
    cli_json_set_count(summary, "skipped_steps", progress->skipped_steps);
    cli_json_set_number(summary, "loss", progress->update.loss);
    cli_json_set_number(summary, "val_loss", progress->validation_loss);
    cli_json_set_number(summary, "initial_val_loss", progress->initial_validation_loss);
    cli_json_set_number(summary, "tokens_per_s", tokens_per_second(report, progress));
    cli_json_set_number(summary, "seconds", (cli_now_ms() - report->start_ms) / 1000);
    cli_json_set_count(summary, "parameters", info->parameters);
    cli_json_set_count(summary, "trained_parameters", info->trained_parameters);
    cli_json_set_count(summary, "train_tokens", progress->training_tokens);
    cli_json_set_count(summary, "val_tokens", progress->validation_tokens);
    cli_json_set_count(summary, "step_tokens", progress->step_tokens);
    cli_json_set_count(summary, "processes", process_count(report->options));
    cli_json_set_count(summary, "compiles", info->compiles);
    cli_json_set_count(summary, "micro_batches", info->micro_batches);
    cli_json_set_count(summary, "dispatches", info->dispatches);
    cli_json_set_number(summary, "ane_flop_share", cli_ratio(info->ane_flops, info->flops));
    json_object_set_new(summary, "notes", notes);
    return cli_print_json(summary);
}

cli_exit cli_train_report_summary(const cli_train_report *report, bool as_json) {
    anekit_trainer_info info = anekit_trainer_describe(anekit_training_trainer(report->training));
    anekit_progress progress = anekit_training_progress(report->training);
    if (as_json) {
        return print_json(report, &info, &progress);
    }
    cli_print("%s step %" PRId64 " of %" PRId64 ": loss %.4f",
              progress.step == progress.steps ? "finished" : "stopped after", progress.step,
              progress.steps, progress.update.loss);
    if (progress.validated_step == progress.step) {
        cli_print(", validation loss %.4f (from %.4f)", progress.validation_loss,
                  progress.initial_validation_loss);
    }
    if (progress.step > progress.first_step && info.ane_flops > 0) {
        cli_print("\n%.0f tokens/s, with %.1f%% of the graphs' FLOPs on %s",
                  tokens_per_second(report, &progress), 100 * cli_ratio(info.ane_flops, info.flops),
                  info.engine);
    } else if (progress.step > progress.first_step) {
        cli_print("\n%.0f tokens/s, all on cpu", tokens_per_second(report, &progress));
    }
    cli_print("\n%s holds the model, the checkpoint, metrics.jsonl and loss.svg%s\n",
              report->options->folder,
              progress.step == progress.steps ? "" : "; go on with --resume");
    return CLI_DONE;
}
