/* What a function tells of itself, with no weights. */
#include "support/testing.h"
#include "support/trial.h"

static void counts_the_ops_of_nested_blocks_and_the_absent_bytes(void **state) {
    (void)state;
    anekit_model *model =
        trial_model("func main<ios18>(tensor<fp16, [16]> x, bool flag) {"
                    "  tensor<fp16, [16]> w = const()[val = tensor<fp16, [16]>(BLOBFILE("
                    "      path = string(\"@model_path/w.bin\"), offset = uint64(64)))];"
                    "  tensor<fp16, [16]> a = mul(x = x, y = w);"
                    "  tensor<fp16, [16]> y = cond(pred = flag)"
                    "      () { tensor<fp16, [16]> t = mul(x = a, y = fp16(2)); } -> (t)"
                    "      () { tensor<fp16, [16]> f = abs(x = a); } -> (f);"
                    "} -> (y);");
    const anekit_function *function = anekit_model_function(model, 0);
    anekit_function_summary summary = anekit_function_summarize(function);
    assert_int_equal(summary.op_count, 4);
    assert_int_equal(summary.constant_bytes, 34);
    assert_int_equal(summary.absent_bytes, 32);

    anekit_op_tally tallies[3] = {0};
    assert_int_equal(anekit_function_histogram(function, tallies, 2), 3);
    assert_string_equal(tallies[0].op, "mul");
    assert_int_equal(tallies[0].count, 2);
    assert_string_equal(tallies[1].op, "abs");
    assert_null(tallies[2].op);

    assert_null(anekit_function_flexibility(function, 0).default_shape);
    assert_null(anekit_function_flexibility(function, 2).default_shape);
    anekit_model_free(model);
}

static void survives_null_pointers(void **state) {
    (void)state;
    size_t index = 0;
    assert_fails(anekit_function_find_input(NULL, "x", &index), ANEKIT_INVALID_ARGUMENT, "null");
    assert_int_equal(anekit_function_summarize(NULL).op_count, 0);
    assert_int_equal(anekit_function_histogram(NULL, NULL, 0), 0);
    assert_null(anekit_function_flexibility(NULL, 0).low);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_the_ops_of_nested_blocks_and_the_absent_bytes),
        cmocka_unit_test(survives_null_pointers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
