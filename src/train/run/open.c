/* Opening a run. Everything that can be wrong is found before the folder changes. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "train/run/record.h"
#include "train/run/snapshot.h"
#include "train/settings.h"

/* The learning rate that AdamW bears falls with a model's width, so these are divided by it. */
#define RATE_FROM_SCRATCH 0.4
#define RATE_OF_ADAPTERS 0.2
#define RATE_OF_FINE_TUNING 0.03

#define LONGEST_WARMUP 100
#define LONGEST_WITHOUT_VALIDATION 250
#define SMALL_MODEL 2000000 /* parameters */

/* What is needed only while opening. */
typedef struct opener {
    anekit_training *training;
    ak_snapshot snapshot;
    ak_text record_text;
    json_t *record; /* null unless it resumes */
} opener;

static anekit_status take_options(anekit_training *training) {
    anekit_training_options *options = &training->options;
    const char **texts[] = {&options->folder, &options->data, &options->validation_data};
    AK_TRY(ak_own_texts(&training->arena, texts, AK_COUNT_OF(texts)));
    if (options->folder == NULL || options->folder[0] == 0 || options->data == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "training needs data and a folder");
    }
    if (options->validation_data != NULL && options->validation_share != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "give validation data or a share, not both");
    }
    AK_TRY(ak_group_check(options->trainer.group));
    return ak_settings_check(options);
}

static anekit_status inspect_folder(opener *self) {
    anekit_training *training = self->training;
    const anekit_training_options *options = &training->options;
    ak_run_folder *folder = &training->folder;
    AK_TRY(ak_run_folder_open(options->folder, folder));
    const char *inputs[] = {options->trainer.model, options->tokenizer, options->data,
                            options->validation_data};
    for (size_t i = 0; i < AK_COUNT_OF(inputs); i++) {
        AK_TRY(ak_run_folder_spare(folder, inputs[i]));
    }
    const char *checkpoint = folder->files[AK_RUN_CHECKPOINT];
    switch (options->folder_use) {
    case ANEKIT_FOLDER_OVERWRITE:
        return ANEKIT_OK;
    case ANEKIT_FOLDER_RESUME:
        if (folder->is_held && ak_path_exists(checkpoint)) {
            return ak_snapshot_open(checkpoint, &self->snapshot, &self->record_text);
        }
        ak_training_note(training, "%s has no checkpoint yet, so the run starts from the beginning",
                         options->folder);
        return ak_run_folder_check_unused(folder, true);
    default:
        return ak_run_folder_check_unused(folder, false);
    }
}

static anekit_status in_checkpoint(const anekit_training *training, anekit_status status) {
    return ak_with_context(status, "%s/%s", training->options.folder,
                           ak_run_file_name(AK_RUN_CHECKPOINT));
}

static anekit_status read_record(opener *self) {
    AK_TRY(ak_record_parse(&self->record_text, &self->record));
    return ak_record_lend_settings(self->record, &self->training->options);
}

static anekit_status fill_defaults(anekit_training *training) {
    anekit_training_options *options = &training->options;
    const ak_parameters *parameters = &training->trainer->parameters;
    options->trainer = training->trainer->options;
    if (options->steps == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "say how many steps to train, with --steps");
    }
    double rate = options->trainer.preset != NULL ? RATE_FROM_SCRATCH
                  : parameters->lora.rank > 0     ? RATE_OF_ADAPTERS
                                                  : RATE_OF_FINE_TUNING;
    ak_default_number(&options->learning_rate, rate / (double)ak_max(parameters->config.width, 64));
    ak_default_integer(&options->warmup, ak_clamp(options->steps / 10, 1, LONGEST_WARMUP));
    ak_default_integer(&options->accumulate, 1);
    ak_default_integer(&options->validate_every,
                       ak_min(ak_ceil_div(options->steps, 2), LONGEST_WITHOUT_VALIDATION));
    ak_default_integer(&options->validation_tokens,
                       parameters->total_count < SMALL_MODEL ? 16384 : 2048);
    if (options->final_rate > options->learning_rate) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "final-lr is %g, above the lr of %g",
                       options->final_rate, options->learning_rate);
    }
    return ANEKIT_OK;
}

static anekit_status start_progress(anekit_training *training) {
    const anekit_training_options *options = &training->options;
    int64_t tokens = options->trainer.batch * options->trainer.sequence;
    training->progress = (anekit_progress){
        .steps = options->steps,
        .training_tokens = training->training.tokens.count,
        .validation_tokens = training->validation.tokens.count,
        .update = {.loss = NAN},
        .validation_loss = NAN,
        .initial_validation_loss = NAN,
    };
    AK_TRY(ak_check_memory(2 * tokens * (int64_t)sizeof(int32_t), "a micro-batch"));
    if (!ak_checked_mul(tokens * options->accumulate, ak_group_size(ak_training_group(training)),
                        &training->progress.step_tokens)) {
        return ak_fail(ANEKIT_LIMIT, "a step would have too many tokens");
    }
    training->identity = ak_record_identity(training);
    training->tokens = ak_alloc((size_t)tokens, sizeof(int32_t));
    training->targets = ak_alloc((size_t)tokens, sizeof(int32_t));
    bool has_all = training->identity && training->tokens && training->targets;
    return has_all ? ANEKIT_OK : ak_out_of_memory();
}

static anekit_status restore_tensors(opener *self) {
    anekit_training *training = self->training;
    const ak_parameters *parameters = &training->trainer->parameters;
    AK_TRY(ak_record_compare(self->record, training));
    if (ak_training_leads(training)) {
        AK_TRY(ak_snapshot_restore(&self->snapshot, parameters));
    }
    float *blocks[] = {parameters->values, parameters->first_moments, parameters->second_moments};
    for (size_t i = 0; i < AK_COUNT_OF(blocks); i++) {
        AK_TRY(ak_group_share_floats(ak_training_group(training), blocks[i],
                                     (size_t)parameters->block_count));
    }
    return ANEKIT_OK;
}

static anekit_status load(opener *self) {
    anekit_training *training = self->training;
    AK_TRY(ak_training_open_data(training));
    AK_TRY(anekit_trainer_create(&training->options.trainer, &training->trainer));
    AK_TRY(fill_defaults(training));
    AK_TRY(ak_training_read_data(training));
    AK_TRY(start_progress(training));
    if (self->record == NULL) {
        return ak_trainer_compile(training->trainer);
    }
    AK_TRY(in_checkpoint(training, restore_tensors(self)));
    AK_TRY(ak_trainer_compile(training->trainer));
    return in_checkpoint(training, ak_record_resume(self->record, training));
}

static anekit_status take_folder(anekit_training *training) {
    const anekit_training_options *options = &training->options;
    ak_run_folder *folder = &training->folder;
    AK_TRY(ak_export_prepare(&training->trainer->parameters, options->trainer.model,
                             training->tokenizer, folder, &training->export));
    AK_TRY(ak_run_folder_prepare(folder, options->folder_use == ANEKIT_FOLDER_OVERWRITE));
    return ak_metrics_open(folder->files[AK_RUN_METRICS], training->progress.step,
                           &training->metrics);
}

static anekit_status open_training(opener *self) {
    anekit_training *training = self->training;
    AK_TRY(take_options(training));
    if (ak_training_leads(training)) {
        AK_TRY(inspect_folder(self));
    }
    AK_TRY(ak_group_share_text(ak_training_group(training), &self->record_text));
    if (self->record_text.size > 0) {
        AK_TRY(in_checkpoint(training, read_record(self)));
    }
    AK_TRY(load(self));
    AK_TRY(ak_record_check_group(training));
    AK_TRY(training->notes.status);
    return ak_training_leads(training) ? take_folder(training) : ANEKIT_OK;
}

anekit_status anekit_training_open(const anekit_training_options *options,
                                   anekit_training **out_training) {
    AK_REQUIRE(out_training);
    *out_training = NULL;
    AK_REQUIRE(options);
    opener self = {ak_alloc(1, sizeof(anekit_training))};
    if (self.training == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    self.training->options = *options;
    anekit_status status = open_training(&self);
    ak_snapshot_close(&self.snapshot);
    ak_text_free(&self.record_text);
    json_decref(self.record);
    if (status != ANEKIT_OK) {
        anekit_training_free(self.training);
        return status;
    }
    *out_training = self.training;
    return ANEKIT_OK;
}

void anekit_training_free(anekit_training *training) {
    if (training == NULL) {
        return;
    }
    anekit_trainer_free(training->trainer);
    anekit_tokenizer_free(training->tokenizer);
    ak_sequences_release(&training->training);
    ak_sequences_release(&training->validation);
    ak_data_file_close(&training->data_file);
    ak_data_file_close(&training->validation_file);
    ak_free(training->tokens);
    ak_free(training->targets);
    json_decref(training->identity);
    ak_export_release(&training->export);
    ak_metrics_close(&training->metrics);
    ak_run_folder_close(&training->folder);
    ak_text_free(&training->notes);
    ak_arena_free(&training->arena);
    ak_free(training);
}

anekit_progress anekit_training_progress(const anekit_training *training) {
    return training != NULL ? training->progress : (anekit_progress){0};
}

anekit_trainer *anekit_training_trainer(anekit_training *training) {
    return training != NULL ? training->trainer : NULL;
}

const char *anekit_training_note(const anekit_training *training, size_t index) {
    for (size_t offset = 0; training != NULL && offset < training->notes.size; index--) {
        const char *note = training->notes.data + offset;
        if (index == 0) {
            return note;
        }
        offset += strlen(note) + 1;
    }
    return NULL;
}
