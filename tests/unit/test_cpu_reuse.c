/* Memory that the cpu engine shares or updates in place. */
#include "engines/cpu/plan.h"
#include "engines/engine.h"
#include "ir/emit.h"
#include "support/testing.h"
#include "support/trial.h"

#define SIDE 96

static void a_cache_is_updated_where_it_lies(void **state) {
    (void)state;
    trial subject = trial_of_text(
        "func main<ios18>(state<tensor<fp16, [3, 2]>> cache, tensor<int32, [2]> begin,"
        "                 tensor<int32, [2]> end, tensor<fp16, [1, 2]> row) {"
        "  tensor<fp16, [3, 2]> old = read_state(input = cache);"
        "  tensor<fp16, [3, 2]> new = slice_update(x = old, update = row, begin = begin, end = "
        "end);"
        "  write_state(input = cache, data = new);"
        "  tensor<fp16, [3, 2]> twice = add(x = new, y = new);"
        "} -> (twice);",
        "cpu");
    for (int row = 2; row >= 0; row -= 2) {
        trial_fill(subject.inputs[0], VALUES(row, 0));
        trial_fill(subject.inputs[1], VALUES(row + 1, 2));
        trial_fill(subject.inputs[2], VALUES(row + 1, row + 2));
        trial_run(&subject);
    }
    trial_expect(subject.outputs[0], VALUES(2, 4, 0, 0, 6, 8));
    trial_fill(subject.inputs[1], VALUES(3, 2));
    assert_fails(anekit_run(subject.program, subject.inputs, subject.outputs), ANEKIT_INVALID_DATA,
                 "slice_update");
    trial_close(&subject);
}

static void *compile_product(ak_bytes *weights, int64_t rows) {
    anekit_builder *builder = NULL;
    assert_ok(ak_builder_create("main", AK_IOS18, &builder));
    anekit_type x_type = ak_tensor_type(ANEKIT_FP32, AK_DIMS(rows, SIDE));
    anekit_type weight_type = ak_tensor_type(ANEKIT_BF16, AK_DIMS(SIDE, SIDE));
    ak_value *x = anekit_builder_input(builder, "x", &x_type);
    ak_value *weight = ak_builder_shared(builder, &weight_type, weights->data, weights);
    anekit_builder_output(
        builder, "y", ak_emit(builder, AK_OP_linear, ANEKIT_ARGS({"x", x}, {"weight", weight})));
    ak_graph *graph = NULL;
    void *executable = NULL;
    assert_ok(ak_builder_finish(builder, &graph));
    assert_ok(ak_cpu_engine.compile(graph, &(ak_engine_options){0}, &executable));
    ak_graph_release(graph);
    anekit_builder_free(builder);
    return executable;
}

static void expect_doubling(void *executable, int64_t rows) {
    anekit_type type = ak_tensor_type(ANEKIT_FP32, AK_DIMS(rows, SIDE));
    anekit_buffer *x = NULL;
    anekit_buffer *y = NULL;
    assert_ok(ak_buffer_create_host(&type, &x));
    assert_ok(ak_buffer_create_host(&type, &y));
    for (int64_t i = 0; i < rows * SIDE; i++) {
        ((float *)x->data)[i] = (float)i;
    }
    assert_ok(ak_cpu_engine.run(executable, &x, &y));
    for (int64_t i = 0; i < rows * SIDE; i++) {
        assert_true(((float *)y->data)[i] == (float)(2 * i));
    }
    anekit_buffer_free(x);
    anekit_buffer_free(y);
}

static void packed_weights_are_shared_and_outlive_their_first_program(void **state) {
    (void)state;
    ak_bytes *weights = NULL;
    assert_ok(ak_bytes_create(sizeof(uint16_t) * SIDE * SIDE, &weights));
    for (int i = 0; i < SIDE * SIDE; i++) {
        anekit_array_set(&(anekit_array){{ANEKIT_BF16}, weights->data}, i,
                         i / SIDE == i % SIDE ? 2 : 0);
    }
    void *first = compile_product(weights, 9);
    void *second = compile_product(weights, 1);
    expect_doubling(first, 9);
    ak_cpu_engine.free(first);
    void *third = compile_product(weights, 3);
    ak_bytes_release(weights);
    /* An executable starts with its plan. */
    assert_int_equal(((const ak_plan *)second)->prepared_memory->size, 0);
    assert_int_equal(((const ak_plan *)third)->prepared_memory->size, 0);
    expect_doubling(second, 1);
    ak_cpu_engine.free(second);
    expect_doubling(third, 3);
    ak_cpu_engine.free(third);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_is_updated_where_it_lies),
        cmocka_unit_test(packed_weights_are_shared_and_outlive_their_first_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
