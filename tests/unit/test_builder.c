/* The public builder. */
#include "support/testing.h"
#include "support/trial.h"

static const anekit_type pair = {ANEKIT_FP32, 1, {2}};

static int create_builder(void **state) {
    return anekit_builder_create(NULL, NULL, (anekit_builder **)state) != ANEKIT_OK;
}

static int free_builder(void **state) {
    anekit_builder_free(*state);
    return 0;
}

static void one_value_may_serve_several_outputs(void **state) {
    anekit_builder *builder = *state;
    anekit_value *x = anekit_builder_input(builder, "x", &pair);
    anekit_value *half =
        anekit_builder_op(builder, "split",
                          ANEKIT_ARGS({"x", x}, {"axis", anekit_builder_int(builder, 0)},
                                      {"num_splits", anekit_builder_int(builder, 2)}));
    assert_null(anekit_value_sibling(half, 2));
    anekit_builder_output(builder, "copy", x);
    anekit_builder_output(builder, "second", anekit_value_sibling(half, 1));
    anekit_builder_output(builder, "again", anekit_value_sibling(half, 1));
    anekit_model *model = NULL;
    assert_ok(anekit_builder_finish(builder, &model));
    trial subject = trial_open(model, NULL);
    anekit_model_free(model);
    assert_string_equal(anekit_program_output(subject.program, 2).name, "again");
    trial_fill(subject.inputs[0], VALUES(3, 4));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(3, 4));
    trial_expect(subject.outputs[1], VALUES(4));
    trial_expect(subject.outputs[2], VALUES(4));
    trial_close(&subject);
    assert_fails(anekit_builder_finish(builder, &model), ANEKIT_INVALID_ARGUMENT, "finished");
}

static void the_first_failure_sticks(void **state) {
    anekit_builder *builder = *state;
    anekit_value *x = anekit_builder_input(builder, "x", &pair);
    anekit_value *bad = anekit_builder_op(builder, "relu", ANEKIT_ARGS({"input", x}));
    assert_null(bad);
    assert_null(anekit_builder_op(builder, "no_such_op", ANEKIT_ARGS({"x", bad})));
    anekit_builder_output(builder, "y", bad);
    anekit_model *model = NULL;
    assert_fails(anekit_builder_finish(builder, &model), ANEKIT_INVALID_DATA,
                 "relu: there is no parameter 'input'; the op takes x");
    assert_null(model);
}

static void a_value_of_another_builder_is_refused(void **state) {
    anekit_builder *other = NULL;
    assert_ok(anekit_builder_create("other", "ios16", &other));
    anekit_value *foreign = anekit_builder_input(other, "x", &pair);
    assert_null(anekit_builder_op(*state, "relu", ANEKIT_ARGS({"x", foreign})));
    assert_fails(anekit_builder_status(*state), ANEKIT_INVALID_DATA, "another builder");
    anekit_builder_free(other);
}

static void a_port_name_is_used_once(void **state) {
    anekit_builder_input(*state, "x", &pair);
    assert_null(anekit_builder_input(*state, "x", &pair));
    assert_fails(anekit_builder_status(*state), ANEKIT_INVALID_DATA, "already named 'x'");
}

static void an_absurd_type_is_refused(void **state) {
    anekit_type huge = {ANEKIT_FP16, 3, {INT32_MAX, INT32_MAX, INT32_MAX}};
    assert_null(anekit_builder_input(*state, "x", &huge));
    assert_fails(anekit_builder_status(*state), ANEKIT_LIMIT, "too large");
}

static void ports_are_found_by_name(void **state) {
    anekit_builder *builder = *state;
    anekit_value *first = anekit_builder_input(builder, "first", &pair);
    anekit_value *second = anekit_builder_input(builder, "second", &pair);
    anekit_builder_output(builder, "second", second);
    anekit_builder_output(builder, "copy", first);
    anekit_model *model = NULL;
    assert_ok(anekit_builder_finish(builder, &model));
    const anekit_function *function = anekit_model_function(model, 0);
    size_t index = 0;
    assert_ok(anekit_function_find_input(function, "second", &index));
    assert_int_equal(index, 1);
    assert_fails(anekit_function_find_input(function, "copy", &index), ANEKIT_INVALID_ARGUMENT,
                 "no input 'copy'");
    anekit_model_free(model);
}

#define BUILDER_TEST(name) cmocka_unit_test_setup_teardown(name, create_builder, free_builder)

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(one_value_may_serve_several_outputs),
        BUILDER_TEST(the_first_failure_sticks),
        BUILDER_TEST(a_value_of_another_builder_is_refused),
        BUILDER_TEST(a_port_name_is_used_once),
        BUILDER_TEST(ports_are_found_by_name),
        BUILDER_TEST(an_absurd_type_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
