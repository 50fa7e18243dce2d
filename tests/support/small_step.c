#include "support/small_step.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "support/testing.h"

const ak_update_options small_update = {.learning_rate = 1e-3,
                                        .beta1 = 0.9,
                                        .beta2 = 0.95,
                                        .epsilon = 1e-8,
                                        .weight_decay = 0.1,
                                        .clip = 1};

ak_llm_config small_config(const char *family) {
    ak_llm_config config = {.vocabulary = 75,
                            .width = 48,
                            .hidden = 72,
                            .layers = 2,
                            .heads = 4,
                            .kv_heads = 2,
                            .head_size = 12,
                            .context = 16,
                            .epsilon = 1e-5,
                            .rope.base = 100};
    assert_ok(ak_llm_family_find(family, &config.family));
    return config;
}

void small_step_draw(small_step *model, const ak_llm_config *config) {
    *model = (small_step){0};
    assert_ok(ak_parameters_create(config, 1, &model->parameters));
    /* Weights as large as those of a trained model, and no gain of 1. */
    ak_random random = {2};
    for (size_t i = 0; i < model->parameters.count; i++) {
        const ak_parameter *item = &model->parameters.items[i];
        for (int64_t at = 0; at < item->count; at++) {
            item->values[at] *=
                item->type.rank == 2 ? 6 : (float)ak_random_uniform(&random, 0.5, 1.5);
        }
    }
}

anekit_status small_step_compile(small_step *model, ak_step_options options) {
    options.sequence = SMALL_SEQUENCE;
    options.batch = options.batch > 0 ? options.batch : 2;
    options.threads = options.threads > 0 ? options.threads : 1;
    return ak_step_create(&model->parameters, &options, &model->step);
}

void small_step_open(small_step *model, const ak_llm_config *config, ak_step_options options) {
    small_step_draw(model, config);
    assert_ok(small_step_compile(model, options));
}

void small_step_close(small_step *model) {
    ak_step_free(model->step);
    ak_parameters_release(&model->parameters);
}

small_batch small_step_batch(const small_step *model, uint64_t seed) {
    ak_random random = {seed};
    small_batch batch;
    for (int i = 0; i < MOST_SMALL_TOKENS; i++) {
        batch.tokens[i] = (int32_t)ak_random_below(&random, model->parameters.config.vocabulary);
        batch.targets[i] = (int32_t)ak_random_below(&random, model->parameters.config.vocabulary);
    }
    return batch;
}

void small_step_accumulate(small_step *model, uint64_t seed) {
    small_batch batch = small_step_batch(model, seed);
    assert_ok(ak_step_accumulate(model->step, batch.tokens, batch.targets));
}

ak_update_report small_step_train(small_step *model, uint64_t seed) {
    small_step_accumulate(model, seed);
    ak_update_report report;
    assert_ok(ak_step_update(model->step, &small_update, &report));
    return report;
}

double small_step_gradient_error(const small_step *model, const small_step *expected) {
    double factor = ak_step_gradient_factor(model->step);
    double expected_factor = ak_step_gradient_factor(expected->step);
    double worst = 0;
    for (size_t i = 0; i < model->parameters.count; i++) {
        const ak_parameter *item = &model->parameters.items[i];
        double distance = 0;
        double length = 0;
        for (int64_t at = 0; at < item->count; at++) {
            double wanted = expected->parameters.items[i].gradient[at] * expected_factor;
            distance += pow(item->gradient[at] * factor - wanted, 2);
            length += wanted * wanted;
        }
        assert_true(length > 0 && isfinite(distance));
        worst = fmax(worst, sqrt(distance / length));
    }
    return worst;
}

bool small_step_has_same_weights(small_step *model, small_step *other) {
    assert_ok(ak_step_settle(model->step));
    assert_ok(ak_step_settle(other->step));
    size_t size = (size_t)model->parameters.block_count * sizeof(float);
    return memcmp(model->parameters.values, other->parameters.values, size) == 0;
}
