/* Everything is computed transposed, with queries along the lanes. The softmax then needs no sums
 * across lanes, and its weights come out already packed for the product with the values. */
#include "engines/cpu/attention.h"

#include <float.h>
#include <string.h>

#include "ir/emit.h"

/* One panel of this many scores stays in the first-level cache. */
#define KEY_BLOCK 96
/* Queries that share each block of keys and values. */
#define QUERY_BLOCK 384

typedef struct attention_job {
    ak_attention operands;
    int64_t depth;
    int64_t value_size;
    int64_t key_block;
    int64_t query_blocks;
} attention_job;

/* One panel of queries. Each part has rows of panel_width. */
typedef struct panel {
    float *queries; /* `depth` rows */
    float *sums;    /* `value_size` rows */
    float *maximum;
    float *total;
    ak_key_span *span;
    int64_t first;
    int count;
} panel;

typedef struct worker {
    const attention_job *job;
    const ak_kernels *kernels;
    int64_t outer;
    int64_t head;
    ak_range queries;
    float *scores; /* [key_block, panel_width] */
    float *mask;   /* the same */
    float *keys;   /* [key_block, depth] */
    float *values; /* [value_size, key_block] */
    float *panels;
} worker;

static int64_t shared_floats(const attention_job *job, int64_t width) {
    return ak_round_up(job->key_block * (2 * width + job->depth + job->value_size), 16);
}

static int64_t panel_floats(const attention_job *job, int64_t width) {
    return (job->depth + job->value_size + 3) * width; /* the last row holds its span */
}

static panel panel_at(const worker *work, int64_t first) {
    const attention_job *job = work->job;
    int64_t width = work->kernels->panel_width;
    panel result = {work->panels +
                    (first - work->queries.begin) / width * panel_floats(job, width)};
    result.sums = result.queries + job->depth * width;
    result.maximum = result.sums + job->value_size * width;
    result.total = result.maximum + width;
    result.span = (ak_key_span *)(result.total + width);
    result.first = first;
    result.count = (int)ak_min(width, work->queries.end - first);
    return result;
}

/* A block of one head's matrix, as a side of ak_copy_strided. `strides` receives its strides. */
static ak_strided head_block(const worker *work, const ak_view *view, int64_t row, int64_t column,
                             int64_t strides[2]) {
    int64_t at[] = {work->outer, row, work->head, column};
    strides[0] = view->strides[AK_ROW];
    strides[1] = view->strides[AK_COLUMN];
    return (ak_strided){ak_view_at(view, ak_grid_offset(view, at)), view->type.dtype, strides};
}

static void load_block(const worker *work, const ak_view *view, ak_range rows, ak_range columns,
                       float *to, int64_t row_stride, int64_t column_stride) {
    int64_t strides[2];
    ak_copy_strided(AK_DIMS(rows.end - rows.begin, columns.end - columns.begin),
                    (ak_strided){to, ANEKIT_FP32, (const int64_t[]){row_stride, column_stride}},
                    head_block(work, view, rows.begin, columns.begin, strides));
}

/* Applies an op in place to whole rows of a panel. */
static void map_rows(const worker *work, ak_map map, float *rows, int64_t count) {
    map.rows = count;
    map.columns = work->kernels->panel_width;
    map.x = (ak_map_source){rows, map.columns};
    map.out = rows;
    map.out_stride = map.columns;
    work->kernels->map(&map);
}

static void start_panel(const worker *work, const panel *queries) {
    const attention_job *job = work->job;
    int64_t width = work->kernels->panel_width;
    memset(queries->queries, 0, (size_t)panel_floats(job, width) * sizeof(float));
    ak_range rows = {queries->first, queries->first + queries->count};
    *queries->span = ak_key_span_of(&job->operands, work->outer, work->head, rows);
    load_block(work, &job->operands.queries, rows, (ak_range){0, job->depth}, queries->queries, 1,
               width);
    map_rows(work, (ak_map){AK_MAP_AFFINE, job->operands.scale}, queries->queries, job->depth);
    for (int64_t i = 0; i < width; i++) {
        queries->maximum[i] = -FLT_MAX;
    }
}

static void add_mask(const worker *work, const panel *queries, ak_range keys) {
    const ak_view *mask = &work->job->operands.mask;
    int64_t width = work->kernels->panel_width;
    int64_t count = keys.end - keys.begin;
    bool is_shared = mask->strides[AK_ROW] == 0;
    ak_range rows = {queries->first, queries->first + (is_shared ? 1 : queries->count)};
    load_block(work, mask, rows, keys, work->mask, 1, is_shared ? 1 : width);
    if (mask->type.dtype == ANEKIT_BOOL) {
        /* 1 - 1 / m is 0 where the mask is true, and minus infinity where it is false. */
        int64_t mask_rows = is_shared ? ak_ceil_div(count, width) : count;
        map_rows(work, (ak_map){AK_MAP_INVERSE}, work->mask, mask_rows);
        map_rows(work, (ak_map){AK_MAP_AFFINE, -1, 1}, work->mask, mask_rows);
    }
    ak_map_source source = {work->mask, is_shared ? 1 : width, .is_repeated = is_shared};
    map_rows(work, (ak_map){AK_MAP_ADD, .y = source}, work->scores, count);
}

static void attend(const worker *work, const panel *queries, ak_range keys) {
    const attention_job *job = work->job;
    ak_key_span span = *queries->span;
    keys.end = ak_min(keys.end, span.end);
    if (keys.end <= keys.begin) {
        return;
    }
    const ak_kernels *kernels = work->kernels;
    int64_t width = kernels->panel_width;
    int64_t count = keys.end - keys.begin;
    int columns = (int)ak_round_up(queries->count, kernels->lanes);
    kernels->panel_product(&(ak_panel_product){.rows = count,
                                               .depth = job->depth,
                                               .columns = columns,
                                               .a = work->keys,
                                               .a_stride = job->depth,
                                               .b = queries->queries,
                                               .c = work->scores,
                                               .c_stride = width});
    if (keys.end > span.plain) {
        add_mask(work, queries, keys);
    }
    kernels->softmax_block(&(ak_softmax_block){work->scores, count, columns, queries->maximum,
                                               queries->total, queries->sums, job->value_size});
    kernels->panel_product(&(ak_panel_product){.rows = job->value_size,
                                               .depth = count,
                                               .columns = columns,
                                               .a = work->values,
                                               .a_stride = job->key_block,
                                               .b = work->scores,
                                               .c = queries->sums,
                                               .c_stride = width,
                                               .addend = queries->sums,
                                               .addend_stride = width});
}

static void finish_panel(const worker *work, const panel *queries) {
    const attention_job *job = work->job;
    int64_t width = work->kernels->panel_width;
    int64_t strides[2];
    map_rows(work, (ak_map){AK_MAP_INVERSE}, queries->total, 1);
    map_rows(work, (ak_map){AK_MAP_MUL, .y = {queries->total}}, queries->sums, job->value_size);
    ak_copy_strided(AK_DIMS(queries->count, job->value_size),
                    head_block(work, &job->operands.out, queries->first, 0, strides),
                    (ak_strided){queries->sums, ANEKIT_FP32, (const int64_t[]){1, width}});
}

static void attend_block(const worker *work) {
    const attention_job *job = work->job;
    int64_t width = work->kernels->panel_width;
    int64_t key_count = 0;
    for (int64_t first = work->queries.begin; first < work->queries.end; first += width) {
        panel queries = panel_at(work, first);
        start_panel(work, &queries);
        key_count = ak_max(key_count, queries.span->end);
    }
    for (int64_t key = 0; key < key_count; key += job->key_block) {
        ak_range keys = {key, ak_min(key + job->key_block, key_count)};
        load_block(work, &job->operands.keys, keys, (ak_range){0, job->depth}, work->keys,
                   job->depth, 1);
        load_block(work, &job->operands.values, keys, (ak_range){0, job->value_size}, work->values,
                   1, job->key_block);
        for (int64_t first = work->queries.begin; first < work->queries.end; first += width) {
            panel queries = panel_at(work, first);
            attend(work, &queries, keys);
        }
    }
    for (int64_t first = work->queries.begin; first < work->queries.end; first += width) {
        panel queries = panel_at(work, first);
        finish_panel(work, &queries);
    }
}

static int64_t block_count(const attention_job *job) {
    const int64_t *dims = job->operands.out.type.dims;
    return dims[AK_OUTER] * dims[AK_GROUP] * job->query_blocks;
}

static void run_attention(const void *context, const ak_task_context *task) {
    const attention_job *job = context;
    const int64_t *dims = job->operands.out.type.dims;
    int64_t width = task->kernels->panel_width;
    worker work = {job, task->kernels, .scores = task->scratch};
    work.mask = work.scores + job->key_block * width;
    work.keys = work.mask + job->key_block * width;
    work.values = work.keys + job->key_block * job->depth;
    work.panels = work.scores + shared_floats(job, width);
    /* Lanes past the last query are computed too, and must not hold slow subnormals. */
    memset(work.scores, 0, (size_t)(2 * job->key_block * width) * sizeof(float));
    ak_range part = ak_share(block_count(job), 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t batch = index / job->query_blocks;
        work.outer = batch / dims[AK_GROUP];
        work.head = batch % dims[AK_GROUP];
        work.queries = ak_share(dims[AK_ROW], width, index % job->query_blocks, job->query_blocks);
        attend_block(&work);
    }
}

static void plan_blocks(ak_plan *plan, const ak_attention *attention) {
    const ak_kernels *kernels = plan->machine.kernels;
    const int64_t *dims = attention->out.type.dims;
    int64_t width = kernels->panel_width;
    int64_t keys = attention->keys.type.dims[AK_ROW];
    int64_t panels = ak_ceil_div(dims[AK_ROW], width);
    int64_t threads = ak_pool_threads(plan->machine.pool);
    attention_job job = {*attention, attention->queries.type.dims[AK_COLUMN], dims[AK_COLUMN]};
    job.key_block = ak_round_up(ak_ceil_div(keys, ak_ceil_div(keys, KEY_BLOCK)), 16);
    job.query_blocks = ak_max(ak_ceil_div(dims[AK_ROW], QUERY_BLOCK),
                              ak_ceil_div(threads, dims[AK_OUTER] * dims[AK_GROUP]));
    job.query_blocks = ak_min(job.query_blocks, panels);
    int64_t scratch = shared_floats(&job, width) +
                      ak_ceil_div(panels, job.query_blocks) * panel_floats(&job, width);
    int64_t work = anekit_type_count(&attention->out.type) * ak_min(keys, 4096) / 4;
    int64_t tasks =
        ak_plan_task_count(plan, work, INT64_MAX) > 1 ? ak_min(block_count(&job), 256) : 1;
    ak_plan_add(plan, &attention->out,
                &(ak_step){run_attention, tasks, .job = &job, .job_size = sizeof job,
                           .scratch_size = (size_t)scratch * sizeof(float)});
}

void ak_plan_attention(ak_plan *plan, const ak_attention *operands) {
    ak_attention attention = *operands;
    if (attention.mask.storage != NULL) {
        attention.spans = ak_plan_key_spans(plan, &attention.mask);
    }
    ak_plan_use(plan, &attention.queries);
    ak_plan_use(plan, &attention.keys);
    ak_plan_use(plan, &attention.values);
    ak_plan_use(plan, &attention.mask);
    ak_plan_use(plan, &attention.spans);
    if (ak_has_few_queries(&attention)) {
        ak_plan_few_queries(plan, &attention);
    } else {
        plan_blocks(plan, &attention);
    }
}
