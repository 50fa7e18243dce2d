/* Surfaces, changing weights, the search for a refused op, and power, through the stand-in. */
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "engines/ane/host.h"
#include "engines/ane/learnt.h"
#include "standin/standin.h"
#include "standin_host/host.h"
#include "support/testing.h"
#include "support/trial.h"

static const char product[] =
    "func main<ios18>(tensor<fp16, [2, 2]> x, tensor<fp16, [2, 2]> w) {\n"
    "  tensor<fp16, [2, 2]> y = matmul(x = x, y = w, transpose_x = bool(false),\n"
    "                                  transpose_y = bool(false));\n"
    "} -> (y);";

static const char doubling[] = "func other<ios18>(tensor<fp16, [2, 2]> x) {\n"
                               "  tensor<fp16, [2, 2]> y = add(x = x, y = x);\n"
                               "} -> (y);";

static int tidy_up(void **state) {
    (void)state;
    const char *leak = standin_leak();
    for (int setting = 0; setting < STANDIN_SETTING_COUNT; setting++) {
        standin_set((standin_setting)setting, NULL);
    }
    standin_reset();
    ak_learnt_forget();
    if (leak != NULL) {
        print_error("leaked %s\n", leak);
    }
    return leak != NULL;
}

static void weights_change_and_surfaces_chain_in_place(void **state) {
    (void)state;
    trial first = trial_of_text(product, "ane");
    trial second = trial_of_text(doubling, "ane");
    trial_fill(first.inputs[0], VALUES(1, 2, 3, 4));
    standin_counts before = standin_count();
    for (int step = 1; step <= 5; step++) {
        trial_fill(first.inputs[1], VALUES(step, 0, 0, -1));
        uint64_t allocations = ak_allocation_count();
        trial_run(&first);
        assert_ok(anekit_run(second.program, first.outputs, second.outputs));
        assert_true(step == 1 || ak_allocation_count() == allocations);
        trial_expect(second.outputs[0], VALUES(2 * step, -4, 6 * step, -8));
    }
    standin_counts after = standin_count();
    assert_int_equal(after.compiles, before.compiles);
    assert_int_equal(after.surfaces_created, before.surfaces_created);
    assert_int_equal(after.requests_created - before.requests_created, 2);
    trial_close(&first);
    trial_close(&second);
}

static void a_buffer_shows_its_surface_and_strides(void **state) {
    (void)state;
    trial on_ane = trial_of_text(doubling, "ane");
    trial on_cpu = trial_of_text(doubling, "cpu");
    assert_non_null(anekit_buffer_iosurface(on_ane.inputs[0]));
    assert_int_equal(anekit_buffer_size(on_ane.inputs[0]), 65536);
    assert_int_equal(anekit_buffer_strides(on_ane.inputs[0])[0], 32);
    assert_null(anekit_buffer_iosurface(on_cpu.inputs[0]));
    assert_int_equal(anekit_buffer_size(on_cpu.inputs[0]), 8);
    assert_null(anekit_buffer_iosurface(NULL));
    trial_close(&on_ane);
    trial_close(&on_cpu);
}

static void requests_do_not_hoard_freed_surfaces(void **state) {
    (void)state;
    trial subject = trial_of_text(doubling, "ane");
    for (int i = 0; i < 50; i++) {
        trial_run(&subject);
        anekit_buffer_free(subject.inputs[0]);
        assert_ok(anekit_buffer_create(subject.program, "x", &subject.inputs[0]));
        assert_in_range(standin_count().surfaces, 2, 3);
    }
    trial_close(&subject);
}

/* A chain of sigmoids with one tanh, which is on line `place` + 3. */
static anekit_model *chain_with_tanh(int length, int place) {
    ak_text text = {0};
    ak_text_format(&text, "func main<ios18>(tensor<fp16, [1, 2, 1, 8]> v0) {\n");
    for (int i = 0; i < length; i++) {
        ak_text_format(&text, "tensor<fp16, [1, 2, 1, 8]> v%d = %s(x = v%d);\n", i + 1,
                       i == place ? "tanh" : "sigmoid", i);
    }
    ak_text_format(&text, "} -> (v%d);", length);
    assert_ok(text.status);
    anekit_model *model = trial_model(text.data);
    ak_text_free(&text);
    return model;
}

static void expect_blame(int length, int place) {
    char expected[64];
    (void)snprintf(expected, sizeof expected, "line %d: tanh", place + 3);
    anekit_model *model = chain_with_tanh(length, place);
    anekit_program *program = NULL;
    ak_learnt_forget();
    standin_reset();
    assert_fails(anekit_compile(model, &(anekit_compile_options){"ane"}, &program), ANEKIT_FAILED,
                 expected);
    anekit_model_free(model);
}

static void the_search_finds_the_op_wherever_it_is(void **state) {
    (void)state;
    standin_set(STANDIN_REFUSE_OPS, "tanh");
    for (int length = 1; length <= 6; length++) {
        for (int place = 0; place < length; place++) {
            expect_blame(length, place);
        }
    }
    for (int place = 0; place < 500; place += 83) {
        double start = standin_host_waited();
        expect_blame(500, place);
        assert_in_range(standin_count().compiles, 2, 24);
        assert_true(standin_host_waited() - start < 8 * 15);
    }
}

static void each_rejection_is_followed_by_a_pause(void **state) {
    (void)state;
    trial settled = trial_of_text(doubling, "ane"); /* sits out any pause that is still due */
    trial_close(&settled);
    standin_set(STANDIN_REFUSE_OPS, "tanh");
    double start = standin_host_waited();
    expect_blame(16, 0); /* so that every probe is rejected */
    double pauses = (double)standin_count().compiles - 1;
    assert_true(pauses >= 2);
    assert_true(standin_host_waited() - start > 14 * pauses);
    assert_true(standin_host_waited() - start < 15.1 * pauses);
}

static void the_child_of_a_fork_gets_an_error(void **state) {
    (void)state;
    trial subject = trial_of_text(doubling, "ane");
    pid_t child = fork();
    if (child == 0) {
        anekit_status status = anekit_run(subject.program, subject.inputs, subject.outputs);
        trial_close(&subject);
        _exit(status == ANEKIT_UNAVAILABLE ? 0 : 1);
    }
    int result = -1;
    assert_int_equal(waitpid(child, &result, 0), child);
    assert_int_equal(result, 0);
    trial_run(&subject);
    trial_close(&subject);
}

static anekit_status measure(double seconds, anekit_power *out_power) {
    anekit_power_meter *meter = NULL;
    anekit_status status = anekit_power_meter_create(&meter);
    if (status == ANEKIT_OK) {
        standin_advance_clock(seconds);
        ak_host_wait(seconds);
        status = anekit_power_meter_read(meter, out_power);
    }
    anekit_power_meter_free(meter);
    return status;
}

static void power_sums_the_engines_channels_in_their_units(void **state) {
    (void)state;
    static const char *const namings[] = {"1", "2", "3"};
    standin_set(STANDIN_WATTS, "3.5");
    for (size_t i = 0; i < 3; i++) {
        standin_set(STANDIN_POWER_CHANNELS, namings[i]);
        anekit_power power = {0};
        assert_ok(measure(1000, &power));
        assert_true(fabs(power.watts - 3.5) < 0.05);
        assert_true(fabs(power.joules - 3500) < 50);
    }
}

static void power_is_unavailable_rather_than_zero(void **state) {
    (void)state;
    anekit_power power;
    standin_set(STANDIN_WATTS, "0");
    assert_fails(measure(10, &power), ANEKIT_UNAVAILABLE, "did not move");
    standin_set(STANDIN_POWER_CHANNELS, "9");
    assert_fails(measure(10, &power), ANEKIT_UNAVAILABLE, "no energy counter");
    assert_fails(anekit_power_meter_read(NULL, &power), ANEKIT_INVALID_ARGUMENT, "null");
}

static void power_survives_any_call_that_gives_nothing(void **state) {
    (void)state;
    int64_t skip = 0;
    for (bool was_struck = true; was_struck; skip++) {
        standin_inject(STANDIN_FAULT_NO_OBJECT, skip, 1);
        anekit_power power = {0};
        anekit_status status = measure(1000, &power);
        was_struck = standin_count().strikes > 0;
        assert_true(status == ANEKIT_OK ? fabs(power.watts - 2.5) < 0.05 : was_struck);
        assert_null(standin_leak());
    }
    assert_true(skip > 4);
}

#define tidy_test(test) cmocka_unit_test_teardown(test, tidy_up)

int main(void) {
    const struct CMUnitTest tests[] = {
        tidy_test(weights_change_and_surfaces_chain_in_place),
        tidy_test(a_buffer_shows_its_surface_and_strides),
        tidy_test(requests_do_not_hoard_freed_surfaces),
        tidy_test(the_search_finds_the_op_wherever_it_is),
        tidy_test(each_rejection_is_followed_by_a_pause),
        tidy_test(the_child_of_a_fork_gets_an_error),
        tidy_test(power_sums_the_engines_channels_in_their_units),
        tidy_test(power_is_unavailable_rather_than_zero),
        tidy_test(power_survives_any_call_that_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
