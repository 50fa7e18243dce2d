/* A tensor as a view of a store.
 *
 * At most one axis, the column axis, runs along the store's rows. Every other axis steps over whole
 * rows, so permuting, slicing and reshaping those costs nothing. To change the column axis takes a
 * transposing copy. A tensor with no column axis has one element in each row. */
#ifndef AK_HWX_COMPILE_STRIDED_H
#define AK_HWX_COMPILE_STRIDED_H

#include "hwx/compile/schedule.h"

#define AK_NO_AXIS (-1)

typedef struct ak_strided {
    anekit_type type;
    ak_store *store;
    const void *data; /* in place of a store, for a constant; steps then count its elements */
    int column;       /* AK_NO_AXIS unless that axis is longer than 1 */
    int64_t steps[ANEKIT_MAX_RANK];
    int64_t first_row;
    int64_t first_column;
} ak_strided;

/* Which axes of a tensor are a job's width, channels and height. Any may be AK_NO_AXIS. */
typedef struct ak_roles {
    int width;
    int channel;
    int height;
} ak_roles;

static inline int64_t ak_extent(const anekit_type *type, int axis) {
    return axis == AK_NO_AXIS ? 1 : type->dims[axis];
}

/* What `column` is for a tensor of this type whose rows run along `axis`. */
static inline int ak_column_for(const anekit_type *type, int axis) {
    return ak_extent(type, axis) > 1 ? axis : AK_NO_AXIS;
}

/* The last axis longer than 1 that is neither of these two, or AK_NO_AXIS. */
int ak_last_long_axis(const anekit_type *type, int skipped, int skipped_too);

/* With this width, the last two of the other axes are the channels and the height. */
ak_roles ak_natural_roles(const anekit_type *type, int width);

/* A new intermediate. Its rows go through the axes that have no role, then channels, then height.
 */
ak_strided ak_strided_new(ak_schedule *schedule, const anekit_type *type, ak_roles roles);

ak_strided ak_strided_constant(const anekit_type *type, const void *data);

/* One fp16 number, of this rank. */
ak_strided ak_strided_number(ak_schedule *schedule, double value, int rank);

/* These three move no data. ak_strided_lift adds leading axes of 1. */
ak_strided ak_strided_lift(ak_strided tensor, int rank);
ak_strided ak_strided_permute(ak_strided tensor, const int *perm);
ak_strided ak_strided_swap(ak_strided tensor, int axis, int other);

/* The same elements in the shape of `type`, if that moves no data. */
bool ak_strided_view_as(const ak_strided *tensor, const anekit_type *type, ak_strided *out_tensor);

/* The rest add the copies that they need. */

/* Gives a tensor in a store, whose rows run along `axis`. */
ak_strided ak_strided_along(ak_schedule *schedule, ak_strided tensor, int axis);

ak_strided ak_strided_reshape(ak_schedule *schedule, ak_strided tensor, const anekit_type *type);

/* Indices begin + i * step, for i below `count`. A step of 0 repeats one index. */
ak_strided ak_strided_slice(ak_schedule *schedule, ak_strided tensor, int axis, int64_t begin,
                            int64_t step, int64_t count);

void ak_strided_copy(ak_schedule *schedule, const ak_strided *target, ak_strided source);

/* Adds `job` over tensors of one rank, by operand; null leaves the job's own view in place. The
 * axes that have no role become its groups. It takes several jobs where they cannot be merged, or
 * where an axis is too long for one. A result whose rows do not run along the width is transposed.
 */
void ak_schedule_over(ak_schedule *schedule, ak_job job, ak_roles roles,
                      const ak_strided *const operands[AK_JOB_OPERANDS]);

#endif
