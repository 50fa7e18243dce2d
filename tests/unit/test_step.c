/* What the training step promises on any engine. tests/python/test_step.py has PyTorch's gradients.
 */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "support/small_step.h"
#include "support/testing.h"

static const char *const engines[] = {"cpu", "sim"};

#define EACH_ENGINE(engine) for (size_t engine = 0; engine < 2; engine++)

static void micro_batches_add_up_to_a_batch(void **state) {
    (void)state;
    ak_llm_config config = small_config("qwen3");
    small_step whole;
    small_step parts;
    small_step_open(&whole, &config, (ak_step_options){"cpu", .batch = 4});
    small_step_open(&parts, &config, (ak_step_options){"cpu", .batch = 1, .recomputes = true});
    /* The sequences have different numbers of targets, and the first has none. */
    small_batch batch = small_step_batch(&whole, 1);
    for (int i = 0; i < SMALL_SEQUENCE + 7; i++) {
        batch.targets[i] = ANEKIT_NO_TARGET;
    }
    assert_ok(ak_step_accumulate(whole.step, batch.tokens, batch.targets));
    for (int first = 0; first < MOST_SMALL_TOKENS; first += SMALL_SEQUENCE) {
        assert_ok(ak_step_accumulate(parts.step, batch.tokens + first, batch.targets + first));
    }
    assert_true(small_step_gradient_error(&parts, &whole) < 1e-5);
    ak_update_report reports[2];
    assert_ok(ak_step_update(whole.step, &small_update, &reports[0]));
    assert_ok(ak_step_update(parts.step, &small_update, &reports[1]));
    assert_int_equal(reports[1].targets, 3 * SMALL_SEQUENCE - 7);
    assert_true(fabs(reports[0].loss - reports[1].loss) < 1e-5);
    assert_true(fabs(reports[0].gradient_norm / reports[1].gradient_norm - 1) < 1e-5);
    small_step_close(&whole);
    small_step_close(&parts);
}

static void threads_and_evaluations_change_no_bit(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    config.vocabulary = 1500;
    EACH_ENGINE(engine) {
        small_step plain;
        small_step busy;
        small_step_open(&plain, &config, (ak_step_options){engines[engine]});
        small_step_open(&busy, &config, (ak_step_options){engines[engine], .threads = 3});
        small_batch batch = small_step_batch(&busy, 99);
        for (uint64_t seed = 0; seed < 3; seed++) {
            ak_loss loss = {0};
            small_step_accumulate(&plain, seed + 50);
            small_step_accumulate(&busy, seed + 50);
            assert_ok(ak_step_evaluate(busy.step, batch.tokens, batch.targets, &loss));
            assert_true(small_step_train(&plain, seed).loss == small_step_train(&busy, seed).loss);
            assert_ok(ak_step_evaluate(busy.step, batch.tokens, batch.targets, &loss));
        }
        assert_true(small_step_has_same_weights(&plain, &busy));
        small_step_close(&plain);
        small_step_close(&busy);
    }
}

static void a_resumed_step_gives_the_same_bits(void **state) {
    (void)state;
    ak_llm_config config = small_config("gpt2");
    EACH_ENGINE(engine) {
        small_step first;
        small_step resumed;
        small_step_open(&first, &config, (ak_step_options){engines[engine]});
        small_step_train(&first, 1);
        small_step_train(&first, 2);
        assert_ok(ak_step_settle(first.step));

        small_step_draw(&resumed, &config);
        size_t size = (size_t)first.parameters.block_count * sizeof(float);
        memcpy(resumed.parameters.values, first.parameters.values, size);
        memcpy(resumed.parameters.first_moments, first.parameters.first_moments, size);
        memcpy(resumed.parameters.second_moments, first.parameters.second_moments, size);
        assert_ok(small_step_compile(&resumed, (ak_step_options){engines[engine]}));
        ak_step_state saved = ak_step_get_state(first.step);
        assert_ok(ak_step_set_state(resumed.step, &saved));

        assert_int_equal(small_step_train(&first, 3).outcome, AK_UPDATE_APPLIED);
        assert_false(small_step_has_same_weights(&first, &resumed));
        small_step_train(&resumed, 3);
        assert_true(small_step_has_same_weights(&first, &resumed));
        small_step_close(&first);
        small_step_close(&resumed);
    }
}

static void later_steps_neither_compile_nor_allocate(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    EACH_ENGINE(engine) {
        small_step model;
        small_step_open(&model, &config, (ak_step_options){engines[engine]});
        small_step_train(&model, 1);
        uint64_t allocations = ak_allocation_count();
        small_step_accumulate(&model, 2);
        small_step_train(&model, 3);
        assert_int_equal(ak_step_get_counters(model.step).compiles, 4);
        /* The queue makes one record for each request. */
        int64_t requests = engine == 0 ? 0 : 2 * 2 * (config.layers + 1);
        assert_in_range(ak_allocation_count() - allocations, 0, requests);
        small_step_close(&model);
    }
}

/* As if another process had the same micro-batch. */
static anekit_status double_everything(void *context, float *gradients, int64_t gradient_count,
                                       double *totals, int64_t total_count) {
    (void)context;
    for (int64_t i = 0; i < gradient_count; i++) {
        gradients[i] *= 2;
    }
    for (int64_t i = 0; i < total_count; i++) {
        totals[i] *= 2;
    }
    return ANEKIT_OK;
}

static void sums_over_processes_are_averaged(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    small_step alone;
    small_step paired;
    small_step_open(&alone, &config, (ak_step_options){"cpu"});
    small_step_open(&paired, &config, (ak_step_options){"cpu", .sum = double_everything});
    ak_update_report expected = small_step_train(&alone, 1);
    ak_update_report report = small_step_train(&paired, 1);
    assert_int_equal(report.targets, 2 * expected.targets);
    assert_true(report.loss == expected.loss && report.gradient_norm == expected.gradient_norm);

    /* An update with nothing in it must not disturb the one before, which is still pending. */
    assert_ok(ak_step_update(paired.step, &small_update, &report));
    assert_int_equal(report.outcome, AK_UPDATE_NO_TARGETS);
    assert_true(small_step_has_same_weights(&alone, &paired));
    small_step_close(&alone);
    small_step_close(&paired);
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    small_step model;
    small_step_draw(&model, &config);
    assert_fails(ak_step_create(&model.parameters,
                                &(ak_step_options){"cpu", .sequence = 17, .batch = 1}, &model.step),
                 ANEKIT_INVALID_ARGUMENT, "takes from 1 to 16");
    assert_fails(small_step_compile(&model, (ak_step_options){"cpu", .loss_scale = 1000}),
                 ANEKIT_INVALID_ARGUMENT, "power of two");
    assert_ok(small_step_compile(&model, (ak_step_options){"cpu"}));

    small_batch batch = small_step_batch(&model, 1);
    batch.targets[5] = 75;
    assert_fails(ak_step_accumulate(model.step, batch.tokens, batch.targets),
                 ANEKIT_INVALID_ARGUMENT, "target 5 is 75");
    batch.tokens[3] = -1;
    assert_fails(ak_step_accumulate(model.step, batch.tokens, batch.targets),
                 ANEKIT_INVALID_ARGUMENT, "token 3 is -1");

    ak_update_options options = small_update;
    options.beta2 = 1;
    ak_update_report report;
    assert_fails(ak_step_update(model.step, &options, &report), ANEKIT_INVALID_ARGUMENT, "beta2");
    assert_fails(ak_step_set_state(model.step, &(ak_step_state){.loss_scale = 1}),
                 ANEKIT_INVALID_DATA, "state");
    assert_fails(ak_preset_find("huge", &config), ANEKIT_INVALID_ARGUMENT, "stories15m");
    small_step_close(&model);
}

static void divergence_is_an_error(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    EACH_ENGINE(engine) {
        small_step model;
        small_step_draw(&model, &config);
        ak_parameters_at(&model.parameters, 1, AK_UP, AK_ROLE_WEIGHT)->values[0] = INFINITY;
        assert_ok(small_step_compile(&model, (ak_step_options){engines[engine]}));
        small_batch batch = small_step_batch(&model, 1);
        assert_fails(ak_step_accumulate(model.step, batch.tokens, batch.targets), ANEKIT_FAILED,
                     "lower the learning rate");
        small_step_close(&model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(micro_batches_add_up_to_a_batch),
        cmocka_unit_test(threads_and_evaluations_change_no_bit),
        cmocka_unit_test(a_resumed_step_gives_the_same_bits),
        cmocka_unit_test(later_steps_neither_compile_nor_allocate),
        cmocka_unit_test(sums_over_processes_are_averaged),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(divergence_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
