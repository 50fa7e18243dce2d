/* The two ways to compute a convolution. Private to this folder. */
#ifndef AK_KERNELS_ANE_METHODS_H
#define AK_KERNELS_ANE_METHODS_H

#include "kernels/ane/conv.h"

size_t ak_ane_direct_scratch(int threads);
void ak_ane_direct_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop);

bool ak_ane_winograd_applies(const ak_ane_conv *conv);
size_t ak_ane_winograd_scratch(const ak_ane_conv *conv, int threads);
void ak_ane_winograd_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop);

/* The convolution of one group alone. */
ak_ane_conv ak_ane_conv_of_group(const ak_ane_conv *conv, int64_t group);

/* Moves the three operands on by `count` steps. */
void ak_ane_conv_advance(ak_ane_conv *conv, const ak_ane_steps *steps, int64_t count);

#endif
