/* The rules' queries, check, compare and range scaling through their C interfaces. */
#include <math.h>

#include "analysis/ranges.h"
#include "anekit/anekit.h"
#include "base/memory.h"
#include "support/models.h"
#include "support/testing.h"
#include "target/rules.h"

#define WIDTH 4

/* Refused everywhere, miscomputed on M1, and refused only for an omitted argument. */
static const char faulty[] = "program(1.3) { func main<ios18>(tensor<fp16, [1, 4]> x) {\n"
                             "  tensor<fp16, [1, 4]> a = tan(x = x);\n"
                             "  tensor<fp16, [1, 4]> b = softplus(x = a);\n"
                             "  tensor<fp16, [1, 4]> c = rsqrt(x = b);\n"
                             "} -> (c); }";

/* With inputs of 100 its sum overflows, though its output is in range. */
static const char overflowing[] =
    "program(1.3) { func main<ios18>(tensor<fp16, [1, 4]> x) {\n"
    "  tensor<fp16, [1, 1]> sum = linear(x = x, weight = tensor<fp16, [1, 4]>([[1000, 1000, 1000, "
    "1000]]));\n"
    "  tensor<fp16, [1, 1]> y = sqrt(x = sum);\n"
    "} -> (y); }";

static anekit_named_array input_of(float *values) {
    return (anekit_named_array){"x", {{ANEKIT_FP32, 2, {1, WIDTH}}, values}};
}

static void node_queries_tell_refusal_from_miscomputation(void **state) {
    (void)state;
    anekit_model *model = model_of_text(faulty);
    const ak_node *tangent = anekit_model_function(model, 0)->body.first;
    const ak_node *softplus = tangent->next;
    const ak_node *root = softplus->next;
    const ak_chip *m1 = ak_chip_get(AK_CHIP_M1);
    uint64_t allocations = ak_allocation_count();
    assert_string_equal(ak_node_refusal(tangent, m1)->id, "O1");
    assert_null(ak_node_refusal(softplus, m1));
    assert_string_equal(ak_node_error(softplus, m1)->id, "N9");
    assert_null(ak_node_error(softplus, ak_chip_get(AK_CHIP_M4)));
    assert_null(ak_node_error(root, m1));
    assert_int_equal(ak_node_breaks(root, m1, AK_RULE_T3), AK_ERROR);
    assert_int_equal(ak_allocation_count(), allocations);
    assert_fails(ak_check_graph(anekit_model_function(model, 0), m1), ANEKIT_FAILED,
                 "line 2: tan 'a' breaks rule O1 on M1");
    anekit_model_free(model);
}

static void a_report_outlives_its_model(void **state) {
    (void)state;
    anekit_model *model = model_of_text(faulty);
    anekit_check_report *report = NULL;
    assert_fails(anekit_check(model, &(anekit_check_options){"m0"}, &report),
                 ANEKIT_INVALID_ARGUMENT, "unknown chip");
    assert_null(report);
    assert_ok(anekit_check(model, &(anekit_check_options){"all"}, &report));
    anekit_model_free(model);
    const anekit_finding *last = &report->findings[report->finding_count - 1];
    assert_string_equal(last->rule.id, "T3");
    assert_string_equal(last->name, "c");
    assert_string_equal(last->message, "it omits epsilon");
    assert_int_equal(report->outlook_count, AK_CHIP_COUNT);
    anekit_check_report_free(report);
}

static void ranges_cover_every_sample_beyond_fp16(void **state) {
    (void)state;
    anekit_model *model = model_of_text(overflowing);
    const ak_graph *graph = anekit_model_function(model, 0);
    anekit_named_array samples[] = {input_of((float[]){100, 100, 100, 100}),
                                    input_of((float[]){-3, 0, 0, 0})};
    anekit_calibration *calibration = NULL;
    assert_ok(anekit_calibration_from_arrays(samples, 1, 2, &calibration));
    ak_value_range *ranges = NULL;
    assert_ok(ak_collect_ranges(graph, calibration, NULL, NULL, &ranges));
    const ak_node *sum = graph->body.first;
    assert_true(ranges[sum->results[0]->id].min == -3000);
    assert_true(ranges[sum->results[0]->id].max == 400000);
    assert_int_equal(ranges[sum->next->results[0]->id].count, 1); /* the NaN is left out */
    ak_free(ranges);

    samples[1].name = "z";
    assert_fails(ak_collect_ranges(graph, calibration, NULL, NULL, &ranges),
                 ANEKIT_INVALID_ARGUMENT, "input 'x': sample 1 has no array");
    samples[1] = input_of((float[]){0, NAN, 0, 0});
    assert_fails(ak_collect_ranges(graph, calibration, NULL, NULL, &ranges), ANEKIT_INVALID_DATA,
                 "element 1 is nan");
    anekit_calibration_free(calibration);
    assert_fails(anekit_calibration_from_arrays(samples, 1, 0, &calibration),
                 ANEKIT_INVALID_ARGUMENT, "needs a sample");
    anekit_model_free(model);
}

static double error_on_sim(const anekit_model *model, const anekit_named_array *input) {
    anekit_comparison *comparison = NULL;
    anekit_compare_options options = {.inputs = input, .input_count = 1};
    assert_ok(anekit_compare(model, &options, &comparison));
    double error = comparison->outputs[0].difference.relative_error;
    anekit_comparison_free(comparison);
    return error;
}

static void scaling_mends_what_compare_finds(void **state) {
    (void)state;
    anekit_model *model = model_of_text(overflowing);
    anekit_named_array input = input_of((float[]){100, 100, 100, 100});
    anekit_calibration *calibration = NULL;
    assert_ok(anekit_calibration_from_arrays(&input, 1, 1, &calibration));
    anekit_model *scaled = NULL;
    anekit_scaling_summary summary;
    assert_ok(anekit_legalize_calibrated(model, NULL, calibration, &scaled, &summary));
    assert_int_equal(summary.sums_lowered, 1);
    assert_int_equal(anekit_model_warning_count(scaled), 0);
    assert_true(error_on_sim(model, &input) > 0.5);
    assert_true(error_on_sim(scaled, &input) < 1e-3);

    anekit_comparison *comparison = NULL;
    assert_fails(anekit_compare(model, &(anekit_compare_options){0}, &comparison),
                 ANEKIT_INVALID_ARGUMENT, "input 'x': it is not given");
    anekit_model_free(scaled);
    anekit_calibration_free(calibration);
    anekit_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(node_queries_tell_refusal_from_miscomputation),
        cmocka_unit_test(a_report_outlives_its_model),
        cmocka_unit_test(ranges_cover_every_sample_beyond_fp16),
        cmocka_unit_test(scaling_mends_what_compare_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
