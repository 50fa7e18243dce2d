/* conv and linear: constant weights on the convolution engine. */
#include <string.h>

#include "base/fp16.h"
#include "hwx/compile/lower_taps.h"
#include "kernels/ane/half.h"
#include "target/integer_layer.h"

#define MOST_STRIDE 2
#define MOST_PAD 31

typedef struct layer {
    ak_job job;
    ak_kernel kernel;
    const ak_value *input;
    const ak_value *goal; /* the last value that has been fused in */
} layer;

static const uint16_t *constant_halves(ak_lowering *lowering, const ak_node *node,
                                       const char *param) {
    const ak_value *value = ak_node_input(node, param);
    if (value != NULL && !ak_value_is_fixed(value)) {
        ak_schedule_refuse(lowering->schedule,
                           "its %s must be a constant; a matmul may take both operands at run time",
                           param);
        return NULL;
    }
    return value == NULL ? NULL : ak_lowered_tensor(lowering, value).data;
}

/* One scale for all channels goes in a register, unless a bias must be added after it. */
static void take_scales(ak_schedule *schedule, const ak_integer_layer *numbers, layer *made) {
    int64_t filters = numbers->weights.codes->array.type.dims[0];
    bool is_uniform = numbers->biases == NULL;
    for (int64_t filter = 0; filter < filters; filter++) {
        is_uniform = is_uniform && numbers->scales[filter] == numbers->scales[0];
    }
    made->job.scale_shift = numbers->shift;
    if (is_uniform) {
        made->job.scale = ldexp(numbers->scales[0], numbers->shift);
        return;
    }
    uint16_t *halves = ak_schedule_alloc(schedule, 2 * filters, sizeof *halves);
    if (halves == NULL) {
        return;
    }
    for (int64_t filter = 0; filter < filters; filter++) {
        double bias = numbers->biases == NULL ? 0 : ak_ane_read(numbers->biases[filter]);
        halves[filter] = ak_fp16_from_double(ldexp(numbers->scales[filter], numbers->shift));
        halves[filters + filter] = ak_fp16_from_double(ldexp(bias, numbers->shift));
    }
    made->kernel.scales = halves;
    made->kernel.biases = numbers->biases == NULL ? NULL : halves + filters;
}

/* `matrix` stands in for the node's weights, if it is given. */
static layer start_layer(ak_lowering *lowering, const ak_node *node, const ak_value *input,
                         const ak_strided *matrix) {
    ak_schedule *schedule = lowering->schedule;
    layer made = {ak_job_of(AK_HWX_TASK_NE), .input = input, .goal = node->results[0]};
    made.job.mode = AK_HWX_MODE_CONVOLVE;
    made.kernel = (ak_kernel){.layout.element_size = sizeof(uint16_t), .term_step = 1};
    ak_integer_layer numbers = {0};
    if (matrix != NULL) {
        made.kernel.weights = (const uint8_t *)((const uint16_t *)matrix->data + matrix->first_row);
        made.kernel.filter_step = matrix->steps[0];
        made.kernel.term_step = matrix->steps[1];
    } else {
        const anekit_type *type = &ak_node_input(node, "weight")->array.type;
        made.kernel.filter_step = anekit_type_count(type) / type->dims[0];
        made.kernel.biases = constant_halves(lowering, node, "bias");
        if (!ak_integer_layer_of(node, lowering->consumers, &numbers)) {
            made.kernel.weights = (const uint8_t *)constant_halves(lowering, node, "weight");
        } else if (ak_schedule_check(schedule, ak_integer_layer_scale(&numbers, made.kernel.biases,
                                                                      &schedule->arena))) {
            made.kernel.weights = numbers.weights.codes->array.data;
            made.kernel.layout.element_size = 1;
            made.input = numbers.codes != NULL ? numbers.codes : input;
            take_scales(schedule, &numbers, &made);
        }
    }
    if (numbers.quantize != NULL) {
        made.job.activation =
            numbers.relu != NULL ? AK_HWX_ACTIVATION_RELU : AK_HWX_ACTIVATION_NONE;
        made.goal = numbers.quantize->results[0];
    } else {
        made.goal = ak_hwx_fuse_activation(lowering, made.goal, true, &made.job);
    }
    return made;
}

/* Marks the values between the node and its goal as done, and binds the goal. */
static void finish_layer(ak_lowering *lowering, const ak_node *node, const ak_value *goal,
                         ak_strided result) {
    for (const ak_value *value = node->results[0]; value != goal;
         value = lowering->consumers[value->id]->results[0]) {
        lowering->values[value->id].is_ready = true;
    }
    ak_lowered_bind(lowering, goal, result);
}

/* The indices first + i * step, for i below `count`. */
static int64_t *count_filters(ak_schedule *schedule, int64_t first, int64_t step, int64_t count) {
    int64_t *filters = ak_schedule_alloc(schedule, count, sizeof *filters);
    for (int64_t index = 0; filters != NULL && index < count; index++) {
        filters[index] = first + index * step;
    }
    return filters;
}

static void add_layer(ak_schedule *schedule, const layer *made, const int64_t *filters,
                      const ak_strided *x, const ak_strided *result, ak_roles roles) {
    ak_job job = made->job;
    int64_t count = result->type.dims[roles.channel];
    int64_t channels = job.unicast > 0 ? job.unicast : x->type.dims[roles.channel];
    if (channels > schedule->chip->max_contraction) {
        ak_schedule_refuse(schedule, "it sums over %lld channels, and %s takes %lld",
                           (long long)channels, schedule->chip->label,
                           (long long)schedule->chip->max_contraction);
    }
    job.kernel = ak_schedule_alloc(schedule, 1, sizeof *job.kernel);
    if (job.kernel == NULL) {
        return;
    }
    ak_channel_groups groups =
        job.unicast > 0
            ? ak_spread_channels(schedule->chip, count)
            : ak_group_channels(schedule->chip, count, ak_extent(&result->type, roles.width),
                                ak_extent(&result->type, roles.height));
    int64_t terms = channels * job.taps[0] * job.taps[1];
    groups =
        ak_fit_channels(schedule->chip, groups, count, terms * made->kernel.layout.element_size);
    job.cores = groups.cores;
    job.lanes = groups.lanes;
    *job.kernel = made->kernel;
    job.kernel->filters = filters;
    job.kernel->table = job.table != NULL ? job.table->table : NULL;
    job.kernel->layout = (ak_hwx_weight_layout){.filters = count,
                                                .terms = terms,
                                                .groups = 1,
                                                .cores = groups.cores,
                                                .lanes = groups.lanes,
                                                .element_size = made->kernel.layout.element_size,
                                                .has_biases = made->kernel.biases != NULL,
                                                .has_scales = made->kernel.scales != NULL,
                                                .has_table = job.table != NULL};
    job.table = NULL;
    ak_schedule_over(schedule, job, roles, (const ak_strided *[]){x, NULL, result, NULL});
}

void ak_hwx_apply_matrix(ak_lowering *lowering, const ak_node *node, const ak_value *x, int axis,
                         const ak_strided *matrix) {
    ak_schedule *schedule = lowering->schedule;
    layer made = start_layer(lowering, node, x, matrix);
    ak_strided input = ak_lowered_tensor(lowering, made.input);
    ak_roles roles = {input.column, axis};
    if (input.column == axis || input.column == AK_NO_AXIS) {
        roles.width = ak_last_long_axis(&input.type, axis, AK_NO_AXIS);
    }
    roles.height = ak_last_long_axis(&input.type, axis, roles.width);
    input = ak_lowered_along(lowering, made.input, roles.width);
    anekit_type type = input.type;
    type.dtype = made.goal->array.type.dtype;
    type.dims[axis] =
        matrix != NULL ? matrix->type.dims[0] : ak_node_input(node, "weight")->array.type.dims[0];
    ak_strided result = ak_lowered_target(lowering, made.goal, &type, roles, true);
    for (int64_t first = 0; first < type.dims[axis]; first += schedule->chip->max_channels) {
        int64_t count = ak_min(type.dims[axis] - first, schedule->chip->max_channels);
        ak_strided part = ak_strided_slice(schedule, result, axis, first, 1, count);
        add_layer(schedule, &made, count_filters(schedule, first, 1, count), &input, &part, roles);
    }
    finish_layer(lowering, node, made.goal, result);
}

/* The hardware has no dilation, but a tap of zero adds nothing to a sum. */
static void spread_taps(ak_schedule *schedule, const ak_window *window, layer *made) {
    const int *taps = made->job.taps;
    int64_t planes = window->out_channels * window->in_channels / window->groups;
    size_t size = (size_t)made->kernel.layout.element_size;
    uint8_t *spread = ak_schedule_alloc(schedule, planes * taps[0] * taps[1], size);
    const uint8_t *from = made->kernel.weights;
    for (int64_t row = 0; spread != NULL && row < planes * window->kernel[0]; row++) {
        int64_t line =
            row / window->kernel[0] * taps[0] + row % window->kernel[0] * window->dilation[0];
        for (int64_t tap = 0; tap < window->kernel[1]; tap++, from += size) {
            memcpy(spread + (size_t)(line * taps[1] + tap * window->dilation[1]) * size, from,
                   size);
        }
    }
    made->kernel.weights = spread;
    made->kernel.filter_step = window->in_channels / window->groups * taps[0] * taps[1];
}

/* A stride that the hardware lacks is a smaller one, with outputs skipped afterwards. */
static void take_window(ak_schedule *schedule, const ak_window *window, layer *made) {
    const int limits[] = {schedule->chip->max_kernel_height, schedule->chip->max_kernel_width};
    for (int side = 0; side < 2; side++) {
        int64_t span = (window->kernel[side] - 1) * window->dilation[side] + 1;
        if (span > limits[side] || window->before[side] > MOST_PAD) {
            ak_schedule_refuse(schedule,
                               "its window spans %lld %s after %lld of padding, and %s takes %d "
                               "after %d; `anekit convert --legalize` cuts a window to fit",
                               (long long)span, side == 0 ? "rows" : "columns",
                               (long long)window->before[side], schedule->chip->label, limits[side],
                               MOST_PAD);
            return;
        }
        made->job.taps[side] = (int)span;
        made->job.pads[side] = (int)window->before[side];
        made->job.strides[side] = window->stride[side] % MOST_STRIDE == 0 ? MOST_STRIDE : 1;
    }
    if (made->job.taps[0] != window->kernel[0] || made->job.taps[1] != window->kernel[1]) {
        spread_taps(schedule, window, made);
    }
}

/* A depthwise layer takes one job for each output of a channel; any other, one for each group. */
static void add_groups(ak_schedule *schedule, layer *made, int64_t groups, const ak_strided *x,
                       const ak_strided *result) {
    int64_t channels = x->type.dims[1] / groups;
    int64_t filters = result->type.dims[1] / groups;
    bool is_depthwise = groups > 1 && channels == 1;
    made->job.unicast = is_depthwise;
    for (int64_t part = 0; part < (is_depthwise ? filters : groups); part++) {
        int64_t first = is_depthwise ? part : part * filters;
        int64_t step = is_depthwise ? filters : 1;
        int64_t count = is_depthwise ? groups : filters;
        ak_strided input =
            is_depthwise ? *x : ak_strided_slice(schedule, *x, 1, part * channels, 1, channels);
        ak_strided output = ak_strided_slice(schedule, *result, 1, first, step, count);
        add_layer(schedule, made, count_filters(schedule, first, step, count), &input, &output,
                  (ak_roles){3, 1, 2});
    }
}

/* The block size of a depth_to_space that the layer's own DMA can carry out, or 0. */
static int64_t fusable_block(const ak_lowering *lowering, const ak_value *value) {
    const ak_node *next = lowering->consumers[value->id];
    if (next == NULL || next->op->id != AK_OP_depth_to_space ||
        next->results[0]->array.type.dims[3] > lowering->schedule->chip->max_extent) {
        return 0;
    }
    int64_t block = ak_call_int(&(ak_call){next}, "block_size");
    return block == 2 || block == 4 || block == 8 ? block : 0;
}

/* One job for each row of a block, which stores the block's columns as interleaved channels. */
static ak_strided add_to_space(ak_lowering *lowering, layer *made, const ak_strided *x,
                               anekit_type type, int64_t block) {
    const ak_roles roles = {3, 1, 2};
    made->goal = lowering->consumers[made->goal->id]->results[0];
    ak_strided result =
        ak_lowered_target(lowering, made->goal, &made->goal->array.type, roles, false);
    int64_t channels = result.type.dims[1];
    type.dims[1] = channels * block;
    made->job.views[AK_HWX_DST].interleave = (int)block;
    for (int64_t row = 0; row < block; row++) {
        int64_t *filters = count_filters(lowering->schedule, 0, 1, type.dims[1]);
        for (int64_t index = 0; filters != NULL && index < type.dims[1]; index++) {
            filters[index] = (row * block + index % block) * channels + index / block;
        }
        ak_strided rows = ak_strided_slice(lowering->schedule, result, 2, row, block, type.dims[2]);
        rows.type = type;
        rows.column = ak_column_for(&type, roles.width);
        add_layer(lowering->schedule, made, filters, x, &rows, roles);
    }
    return result;
}

static void lower_conv(ak_lowering *lowering, const ak_node *node, const ak_window *window) {
    ak_schedule *schedule = lowering->schedule;
    layer made = start_layer(lowering, node, ak_node_input(node, "x"), NULL);
    take_window(schedule, window, &made);
    if (schedule->status != ANEKIT_OK) {
        return;
    }
    ak_strided x = ak_lowered_along(lowering, made.input, made.input->array.type.rank - 1);
    x = ak_hwx_as_image(schedule, x, window);
    anekit_type type = x.type;
    type.dtype = made.goal->array.type.dtype;
    type.dims[1] = window->out_channels;
    int64_t skips[2];
    for (int side = 0; side < 2; side++) {
        skips[side] = window->out[side] == 1 ? 1 : window->stride[side] / made.job.strides[side];
        type.dims[2 + side] = (window->out[side] - 1) * skips[side] + 1;
    }
    bool is_whole = skips[0] == 1 && skips[1] == 1;
    int64_t block = is_whole && window->groups == 1 ? fusable_block(lowering, made.goal) : 0;
    ak_strided result;
    if (block > 0) {
        result = add_to_space(lowering, &made, &x, type, block);
    } else {
        result = ak_lowered_target(lowering, is_whole ? made.goal : NULL, &type,
                                   (ak_roles){3, 1, 2}, false);
        add_groups(schedule, &made, window->groups, &x, &result);
        for (int side = 0; side < 2; side++) {
            result =
                ak_strided_slice(schedule, result, 2 + side, 0, skips[side], window->out[side]);
        }
    }
    finish_layer(lowering, node, made.goal, result);
}

bool ak_hwx_lower_layer(ak_lowering *lowering, const ak_node *node) {
    ak_op_id op = node->op->id;
    if (op == AK_OP_linear) {
        const ak_value *x = ak_node_input(node, "x");
        ak_hwx_apply_matrix(lowering, node, x, x->array.type.rank - 1, NULL);
        return true;
    }
    if (op != AK_OP_conv && op != AK_OP_max_pool && op != AK_OP_avg_pool) {
        return false;
    }
    ak_window window;
    if (!ak_schedule_check(lowering->schedule, ak_window_resolve(&(ak_call){node}, &window))) {
        return true;
    }
    if (window.rank > 2) {
        ak_schedule_refuse(lowering->schedule, "a task's window has two axes, and this has three");
        return true;
    }
    window = ak_window_expand(&window, 2);
    if (op != AK_OP_conv) {
        ak_hwx_lower_pool(lowering, node, &window);
    } else if (window.in_channels == 1 && window.kernel[0] * window.kernel[1] == 1) {
        const uint16_t *gains = constant_halves(lowering, node, "weight");
        const uint16_t *offsets = constant_halves(lowering, node, "bias");
        ak_hwx_lower_scaling(lowering, node, &window, gains, offsets);
    } else {
        lower_conv(lowering, node, &window);
    }
    return true;
}
