/* anekit_quantize through its C interface, and the choice of scales. */
#include "anekit/anekit.h"
#include "passes/quantize_weights.h"
#include "support/models.h"
#include "support/testing.h"
#include "support/trial.h"

/* Both branches use one weight, which the body uses only afterwards. */
static const char branching[] = MIL_MAIN(
    "tensor<fp16, [1, 2]> x, bool p",
    "tensor<fp16, [2, 2]> w = const()[val = tensor<fp16, [2, 2]>([[127, 1.25], [-2.5, 254]])];\n"
    "tensor<fp16, [1, 2]> c = cond(pred = p)\n"
    "  () { tensor<fp16, [1, 2]> a = linear(x = x, weight = w); } -> (a)\n"
    "  () { tensor<fp16, [1, 2]> b = linear(x = x, weight = w); } -> (b);\n"
    "tensor<fp16, [1, 2]> y = linear(x = x, weight = w);",
    "c, y");

static void test_scales_are_the_least_that_reach(void **state) {
    (void)state;
    assert_true(ak_code_scale(127, ANEKIT_FP16) == 1);
    assert_true(ak_code_scale(127.01, ANEKIT_FP16) == 1 + 0x1p-10);
    assert_true(ak_code_scale(127.01, ANEKIT_FP32) == 1 + 0x1p-10);
    assert_true(ak_code_scale(0x1p-24, ANEKIT_FP16) == 0x1p-24);
    assert_true(ak_code_scale(127 * 0x1p-40, ANEKIT_FP32) == 0x1p-40);
    assert_true(ak_code_scale(0, ANEKIT_FP16) > 0);
    assert_true(ak_code_scale(65504, ANEKIT_FP16) * AK_LARGEST_CODE <= 65504);
}

static void test_weights_in_blocks_are_rounded(void **state) {
    (void)state;
    anekit_model *model = model_of_text(branching);
    anekit_model *quantized = NULL;
    assert_int_equal(anekit_quantize(model, NULL, &quantized, NULL), ANEKIT_OK);
    anekit_model_free(model);
    trial subject = trial_open(quantized, &(anekit_compile_options){.engine = "cpu"});
    trial_fill(subject.inputs[0], VALUES(1, 2));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(129, 506));
    trial_expect(subject.outputs[1], VALUES(129, 506));
    trial_close(&subject);
    anekit_model_free(quantized);
}

static void test_a_failure_gives_no_results(void **state) {
    (void)state;
    anekit_model *model = model_of_text(branching);
    anekit_model *quantized = model;
    anekit_quantize_report *report = NULL;
    anekit_quantize_options options = {.skip_count = 1};
    assert_int_equal(anekit_quantize(model, &options, &quantized, &report),
                     ANEKIT_INVALID_ARGUMENT);
    assert_int_equal(anekit_quantize(NULL, NULL, &quantized, &report), ANEKIT_INVALID_ARGUMENT);
    anekit_model *hollow =
        model_of_text(MIL_MAIN("tensor<fp16, [1, 2]> x",
                               "tensor<fp16, [2, 2]> w = const()[val = " MIL_BLOB(
                                   "tensor<fp16, [2, 2]>", "@model_path/w.bin",
                                   64) "];\n"
                                       "tensor<fp16, [1, 2]> y = linear(x = x, weight = w);",
                               "y"));
    assert_int_equal(anekit_quantize(hollow, NULL, &quantized, &report), ANEKIT_NOT_FOUND);
    assert_null(quantized);
    assert_null(report);
    anekit_model_free(hollow);
    anekit_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scales_are_the_least_that_reach),
        cmocka_unit_test(test_weights_in_blocks_are_rounded),
        cmocka_unit_test(test_a_failure_gives_no_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
