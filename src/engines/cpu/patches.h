/* The rows of a convolution's product: for each output pixel, the inputs under its window. They are
 * gathered a block at a time, so the whole matrix never exists. */
#ifndef AK_ENGINES_CPU_PATCHES_H
#define AK_ENGINES_CPU_PATCHES_H

#include "engines/cpu/plan.h"
#include "ir/window.h"

typedef struct ak_patches {
    ak_window window; /* with three spatial axes */
    bool is_transposed;
    ak_view x; /* fp32 [batch, depth, height, width, channels], channels contiguous */
} ak_patches;

/* Any tensor of [batch, channels, spatial...] in the form of ak_patches.x. */
ak_view ak_arrange_pixels(ak_plan *plan, const ak_view *x);

/* The order of axes that puts channels last. */
ak_order ak_channels_last(int rank);

/* Writes columns `depth` of rows `rows` to `out`. A row runs over taps, then a group's channels. */
void ak_gather_patches(const ak_patches *patches, const ak_kernels *kernels, int64_t group,
                       ak_range rows, ak_range depth, float *out, int64_t out_stride);

#endif
