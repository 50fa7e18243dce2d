#include "engines/cpu/operand_block.h"
#include "engines/cpu/pack.h"
#include "engines/cpu/product_job.h"
#include "engines/cpu/row_ends.h"

#define MOST_TASKS 256
#define FINISHED_WIDTH 64 /* a multiple of every panel width */

/* One run of depth, for one block of the output. */
typedef struct pass {
    int64_t block;
    int64_t outer;
    int64_t group;
    ak_range rows;
    ak_range columns;
    ak_range depth;
    ak_range all_depth; /* of the block's passes together */
} pass;

/* A stride of whole cache lines, and an odd number of them, spreads rows over the cache's sets. */
static int64_t loaded_stride(const ak_product_job *job) {
    return (ak_ceil_div(job->depth_block, 16) | 1) * 16;
}

static int64_t widened_size(const ak_product_job *job, const ak_kernels *kernels) {
    return job->depth_block * kernels->panel_width + (job->is_quads ? 2 * AK_MOST_CODE_ROWS : 0);
}

/* Passes end at the same places whatever is skipped, so that skipping changes no rounding. */
static ak_range depth_from(const ak_product_job *job, const pass *work, int64_t k) {
    return (ak_range){k, ak_min(ak_round_up(k + 1, job->depth_block), work->all_depth.end)};
}

static pass first_pass(const ak_product_job *job, const ak_kernels *kernels, int64_t block) {
    const int64_t *dims = job->epilogue.out.type.dims;
    int64_t row_block = block / job->column_blocks;
    int64_t batch = row_block / job->row_blocks;
    int64_t tile_rows = job->is_quads ? kernels->code_tile_rows : kernels->tile_rows;
    pass work = {
        .block = block,
        .outer = batch / dims[AK_GROUP],
        .group = batch % dims[AK_GROUP],
        .rows = ak_share(dims[AK_ROW], tile_rows, row_block % job->row_blocks, job->row_blocks),
        .columns = ak_share(dims[AK_COLUMN], kernels->panel_width, block % job->column_blocks,
                            job->column_blocks),
        .all_depth = {0, job->depth},
    };
    if (job->skips_zeros && block < ak_block_count(job)) {
        work.all_depth = ak_nonzero_depth(&job->a, work.outer, work.group, work.rows);
    }
    work.depth = depth_from(job, &work, work.all_depth.begin);
    return work;
}

/* Its block is past the last one when there is no more to do. */
static pass next_pass(const ak_product_job *job, const ak_kernels *kernels, pass work) {
    if (work.depth.end == work.all_depth.end) {
        return first_pass(job, kernels, work.block + 1);
    }
    work.depth = depth_from(job, &work, work.depth.end);
    return work;
}

static ak_operand_block block_of_a(const ak_product_job *job, const pass *work) {
    const ak_view *a = &job->a;
    int64_t at[] = {work->outer, work->rows.begin, work->group, work->depth.begin};
    return (ak_operand_block){ak_view_at(a, ak_grid_offset(a, at)),
                              a->type.dtype,
                              {ak_range_size(work->rows), ak_range_size(work->depth)},
                              {a->strides[AK_ROW], a->strides[AK_COLUMN]}};
}

static ak_operand_block panel_of_b(const ak_product_job *job, const pass *work, int64_t column,
                                   int64_t width) {
    const int64_t *strides = job->b.strides;
    int64_t offset = work->outer * strides[0] + work->group * strides[1] +
                     work->depth.begin * strides[2] + column * strides[3];
    return (ak_operand_block){
        ak_view_at(&job->b, offset),
        job->b.type.dtype,
        {ak_range_size(work->depth), ak_min(width, work->columns.end - column)},
        {strides[2], strides[3]}};
}

static const void *packed_at(const ak_view *packed, const pass *work, int64_t column, int64_t k) {
    return ak_packed_at(packed, work->outer, work->group, column, k);
}

/* Where it can, the kernel packs the panel as it multiplies its first tile, which hides the cost.
 */
static void aim_at_block(const ak_kernels *kernels, const ak_operand_block *block,
                         ak_panel_product *panel) {
    int64_t width = kernels->panel_width;
    if (block->dtype == ANEKIT_FP32 && block->dims[1] == width && block->strides[1] == 1 &&
        block->strides[0] != 0 && panel->rows >= kernels->tile_rows) {
        panel->b = block->data;
        panel->b_stride = block->strides[0];
    } else {
        ak_load_block(block, panel->widened, width, width);
        panel->b = panel->widened;
        panel->b_stride = 0;
    }
}

/* Gives the product its panel of `b`, and the one that this thread is likely to multiply next. */
static void aim_at_panel(const ak_product_job *job, const ak_kernels *kernels, const pass *work,
                         const pass *next, int64_t column, ak_panel_product *panel) {
    int64_t width = kernels->panel_width;
    bool goes_on = column + width < work->columns.end;
    const pass *upcoming = goes_on ? work : next;
    int64_t upcoming_column = goes_on ? column + width : next->columns.begin;
    if (job->loads_b) {
        ak_operand_block block = panel_of_b(job, work, column, width);
        aim_at_block(kernels, &block, panel);
        block = panel_of_b(job, upcoming, upcoming_column, width);
        panel->next_b = ak_look_ahead(&block);
        return;
    }
    panel->b = packed_at(&job->b, work, column, work->depth.begin);
    if (job->block_scales.storage != NULL) {
        panel->block_scales =
            packed_at(&job->block_scales, work, column, work->depth.begin / AK_WEIGHT_BLOCK);
    }
    panel->upcoming = packed_at(&job->b, upcoming, upcoming_column, upcoming->depth.begin);
    panel->upcoming_size = ak_range_size(upcoming->depth) * width * ak_weight_size(panel->format);
}

/* Narrow panels wait for their neighbours, so that a chain works on longer runs of memory. */
static void finish_columns(const ak_product_job *job, const ak_kernels *kernels, const pass *work,
                           int64_t column, const ak_panel_product *panel) {
    int64_t waiting = job->epilogue.quantizes ? 0 : (column - work->columns.begin) % FINISHED_WIDTH;
    int64_t columns = waiting + panel->columns;
    if (job->epilogue.quantizes || columns >= FINISHED_WIDTH ||
        column + panel->columns == work->columns.end) {
        int64_t at[] = {work->outer, work->rows.begin, work->group, column - waiting};
        ak_epilogue_finish(&job->epilogue, kernels, at, panel->rows, columns, panel->c - waiting,
                           panel->c_stride);
    }
}

static void multiply_panel(const ak_product_job *job, const ak_kernels *kernels, const pass *work,
                           int64_t column, ak_panel_product panel) {
    const ak_epilogue *epilogue = &job->epilogue;
    const ak_view *out = &epilogue->out;
    int64_t at[] = {work->outer, work->rows.begin, work->group, column};
    bool is_first = work->depth.begin == work->all_depth.begin;
    bool is_last = work->depth.end == work->all_depth.end;
    panel.columns = (int)ak_min(kernels->panel_width, work->columns.end - column);
    panel.follows_same_a = column > work->columns.begin;
    if (!epilogue->quantizes) {
        panel.c = ak_view_floats(out, ak_grid_offset(out, at));
        panel.c_stride = out->strides[AK_ROW];
    }
    const ak_view *addend = is_first ? &epilogue->addend : out;
    panel.addend = ak_view_floats(addend, ak_grid_offset(addend, at));
    panel.addend_stride = addend->strides[AK_ROW];
    int64_t channel = work->group * out->type.dims[AK_COLUMN] + column;
    panel.scales = ak_view_floats(&job->scales, channel);
    panel.bias = is_first ? ak_view_floats(&job->bias, channel) : NULL;
    panel.clamps = is_last && epilogue->clamps;
    (job->is_quads ? kernels->code_product : kernels->panel_product)(&panel);
    if (is_last) {
        finish_columns(job, kernels, work, column, &panel);
    }
}

static void aim_at_rows(const ak_product_job *job, const ak_kernels *kernels, const pass *work,
                        float *room, ak_panel_product *panel) {
    panel->a = room;
    panel->a_stride = loaded_stride(job);
    if (job->patches != NULL) {
        ak_gather_patches(job->patches, kernels, work->group, work->rows, work->depth, room,
                          panel->a_stride);
        return;
    }
    ak_operand_block block = block_of_a(job, work);
    if (job->loads_a) {
        ak_load_block(&block, room, panel->a_stride, 0);
    } else {
        panel->a = block.data;
        panel->a_stride = block.strides[0];
    }
}

static ak_lookahead rows_to_come(const ak_product_job *job, const pass *work, const pass *next) {
    if (!job->loads_b || job->patches != NULL) {
        return (ak_lookahead){0};
    }
    ak_operand_block block = block_of_a(job, next);
    return block.data != block_of_a(job, work).data ? ak_look_ahead(&block) : (ak_lookahead){0};
}

static ak_lookahead share_of_runs(const ak_lookahead *all, int64_t index, int64_t count) {
    ak_lookahead share = *all;
    if (all->runs > 0) {
        ak_range runs = ak_share(all->runs, 1, index, count);
        share.start = (const char *)all->start + runs.begin * all->run_stride;
        share.runs = ak_range_size(runs);
    }
    return share;
}

static void run_pass(const ak_product_job *job, const ak_task_context *task, const pass *work,
                     const pass *next) {
    const ak_kernels *kernels = task->kernels;
    ak_panel_product panel = {.rows = ak_range_size(work->rows),
                              .depth = ak_range_size(work->depth),
                              .format = job->loads_b ? AK_WEIGHTS_FP32 : ak_format_of(&job->b),
                              .widened = task->scratch,
                              .low = job->epilogue.low,
                              .high = job->epilogue.high};
    /* The scratch holds a panel in fp32, then sums on their way to codes, then rows of `a`. */
    panel.c = panel.widened + widened_size(job, kernels);
    panel.c_stride = kernels->panel_width;
    float *room = panel.c + (job->epilogue.quantizes ? panel.rows * panel.c_stride : 0);
    aim_at_rows(job, kernels, work, room, &panel);
    ak_lookahead next_a = rows_to_come(job, work, next);
    int64_t width = kernels->panel_width;
    int64_t panels = ak_ceil_div(ak_range_size(work->columns), width);
    for (int64_t column = work->columns.begin; column < work->columns.end; column += width) {
        aim_at_panel(job, kernels, work, next, column, &panel);
        panel.next_a = share_of_runs(&next_a, (column - work->columns.begin) / width, panels);
        multiply_panel(job, kernels, work, column, panel);
    }
}

static void run_product(const void *context, const ak_task_context *task) {
    const ak_product_job *job = context;
    int64_t blocks = ak_block_count(job);
    ak_range part = ak_share(blocks, 1, task->index, task->count);
    pass work = first_pass(job, task->kernels, part.begin);
    while (work.block < part.end) {
        pass next = next_pass(job, task->kernels, work);
        run_pass(job, task, &work, next.block < blocks ? &next : &work);
        work = next;
    }
}

void ak_plan_product_job(ak_plan *plan, const ak_product_job *job, bool is_shared) {
    const ak_kernels *kernels = plan->machine.kernels;
    const ak_view *out = &job->epilogue.out;
    int64_t rows =
        ak_ceil_div(out->type.dims[AK_ROW], job->row_blocks) + (int64_t)2 * kernels->tile_rows;
    int64_t scratch = widened_size(job, kernels);
    scratch += job->patches != NULL || job->loads_a ? rows * loaded_stride(job) : 0;
    scratch += job->epilogue.quantizes ? rows * kernels->panel_width : 0;
    ak_plan_use(plan, &job->a);
    ak_plan_use(plan, &job->b);
    ak_plan_use(plan, &job->bias);
    ak_plan_use_epilogue(plan, &job->epilogue);
    int64_t tasks = is_shared ? ak_min(ak_block_count(job), MOST_TASKS) : 1;
    ak_plan_add(plan, out,
                &(ak_step){run_product, tasks, .job = job, .job_size = sizeof *job,
                           .scratch_size = (size_t)scratch * sizeof(float)});
}
