#include "engines/sim/grid.h"

#include "ir/axes.h"

static bool continues(ak_sim_offsets inner, int64_t length, ak_sim_offsets outer) {
    return outer.first == inner.first * length && outer.second == inner.second * length;
}

static void add_axis(ak_sim_grid *grid, int64_t size, ak_sim_offsets steps) {
    int last = grid->outer_rank - 1;
    if (grid->length == 1) {
        grid->length = size;
        grid->steps = steps;
    } else if (last < 0 && continues(grid->steps, grid->length, steps)) {
        grid->length *= size;
    } else if (last >= 0 && continues(grid->outer_steps[last], grid->outer_dims[last], steps)) {
        grid->outer_dims[last] *= size;
        grid->rows *= size;
    } else {
        grid->outer_dims[grid->outer_rank] = size;
        grid->outer_steps[grid->outer_rank++] = steps;
        grid->rows *= size;
    }
}

ak_sim_grid ak_sim_grid_over(const anekit_type *type, unsigned axes, const int64_t *first_strides,
                             const int64_t *second_strides) {
    ak_sim_grid grid = {.rows = 1, .length = 1};
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        if ((axes >> axis & 1) != 0 && type->dims[axis] != 1) {
            add_axis(&grid, type->dims[axis],
                     (ak_sim_offsets){first_strides[axis], second_strides[axis]});
        }
    }
    return grid;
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
    int64_t column = position % grid->length;
    int64_t row = position / grid->length;
    ak_sim_offsets offsets = {column * grid->steps.first, column * grid->steps.second};
    for (int axis = 0; axis < grid->outer_rank; axis++) {
        int64_t index = row % grid->outer_dims[axis];
        row /= grid->outer_dims[axis];
        offsets.first += index * grid->outer_steps[axis].first;
        offsets.second += index * grid->outer_steps[axis].second;
    }
    return offsets;
}
