/* Convolutions and pools whose kernels the ANE does not take, as ones that it does. */
#include "base/checked.h"
#include "base/memory.h"
#include "target/legalize/pass.h"
#include "target/rules.h"

enum {
    HEIGHT,
    WIDTH,
};

/* Beyond these, the pieces would cost more to compile than the CPU costs to run. */
#define MAX_IMAGES 64
#define MAX_KERNEL_PIECES 1024

/* A conv of two spatial axes. Its bias may be null. */
typedef struct convolution {
    ak_value *x;
    ak_value *weight;
    ak_value *bias;
    ak_window window;
} convolution;

static int64_t kernel_limit(const ak_chip *chip, int axis) {
    return axis == WIDTH ? chip->max_kernel_width : chip->max_kernel_height;
}

/* How many taps of an axis one conv can have. */
static int64_t tap_limit(const ak_chip *chip, const ak_window *window, int axis) {
    bool is_refused = window->dilation[axis] >= chip->refused_dilations[0] &&
                      window->dilation[axis] <= chip->refused_dilations[1];
    return is_refused ? 1 : kernel_limit(chip, axis);
}

static bool fits(const ak_chip *chip, const ak_window *window) {
    return window->kernel[HEIGHT] <= tap_limit(chip, window, HEIGHT) &&
           window->kernel[WIDTH] <= tap_limit(chip, window, WIDTH);
}

/* Pads or crops `x` on one axis to `length`, taking the window's padding into it. */
static void apply_padding(anekit_builder *builder, convolution *conv, int axis, int64_t length) {
    ak_window *window = &conv->window;
    int64_t after = length - window->before[axis] - window->in[axis];
    conv->x = ak_emit_pad(builder, conv->x, 2 + axis, window->before[axis], after, 0);
    window->in[axis] = length;
    window->before[axis] = 0;
    window->after[axis] = 0;
}

/* [N, C, H, W] to [N, C * phases, H, W / phases], or the same for the height. */
static ak_value *phases_to_channels(anekit_builder *builder, ak_value *x, int axis,
                                    int64_t phases) {
    anekit_type shape = *ak_type_of(x);
    const int64_t *dims = shape.dims;
    shape.dims[2 + axis] /= phases;
    if (axis == WIDTH) {
        x = ak_emit_reshape(builder, x, AK_DIMS(dims[0], dims[1], dims[2], dims[3], phases));
        x = ak_emit_transpose(builder, x, (const int[]){0, 1, 4, 2, 3});
    } else {
        x = ak_emit_reshape(builder, x, AK_DIMS(dims[0], dims[1], dims[2], phases, dims[3]));
        x = ak_emit_swap_axes(builder, x, 2, 3);
    }
    shape.dims[1] *= phases;
    return ak_emit_reshape_to(builder, x, &shape);
}

/* Each phase of the stride becomes a channel. A patch embedding ends as a 1x1 conv (rule S6). */
static void fold_stride(anekit_builder *builder, convolution *conv, int axis) {
    ak_window *window = &conv->window;
    int64_t stride = window->stride[axis];
    int64_t taps = ak_ceil_div(window->kernel[axis], stride);
    apply_padding(builder, conv, axis, (window->out[axis] - 1 + taps) * stride);
    conv->weight =
        ak_emit_pad(builder, conv->weight, 2 + axis, 0, taps * stride - window->kernel[axis], 0);
    conv->x = phases_to_channels(builder, conv->x, axis, stride);
    conv->weight = phases_to_channels(builder, conv->weight, axis, stride);
    window->in[axis] /= stride;
    window->kernel[axis] = taps;
    window->stride[axis] = 1;
}

static void swap_pair(int64_t *pair) {
    int64_t height = pair[HEIGHT];
    pair[HEIGHT] = pair[WIDTH];
    pair[WIDTH] = height;
}

static void turn(anekit_builder *builder, convolution *conv) {
    ak_window *window = &conv->window;
    int64_t *pairs[] = {window->in,       window->out,    window->kernel, window->stride,
                        window->dilation, window->before, window->after};
    for (size_t i = 0; i < AK_COUNT_OF(pairs); i++) {
        swap_pair(pairs[i]);
    }
    conv->x = ak_emit_swap_axes(builder, conv->x, 2, 3);
    conv->weight = ak_emit_swap_axes(builder, conv->weight, 2, 3);
}

static ak_value *emit_piece(anekit_builder *builder, const convolution *conv) {
    ak_window window = conv->window;
    for (int axis = 0; axis < 2; axis++) {
        window.dilation[axis] = window.kernel[axis] == 1 ? 1 : window.dilation[axis];
    }
    return ak_emit_conv(builder, conv->x, conv->weight, conv->bias, &window);
}

/* Adds up the convs of a few taps each, on shifted copies of the input. */
static ak_value *split_taps(ak_pass *pass, convolution conv, int axis) {
    anekit_builder *builder = pass->builder;
    if (axis > WIDTH) {
        return emit_piece(builder, &conv);
    }
    const ak_window *window = &conv.window;
    int64_t limit = tap_limit(pass->chip, window, axis);
    if (window->kernel[axis] <= limit) {
        return split_taps(pass, conv, axis + 1);
    }
    int64_t dilation = window->dilation[axis];
    int64_t span = (window->out[axis] - 1) * window->stride[axis] + 1;
    apply_padding(builder, &conv, axis, span + (window->kernel[axis] - 1) * dilation);
    ak_value *sum = NULL;
    for (int64_t first = 0; first < window->kernel[axis]; first += limit) {
        convolution piece = conv;
        int64_t taps = ak_min(limit, window->kernel[axis] - first);
        piece.window.kernel[axis] = taps;
        piece.window.in[axis] = span + (taps - 1) * dilation;
        piece.x = ak_emit_slice(builder, conv.x, 2 + axis, first * dilation, piece.window.in[axis]);
        piece.weight = ak_emit_slice(builder, conv.weight, 2 + axis, first, taps);
        piece.bias = first == 0 ? conv.bias : NULL;
        ak_value *term = split_taps(pass, piece, axis + 1);
        sum = first == 0 ? term : ak_emit_binary(builder, AK_OP_add, sum, term);
    }
    return sum;
}

static int64_t piece_count(const ak_chip *chip, const ak_window *window, bool is_turned) {
    int64_t count = 1;
    for (int axis = 0; axis < 2; axis++) {
        count *= ak_ceil_div(window->kernel[axis], kernel_limit(chip, axis ^ is_turned));
    }
    return count;
}

/* Rules S5 and S10. */
static ak_value *fit_conv(ak_pass *pass, convolution conv) {
    const ak_window *window = &conv.window;
    if (!fits(pass->chip, window)) {
        for (int axis = 0; axis < 2; axis++) {
            if (window->stride[axis] > 1 && window->stride[axis] <= window->kernel[axis] &&
                window->dilation[axis] == 1) {
                fold_stride(pass->builder, &conv, axis);
            }
        }
    }
    int64_t upright = piece_count(pass->chip, window, false);
    int64_t turned = piece_count(pass->chip, window, true);
    if (ak_min(upright, turned) > MAX_KERNEL_PIECES) {
        return emit_piece(pass->builder, &conv);
    }
    /* Turning a single row would leave a width of 1, and the engine pads every row. */
    if (upright <= turned || (window->out[HEIGHT] == 1 && upright <= MAX_KERNEL_PIECES)) {
        return split_taps(pass, conv, HEIGHT);
    }
    turn(pass->builder, &conv);
    return ak_emit_swap_axes(pass->builder, split_taps(pass, conv, HEIGHT), 2, 3);
}

static bool is_pointwise(const ak_window *window) {
    bool pointwise = true;
    for (int axis = 0; axis < 2; axis++) {
        pointwise = pointwise && window->kernel[axis] == 1 && window->stride[axis] == 1 &&
                    window->before[axis] == 0 && window->after[axis] == 0;
    }
    return pointwise;
}

static ak_value *conv_as_matmul(anekit_builder *builder, const convolution *conv) {
    const ak_window *window = &conv->window;
    int64_t groups = window->groups;
    int64_t depth = window->in_channels / groups;
    ak_value *weight = ak_emit_reshape(builder, conv->weight,
                                       AK_DIMS(groups, window->out_channels / groups, depth));
    ak_value *x = ak_emit_reshape(
        builder, conv->x,
        AK_DIMS(window->batch, groups, depth, window->in[HEIGHT] * window->in[WIDTH]));
    ak_value *product = depth == 1 ? ak_emit_binary(builder, AK_OP_mul, weight, x)
                                   : ak_emit_matmul(builder, weight, false, x, false);
    return ak_emit_reshape(
        builder, product,
        AK_DIMS(window->batch, window->out_channels, window->in[HEIGHT], window->in[WIDTH]));
}

/* A conv whose weight is computed works only on one image, and with one group (rule O6). */
static ak_value *fit_computed_weight(ak_pass *pass, const convolution *conv) {
    const ak_window *window = &conv->window;
    if (is_pointwise(window)) {
        return conv_as_matmul(pass->builder, conv);
    }
    if (window->groups > 1 || window->batch > MAX_IMAGES) {
        return NULL;
    }
    ak_value *images[MAX_IMAGES];
    for (int64_t i = 0; i < window->batch; i++) {
        convolution single = *conv;
        single.x = ak_emit_slice(pass->builder, conv->x, 0, i, 1);
        images[i] = fit_conv(pass, single);
    }
    return ak_emit_concat(pass->builder, images, (size_t)window->batch, 0);
}

static ak_value *rewrite_conv(ak_pass *pass, const ak_node *node, const ak_window *window) {
    anekit_builder *builder = pass->builder;
    const anekit_type *type = ak_type_of(node->results[0]);
    const ak_value *bias = ak_node_input(node, "bias");
    bool has_fixed_weight = ak_value_is_fixed(ak_node_input(node, "weight"));
    bool adds_bias = bias != NULL && !(has_fixed_weight && ak_value_is_fixed(bias));
    if (has_fixed_weight && !adds_bias && fits(pass->chip, window)) {
        return NULL;
    }
    convolution conv = {.window = *window};
    conv.x = ak_emit_reshape(
        builder, ak_pass_input(pass, node, "x"),
        AK_DIMS(window->batch, window->in_channels, window->in[HEIGHT], window->in[WIDTH]));
    conv.weight = ak_emit_cast(builder, ak_pass_input(pass, node, "weight"), type->dtype);
    conv.weight =
        ak_emit_reshape(builder, conv.weight,
                        AK_DIMS(window->out_channels, window->in_channels / window->groups,
                                window->kernel[HEIGHT], window->kernel[WIDTH]));
    ak_value *offsets = bias != NULL ? ak_pass_input(pass, node, "bias") : NULL;
    offsets = bias != NULL ? ak_emit_cast(builder, offsets, type->dtype) : NULL;
    conv.bias = adds_bias ? NULL : offsets;
    ak_value *result = has_fixed_weight ? fit_conv(pass, conv) : fit_computed_weight(pass, &conv);
    if (result == NULL) {
        return NULL;
    }
    if (adds_bias) {
        offsets = ak_emit_reshape(builder, offsets, AK_DIMS(window->out_channels, 1, 1));
        result = ak_emit_binary(builder, AK_OP_add, result, offsets);
    }
    return ak_emit_reshape_to(builder, result, type);
}

/* A large pool whose windows tile the input is a reduction. */
static ak_value *rewrite_pool(ak_pass *pass, const ak_node *node, const ak_window *window) {
    bool tiles = !fits(pass->chip, window);
    for (int axis = 0; axis < 2; axis++) {
        tiles = tiles && window->before[axis] == 0 &&
                window->out[axis] * window->kernel[axis] <= window->in[axis] &&
                (window->out[axis] == 1 || window->stride[axis] == window->kernel[axis]);
    }
    if (!tiles) {
        return NULL;
    }
    anekit_builder *builder = pass->builder;
    int64_t planes = window->batch * window->in_channels;
    const int64_t *out = window->out;
    const int64_t *kernel = window->kernel;
    ak_value *x = ak_emit_reshape(builder, ak_pass_input(pass, node, "x"),
                                  AK_DIMS(planes, window->in[HEIGHT], window->in[WIDTH]));
    x = ak_emit_box(builder, x, (const int64_t[]){0, 0, 0},
                    (const int64_t[]){planes, out[0] * kernel[0], out[1] * kernel[1]});
    x = ak_emit_reshape(builder, x, AK_DIMS(planes, out[0], kernel[0], out[1], kernel[1]));
    ak_op_id op = node->op->id == AK_OP_max_pool ? AK_OP_reduce_max : AK_OP_reduce_mean;
    x = ak_emit_reduce(builder, op, ak_emit_reduce(builder, op, x, 1U << 4), 1U << 2);
    return ak_emit_reshape_to(builder, x, ak_type_of(node->results[0]));
}

ak_value *ak_fit_kernel(ak_pass *pass, const ak_node *node) {
    ak_op_id op = node->op->id;
    ak_window window;
    if ((op != AK_OP_conv && op != AK_OP_avg_pool && op != AK_OP_max_pool) ||
        !ak_builder_note(pass->builder, ak_window_resolve(&(ak_call){node}, &window)) ||
        window.rank > 2) {
        return NULL;
    }
    window = ak_window_expand(&window, 2);
    return op == AK_OP_conv ? rewrite_conv(pass, node, &window) : rewrite_pool(pass, node, &window);
}
