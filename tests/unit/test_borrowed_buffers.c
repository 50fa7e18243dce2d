/* Buffers over the caller's memory, as ports and as states. */
#include "support/testing.h"
#include "support/trial.h"

#define assert_refused(status, text) assert_fails(status, ANEKIT_INVALID_ARGUMENT, text)

static const char summer[] =
    "func main<ios18>(tensor<fp32, [3]> x, state<tensor<fp32, [3]>> total) {"
    "  tensor<fp32, [3]> before = read_state(input = total);"
    "  tensor<fp32, [3]> y = add(x = before, y = x);"
    "  write_state(input = total, data = y);"
    "} -> (y);";

static anekit_buffer *wrap(void *values, anekit_kind kind) {
    anekit_buffer *buffer = NULL;
    assert_ok(anekit_buffer_wrap(&(anekit_array){{ANEKIT_FP32, 1, {3}, kind}, values}, &buffer));
    return buffer;
}

static void a_run_uses_the_callers_memory_and_no_more(void **state) {
    (void)state;
    static const char *const engines[] = {"cpu", "sim"};
    for (size_t i = 0; i < 2; i++) {
        trial subject = trial_of_text(summer, engines[i]);
        float memory[] = {-1, 1, 2, 3, -1, 0, 0, 0, -1, 10, 20, 30, -1};
        anekit_buffer *x = wrap(memory + 1, ANEKIT_TENSOR);
        anekit_buffer *y = wrap(memory + 5, ANEKIT_TENSOR);
        anekit_buffer *total = wrap(memory + 9, ANEKIT_STATE);
        assert_ok(anekit_program_bind_state(subject.program, "total", total));
        assert_ok(anekit_run(subject.program, &x, &y));
        memory[1] = 5;
        assert_ok(anekit_run(subject.program, &x, &y));
        anekit_buffer_free(x);
        anekit_buffer_free(y);
        anekit_buffer_free(total);
        trial_close(&subject);
        float expected[] = {-1, 5, 2, 3, -1, 16, 24, 36, -1, 16, 24, 36, -1};
        assert_memory_equal(memory, expected, sizeof memory);
    }
}

static void refuses_memory_that_cannot_serve(void **state) {
    (void)state;
    float values[4] = {0};
    anekit_buffer *buffer = NULL;
    anekit_type type = {ANEKIT_FP32, 1, {3}};
    assert_refused(anekit_buffer_wrap(NULL, &buffer), "null");
    assert_refused(anekit_buffer_wrap(&(anekit_array){type, NULL}, &buffer), "null");
    assert_refused(anekit_buffer_wrap(&(anekit_array){type, (char *)values + 2}, &buffer),
                   "aligned to 4");
    type.dims[0] = ANEKIT_UNKNOWN_DIM;
    assert_refused(anekit_buffer_wrap(&(anekit_array){type, values}, &buffer), "cannot hold");
    assert_null(buffer);
}

static void a_refused_state_leaves_the_programs_own(void **state) {
    (void)state;
    trial subject = trial_of_text(summer, "cpu");
    anekit_buffer *own = NULL;
    assert_refused(anekit_program_bind_state(subject.program, "x", subject.inputs[0]), "no state");
    assert_refused(anekit_program_bind_state(subject.program, "total", NULL), "null");
    assert_refused(anekit_program_bind_state(subject.program, "total", subject.inputs[0]),
                   "but the buffer holds tensor");
    assert_ok(anekit_program_state(subject.program, "total", &own));
    assert_ok(anekit_program_bind_state(subject.program, "total", own));
    trial_run(&subject);
    trial_close(&subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_uses_the_callers_memory_and_no_more),
        cmocka_unit_test(refuses_memory_that_cannot_serve),
        cmocka_unit_test(a_refused_state_leaves_the_programs_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
