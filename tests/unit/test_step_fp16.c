/* The training step in the Neural Engine's arithmetic, and within its rules. */
#include <math.h>
#include <string.h>

#include "anekit/check.h"
#include "anekit/legalize.h"
#include "base/checked.h"
#include "ir/emit.h"
#include "ir/model.h"
#include "llm/stage.h"
#include "support/small_step.h"
#include "support/testing.h"
#include "train/step/watch.h"

/* Of a parameter's gradient, relative to fp32. The engine's tables alone are off by about 1%. */
#define GRADIENT_ERROR 0.03
#define CHIP_COUNT 6
#define MOST_TOTALS 8

static void assert_gradients_match(small_step *model, small_step *expected) {
    small_step_accumulate(model, 1);
    small_step_accumulate(expected, 1);
    double error = small_step_gradient_error(model, expected);
    if (!(error < GRADIENT_ERROR)) {
        fail_msg("a gradient is off by %g", error);
    }
}

static void gradients_are_near_those_of_fp32(void **state) {
    (void)state;
    const struct {
        const char *family;
        int64_t vocabulary;
        ak_step_options options;
    } cases[] = {
        {"llama", 75, {"sim", "m4"}},
        {"qwen3", 75, {"sim", "m1", .recomputes = true}},
        {"gpt2", 75, {"sim", "m2"}},
        {"llama", 16500, {"sim", "m6", .batch = 1}},
    };
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        ak_llm_config config = small_config(cases[i].family);
        config.vocabulary = cases[i].vocabulary;
        small_step model;
        small_step expected;
        small_step_open(&model, &config, cases[i].options);
        small_step_open(&expected, &config,
                        (ak_step_options){"cpu", .batch = cases[i].options.batch});
        assert_gradients_match(&model, &expected);
        assert_int_equal(ak_step_get_counters(model.step).dispatches, 2 * (config.layers + 1));
        small_step_close(&model);
        small_step_close(&expected);
    }
}

static void set_loss_scale(small_step *model, double scale) {
    ak_step_state state = ak_step_get_state(model->step);
    state.loss_scale = scale;
    assert_ok(ak_step_set_state(model->step, &state));
}

static void scale_part(small_step *model, int64_t layer, ak_llm_part part, float factor) {
    const ak_parameter *item = ak_parameters_at(&model->parameters, layer, part, AK_ROLE_WEIGHT);
    for (int64_t i = 0; i < item->count; i++) {
        item->values[i] *= factor;
    }
}

static void a_bad_scale_skips_updates_until_it_is_mended(void **state) {
    (void)state;
    const struct {
        double scale;
        ak_update_outcome outcome;
    } cases[] = {{0x1p22, AK_UPDATE_OVERFLOWED}, {0x1p-10, AK_UPDATE_VANISHED}};
    ak_llm_config config = small_config("llama");
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        small_step model;
        small_step untouched;
        small_step_open(&model, &config, (ak_step_options){"sim"});
        small_step_open(&untouched, &config, (ak_step_options){"cpu"});
        set_loss_scale(&model, cases[i].scale);
        assert_int_equal(small_step_train(&model, 1).outcome, cases[i].outcome);
        assert_true(small_step_has_same_weights(&model, &untouched));
        assert_int_equal(ak_step_get_state(model.step).skipped, 1);

        ak_update_report report;
        for (uint64_t seed = 2; seed < 7; seed++) {
            report = small_step_train(&model, seed);
        }
        assert_int_equal(report.outcome, AK_UPDATE_APPLIED);
        assert_in_range((int64_t)report.loss_scale, 1 << 8, 1 << 16);
        small_step_close(&model);
        small_step_close(&untouched);
    }
}

static void a_fixed_scale_stays(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    small_step model;
    small_step_open(&model, &config, (ak_step_options){"sim", .loss_scale = 0x1p22});
    ak_update_report report = small_step_train(&model, 1);
    assert_true(report.outcome == AK_UPDATE_OVERFLOWED && isinf(report.gradient_norm));
    assert_true(ak_step_get_state(model.step).loss_scale == 0x1p22);
    small_step_close(&model);

    small_step_open(&model, &config, (ak_step_options){"sim", .loss_scale = 0x1p-10});
    assert_int_equal(small_step_train(&model, 1).outcome, AK_UPDATE_APPLIED);
    assert_non_null(strstr(ak_step_note(model.step, 0), "gradients vanish"));
    small_step_close(&model);
}

/* y = (x x^T) / 64, which is finite even if the product is not. */
static void compile_watched(ak_stage *stage) {
    anekit_builder *builder = NULL;
    assert_ok(ak_builder_create("main", AK_IOS18, &builder));
    anekit_type type = ak_tensor_type(ANEKIT_FP16, AK_DIMS(1, 2));
    ak_value *x = anekit_builder_input(builder, "x", &type);
    ak_value *y = ak_emit_matmul(builder, x, false, x, true);
    anekit_builder_output(builder, "y", ak_emit_with_number(builder, AK_OP_mul, y, 1.0 / 64));
    ak_graph *graph = NULL;
    assert_ok(ak_builder_finish(builder, &graph));
    assert_ok(ak_watch_range(&graph, &(ak_watch_options){"peak"}));
    anekit_model *model = NULL;
    assert_ok(ak_model_create(&model));
    assert_ok(ak_model_add_function(model, graph));
    assert_ok(anekit_compile(model, &(anekit_compile_options){"sim"}, &stage->program));
    anekit_model_free(model);
    ak_graph_release(graph);
    anekit_builder_free(builder);
}

static void the_peak_shows_an_overflow_that_a_later_op_hides(void **state) {
    (void)state;
    ak_stage stage = {0};
    compile_watched(&stage);
    anekit_buffer *buffers[3];
    const char *names[] = {"x", "peak", "y"};
    for (size_t i = 0; i < AK_COUNT_OF(names); i++) {
        assert_ok(anekit_buffer_create(stage.program, names[i], &buffers[i]));
    }
    const float inputs[][2] = {{30, 40}, {300, 400}};
    const float expected[][2] = {{2500, 2500.0F / 64}, {INFINITY, 1024}};
    for (size_t run = 0; run < AK_COUNT_OF(inputs); run++) {
        assert_ok(ak_write_rows(buffers[0], 0, 1, inputs[run]));
        assert_ok(anekit_run(stage.program, buffers, buffers + 1));
        for (size_t output = 0; output < 2; output++) {
            float value = 0;
            assert_ok(ak_read_rows(buffers[1 + output], 0, 1, &value));
            assert_true(value == expected[run][output]);
        }
    }
    for (size_t i = 0; i < AK_COUNT_OF(names); i++) {
        anekit_buffer_free(buffers[i]);
    }
    ak_stage_release(&stage);
}

/* The other process's totals are kept by its own update, and added in this one's. */
static anekit_status exchange_totals(void *context, float *gradients, int64_t gradient_count,
                                     double *totals, int64_t total_count) {
    (void)gradients;
    (void)gradient_count;
    double *shared = context;
    assert_in_range(total_count, 1, MOST_TOTALS);
    for (int64_t i = 0; i < total_count; i++) {
        shared[i] += totals[i];
        totals[i] = shared[i];
    }
    return ANEKIT_OK;
}

static void processes_agree_on_overflow_and_on_the_stream_scale(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    double shared[MOST_TOTALS] = {0};
    ak_step_options options = {"sim", .sum = exchange_totals, .sum_context = shared};
    small_step troubled;
    small_step calm;
    small_step_open(&troubled, &config, options);
    small_step_open(&calm, &config, options);
    assert_ok(ak_step_set_state(troubled.step,
                                &(ak_step_state){.loss_scale = 0x1p22, .stream_scale = 0.25}));
    assert_int_equal(small_step_train(&troubled, 1).outcome, AK_UPDATE_OVERFLOWED);
    assert_int_equal(small_step_train(&calm, 2).outcome, AK_UPDATE_OVERFLOWED);
    assert_true(ak_step_get_state(calm.step).stream_scale == 0.25);
    small_step_close(&troubled);
    small_step_close(&calm);
}

static void a_stream_beyond_fp16_is_scaled_down(void **state) {
    (void)state;
    ak_llm_config config = small_config("llama");
    small_step models[2];
    for (size_t i = 0; i < 2; i++) {
        small_step_draw(&models[i], &config);
        scale_part(&models[i], 1, AK_UP, 100);
        scale_part(&models[i], 1, AK_DOWN, 1000);
        assert_ok(small_step_compile(&models[i], (ak_step_options){i == 0 ? "sim" : "cpu"}));
    }
    ak_update_report report = small_step_train(&models[0], 1);
    ak_update_report expected = small_step_train(&models[1], 1);
    assert_true(ak_step_get_state(models[0].step).stream_scale < 1);
    assert_non_null(strstr(ak_step_note(models[0].step, 0), "residual stream"));
    assert_true(fabs(report.loss / expected.loss - 1) < 0.002);
    assert_true(fabs(report.gradient_norm / expected.gradient_norm - 1) < GRADIENT_ERROR);
    small_step_close(&models[0]);
    small_step_close(&models[1]);
}

/* Each part in turn is made so large that its product overflows, and the next so small that the
 * infinity would come out of it as an ordinary number. */
static void no_part_overflows_unnoticed(void **state) {
    (void)state;
    const struct {
        ak_llm_part large;
        float factor;
        ak_llm_part small;
    } cases[] = {
        {AK_FFN_NORM, 4e4F, AK_UP}, {AK_VALUE, 6e4F, AK_ATTENTION_OUT},
        {AK_KEY, 6e4F, AK_QUERY},   {AK_UP, 6e4F, AK_DOWN},
        {AK_GATE, 6e4F, AK_UP},     {AK_FINAL_NORM, 4e4F, AK_EMBEDDING},
    };
    ak_llm_config config = small_config("llama");
    config.layers = 1;
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        small_step model;
        small_step_draw(&model, &config);
        scale_part(&model, 0, cases[i].large, cases[i].factor);
        scale_part(&model, 0, cases[i].small, 1e-2F);
        if (cases[i].large == AK_FFN_NORM) {
            scale_part(&model, 0, AK_GATE, 0);
        }
        assert_ok(small_step_compile(&model, (ak_step_options){"sim"}));
        small_batch batch = small_step_batch(&model, 1);
        assert_fails(ak_step_accumulate(model.step, batch.tokens, batch.targets), ANEKIT_FAILED,
                     "overflow fp16");
        small_step_close(&model);
    }
}

static void assert_legal(const char *name, const anekit_model *model, const char *chip) {
    anekit_check_report *report = NULL;
    assert_ok(anekit_check(model, &(anekit_check_options){chip}, &report));
    for (size_t i = 0; i < report->finding_count; i++) {
        const anekit_finding *finding = &report->findings[i];
        if (finding->severity == ANEKIT_SEVERITY_ERROR) {
            fail_msg("%s on %s: %s: %s", name, chip, finding->rule.id, finding->message);
        }
    }
    assert_int_equal(report->outlooks[0].segments, 1);
    assert_int_equal(report->outlooks[0].cpu_ops, 0);
    anekit_check_report_free(report);
}

/* Both as it is written, and as the engine would get it. */
static anekit_status check_program(void *context, const char *name, const anekit_model *model,
                                   int64_t runs) {
    (void)runs;
    ++*(int *)context;
    for (size_t chip = 0; chip < CHIP_COUNT; chip++) {
        anekit_model *legal = NULL;
        assert_ok(
            anekit_legalize(model, &(anekit_legalize_options){anekit_chip_name(chip)}, &legal));
        assert_legal(name, model, anekit_chip_name(chip));
        assert_legal(name, legal, anekit_chip_name(chip));
        anekit_model_free(legal);
    }
    return ANEKIT_OK;
}

/* The programs are the same at any depth, so one layer saves memory here. */
static void stories110m_is_four_legal_programs_on_every_chip(void **state) {
    (void)state;
    ak_parameters parameters = {.ties_head = true};
    assert_ok(ak_preset_find("stories110m", &parameters.config));
    parameters.config.layers = 1;
    assert_ok(ak_parameters_lay_out(&parameters));
    int programs = 0;
    ak_step_options options = {"sim", .sequence = 256, .batch = 4};
    assert_ok(ak_step_visit_models(&parameters, &options, check_program, &programs));
    assert_int_equal(programs, 4);
    ak_parameters_release(&parameters);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_are_near_those_of_fp32),
        cmocka_unit_test(a_bad_scale_skips_updates_until_it_is_mended),
        cmocka_unit_test(a_fixed_scale_stays),
        cmocka_unit_test(the_peak_shows_an_overflow_that_a_later_op_hides),
        cmocka_unit_test(processes_agree_on_overflow_and_on_the_stream_scale),
        cmocka_unit_test(a_stream_beyond_fp16_is_scaled_down),
        cmocka_unit_test(no_part_overflows_unnoticed),
        cmocka_unit_test(stories110m_is_four_legal_programs_on_every_chip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
