#include "support/random_graph.h"

#include <math.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/random.h"
#include "ir/emit.h"
#include "support/testing.h"

#define MAX_VALUES 256
#define MOST_ELEMENTS 1500
#define HIGHEST_RANK 6
#define ONE_OF(self, ...)                                                                          \
    ((const int64_t[]){__VA_ARGS__}[below(self, AK_COUNT_OF(((const int64_t[]){__VA_ARGS__})))])

typedef struct maker {
    anekit_builder *builder;
    ak_random random;
    anekit_dtype dtype;
    ak_value *values[MAX_VALUES];
    bool is_used[MAX_VALUES];
    int count;
    int inputs;
} maker;

static int64_t below(maker *self, int64_t bound) {
    return ak_random_below(&self->random, bound);
}

static bool chance(maker *self, int one_in) {
    return below(self, one_in) == 0;
}

static ak_value *filled(maker *self, const anekit_type *type, double low, double high) {
    ak_value *constant = ak_builder_blank(self->builder, type);
    assert_non_null(constant);
    for (int64_t i = 0; i < anekit_type_count(type); i++) {
        anekit_array_set(&constant->array, i, ak_random_uniform(&self->random, low, high));
    }
    return constant;
}

static ak_value *constant(maker *self, int rank, const int64_t *dims, double size) {
    anekit_type type = ak_tensor_type(self->dtype, rank, dims);
    return filled(self, &type, -size, size);
}

static ak_value *input(maker *self, int rank, const int64_t *dims) {
    char name[32];
    (void)snprintf(name, sizeof name, "input%d", self->inputs++);
    anekit_type type = ak_tensor_type(self->dtype, rank, dims);
    return anekit_builder_input(self->builder, name, &type);
}

static ak_value *number(maker *self, double value) {
    return anekit_builder_scalar(self->builder, self->dtype, value);
}

static ak_value *quantized_weight(maker *self, const anekit_type *type, double size) {
    int axis = (int)below(self, chance(self, 3) ? type->rank : 1);
    anekit_type codes = ak_tensor_type(ANEKIT_INT8, type->rank, type->dims);
    anekit_type vector = ak_tensor_type(self->dtype, !chance(self, 4), &type->dims[axis]);
    ak_args args = {0};
    ak_args_set(&args, "quantized_data", filled(self, &codes, -127, 127));
    ak_args_set(&args, "scale", filled(self, &vector, size / 200, size / 127));
    vector.dtype = ANEKIT_INT8;
    ak_args_set(&args, "zero_point", filled(self, &vector, -3, 3));
    ak_args_set(&args, "axis", anekit_builder_int(self->builder, axis));
    return ak_emit_args(self->builder, AK_OP_constexpr_affine_dequantize, &args);
}

static ak_value *palette_weight(maker *self, const anekit_type *type, double size) {
    anekit_type indices = ak_tensor_type(ANEKIT_UINT4, type->rank, type->dims);
    int64_t dims[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    dims[0] = chance(self, 2) ? type->dims[0] : 1;
    dims[type->rank] = 16;
    ak_value *lut = constant(self, type->rank + 2, dims, size);
    ak_value *chosen = filled(self, &indices, 0, 16);
    return ak_emit(self->builder, AK_OP_constexpr_lut_to_dense,
                   ANEKIT_ARGS({"indices", chosen}, {"lut", lut}));
}

/* Sums of `depth` terms of it stay near the size of the other factor. */
static ak_value *weight(maker *self, int rank, const int64_t *dims, int64_t depth) {
    anekit_type type = ak_tensor_type(self->dtype, rank, dims);
    double size = 1 / sqrt((double)depth);
    if (chance(self, 4)) {
        return quantized_weight(self, &type, size);
    }
    return chance(self, 5) ? palette_weight(self, &type, size) : filled(self, &type, -size, size);
}

static ak_value *weight_or_input(maker *self, int rank, const int64_t *dims, int64_t depth) {
    return chance(self, 3) ? ak_emit_with_number(self->builder, AK_OP_mul, input(self, rank, dims),
                                                 1 / sqrt((double)depth))
                           : weight(self, rank, dims, depth);
}

static ak_value *shuffle_axes(maker *self, ak_value *x) {
    int perm[ANEKIT_MAX_RANK] = {0};
    for (int axis = 0; axis < x->array.type.rank; axis++) {
        int other = (int)below(self, axis + 1);
        perm[axis] = perm[other];
        perm[other] = axis;
    }
    return ak_emit_transpose(self->builder, x, perm);
}

static ak_value *reshape_to_rank(maker *self, ak_value *x, int rank) {
    int64_t dims[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    int64_t rest = anekit_type_count(&x->array.type);
    for (int64_t factor = 2; rest > 1; factor++) {
        for (; rest % factor == 0; rest /= factor) {
            dims[below(self, rank)] *= factor;
        }
    }
    return ak_emit_reshape(self->builder, x, rank, dims);
}

static ak_value *reshape(maker *self, ak_value *x) {
    return reshape_to_rank(self, x, 1 + (int)below(self, HIGHEST_RANK));
}

static ak_value *activate(maker *self, ak_value *x) {
    ak_op_id op = ONE_OF(self, AK_OP_relu, AK_OP_tanh, AK_OP_sigmoid, AK_OP_gelu, AK_OP_silu,
                         AK_OP_softplus, AK_OP_abs, AK_OP_sin, AK_OP_atan, AK_OP_identity);
    return ak_emit_unary(self->builder, op, x);
}

static ak_value *round_trip(maker *self, ak_value *x) {
    anekit_dtype other = self->dtype == ANEKIT_FP16 ? ANEKIT_FP32 : ANEKIT_FP16;
    x = activate(self, ak_emit_cast(self->builder, x, other));
    return ak_emit_cast(self->builder, x, self->dtype);
}

static anekit_type broadcast_shape(maker *self, const ak_value *x) {
    const anekit_type *type = &x->array.type;
    int dropped = (int)below(self, type->rank);
    anekit_type shape = ak_tensor_type(self->dtype, type->rank - dropped, type->dims + dropped);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = chance(self, 3) ? 1 : shape.dims[axis];
    }
    return shape;
}

static ak_value *partner(maker *self, ak_value *x) {
    for (int i = self->count - 1; i >= 0; i--) {
        const anekit_type *type = &self->values[i]->array.type;
        if (anekit_type_count(type) == anekit_type_count(&x->array.type) && chance(self, 3)) {
            return ak_emit_reshape_to(self->builder, self->values[i], &x->array.type);
        }
    }
    anekit_type shape = broadcast_shape(self, x);
    return chance(self, 2) ? input(self, shape.rank, shape.dims) : filled(self, &shape, -1, 1);
}

static ak_value *combine(maker *self, ak_value *x) {
    ak_op_id op = ONE_OF(self, AK_OP_add, AK_OP_sub, AK_OP_mul, AK_OP_maximum);
    ak_value *y = partner(self, x);
    bool is_swapped = chance(self, 2);
    ak_value *result = ak_emit_binary(self->builder, op, is_swapped ? y : x, is_swapped ? x : y);
    return ak_emit_unary(self->builder, AK_OP_tanh, result);
}

static ak_value *choose(maker *self, ak_value *x) {
    anekit_type shape = broadcast_shape(self, x);
    ak_value *test =
        ak_emit_with_number(self->builder, AK_OP_greater, input(self, shape.rank, shape.dims), 0);
    if (chance(self, 2)) {
        test = ak_emit_binary(self->builder, AK_OP_logical_or, test, test);
    }
    ak_value *other = partner(self, x);
    return ak_emit(self->builder, AK_OP_select,
                   ANEKIT_ARGS({"cond", test}, {"a", x}, {"b", other}));
}

static unsigned some_axes(maker *self, const ak_value *x) {
    int rank = x->array.type.rank;
    unsigned axes = 1U << below(self, rank);
    return chance(self, 2) ? axes : axes | (unsigned)below(self, 1 << rank);
}

static ak_value *reduce(maker *self, ak_value *x) {
    ak_op_id op = ONE_OF(self, AK_OP_reduce_mean, AK_OP_reduce_max, AK_OP_reduce_sum,
                         AK_OP_reduce_l2_norm, AK_OP_reduce_log_sum_exp);
    ak_value *reduced = ak_emit_reduce(self->builder, op, x, some_axes(self, x));
    reduced = ak_emit_with_number(self->builder, AK_OP_mul, reduced, 0.125);
    reduced = ak_emit_unary(self->builder, AK_OP_tanh, reduced);
    return ak_emit_binary(self->builder, AK_OP_sub, x, reduced);
}

static ak_value *softmax(maker *self, ak_value *x) {
    return ak_emit_softmax(self->builder, x, (int)below(self, x->array.type.rank));
}

static ak_value *normalize(maker *self, ak_value *x) {
    const anekit_type *type = &x->array.type;
    int64_t axis = below(self, type->rank);
    ak_op_id op = AK_OP_layer_norm;
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "epsilon", number(self, 0.25));
    if ((type->rank == 3 || type->rank == 4) && chance(self, 2)) {
        op = ONE_OF(self, AK_OP_instance_norm, AK_OP_batch_norm, AK_OP_l2_norm);
        axis = 1;
    } else {
        ak_args_set(&args, "axes", anekit_builder_ints(self->builder, &axis, 1));
    }
    anekit_type vector = ak_tensor_type(self->dtype, 1, &type->dims[axis]);
    if (op != AK_OP_l2_norm) {
        ak_args_set(&args, "gamma", filled(self, &vector, -1, 1));
        ak_args_set(&args, "beta", filled(self, &vector, -1, 1));
    }
    if (op == AK_OP_batch_norm) {
        ak_args_set(&args, "mean", filled(self, &vector, -1, 1));
        ak_args_set(&args, "variance", filled(self, &vector, 0.5, 2));
    }
    return ak_emit_args(self->builder, op, &args);
}

static ak_value *rms_norm(maker *self, ak_value *x) {
    ak_value *mean = ak_emit_with_number(self->builder, AK_OP_pow, x, 2);
    mean = ak_emit_reduce(self->builder, AK_OP_reduce_mean, mean, some_axes(self, x));
    mean = ak_emit_with_number(self->builder, AK_OP_add, mean, 0.25);
    bool divides = chance(self, 2);
    ak_value *root = ak_emit_unary(self->builder, divides ? AK_OP_sqrt : AK_OP_rsqrt, mean);
    return ak_emit_binary(self->builder, divides ? AK_OP_real_div : AK_OP_mul, x, root);
}

static ak_value *slice(maker *self, ak_value *x) {
    const anekit_type *type = &x->array.type;
    int64_t begin[ANEKIT_MAX_RANK];
    int64_t step[ANEKIT_MAX_RANK];
    int64_t count[ANEKIT_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        begin[axis] = chance(self, 2) ? below(self, (type->dims[axis] + 1) / 2) : 0;
        step[axis] = chance(self, 6) ? 2 : 1;
        count[axis] = ak_ceil_div(type->dims[axis] - begin[axis], step[axis]);
    }
    x = ak_emit_strided(self->builder, x, begin, step, count);
    return chance(self, 3) ? ak_emit_reverse(self->builder, x, some_axes(self, x)) : x;
}

static ak_value *join(maker *self, ak_value *x) {
    ak_value *other = activate(self, x);
    ak_value *axis = anekit_builder_int(self->builder, below(self, x->array.type.rank));
    if (x->array.type.rank < HIGHEST_RANK && chance(self, 3)) {
        return ak_emit(self->builder, AK_OP_stack,
                       ANEKIT_ARGS({"values", x}, {"values", other}, {"axis", axis}));
    }
    ak_value *interleave = anekit_builder_bool(self->builder, chance(self, 3));
    return ak_emit(
        self->builder, AK_OP_concat,
        ANEKIT_ARGS({"values", other}, {"values", x}, {"axis", axis}, {"interleave", interleave}));
}

static ak_value *pad(maker *self, ak_value *x) {
    static const char *const modes[] = {"constant", "reflect", "replicate"};
    int64_t last = x->array.type.dims[x->array.type.rank - 1];
    int64_t amounts[2];
    amounts[0] = below(self, last);
    amounts[1] = below(self, last);
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "pad", anekit_builder_ints(self->builder, amounts, 2));
    ak_args_set(&args, "mode", anekit_builder_string(self->builder, modes[below(self, 3)]));
    ak_args_set(&args, "constant_val", number(self, 0.5));
    return ak_emit_args(self->builder, AK_OP_pad, &args);
}

static ak_value *repeat(maker *self, ak_value *x) {
    int64_t repeats[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    repeats[below(self, x->array.type.rank)] = 2;
    ak_value *reps = anekit_builder_ints(self->builder, repeats, x->array.type.rank);
    return ak_emit(self->builder, AK_OP_tile, ANEKIT_ARGS({"x", x}, {"reps", reps}));
}

static ak_value *gather(maker *self, ak_value *x) {
    int64_t axis = below(self, x->array.type.rank);
    anekit_type type = ak_tensor_type(ANEKIT_INT32, AK_DIMS(1 + below(self, 4)));
    ak_value *indices = filled(self, &type, 0, (double)x->array.type.dims[axis]);
    ak_value *along = anekit_builder_int(self->builder, axis);
    return ak_emit(self->builder, AK_OP_gather,
                   ANEKIT_ARGS({"x", x}, {"indices", indices}, {"axis", along}));
}

static ak_value *linear(maker *self, ak_value *x) {
    int64_t depth = x->array.type.dims[x->array.type.rank - 1];
    int64_t outputs = ONE_OF(self, 1, 3, 8, 12, 40);
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "weight", weight(self, AK_DIMS(outputs, depth), depth));
    ak_args_set(&args, "bias", chance(self, 2) ? constant(self, 1, &outputs, 1) : NULL);
    return ak_emit_args(self->builder, AK_OP_linear, &args);
}

static ak_value *multiply(maker *self, ak_value *x) {
    x = x->array.type.rank < 2 ? reshape_to_rank(self, x, 3) : x;
    anekit_type shape = x->array.type;
    int rank = shape.rank;
    bool is_left = chance(self, 2);
    bool transposes_x = chance(self, 2);
    bool transposes_other = chance(self, 2);
    int64_t depth = shape.dims[rank - 1 - (is_left == transposes_x)];
    bool depth_is_last = is_left == transposes_other;
    shape.dims[rank - 1 - depth_is_last] = ONE_OF(self, 1, 4, 6, 20);
    shape.dims[rank - 2 + depth_is_last] = depth;
    for (int axis = 0; axis < rank - 2; axis++) {
        shape.dims[axis] = chance(self, 3) ? 1 : shape.dims[axis];
    }
    int dropped = (int)below(self, rank - 1);
    ak_value *other = weight_or_input(self, rank - dropped, shape.dims + dropped, depth);
    return is_left ? ak_emit_matmul(self->builder, x, transposes_x, other, transposes_other)
                   : ak_emit_matmul(self->builder, other, transposes_other, x, transposes_x);
}

static ak_value *attend(maker *self, ak_value *x) {
    x = x->array.type.rank < 3 ? reshape_to_rank(self, x, 4) : x;
    int64_t length = x->array.type.dims[x->array.type.rank - 2];
    if (length > 40) {
        return x;
    }
    ak_value *mask = constant(self, AK_DIMS(length, length), 1);
    for (int64_t i = 0; i < length * length; i++) {
        if (i % length > i / length) {
            anekit_array_set(&mask->array, i, -INFINITY);
        }
    }
    ak_value *value = activate(self, x);
    return ak_emit(self->builder, AK_OP_scaled_dot_product_attention,
                   ANEKIT_ARGS({"query", x}, {"key", x}, {"value", value}, {"attn_mask", mask}));
}

static ak_window some_window(maker *self, const anekit_type *type) {
    ak_window window = {.rank = type->rank - 2, .groups = 1};
    for (int axis = 0; axis < window.rank; axis++) {
        window.before[axis] = below(self, 3);
        window.after[axis] = below(self, 3);
        window.stride[axis] = ONE_OF(self, 1, 1, 2, 3);
        window.dilation[axis] = ONE_OF(self, 1, 1, 1, 2);
        int64_t room = type->dims[2 + axis] + window.before[axis] + window.after[axis];
        window.kernel[axis] = 1 + below(self, ak_min((room - 1) / window.dilation[axis] + 1, 40));
    }
    return window;
}

static ak_value *as_image(maker *self, ak_value *x) {
    bool is_image = x->array.type.rank == 3 || x->array.type.rank == 4;
    return is_image ? x : reshape_to_rank(self, x, 3 + (int)below(self, 2));
}

static ak_value *convolve(maker *self, ak_value *x) {
    x = as_image(self, x);
    anekit_type kernel = x->array.type;
    ak_window window = some_window(self, &kernel);
    window.groups = chance(self, 3) ? kernel.dims[1] : 1;
    kernel.dims[0] =
        window.groups * (window.groups > 1 ? ONE_OF(self, 1, 2) : ONE_OF(self, 2, 5, 40));
    kernel.dims[1] /= window.groups;
    for (int axis = 0; axis < window.rank; axis++) {
        kernel.dims[2 + axis] = window.kernel[axis];
    }
    int64_t depth = anekit_type_count(&kernel) / kernel.dims[0];
    ak_value *weights = weight_or_input(self, kernel.rank, kernel.dims, depth);
    ak_value *bias = chance(self, 2) ? constant(self, 1, kernel.dims, 1) : NULL;
    return ak_emit_conv(self->builder, x, weights, bias, &window);
}

static ak_value *spread(maker *self, ak_value *x) {
    x = as_image(self, x);
    int rank = x->array.type.rank;
    int64_t channels = x->array.type.dims[1];
    ak_value *weights = weight(self, rank, (const int64_t[]){channels, 2, 3, 2}, 3 * channels);
    ak_value *strides = anekit_builder_ints(self->builder, (const int64_t[]){2, 1}, rank - 2);
    return ak_emit(self->builder, AK_OP_conv_transpose,
                   ANEKIT_ARGS({"x", x}, {"weight", weights}, {"strides", strides}));
}

static ak_value *pool(maker *self, ak_value *x) {
    x = as_image(self, x);
    ak_window window = some_window(self, &x->array.type);
    for (int axis = 0; axis < window.rank; axis++) {
        window.kernel[axis] = ak_min(window.kernel[axis], x->array.type.dims[2 + axis]);
        window.before[axis] = ak_min(window.before[axis], window.kernel[axis] / 2);
        window.after[axis] = window.before[axis];
        window.stride[axis] = chance(self, 2) ? window.kernel[axis] : window.stride[axis];
    }
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    ak_args_set(&args, "kernel_sizes",
                anekit_builder_ints(self->builder, window.kernel, window.rank));
    ak_args_set(&args, "strides", anekit_builder_ints(self->builder, window.stride, window.rank));
    ak_args_set_padding(self->builder, &args, &window);
    return ak_emit_args(self->builder, chance(self, 2) ? AK_OP_max_pool : AK_OP_avg_pool, &args);
}

static void take_step(maker *self) {
    static ak_value *(*const steps[])(maker *, ak_value *) = {
        shuffle_axes, shuffle_axes, shuffle_axes, reshape,  reshape,  activate,  round_trip,
        combine,      combine,      choose,       reduce,   softmax,  normalize, rms_norm,
        slice,        join,         pad,          repeat,   gather,   linear,    linear,
        multiply,     multiply,     attend,       convolve, convolve, spread,    pool,
    };
    int from = chance(self, 5) ? (int)below(self, self->count) : self->count - 1;
    ak_value *result = steps[below(self, AK_COUNT_OF(steps))](self, self->values[from]);
    assert_ok(anekit_builder_status(self->builder));
    if (result != self->values[from] && anekit_type_count(&result->array.type) <= MOST_ELEMENTS) {
        self->is_used[from] = true;
        self->values[self->count++] = result;
    }
}

ak_graph *random_graph(uint64_t seed, int steps) {
    maker self = {.random = {seed}, .dtype = seed % 2 == 1 ? ANEKIT_FP32 : ANEKIT_FP16};
    assert_true(steps < MAX_VALUES);
    assert_ok(ak_builder_create("main", AK_IOS18, &self.builder));
    int64_t dims[] = {1, 2, 3, 4, 5};
    int rank = 2 + (int)below(&self, 3);
    dims[below(&self, rank)] *= ONE_OF(&self, 1, 2, 6, 12);
    self.values[self.count++] = input(&self, rank, dims);
    for (int step = 0; step < steps; step++) {
        take_step(&self);
    }
    for (int i = 0; i < self.count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "output%d", i);
        if (!self.is_used[i] || chance(&self, 10)) {
            anekit_builder_output(self.builder, name, self.values[i]);
        }
    }
    ak_graph *graph = NULL;
    assert_ok(ak_builder_finish(self.builder, &graph));
    anekit_builder_free(self.builder);
    return graph;
}
