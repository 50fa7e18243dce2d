/* A tensor as a lazy rearrangement of one that has been computed.
 *
 * Reshapes and transposes only change a layout. Data moves when an op needs it in another order, so
 * a run of layers stays channel-first with no transpose between them. */
#ifndef AK_TARGET_LEGALIZE_LAYOUT_H
#define AK_TARGET_LEGALIZE_LAYOUT_H

#include "ir/emit.h"
#include "target/chip.h"

#define AK_MAX_RUNS 12

typedef struct ak_run {
    int64_t size;
    int64_t stride; /* in the dense base */
} ak_run;

/* Counting through the runs, the last fastest, visits each element of `base` once, in the tensor's
 * own order. No run has size 1 and no two could be one, so a layout with under two is dense. */
typedef struct ak_layout {
    ak_value *base;
    bool is_fixed; /* it will settle to a constant */
    int count;
    ak_run runs[AK_MAX_RUNS];
} ak_layout;

/* Emits the reshapes and transposes that layouts come to, each only once. */
typedef struct ak_mover {
    anekit_builder *builder;
    const ak_chip *chip;
    struct ak_move **moves; /* by value id of the new graph */
    size_t capacity;
    ak_arena arena;
} ak_mover;

void ak_mover_free(ak_mover *mover);

ak_layout ak_layout_of(ak_value *base);

/* Adds a run at the end. False if there is no room. */
bool ak_layout_append(ak_layout *layout, ak_run run);

/* The stride of the outermost run of each axis of `type`, or 0 for an axis of size 1. False if the
 * axes cut across the runs. */
bool ak_layout_strides(const ak_layout *layout, const anekit_type *type, int64_t *out_strides);

/* The layout of a transpose of the tensor, which has the shape of `type`. */
ak_layout ak_layout_transpose(ak_mover *mover, const ak_layout *layout, const anekit_type *type,
                              const int *perm);

/* The tensor's elements in their own order, in the shape of `type`. */
ak_value *ak_layout_emit(ak_mover *mover, const ak_layout *layout, const anekit_type *type);

/* Adds leading axes of size 1, or merges the leading axes. */
anekit_type ak_as_rank_4(const anekit_type *type);

/* The most that an axis of a rank-4 tensor can hold. */
int64_t ak_axis_limit(const ak_chip *chip, int axis);
bool ak_fits_chip(const ak_chip *chip, const anekit_type *type);

/* The largest width that the chip allows for `count` elements in rows of one length, with a height
 * that it allows too. It is `count` if there is none. */
int64_t ak_folded_width(const ak_chip *chip, int64_t count);

#endif
