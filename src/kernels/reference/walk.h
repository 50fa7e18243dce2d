/* Visits the positions of a shape in row-major order, following them in a few strided tensors:
 *
 *     ak_walk walk = ak_walk_over(&type);
 *     ak_walk_broadcast(&walk, 0, &operand_type, 0);
 *     AK_EACH_POSITION(i, &walk) { ... walk.offsets[0] ... } */
#ifndef AK_KERNELS_REFERENCE_WALK_H
#define AK_KERNELS_REFERENCE_WALK_H

#include "ir/type.h"

#define AK_WALK_TRACKS 4

typedef struct ak_walk {
    int rank;
    int64_t count;
    int64_t dims[ANEKIT_MAX_RANK];
    int64_t index[ANEKIT_MAX_RANK];
    int64_t strides[ANEKIT_MAX_RANK][AK_WALK_TRACKS];
    int64_t offsets[AK_WALK_TRACKS];
} ak_walk;

/* Over the first `rank` axes of a type, or all of them. No track moves until it is given strides.
 */
ak_walk ak_walk_leading(const anekit_type *type, int rank);
ak_walk ak_walk_over(const anekit_type *type);

/* Over the axes whose bits are set in `axes`, with track 0 following a dense tensor of `type`. */
ak_walk ak_walk_axes(const anekit_type *type, unsigned axes);

/* Makes a track follow a dense tensor that broadcasts to the walk's shape as in NumPy, once its
 * last `inner_rank` axes are set aside. */
void ak_walk_broadcast(ak_walk *walk, int track, const anekit_type *type, int inner_rank);

/* The last axis of a walk, for a loop of its own. */
typedef struct ak_row {
    int64_t length;
    int64_t strides[AK_WALK_TRACKS];
} ak_row;

/* Leaves the walk, which must not be empty, to visit the start of each row. */
ak_row ak_walk_split_row(ak_walk *walk);

/* After the last position, the walk is at its start again. */
static inline void ak_walk_next(ak_walk *walk) {
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        bool wraps = ++walk->index[axis] >= walk->dims[axis];
        int64_t steps = wraps ? 1 - walk->dims[axis] : 1;
        for (int track = 0; track < AK_WALK_TRACKS; track++) {
            walk->offsets[track] += steps * walk->strides[axis][track];
        }
        if (!wraps) {
            return;
        }
        walk->index[axis] = 0;
    }
}

#define AK_EACH_POSITION(i, walk) for (int64_t i = 0; i < (walk)->count; i++, ak_walk_next(walk))

#endif
