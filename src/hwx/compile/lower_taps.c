#include "hwx/compile/lower_taps.h"

#include <math.h>

#include "base/fp16.h"

ak_strided ak_hwx_as_image(ak_schedule *schedule, ak_strided x, const ak_window *window) {
    const int64_t dims[] = {window->batch, window->in_channels, window->in[0], window->in[1]};
    anekit_type type = ak_tensor_type(x.type.dtype, 4, dims);
    return ak_strided_reshape(schedule, x, &type);
}

/* Pads one side of an image as far as the window's last position reaches. */
static ak_strided pad_side(ak_lowering *lowering, ak_strided x, const ak_window *window, int side,
                           double filler) {
    int64_t reach = (window->out[side] - 1) * window->stride[side] +
                    (window->kernel[side] - 1) * window->dilation[side] + 1;
    int64_t after = ak_max(reach - window->before[side] - window->in[side], 0);
    return ak_hwx_pad(lowering, x, 2 + side, window->before[side], after,
                      ak_strided_number(lowering->schedule, filler, 0));
}

static ak_strided tap_of(ak_schedule *schedule, ak_strided padded, const ak_window *window,
                         int side, int64_t tap) {
    return ak_strided_slice(schedule, padded, 2 + side, tap, window->stride[side],
                            window->out[side]);
}

void ak_hwx_lower_scaling(ak_lowering *lowering, const ak_node *node, const ak_window *window,
                          const uint16_t *gains, const uint16_t *offsets) {
    ak_strided x =
        ak_hwx_as_image(lowering->schedule, ak_lowered_input(lowering, node, "x"), window);
    for (int side = 0; side < 2; side++) {
        x = tap_of(lowering->schedule, pad_side(lowering, x, window, side, 0), window, side, 0);
    }
    ak_lowered_bind(
        lowering, node->results[0],
        ak_hwx_gain_offset(lowering, x, 1, window->out_channels, gains, offsets, node->results[0]));
}

/* Joins `count` taps by halves, so that a long sum is rounded only a few times over. */
static ak_strided join_taps(ak_lowering *lowering, ak_pair_op op, ak_strided padded,
                            const ak_window *window, int side, int64_t first, int64_t count) {
    if (count == 1 || lowering->schedule->status != ANEKIT_OK) {
        return tap_of(lowering->schedule, padded, window, side, first);
    }
    int64_t half = count / 2;
    ak_strided left = join_taps(lowering, op, padded, window, side, first, half);
    ak_strided right = join_taps(lowering, op, padded, window, side, first + half, count - half);
    return ak_hwx_pair(lowering, op, left, right, NULL);
}

static ak_strided pool_side(ak_lowering *lowering, ak_pair_op op, ak_strided x,
                            const ak_window *window, int side) {
    x = ak_strided_along(lowering->schedule, x, 3 - side);
    x = pad_side(lowering, x, window, side, op == AK_PAIR_MAXIMUM ? -INFINITY : 0);
    return join_taps(lowering, op, x, window, side, 0, window->kernel[side]);
}

/* How many places an average divides by at one position of a side. */
static int64_t places_at(const ak_window *window, int side, int64_t position, bool counts_padding) {
    int64_t first = position * window->stride[side] - window->before[side];
    int64_t end = window->in[side] + (counts_padding ? window->after[side] : 0);
    end = ak_min(first + window->kernel[side], end);
    return ak_max(end - (counts_padding ? first : ak_max(first, 0)), 1);
}

/* The terms are first divided by a power of two, which keeps their sum in range. */
static ak_strided average_side(ak_lowering *lowering, ak_strided x, const ak_window *window,
                               int side, bool counts_padding) {
    if (window->kernel[side] == 1) {
        return pool_side(lowering, AK_PAIR_ADD, x, window, side);
    }
    double room = exp2(ceil(log2((double)window->kernel[side])));
    x = ak_hwx_affine(lowering, x, 1 / room, 0, NULL);
    x = pool_side(lowering, AK_PAIR_ADD, x, window, side);
    int64_t count = window->out[side];
    uint16_t *gains = ak_schedule_alloc(lowering->schedule, count, sizeof *gains);
    bool has_gain = false;
    for (int64_t position = 0; gains != NULL && position < count; position++) {
        double gain = room / (double)places_at(window, side, position, counts_padding);
        gains[position] = ak_fp16_from_double(gain);
        has_gain |= gain != 1;
    }
    return has_gain ? ak_hwx_gain_offset(lowering, x, 2 + side, count, gains, NULL, NULL) : x;
}

void ak_hwx_lower_pool(ak_lowering *lowering, const ak_node *node, const ak_window *window) {
    bool counts_padding = !ak_call_bool(&(ak_call){node}, "exclude_padding_from_average");
    ak_strided x =
        ak_hwx_as_image(lowering->schedule, ak_lowered_input(lowering, node, "x"), window);
    for (int side = 0; side < 2; side++) {
        x = node->op->id == AK_OP_max_pool
                ? pool_side(lowering, AK_PAIR_MAXIMUM, x, window, side)
                : average_side(lowering, x, window, side, counts_padding);
    }
    ak_lowered_bind(lowering, node->results[0], x);
}
