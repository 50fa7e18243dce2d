/* What follows a product or a window, done while its results are still in registers or the cache:
 * chain(clamp(sums + addend)). */
#ifndef AK_ENGINES_CPU_EPILOGUE_H
#define AK_ENGINES_CPU_EPILOGUE_H

#include "engines/cpu/chain.h"

/* Products see their tensors as grids of four axes. */
enum {
    AK_OUTER,
    AK_ROW,
    AK_GROUP,
    AK_COLUMN,
    AK_GRID_RANK
};

/* A tensor becomes a grid by taking its axes in `order` and reshaping them to `dims`. */
typedef struct ak_grid {
    ak_order order;
    int64_t dims[AK_GRID_RANK];
} ak_grid;

ak_view ak_arrange_grid(ak_plan *plan, const ak_view *view, const ak_grid *grid);

static inline int64_t ak_grid_offset(const ak_view *view, const int64_t at[AK_GRID_RANK]) {
    return at[AK_OUTER] * view->strides[AK_OUTER] + at[AK_ROW] * view->strides[AK_ROW] +
           at[AK_GROUP] * view->strides[AK_GROUP] + at[AK_COLUMN] * view->strides[AK_COLUMN];
}

typedef enum ak_epilogue_kind {
    AK_FUSE_NOTHING,
    AK_FUSE_CLAMP,
    AK_FUSE_ADD_CLAMP, /* the addend is laid out as the output is */
    AK_FUSE_CHAIN,
    AK_FUSE_CHAIN_AND_QUANTIZE,
} ak_epilogue_kind;

/* Its views are grids. */
typedef struct ak_epilogue {
    ak_view out;
    ak_view addend; /* may be absent */
    bool clamps;
    float low;
    float high;
    const ak_chain *chain; /* may be null; leaf 0 is the sums */
    bool quantizes;        /* last of all, so that `out` holds codes */
    ak_code_move code_rule;
} ak_epilogue;

/* No more than a place to put the sums. */
ak_epilogue ak_plain_epilogue(const ak_view *out);

/* Makes the storage for `value`, dense as a grid, and fuses what follows it. */
ak_epilogue ak_plan_epilogue(ak_plan *plan, const ak_value *value, const ak_grid *grid,
                             ak_epilogue_kind kind);

/* As ak_plan_use. */
void ak_plan_use_epilogue(ak_plan *plan, const ak_epilogue *epilogue);

/* Does what follows the clamp to a block of sums, which lie in `out` unless it quantizes. */
void ak_epilogue_finish(const ak_epilogue *epilogue, const ak_kernels *kernels,
                        const int64_t at[AK_GRID_RANK], int64_t rows, int64_t columns, float *sums,
                        int64_t stride);

#endif
