/* A nest of loops over several strided operands at once. */
#ifndef AK_KERNELS_LOOPS_H
#define AK_KERNELS_LOOPS_H

#include "ir/type.h"

#define AK_MAX_LOOP_OPERANDS 10

typedef struct ak_loops {
    int rank;
    int operand_count;
    int64_t dims[ANEKIT_MAX_RANK];
    int64_t strides[AK_MAX_LOOP_OPERANDS][ANEKIT_MAX_RANK];
} ak_loops;

/* Adds an operand and returns its index. */
int ak_loops_add(ak_loops *loops, const int64_t *strides);

/* Puts the axes in operand 0's memory order, drops those of size 1, joins neighbours that every
 * operand walks as one, then adds leading axes of size 1 up to `least_rank`. */
void ak_loops_simplify(ak_loops *loops, int least_rank);

void ak_loops_swap(ak_loops *loops, int axis, int other_axis);

/* The number of points in the first `rank` axes. */
int64_t ak_loops_count(const ak_loops *loops, int rank);

/* Each operand's offset at point `index` of the first `rank` axes. */
void ak_loops_offsets(const ak_loops *loops, int rank, int64_t index, int64_t *out_offsets);

#endif
