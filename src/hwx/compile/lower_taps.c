#include "hwx/compile/lower_taps.h"

#include <math.h>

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

void ak_hwx_lower_max_pool(ak_lowering *lowering, const ak_node *node, const ak_window *window) {
    ak_schedule *schedule = lowering->schedule;
    ak_strided x = ak_hwx_as_image(schedule, ak_lowered_input(lowering, node, "x"), window);
    for (int side = 0; side < 2; side++) {
        ak_strided padded = ak_strided_along(schedule, x, 3 - side);
        padded = pad_side(lowering, padded, window, side, -INFINITY);
        x = tap_of(schedule, padded, window, side, 0);
        for (int64_t tap = 1; tap < window->kernel[side] && schedule->status == ANEKIT_OK; tap++) {
            x = ak_hwx_pair(lowering, AK_PAIR_MAXIMUM, x,
                            tap_of(schedule, padded, window, side, tap), NULL);
        }
    }
    ak_lowered_bind(lowering, node->results[0], x);
}
