/* What the reference kernels and the interpreter promise an engine. The values of the ops are
 * checked against their oracles in tests/python/test_ops_*.py. */
#include "base/memory.h"
#include "ir/model.h"
#include "kernels/reference/interpreter.h"
#include "kernels/reference/reference.h"
#include "support/testing.h"
#include "support/trial.h"

typedef struct session {
    anekit_model *model;
    const ak_graph *graph;
    ak_interpreter *interpreter;
} session;

/* Lends `data` for the function's one input, as elements of `dtype`. */
static session open_session(const char *text, bool widen, anekit_dtype dtype, void *data) {
    session opened = {.model = trial_model(text)};
    opened.graph = opened.model->functions[0];
    assert_ok(ak_interpreter_create(opened.graph, widen, &opened.interpreter));
    const ak_value *input = opened.graph->body.params[0];
    anekit_array array = {input->array.type, data};
    array.type.dtype = dtype;
    ak_interpreter_bind(opened.interpreter, input, &array);
    return opened;
}

static const anekit_array *run_session(const session *opened) {
    AK_EACH_NODE (node, &opened->graph->body) {
        assert_ok(ak_interpreter_run(opened->interpreter, node));
    }
    return ak_interpreter_get(opened->interpreter, opened->graph->body.outputs[0]);
}

static void close_session(session *opened) {
    ak_interpreter_free(opened->interpreter);
    anekit_model_free(opened->model);
}

static void every_op_has_a_kernel_or_needs_the_interpreter(void **state) {
    (void)state;
    for (int op = 0; op < AK_OP_COUNT; op++) {
        ak_op_category category = ak_op_get((ak_op_id)op)->category;
        bool is_interpreted = category == AK_CATEGORY_CONTROL || category == AK_CATEGORY_LIST ||
                              category == AK_CATEGORY_STATE;
        assert_int_equal(ak_reference_exists((ak_op_id)op), !is_interpreted);
    }
}

static void a_widened_cast_still_rounds(void **state) {
    (void)state;
    const char *text = "func main<ios18>(fp32 x) {"
                       "  fp16 h = cast(x = x, dtype = string(\"fp16\"));"
                       "  fp16 y = add(x = h, y = fp16(0x1p-14));"
                       "} -> (y);";
    float x = 1 + 0x1p-12F;
    for (int widen = 0; widen < 2; widen++) {
        session opened = open_session(text, widen, ANEKIT_FP32, &x);
        const anekit_array *y = run_session(&opened);
        assert_int_equal(y->type.dtype, widen ? ANEKIT_FP32 : ANEKIT_FP16);
        assert_true(anekit_array_get(y, 0) == (widen ? 1 + 0x1p-14 : 1));
        close_session(&opened);
    }
}

static void a_result_outlives_the_data_that_was_lent(void **state) {
    (void)state;
    const char *text = "func main<ios18>(fp16 x) {"
                       "  fp16 y = cond(pred = bool(true)) () {} -> (x) () {} -> (x);"
                       "} -> (y);";
    float x = 3;
    session opened = open_session(text, true, ANEKIT_FP32, &x);
    const anekit_array *y = run_session(&opened);
    x = 4;
    assert_true(anekit_array_get(y, 0) == 3);
    close_session(&opened);
}

static void a_second_run_allocates_nothing(void **state) {
    (void)state;
    const char *text = "func main<ios18>(tensor<fp32, [2, 2]> x) {"
                       "  tensor<fp32, [2, 2]> square = matmul(x = x, y = x);"
                       "  tensor<int32, [?, 2]> places = non_zero(x = square);"
                       "  tensor<fp32, [?]> kept = gather_nd(x = square, indices = places);"
                       "  tensor<int32, [?]> order = argsort(x = kept);"
                       "} -> (order);";
    float x[] = {1, 2, 0, 3};
    session opened = open_session(text, false, ANEKIT_FP32, x);
    run_session(&opened);
    uint64_t before = ak_allocation_count();
    const anekit_array *order = run_session(&opened);
    assert_int_equal(ak_allocation_count(), before);
    assert_int_equal(order->type.dims[0], 3);
    assert_memory_equal(order->data, ((int32_t[]){2, 1, 0}), 3 * sizeof(int32_t));
    close_session(&opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_kernel_or_needs_the_interpreter),
        cmocka_unit_test(a_widened_cast_still_rounds),
        cmocka_unit_test(a_result_outlives_the_data_that_was_lent),
        cmocka_unit_test(a_second_run_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
