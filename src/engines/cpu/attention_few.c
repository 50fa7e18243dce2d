/* Attention for a few queries, as in decoding: each reads the keys and values where they lie. */
#include <math.h>

#include "engines/cpu/attention.h"

#define MOST_QUERIES 8

static bool is_readable(const ak_view *view) {
    return (view->type.dtype == ANEKIT_FP16 || view->type.dtype == ANEKIT_FP32) &&
           view->strides[AK_COLUMN] == 1;
}

bool ak_has_few_queries(const ak_attention *attention) {
    return attention->queries.type.dims[AK_ROW] <= MOST_QUERIES && is_readable(&attention->keys) &&
           is_readable(&attention->values);
}

static ak_vector_product product_with(const ak_view *matrix, const int64_t at[AK_GRID_RANK],
                                      int64_t rows, const float *vector, float *out) {
    int64_t first[] = {at[AK_OUTER], 0, at[AK_GROUP], 0};
    return (ak_vector_product){ak_view_at(matrix, ak_grid_offset(matrix, first)),
                               matrix->type.dtype == ANEKIT_FP16,
                               matrix->strides[AK_ROW],
                               rows,
                               matrix->type.dims[AK_COLUMN],
                               vector,
                               out};
}

static void add_mask(const ak_view *mask, const int64_t at[AK_GRID_RANK], ak_key_span span,
                     float *scores) {
    anekit_array row = {{mask->type.dtype}, ak_view_at(mask, ak_grid_offset(mask, at))};
    for (int64_t key = span.plain; key < span.end; key++) {
        float entry = (float)anekit_array_get(&row, key * mask->strides[AK_COLUMN]);
        if (mask->type.dtype == ANEKIT_BOOL) {
            entry = entry != 0 ? 0 : -INFINITY;
        }
        scores[key] += entry;
    }
}

static void attend_one(const ak_attention *job, const ak_task_context *task,
                       const int64_t at[AK_GRID_RANK]) {
    const ak_kernels *kernels = task->kernels;
    const ak_view *queries = &job->queries;
    int64_t depth = queries->type.dims[AK_COLUMN];
    float *query = task->scratch;
    float *scores = query + depth;
    ak_copy_strided(1, &depth, (ak_strided){query, ANEKIT_FP32, (const int64_t[]){1}},
                    (ak_strided){ak_view_at(queries, ak_grid_offset(queries, at)),
                                 queries->type.dtype, &queries->strides[AK_COLUMN]});
    kernels->map(&(ak_map){AK_MAP_AFFINE, job->scale, 0, 1, depth, {query}, .out = query});
    ak_key_span span =
        ak_key_span_of(job, at[AK_OUTER], at[AK_GROUP], (ak_range){at[AK_ROW], at[AK_ROW] + 1});
    span.end = ak_max(span.end, 1); /* a query with no keys gives NaN, as a softmax does */
    ak_vector_product product = product_with(&job->keys, at, span.end, query, scores);
    kernels->dot_rows(&product);
    if (span.plain < span.end) {
        add_mask(&job->mask, at, span, scores);
    }
    kernels->rows(&(ak_rows){AK_ROW_SOFTMAX, 1, span.end, scores, scores});
    product = product_with(&job->values, at, span.end, scores,
                           ak_view_floats(&job->out, ak_grid_offset(&job->out, at)));
    kernels->weigh_rows(&product);
}

static void run_few(const void *context, const ak_task_context *task) {
    const ak_attention *job = context;
    const int64_t *dims = job->out.type.dims;
    ak_range part =
        ak_share(dims[AK_OUTER] * dims[AK_GROUP] * dims[AK_ROW], 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t batch = index / dims[AK_ROW];
        int64_t at[] = {batch / dims[AK_GROUP], index % dims[AK_ROW], batch % dims[AK_GROUP], 0};
        attend_one(job, task, at);
    }
}

void ak_plan_few_queries(ak_plan *plan, const ak_attention *attention) {
    const int64_t *keys = attention->keys.type.dims;
    int64_t count = anekit_type_count(&attention->out.type);
    int64_t queries = count / attention->out.type.dims[AK_COLUMN];
    bool is_shared = ak_plan_task_count(plan, count * ak_min(keys[AK_ROW], 4096), queries) > 1;
    size_t scratch = (size_t)(keys[AK_COLUMN] + keys[AK_ROW]) * sizeof(float);
    ak_plan_add(plan, &attention->out,
                &(ak_step){run_few, is_shared ? ak_min(queries, 64) : 1, .job = attention,
                           .job_size = sizeof *attention, .scratch_size = scratch});
}
