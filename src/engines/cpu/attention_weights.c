/* Attention's weights where they must be stored, as training's are, and the gradient of their
 * scores. Each is a product whose rows are finished while they are still in the cache, and neither
 * computes the trailing keys whose weights are zero. */
#include <string.h>

#include "engines/cpu/attention.h"
#include "engines/cpu/pack.h"
#include "engines/cpu/row_ends.h"

/* More rows would use the keys better, but skip fewer of them. */
#define BLOCK_TILES 4

typedef struct weights_job {
    ak_attention operands;
    ak_view packed_keys;
    ak_view weights; /* present for a gradient */
    bool has_weight_ends;
} weights_job;

/* `at` is the start of a row. */
static ak_key_span span_of_row(const weights_job *job, const int64_t at[AK_GRID_RANK]) {
    const ak_view *weights = &job->weights;
    if (job->has_weight_ends) {
        return (ak_key_span){.end = *ak_row_end_at(weights, ak_grid_offset(weights, at))};
    }
    ak_key_span span = ak_key_span_of(&job->operands, at[AK_OUTER], at[AK_GROUP],
                                      (ak_range){at[AK_ROW], at[AK_ROW] + 1});
    /* A row with no key left is not zero but undefined, throughout. */
    span.end = span.end > 0 ? span.end : job->operands.out.type.dims[AK_COLUMN];
    return span;
}

static void multiply(const weights_job *job, const ak_kernels *kernels,
                     const int64_t at[AK_GRID_RANK], int64_t rows, int64_t keys) {
    const ak_view *queries = &job->operands.queries;
    const ak_view *out = &job->operands.out;
    for (int64_t key = 0; key < keys; key += kernels->panel_width) {
        kernels->panel_product(&(ak_panel_product){
            .rows = rows,
            .depth = queries->type.dims[AK_COLUMN],
            .columns = (int)ak_min(kernels->panel_width, out->type.dims[AK_COLUMN] - key),
            .a = ak_view_floats(queries, ak_grid_offset(queries, at)),
            .a_stride = queries->strides[AK_ROW],
            .b = ak_packed_at(&job->packed_keys, at[AK_OUTER], at[AK_GROUP], key, 0),
            .c = ak_view_floats(out, ak_grid_offset(out, at) + key),
            .c_stride = out->strides[AK_ROW]});
    }
}

static void weigh_row(const ak_attention *operands, const ak_kernels *kernels,
                      const int64_t at[AK_GRID_RANK], ak_key_span span, float *row) {
    kernels->map(&(ak_map){AK_MAP_AFFINE, operands->scale, .rows = 1, .columns = span.end,
                           .x = {row}, .out = row});
    if (span.plain < span.end) {
        const ak_view *mask = &operands->mask;
        int64_t step = mask->strides[AK_COLUMN];
        ak_map_source added = {ak_view_floats(mask, ak_grid_offset(mask, at) + span.plain * step),
                               .is_repeated = step == 0};
        kernels->map(&(ak_map){AK_MAP_ADD, .rows = 1, .columns = span.end - span.plain,
                               .x = {row + span.plain}, .y = added, .out = row + span.plain});
    }
    kernels->rows(&(ak_rows){AK_ROW_SOFTMAX, 1, span.end, row, row});
}

static void finish_row(const weights_job *job, const ak_kernels *kernels,
                       const int64_t at[AK_GRID_RANK]) {
    const ak_view *out = &job->operands.out;
    const ak_view *weights = &job->weights;
    ak_key_span span = span_of_row(job, at);
    float *row = ak_view_floats(out, ak_grid_offset(out, at));
    if (weights->storage == NULL) {
        weigh_row(&job->operands, kernels, at, span, row);
    } else {
        kernels->rows(&(ak_rows){AK_ROW_SOFTMAX_GRADIENT, 1, span.end, row, row,
                                 job->operands.scale,
                                 .weights = ak_view_floats(weights, ak_grid_offset(weights, at))});
    }
    memset(row + span.end, 0, (size_t)(out->type.dims[AK_COLUMN] - span.end) * sizeof *row);
    *ak_row_end_at(out, ak_grid_offset(out, at)) = span.end;
}

static void run_block(const weights_job *job, const ak_kernels *kernels, int64_t outer,
                      int64_t head, ak_range rows) {
    int64_t keys = 0;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        keys = ak_max(keys, span_of_row(job, (const int64_t[]){outer, row, head, 0}).end);
    }
    multiply(job, kernels, (const int64_t[]){outer, rows.begin, head, 0}, ak_range_size(rows),
             keys);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        finish_row(job, kernels, (const int64_t[]){outer, row, head, 0});
    }
}

static int64_t blocks_per_head(const weights_job *job, const ak_kernels *kernels) {
    return ak_ceil_div(job->operands.out.type.dims[AK_ROW],
                       (int64_t)BLOCK_TILES * kernels->tile_rows);
}

static void run_weights(const void *context, const ak_task_context *task) {
    const weights_job *job = context;
    const int64_t *dims = job->operands.out.type.dims;
    int64_t blocks = blocks_per_head(job, task->kernels);
    ak_range part = ak_share(dims[AK_OUTER] * dims[AK_GROUP] * blocks, 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t head = index / blocks;
        run_block(job, task->kernels, head / dims[AK_GROUP], head % dims[AK_GROUP],
                  ak_share(dims[AK_ROW], task->kernels->tile_rows, index % blocks, blocks));
    }
}

void ak_plan_attention_weights(ak_plan *plan, const ak_attention *operands,
                               const ak_view *weights) {
    weights_job job = {*operands, .weights = *weights,
                       .has_weight_ends = ak_has_row_ends(weights, AK_COLUMN)};
    ak_view keys =
        ak_view_permute(&operands->keys, &(ak_order){{AK_OUTER, AK_GROUP, AK_COLUMN, AK_ROW}});
    job.packed_keys = ak_plan_pack(plan, &keys);
    if (operands->mask.storage != NULL) {
        job.operands.spans = ak_plan_key_spans(plan, &operands->mask);
    }
    ak_plan_use(plan, &operands->queries);
    ak_plan_use(plan, &operands->mask);
    ak_plan_use(plan, &job.operands.spans);
    ak_plan_use(plan, &job.packed_keys);
    ak_plan_use(plan, weights);
    const ak_view *out = &operands->out;
    int64_t blocks = out->type.dims[AK_OUTER] * out->type.dims[AK_GROUP] *
                     blocks_per_head(&job, plan->machine.kernels);
    int64_t tasks = ak_plan_task_count(plan, 4 * anekit_type_count(&out->type), blocks);
    ak_plan_add(plan, out, &(ak_step){run_weights, tasks, .job = &job, .job_size = sizeof job});
}
