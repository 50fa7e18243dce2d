/* A trainer's life: options, model, and steps. */
#include "train/trainer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "train/group.h"
#include "train/settings.h"

#define DEFAULT_SEQUENCE 256
#define DEFAULT_TOKENS 768 /* in a micro-batch */
#define TARGET_SEPARATORS ", "

const char *ak_lora_target_name(ak_llm_part part) {
    static const char *const names[AK_PART_COUNT] = {
        [AK_QUERY] = "q",   [AK_KEY] = "k", [AK_VALUE] = "v",  [AK_ATTENTION_OUT] = "o",
        [AK_GATE] = "gate", [AK_UP] = "up", [AK_DOWN] = "down"};
    return names[part];
}

/* People also know them as peft writes them, such as "q_proj". */
static anekit_status add_target(const char *word, size_t length, unsigned *parts) {
    size_t stem = strcspn(word, "_" TARGET_SEPARATORS);
    bool is_plain = stem == length || (length == stem + strlen("_proj") &&
                                       strncmp(word + stem, "_proj", length - stem) == 0);
    for (ak_llm_part part = 0; is_plain && part < AK_PART_COUNT; part++) {
        const char *name = ak_lora_target_name(part);
        if (name != NULL && strlen(name) == stem && strncmp(name, word, stem) == 0) {
            *parts |= 1U << part;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT,
                   "'%.*s' is not a LoRA target; there are q, k, v, o, gate, up and down",
                   (int)length, word);
}

static anekit_status load_model(anekit_trainer *trainer) {
    anekit_trainer_options *options = &trainer->options;
    if (options->lora_alpha == 0) {
        options->lora_alpha = 2 * (double)options->lora_rank;
    }
    ak_lora lora = {options->lora_rank, options->lora_alpha};
    for (const char *word = options->lora_targets; word != NULL && *word != 0;) {
        size_t length = strcspn(word, TARGET_SEPARATORS);
        AK_TRY(add_target(word, length, &lora.parts));
        word += length + strspn(word + length, TARGET_SEPARATORS);
    }
    return ak_parameters_load(options->model, &lora, options->seed, &trainer->parameters);
}

static anekit_status create_preset(anekit_trainer *trainer) {
    const anekit_trainer_options *options = &trainer->options;
    ak_llm_config config;
    AK_TRY(ak_preset_find(options->preset, &config));
    config.vocabulary = options->vocabulary != 0 ? options->vocabulary : config.vocabulary;
    config.context = ak_max(config.context, options->sequence);
    return ak_parameters_create(&config, options->seed, &trainer->parameters);
}

static anekit_status check_choices(const anekit_trainer_options *options) {
    if ((options->preset == NULL) == (options->model == NULL)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "give either a preset or a model to train");
    }
    if (options->lora_rank == 0 && (options->lora_alpha != 0 || options->lora_targets != NULL)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "LoRA's alpha and targets need a LoRA rank");
    }
    if (options->lora_rank != 0 && options->preset != NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "LoRA adapts a trained model, not a preset");
    }
    if (options->vocabulary != 0 && options->model != NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "only a preset's vocabulary can be chosen");
    }
    return ak_group_check(options->group);
}

static anekit_status fill_defaults(anekit_trainer_options *options, const ak_llm_config *config) {
    ak_default_integer(&options->sequence, ak_min(DEFAULT_SEQUENCE, config->context));
    ak_default_integer(&options->batch, ak_max(DEFAULT_TOKENS / options->sequence, 1));
    ak_default_number(&options->beta1, 0.9);
    ak_default_number(&options->beta2, 0.95);
    ak_default_number(&options->epsilon, 1e-8);
    ak_default_number(&options->weight_decay, options->lora_rank > 0 ? ANEKIT_OFF : 0.1);
    ak_default_number(&options->clip, 1);
    if (options->sequence > config->context) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a sequence of %" PRId64 " tokens is beyond the model's context of %" PRId64,
                       options->sequence, config->context);
    }
    return ANEKIT_OK;
}

static anekit_status set_up(anekit_trainer *trainer) {
    anekit_trainer_options *options = &trainer->options;
    const char **texts[] = {&options->preset, &options->model, &options->lora_targets,
                            &options->engine, &options->chip};
    AK_TRY(ak_own_texts(&trainer->arena, texts, AK_COUNT_OF(texts)));
    AK_TRY(ak_settings_check(&(anekit_training_options){*options}));
    AK_TRY(check_choices(options));
    AK_TRY(options->preset != NULL ? create_preset(trainer) : load_model(trainer));
    return fill_defaults(options, &trainer->parameters.config);
}

anekit_status anekit_trainer_create(const anekit_trainer_options *options,
                                    anekit_trainer **out_trainer) {
    AK_REQUIRE(out_trainer);
    *out_trainer = NULL;
    AK_REQUIRE(options);
    anekit_trainer *trainer = ak_alloc(1, sizeof(anekit_trainer));
    if (trainer == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    trainer->options = *options;
    anekit_status status = set_up(trainer);
    if (status != ANEKIT_OK) {
        anekit_trainer_free(trainer);
        return status;
    }
    *out_trainer = trainer;
    return ANEKIT_OK;
}

void anekit_trainer_free(anekit_trainer *trainer) {
    if (trainer == NULL) {
        return;
    }
    ak_step_free(trainer->step);
    ak_parameters_release(&trainer->parameters);
    ak_arena_free(&trainer->arena);
    ak_free(trainer);
}

static anekit_status sum_over_group(void *context, float *gradients, int64_t gradient_count,
                                    double *totals, int64_t total_count) {
    AK_TRY(ak_group_sum_floats(context, gradients, (size_t)gradient_count));
    return ak_group_sum_doubles(context, totals, (size_t)total_count);
}

static ak_step_options step_options(const anekit_trainer_options *options) {
    return (ak_step_options){
        .engine = options->engine,
        .chip = options->chip,
        .threads = options->threads,
        .sequence = options->sequence,
        .batch = options->batch,
        .recomputes = options->recompute,
        .loss_scale = options->loss_scale,
        .sum = ak_group_size(options->group) > 1 ? sum_over_group : NULL,
        .sum_context = (void *)options->group,
    };
}

anekit_status ak_trainer_compile(anekit_trainer *trainer) {
    if (trainer->step != NULL) {
        return ANEKIT_OK;
    }
    ak_step_options options = step_options(&trainer->options);
    return ak_step_create(&trainer->parameters, &options, &trainer->step);
}

anekit_status ak_trainer_settle(anekit_trainer *trainer) {
    return trainer->step != NULL ? ak_step_settle(trainer->step) : ANEKIT_OK;
}

anekit_trainer_info anekit_trainer_describe(const anekit_trainer *trainer) {
    if (trainer == NULL) {
        return (anekit_trainer_info){0};
    }
    const ak_parameters *parameters = &trainer->parameters;
    const ak_step *step = trainer->step;
    ak_step_counters counters = step != NULL ? ak_step_get_counters(step) : (ak_step_counters){0};
    return (anekit_trainer_info){
        .architecture = parameters->config.family->name,
        .vocabulary = parameters->config.vocabulary,
        .sequence = trainer->options.sequence,
        .batch = trainer->options.batch,
        .parameters = parameters->total_count,
        .trained_parameters = parameters->trained_count,
        .engine = step != NULL ? ak_step_engine(step) : NULL,
        .compiles = counters.compiles,
        .micro_batches = counters.micro_batches,
        .dispatches = counters.dispatches,
        .flops = counters.flops,
        .ane_flops = counters.ane_flops,
    };
}

const char *anekit_trainer_note(const anekit_trainer *trainer, size_t index) {
    return trainer != NULL && trainer->step != NULL ? ak_step_note(trainer->step, index) : NULL;
}

anekit_status anekit_trainer_accumulate(anekit_trainer *trainer, const int32_t *tokens,
                                        const int32_t *targets) {
    AK_REQUIRE(trainer);
    AK_REQUIRE(tokens);
    AK_REQUIRE(targets);
    AK_TRY(ak_trainer_compile(trainer));
    return ak_step_accumulate(trainer->step, tokens, targets);
}

anekit_status anekit_trainer_evaluate(anekit_trainer *trainer, const int32_t *tokens,
                                      const int32_t *targets, double *out_loss) {
    AK_REQUIRE(trainer);
    AK_REQUIRE(tokens);
    AK_REQUIRE(targets);
    AK_REQUIRE(out_loss);
    ak_loss loss = {0};
    AK_TRY(ak_trainer_compile(trainer));
    AK_TRY(ak_step_evaluate(trainer->step, tokens, targets, &loss));
    *out_loss = loss.targets > 0 ? loss.sum / (double)loss.targets : NAN;
    return ANEKIT_OK;
}

anekit_status anekit_trainer_update(anekit_trainer *trainer, double learning_rate,
                                    anekit_update *out_update) {
    static const char *const reasons[] = {[AK_UPDATE_OVERFLOWED] = "overflow",
                                          [AK_UPDATE_VANISHED] = "vanished",
                                          [AK_UPDATE_NO_TARGETS] = "no targets"};
    if (trainer == NULL || out_update == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_trainer_update was given a null pointer");
    }
    const anekit_trainer_options *options = &trainer->options;
    ak_update_options update = {
        .learning_rate = learning_rate,
        .beta1 = ak_zero_if_off(options->beta1),
        .beta2 = ak_zero_if_off(options->beta2),
        .epsilon = options->epsilon,
        .weight_decay = ak_zero_if_off(options->weight_decay),
        .clip = ak_zero_if_off(options->clip),
    };
    ak_update_report report;
    AK_TRY(ak_trainer_compile(trainer));
    AK_TRY(ak_step_update(trainer->step, &update, &report));
    *out_update = (anekit_update){reasons[report.outcome], report.loss, report.targets,
                                  report.gradient_norm, report.loss_scale};
    return ANEKIT_OK;
}

anekit_status anekit_trainer_visit_models(const anekit_trainer *trainer, anekit_step_visitor *visit,
                                          void *user) {
    AK_REQUIRE(trainer);
    AK_REQUIRE(visit);
    ak_step_options options = step_options(&trainer->options);
    return ak_step_visit_models(&trainer->parameters, &options, visit, user);
}
