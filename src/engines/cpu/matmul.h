/* Batches of matrices as grids. */
#ifndef AK_ENGINES_CPU_MATMUL_H
#define AK_ENGINES_CPU_MATMUL_H

#include "engines/cpu/epilogue.h"

/* For [batch..., rows, columns]. From rank 4 on, the last batch axis is the grid's groups: these
 * are an attention's heads, and the transpose that joins them afterwards then costs nothing. */
ak_grid ak_matrix_grid(const anekit_type *type);

static inline ak_view ak_transposed(ak_view matrices) {
    return ak_view_swap(&matrices, matrices.type.rank - 2, matrices.type.rank - 1);
}

/* The matrices of `view`, repeated over the batch axes of `shape`, as such a grid. */
ak_view ak_arrange_matrices(ak_plan *plan, const ak_view *view, const anekit_type *shape);

/* A matmul's `x` or `y` with its transpose flag applied. It has at least two axes. */
ak_view ak_matmul_operand(ak_plan *plan, const ak_node *node, bool is_y);

#endif
