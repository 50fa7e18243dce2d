/* The mechanisms of the cost model, each against what was published about the hardware. */
#include <math.h>
#include <stdio.h>

#include "anekit/workloads.h"
#include "llm/llm.h"
#include "support/testing.h"
#include "support/trial.h"
#include "train/parameters.h"

/* Valid until the next call. */
static const anekit_plan *plan_of(const char *chip, const char *api, const char *family,
                                  const char *params) {
    static anekit_plan *latest;
    anekit_plan_free(latest);
    anekit_workload row = {.chip = chip, .api = api, .family = family, .params = params};
    assert_ok(anekit_workload_plan(&row, NULL, &latest));
    return latest;
}

static const anekit_plan *convs(const char *chip, const char *params) {
    return plan_of(chip, "inmem", "conv_chain", params);
}

static double work_us(const char *chip, const char *params) {
    return convs(chip, params)->segments[0].work_us;
}

static void assert_between(double value, double low, double high) {
    if (!(value >= low && value <= high)) {
        fail_msg("%g is not from %g to %g", value, low, high);
    }
}

static void test_channel_groups_are_those_read_from_compiled_programs(void **state) {
    (void)state;
    assert_int_equal(convs("m6", "c=64 cout=256 h=32 w=32 k=5")->layers[0].channel_group, 16);
    assert_int_equal(convs("m6", "c=256 h=32 w=32 k=5")->layers[0].channel_group, 4);
    assert_int_equal(convs("m6", "c=512 h=32 w=32 k=5")->layers[0].channel_group, 2);
    assert_int_equal(convs("m6", "c=256 h=1 w=128")->layers[0].passes, 1);
    assert_int_equal(convs("m6", "c=272 h=1 w=128")->layers[0].passes, 2);
    double step = work_us("m6", "c=272 h=1 w=128 depth=96 weights=shared") /
                  work_us("m6", "c=256 h=1 w=128 depth=96 weights=shared");
    assert_between(step, 1.2, 1.45);
}

static void test_each_tile_reloads_weights_unless_they_are_shared(void **state) {
    (void)state;
    const anekit_plan_layer *middle = &convs("m4", "c=512 h=64 w=64 depth=3")->layers[1];
    assert_int_equal(middle->tiles, 5);
    assert_true(middle->is_input_resident && middle->is_output_resident);
    assert_true(middle->weight_traffic == 5 * middle->weight_bytes);
    assert_true(middle->activation_traffic == 0);
    assert_true(
        convs("m4", "c=512 h=64 w=64 depth=3 weights=shared")->layers[1].are_weights_resident);
    assert_false(
        convs("m4", "c=512 h=8 w=8 k=3 depth=3 weights=shared")->layers[1].are_weights_resident);
    assert_int_equal(convs("m4", "c=512 h=128 w=128")->layers[0].tiles, 1);
}

static void test_the_notch_is_at_its_sizes_and_on_its_chips(void **state) {
    (void)state;
    assert_true(convs("m4-max", "c=4096 h=1 w=64")->layers[0].is_in_notch);
    assert_true(convs("m4-max", "c=2048 cout=4096 h=1 w=64")->layers[0].is_in_notch);
    assert_false(convs("m4-max", "c=4160 h=1 w=64")->layers[0].is_in_notch);
    assert_true(work_us("m4-max", "c=4096 h=1 w=64") > 2 * work_us("m4-max", "c=4608 h=1 w=64"));
    assert_true(work_us("m5-max", "c=4096 h=1 w=64") < work_us("m5-max", "c=4608 h=1 w=64"));
}

static double gain(const char *chip, const char *params, const char *change) {
    char changed[128];
    (void)snprintf(changed, sizeof changed, "%s %s", params, change);
    return work_us(chip, params) / work_us(chip, changed);
}

static void test_int8_zeros_and_winograd_gain_where_they_should(void **state) {
    (void)state;
    const char *deep = "c=512 h=64 w=64 depth=64";
    assert_between(gain("m4", deep, "prec=w8a8"), 1.8, 2);
    assert_between(gain("m2", deep, "prec=w8a8"), 1, 1.05);
    assert_between(gain("m4", deep, "prec=w8"), 1, 1.02);
    assert_between(gain("m5-pro", deep, "zeros=0.74"), 1.7, 2.1);
    /* Where weights set the pace, int8 halves them, but M1 expands them first. */
    assert_between(gain("m4", "c=3072 h=1 w=32", "prec=w8"), 1.8, 2);
    assert_between(gain("m1", "c=3072 h=1 w=32", "prec=w8"), 1, 1);
    const char *wide = "c=256 h=32 w=32 k=3 depth=8";
    assert_between(work_us("m4", wide) / work_us("m5", wide), 1.4, 1.8);
    assert_false(convs("m5", "c=256 h=32 w=32 k=3 dilation=2")->layers[0].uses_winograd);
}

static void test_two_engines_share_only_enough_positions(void **state) {
    (void)state;
    assert_int_equal(convs("m6", "c=512 h=1 w=128 depth=64 weights=shared")->engines, 1);
    assert_int_equal(convs("m3-ultra", "c=512 h=1 w=256 depth=64 weights=shared")->engines, 1);
    assert_int_equal(convs("m6", "c=512 h=1 w=256 depth=64 weights=shared")->layers[1].split,
                     ANEKIT_SPLIT_POSITIONS);
    assert_int_equal(convs("m6", "c=2048 h=16 w=16 depth=16")->layers[1].split,
                     ANEKIT_SPLIT_CHANNELS);
}

static void test_only_the_python_path_copies(void **state) {
    (void)state;
    const char *params = "op=relu rows=2048 cols=4096";
    assert_int_equal(plan_of("m4", "e5rt_py", "elementwise", params)->bound, ANEKIT_BOUND_COPIES);
    assert_int_equal(plan_of("m4", "coreml", "elementwise", params)->bound,
                     ANEKIT_BOUND_ACTIVATIONS);
}

static void check_plan(const anekit_plan *plan) {
    double sum_us = 0;
    for (int bound = 0; bound < ANEKIT_BOUND_COUNT; bound++) {
        sum_us += plan->time_by_bound_us[bound];
    }
    assert_between(sum_us / plan->latency_us, 0.999999, 1.000001);
    assert_between(plan->latency_us, plan->latency_low_us, plan->latency_high_us);
    assert_between(plan->latency_us, 50, 1e5);
    assert_between(plan->watts, 0.1, 25);
    assert_true(plan->ane_flops / plan->latency_us * 1e6 < plan->peak_int8_ops);
}

static void test_every_chip_path_and_family_is_sensible(void **state) {
    (void)state;
    static const char *const forms[] = {"", " Pro", " Max", " Ultra"};
    static const char *const rows[][2] = {
        {"conv", "n=2 c=96 h=28 w=28 k=7 groups=96 stride=2 io=fp32 bias=1"},
        {"w8a8_chain", "c=512 h=32 w=32 depth=4 act=relu"},
        {"s2d_chain", "c=1024 h=32 w=32 depth=2 block=4"},
        {"matmul", "m=512 k=1024 n=256 rhs=input batch=2"},
        {"elementwise", "op=add rows=64 cols=4096 inputs=4 branches=2"},
        {"reduce", "op=mean rows=64 cols=4096"},
        {"norm", "op=rms_norm rows=64 cols=4096"},
        {"fused", "graph=matmul_bias_leaky_relu_layer_norm m=256 k=256 n=256"},
        {"fused", "graph=attention seq=256 dim=256 heads=4"},
        {"conv", "c=16 h=1 w=70000 kh=1 kw=17"},
    };
    size_t turn = 0;
    for (int chip = 0; chip < 6 * 4; chip++) {
        char name[16];
        (void)snprintf(name, sizeof name, "M%d%s", 1 + chip / 4, forms[chip % 4]);
        for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
            check_plan(plan_of(name, anekit_api_name((turn + i) % 4), rows[i][0], rows[i][1]));
        }
        turn++;
    }
}

#define IMAGE "tensor<fp16, [1, 8, 32, 32]>"

static void test_layers_keep_their_ops_and_sources_across_segments(void **state) {
    (void)state;
    anekit_model *model = trial_model(
        "func main<ios18>(" IMAGE " x) {\n" IMAGE " a = add(x = x, y = x);\n" IMAGE
        " b = relu(x = a);\n" IMAGE " c = tan(x = b);\n" IMAGE " d = mul(x = c, y = b); } -> (d);");
    anekit_plan *plan = NULL;
    assert_ok(anekit_plan_create(model, NULL, &plan));
    assert_int_equal(plan->segment_count, 3);
    assert_int_equal(plan->calls, 2);
    assert_string_equal(plan->segments[1].engine, "cpu");
    const anekit_plan_layer *first = &plan->layers[0];
    assert_int_equal(first->op_count, 2);
    assert_string_equal(first->ops[1].name, "b");
    assert_int_equal(first->ops[1].line, first->ops[0].line + 1);
    assert_int_equal(plan->layers[2].source_count, 2);
    assert_int_equal(plan->layers[2].sources[0], 1);
    assert_int_equal(plan->layers[2].sources[1], 0);
    anekit_plan_free(plan);

    assert_ok(anekit_plan_create(model, &(anekit_plan_options){.engine = "auto"}, &plan));
    assert_true(plan->segment_count == 1 && plan->engines == 0 && plan->watts == 0);
    anekit_plan_free(plan);
    assert_fails(anekit_plan_create(model, &(anekit_plan_options){.api = "metal"}, &plan),
                 ANEKIT_INVALID_ARGUMENT, "coreml");
    assert_null(plan);
    anekit_model_free(model);
}

static void test_auto_keeps_a_segment_only_if_that_is_sooner(void **state) {
    (void)state;
    int kept = 0;
    for (int width = 32; width <= 4096; width *= 2) {
        char params[64];
        (void)snprintf(params, sizeof params, "c=256 h=1 w=%d", width);
        anekit_model *model = NULL;
        assert_ok(anekit_workload_build(&(anekit_workload){.family = "conv", .params = params}, 1,
                                        &model));
        static const char *const engines[] = {"ane", "cpu", "auto"};
        double us[3];
        for (int i = 0; i < 3; i++) {
            anekit_plan *plan = NULL;
            assert_ok(anekit_plan_create(
                model, &(anekit_plan_options){.chip = "m4", .engine = engines[i]}, &plan));
            us[i] = plan->latency_us;
            anekit_plan_free(plan);
        }
        assert_true(us[2] == fmin(us[0], us[1]));
        kept += us[2] == us[0];
        anekit_model_free(model);
    }
    assert_in_range(kept, 1, 7);
}

static void test_a_larger_language_model_repays_the_engine_sooner(void **state) {
    (void)state;
    ak_llm_config config;
    int64_t tiny = 0;
    int64_t large = 0;
    assert_ok(ak_preset_find("tiny", &config));
    assert_ok(ak_least_ane_tokens(&config, "m4", &tiny));
    assert_ok(ak_preset_find("stories110m", &config));
    assert_ok(ak_least_ane_tokens(&config, "m4", &large));
    assert_in_range(large, 8, 64);
    assert_true(tiny > large);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_channel_groups_are_those_read_from_compiled_programs),
        cmocka_unit_test(test_each_tile_reloads_weights_unless_they_are_shared),
        cmocka_unit_test(test_the_notch_is_at_its_sizes_and_on_its_chips),
        cmocka_unit_test(test_int8_zeros_and_winograd_gain_where_they_should),
        cmocka_unit_test(test_two_engines_share_only_enough_positions),
        cmocka_unit_test(test_only_the_python_path_copies),
        cmocka_unit_test(test_every_chip_path_and_family_is_sensible),
        cmocka_unit_test(test_layers_keep_their_ops_and_sources_across_segments),
        cmocka_unit_test(test_auto_keeps_a_segment_only_if_that_is_sooner),
        cmocka_unit_test(test_a_larger_language_model_repays_the_engine_sooner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
