/* The training loop: steps, validation and saves. */
#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "base/clock.h"
#include "train/run/curve.h"
#include "train/run/record.h"
#include "train/run/snapshot.h"
#include "train/settings.h"

#define SECONDS_BETWEEN_SAVES 300
#define FINAL_RATE_SHARE 0.1

/* A straight climb, then half a cosine. Steps count from 1. */
static double rate_at(const anekit_training_options *options, int64_t step) {
    double peak = options->learning_rate;
    double warmup = ak_zero_if_off((double)options->warmup);
    if ((double)step <= warmup) {
        return peak * (double)step / warmup;
    }
    double last =
        options->final_rate != 0 ? ak_zero_if_off(options->final_rate) : FINAL_RATE_SHARE * peak;
    double done = ((double)step - 1 - warmup) / ((double)options->steps - warmup);
    return last + (peak - last) * (1 + cos(M_PI * done)) / 2;
}

/* A step's sequences are the next in the order, however processes and micro-batches share them. */
static anekit_status accumulate(anekit_training *training) {
    const anekit_trainer_options *options = &training->options.trainer;
    int64_t first = training->position + ak_group_rank(options->group) * options->batch;
    for (int64_t row = 0; row < options->batch; row++) {
        int64_t offset = row * options->sequence;
        ak_sequence_draw(&training->training, options->seed, first + row, training->tokens + offset,
                         training->targets + offset);
    }
    training->position += ak_group_size(options->group) * options->batch;
    return anekit_trainer_accumulate(training->trainer, training->tokens, training->targets);
}

static anekit_status take_step(anekit_training *training) {
    anekit_progress *progress = &training->progress;
    double start = ak_seconds();
    for (int64_t i = 0; i < training->options.accumulate; i++) {
        AK_TRY(accumulate(training));
    }
    progress->learning_rate = rate_at(&training->options, progress->step + 1);
    AK_TRY(anekit_trainer_update(training->trainer, progress->learning_rate, &progress->update));
    progress->step++;
    progress->skipped_steps += progress->update.skipped != NULL;
    progress->tokens_per_second = (double)progress->step_tokens / fmax(ak_seconds() - start, 1e-9);
    return ANEKIT_OK;
}

/* Takes the same sequences each time, spread evenly over the validation data. */
static anekit_status validate(anekit_training *training) {
    const anekit_trainer_options *options = &training->options.trainer;
    const ak_sequences *sequences = &training->validation;
    int64_t most = training->options.validation_tokens;
    int64_t count = most == ANEKIT_OFF ? sequences->count
                                       : ak_clamp(most / options->sequence, 1, sequences->count);
    double spacing = (double)sequences->count / (double)count;
    ak_loss loss = {0};
    for (int64_t first = ak_group_rank(options->group) * options->batch; first < count;
         first += ak_group_size(options->group) * options->batch) {
        for (int64_t row = 0; row < options->batch; row++) {
            int64_t index =
                first + row < count ? (int64_t)((double)(first + row) * spacing) : INT64_MAX;
            int64_t offset = row * options->sequence;
            ak_sequence_at(sequences, index, training->tokens + offset, training->targets + offset);
        }
        AK_TRY(
            ak_step_evaluate(training->trainer->step, training->tokens, training->targets, &loss));
    }
    double totals[] = {loss.sum, (double)loss.targets};
    AK_TRY(ak_group_sum_doubles(options->group, totals, AK_COUNT_OF(totals)));
    anekit_progress *progress = &training->progress;
    progress->validation_loss = totals[0] / totals[1];
    progress->validated_step = progress->step;
    if (progress->step == 0) {
        progress->initial_validation_loss = progress->validation_loss;
    }
    return ANEKIT_OK;
}

static anekit_status validate_if_due(anekit_training *training) {
    const anekit_progress *progress = &training->progress;
    bool is_due =
        progress->step % training->options.validate_every == 0 || progress->step == progress->steps;
    return is_due && training->validation.count > 0 ? validate(training) : ANEKIT_OK;
}

/* The step notices a bad gradient, but not weights that its own update has ruined. */
static anekit_status check_finite(const ak_parameters *parameters) {
    bool is_finite = true;
    for (int64_t i = 0; i < parameters->block_count; i++) {
        is_finite &= isfinite(parameters->values[i]) != 0;
    }
    return is_finite ? ANEKIT_OK
                     : ak_fail(ANEKIT_FAILED, "training has diverged: some weights are not finite; "
                                              "lower the learning rate");
}

static anekit_status save_checkpoint(anekit_training *training) {
    const ak_parameters *parameters = &training->trainer->parameters;
    AK_TRY(check_finite(parameters));
    AK_TRY(ak_metrics_sync(&training->metrics));
    ak_text record = {0};
    anekit_status status = ak_record_write(training, &record);
    if (status == ANEKIT_OK) {
        status = ak_snapshot_save(training->folder.files[AK_RUN_CHECKPOINT], parameters, &record);
    }
    ak_text_free(&record);
    if (status == ANEKIT_OK) {
        training->progress.saved_step = training->progress.step;
    }
    return status;
}

/* The checkpoint goes first, since all the rest can be made again from it. */
static anekit_status save(anekit_training *training, bool is_last) {
    const anekit_progress *progress = &training->progress;
    AK_TRY(ak_trainer_settle(training->trainer));
    if (progress->saved_step != progress->step) {
        AK_TRY(save_checkpoint(training));
    }
    AK_TRY(ak_export_write(&training->export, &training->trainer->parameters, &training->folder,
                           is_last));
    return ak_curve_save(training->folder.files[AK_RUN_CURVE], &training->metrics, progress);
}

static anekit_status keep_records(anekit_training *training, double *save_time) {
    const anekit_progress *progress = &training->progress;
    int64_t every = training->options.save_every;
    AK_TRY(ak_metrics_append(&training->metrics, progress));
    bool is_due = every > 0 ? progress->step % every == 0
                            : ak_seconds() - *save_time >= SECONDS_BETWEEN_SAVES;
    if (is_due && progress->step < progress->steps) {
        AK_TRY(save(training, false));
        *save_time = ak_seconds();
    }
    return ANEKIT_OK;
}

static anekit_status run(anekit_training *training, anekit_progress_callback *callback,
                         void *user) {
    const anekit_progress *progress = &training->progress;
    double save_time = ak_seconds();
    if (progress->step == 0) {
        AK_TRY(validate_if_due(training));
    }
    for (double stops = 0; stops == 0 && progress->step < progress->steps;) {
        int64_t step = progress->step + 1;
        AK_TRY(ak_with_context(take_step(training), "step %" PRId64, step));
        AK_TRY(validate_if_due(training));
        if (ak_training_leads(training)) {
            AK_TRY(keep_records(training, &save_time));
        }
        stops = callback != NULL && !callback(user, progress);
        AK_TRY(ak_group_sum_doubles(ak_training_group(training), &stops, 1));
    }
    if (ak_training_leads(training)) {
        AK_TRY(save(training, true));
    }
    /* A launcher ends the whole job when one process ends, so all wait for the save. */
    return ak_group_sum_doubles(ak_training_group(training), &(double){0}, 1);
}

anekit_status anekit_training_run(anekit_training *training, anekit_progress_callback *callback,
                                  void *user) {
    if (training == NULL || training->has_failed) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the training is null, or has failed before");
    }
    anekit_status status = run(training, callback, user);
    training->has_failed = status != ANEKIT_OK;
    return status;
}
