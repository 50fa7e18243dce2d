#include "engines/ane/known_answers.h"

#include <stdio.h>

#include "base/checked.h"
#include "base/random.h"
#include "ir/emit.h"

#define CHANNELS 32
#define WIDTH 64
#define CHANNEL_AXIS 1
#define WIDTH_AXIS 3

typedef struct maker {
    anekit_builder *builder;
    uint64_t seed;
    int input_count;
    int output_count;
} maker;

void ak_known_answer_fill(const anekit_array *array, uint64_t seed) {
    ak_random random = {seed};
    double unit = ak_dtype_is_float(array->type.dtype) ? 1.0 / 16 : 1;
    int64_t count = anekit_type_count(&array->type);
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(array, i, unit * (double)(ak_random_below(&random, 33) - 16));
    }
}

static ak_value *input(maker *self, int rank, const int64_t *dims) {
    char name[32];
    (void)snprintf(name, sizeof name, "in_%03d", self->input_count++);
    anekit_type type = ak_tensor_type(ANEKIT_FP16, rank, dims);
    return anekit_builder_input(self->builder, name, &type);
}

static ak_value *plain_input(maker *self) {
    return input(self, AK_DIMS(1, CHANNELS, 1, WIDTH));
}

static void output(maker *self, ak_value *value) {
    char name[32];
    (void)snprintf(name, sizeof name, "out_%03d", self->output_count++);
    anekit_builder_output(self->builder, name, value);
}

static ak_value *weights(maker *self, anekit_dtype dtype, int rank, const int64_t *dims) {
    anekit_type type = ak_tensor_type(dtype, rank, dims);
    ak_value *value = ak_builder_blank(self->builder, &type);
    if (value != NULL) {
        ak_known_answer_fill(&value->array, self->seed++);
    }
    return value;
}

static ak_value *conv_with(maker *self, ak_value *x, ak_value *weight, ak_value *bias) {
    int64_t pad = ak_type_of(weight)->dims[WIDTH_AXIS] / 2;
    ak_window window = {.rank = 2,
                        .groups = 1,
                        .stride = {1, 1},
                        .dilation = {1, 1},
                        .before = {pad, pad},
                        .after = {pad, pad}};
    return ak_emit_conv(self->builder, x, weight, bias, &window);
}

/* A 1x1 conv. Most checks end in one, since a program without any may be refused for that. */
static ak_value *mix(maker *self, ak_value *x, int64_t channels) {
    int64_t before = ak_type_of(x)->dims[CHANNEL_AXIS];
    return conv_with(self, x, weights(self, ANEKIT_FP16, AK_DIMS(channels, before, 1, 1)), NULL);
}

static void finish(maker *self, ak_value *x) {
    output(self, mix(self, x, CHANNELS));
}

/* In [0.5, 1.5]. */
static ak_value *positive(maker *self, ak_value *x) {
    return ak_emit_with_number(self->builder, AK_OP_add,
                               ak_emit_binary(self->builder, AK_OP_mul, x, x), 0.5);
}

static void one_conv(maker *self) {
    finish(self, plain_input(self));
}

static void odd_width(maker *self) {
    output(self, mix(self, input(self, AK_DIMS(1, 8, 3, 37)), 5));
}

static void many_ports(maker *self) {
    ak_value *sum = plain_input(self);
    for (int i = 1; i < 12; i++) {
        ak_value *term = ak_emit_with_number(self->builder, AK_OP_mul, plain_input(self), i / 8.0);
        sum = ak_emit_binary(self->builder, AK_OP_add, sum, term);
        if (i % 4 == 3) {
            finish(self, sum);
        }
    }
}

static void unequal_sizes(maker *self) {
    ak_value *large = input(self, AK_DIMS(1, CHANNELS, 32, WIDTH));
    ak_value *small = plain_input(self);
    output(self, mix(self, small, 2));
    finish(self, ak_emit_binary(self->builder, AK_OP_add, large, small));
}

static void single_column(maker *self) {
    output(self, mix(self, input(self, AK_DIMS(1, 4, 1, 1)), 3));
}

static void scalar_input(maker *self) {
    ak_value *x = plain_input(self);
    finish(self, ak_emit_binary(self->builder, AK_OP_mul, x, input(self, AK_DIMS(1, 1, 1, 1))));
}

static void several_weights(maker *self) {
    ak_value *weight = weights(self, ANEKIT_FP16, AK_DIMS(CHANNELS, CHANNELS, 1, 1));
    ak_value *bias = weights(self, ANEKIT_FP16, AK_DIMS(CHANNELS));
    ak_value *hidden = conv_with(self, plain_input(self), weight, bias);
    finish(self, ak_emit_unary(self->builder, AK_OP_relu, hidden));
}

static void chained(maker *self) {
    output(self, mix(self, input(self, AK_DIMS(1, 8, 2, 20)), 8));
}

static void product(maker *self, int64_t rows, int64_t depth, int64_t columns) {
    ak_value *x = input(self, AK_DIMS(1, 1, rows, depth));
    ak_value *y = input(self, AK_DIMS(1, 1, depth, columns));
    output(self, ak_emit_matmul(self->builder, x, false, y, false));
}

static void weights_as_inputs(maker *self) {
    product(self, 32, 64, 96);
}

static void small_product(maker *self) {
    product(self, 8, 12, 6);
}

static void constant_product(maker *self) {
    ak_value *x = input(self, AK_DIMS(1, 1, 32, WIDTH));
    ak_value *y = weights(self, ANEKIT_FP16, AK_DIMS(1, 1, 32, WIDTH));
    output(self, ak_emit_matmul(self->builder, x, false, y, true));
}

static void padded_conv(maker *self) {
    ak_value *x = input(self, AK_DIMS(1, 8, 12, 20));
    output(self, conv_with(self, x, weights(self, ANEKIT_FP16, AK_DIMS(16, 8, 3, 3)), NULL));
}

static void elementwise_only(maker *self) {
    ak_value *x = plain_input(self);
    output(self, ak_emit_binary(self->builder, AK_OP_sub, x, plain_input(self)));
}

static void broadcast(maker *self) {
    ak_value *x = input(self, AK_DIMS(2, CHANNELS, 1, WIDTH));
    ak_value *scale = weights(self, ANEKIT_FP16, AK_DIMS(1, CHANNELS, 1, 1));
    ak_value *scaled = ak_emit_binary(self->builder, AK_OP_mul, x, scale);
    finish(self, ak_emit_binary(self->builder, AK_OP_mul, scaled, plain_input(self)));
}

static void tile(maker *self) {
    ak_value *reps = anekit_builder_ints(self->builder, (const int64_t[]){1, 1, 4, 1}, 4);
    ak_value *x = plain_input(self);
    finish(self, ak_emit(self->builder, AK_OP_tile, ANEKIT_ARGS({"x", x}, {"reps", reps})));
}

static void concat(maker *self) {
    ak_value *parts[2];
    for (size_t i = 0; i < AK_COUNT_OF(parts); i++) {
        parts[i] = plain_input(self);
    }
    finish(self, ak_emit_concat(self->builder, parts, AK_COUNT_OF(parts), CHANNEL_AXIS));
}

static void slice(maker *self) {
    ak_value *rows = ak_emit_slice(self->builder, plain_input(self), CHANNEL_AXIS, 8, 16);
    finish(self, ak_emit_slice(self->builder, rows, WIDTH_AXIS, 32, 32));
}

static void rearrange(maker *self) {
    ak_value *heads = ak_emit_reshape(self->builder, plain_input(self), AK_DIMS(1, 4, 8, WIDTH));
    finish(self, ak_emit_swap_axes(self->builder, heads, 2, WIDTH_AXIS));
}

static void mean(maker *self) {
    ak_value *x = plain_input(self);
    ak_value *average = ak_emit_reduce(self->builder, AK_OP_reduce_mean, x, 1U << CHANNEL_AXIS);
    finish(self, ak_emit_binary(self->builder, AK_OP_sub, x, average));
}

static void layer_norm(maker *self) {
    anekit_builder *builder = self->builder;
    ak_value *x = plain_input(self);
    ak_value *axes = anekit_builder_ints(builder, (const int64_t[]){CHANNEL_AXIS}, 1);
    ak_value *epsilon = anekit_builder_scalar(builder, ANEKIT_FP16, 0x1p-10);
    finish(self, ak_emit(builder, AK_OP_layer_norm,
                         ANEKIT_ARGS({"x", x}, {"axes", axes}, {"epsilon", epsilon})));
}

static void softmax(maker *self) {
    ak_value *scores = mix(self, input(self, AK_DIMS(1, 8, 2, 77)), 8);
    output(self, ak_emit_softmax(self->builder, scores, WIDTH_AXIS));
}

static void activations(maker *self) {
    anekit_builder *builder = self->builder;
    ak_value *x = mix(self, plain_input(self), CHANNELS);
    ak_value *mode = anekit_builder_string(builder, "EXACT");
    output(self, ak_emit(builder, AK_OP_gelu, ANEKIT_ARGS({"x", x}, {"mode", mode})));
    output(self, ak_emit_unary(builder, AK_OP_silu, x));
    output(self, ak_emit_unary(builder, AK_OP_sigmoid, x));
    output(self, ak_emit_unary(builder, AK_OP_tanh, x));
}

static void functions(maker *self) {
    anekit_builder *builder = self->builder;
    ak_value *x = positive(self, plain_input(self));
    finish(self, ak_emit_unary(builder, AK_OP_exp, x));
    finish(self, ak_emit_without_epsilon(builder, AK_OP_log, x));
    finish(self, ak_emit_without_epsilon(builder, AK_OP_rsqrt, x));
    finish(self, ak_emit_with_number(builder, AK_OP_pow, x, -0.5));
}

static void divide_by_root(maker *self) {
    anekit_builder *builder = self->builder;
    ak_value *x = plain_input(self);
    ak_value *sum =
        ak_emit_reduce(builder, AK_OP_reduce_sum, positive(self, x), 1U << CHANNEL_AXIS);
    ak_value *root = ak_emit_unary(builder, AK_OP_sqrt, sum);
    finish(self, ak_emit_binary(builder, AK_OP_real_div, x, root));
}

static void choose(maker *self) {
    ak_value *a = plain_input(self);
    ak_value *b = plain_input(self);
    ak_value *cond = ak_emit_with_number(self->builder, AK_OP_greater, plain_input(self), 0);
    finish(self,
           ak_emit(self->builder, AK_OP_select, ANEKIT_ARGS({"cond", cond}, {"a", a}, {"b", b})));
}

static ak_value *int8_conv(maker *self, ak_value *x) {
    ak_value *data = weights(self, ANEKIT_INT8, AK_DIMS(CHANNELS, CHANNELS, 1, 1));
    ak_value *scale = weights(self, ANEKIT_FP16, AK_DIMS(CHANNELS, 1, 1, 1));
    for (int64_t row = 0; scale != NULL && row < CHANNELS; row++) {
        anekit_array_set(&scale->array, row, (double)(1 + row % 4) / 32);
    }
    ak_value *weight = ak_emit(self->builder, AK_OP_constexpr_blockwise_shift_scale,
                               ANEKIT_ARGS({"data", data}, {"scale", scale}));
    return conv_with(self, x, weight, NULL);
}

static void int8_weights(maker *self) {
    output(self, int8_conv(self, plain_input(self)));
}

static void int8_activations(maker *self) {
    anekit_builder *builder = self->builder;
    ak_value *x = plain_input(self);
    ak_value *scale = anekit_builder_scalar(builder, ANEKIT_FP16, 1.0 / 64);
    ak_value *dtype = anekit_builder_string(builder, "int8");
    ak_value *codes = ak_emit(builder, AK_OP_quantize,
                              ANEKIT_ARGS({"input", x}, {"scale", scale}, {"output_dtype", dtype}));
    output(self, int8_conv(self, ak_emit(builder, AK_OP_dequantize,
                                         ANEKIT_ARGS({"input", codes}, {"scale", scale}))));
}

/* Next to 128, fp16 holds eighths, so every odd sixteenth is a tie. */
static void ties(maker *self) {
    ak_value *x = mix(self, plain_input(self), CHANNELS);
    ak_value *offset = ak_emit_with_number(self->builder, AK_OP_add, plain_input(self), 130);
    output(self, ak_emit_binary(self->builder, AK_OP_add, x, offset));
}

static const struct {
    ak_known_answer check;
    void (*make)(maker *self);
} known_answers[] = {
    {{"conv", "an ios18 program with a weight file compiles, loads and runs", AK_ESSENTIAL},
     one_conv},
    {{"row-padding", "any width works with the strides that the program reports", AK_ESSENTIAL},
     odd_width},
    {{"binding", "12 inputs and 3 outputs bind by their symbols", AK_ESSENTIAL}, many_ports},
    {{"compile-cache", "other weights give another program, and a cached one loads",
      AK_ESSENTIAL | AK_HAS_TWIN},
     several_weights},
    {{"unequal-sizes", "the surfaces of one request may differ in size"}, unequal_sizes},
    {{"tiny-tensors", "a tensor of four elements works"}, single_column},
    {{"scalar-input", "a factor can be an input of one element"}, scalar_input},
    {{"chaining", "an output surface serves as an input, padding and all", AK_FEEDS_BACK}, chained},
    {{"weights-as-inputs", "both operands of matmul change between runs"}, weights_as_inputs},
    {{"small-matmul", "matmul takes matrices under 32"}, small_product},
    {{"constant-matmul", "matmul takes a transposed constant"}, constant_product},
    {{"conv-3x3", "a padded 3x3 conv works"}, padded_conv},
    {{"elementwise-only", "a program without a conv loads"}, elementwise_only},
    {{"broadcast", "mul broadcasts over channels and over the batch"}, broadcast},
    {{"tile", "tile works, and harms no later program"}, tile},
    {{"concat", "concat is accepted"}, concat},
    {{"slice", "an input can be sliced by channel and at a multiple of 32"}, slice},
    {{"rearrange", "reshape and transpose are accepted"}, rearrange},
    {{"reduce-mean", "reduce_mean is accepted"}, mean},
    {{"layer-norm", "layer_norm works over channels"}, layer_norm},
    {{"softmax", "softmax takes a length that is no power of two"}, softmax},
    {{"activations", "gelu, silu, sigmoid and tanh are accepted"}, activations},
    {{"functions", "exp, log, rsqrt and pow are accepted"}, functions},
    {{"sqrt-divide", "sqrt may feed a broadcast real_div"}, divide_by_root},
    {{"select", "a comparison may feed select"}, choose},
    {{"int8-weights", "conv takes int8 weights with a scale for each row"}, int8_weights},
    {{"int8-activations", "quantize and dequantize may feed such a conv"}, int8_activations},
    {{"ties", "add works on ties; if exact, they round away from zero"}, ties},
};

const ak_known_answer *ak_known_answer_get(size_t index) {
    return index < AK_COUNT_OF(known_answers) ? &known_answers[index].check : NULL;
}

anekit_status ak_known_answer_build(size_t index, uint64_t seed, ak_graph **out_graph) {
    *out_graph = NULL;
    maker self = {.seed = seed};
    AK_TRY(ak_builder_create("main", AK_IOS18, &self.builder));
    known_answers[index].make(&self);
    anekit_status status = ak_builder_finish(self.builder, out_graph);
    anekit_builder_free(self.builder);
    return status;
}
