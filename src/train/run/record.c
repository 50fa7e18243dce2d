#include "train/run/record.h"

#include <inttypes.h>

#include "base/digest.h"
#include "formats/json_write.h"
#include "train/settings.h"

#define REMEDY "resume it as it was started, or begin anew in another folder or with --overwrite"
#define MOST_COUNT ((json_int_t)1 << 60)

static json_t *digest_json(uint64_t digest) {
    return json_sprintf("%016" PRIx64, digest);
}

/* Of the files that the model was loaded from; a preset's weights follow from the seed. */
static uint64_t digest_source(const ak_parameters *parameters) {
    uint64_t digest = ak_digest(AK_DIGEST_START, &parameters->config.epsilon, sizeof(double));
    digest = ak_digest(digest, &parameters->config.rope.base, sizeof(double));
    for (size_t i = 0; parameters->source.parts != NULL && i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        if (item->role == AK_ROLE_WEIGHT || item->role == AK_ROLE_BIAS) {
            digest = ak_parameter_digest_stored(parameters, item, digest);
        }
    }
    return digest;
}

static json_t *targets_json(const ak_lora *lora) {
    ak_text names = {0};
    for (ak_llm_part part = 0; part < AK_PART_COUNT; part++) {
        if ((lora->parts & (1U << part)) != 0) {
            ak_text_format(&names, "%s%s", names.size > 0 ? "," : "", ak_lora_target_name(part));
        }
    }
    json_t *targets =
        names.status == ANEKIT_OK ? json_string(names.size > 0 ? names.data : "") : NULL;
    ak_text_free(&names);
    return targets;
}

json_t *ak_record_identity(const anekit_training *training) {
    const ak_parameters *parameters = &training->trainer->parameters;
    const ak_llm_config *config = &parameters->config;
    json_t *model =
        json_pack("{ss sI sI sI sI sI sI sI}", "architecture", config->family->name, "width",
                  (json_int_t)config->width, "hidden", (json_int_t)config->hidden, "layers",
                  (json_int_t)config->layers, "heads", (json_int_t)config->heads, "kv_heads",
                  (json_int_t)config->kv_heads, "head_size", (json_int_t)config->head_size,
                  "vocabulary", (json_int_t)config->vocabulary);
    ak_json_set(&model, "weights_digest", digest_json(digest_source(parameters)));
    ak_json_set(&model, "lora_targets", targets_json(&parameters->lora));
    json_t *data =
        json_pack("{sI so}", "training_tokens", (json_int_t)training->training.tokens.count,
                  "tokens_digest", digest_json(ak_sequences_digest(&training->training)));
    return json_pack("{so so}", "model", model, "data", data);
}

/* With what is no option of its own, but changes the results as one does. */
static json_t *settings_json(const anekit_training *training) {
    json_t *settings = ak_settings_json(&training->options);
    ak_json_set(&settings, "processes", json_integer(ak_group_size(ak_training_group(training))));
    ak_json_set(&settings, "val-digest", digest_json(ak_sequences_digest(&training->validation)));
    return settings;
}

static json_t *state_json(const anekit_training *training) {
    const anekit_progress *progress = &training->progress;
    ak_step_state step = ak_step_get_state(training->trainer->step);
    json_t *state = json_pack(
        "{sI sI sI ss sI sI sI sf sf}", "step", (json_int_t)progress->step, "position",
        (json_int_t)training->position, "validated_step", (json_int_t)progress->validated_step,
        "engine", ak_step_engine(training->trainer->step), "updates", (json_int_t)step.updates,
        "skipped", (json_int_t)step.skipped, "steady_updates", (json_int_t)step.steady_updates,
        "loss_scale", step.loss_scale, "stream_scale", step.stream_scale);
    ak_json_set(&state, "loss", ak_json_number(progress->update.loss));
    ak_json_set(&state, "val_loss", ak_json_number(progress->validation_loss));
    ak_json_set(&state, "initial_val_loss", ak_json_number(progress->initial_validation_loss));
    return state;
}

static json_t *record_json(const anekit_training *training) {
    /* json_copy would leave a member out, and say nothing, if memory ran out. */
    json_t *record = json_pack("{sO sO}", "model", json_object_get(training->identity, "model"),
                               "data", json_object_get(training->identity, "data"));
    ak_json_set(&record, "settings", settings_json(training));
    ak_json_set(&record, "state", state_json(training));
    return record;
}

anekit_status ak_record_write(const anekit_training *training, ak_text *text) {
    json_t *record = record_json(training);
    anekit_status status = ak_json_append_line(text, record, JSON_COMPACT);
    json_decref(record);
    return status;
}

static anekit_status damaged(void) {
    return ak_fail(ANEKIT_INVALID_DATA, "the checkpoint is damaged: its record cannot be read");
}

anekit_status ak_record_parse(const ak_text *text, json_t **out_record) {
    json_error_t error;
    anekit_status status = ak_json_parse(text->data, text->size, 0, out_record, &error);
    AK_TRY(status == ANEKIT_INVALID_DATA ? damaged() : status);
    bool is_whole =
        json_unpack(*out_record, "{s{} s{} s{} s{}}", "model", "data", "settings", "state") == 0;
    return is_whole ? ANEKIT_OK : damaged();
}

anekit_status ak_record_lend_settings(const json_t *record, anekit_training_options *options) {
    anekit_trainer_options given = options->trainer;
    AK_TRY(ak_settings_inherit(options, json_object_get(record, "settings")));
    anekit_trainer_options *trainer = &options->trainer;
    /* What cannot apply is not lent, so that the error is about the model being another. */
    if (given.model != NULL) {
        trainer->vocabulary = given.vocabulary;
    } else {
        trainer->lora_rank = given.lora_rank;
        trainer->lora_alpha = given.lora_alpha;
    }
    const json_t *targets = json_object_get(json_object_get(record, "model"), "lora_targets");
    if (trainer->lora_rank != 0 && trainer->lora_targets == NULL) {
        trainer->lora_targets = json_string_value(targets);
    }
    return ANEKIT_OK;
}

typedef struct value_text {
    char text[64];
} value_text;

static value_text text_of(const json_t *value) {
    value_text result = {"none"};
    if (json_string_length(value) > 0) {
        (void)snprintf(result.text, sizeof result.text, "%s", json_string_value(value));
    } else if (json_number_value(value) == ANEKIT_OFF) {
        (void)snprintf(result.text, sizeof result.text, "off");
    } else if (json_is_number(value)) {
        (void)snprintf(result.text, sizeof result.text, "%.15g", json_number_value(value));
    }
    return result;
}

/* `verdict` is null for settings, of which only some must match. */
static anekit_status compare_section(const json_t *theirs, json_t *ours, const char *verdict,
                                     anekit_training *training) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(ours, key, value) {
        const json_t *old = json_object_get(theirs, key);
        if (json_equal(old, value)) {
            continue;
        }
        if (verdict != NULL || ak_setting_is_fixed(key)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "the checkpoint is of %s: its %s is %s, not %s; " REMEDY,
                           verdict != NULL ? verdict : "a run with other settings", key,
                           text_of(old).text, text_of(value).text);
        }
        ak_training_note(training, "from here on, %s is %s; it was %s", key, text_of(value).text,
                         text_of(old).text);
    }
    return ANEKIT_OK;
}

anekit_status ak_record_compare(const json_t *record, anekit_training *training) {
    AK_TRY(compare_section(json_object_get(record, "model"),
                           json_object_get(training->identity, "model"), "another model",
                           training));
    json_t *settings = settings_json(training);
    anekit_status status = settings != NULL ? compare_section(json_object_get(record, "settings"),
                                                              settings, NULL, training)
                                            : ak_out_of_memory();
    json_decref(settings);
    AK_TRY(status);
    return compare_section(json_object_get(record, "data"),
                           json_object_get(training->identity, "data"), "a run on other data",
                           training);
}

static bool read_count(const json_t *state, const char *key, int64_t *out_count) {
    const json_t *value = json_object_get(state, key);
    *out_count = json_integer_value(value);
    return json_is_integer(value) && *out_count >= 0 && *out_count < MOST_COUNT;
}

static double read_number(const json_t *object, const char *key) {
    return ak_json_number_or_nan(json_object_get(object, key));
}

static anekit_status resume_step(const json_t *record, anekit_training *training) {
    const json_t *state = json_object_get(record, "state");
    ak_step *step = training->trainer->step;
    ak_step_state saved = ak_step_get_state(step);
    const char *engine = json_string_value(json_object_get(state, "engine"));
    if (engine == NULL || !read_count(state, "updates", &saved.updates) ||
        !read_count(state, "skipped", &saved.skipped) ||
        !read_count(state, "steady_updates", &saved.steady_updates)) {
        return damaged();
    }
    /* Scales that suited one kind of arithmetic do not suit another. */
    if (strcmp(engine, ak_step_engine(step)) != 0) {
        ak_training_note(training, "from here on, the engine is %s; it was %.20s",
                         ak_step_engine(step), engine);
    } else {
        double fixed_scale = read_number(json_object_get(record, "settings"), "loss-scale");
        if (fixed_scale == training->options.trainer.loss_scale) {
            saved.loss_scale = read_number(state, "loss_scale");
        }
        saved.stream_scale = read_number(state, "stream_scale");
    }
    training->progress.skipped_steps = saved.skipped;
    return ak_step_set_state(step, &saved);
}

anekit_status ak_record_resume(const json_t *record, anekit_training *training) {
    const json_t *state = json_object_get(record, "state");
    anekit_progress *progress = &training->progress;
    if (!read_count(state, "step", &progress->step) ||
        !read_count(state, "position", &training->position) ||
        !read_count(state, "validated_step", &progress->validated_step)) {
        return damaged();
    }
    if (progress->step > progress->steps) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the checkpoint is at step %" PRId64 ", beyond the %" PRId64
                       " asked for; --steps counts those that are done",
                       progress->step, progress->steps);
    }
    progress->first_step = progress->step;
    progress->saved_step = progress->step;
    progress->update.loss = read_number(state, "loss");
    progress->validation_loss = read_number(state, "val_loss");
    progress->initial_validation_loss = read_number(state, "initial_val_loss");
    return resume_step(record, training);
}

anekit_status ak_record_check_group(const anekit_training *training) {
    ak_text own = {0};
    ak_text leaders = {0};
    anekit_status status = ak_record_write(training, &own);
    ak_text_append(&leaders, own.data, own.size);
    if (status == ANEKIT_OK) {
        status = ak_group_share_text(ak_training_group(training), &leaders);
    }
    double differing = status == ANEKIT_OK && strcmp(own.data, leaders.data) != 0;
    ak_text_free(&own);
    ak_text_free(&leaders);
    AK_TRY(status);
    AK_TRY(ak_group_sum_doubles(ak_training_group(training), &differing, 1));
    if (differing > 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the model, the data, the settings or the engine are not the same in every "
                       "process of the job");
    }
    return ANEKIT_OK;
}
