/* A run's tokenizer and data. */
#include <inttypes.h>
#include <string.h>

#include "llm/generate.h"
#include "llm/tokenizer/tokenizer.h"
#include "train/run/training.h"
#include "train/settings.h"

#define BYTE_VOCABULARY 256
#define DEFAULT_SHARE 0.1
#define MOST_HELD_OUT (1 << 20) /* tokens, unless a share is asked for */

static bool has_text(const anekit_training *training) {
    return ak_data_file_is_text(&training->data_file) ||
           (training->validation_file.path != NULL &&
            ak_data_file_is_text(&training->validation_file));
}

/* A preset takes the size of its tokenizer, unless it is given another. */
static anekit_status choose_preset_tokenizer(anekit_training *training) {
    anekit_trainer_options *options = &training->options.trainer;
    ak_llm_config preset;
    AK_TRY(ak_preset_find(options->preset, &preset));
    int64_t vocabulary = options->vocabulary != 0 ? options->vocabulary : preset.vocabulary;
    if (training->tokenizer == NULL && (has_text(training) || vocabulary == BYTE_VOCABULARY)) {
        AK_TRY(ak_tokenizer_create(NULL, &training->tokenizer));
        if (preset.vocabulary != BYTE_VOCABULARY) {
            ak_training_note(
                training, "without --tokenizer, %s reads bytes: its vocabulary is %d, not %" PRId64,
                options->preset, BYTE_VOCABULARY, preset.vocabulary);
        }
    }
    ak_default_integer(&options->vocabulary, (int64_t)anekit_tokenizer_size(training->tokenizer));
    return ANEKIT_OK;
}

anekit_status ak_training_open_data(anekit_training *training) {
    const anekit_training_options *options = &training->options;
    AK_TRY(ak_data_file_open(options->data, options->data_format, &training->data_file));
    if (options->validation_data != NULL) {
        AK_TRY(ak_data_file_open(options->validation_data, options->data_format,
                                 &training->validation_file));
    }
    if (options->tokenizer != NULL) {
        AK_TRY(anekit_tokenizer_load(options->tokenizer, &training->tokenizer));
    }
    return options->trainer.preset != NULL ? choose_preset_tokenizer(training) : ANEKIT_OK;
}

static anekit_status settle_tokenizer(anekit_training *training) {
    if (training->tokenizer == NULL && training->options.trainer.model != NULL) {
        anekit_status status =
            anekit_tokenizer_load_for_model(training->options.trainer.model, &training->tokenizer);
        if (status != ANEKIT_OK && has_text(training)) {
            return ak_fail(status, "%s; name the model's tokenizer with --tokenizer",
                           anekit_error_message());
        }
    }
    if (training->tokenizer == NULL) {
        ak_training_note(training, "there is no tokenizer to export, so generate will need "
                                   "--tokenizer or --tokens");
        return ANEKIT_OK;
    }
    return ak_check_tokenizer((size_t)training->trainer->parameters.config.vocabulary,
                              training->tokenizer);
}

static int64_t find_split(const anekit_training *training) {
    const ak_data_file *file = &training->data_file;
    double share = training->options.validation_share;
    if (training->validation_file.path != NULL || share == ANEKIT_OFF) {
        return file->tokens.count;
    }
    return share > 0 ? ak_find_split(file, share, INT64_MAX)
                     : ak_find_split(file, DEFAULT_SHARE, MOST_HELD_OUT);
}

static anekit_status check_lengths(const anekit_training *training) {
    const ak_data_file *file = &training->data_file;
    const ak_sequences *sequences = &training->training;
    if (file->has_prompts && sequences->count == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: the data is too short: no example has an answer",
                       file->path);
    }
    if (!file->has_prompts && sequences->tokens.count <= sequences->length) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: the data is too short: %" PRId64 " of its %" PRId64
                       " tokens are for training, and one sequence needs %" PRId64
                       "; give more data, or a smaller --seq",
                       file->path, sequences->tokens.count, file->tokens.count,
                       sequences->length + 1);
    }
    if (training->validation.count > 0) {
        return ANEKIT_OK;
    }
    if (training->validation_file.path != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: the data is too short to validate on",
                       training->validation_file.path);
    }
    if (training->options.validation_share != ANEKIT_OFF) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: the data is too short to set some aside for validation; give more, "
                       "--val-data, or --val-share 0",
                       file->path);
    }
    return ANEKIT_OK;
}

anekit_status ak_training_read_data(anekit_training *training) {
    int64_t vocabulary = training->trainer->parameters.config.vocabulary;
    int64_t length = training->options.trainer.sequence;
    ak_data_file *file = &training->data_file;
    AK_TRY(settle_tokenizer(training));
    AK_TRY(ak_data_file_read(file, training->tokenizer, vocabulary));
    int64_t split = find_split(training);
    AK_TRY(ak_sequences_cut(file, 0, split, length, &training->training));
    if (training->validation_file.path != NULL) {
        file = &training->validation_file;
        split = 0;
        AK_TRY(ak_data_file_read(file, training->tokenizer, vocabulary));
    }
    AK_TRY(ak_sequences_cut(file, split, file->tokens.count, length, &training->validation));
    if (training->training.long_examples > 0) {
        ak_training_note(training,
                         "%" PRId64 " examples are longer than a sequence, and are cut; a larger "
                         "--seq keeps them whole",
                         training->training.long_examples);
    }
    return check_lengths(training);
}
