/* Where the resize and upsample ops sample their input. */
#ifndef AK_KERNELS_REFERENCE_RESIZE_H
#define AK_KERNELS_REFERENCE_RESIZE_H

#include "ir/call.h"
#include "kernels/reference/sampling.h"

/* One pair for each of the `count` outputs along an axis of `size` inputs. `high` is outside only
 * where it has no weight. */
void ak_resize_pairs(const ak_call *call, int64_t size, int64_t count, ak_pixel_pair *out_pairs);

/* The op resizes this axis and all after it. */
int ak_first_resized_axis(const ak_call *call);

#endif
