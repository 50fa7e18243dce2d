/* The geometry of conv, conv_transpose and the pools, with defaults and padding worked out. */
#ifndef AK_IR_WINDOW_H
#define AK_IR_WINDOW_H

#include "ir/call.h"

#define AK_MAX_SPATIAL 3

/* Tap k of output o reads input o * stride + k * dilation - before. For conv_transpose the roles
 * swap: tap k of input i adds to output i * stride + k * dilation - before.
 *
 * With `ceil_mode` the last window may reach past `after`. For conv_transpose, `after` is negative
 * where the output goes on beyond the last tap. What an unknown size decides is unknown too. */
typedef struct ak_window {
    int rank; /* spatial axes */
    int64_t batch;
    int64_t in_channels; /* of all groups together */
    int64_t out_channels;
    int64_t groups; /* 1 for pools */
    int64_t in[AK_MAX_SPATIAL];
    int64_t out[AK_MAX_SPATIAL];
    int64_t kernel[AK_MAX_SPATIAL];
    int64_t stride[AK_MAX_SPATIAL];
    int64_t dilation[AK_MAX_SPATIAL];
    int64_t before[AK_MAX_SPATIAL];
    int64_t after[AK_MAX_SPATIAL];
} ak_window;

anekit_status ak_window_resolve(const ak_call *call, ak_window *out_window);

/* The same window with leading axes of size 1 added, up to `rank` spatial axes. */
ak_window ak_window_expand(const ak_window *window, int rank);

#endif
