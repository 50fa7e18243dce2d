/* What slice_by_index, slice_by_size and slice_update select from `x`. */
#ifndef AK_IR_SLICE_H
#define AK_IR_SLICE_H

#include "ir/call.h"

/* On each axis of `x`, the indices begin + i * step for i below count; all are in range. Until the
 * bounds and the size of an axis are known, its count may be unknown, and its begin is 0. */
typedef struct ak_slice {
    int rank;
    bool is_resolved; /* every begin and count is final */
    int64_t begin[ANEKIT_MAX_RANK];
    int64_t step[ANEKIT_MAX_RANK]; /* may be negative; 1 where the count is 0 or 1 */
    int64_t count[ANEKIT_MAX_RANK];
    bool squeeze[ANEKIT_MAX_RANK]; /* the count is 1, and the result lacks the axis */
} ak_slice;

anekit_status ak_slice_resolve(const ak_call *call, ak_slice *out_slice);

/* Makes every step positive, and returns the axes on which that turned the order round. */
unsigned ak_slice_turn_forward(ak_slice *slice);

#endif
