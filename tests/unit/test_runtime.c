/* The runtime API apart from any engine: options, misuse, conversions and random inputs. */
#include <math.h>

#include "engines/buffer.h"
#include "support/testing.h"
#include "support/trial.h"

#define assert_refused(status, text) assert_fails(status, ANEKIT_INVALID_ARGUMENT, text)

static const char two_ports[] =
    "func main<ios18>(tensor<fp16, [2]> a, state<tensor<fp16, [2]>> s, tensor<int32, [2]> n) {"
    "  tensor<fp16, [2]> y = relu(x = a);"
    "  tensor<fp16, [2]> z = abs(x = a);"
    "} -> (y, z);";

static anekit_status compile_status(const char *text, anekit_compile_options options) {
    anekit_model *model = trial_model(text);
    anekit_program *program = NULL;
    anekit_status status = anekit_compile(model, &options, &program);
    assert_true((program != NULL) == (status == ANEKIT_OK));
    anekit_program_free(program);
    anekit_model_free(model);
    return status;
}

#define COMPILE(text, ...) compile_status(text, (anekit_compile_options){__VA_ARGS__})

static void refuses_bad_options(void **state) {
    (void)state;
    assert_refused(COMPILE(two_ports, .engine = "gpu"), "no engine 'gpu'");
    assert_refused(COMPILE(two_ports, .chip = "m9"), "m9");
    assert_refused(COMPILE(two_ports, .function = "other"), "other");
    assert_refused(COMPILE(two_ports, .threads = -1), "threads is -1");
    assert_refused(COMPILE(two_ports, .shape_count = 1), "shapes is null");
}

#ifndef __APPLE__
static void without_a_mac_auto_is_cpu_and_ane_is_an_error(void **state) {
    (void)state;
    assert_fails(COMPILE(two_ports, .engine = "ane"), ANEKIT_UNAVAILABLE, "macOS");
    trial subject = trial_of_text(two_ports, NULL);
    assert_string_equal(anekit_program_engine(subject.program), "cpu");
    trial_close(&subject);
}
#endif

static void refuses_what_cannot_run(void **state) {
    (void)state;
    assert_fails(COMPILE("func main<ios18>(tensor<fp16, [16]> x) {"
                         "  tensor<fp16, [16]> y = add(x = x, y = tensor<fp16, [16]>(BLOBFILE("
                         "      path = string(\"@model_path/w.bin\"), offset = uint64(64))));"
                         "} -> (y);",
                         NULL),
                 ANEKIT_NOT_FOUND, "w.bin");
    assert_fails(COMPILE("func main<ios18>(tensor<fp32, [1000000, 1000000, 100]> x) {"
                         "  tensor<fp32, [1000000, 1000000, 100]> y = relu(x = x);"
                         "} -> (y);",
                         NULL),
                 ANEKIT_LIMIT, "memory");
}

static void survives_null_pointers(void **state) {
    (void)state;
    trial subject = trial_of_text(two_ports, "cpu");
    anekit_program *program = subject.program;
    anekit_buffer *buffer = subject.inputs[0];
    anekit_array array = {*anekit_buffer_type(buffer), NULL};
    anekit_model *model = NULL;
    void *data = NULL;
    assert_refused(anekit_buffer_write(buffer, &array), "null");
    assert_refused(anekit_buffer_write(NULL, &array), "null");
    assert_refused(anekit_buffer_read(buffer, NULL), "null");
    assert_refused(anekit_buffer_map(buffer, NULL), "null");
    assert_refused(anekit_buffer_map(NULL, &data), "null");
    assert_refused(anekit_buffer_create(NULL, "a", &buffer), "null");
    assert_null(buffer);
    assert_refused(anekit_buffer_create(program, NULL, &buffer), "null");
    assert_refused(anekit_program_state(program, "s", NULL), "null");
    assert_refused(anekit_program_reset_state(NULL), "null");
    assert_refused(anekit_program_random_input(program, 0, 0, NULL), "null");
    assert_refused(anekit_run(NULL, subject.inputs, subject.outputs), "null");
    assert_refused(anekit_run(program, NULL, subject.outputs), "null");
    assert_refused(anekit_run(program, subject.inputs, NULL), "null");
    assert_refused(anekit_model_extract(NULL, NULL, &model), "null");
    assert_refused(anekit_compile(NULL, NULL, &program), "null");
    assert_null(anekit_program_input(subject.program, 2).name);
    assert_null(anekit_program_output(NULL, 0).name);
    assert_null(anekit_program_segment(subject.program, 1).engine);
    assert_null(anekit_buffer_type(NULL));
    anekit_buffer_unmap(NULL);
    trial_close(&subject);
}

static void refuses_wrong_names(void **state) {
    (void)state;
    trial subject = trial_of_text(two_ports, "cpu");
    anekit_buffer *buffer = NULL;
    anekit_array array;
    assert_refused(anekit_buffer_create(subject.program, "b", &buffer), "no input or output 'b'");
    assert_refused(anekit_buffer_create(subject.program, "s", &buffer), "anekit_program_state");
    assert_refused(anekit_program_state(subject.program, "a", &buffer), "no state 'a'");
    assert_refused(anekit_program_random_input(subject.program, 2, 0, &array), "no input 2");
    trial_close(&subject);
}

static anekit_status run_on(trial *subject, anekit_buffer *a, anekit_buffer *y, anekit_buffer *z) {
    return anekit_run(subject->program, (anekit_buffer *[]){a, subject->inputs[1]},
                      (anekit_buffer *[]){y, z});
}

static void refuses_wrong_buffers_and_still_runs_afterwards(void **state) {
    (void)state;
    trial subject = trial_of_text(two_ports, "cpu");
    anekit_buffer *a = subject.inputs[0];
    anekit_buffer *y = subject.outputs[0];
    anekit_buffer *z = subject.outputs[1];
    anekit_buffer *s = NULL;
    assert_ok(anekit_program_state(subject.program, "s", &s));
    assert_refused(run_on(&subject, NULL, y, z), "input 'a': the buffer is null");
    assert_refused(run_on(&subject, a, y, NULL), "output 'z': the buffer is null");
    assert_refused(run_on(&subject, subject.inputs[1], y, z), "holds tensor<int32, [2]>");
    assert_refused(run_on(&subject, a, a, z), "input 'a': its buffer is also that of an output");
    assert_refused(run_on(&subject, a, y, y), "output 'z': its buffer is also that of another");
    assert_refused(run_on(&subject, a, y, s), "holds state<");

    anekit_buffer *const all[] = {a, s, y};
    for (int i = 0; i < 3; i++) {
        void *data = NULL;
        assert_ok(anekit_buffer_map(all[i], &data));
        assert_refused(run_on(&subject, a, y, z), "is mapped");
        assert_refused(anekit_buffer_map(all[i], &data), "is mapped");
        anekit_buffer_unmap(all[i]);
    }
    trial_fill(a, VALUES(-1, 2));
    trial_run(&subject);
    trial_expect(z, VALUES(1, 2));
    trial_close(&subject);
}

static void a_data_dependent_output_has_no_elements_before_a_run(void **state) {
    (void)state;
    trial subject = trial_of_text("func main<ios18>(tensor<fp16, [4]> x) {"
                                  "  tensor<int32, [?, 1]> where = non_zero(x = x);"
                                  "} -> (where);",
                                  "cpu");
    void *data = NULL;
    assert_refused(anekit_buffer_map(subject.outputs[0], &data), "no shape until a run");
    trial_close(&subject);
}

static anekit_status write_pair(anekit_buffer *buffer, double first, double second) {
    double values[] = {first, second};
    return anekit_buffer_write(buffer, &(anekit_array){{ANEKIT_FP64, 1, {2}}, values});
}

static void a_copy_never_changes_an_integer(void **state) {
    (void)state;
    trial subject = trial_of_text(two_ports, "cpu");
    anekit_buffer *halves = subject.inputs[0];
    anekit_buffer *integers = subject.inputs[1];
    assert_ok(write_pair(integers, INT32_MIN, INT32_MAX));
    assert_refused(write_pair(integers, 1, 2.5), "element 1 of the fp64 data is 2.5");
    assert_refused(write_pair(integers, 0x1p31, 0), "int32 cannot hold");
    assert_refused(write_pair(integers, -0x1p31 - 1, 0), "int32 cannot hold");
    assert_refused(write_pair(integers, NAN, 0), "int32 cannot hold");
    trial_expect(integers, VALUES(INT32_MIN, INT32_MAX));

    int64_t wide[] = {3, 70000};
    uint8_t narrow[2];
    assert_refused(anekit_buffer_write(halves, &(anekit_array){{ANEKIT_INT64, 1, {2}}, wide}),
                   "70000");
    assert_refused(anekit_buffer_read(integers, &(anekit_array){{ANEKIT_UINT8, 1, {2}}, narrow}),
                   "uint8 cannot hold");
    assert_refused(anekit_buffer_write(halves, &(anekit_array){{ANEKIT_INT64, 2, {1, 2}}, wide}),
                   "expected the shape of tensor<fp16, [2]>");
    assert_ok(write_pair(halves, 2049, 1e9));
    trial_expect(halves, VALUES(2048, INFINITY));
    trial_close(&subject);
}

static void a_transfer_between_segments_rounds_ties_away(void **state) {
    (void)state;
    anekit_buffer *wide = NULL;
    anekit_buffer *narrow = NULL;
    assert_ok(ak_buffer_create_host(&(anekit_type){ANEKIT_FP32, 1, {8}}, &wide));
    assert_ok(ak_buffer_create_host(&(anekit_type){ANEKIT_FP16, 2, {1, 8}}, &narrow));
    trial_fill(wide, VALUES(2049, -2049, 2049 - 0x1p-12, 2051, 0x1p-25, 0, -INFINITY, 65519));
    assert_ok(ak_buffer_transfer(wide, narrow));
    trial_expect(narrow, VALUES(2050, -2050, 2048, 2052, 0x1p-24, 0, -INFINITY, 65504));
    anekit_buffer_free(wide);
    anekit_buffer_free(narrow);
}

static void expect_range(anekit_buffer *buffer, double least, double greatest) {
    anekit_array array = trial_read(buffer);
    double low = INFINITY;
    double high = -INFINITY;
    for (int64_t i = 0; i < anekit_type_count(&array.type); i++) {
        low = fmin(low, anekit_array_get(&array, i));
        high = fmax(high, anekit_array_get(&array, i));
    }
    assert_true(round(low) == least && round(high) == greatest);
    anekit_array_free(&array);
}

static void random_inputs_suit_their_uses(void **state) {
    (void)state;
    trial subject = trial_of_text(
        "func main<ios18>(tensor<fp32, [9, 5]> table, tensor<int32, [200]> ids,"
        "                 tensor<fp32, [200]> float_ids, tensor<int32, [1]> length,"
        "                 tensor<int32, [200]> shifted, tensor<int32, [200]> mask,"
        "                 tensor<fp32, [200]> power) {"
        "  tensor<fp32, [200]> guarded = add(x = power, y = fp32(1e-7));"
        "  tensor<fp32, [200]> e = log(x = guarded);"
        "  tensor<bool, [200]> valid = greater_equal(x = ids, y = int32(0));"
        "  tensor<int32, [200]> wrapped = add(x = ids, y = int32(5));"
        "  tensor<int32, [200]> safe = select(cond = valid, a = ids, b = wrapped);"
        "  tensor<fp32, [9, 200]> a = gather(x = table, indices = safe, axis = int32(-1));"
        "  tensor<int32, [200]> whole = cast(x = float_ids, dtype = string(\"int32\"));"
        "  tensor<fp32, [200, 5]> b = gather(x = table, indices = whole);"
        "  tensor<fp32, [?]> c = fill(shape = length, value = fp32(1));"
        "  tensor<int32, [200]> last = sub(x = shifted, y = int32(1));"
        "  tensor<fp32, [200, 5]> d = gather(x = table, indices = last);"
        "} -> (a, b, c, d, e);",
        "cpu");
    trial_randomize(&subject, 7);
    expect_range(subject.inputs[0], -1, 1);
    expect_range(subject.inputs[1], 0, 4);
    expect_range(subject.inputs[2], 0, 8);
    for (int i = 3; i < 6; i++) {
        expect_range(subject.inputs[i], 1, 1);
    }
    expect_range(subject.inputs[6], 0, 1);
    trial_run(&subject);
    trial_close(&subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_bad_options),
#ifndef __APPLE__
        cmocka_unit_test(without_a_mac_auto_is_cpu_and_ane_is_an_error),
#endif
        cmocka_unit_test(refuses_what_cannot_run),
        cmocka_unit_test(survives_null_pointers),
        cmocka_unit_test(refuses_wrong_names),
        cmocka_unit_test(refuses_wrong_buffers_and_still_runs_afterwards),
        cmocka_unit_test(a_data_dependent_output_has_no_elements_before_a_run),
        cmocka_unit_test(a_copy_never_changes_an_integer),
        cmocka_unit_test(a_transfer_between_segments_rounds_ties_away),
        cmocka_unit_test(random_inputs_suit_their_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
