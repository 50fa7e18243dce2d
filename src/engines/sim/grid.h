/* Some axes of a tensor, followed in two strided arrays at once. Private to this folder. */
#ifndef AK_ENGINES_SIM_GRID_H
#define AK_ENGINES_SIM_GRID_H

#include "kernels/loops.h"

typedef struct ak_sim_offsets {
    int64_t first;
    int64_t second;
} ak_sim_offsets;

/* Axes that continue each other in both arrays are joined. The positions, in row-major order, are
 * then `rows` rows of `length`. */
typedef struct ak_sim_grid {
    int64_t rows;
    int64_t length;
    ak_sim_offsets steps; /* along a row */
    ak_loops loops;
} ak_sim_grid;

/* Over the axes of `type` whose bits are set in `axes`. Each array has a stride for every axis. */
ak_sim_grid ak_sim_grid_over(const anekit_type *type, unsigned axes, const int64_t *first_strides,
                             const int64_t *second_strides);

/* Over a whole result, following two operands that are broadcast to it. */
ak_sim_grid ak_sim_grid_broadcast(const anekit_type *result, const anekit_type *first,
                                  const anekit_type *second);

ak_sim_offsets ak_sim_grid_at(const ak_sim_grid *grid, int64_t position);

#endif
