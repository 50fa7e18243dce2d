/* The ways of computing a convolution other than as one product. Results are channel-last. */
#ifndef AK_ENGINES_CPU_CONV_H
#define AK_ENGINES_CPU_CONV_H

#include "engines/cpu/codes.h"
#include "engines/cpu/epilogue.h"
#include "engines/cpu/patches.h"

/* [1, pixels, groups, channels of a group] for the result of a conv or a pool. */
ak_grid ak_pixel_grid(const ak_value *result, int64_t groups);

/* Each returns false, having added nothing, if it does not suit the convolution. */
bool ak_plan_winograd(ak_plan *plan, const ak_node *node, const ak_patches *input);
bool ak_plan_depthwise(ak_plan *plan, const ak_node *node, const ak_patches *input,
                       const ak_layer *layer);

#endif
