#include "engines/cpu/arrange.h"

#include "kernels/loops.h"

/* Looking no further back keeps planning linear. */
#define MOST_DERIVED_SEARCHED 8
#define LEAST_EVICTED_BYTES (64 << 10)
#define COPY_UNIT 16

typedef struct ak_derived_view {
    ak_view source;
    const void *tag;
    ak_view result;
    struct ak_derived_view *next;
} derived_view;

typedef struct copy_job {
    ak_view to;
    ak_view from;
    int split_axis;
    int64_t unit;
} copy_job;

static void run_copy(const void *context, const ak_task_context *task) {
    const copy_job *job = context;
    int axis = job->split_axis;
    anekit_type box = job->to.type;
    ak_range part = ak_share(box.dims[axis], job->unit, task->index, task->count);
    box.dims[axis] = part.end - part.begin;
    ak_copy_strided(box.rank, box.dims,
                    ak_view_strided(&job->to, part.begin * job->to.strides[axis]),
                    ak_view_strided(&job->from, part.begin * job->from.strides[axis]));
}

static void run_packed_copy(const void *context, const ak_task_context *task) {
    (void)task;
    const copy_job *job = context;
    ak_convert(ak_view_at(&job->to, 0), job->to.type.dtype, ak_view_at(&job->from, 0),
               job->from.type.dtype, anekit_type_count(&job->to.type));
}

static ak_view view_of_loops(const ak_view *view, const ak_loops *loops, int operand) {
    ak_view result = *view;
    result.type = ak_tensor_type(view->type.dtype, loops->rank, loops->dims);
    for (int axis = 0; axis < loops->rank; axis++) {
        result.strides[axis] = loops->strides[operand][axis];
    }
    return result;
}

void ak_plan_copy(ak_plan *plan, const ak_view *to, const ak_view *from) {
    int64_t count = anekit_type_count(&to->type);
    ak_loops loops = {.rank = to->type.rank};
    for (int axis = 0; axis < loops.rank; axis++) {
        loops.dims[axis] = to->type.dims[axis];
    }
    ak_loops_add(&loops, to->strides);
    ak_loops_add(&loops, from->strides);
    ak_loops_simplify(&loops, 1);
    copy_job job = {view_of_loops(to, &loops, 0), view_of_loops(from, &loops, 1)};
    /* The outermost axis that is long enough to share out, or else the longest. */
    for (int axis = 1; axis < loops.rank && loops.dims[job.split_axis] < 128; axis++) {
        job.split_axis = loops.dims[axis] > loops.dims[job.split_axis] ? axis : job.split_axis;
    }
    job.unit = loops.dims[job.split_axis] >= (int64_t)2 * COPY_UNIT ? COPY_UNIT : 1;
    ak_step step = {run_copy,
                    ak_plan_task_count(plan, count, loops.dims[job.split_axis] / job.unit),
                    .job = &job, .job_size = sizeof job};
    /* Types narrower than a byte only ever have dense views. */
    if (ak_dtype_size(to->type.dtype) == 0 || ak_dtype_size(from->type.dtype) == 0) {
        step.task = run_packed_copy;
        step.task_count = 1;
    }
    if (count > 0) {
        ak_plan_use(plan, from);
        ak_plan_add(plan, to, &step);
    }
}

const ak_view *ak_find_derived(const ak_view *source, const void *tag) {
    const derived_view *derived = source->storage->derived;
    for (int i = 0; derived != NULL && i < MOST_DERIVED_SEARCHED; i++) {
        if (derived->tag == tag && ak_view_equal(&derived->source, source)) {
            return &derived->result;
        }
        derived = derived->next;
    }
    return NULL;
}

void ak_note_derived(ak_plan *plan, const ak_view *source, const void *tag, const ak_view *result) {
    derived_view *derived = ak_plan_alloc(plan, 1, sizeof *derived);
    if (derived != NULL) {
        *derived = (derived_view){*source, tag, *result, source->storage->derived};
        source->storage->derived = derived;
    }
}

ak_view ak_plan_derived_storage(ak_plan *plan, const ak_view *source, const anekit_type *type) {
    return ak_plan_storage(plan, type, ak_view_is_fixed(source) ? AK_HOME_PREPARED : AK_HOME_ARENA);
}

static anekit_status run_eviction(const void *job, const ak_machine *machine) {
    (void)machine;
    const ak_cpu_storage *storage = ((const ak_view *)job)->storage;
    ak_bytes_evict(storage->owner, storage->data, (size_t)storage->size);
    return ANEKIT_OK;
}

void ak_plan_evict(ak_plan *plan, const ak_view *source, const ak_view *prepared) {
    if (source->storage->owner != NULL && source->storage->size >= LEAST_EVICTED_BYTES) {
        ak_plan_add(plan, prepared,
                    &(ak_step){.run = run_eviction, .job = source, .job_size = sizeof *source});
    }
}

ak_view ak_arrange_dense(ak_plan *plan, const ak_view *view, anekit_dtype dtype) {
    if (view->storage == NULL || (view->type.dtype == dtype && ak_view_is_dense(view))) {
        return *view;
    }
    const void *tag = anekit_dtype_name(dtype);
    const ak_view *found = ak_find_derived(view, tag);
    if (found != NULL) {
        return *found;
    }
    anekit_type type = view->type;
    type.dtype = dtype;
    ak_view copy = ak_plan_derived_storage(plan, view, &type);
    ak_plan_copy(plan, &copy, view);
    ak_plan_evict(plan, view, &copy);
    ak_note_derived(plan, view, tag, &copy);
    return copy;
}

static ak_view arrange_as(ak_plan *plan, const ak_view *view, const ak_order *order,
                          anekit_dtype dtype) {
    ak_view permuted = ak_view_permute(view, order);
    ak_view dense = ak_arrange_dense(plan, &permuted, dtype);
    ak_order inverse = ak_inverse_order(order, view->type.rank);
    return ak_view_permute(&dense, &inverse);
}

ak_view ak_arrange_in_order(ak_plan *plan, const ak_view *view, const ak_order *order) {
    return arrange_as(plan, view, order, ANEKIT_FP32);
}

ak_view ak_arrange_innermost(ak_plan *plan, const ak_view *view, int axis, anekit_dtype dtype) {
    ak_order natural = ak_natural_order();
    ak_order order = ak_order_with_inner(&natural, view->type.rank, 1U << axis);
    return arrange_as(plan, view, &order, dtype);
}

ak_view ak_arrange_along(ak_plan *plan, const ak_view *view, int axis) {
    ak_view result = *view;
    if (view->type.dtype != ANEKIT_FP32 ||
        (view->type.dims[axis] > 1 && view->strides[axis] != 1)) {
        result = ak_arrange_innermost(plan, view, axis, ANEKIT_FP32);
    }
    result.strides[axis] = 1;
    return result;
}

ak_view ak_arrange_reshaped(ak_plan *plan, const ak_view *view, int rank, const int64_t *dims) {
    ak_view result = *view;
    if (!ak_view_reshape(view, rank, dims, &result)) {
        ak_view dense = ak_arrange_dense(plan, view, view->type.dtype);
        ak_view_reshape(&dense, rank, dims, &result);
    }
    return result;
}
