#include "engines/cpu/product.h"

#include "engines/cpu/accelerate.h"
#include "engines/cpu/arrange.h"
#include "engines/cpu/pack.h"
#include "engines/cpu/product_job.h"
#include "engines/cpu/row_ends.h"

/* A block of `a` this large stays in the second-level cache beside one panel of `b`. */
#define BLOCK_ELEMENTS (48 << 10)
#define MOST_BLOCK_ROWS 384 /* and a tile more at most, so below AK_MOST_CODE_ROWS */
#define LEAST_BLOCK_TILES 4
/* Blocks that load their operands are larger, to spread the cost of that. */
#define LOADED_ROWS 320
#define LOADED_DEPTH 512
/* The least columns of a block that is cut only to balance the threads. */
#define NARROW_BLOCK 128
#define WIDE_BLOCK 512
#define BLOCKS_PER_THREAD 16
/* A triangle is followed in steps of this many rows. */
#define SKIPPING_ROWS 36
#define WHOLE_DEPTH 1024
#define STREAM_DEPTH 16384
/* Fewer rows than this do not repay reading and widening the weights once more. */
#define LEAST_SHARED_ROWS 60
/* Multiply-adds that take as long as moving one element. */
#define PRODUCTS_PER_MOVE 32
/* Rows a multiple of this many elements apart crowd into a few of the cache's sets. */
#define CROWDED_STRIDE 1024

static int64_t even_depth_block(int64_t depth, int64_t most) {
    int64_t even = ak_ceil_div(depth, ak_ceil_div(depth, most));
    return ak_min(ak_round_up(even, AK_WEIGHT_BLOCK), depth);
}

/* Threads take different rows while there are enough, and different weights otherwise. */
static void choose_packed_blocks(const ak_kernels *kernels, ak_product_job *job, int64_t threads) {
    const int64_t *dims = job->epilogue.out.type.dims;
    int64_t panels = ak_ceil_div(dims[AK_COLUMN], kernels->panel_width);
    int64_t tiles = ak_ceil_div(dims[AK_ROW], kernels->tile_rows);
    job->depth_block = even_depth_block(job->depth, kernels->panel_depth);
    /* Integer sums are made whole, and a lone row reads its weights as one stream. Sums of whole
     * numbers in fp32 are exact only up to WHOLE_DEPTH. */
    if (job->is_quads || job->epilogue.quantizes ||
        (dims[AK_ROW] == 1 &&
         job->depth <= (job->scales.storage != NULL ? WHOLE_DEPTH : STREAM_DEPTH))) {
        job->depth_block = job->depth;
    }
    int64_t most_rows = ak_clamp(BLOCK_ELEMENTS / job->depth_block,
                                 (int64_t)LEAST_BLOCK_TILES * kernels->tile_rows, MOST_BLOCK_ROWS);
    job->row_blocks = ak_ceil_div(dims[AK_ROW], most_rows);
    job->column_blocks = 1;
    int64_t batches = dims[AK_OUTER] * dims[AK_GROUP];
    if (batches % threads == 0 || batches >= 8 * threads) {
        return;
    }
    if (dims[AK_ROW] >= LEAST_SHARED_ROWS * threads ||
        (panels % threads != 0 && panels < 4 * threads && tiles >= 2 * threads)) {
        job->row_blocks = ak_min(ak_round_up(job->row_blocks, threads), tiles);
    } else {
        job->column_blocks = ak_min(threads, panels);
    }
}

/* Each block loads its own share of both operands, so square ones load least. Returns false if the
 * blocks are too small to split. */
static bool split_longer_side(const ak_kernels *kernels, ak_product_job *job) {
    const int64_t *dims = job->epilogue.out.type.dims;
    int64_t rows = dims[AK_ROW] / (job->row_blocks + 1);
    int64_t columns = dims[AK_COLUMN] / (job->column_blocks + 1);
    bool rows_split = rows >= (int64_t)LEAST_BLOCK_TILES * kernels->tile_rows;
    if (columns >= kernels->panel_width && (columns >= rows || !rows_split)) {
        job->column_blocks++;
        return true;
    }
    job->row_blocks += rows_split;
    return rows_split;
}

/* Where they cost little, more blocks let a thread take over from one that is held up. */
static void add_spare_blocks(ak_product_job *job, int64_t threads) {
    bool is_reread_cheaply = !job->loads_a && job->patches == NULL && job->depth <= WHOLE_DEPTH;
    int64_t columns = job->epilogue.out.type.dims[AK_COLUMN] / job->column_blocks;
    int64_t parts = ak_min(columns / (is_reread_cheaply ? NARROW_BLOCK : WIDE_BLOCK),
                           BLOCKS_PER_THREAD * threads / ak_block_count(job));
    job->column_blocks *= ak_max(parts, 1);
}

/* No sum's order depends on the number of threads: the depth is cut without regard to it, and no
 * block is left with the lone row that the kernel sums in another way. */
static void choose_loaded_blocks(const ak_kernels *kernels, ak_product_job *job, int64_t threads) {
    int64_t rows = job->epilogue.out.type.dims[AK_ROW];
    job->depth_block =
        job->epilogue.quantizes ? job->depth : even_depth_block(job->depth, LOADED_DEPTH);
    job->row_blocks = ak_ceil_div(rows, job->skips_zeros ? SKIPPING_ROWS : LOADED_ROWS);
    job->column_blocks = 1;
    bool can_split = true;
    while (can_split && ak_block_count(job) % threads != 0 && ak_block_count(job) < 8 * threads) {
        can_split = split_longer_side(kernels, job);
    }
    if (threads > 1) {
        add_spare_blocks(job, threads);
    }
}

static bool is_loaded(const ak_product_operands *operands) {
    return !ak_view_is_fixed(&operands->b) && operands->b.type.rank == AK_WEIGHT_DEPTH + 2 &&
           operands->scales.storage == NULL && operands->block_scales.storage == NULL;
}

static bool is_read_in_place(const ak_product_job *job) {
    const ak_view *a = &job->a;
    bool is_crowded = job->loads_b && a->strides[AK_ROW] % CROWDED_STRIDE == 0;
    return a->type.dtype == ANEKIT_FP32 && (a->strides[AK_COLUMN] == 1 || job->depth == 1) &&
           !is_crowded;
}

static int64_t depth_of(const ak_view *b) {
    const int64_t *dims = b->type.dims;
    return anekit_type_count(&b->type) / (dims[0] * dims[1] * dims[b->type.rank - 1]);
}

void ak_plan_product_into(ak_plan *plan, const ak_product_operands *operands,
                          const ak_epilogue *epilogue) {
    const ak_kernels *kernels = plan->machine.kernels;
    ak_product_job job = {.a = operands->a,
                          .loads_b = is_loaded(operands),
                          .scales = operands->scales,
                          .is_quads = operands->is_quads,
                          .epilogue = *epilogue,
                          .depth = depth_of(&operands->b)};
    job.b = job.loads_b ? operands->b : ak_plan_pack(plan, &operands->b);
    if (operands->block_scales.storage != NULL) {
        job.block_scales = ak_plan_pack(plan, &operands->block_scales);
    }
    job.bias = ak_arrange_dense(plan, &operands->bias, ANEKIT_FP32);
    if (operands->patches != NULL) {
        job.patches = ak_arena_copy(&plan->arena, operands->patches, sizeof(ak_patches));
        ak_plan_note(plan, job.patches != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
        ak_plan_use(plan, &operands->patches->x);
    } else {
        job.loads_a = !is_read_in_place(&job);
        job.skips_zeros =
            job.loads_b && (ak_has_row_ends(&job.a, AK_COLUMN) || ak_has_row_ends(&job.a, AK_ROW));
    }
    const int64_t *dims = epilogue->out.type.dims;
    /* A short tile costs as much as a whole one, since it waits for its weights. */
    double products = (double)(dims[AK_OUTER] * dims[AK_GROUP]) * (double)job.depth *
                      (double)ak_round_up(dims[AK_COLUMN], kernels->panel_width) *
                      (double)ak_max(dims[AK_ROW], kernels->tile_rows);
    int64_t work = (int64_t)(products < 1e15 ? products : 1e15) / PRODUCTS_PER_MOVE;
    int64_t threads = ak_plan_task_count(plan, work, ak_pool_threads(plan->machine.pool));
    (job.loads_b ? choose_loaded_blocks : choose_packed_blocks)(kernels, &job, threads);
    ak_plan_product_job(plan, &job, threads > 1);
}

void ak_plan_product(ak_plan *plan, const ak_product_operands *operands, const ak_value *result,
                     const ak_grid *grid) {
    if (ak_accelerate_takes(operands, grid)) {
        ak_epilogue epilogue = ak_plan_epilogue(plan, result, grid, AK_FUSE_NOTHING);
        ak_plan_accelerated(plan, operands, &epilogue.out);
    } else {
        bool is_one_pass = operands->is_quads || depth_of(&operands->b) <= WHOLE_DEPTH;
        ak_epilogue epilogue = ak_plan_epilogue(
            plan, result, grid, is_one_pass ? AK_FUSE_CHAIN_AND_QUANTIZE : AK_FUSE_CHAIN);
        ak_plan_product_into(plan, operands, &epilogue);
    }
}
