/* A run: a trainer with its data, its folder and how far it has come. */
#ifndef AK_TRAIN_RUN_TRAINING_H
#define AK_TRAIN_RUN_TRAINING_H

#include "formats/json.h"
#include "train/data/sequences.h"
#include "train/group.h"
#include "train/run/export.h"
#include "train/run/metrics.h"
#include "train/trainer.h"

struct anekit_training {
    anekit_training_options options; /* with the defaults filled in, and its own strings */
    anekit_trainer *trainer;
    anekit_tokenizer *tokenizer; /* null if there are only token files to go by */
    ak_data_file data_file;
    ak_data_file validation_file;
    ak_sequences training;
    ak_sequences validation;
    int32_t *tokens; /* one micro-batch */
    int32_t *targets;

    json_t *identity; /* what a checkpoint must share with this run, by name */
    anekit_progress progress;
    int64_t position; /* how many sequences all processes have drawn */
    bool has_failed;

    /* Only rank 0 has these three. */
    ak_run_folder folder;
    ak_metrics metrics;
    ak_export export;

    ak_text notes; /* each ends in a zero byte */
    ak_arena arena;
};

static inline const anekit_train_group *ak_training_group(const anekit_training *training) {
    return training->options.trainer.group;
}

static inline bool ak_training_leads(const anekit_training *training) {
    return ak_group_rank(ak_training_group(training)) == 0;
}

#define ak_training_note(training, ...)                                                            \
    (ak_text_format(&(training)->notes, __VA_ARGS__), ak_text_append(&(training)->notes, "", 1))

/* Finds out what the data files are, and loads the tokenizer that goes with them. */
anekit_status ak_training_open_data(anekit_training *training);

/* Once there is a trainer: reads and checks the tokens, and cuts them into sequences. */
anekit_status ak_training_read_data(anekit_training *training);

#endif
