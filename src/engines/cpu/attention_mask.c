/* Finds which keys a mask leaves alone and which it hides, so that attention can skip both. */
#include <math.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/attention.h"

typedef struct spans_job {
    ak_view mask;
    ak_view spans;
} spans_job;

static bool is_entry(const ak_view *mask, const void *row, int64_t key, bool hidden) {
    int64_t at = key * mask->strides[AK_COLUMN];
    switch (mask->type.dtype) {
    case ANEKIT_BOOL:
        return (((const uint8_t *)row)[at] == 0) == hidden;
    case ANEKIT_FP16: {
        uint16_t bits = ((const uint16_t *)row)[at];
        return hidden ? bits == 0xfc00 : (bits & 0x7fff) == 0;
    }
    case ANEKIT_FP32:
        return ((const float *)row)[at] == (hidden ? -INFINITY : 0);
    default:
        return false;
    }
}

static void find_spans(const void *context, const ak_task_context *task) {
    const spans_job *job = context;
    const int64_t *dims = job->mask.type.dims;
    ak_range part =
        ak_share(dims[AK_OUTER] * dims[AK_ROW] * dims[AK_GROUP], 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t line = index / dims[AK_GROUP];
        int64_t at[] = {line / dims[AK_ROW], line % dims[AK_ROW], index % dims[AK_GROUP], 0};
        const void *row = ak_view_at(&job->mask, ak_grid_offset(&job->mask, at));
        int64_t *span = ak_view_at(&job->spans, 2 * index);
        ak_key_span found = {0, dims[AK_COLUMN]};
        while (found.end > 0 && is_entry(&job->mask, row, found.end - 1, true)) {
            found.end--;
        }
        while (found.plain < found.end && is_entry(&job->mask, row, found.plain, false)) {
            found.plain++;
        }
        span[0] = found.plain;
        span[1] = found.end;
    }
}

ak_view ak_plan_key_spans(ak_plan *plan, const ak_view *mask) {
    static const char tag = 0;
    spans_job job = {ak_view_distinct(mask)};
    job.mask.type.dims[AK_COLUMN] = mask->type.dims[AK_COLUMN];
    const ak_view *found = ak_find_derived(&job.mask, &tag);
    anekit_type type = ak_tensor_type(ANEKIT_INT64, AK_GRID_RANK, job.mask.type.dims);
    type.dims[AK_COLUMN] = 2;
    if (found != NULL) {
        job.spans = *found;
    } else {
        job.spans = ak_plan_derived_storage(plan, mask, &type);
        int64_t tasks = ak_plan_task_count(plan, anekit_type_count(&job.mask.type),
                                           anekit_type_count(&type) / 2);
        ak_plan_use(plan, mask);
        ak_plan_add(plan, &job.spans,
                    &(ak_step){find_spans, tasks, .job = &job, .job_size = sizeof job});
        ak_note_derived(plan, &job.mask, &tag, &job.spans);
    }
    type = mask->type;
    type.dims[AK_COLUMN] = 2;
    return ak_view_broadcast(&job.spans, &type);
}

ak_key_span ak_key_span_of(const ak_attention *attention, int64_t outer, int64_t head,
                           ak_range queries) {
    int64_t keys = attention->keys.type.dims[AK_ROW];
    if (attention->mask.storage == NULL) {
        return (ak_key_span){keys, keys};
    }
    ak_key_span joint = {keys, 0};
    for (int64_t query = queries.begin; query < queries.end; query++) {
        int64_t at[] = {outer, query, head, 0};
        const int64_t *span = ak_view_at(&attention->spans, ak_grid_offset(&attention->spans, at));
        joint = (ak_key_span){ak_min(joint.plain, span[0]), ak_max(joint.end, span[1])};
    }
    return joint;
}
