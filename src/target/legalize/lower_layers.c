/* Lowers the ops that need their data in one particular order: products, convolutions, pools and
 * the ops on images. */
#include "base/checked.h"
#include "ir/axes.h"
#include "target/legalize/lower.h"

static const ak_layout unchanged = {0};

static ak_value *with_input(anekit_builder *builder, const ak_node *node, ak_value *input) {
    ak_args args = ak_args_of(node);
    ak_args_set(&args, "input", input);
    return ak_emit_args(builder, node->op->id, &args);
}

static const ak_node *made_by_uniform(const ak_value *value, ak_op_id op) {
    const ak_node *node = ak_made_by(value, op);
    return node != NULL && ak_node_input(node, "axis") == NULL ? node : NULL;
}

/* The input of a conv. The engine multiplies in int8 only where `dequantize` leads straight into
 * the conv, so data that must move does so before it is quantized. */
static ak_value *conv_input(ak_lowering *lowering, const ak_layout *layout,
                            const anekit_type *shape) {
    const ak_node *dequantize = made_by_uniform(layout->base, AK_OP_dequantize);
    bool is_in_place = layout->count <= 1 && ak_same_shape(ak_type_of(layout->base), shape);
    if (dequantize == NULL || is_in_place) {
        return ak_layout_emit(&lowering->mover, layout, shape);
    }
    ak_layout earlier = *layout;
    earlier.base = ak_node_input(dequantize, "input");
    const ak_node *quantize = made_by_uniform(earlier.base, AK_OP_quantize);
    if (quantize != NULL) {
        earlier.base = ak_node_input(quantize, "input");
    }
    ak_value *moved = ak_layout_emit(&lowering->mover, &earlier, shape);
    if (quantize != NULL) {
        moved = with_input(lowering->builder, quantize, moved);
    }
    return with_input(lowering->builder, dequantize, moved);
}

static ak_value *lowered_bias(ak_lowering *lowering, const ak_node *node) {
    const ak_value *bias = ak_node_input(node, "bias");
    return bias != NULL ? ak_lowered_as(lowering, bias, &bias->array.type) : NULL;
}

static anekit_type image_of(const ak_chip *chip, int64_t batch, int64_t channels, int64_t pixels) {
    int64_t width = ak_folded_width(chip, pixels);
    return ak_tensor_type(ANEKIT_FP16, AK_DIMS(batch, channels, pixels / width, width));
}

/* Whether the last axis of the tensor, of `depth` elements, already lies where a conv wants its
 * channels. If so, gives the shape in which the base is that conv's input. */
static bool is_channel_first(const ak_chip *chip, const ak_layout *layout, int64_t depth,
                             anekit_type *out_image) {
    if (layout->count < 2 || layout->runs[layout->count - 1].size != depth) {
        return false;
    }
    anekit_type base = ak_as_rank_4(ak_type_of(layout->base));
    int64_t pixels = layout->runs[layout->count - 1].stride;
    int64_t batch = anekit_type_count(&base) / (depth * pixels);
    bool is_base = base.dims[0] == batch && base.dims[1] == depth && ak_fits_chip(chip, &base);
    *out_image = is_base ? base : image_of(chip, batch, depth, pixels);
    return is_base || pixels >= batch;
}

/* rows [..., depth] times the transpose of weight [outputs, depth], as a 1x1 conv. */
static ak_layout lower_linear(ak_lowering *lowering, const ak_node *node, const ak_value *weight) {
    int64_t outputs = weight->array.type.dims[0];
    int64_t depth = weight->array.type.dims[1];
    const ak_value *source = ak_node_input(node, "x");
    int64_t rows = anekit_type_count(&source->array.type) / depth;
    const ak_layout *x = ak_lowered(lowering, source);

    ak_layout input = ak_layout_of(x->base);
    ak_layout result = {0};
    anekit_type image;
    if (is_channel_first(lowering->chip, x, depth, &image)) {
        int64_t pixels = image.dims[2] * image.dims[3];
        for (int i = 0; i + 1 < x->count; i++) {
            ak_run run = x->runs[i];
            run.stride = run.stride > pixels ? run.stride / depth * outputs : run.stride;
            ak_layout_append(&result, run);
        }
    } else {
        anekit_type matrix = ak_tensor_type(ANEKIT_FP16, AK_DIMS(rows, depth));
        input = ak_layout_transpose(&lowering->mover, x, &matrix, (const int[]){1, 0});
        image = image_of(lowering->chip, 1, depth, rows);
        ak_layout_append(&result, (ak_run){rows, 1});
    }
    ak_layout_append(&result, (ak_run){outputs, image.dims[2] * image.dims[3]});

    const ak_window pointwise = {.rank = 2, .groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
    anekit_type kernel = ak_tensor_type(ANEKIT_FP16, AK_DIMS(outputs, depth, 1, 1));
    ak_value *pixels = conv_input(lowering, &input, &image);
    ak_value *weights = ak_lowered_as(lowering, weight, &kernel);
    result.base =
        ak_emit_conv(lowering->builder, pixels, weights, lowered_bias(lowering, node), &pointwise);
    return result;
}

/* Merges the batch axes into two, along each of which the same operands are broadcast. */
static bool merge_batch(const ak_product *product, int64_t out_x[2], int64_t out_y[2]) {
    int slot = 2;
    int last_role = 0;
    int long_axes = 0;
    for (int axis = 0; axis < product->batch.rank; axis++) {
        long_axes += product->batch.dims[axis] > 1;
    }
    out_x[0] = out_x[1] = out_y[0] = out_y[1] = 1;
    for (int back = 1; back <= product->batch.rank; back++) {
        const anekit_type *x = &product->x_batch;
        const anekit_type *y = &product->y_batch;
        int64_t x_size = back <= x->rank ? x->dims[x->rank - back] : 1;
        int64_t y_size = back <= y->rank ? y->dims[y->rank - back] : 1;
        int role = (x_size > 1) + 2 * (y_size > 1);
        if (role == 0) {
            continue;
        }
        slot -= role != last_role || long_axes == 2;
        if (slot < 0) {
            return false;
        }
        last_role = role;
        out_x[slot] *= x_size;
        out_y[slot] *= y_size;
    }
    return true;
}

/* An operand of `matmul` as it will be stored. */
typedef struct matrices {
    ak_value *value;
    bool is_flipped; /* against the tensor that the program has */
} matrices;

static ak_layout flipped(ak_lowering *lowering, const ak_layout *layout, const anekit_type *shape) {
    return ak_layout_transpose(&lowering->mover, layout, shape, (const int[]){0, 1, 3, 2});
}

/* Keeps whichever of the last two axes is the inner one in memory, since a flag can swap them. */
static matrices place_matrices(ak_lowering *lowering, const ak_value *source,
                               const int64_t batch[2]) {
    const anekit_type *type = &source->array.type;
    anekit_type shape =
        ak_tensor_type(ANEKIT_FP16, AK_DIMS(batch[0], batch[1], type->dims[type->rank - 2],
                                            type->dims[type->rank - 1]));
    ak_layout layout = *ak_lowered(lowering, source);
    int64_t strides[4];
    bool is_flipped =
        ak_layout_strides(&layout, &shape, strides) && strides[2] != 0 && strides[2] < strides[3];
    if (is_flipped) {
        layout = flipped(lowering, &layout, &shape);
        shape =
            ak_tensor_type(ANEKIT_FP16, AK_DIMS(batch[0], batch[1], shape.dims[3], shape.dims[2]));
    }
    return (matrices){ak_layout_emit(&lowering->mover, &layout, &shape), is_flipped};
}

static ak_layout lower_matmul(ak_lowering *lowering, const ak_node *node) {
    ak_product product;
    int64_t x_batch[2];
    int64_t y_batch[2];
    if (!ak_builder_note(lowering->builder, ak_matmul_resolve(&(ak_call){node}, &product)) ||
        !merge_batch(&product, x_batch, y_batch)) {
        return unchanged;
    }
    matrices x = place_matrices(lowering, ak_node_input(node, "x"), x_batch);
    matrices y = place_matrices(lowering, ak_node_input(node, "y"), y_batch);
    bool transpose_x = product.transpose_x != x.is_flipped;
    bool transpose_y = product.transpose_y != y.is_flipped;
    if (!transpose_y || !(x.is_flipped || y.is_flipped)) {
        return ak_layout_of(
            ak_emit_matmul(lowering->builder, x.value, transpose_x, y.value, transpose_y));
    }
    /* The transposed product is channel-first, as the data around it is. */
    ak_value *swapped = ak_emit_matmul(lowering->builder, y.value, false, x.value, !transpose_x);
    ak_layout layout = ak_layout_of(swapped);
    return flipped(lowering, &layout, ak_type_of(swapped));
}

ak_layout ak_legalize_product(ak_lowering *lowering, const ak_node *node) {
    const ak_call call = {node};
    const ak_value *x = ak_node_input(node, "x");
    const ak_value *y = node->inputs[1].value;
    if (node->op->id == AK_OP_linear ||
        (ak_value_is_fixed(y) && y->array.type.rank == 2 && ak_call_bool(&call, "transpose_y") &&
         !ak_call_bool(&call, "transpose_x"))) {
        return lower_linear(lowering, node, y);
    }
    bool has_vector = x->array.type.rank < 2 || y->array.type.rank < 2;
    return has_vector ? unchanged : lower_matmul(lowering, node);
}

/* [N, C, W] becomes [N, C, 1, W]. */
static anekit_type as_image(const anekit_type *type) {
    return type->rank == 4 ? *type
                           : ak_tensor_type(type->dtype, AK_DIMS(type->dims[0], type->dims[1], 1,
                                                                 type->dims[2]));
}

/* The program's own amounts, since for conv_transpose the window's include the output's size. */
static ak_value *given_padding(ak_lowering *lowering, const ak_node *node) {
    const anekit_array *given = ak_call_operand(&(ak_call){node}, "pad");
    int64_t count = given != NULL ? ak_min(anekit_type_count(&given->type), 4) : 0;
    int64_t pad[4] = {0};
    for (int64_t i = 0; i < count; i++) {
        pad[4 - count + i] = ak_array_get_int(given, i);
    }
    return anekit_builder_ints(lowering->builder, pad, 4);
}

ak_layout ak_legalize_window(ak_lowering *lowering, const ak_node *node) {
    anekit_builder *builder = lowering->builder;
    ak_window window;
    if (!ak_builder_note(builder, ak_window_resolve(&(ak_call){node}, &window)) ||
        window.rank > 2) {
        return unchanged;
    }
    window = ak_window_expand(&window, 2);
    const ak_value *x = ak_node_input(node, "x");
    const ak_value *weight = ak_node_input(node, "weight");
    anekit_type image = as_image(&x->array.type);
    ak_args args = ak_lowered_settings(lowering, node);
    ak_args_set(&args, "x", conv_input(lowering, ak_lowered(lowering, x), &image));
    ak_args_set(&args, "strides", anekit_builder_ints(builder, window.stride, 2));
    ak_args_set(&args, "pad", given_padding(lowering, node));
    if (weight != NULL) {
        anekit_type kernel = as_image(&weight->array.type);
        ak_args_set(&args, "weight", ak_lowered_as(lowering, weight, &kernel));
        ak_args_set(&args, "bias", lowered_bias(lowering, node));
        ak_args_set(&args, "dilations", anekit_builder_ints(builder, window.dilation, 2));
    } else {
        ak_args_set(&args, "kernel_sizes", anekit_builder_ints(builder, window.kernel, 2));
    }
    if (ak_args_get(&args, "output_shape") != NULL) {
        anekit_type result = as_image(&node->results[0]->array.type);
        ak_args_set(&args, "output_shape", anekit_builder_ints(builder, result.dims, 4));
    }
    return ak_layout_of(ak_emit_args(builder, node->op->id, &args));
}

/* These count their axes from the end, so leading axes can be added or merged. */
static bool works_on_last_axes(const ak_node *node) {
    ak_op_id op = node->op->id;
    return op == AK_OP_resize_bilinear || op == AK_OP_resize_nearest_neighbor ||
           op == AK_OP_upsample_bilinear || op == AK_OP_upsample_nearest_neighbor;
}

ak_layout ak_legalize_image_op(ak_lowering *lowering, const ak_node *node) {
    const ak_value *x = ak_node_input(node, "x");
    if (!works_on_last_axes(node) &&
        (x->array.type.rank != 4 || node->results[0]->array.type.rank != 4)) {
        return unchanged;
    }
    ak_args args = ak_lowered_settings(lowering, node);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_param *param = &node->op->params[node->inputs[slot].param];
        const ak_value *operand = node->inputs[slot].value;
        anekit_type shape = operand == x ? ak_as_rank_4(&x->array.type) : operand->array.type;
        if (!(param->flags & AK_CONSTANT)) {
            ak_args_set(&args, param->name, ak_lowered_as(lowering, operand, &shape));
        }
    }
    return ak_layout_of(ak_emit_args(lowering->builder, node->op->id, &args));
}
