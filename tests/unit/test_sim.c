/* The sim engine through its own interface: the observer, padded buffers, memory and refusals. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "engines/sim/sim.h"
#include "ir/model.h"
#include "support/testing.h"
#include "support/trial.h"

/* Row 0 of the product overflows. In row 1, one of the four products with each column is lost. */
static const char *const chain =
    "func main<ios18>(tensor<fp16, [2, 4]> x) {\n"
    "  tensor<fp16, [2, 4]> w = const()[val = tensor<fp16, [2, 4]>([[2, 1, 1, 0.001], "
    "[0, 1, 1, 0.001]])];\n"
    "  tensor<fp16, [2, 2]> sums = linear(x = x, weight = w);\n"
    "  tensor<fp16, [4]> flat = reshape(x = sums, shape = tensor<int32, [1]>([4]));\n"
    "  tensor<fp16, [4]> y = mul(x = flat, y = fp16(0.25));\n"
    "  tensor<fp16, [2, 2]> z = relu(x = sums);\n"
    "} -> (y, z);\n";

typedef struct subject {
    void *executable;
    anekit_buffer *input;
    anekit_buffer *outputs[2];
    ak_sim_report reports[4];
    size_t report_count;
    size_t report_limit;
} subject;

static int set_up(void **state) {
    subject *test = test_calloc(1, sizeof *test);
    anekit_model *model = trial_model(chain);
    const ak_graph *graph = model->functions[0];
    assert_ok(ak_sim_engine.compile(graph, &(ak_engine_options){0}, &test->executable));
    assert_ok(ak_buffer_create_host(&graph->body.params[0]->array.type, &test->input));
    for (size_t index = 0; index < 2; index++) {
        assert_ok(
            ak_buffer_create_host(&graph->body.outputs[index]->array.type, &test->outputs[index]));
    }
    anekit_model_free(model);
    trial_fill(test->input, VALUES(20000, 8, 0, 0, 1, 2, 4, 0.001));
    test->report_limit = 4;
    *state = test;
    return 0;
}

static int tear_down(void **state) {
    subject *test = *state;
    ak_sim_engine.free(test->executable);
    anekit_buffer_free(test->input);
    anekit_buffer_free(test->outputs[0]);
    anekit_buffer_free(test->outputs[1]);
    test_free(test);
    return 0;
}

static anekit_status run(subject *test) {
    return ak_sim_engine.run(test->executable, &test->input, test->outputs);
}

static anekit_status record(void *context, const ak_sim_report *report) {
    subject *test = context;
    if (test->report_count == test->report_limit) {
        return ak_fail(ANEKIT_LIMIT, "seen enough");
    }
    if (report->node->op->id == AK_OP_reshape) {
        assert_true(anekit_array_get(&report->results[0], 3) == 6);
    }
    test->reports[test->report_count++] = *report;
    return ANEKIT_OK;
}

static void the_observer_sees_an_overflow_that_the_output_hides(void **state) {
    subject *test = *state;
    ak_sim_observe(test->executable, record, test);
    assert_ok(run(test));
    trial_expect(test->outputs[0], VALUES(16384, 2, 2, 1.5));
    assert_int_equal(test->report_count, 4);

    const ak_sim_report *sums = &test->reports[0];
    assert_string_equal(sums->node->results[0]->name, "sums");
    assert_int_equal(sums->overflows, 1);
    assert_int_equal(sums->operand_overflows, 0);
    assert_int_equal(sums->products, 10);
    assert_int_equal(sums->lost_products, 2);

    const ak_sim_report *scaled = &test->reports[2];
    assert_int_equal(scaled->overflows, 0);
    assert_int_equal(scaled->operand_overflows, 1);
    assert_int_equal(scaled->products, 0);
}

static void an_observer_can_end_the_run_and_be_removed(void **state) {
    subject *test = *state;
    test->report_limit = 1;
    ak_sim_observe(test->executable, record, test);
    assert_fails(run(test), ANEKIT_LIMIT, "seen enough");
    ak_sim_observe(test->executable, NULL, NULL);
    assert_ok(run(test));
    trial_expect(test->outputs[1], VALUES(INFINITY, 8, 8, 6));
}

static void running_allocates_nothing(void **state) {
    uint64_t before = ak_allocation_count();
    assert_ok(run(*state));
    assert_int_equal(ak_allocation_count(), before);
}

static void padding_of_rows_is_neither_read_nor_written(void **state) {
    subject *test = *state;
    enum {
        ROW = 32,
        UNTOUCHED = 0x7777
    };
    uint16_t input_rows[2 * ROW];
    uint16_t output_rows[2 * ROW];
    for (int index = 0; index < 2 * ROW; index++) {
        input_rows[index] = index % ROW < 3 ? 0x3c00 : UNTOUCHED;
        output_rows[index] = UNTOUCHED;
    }
    input_rows[3] = 0;
    input_rows[ROW + 3] = 0;
    anekit_buffer input = {test->input->type, {ROW, 1}, input_rows, sizeof input_rows};
    anekit_buffer output = {test->outputs[1]->type, {ROW, 1}, output_rows, sizeof output_rows};
    assert_ok(ak_sim_engine.run(test->executable, (anekit_buffer *[]){&input},
                                (anekit_buffer *[]){test->outputs[0], &output}));
    trial_expect(&output, VALUES(4, 2, 4, 2));
    assert_int_equal(output_rows[2], UNTOUCHED);
    assert_int_equal(output_rows[ROW - 1], UNTOUCHED);
}

static void check_refused(const char *text, anekit_status expected, const char *message) {
    anekit_model *model = trial_model(text);
    void *executable = NULL;
    assert_fails(ak_sim_engine.compile(model->functions[0], &(ak_engine_options){0}, &executable),
                 expected, message);
    assert_null(executable);
    anekit_model_free(model);
}

static void what_cannot_be_a_segment_is_refused(void **state) {
    (void)state;
    check_refused("func main<ios18>(tensor<fp16, [4]> x) {\n"
                  "  tensor<int32, [?, 1]> y = non_zero(x = x);\n"
                  "} -> (y);\n",
                  ANEKIT_UNSUPPORTED, "only tensors of fixed shape");
    check_refused("func main<ios18>(tensor<fp16, [4]> x) {\n"
                  "  tensor<fp16, [4]> w = const()[val = tensor<fp16, [4]>(BLOBFILE(path = "
                  "string(\"@model_path/w.bin\"), offset = uint64(64)))];\n"
                  "  tensor<fp16, [4]> y = add(x = x, y = w);\n"
                  "} -> (y);\n",
                  ANEKIT_NOT_FOUND, "weights of 'w' are absent");
}

#define ON_CHAIN(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CHAIN(the_observer_sees_an_overflow_that_the_output_hides),
        ON_CHAIN(an_observer_can_end_the_run_and_be_removed),
        ON_CHAIN(running_allocates_nothing),
        ON_CHAIN(padding_of_rows_is_neither_read_nor_written),
        cmocka_unit_test(what_cannot_be_a_segment_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
