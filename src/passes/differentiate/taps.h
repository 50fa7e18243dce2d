/* Strided reads of a tensor, and the sums that undo them, as slices and concatenations. */
#ifndef AK_PASSES_DIFFERENTIATE_TAPS_H
#define AK_PASSES_DIFFERENTIATE_TAPS_H

#include "ir/emit.h"

/* Along `axis` of a tensor of that `size`, element i of tap k lies at
 * first + k * spacing + i * step. What lies outside is padding. */
typedef struct ak_taps {
    int axis;
    int64_t size;
    int64_t first;
    int64_t step;
    int64_t count; /* of taps */
    int64_t spacing;
} ak_taps;

/* Spatial axis `index` of a window, on the side of its input. */
ak_taps ak_window_taps(const ak_window *window, int index);

/* Adds the taps up, each at its own places. They stand one after another along axis 0, unless
 * `are_equal`: then `parts` is each of them. */
ak_value *ak_emit_tap_sum(anekit_builder *builder, ak_value *parts, const ak_taps *taps,
                          bool are_equal);

/* [A, B, in...] to [taps * A, B, out...], with the taps in the order of a kernel's elements. */
ak_value *ak_emit_unfold(anekit_builder *builder, ak_value *x, const ak_window *window,
                         double padding);

/* The transpose of ak_emit_unfold. */
ak_value *ak_emit_fold(anekit_builder *builder, ak_value *parts, const ak_window *window);

#endif
