/* The cpu engine's tuned kernels, on every instruction set, against the scalar reference ops. Sizes
 * are drawn to straddle the vector, tile, panel and block sizes. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/random.h"
#include "engines/cpu/accelerate.h"
#include "engines/engine.h"
#include "ir/emit.h"
#include "kernels/isa.h"
#include "kernels/reference/interpreter.h"
#include "support/random_graph.h"
#include "support/testing.h"

#define MAX_PORTS 64
#define TRIANGULAR_INPUT "triangular" /* is zero above the diagonal */
#define PICK(...)                                                                                  \
    pick((const int64_t[]){__VA_ARGS__}, AK_COUNT_OF(((const int64_t[]){__VA_ARGS__})))

static ak_random generator;
static anekit_builder *builder;
static anekit_dtype dtype;

static int64_t pick(const int64_t *options, size_t count) {
    return options[ak_random_below(&generator, (int64_t)count)];
}

static void fill(const anekit_array *array, double size) {
    for (int64_t i = 0; i < anekit_type_count(&array->type); i++) {
        double value = ak_random_uniform(&generator, -size, size);
        anekit_array_set(array, i, array->type.dtype == ANEKIT_BOOL ? value < size * 0.8 : value);
    }
}

static void clear_upper_triangle(const anekit_array *array) {
    const int64_t *end = &array->type.dims[array->type.rank];
    for (int64_t i = 0; i < anekit_type_count(&array->type); i++) {
        if (i % end[-1] > i / end[-1] % end[-2]) {
            anekit_array_set(array, i, 0);
        }
    }
}

static ak_value *input_of(anekit_type type) {
    ak_graph *graph = ak_builder_graph(builder);
    const char *name = ak_arena_format(&graph->arena, "in%zu", graph->body.param_count);
    return anekit_builder_input(builder, name, &type);
}

static ak_value *input(int rank, const int64_t *dims) {
    return input_of(ak_tensor_type(dtype, rank, dims));
}

static ak_value *constant(int rank, const int64_t *dims) {
    anekit_type type = ak_tensor_type(dtype, rank, dims);
    ak_value *value = ak_builder_blank(builder, &type);
    assert_non_null(value);
    fill(&value->array, 1);
    return value;
}

static ak_value *weights(int rank, const int64_t *dims) {
    return PICK(0, 0, 1) ? input(rank, dims) : constant(rank, dims);
}

/* The error is measured against the largest element, as that of a sum must be. */
static void assert_close(const anekit_buffer *buffer, const anekit_array *expected,
                         const char *what) {
    anekit_array actual = {buffer->type, buffer->data};
    double largest = 1e-3;
    for (int64_t i = 0; i < anekit_type_count(&actual.type); i++) {
        largest = fmax(largest, fabs(anekit_array_get(expected, i)));
    }
    double tolerance = (actual.type.dtype == ANEKIT_FP16 ? 1e-3 : 3e-5) * largest;
    for (int64_t i = 0; i < anekit_type_count(&actual.type); i++) {
        double wanted = anekit_array_get(expected, i);
        if (!(fabs(anekit_array_get(&actual, i) - wanted) <= tolerance)) {
            fail_msg("%s on %s: element %d of %s is %g, not %g", what,
                     ak_isa_name(ak_isa_current()), (int)i, AK_TYPE_TEXT(&actual.type),
                     anekit_array_get(&actual, i), wanted);
        }
    }
}

static void check_engine(const ak_graph *graph, const ak_interpreter *reference,
                         anekit_buffer *const *inputs, const char *what) {
    const ak_block *body = &graph->body;
    ak_engine_options options = {0};
    anekit_buffer *outputs[MAX_PORTS] = {0};
    void *executable = NULL;
    assert_ok(ak_pool_acquire((int)PICK(1, 2, 3), &options.pool));
    assert_ok(ak_cpu_engine.compile(graph, &options, &executable));
    for (size_t i = 0; i < body->output_count; i++) {
        assert_ok(ak_buffer_create_host(&body->outputs[i]->array.type, &outputs[i]));
    }
    assert_ok(ak_cpu_engine.run(executable, inputs, outputs));
    for (size_t i = 0; i < body->output_count; i++) {
        assert_close(outputs[i], ak_interpreter_get(reference, body->outputs[i]), what);
        anekit_buffer_free(outputs[i]);
    }
    ak_cpu_engine.free(executable);
    ak_pool_release(options.pool);
}

static void check_graph(ak_graph *graph, const char *name, uint64_t seed) {
    const char *what = ak_arena_format(&graph->arena, "%s with seed %d", name, (int)seed);
    anekit_buffer *inputs[MAX_PORTS] = {0};
    ak_interpreter *reference = NULL;
    assert_in_range(graph->body.param_count + graph->body.output_count, 1, MAX_PORTS);
    assert_ok(ak_interpreter_create(graph, true, &reference));
    for (size_t i = 0; i < graph->body.param_count; i++) {
        assert_ok(ak_buffer_create_host(&graph->body.params[i]->array.type, &inputs[i]));
        anekit_array array = {inputs[i]->type, inputs[i]->data};
        fill(&array, 1);
        if (strcmp(graph->body.params[i]->name, TRIANGULAR_INPUT) == 0) {
            clear_upper_triangle(&array);
        }
        ak_interpreter_bind(reference, graph->body.params[i], &array);
    }
    AK_EACH_NODE (node, &graph->body) {
        assert_ok(ak_interpreter_run(reference, node));
    }
    for (ak_isa isa = 0; isa < AK_ISA_COUNT; isa++) {
        if (ak_isa_is_available(isa)) {
            ak_isa_choose(isa);
            check_engine(graph, reference, inputs, what);
        }
    }
    for (size_t i = 0; i < graph->body.param_count; i++) {
        anekit_buffer_free(inputs[i]);
    }
    ak_interpreter_free(reference);
    ak_graph_release(graph);
}

static void check_layers(ak_value *(*make)(void), const char *name, uint64_t count) {
    for (uint64_t seed = 0; seed < count; seed++) {
        generator.state = seed;
        dtype = seed % 3 == 0 ? ANEKIT_FP16 : ANEKIT_FP32;
        assert_ok(ak_builder_create("main", AK_IOS18, &builder));
        anekit_builder_output(builder, "out", make());
        ak_graph *graph = NULL;
        assert_ok(ak_builder_finish(builder, &graph));
        anekit_builder_free(builder);
        check_graph(graph, name, seed);
    }
}

/* What an epilogue may fuse. */
static ak_value *follow(ak_value *x) {
    const anekit_type *type = ak_type_of(x);
    if (PICK(0, 1)) {
        int rank = (int)PICK(1, type->rank, type->rank);
        x = ak_emit_binary(builder, AK_OP_add, x, weights(rank, &type->dims[type->rank - rank]));
    }
    switch (PICK(0, 1, 2, 3)) {
    case 0:
        return ak_emit_unary(builder, AK_OP_relu, x);
    case 1:
        return ak_emit_binary(builder, AK_OP_mul, x, ak_emit_unary(builder, AK_OP_sigmoid, x));
    case 2:
        return ak_emit_binary(builder, AK_OP_sub, ak_emit_unary(builder, AK_OP_relu6, x), x);
    default:
        return x;
    }
}

static ak_value *make_product(void) {
    int64_t rows = PICK(1, 2, 5, 6, 7, 13, 65, 130);
    int64_t columns = PICK(1, 3, 15, 16, 17, 33, 49, 64, 70, 129);
    int64_t depth = rows * columns > 2000 ? PICK(1, 17, 64) : PICK(1, 2, 31, 257, 530);
    bool transposes = PICK(0, 1);
    int64_t heads = rows * columns * depth > 100000 ? 1 : PICK(1, 3);
    ak_value *x = input(AK_DIMS(PICK(1, 2), heads, rows, depth));
    ak_value *y = weights(
        AK_DIMS(PICK(1, heads), transposes ? columns : depth, transposes ? depth : columns));
    return follow(ak_emit_matmul(builder, x, false, y, transposes));
}

static ak_value *matrix_input(int64_t batch, int64_t rows, int64_t columns, bool is_transposed) {
    return input(AK_DIMS(batch, is_transposed ? columns : rows, is_transposed ? rows : columns));
}

/* As in training: both operands arrive at run time, and either may be transposed. */
static ak_value *make_product_of_inputs(void) {
    int64_t rows = PICK(1, 7, 50, 271, 540);
    int64_t columns = rows > 100 ? PICK(1, 17) : PICK(3, 16, 70, 131);
    int64_t depth = rows * columns > 2000 ? PICK(1, 9, 40) : PICK(5, 385, 1024);
    int64_t batch = PICK(1, 1, 3);
    bool transposes_x = PICK(0, 1);
    bool transposes_y = PICK(0, 1);
    ak_value *x = matrix_input(batch, rows, depth, transposes_x);
    ak_value *y = matrix_input(PICK(1, batch), depth, columns, transposes_y);
    return follow(ak_emit_matmul(builder, x, transposes_x, y, transposes_y));
}

static void products(void **state) {
    (void)state;
    check_layers(make_product_of_inputs, "matmul of inputs", 50);
    check_layers(make_product, "matmul", 70);
}

static ak_window draw_window(void) {
    ak_window window = {.rank = 2, .batch = PICK(1, 2), .groups = PICK(1, 1, 2, 19)};
    window.in_channels = window.groups * (window.groups > 2 ? 1 : PICK(1, 3, 17));
    window.out_channels = window.groups * (window.groups > 2 ? PICK(1, 1, 2) : PICK(1, 5, 18));
    for (int axis = 0; axis < window.rank; axis++) {
        window.kernel[axis] = PICK(1, 2, 3, 5);
        window.stride[axis] = PICK(1, 1, 2, 3);
        window.dilation[axis] = PICK(1, 1, 2);
        window.before[axis] = PICK(0, 1, 4);
        window.after[axis] = PICK(0, 1, 2);
        window.in[axis] = (window.kernel[axis] - 1) * window.dilation[axis] + PICK(1, 4, 9);
    }
    return window;
}

static ak_value *emit_conv(const ak_window *window) {
    ak_value *x = input(AK_DIMS(window->batch, window->in_channels, window->in[0], window->in[1]));
    ak_value *weight = weights(AK_DIMS(window->out_channels, window->in_channels / window->groups,
                                       window->kernel[0], window->kernel[1]));
    ak_value *bias = PICK(0, 1) ? constant(AK_DIMS(window->out_channels)) : NULL;
    return follow(ak_emit_conv(builder, x, weight, bias, window));
}

static ak_value *make_conv(void) {
    ak_window window = draw_window();
    return emit_conv(&window);
}

static ak_value *make_winograd(void) {
    ak_window window = {.rank = 2, .batch = 1, .groups = 1, .kernel = {3, 3}};
    window.in_channels = PICK(16, 19);
    window.out_channels = PICK(16, 21, 67);
    for (int axis = 0; axis < window.rank; axis++) {
        window.stride[axis] = 1;
        window.dilation[axis] = 1;
        window.before[axis] = PICK(0, 1, 7);
        window.after[axis] = PICK(0, 1);
        window.in[axis] = PICK(15, 16, 18);
    }
    return emit_conv(&window);
}

static void convolutions(void **state) {
    (void)state;
    check_layers(make_conv, "conv", 80);
    check_layers(make_winograd, "3x3 conv", 9);
}

static ak_value *make_pool(void) {
    ak_window window = draw_window();
    ak_args args = {0};
    for (int axis = 0; axis < window.rank; axis++) {
        window.before[axis] = ak_min(window.before[axis], window.kernel[axis] / 2);
        window.after[axis] = ak_min(window.after[axis], window.kernel[axis] / 2);
    }
    ak_args_set(&args, "x",
                input(AK_DIMS(window.batch, window.in_channels, window.in[0], window.in[1])));
    ak_args_set(&args, "kernel_sizes", anekit_builder_ints(builder, window.kernel, 2));
    ak_args_set(&args, "strides", anekit_builder_ints(builder, window.stride, 2));
    ak_args_set_padding(builder, &args, &window);
    if (PICK(0, 1)) {
        return follow(ak_emit_args(builder, AK_OP_max_pool, &args));
    }
    ak_args_set(&args, "exclude_padding_from_average", anekit_builder_bool(builder, PICK(0, 1)));
    return follow(ak_emit_args(builder, AK_OP_avg_pool, &args));
}

static void pools(void **state) {
    (void)state;
    check_layers(make_pool, "pool", 40);
}

static ak_value *make_rows(void) {
    ak_value *x = input(AK_DIMS(PICK(1, 3), PICK(1, 5, 17), PICK(1, 7, 16, 67, 2100)));
    int64_t axis = PICK(0, 1, 2, 2);
    ak_op_id op = (ak_op_id)PICK(AK_OP_softmax, AK_OP_layer_norm, AK_OP_reduce_mean,
                                 AK_OP_reduce_sum_square, AK_OP_reduce_max, AK_OP_reduce_min);
    if (op == AK_OP_softmax) {
        return ak_emit_softmax(builder, ak_emit_with_number(builder, AK_OP_mul, x, 50), (int)axis);
    }
    if (op == AK_OP_layer_norm) {
        return ak_emit(builder, op,
                       ANEKIT_ARGS({"x", x}, {"axes", anekit_builder_ints(builder, &axis, 1)},
                                   {"gamma", constant(1, &ak_type_of(x)->dims[axis])}));
    }
    return ak_emit_reduce(builder, op, x, 1U << axis);
}

static void reductions_and_norms(void **state) {
    (void)state;
    check_layers(make_rows, "row op", 60);
}

static ak_value *causal_mask(const anekit_type *type) {
    ak_value *mask = ak_builder_blank(builder, type);
    assert_non_null(mask);
    int64_t past = ak_random_below(&generator, type->dims[1]);
    for (int64_t i = 0; i < anekit_type_count(type); i++) {
        bool is_future = i % type->dims[1] > past + i / type->dims[1];
        anekit_array_set(&mask->array, i, is_future ? -INFINITY : 0);
    }
    return mask;
}

static ak_value *make_attention(void) {
    int64_t heads = PICK(1, 2);
    int64_t queries = PICK(1, 5, 17, 70);
    int64_t keys = PICK(9, 31, 97, 200);
    int64_t depth = PICK(1, 9, 20);
    ak_value *query = input(AK_DIMS(1, heads, queries, depth));
    ak_value *key = input(AK_DIMS(1, heads, keys, depth));
    ak_value *value = input(AK_DIMS(1, heads, keys, PICK(1, 7, 18)));
    anekit_type mask = ak_tensor_type(dtype, AK_DIMS(PICK(1, queries), keys));
    ak_value *added = PICK(0, 1) ? input_of(mask) : causal_mask(&mask);
    if (PICK(0, 0, 1)) {
        mask.dtype = ANEKIT_BOOL;
        return ak_emit(builder, AK_OP_scaled_dot_product_attention,
                       ANEKIT_ARGS({"query", query}, {"key", key}, {"value", value},
                                   {"attn_mask", input_of(mask)}));
    }
    ak_value *scores = ak_emit_matmul(builder, query, false, key, true);
    scores = ak_emit_with_number(builder, AK_OP_mul, scores, (double)PICK(-1, 8));
    if (PICK(0, 1)) {
        scores = ak_emit_binary(builder, AK_OP_add, scores, added);
    }
    ak_value *shares = ak_emit_softmax(builder, scores, 3);
    return PICK(0, 1) ? ak_emit_matmul(builder, shares, false, value, false)
                      : ak_emit_matmul(builder, value, true, shares, true);
}

/* Causal weights, which are either computed or come in as the forward pass saved them. */
static ak_value *stored_weights(ak_value *query, ak_value *key) {
    ak_value *scores = ak_emit_matmul(builder, query, false, key, true);
    const int64_t *dims = ak_type_of(scores)->dims;
    if (PICK(0, 0, 1)) {
        anekit_type type = *ak_type_of(scores);
        return anekit_builder_input(builder, TRIANGULAR_INPUT, &type);
    }
    anekit_type mask = ak_tensor_type(dtype, AK_DIMS(PICK(1, dims[2], dims[2]), dims[3]));
    scores = ak_emit_with_number(builder, AK_OP_mul, scores, 2);
    if (PICK(0, 1, 1, 1)) {
        ak_value *added = PICK(0, 1, 1) ? causal_mask(&mask) : input_of(mask);
        scores = ak_emit_binary(builder, AK_OP_add, scores, added);
    }
    return ak_emit_softmax(builder, scores, 3);
}

static ak_value *make_attention_gradients(void) {
    int64_t batch = PICK(1, 2);
    int64_t heads = PICK(1, 2);
    int64_t queries = PICK(1, 7, 50, 90);
    int64_t keys = queries < 50 ? PICK(1, 23, 530) : PICK(queries, 77);
    int64_t depth = PICK(1, 5, 17);
    ak_value *query = input(AK_DIMS(batch, heads, queries, depth));
    ak_value *key = input(AK_DIMS(batch, PICK(1, heads), keys, depth));
    ak_value *value = input(AK_DIMS(batch, PICK(1, heads), keys, depth));
    ak_value *dy = input(AK_DIMS(batch, heads, queries, depth));
    ak_value *shares = stored_weights(query, key);
    anekit_builder_output(builder, "y", ak_emit_matmul(builder, shares, false, value, false));
    anekit_builder_output(builder, "value_grad", ak_emit_matmul(builder, shares, true, dy, false));

    ak_value *gradient = ak_emit_matmul(builder, dy, false, value, true);
    ak_value *level = ak_emit_binary(builder, AK_OP_mul, gradient, shares);
    level = ak_emit_reduce(builder, AK_OP_reduce_sum, level, 1U << 3);
    gradient = ak_emit_binary(builder, AK_OP_sub, gradient, level);
    gradient = ak_emit_binary(builder, AK_OP_mul, shares, gradient);
    gradient = PICK(0, 1) ? ak_emit_with_number(builder, AK_OP_mul, gradient, 0.25) : gradient;
    anekit_builder_output(builder, "score_grad", gradient);
    anekit_builder_output(builder, "query_grad",
                          ak_emit_matmul(builder, gradient, false, key, false));

    /* Heads that share their keys are summed in one product. */
    gradient = ak_emit_reshape(builder, gradient, AK_DIMS(batch, heads * queries, keys));
    query = ak_emit_reshape(builder, query, AK_DIMS(batch, heads * queries, depth));
    return follow(ak_emit_matmul(builder, gradient, true, query, false));
}

static void attention(void **state) {
    (void)state;
    check_layers(make_attention_gradients, "attention's gradients", 50);
    check_layers(make_attention, "attention", 70);
}

static ak_value *int8_weights(int rank, const int64_t *dims) {
    anekit_type type = ak_tensor_type(ANEKIT_INT8, rank, dims);
    ak_value *codes = ak_builder_blank(builder, &type);
    assert_non_null(codes);
    /* Many codes saturate, which is where a 16-bit shortcut would go wrong. */
    fill(&codes->array, 250);
    return ak_emit(builder, AK_OP_constexpr_affine_dequantize,
                   ANEKIT_ARGS({"quantized_data", codes}, {"scale", constant(1, dims)},
                               {"zero_point", anekit_builder_scalar(builder, ANEKIT_INT8, 0)},
                               {"axis", anekit_builder_int(builder, 0)}));
}

static ak_value *through_codes(ak_value *x, double scale) {
    anekit_dtype code_dtype =
        (anekit_dtype)PICK(ANEKIT_INT8, ANEKIT_INT8, ANEKIT_INT8, ANEKIT_UINT8);
    ak_value *step = anekit_builder_scalar(builder, dtype, scale);
    ak_value *zero_point = anekit_builder_scalar(builder, code_dtype, (double)PICK(0, 0, 0, 0, 5));
    ak_value *name = anekit_builder_string(builder, anekit_dtype_name(code_dtype));
    x = ak_emit(builder, AK_OP_quantize,
                ANEKIT_ARGS({"input", x}, {"scale", step}, {"zero_point", zero_point},
                            {"output_dtype", name}));
    return ak_emit(builder, AK_OP_dequantize,
                   ANEKIT_ARGS({"input", x}, {"scale", step}, {"zero_point", zero_point}));
}

static ak_value *make_int8_layer(void) {
    ak_window window = draw_window();
    window.in_channels *= window.groups > 2 ? 1 : PICK(1, 4, 4);
    bool is_linear = PICK(0, 0, 1);
    int64_t depth = PICK(3, 8, 132, 1100);
    ak_value *x =
        is_linear ? input(AK_DIMS(PICK(1, 3, 13, 25), depth))
                  : input(AK_DIMS(window.batch, window.in_channels, window.in[0], window.in[1]));
    x = PICK(0, 1, 1) ? ak_emit_unary(builder, AK_OP_relu, x) : x;
    x = PICK(0, 1, 1, 1) ? through_codes(x, 1 / (double)PICK(30, 90, 200)) : x;
    if (is_linear) {
        ak_value *weight = int8_weights(AK_DIMS(PICK(5, 64, 100), depth));
        return follow(ak_emit(builder, AK_OP_linear, ANEKIT_ARGS({"x", x}, {"weight", weight})));
    }
    ak_value *weight = int8_weights(AK_DIMS(window.out_channels, window.in_channels / window.groups,
                                            window.kernel[0], window.kernel[1]));
    return follow(ak_emit_conv(builder, x, weight, constant(1, &window.out_channels), &window));
}

/* Scales are powers of two, since the reference rounds each expanded weight to fp16. */
static ak_value *make_block_layer(void) {
    int64_t blocks = PICK(2, 3, 19);
    anekit_type type = ak_tensor_type(ANEKIT_INT8, AK_DIMS(PICK(5, 64, 130), blocks * 32));
    ak_value *codes = ak_builder_blank(builder, &type);
    ak_value *x = input(AK_DIMS(PICK(1, 1, 3, 13), type.dims[1]));
    type = ak_tensor_type(ANEKIT_FP16, AK_DIMS(type.dims[0], blocks));
    ak_value *scales = ak_builder_blank(builder, &type);
    assert_non_null(scales);
    fill(&codes->array, 140);
    for (int64_t i = 0; i < anekit_type_count(&type); i++) {
        anekit_array_set(&scales->array, i, 1 / (double)PICK(-2, 8, 64));
    }
    ak_value *weight = ak_emit(builder, AK_OP_constexpr_blockwise_shift_scale,
                               ANEKIT_ARGS({"data", codes}, {"scale", scales}));
    return follow(ak_emit(builder, AK_OP_linear, ANEKIT_ARGS({"x", x}, {"weight", weight})));
}

/* Whole numbers throughout, so that no last bit can move a result to the next code. */
static ak_value *make_quantized_result(void) {
    ak_value *x = through_codes(input(AK_DIMS(PICK(1, 7, 20), 24)), 0.25);
    anekit_type type = ak_tensor_type(dtype, AK_DIMS(24, PICK(9, 64, 70)));
    x = ak_emit_matmul(builder, x, false, through_codes(input_of(type), 0.5), false);
    x = PICK(0, 1) ? ak_emit_unary(builder, AK_OP_abs, x) : x;
    return through_codes(x, PICK(0, 1) ? 0.25 : 0x1p-6);
}

static void int8_layers(void **state) {
    (void)state;
    check_layers(make_int8_layer, "int8 layer", 120);
    check_layers(make_block_layer, "int8 in blocks", 24);
    check_layers(make_quantized_result, "quantized result", 20);
}

static bool has_cast(const ak_graph *graph) {
    AK_EACH_NODE (node, &graph->body) {
        if (node->op->id == AK_OP_cast) {
            return true;
        }
    }
    return false;
}

/* Only graphs that are fp32 throughout: a cast to fp16 turns a last-bit difference into a whole
 * fp16 step, and the tolerance is far tighter than that. */
static void mixed_graphs(void **state) {
    (void)state;
    int checked = 0;
    for (uint64_t seed = 1; checked < 300; seed += 2) {
        ak_graph *graph = random_graph(seed, 10);
        if (has_cast(graph)) {
            ak_graph_release(graph);
            continue;
        }
        generator.state = seed;
        check_graph(graph, "random graph", seed);
        checked++;
    }
}

static int sgemm_calls;

/* CBLAS's contract for row-major matrices. */
static void plain_sgemm(int layout, int transpose_a, int transpose_b, int rows, int columns,
                        int depth, float alpha, const float *a, int a_stride, const float *b,
                        int b_stride, float beta, float *c, int c_stride) {
    bool is_transposed = transpose_b == 112;
    bool a_is_transposed = transpose_a == 112;
    assert_true(layout == 101 && (a_is_transposed || transpose_a == 111));
    assert_true(is_transposed || transpose_b == 111);
    assert_true(a_stride >= (a_is_transposed ? rows : depth) && c_stride >= columns);
    assert_true(b_stride >= (is_transposed ? depth : columns));
    sgemm_calls++;
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j++) {
            float sum = 0;
            for (int64_t k = 0; k < depth; k++) {
                sum += a[a_is_transposed ? k * a_stride + i : i * a_stride + k] *
                       b[is_transposed ? j * b_stride + k : k * b_stride + j];
            }
            c[i * c_stride + j] = alpha * sum + (beta != 0 ? beta * c[i * c_stride + j] : 0);
        }
    }
}

static ak_value *make_large_product(void) {
    ak_value *x = input(AK_DIMS(1, 2, 65, 66));
    if (PICK(0, 1)) {
        bool transposes = PICK(0, 1);
        ak_value *y = weights(AK_DIMS(2, transposes ? 65 : 66, 67));
        return follow(ak_emit_matmul(builder, x, transposes, y, false));
    }
    return follow(ak_emit(builder, AK_OP_linear,
                          ANEKIT_ARGS({"x", x}, {"weight", constant(AK_DIMS(67, 66))},
                                      {"bias", constant(AK_DIMS(67))})));
}

static void large_products_go_through_cblas(void **state) {
    (void)state;
    ak_accelerate_replace(plain_sgemm);
    check_layers(make_large_product, "cblas", 12);
    ak_accelerate_replace(NULL);
    assert_true(sgemm_calls >= 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products),    cmocka_unit_test(convolutions),
        cmocka_unit_test(pools),       cmocka_unit_test(reductions_and_norms),
        cmocka_unit_test(attention),   cmocka_unit_test(mixed_graphs),
        cmocka_unit_test(int8_layers), cmocka_unit_test(large_products_go_through_cblas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
