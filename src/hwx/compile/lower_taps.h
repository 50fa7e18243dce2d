/* Windows that are taken as slices of the padded input, without the convolution engine. */
#ifndef AK_HWX_COMPILE_LOWER_TAPS_H
#define AK_HWX_COMPILE_LOWER_TAPS_H

#include "hwx/compile/lower.h"
#include "ir/window.h"

/* As [batch, channels, height, width], for a window of two axes. */
ak_strided ak_hwx_as_image(ak_schedule *schedule, ak_strided x, const ak_window *window);

/* One channel and one tap make a scale and not a sum: the result may pass the sum's limit. */
void ak_hwx_lower_scaling(ak_lowering *lowering, const ak_node *node, const ak_window *window,
                          const uint16_t *gains, const uint16_t *offsets);

/* `max_pool` or `avg_pool`: the maximum or the sum of shifted copies, one side at a time. */
void ak_hwx_lower_pool(ak_lowering *lowering, const ak_node *node, const ak_window *window);

#endif
