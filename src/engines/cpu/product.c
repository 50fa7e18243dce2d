#include "engines/cpu/product.h"

#include "engines/cpu/accelerate.h"
#include "engines/cpu/arrange.h"
#include "engines/cpu/pack.h"

/* A block of `a` this large stays in the second-level cache beside one panel of `b`. */
#define BLOCK_ELEMENTS (48 << 10)
#define MOST_BLOCK_ROWS 384 /* and a tile more at most, so below AK_MOST_CODE_ROWS */
#define WHOLE_DEPTH 1024
#define STREAM_DEPTH 16384
/* Fewer rows than this do not repay reading and widening the weights once more. */
#define LEAST_SHARED_ROWS 60
/* Multiply-adds that take as long as moving one element. */
#define PRODUCTS_PER_MOVE 32

typedef struct product_job {
    ak_view a;
    const ak_patches *patches;
    ak_view packed;
    ak_view bias;
    ak_view scales;
    ak_view block_scales; /* packed */
    bool is_quads;
    ak_epilogue epilogue;
    int64_t depth_block;
    int64_t row_blocks;
    int64_t column_blocks;
} product_job;

enum {
    PACKED_PANEL = 2,
    PACKED_DEPTH
};

/* A stride of whole cache lines, and an odd number of them, spreads rows over the cache's sets. */
static int64_t patch_stride(int64_t depth) {
    return (ak_ceil_div(depth, 16) | 1) * 16;
}

static int64_t widened_size(const product_job *job, const ak_kernels *kernels) {
    return job->depth_block * kernels->panel_width + (job->is_quads ? 2 * AK_MOST_CODE_ROWS : 0);
}

typedef struct block {
    int64_t at[AK_GRID_RANK];
    ak_range rows;
    ak_range columns;
} block;

static const void *panel_at(const ak_view *packed, const block *work, int64_t column, int64_t k) {
    int64_t width = packed->type.dims[PACKED_DEPTH + 1];
    return ak_view_at(packed, work->at[AK_OUTER] * packed->strides[0] +
                                  work->at[AK_GROUP] * packed->strides[1] +
                                  column / width * packed->strides[PACKED_PANEL] + k * width);
}

/* The panel that this thread is likely to multiply next. */
static void aim_prefetch(const product_job *job, const block *work, ak_range depth,
                         ak_panel_product *panel) {
    int64_t width = job->packed.type.dims[PACKED_DEPTH + 1];
    int64_t total = job->packed.type.dims[PACKED_DEPTH];
    int64_t column = work->at[AK_COLUMN] + width;
    int64_t k = depth.begin;
    if (column >= work->columns.end) {
        k = depth.end < total ? depth.end : 0;
        bool goes_on = k == 0 && column < job->epilogue.out.type.dims[AK_COLUMN];
        column = goes_on ? column : work->columns.begin;
    }
    panel->upcoming = panel_at(&job->packed, work, column, k);
    panel->upcoming_size =
        ak_min(job->depth_block, total - k) * width * ak_weight_size(panel->format);
}

static void multiply_panel(const product_job *job, const ak_kernels *kernels, const block *work,
                           ak_range depth, ak_panel_product panel) {
    const ak_epilogue *epilogue = &job->epilogue;
    const ak_view *out = &epilogue->out;
    int64_t column = work->at[AK_COLUMN];
    panel.columns = (int)ak_min(kernels->panel_width, work->columns.end - column);
    panel.b = panel_at(&job->packed, work, column, depth.begin);
    if (job->block_scales.storage != NULL) {
        panel.block_scales =
            panel_at(&job->block_scales, work, column, depth.begin / AK_WEIGHT_BLOCK);
    }
    if (!epilogue->quantizes) {
        panel.c = ak_view_floats(out, ak_grid_offset(out, work->at));
        panel.c_stride = out->strides[AK_ROW];
    }
    const ak_view *addend = depth.begin == 0 ? &epilogue->addend : out;
    panel.addend = ak_view_floats(addend, ak_grid_offset(addend, work->at));
    panel.addend_stride = addend->strides[AK_ROW];
    int64_t channel = work->at[AK_GROUP] * out->type.dims[AK_COLUMN] + column;
    panel.scales = ak_view_floats(&job->scales, channel);
    panel.bias = depth.begin == 0 ? ak_view_floats(&job->bias, channel) : NULL;
    bool is_last = depth.end == job->packed.type.dims[PACKED_DEPTH];
    panel.clamps = is_last && epilogue->clamps;
    aim_prefetch(job, work, depth, &panel);
    (job->is_quads ? kernels->code_product : kernels->panel_product)(&panel);
    if (is_last) {
        ak_epilogue_finish(epilogue, kernels, work->at, panel.rows, panel.columns, panel.c,
                           panel.c_stride);
    }
}

static void multiply_block(const product_job *job, const ak_task_context *task, block *work) {
    const ak_kernels *kernels = task->kernels;
    int64_t total = job->packed.type.dims[PACKED_DEPTH];
    ak_panel_product panel = {.rows = work->rows.end - work->rows.begin,
                              .format = ak_format_of(&job->packed),
                              .widened = task->scratch,
                              .low = job->epilogue.low,
                              .high = job->epilogue.high};
    /* The scratch holds the widened weights, then sums on their way to codes, then patches. */
    panel.c = panel.widened + widened_size(job, kernels);
    panel.c_stride = kernels->panel_width;
    float *patches = panel.c + (job->epilogue.quantizes ? panel.rows * panel.c_stride : 0);
    for (int64_t k = 0; k < total; k += job->depth_block) {
        ak_range depth = {k, ak_min(k + job->depth_block, total)};
        panel.depth = depth.end - depth.begin;
        if (job->patches != NULL) {
            panel.a = patches;
            panel.a_stride = patch_stride(job->depth_block);
            ak_gather_patches(job->patches, kernels, work->at[AK_GROUP], work->rows, depth, patches,
                              panel.a_stride);
        } else {
            work->at[AK_COLUMN] = 0;
            panel.a = ak_view_floats(&job->a, ak_grid_offset(&job->a, work->at) + k);
            panel.a_stride = job->a.strides[AK_ROW];
        }
        for (int64_t column = work->columns.begin; column < work->columns.end;
             column += kernels->panel_width) {
            work->at[AK_COLUMN] = column;
            panel.follows_same_a = column > work->columns.begin;
            multiply_panel(job, kernels, work, depth, panel);
        }
    }
}

static int64_t block_count(const product_job *job) {
    const int64_t *dims = job->epilogue.out.type.dims;
    return dims[AK_OUTER] * dims[AK_GROUP] * job->row_blocks * job->column_blocks;
}

static void run_product(const void *context, const ak_task_context *task) {
    const product_job *job = context;
    const int64_t *dims = job->epilogue.out.type.dims;
    ak_range part = ak_share(block_count(job), 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t row_block = index / job->column_blocks;
        int64_t batch = row_block / job->row_blocks;
        block work = {
            .rows =
                ak_share(dims[AK_ROW],
                         job->is_quads ? task->kernels->code_tile_rows : task->kernels->tile_rows,
                         row_block % job->row_blocks, job->row_blocks),
            .columns = ak_share(dims[AK_COLUMN], task->kernels->panel_width,
                                index % job->column_blocks, job->column_blocks),
        };
        work.at[AK_OUTER] = batch / dims[AK_GROUP];
        work.at[AK_GROUP] = batch % dims[AK_GROUP];
        work.at[AK_ROW] = work.rows.begin;
        multiply_block(job, task, &work);
    }
}

/* Threads take different rows while there are enough, and different weights otherwise. */
static void choose_blocks(const ak_plan *plan, product_job *job, int64_t threads) {
    const ak_kernels *kernels = plan->machine.kernels;
    const int64_t *dims = job->epilogue.out.type.dims;
    int64_t depth = job->packed.type.dims[PACKED_DEPTH];
    int64_t panels = job->packed.type.dims[PACKED_PANEL];
    int64_t tiles = ak_ceil_div(dims[AK_ROW], kernels->tile_rows);
    int64_t even_depth = ak_ceil_div(depth, ak_ceil_div(depth, kernels->panel_depth));
    job->depth_block = ak_min(ak_round_up(even_depth, AK_WEIGHT_BLOCK), depth);
    /* Integer sums are made whole, and a lone row reads its weights as one stream. Sums of whole
     * numbers in fp32 are exact only up to WHOLE_DEPTH. */
    if (job->is_quads || job->epilogue.quantizes ||
        (dims[AK_ROW] == 1 &&
         depth <= (job->scales.storage != NULL ? WHOLE_DEPTH : STREAM_DEPTH))) {
        job->depth_block = depth;
    }
    int64_t most_rows = ak_clamp(BLOCK_ELEMENTS / job->depth_block, (int64_t)4 * kernels->tile_rows,
                                 MOST_BLOCK_ROWS);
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

void ak_plan_product_into(ak_plan *plan, const ak_product_operands *operands,
                          const ak_epilogue *epilogue) {
    const ak_kernels *kernels = plan->machine.kernels;
    product_job job = {.a = operands->a,
                       .scales = operands->scales,
                       .is_quads = operands->is_quads,
                       .epilogue = *epilogue};
    job.packed = ak_plan_pack(plan, &operands->b);
    if (operands->block_scales.storage != NULL) {
        job.block_scales = ak_plan_pack(plan, &operands->block_scales);
    }
    job.bias = ak_arrange_dense(plan, &operands->bias, ANEKIT_FP32);
    if (operands->patches != NULL) {
        job.patches = ak_arena_copy(&plan->arena, operands->patches, sizeof(ak_patches));
        ak_plan_note(plan, job.patches != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
        ak_plan_use(plan, &operands->patches->x);
    }
    const int64_t *dims = epilogue->out.type.dims;
    /* A short tile costs as much as a whole one, since it waits for its weights. */
    double products = (double)anekit_type_count(&job.packed.type) *
                      (double)ak_max(dims[AK_ROW], kernels->tile_rows);
    int64_t work = (int64_t)(products < 1e15 ? products : 1e15) / PRODUCTS_PER_MOVE;
    choose_blocks(plan, &job, ak_plan_task_count(plan, work, ak_pool_threads(plan->machine.pool)));
    int64_t scratch = widened_size(&job, kernels);
    int64_t rows = ak_ceil_div(dims[AK_ROW], job.row_blocks) + (int64_t)2 * kernels->tile_rows;
    scratch += job.patches != NULL ? rows * patch_stride(job.depth_block) : 0;
    scratch += epilogue->quantizes ? rows * kernels->panel_width : 0;
    ak_plan_use(plan, &job.a);
    ak_plan_use(plan, &job.packed);
    ak_plan_use(plan, &job.bias);
    ak_plan_use_epilogue(plan, epilogue);
    int64_t tasks =
        ak_plan_task_count(plan, work, INT64_MAX) > 1 ? ak_min(block_count(&job), 256) : 1;
    ak_plan_add(plan, &epilogue->out,
                &(ak_step){run_product, tasks, .job = &job, .job_size = sizeof job,
                           .scratch_size = (size_t)scratch * sizeof(float)});
}

void ak_plan_product(ak_plan *plan, const ak_product_operands *operands, const ak_value *result,
                     const ak_grid *grid) {
    if (ak_accelerate_takes(operands, grid)) {
        ak_epilogue epilogue = ak_plan_epilogue(plan, result, grid, AK_FUSE_NOTHING);
        ak_plan_accelerated(plan, operands, &epilogue.out);
    } else {
        const int64_t *b = operands->b.type.dims;
        int64_t depth =
            anekit_type_count(&operands->b.type) / (b[0] * b[1] * grid->dims[AK_COLUMN]);
        bool is_one_pass = operands->is_quads || depth <= WHOLE_DEPTH;
        ak_epilogue epilogue = ak_plan_epilogue(
            plan, result, grid, is_one_pass ? AK_FUSE_CHAIN_AND_QUANTIZE : AK_FUSE_CHAIN);
        ak_plan_product_into(plan, operands, &epilogue);
    }
}
