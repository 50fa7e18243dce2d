/* The experiments from C: their full sizes, the power of their check, and failures. */
#include <string.h>

#include "analysis/experiments/rig.h"
#include "anekit/anekit.h"
#include "base/memory_testing.h"
#include "support/testing.h"

static const anekit_bench_options hasty = {
    .engine = "cpu", .threads = 1, .size = "tiny", .seconds = 1e-9, .warm_up_seconds = 1e-9};

static const anekit_measurement *point_of(const anekit_bench *bench, const char *name,
                                          size_t index) {
    size_t experiment = 0;
    assert_ok(anekit_experiment_find(name, &experiment));
    return anekit_bench_point(bench, experiment, index);
}

static void assert_is_one_call(const anekit_measurement *point, const char *chip) {
    anekit_workload row = {.chip = chip, .family = point->family, .params = point->params};
    anekit_plan *plan = NULL;
    assert_ok(anekit_workload_plan(&row, NULL, &plan));
    assert_int_equal(plan->segment_count, 1);
    assert_string_equal(plan->segments[0].engine, "ane");
    anekit_plan_free(plan);
}

/* They are too large to run here. */
static void full_sizes_are_legal_on_every_chip(void **state) {
    (void)state;
    for (size_t chip = 0; anekit_chip_name(chip) != NULL; chip++) {
        anekit_bench_options options = {.engine = "sim", .size = "full"};
        options.chip = anekit_chip_name(chip);
        anekit_bench *bench = NULL;
        assert_ok(anekit_bench_create(&options, &bench));
        for (size_t i = 0; anekit_experiment_at(i).name != NULL; i++) {
            for (size_t j = 0; j < anekit_experiment_at(i).point_count; j++) {
                const anekit_measurement *point = anekit_bench_point(bench, i, j);
                if (point->params != NULL && strchr(point->params, '+') == NULL) {
                    assert_is_one_call(point, options.chip);
                }
            }
        }
        anekit_bench_free(bench);
    }
}

static void run_chain(const char *params, const char *engine, ak_rig *out_rig) {
    anekit_workload row = {.family = "conv_chain", .params = params};
    anekit_model *model = NULL;
    assert_ok(anekit_workload_build(&row, 1, &model));
    anekit_compile_options options = {.engine = engine, .threads = 1};
    assert_ok(ak_rig_open(&model, 1, &options, 1, out_rig));
    assert_ok(ak_rig_run(out_rig));
    anekit_model_free(model);
}

static double error_of(const ak_rig *rig, const ak_rig *oracle) {
    double error = 0;
    assert_ok(ak_rig_compare(rig, oracle, &error));
    return error;
}

static void the_widest_tolerance_tells_rounding_from_mistakes(void **state) {
    (void)state;
    anekit_bench *bench = NULL;
    assert_ok(anekit_bench_create(&(anekit_bench_options){.size = "full"}, &bench));
    assert_non_null(strstr(point_of(bench, "precision", 4)->params, "depth=48 prec=w8a8"));
    double tolerance = point_of(bench, "precision", 4)->tolerance;
    anekit_bench_free(bench);

    ak_rig oracle;
    ak_rig right;
    ak_rig shorter;
    run_chain("c=128 h=4 w=32 depth=48 prec=w8a8", "cpu", &oracle);
    run_chain("c=128 h=4 w=32 depth=48 prec=w8a8", "sim", &right);
    run_chain("c=128 h=4 w=32 depth=47 prec=w8a8", "sim", &shorter);
    assert_true(error_of(&right, &oracle) < tolerance);
    assert_true(error_of(&shorter, &oracle) > tolerance);

    anekit_array first = {{ANEKIT_FP16}};
    assert_ok(anekit_buffer_map(right.calls[0].outputs[0], &first.data));
    anekit_array_set(&first, 0, anekit_array_get(&first, 0) + 2);
    anekit_buffer_unmap(right.calls[0].outputs[0]);
    assert_true(error_of(&right, &oracle) > tolerance);
    ak_rig_close(&oracle);
    ak_rig_close(&right);
    ak_rig_close(&shorter);
}

static void an_output_of_zeros_is_no_check(void **state) {
    (void)state;
    ak_rig rig;
    double error = 0;
    run_chain("c=32 h=1 w=32 zeros=1", "cpu", &rig);
    assert_fails(ak_rig_compare(&rig, &rig, &error), ANEKIT_FAILED, "cannot be checked");
    ak_rig_close(&rig);
}

static void a_starved_point_gives_no_row_and_leaks_nothing(void **state) {
    (void)state;
    int64_t live = ak_live_allocations();
    anekit_bench *bench = NULL;
    assert_ok(anekit_bench_create(&hasty, &bench));
    const anekit_measurement *point = anekit_bench_point(bench, 0, 2);
    int64_t successes = 0;
    for (; anekit_bench_rows(bench).row_count == 0; successes++) {
        ak_fail_allocation_after(successes);
        anekit_status status = anekit_bench_measure(bench, 0, 2);
        ak_fail_allocation_after(-1);
        if (status == ANEKIT_OK && anekit_bench_rows(bench).row_count == 0) {
            assert_int_equal(point->outcome, ANEKIT_OUTCOME_FAILED);
            assert_non_null(strstr(point->message, "memory"));
        }
    }
    assert_true(successes > 10);
    anekit_bench_free(bench);
    assert_int_equal(ak_live_allocations(), live);
}

static void wrong_arguments_are_refused(void **state) {
    (void)state;
    anekit_bench *bench = NULL;
    assert_fails(anekit_bench_create(&(anekit_bench_options){.seconds = -1}, &bench),
                 ANEKIT_INVALID_ARGUMENT, "the time for a point");
    assert_ok(anekit_bench_create(NULL, &bench));
    assert_null(anekit_bench_point(bench, 0, anekit_experiment_at(0).point_count));
    assert_fails(anekit_bench_measure(bench, 99, 0), ANEKIT_INVALID_ARGUMENT, "no such point");
    assert_fails(anekit_bench_conclude(bench, 0, NULL), ANEKIT_INVALID_ARGUMENT, "null");
    anekit_bench_free(bench);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_sizes_are_legal_on_every_chip),
        cmocka_unit_test(the_widest_tolerance_tells_rounding_from_mistakes),
        cmocka_unit_test(an_output_of_zeros_is_no_check),
        cmocka_unit_test(a_starved_point_gives_no_row_and_leaks_nothing),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
