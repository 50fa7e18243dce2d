/* The resize and upsample ops, one axis at a time and in the layout of their input. */
#include "kernels/reference/resize.h"

#include <string.h>

#include "base/memory.h"
#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"

/* Both tensors lie in memory as [outer, the axis, inner]. */
typedef struct resize_job {
    ak_view x;
    ak_view out;
    int axis;
    int64_t inner;
    const ak_pixel_pair *pairs;
} resize_job;

/* A pixel with no weight is not read, so that its infinity or NaN does not spread. */
static inline void blend(float *out, const float *x, ak_pixel_pair pair, int64_t inner) {
    const float *low = x + pair.low * inner;
    if (pair.fraction == 0) {
        memcpy(out, low, (size_t)inner * sizeof(float));
        return;
    }
    const float *high = x + pair.high * inner;
    float low_weight = (float)(1 - pair.fraction);
    float high_weight = (float)pair.fraction;
    for (int64_t i = 0; i < inner; i++) {
        out[i] = low[i] * low_weight + high[i] * high_weight;
    }
}

static void run_resize(const void *context, const ak_task_context *task) {
    const resize_job *job = context;
    int64_t inner = job->inner;
    int64_t count = job->out.type.dims[job->axis];
    int64_t x_step = job->x.type.dims[job->axis] * inner;
    ak_range part =
        ak_share(anekit_type_count(&job->out.type) / inner, 1, task->index, task->count);
    const float *x = ak_view_floats(&job->x, part.begin / count * x_step);
    float *out = ak_view_floats(&job->out, 0);
    int64_t place = part.begin % count;
    for (int64_t line = part.begin; line < part.end; line++) {
        if (inner == 1) {
            blend(out + line, x, job->pairs[place], 1); /* compiles to no loop and no call */
        } else {
            blend(out + line * inner, x, job->pairs[place], inner);
        }
        if (++place == count) {
            place = 0;
            x += x_step;
        }
    }
}

/* `x` is dense, and so is the result. */
static ak_view resize_axis(ak_plan *plan, const ak_node *node, const ak_view *x, int axis,
                           int64_t count) {
    anekit_type type = x->type;
    type.dims[axis] = count;
    resize_job job = {*x, ak_plan_storage(plan, &type, AK_HOME_ARENA), axis};
    int64_t table_size = count * (int64_t)sizeof(ak_pixel_pair);
    ak_pixel_pair *pairs = ak_plan_note(plan, ak_check_memory(table_size, "the result"))
                               ? ak_plan_alloc(plan, (size_t)count, sizeof *pairs)
                               : NULL;
    if (pairs == NULL) {
        return job.out;
    }
    ak_resize_pairs(&(ak_call){node}, x->type.dims[axis], count, pairs);
    job.pairs = pairs;
    job.inner = job.out.strides[axis];
    int64_t elements = anekit_type_count(&type);
    ak_plan_use(plan, x);
    ak_plan_add(plan, &job.out,
                &(ak_step){run_resize, ak_plan_task_count(plan, elements, elements / job.inner),
                           .job = &job, .job_size = sizeof job});
    return job.out;
}

bool ak_lower_resize(ak_plan *plan, const ak_node *node) {
    const anekit_type *type = &node->results[0]->array.type;
    int first = ak_first_resized_axis(&(ak_call){node});
    ak_view view = ak_plan_input(plan, node, "x");
    ak_order order = ak_order_of(&view);
    view = ak_view_permute(&view, &order);
    view = ak_arrange_dense(plan, &view, ANEKIT_FP32);
    /* Axes that shrink go first, so that no step is larger than both the input and the result. */
    for (int grows = 0; grows <= 1; grows++) {
        for (int place = type->rank - 1; place >= 0; place--) {
            int64_t size = ak_node_input(node, "x")->array.type.dims[order.axes[place]];
            int64_t count = type->dims[order.axes[place]];
            if (order.axes[place] >= first && (count > size) == grows) {
                view = resize_axis(plan, node, &view, place, count);
            }
        }
    }
    ak_order inverse = ak_inverse_order(&order, type->rank);
    view = ak_view_permute(&view, &inverse);
    ak_plan_bind(plan, node->results[0], &view);
    return true;
}
