/* Puts the right-hand operand of a product in the order in which the kernel reads it. Constants are
 * packed once, while compiling, and anything else at each run. */
#ifndef AK_ENGINES_CPU_PACK_H
#define AK_ENGINES_CPU_PACK_H

#include "engines/cpu/plan.h"

/* From [outer, groups, depth..., columns] to [outer, groups, panels, depth, panel_width]. The depth
 * may have several axes. Weights of 8 and 16 bits stay so. */
ak_view ak_plan_pack(ak_plan *plan, const ak_view *weights);

/* Step `k` of the panel that starts at `column`. */
static inline const void *ak_packed_at(const ak_view *packed, int64_t outer, int64_t group,
                                       int64_t column, int64_t k) {
    const int64_t *strides = packed->strides;
    int64_t width = packed->type.dims[packed->type.rank - 1];
    return ak_view_at(packed, outer * strides[0] + group * strides[1] +
                                  column / width * strides[2] + k * width);
}

ak_weight_format ak_format_of(const ak_view *packed);

/* Copies `columns` columns of [depth..., columns] into one panel, and zeroes the rest of it. */
void ak_pack_panel(const ak_view *source, int64_t offset, int64_t columns, void *panel,
                   anekit_dtype dtype, int64_t panel_width);

#endif
