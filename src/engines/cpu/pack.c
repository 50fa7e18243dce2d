#include "engines/cpu/pack.h"

#include <string.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/shared_weights.h"

#define BATCH_RANK 2
#define EVICTED_RUN (2 << 20)

typedef struct pack_job {
    ak_view matrix; /* [depth..., columns] of the first batch */
    int64_t batch_strides[BATCH_RANK];
    ak_view packed;
} pack_job;

ak_weight_format ak_format_of(const ak_view *packed) {
    switch (packed->type.dtype) {
    case ANEKIT_FP16:
        return AK_WEIGHTS_FP16;
    case ANEKIT_BF16:
        return AK_WEIGHTS_BF16;
    case ANEKIT_INT8:
        return AK_WEIGHTS_INT8;
    default:
        return AK_WEIGHTS_FP32;
    }
}

void ak_pack_panel(const ak_view *source, int64_t offset, int64_t columns, void *panel,
                   anekit_dtype dtype, int64_t panel_width) {
    anekit_type box = source->type;
    int last = box.rank - 1;
    int64_t strides[ANEKIT_MAX_RANK];
    box.dtype = dtype;
    box.dims[last] = panel_width;
    ak_dense_strides(&box, strides);
    if (columns < panel_width) {
        memset(panel, 0, (size_t)ak_type_bytes(&box));
    }
    box.dims[last] = columns;
    ak_copy_strided(box.rank, box.dims, (ak_strided){panel, dtype, strides},
                    ak_view_strided(source, offset));
}

/* Where a panel is one run of the file, as an output channel's weights are, the pages behind it go
 * as packing moves on. A large matrix is then never held twice. */
static void evict_panel(const pack_job *job, int64_t offset, int64_t width) {
    const ak_view *matrix = &job->matrix;
    const ak_cpu_storage *storage = matrix->storage;
    int64_t size =
        width * matrix->strides[matrix->type.rank - 1] * (int64_t)ak_dtype_size(matrix->type.dtype);
    const char *start = ak_view_at(matrix, offset);
    if (size > 0 && start - storage->data >= EVICTED_RUN &&
        (start - storage->data) % EVICTED_RUN < size) {
        ak_bytes_evict(storage->owner, start - EVICTED_RUN, EVICTED_RUN / 2);
    }
}

static void run_pack(const void *context, const ak_task_context *task) {
    const pack_job *job = context;
    const int64_t *dims = job->packed.type.dims;
    int last = job->matrix.type.rank - 1;
    int64_t width = dims[4];
    ak_range part = ak_share(dims[0] * dims[1] * dims[2], 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t batch = index / dims[2];
        int64_t column = index % dims[2] * width;
        int64_t offset = batch / dims[1] * job->batch_strides[0] +
                         batch % dims[1] * job->batch_strides[1] +
                         column * job->matrix.strides[last];
        ak_pack_panel(&job->matrix, offset, ak_min(width, job->matrix.type.dims[last] - column),
                      ak_view_at(&job->packed, index * dims[3] * width), job->packed.type.dtype,
                      width);
        evict_panel(job, offset, width);
    }
}

static ak_view pack(ak_plan *plan, const ak_view *weights) {
    pack_job job = {*weights, {weights->strides[0], weights->strides[1]}};
    job.matrix.type.rank -= BATCH_RANK;
    for (int axis = 0; axis < job.matrix.type.rank; axis++) {
        job.matrix.type.dims[axis] = weights->type.dims[axis + BATCH_RANK];
        job.matrix.strides[axis] = weights->strides[axis + BATCH_RANK];
    }
    int64_t width = plan->machine.kernels->panel_width;
    int64_t columns = weights->type.dims[weights->type.rank - 1];
    int64_t dims[] = {weights->type.dims[0], weights->type.dims[1], ak_ceil_div(columns, width),
                      anekit_type_count(&job.matrix.type) / columns, width};
    anekit_dtype dtype =
        ak_format_of(weights) != AK_WEIGHTS_FP32 ? weights->type.dtype : ANEKIT_FP32;
    anekit_type type = ak_tensor_type(dtype, AK_COUNT_OF(dims), dims);
    job.packed = ak_plan_derived_storage(plan, weights, &type);
    int64_t tasks = ak_plan_task_count(plan, anekit_type_count(&type), dims[0] * dims[1] * dims[2]);
    ak_plan_use(plan, weights);
    ak_plan_add(plan, &job.packed,
                &(ak_step){run_pack, tasks, .job = &job, .job_size = sizeof job});
    ak_plan_evict(plan, weights, &job.packed);
    ak_offer_packed(plan, weights, &job.packed);
    return job.packed;
}

ak_view ak_plan_pack(ak_plan *plan, const ak_view *weights) {
    static const char tag = 0;
    ak_view distinct = *weights;
    for (int axis = 0; axis < BATCH_RANK; axis++) {
        distinct.type.dims[axis] = weights->strides[axis] == 0 ? 1 : weights->type.dims[axis];
    }
    const ak_view *found = ak_find_derived(&distinct, &tag);
    ak_view packed = found != NULL ? *found : distinct;
    if (found == NULL) {
        if (!ak_borrow_packed(plan, &distinct, &packed)) {
            packed = pack(plan, &distinct);
        }
        ak_note_derived(plan, &distinct, &tag, &packed);
    }
    anekit_type repeated = packed.type;
    repeated.dims[0] = weights->type.dims[0];
    repeated.dims[1] = weights->type.dims[1];
    return ak_view_broadcast(&packed, &repeated);
}
