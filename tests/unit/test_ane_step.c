/* The training step on the ane engine, counted and faulted by the stand-in. */
#include <string.h>

#include "support/small_step.h"
#include "support/standin_leaks.h"

/* It must equal sim, which computes for the stand-in but has no surfaces. */
static void assert_trains_as_sim(small_step *model, const ak_llm_config *config) {
    small_step expected;
    small_step_open(&expected, config, (ak_step_options){"sim"});
    for (uint64_t seed = 0; seed < 2; seed++) {
        small_step_accumulate(model, seed + 50);
        small_step_accumulate(&expected, seed + 50);
        assert_int_equal(small_step_train(model, seed).outcome, AK_UPDATE_APPLIED);
        small_step_train(&expected, seed);
    }
    assert_true(small_step_has_same_weights(model, &expected));
    small_step_close(&expected);
}

static void twelve_layers_take_26_dispatches_and_nothing_new(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    config.layers = 12;
    config.vocabulary = 32000;
    small_step model;
    small_step_open(&model, &config, (ak_step_options){"ane", .batch = 1});
    small_step_train(&model, 1);
    standin_counts before = standin_count();
    small_step_train(&model, 2);
    standin_counts after = standin_count();
    assert_int_equal(after.evaluations - before.evaluations, 26);
    assert_int_equal(after.compiles, 4);
    assert_int_equal(after.loads, 4);
    assert_int_equal(after.surfaces_created, before.surfaces_created);
    assert_int_equal(after.requests_created, before.requests_created);

    ak_step_counters counters = ak_step_get_counters(model.step);
    assert_int_equal(counters.dispatches, after.evaluations);
    assert_true(counters.flops > 0 && counters.ane_flops == counters.flops);
    small_step_close(&model);
}

static void any_layout_of_surfaces_gives_the_same_weights(void **state) {
    (void)state;
    standin_set(STANDIN_WIDEN, "2");
    standin_set(STANDIN_SHUFFLE, "1");
    ak_llm_config config = small_config("qwen3");
    config.layers = 3;
    small_step model;
    small_step_open(&model, &config, (ak_step_options){"ane"});
    assert_trains_as_sim(&model, &config);
    small_step_close(&model);
}

static void a_refused_layer_runs_as_two_halves(void **state) {
    (void)state;
    standin_set(STANDIN_REFUSE_OPS, "softmax+silu");
    ak_llm_config config = small_config("llama");
    small_step model;
    small_step_open(&model, &config, (ak_step_options){"ane"});
    assert_non_null(strstr(ak_step_note(model.step, 0), "each layer runs as two programs"));
    assert_trains_as_sim(&model, &config);
    ak_step_counters counters = ak_step_get_counters(model.step);
    assert_int_equal(counters.dispatches, counters.micro_batches * (4 * config.layers + 2));
    small_step_close(&model);
}

static void only_auto_moves_a_refused_op_to_the_cpu(void **state) {
    (void)state;
    standin_set(STANDIN_REFUSE_OPS, "silu");
    ak_llm_config config = small_config("llama");
    small_step model;
    small_step_draw(&model, &config);
    assert_int_not_equal(small_step_compile(&model, (ak_step_options){"ane"}), ANEKIT_OK);
    assert_non_null(strstr(anekit_error_message(), "compiling feed_forward_forward"));
    assert_ok(small_step_compile(&model, (ak_step_options){"auto"}));
    assert_int_equal(small_step_train(&model, 1).outcome, AK_UPDATE_APPLIED);
    small_step_close(&model);
}

static void a_failed_dispatch_loses_only_its_update(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    small_step model;
    small_step_open(&model, &config, (ak_step_options){"ane"});
    small_batch batch = small_step_batch(&model, 9);
    for (int64_t passed = 0; passed < 2 * (config.layers + 1); passed++) {
        standin_inject(STANDIN_FAULT_OVERFLOW, passed, STANDIN_FOREVER);
        assert_int_not_equal(ak_step_accumulate(model.step, batch.tokens, batch.targets),
                             ANEKIT_OK);
        assert_non_null(strstr(anekit_error_message(), "overflow"));
    }
    standin_inject(STANDIN_FAULT_NONE, 0, 0);
    assert_trains_as_sim(&model, &config);
    small_step_close(&model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        leak_test(twelve_layers_take_26_dispatches_and_nothing_new),
        leak_test(any_layout_of_surfaces_gives_the_same_weights),
        leak_test(a_refused_layer_runs_as_two_halves),
        leak_test(only_auto_moves_a_refused_op_to_the_cpu),
        leak_test(a_failed_dispatch_loses_only_its_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
