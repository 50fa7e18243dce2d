#include "engines/sim/grid.h"

#include "ir/axes.h"

/* The operands of the loops. The first keeps the axes in row-major order. */
enum {
    POSITION,
    FIRST,
    SECOND,
    OPERAND_COUNT
};

ak_sim_grid ak_sim_grid_over(const anekit_type *type, unsigned axes, const int64_t *first_strides,
                             const int64_t *second_strides) {
    anekit_type shape = *type;
    ak_loops loops = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) {
        shape.dims[axis] = (axes >> axis & 1) != 0 ? type->dims[axis] : 1;
        loops.dims[axis] = shape.dims[axis];
    }
    int64_t position_strides[ANEKIT_MAX_RANK];
    ak_dense_strides(&shape, position_strides);
    ak_loops_add(&loops, position_strides);
    ak_loops_add(&loops, first_strides);
    ak_loops_add(&loops, second_strides);
    ak_loops_simplify(&loops, 1);
    int last = loops.rank - 1;
    return (ak_sim_grid){.rows = ak_loops_count(&loops, last),
                         .length = loops.dims[last],
                         .steps = {loops.strides[FIRST][last], loops.strides[SECOND][last]},
                         .loops = loops};
}

ak_sim_grid ak_sim_grid_broadcast(const anekit_type *result, const anekit_type *first,
                                  const anekit_type *second) {
    int64_t first_strides[ANEKIT_MAX_RANK];
    int64_t second_strides[ANEKIT_MAX_RANK];
    ak_broadcast_strides(first, result, first_strides);
    ak_broadcast_strides(second, result, second_strides);
    return ak_sim_grid_over(result, ~0U, first_strides, second_strides);
}

ak_sim_offsets ak_sim_grid_at(const ak_sim_grid *grid, int64_t position) {
    int64_t offsets[OPERAND_COUNT] = {0};
    ak_loops_offsets(&grid->loops, grid->loops.rank, position, offsets);
    return (ak_sim_offsets){offsets[FIRST], offsets[SECOND]};
}
