/* Gradients against finite differences; the ports of the graphs; and what is refused. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/graph.h"
#include "support/testing.h"
#include "support/trial.h"

#define NAMES(...)                                                                                 \
    (const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

/* An RMS norm, attention with a shared key, and a gated layer with a low-rank adapter. */
static const char transformer[] =
    "func main<ios18>(tensor<fp32, [2, 3, 4]> x, tensor<fp32, [4]> gain, tensor<fp32, [3, 4]> key,"
    "    tensor<fp32, [4, 4]> w, tensor<fp32, [2, 4]> a, tensor<fp32, [4, 2]> b) {\n"
    "  bool yes = const()[val = bool(true)];\n"
    "  tensor<int32, [1]> last = const()[val = tensor<int32, [1]>([2])];\n"
    "  tensor<fp32, [2, 3, 4]> squares = mul(x = x, y = x);\n"
    "  tensor<fp32, [2, 3, 1]> mean = reduce_mean(x = squares, axes = last, keep_dims = yes);\n"
    "  tensor<fp32, [2, 3, 1]> root = rsqrt(x = mean);\n"
    "  tensor<fp32, [2, 3, 4]> unit = mul(x = x, y = root);\n"
    "  tensor<fp32, [2, 3, 4]> normal = mul(x = unit, y = gain);\n"
    "  tensor<fp32, [2, 3, 3]> scores = matmul(x = normal, y = key, transpose_y = yes);\n"
    "  tensor<fp32, [2, 3, 3]> shares = softmax(x = scores);\n"
    "  tensor<fp32, [2, 3, 4]> mixed = matmul(x = shares, y = key);\n"
    "  tensor<fp32, [2, 3, 4]> base = matmul(x = mixed, y = w, transpose_y = yes);\n"
    "  tensor<fp32, [2, 3, 2]> narrow = matmul(x = mixed, y = a, transpose_y = yes);\n"
    "  tensor<fp32, [2, 3, 4]> change = matmul(x = narrow, y = b, transpose_y = yes);\n"
    "  tensor<fp32, [2, 3, 4]> sum = add(x = base, y = change);\n"
    "  tensor<fp32, [2, 3, 4]> gate = silu(x = sum);\n"
    "  tensor<fp32, [2, 3, 4]> y = add(x = x, y = gate);\n"
    "} -> (y);";

static const char network[] =
    "func main<ios18>(tensor<fp32, [2, 2, 5, 6]> x, tensor<fp32, [4, 1, 3, 2]> w,"
    "    tensor<fp32, [4]> b) {\n"
    "  tensor<int32, [2]> two = const()[val = tensor<int32, [2]>([2, 2])];\n"
    "  tensor<fp32, [2, 4, 3, 3]> c = conv(x = x, weight = w, bias = b, strides = two,"
    "      groups = int32(2), pad_type = string(\"same\"));\n"
    "  tensor<fp32, [2, 4, 3, 3]> n = instance_norm(x = c, epsilon = fp32(0.5));\n"
    "  tensor<fp32, [2, 4, 3, 3]> g = gelu(x = n);\n"
    "  tensor<fp32, [2, 4, 3, 3]> m = mul(x = g, y = c);\n"
    "  tensor<fp32, [2, 4, 2, 2]> p = avg_pool(x = m, kernel_sizes = two);\n"
    "  fp32 y = reduce_log_sum_exp(x = p);\n"
    "} -> (y);";

static const char joined_scalars[] =
    "func main<ios18>(tensor<fp32, [3]> x) {\n"
    "  fp32 a = reduce_sum(x = x);\n"
    "  fp32 b = reduce_sum_square(x = x);\n"
    "  tensor<fp32, [2]> y = concat(values = (a, b), axis = int32(0));\n"
    "} -> (y);";

static const char constants[] =
    "func main<ios18>(tensor<fp32, [1, 2]> x) {\n"
    "  tensor<fp32, [1, 2]> w = const()[val = tensor<fp32, [1, 2]>([[2, 3]])];\n"
    "  tensor<fp32, [1]> b = const()[val = tensor<fp32, [1]>([10])];\n"
    "  fp32 slope = const()[val = fp32(0.5)];\n"
    "  tensor<fp32, [1, 1]> h = linear(x = x, weight = w, bias = b);\n"
    "  tensor<fp32, [1, 1]> y = leaky_relu(x = h, alpha = slope);\n"
    "} -> (y);";

static const anekit_compile_options on_cpu = {"cpu", .threads = 1};

static anekit_model *gradients_of(const char *text, anekit_gradient_options options) {
    anekit_model *model = trial_model(text);
    anekit_model *gradients = NULL;
    assert_ok(anekit_differentiate(model, &options, &gradients));
    anekit_model_free(model);
    return gradients;
}

static anekit_status status_of(const char *text, anekit_gradient_options options) {
    anekit_model *model = trial_model(text);
    anekit_model *gradients = NULL;
    anekit_status status = anekit_differentiate(model, &options, &gradients);
    assert_true((gradients != NULL) == (status == ANEKIT_OK));
    anekit_model_free(gradients);
    anekit_model_free(model);
    return status;
}

/* The sum of output 0 times `weights`, with one element of an input moved. */
static double loss_at(trial *subject, size_t input, int64_t index, double shift,
                      const anekit_array *weights) {
    anekit_array values = trial_read(subject->inputs[input]);
    double old = anekit_array_get(&values, index);
    anekit_array_set(&values, index, old + shift);
    assert_ok(anekit_buffer_write(subject->inputs[input], &values));
    trial_run(subject);
    anekit_array_set(&values, index, old);
    assert_ok(anekit_buffer_write(subject->inputs[input], &values));
    anekit_array output = trial_read(subject->outputs[0]);
    double loss = 0;
    for (int64_t i = 0; i < anekit_type_count(&output.type); i++) {
        loss += anekit_array_get(&output, i) * anekit_array_get(weights, i);
    }
    anekit_array_free(&values);
    anekit_array_free(&output);
    return loss;
}

static void check_by_differences(const char *text) {
    const double step = 0x1p-7;
    anekit_model *model = gradients_of(text, (anekit_gradient_options){.keep_outputs = true});
    trial subject = trial_open(model, &on_cpu);
    trial_randomize(&subject, 5);
    size_t count = anekit_program_input_count(subject.program) - 1;
    anekit_array weights = trial_read(subject.inputs[count]);
    for (size_t input = 0; input < count; input++) {
        trial_run(&subject);
        anekit_array gradient = trial_read(subject.outputs[1 + input]);
        double largest = 0;
        double error = 0;
        for (int64_t i = 0; i < anekit_type_count(&gradient.type); i++) {
            double rise = loss_at(&subject, input, i, step, &weights) -
                          loss_at(&subject, input, i, -step, &weights);
            largest = fmax(largest, fabs(rise / (2 * step)));
            error += fabs(rise / (2 * step) - anekit_array_get(&gradient, i));
        }
        assert_true(error / (double)anekit_type_count(&gradient.type) < 2e-3 * largest);
        anekit_array_free(&gradient);
    }
    anekit_array_free(&weights);
    trial_close(&subject);
    anekit_model_free(model);
}

static void gradients_match_finite_differences(void **state) {
    (void)state;
    check_by_differences(transformer);
    check_by_differences(network);
}

static void a_concat_of_scalars_has_a_gradient(void **state) {
    (void)state;
    check_by_differences(joined_scalars);
}

static void a_reflection_that_turns_twice_is_refused(void **state) {
    (void)state;
    const char *text = "func main<ios18>(tensor<fp32, [3]> x) {\n"
                       "  tensor<fp32, [6]> y = pad(x = x, pad = tensor<int32, [2]>([3, 0]),"
                       "      mode = string(\"reflect\"));\n"
                       "} -> (y);";
    assert_fails(status_of(text, (anekit_gradient_options){0}), ANEKIT_UNSUPPORTED, "reflection");
}

static void assert_ports(const anekit_model *model, const char *expected) {
    const ak_block *body = &anekit_model_function(model, 0)->body;
    char text[512] = "";
    size_t length = 0;
    for (size_t i = 0; i < body->param_count; i++) {
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%s ", body->params[i]->name);
    }
    for (size_t i = 0; i < body->output_count; i++) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%s %s", i == 0 ? "->" : "",
                                   body->outputs[i]->name);
    }
    assert_string_equal(text, expected);
}

static int count_of(const anekit_model *model, ak_op_id op) {
    int count = 0;
    AK_EACH_NODE (node, &anekit_model_function(model, 0)->body) {
        count += node->op->id == op;
    }
    return count;
}

static void a_pair_passes_few_values_and_repeats_no_product(void **state) {
    (void)state;
    anekit_model *model = trial_model(transformer);
    anekit_model *forward = NULL;
    anekit_model *backward = NULL;
    anekit_gradient_options adapter = {NAMES("b", "a", "x")};
    assert_ok(anekit_differentiate_pair(model, &adapter, &forward, &backward));
    /* shares, mixed, narrow and sum */
    assert_ports(forward, "x gain key w a b -> y saved_0 saved_1 saved_2 saved_3");
    assert_ports(backward, "x gain key w a b saved_0 saved_1 saved_2 saved_3 y_grad -> "
                           "b_grad a_grad x_grad");
    /* One through each of five products, and one for each adapter. */
    assert_int_equal(count_of(backward, AK_OP_matmul), 7);
    assert_int_equal(count_of(backward, AK_OP_transpose), 0);
    assert_int_equal(count_of(backward, AK_OP_softmax), 0);
    assert_int_equal(count_of(backward, AK_OP_reduce_sum), 1); /* softmax's; none over the batch */
    anekit_model_free(forward);
    anekit_model_free(backward);

    adapter.input_count = 1;
    assert_ok(anekit_differentiate_pair(model, &adapter, &forward, &backward));
    assert_ports(backward, "saved_0 saved_1 y_grad -> b_grad");
    assert_int_equal(count_of(backward, AK_OP_matmul), 1);
    anekit_model_free(forward);
    anekit_model_free(backward);
    anekit_model_free(model);
}

static const char mixed[] =
    "func main<ios18>(tensor<fp32, [3]> x, tensor<int32, [3]> picks, tensor<fp16, [2]> idle) {\n"
    "  tensor<fp32, [3]> y = gather(x = x, indices = picks);\n"
    "  tensor<int32, [3]> order = argsort(x = x);\n"
    "  tensor<fp32, [2]> top, tensor<int32, [2]> places = topk(x = x, k = int32(2));\n"
    "} -> (y, order, top);";

static void integers_and_unrelated_inputs_carry_no_gradient(void **state) {
    (void)state;
    anekit_model *model = gradients_of(mixed, (anekit_gradient_options){NULL, 0, NAMES("y")});
    assert_ports(model, "x picks idle y_grad -> x_grad idle_grad");
    trial subject = trial_open(model, &on_cpu);
    trial_fill(subject.inputs[1], VALUES(2, 0, 2));
    trial_fill(subject.inputs[3], VALUES(1, 10, 100));
    trial_fill(subject.outputs[1], VALUES(7, 7));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(10, 0, 101));
    trial_expect(subject.outputs[1], VALUES(0, 0));
    trial_close(&subject);
    anekit_model_free(model);
}

static void what_has_no_gradient_is_refused(void **state) {
    (void)state;
    const anekit_gradient_options all = {0};
    assert_fails(status_of(mixed, all), ANEKIT_UNSUPPORTED, "topk");
    assert_fails(status_of(mixed, all), ANEKIT_UNSUPPORTED, "line ");
    assert_ok(status_of(mixed, (anekit_gradient_options){NAMES("idle")}));
    assert_fails(status_of(mixed, (anekit_gradient_options){NAMES("picks")}),
                 ANEKIT_INVALID_ARGUMENT, "only a float tensor");
    assert_fails(status_of(mixed, (anekit_gradient_options){NAMES("x", "x")}),
                 ANEKIT_INVALID_ARGUMENT, "named twice");
    assert_fails(status_of(mixed, (anekit_gradient_options){NULL, 0, NAMES("z")}),
                 ANEKIT_INVALID_ARGUMENT, "no output named 'z'");
    assert_fails(
        status_of("func main<ios18>(fp32 x, fp32 y_grad) { fp32 y = exp(x = x); } -> (y);", all),
        ANEKIT_INVALID_DATA, "already named 'y_grad'");
    assert_fails(status_of("func main<ios18>(tensor<fp32, [2]> x) {\n"
                           "  tensor<int8, [2]> q = quantize(input = x, scale = fp32(1),"
                           "      output_dtype = string(\"int8\"));\n"
                           "  tensor<fp32, [2]> y = dequantize(input = q, scale = fp32(1));\n"
                           "} -> (y);",
                           all),
                 ANEKIT_UNSUPPORTED, "dequantize");
    assert_fails(status_of("func main<ios18>(state<tensor<fp16, [2]>> s) {\n"
                           "  tensor<fp16, [2]> y = read_state(input = s);\n"
                           "} -> (y);",
                           all),
                 ANEKIT_UNSUPPORTED, "'s' is a state");
}

static void weights_go_out_and_come_back(void **state) {
    (void)state;
    anekit_model *model = trial_model(constants);
    anekit_model *made = NULL;
    anekit_weights weights;
    assert_fails(
        anekit_expose_weights(model, &(anekit_expose_options){NAMES("slope")}, &made, &weights),
        ANEKIT_UNSUPPORTED, "'slope' must stay a constant");
    assert_fails(
        anekit_expose_weights(model, &(anekit_expose_options){NAMES("h")}, &made, &weights),
        ANEKIT_INVALID_ARGUMENT, "no float constant named 'h'");
    assert_ok(anekit_expose_weights(model, NULL, &made, &weights));
    assert_ports(made, "x w b -> y");
    anekit_model_free(made);
    assert_int_equal(weights.count, 2);
    assert_true(anekit_array_get(&weights.items[0].array, 1) == 3);

    anekit_array_set(&weights.items[0].array, 1, 5);
    assert_ok(anekit_replace_weights(model, NULL, &weights, &made));
    assert_int_equal(count_of(made, AK_OP_linear), 1);
    trial subject = trial_open(made, &on_cpu);
    trial_fill(subject.inputs[0], VALUES(1, 100));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(512));
    trial_close(&subject);
    anekit_model_free(made);

    weights.items[0].array.type.dims[1] = 1;
    assert_fails(anekit_replace_weights(model, NULL, &weights, &made), ANEKIT_INVALID_ARGUMENT,
                 "weight 'w' is tensor<fp32, [1, 2]>");
    anekit_weights_free(&weights);
    anekit_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(a_concat_of_scalars_has_a_gradient),
        cmocka_unit_test(a_reflection_that_turns_twice_is_refused),
        cmocka_unit_test(a_pair_passes_few_values_and_repeats_no_product),
        cmocka_unit_test(integers_and_unrelated_inputs_carry_no_gradient),
        cmocka_unit_test(what_has_no_gradient_is_refused),
        cmocka_unit_test(weights_go_out_and_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
