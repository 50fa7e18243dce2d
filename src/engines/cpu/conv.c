#include "engines/cpu/conv.h"

#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/product.h"
#include "ir/emit.h"

ak_grid ak_pixel_grid(const ak_value *result, int64_t groups) {
    const anekit_type *type = &result->array.type;
    int64_t channels = type->dims[1];
    return (ak_grid){ak_channels_last(type->rank),
                     {1, anekit_type_count(type) / channels, groups, channels / groups}};
}

/* Whether each output pixel reads just the input pixel at its own place. */
static bool is_pointwise(const ak_window *window) {
    for (int axis = 0; axis < window->rank; axis++) {
        if (window->kernel[axis] != 1 || window->stride[axis] != 1 || window->before[axis] != 0 ||
            window->in[axis] != window->out[axis]) {
            return false;
        }
    }
    return true;
}

/* As [1, groups, taps, inputs of a group, outputs of a group]. */
static ak_view arrange_weights(ak_plan *plan, ak_view weights, const ak_patches *input) {
    const ak_window *window = &input->window;
    int64_t groups = window->groups;
    int64_t ins = window->in_channels / groups;
    int64_t outs = window->out_channels / groups;
    int64_t taps = window->kernel[0] * window->kernel[1] * window->kernel[2];
    if (input->is_transposed) {
        weights = ak_arrange_reshaped(plan, &weights, AK_DIMS(1, groups, ins, outs, taps));
        return ak_view_permute(&weights, &(ak_order){{0, 1, 4, 2, 3}});
    }
    weights = ak_arrange_reshaped(plan, &weights, AK_DIMS(1, groups, outs, ins, taps));
    return ak_view_permute(&weights, &(ak_order){{0, 1, 4, 3, 2}});
}

bool ak_lower_conv(ak_plan *plan, const ak_node *node) {
    ak_window window;
    if (ak_window_resolve(&(ak_call){node}, &window) != ANEKIT_OK) {
        return false;
    }
    ak_layer layer = ak_plan_layer(plan, node, window.in_channels / window.groups);
    if (layer.is_quads) {
        layer.x = ak_arrange_quads(plan, &layer.x, 1);
        layer.weight = ak_arrange_quads(plan, &layer.weight, 1);
        window.in_channels /= 4;
    }
    ak_patches input = {ak_window_expand(&window, AK_MAX_SPATIAL),
                        node->op->id == AK_OP_conv_transpose, ak_arrange_pixels(plan, &layer.x)};
    if (!input.is_transposed && !layer.is_quads &&
        (ak_plan_depthwise(plan, node, &input, &layer) ||
         (!layer.is_integral && ak_plan_winograd(plan, node, &input)))) {
        return true;
    }
    ak_grid grid = ak_pixel_grid(node->results[0], window.groups);
    ak_product_operands operands = {.b = arrange_weights(plan, layer.weight, &input),
                                    .bias = ak_plan_input(plan, node, "bias"),
                                    .scales = layer.scales,
                                    .is_quads = layer.is_quads};
    if (is_pointwise(&window)) {
        int64_t depth = window.in_channels / window.groups;
        operands.a = ak_arrange_reshaped(plan, &input.x,
                                         AK_DIMS(1, grid.dims[AK_ROW], window.groups, depth));
        operands.b = ak_arrange_reshaped(plan, &operands.b,
                                         AK_DIMS(1, window.groups, depth, grid.dims[AK_COLUMN]));
    } else {
        operands.patches = &input;
    }
    ak_plan_product(plan, &operands, node->results[0], &grid);
    return true;
}
