/* Fits a loop nest of any rank to the four axes that a task has. */
#include "hwx/compile/strided.h"

typedef struct loop {
    int64_t count;
    int64_t steps[AK_JOB_OPERANDS];
} loop;

typedef struct nest {
    ak_schedule *schedule;
    ak_job job;
    int axes[AK_JOB_AXES]; /* of the tensors; none for the groups */
    ak_strided tensors[AK_JOB_OPERANDS];
    bool has[AK_JOB_OPERANDS];
} nest;

static int64_t longest(const nest *work, int axis) {
    int64_t extent = 1;
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        if (work->has[operand]) {
            extent = ak_max(extent, ak_extent(&work->tensors[operand].type, axis));
        }
    }
    return extent;
}

static int64_t step_of(const nest *work, int operand, int axis) {
    const ak_strided *tensor = &work->tensors[operand];
    return work->has[operand] && ak_extent(&tensor->type, axis) > 1 ? tensor->steps[axis] : 0;
}

static void describe_operand(const nest *work, int operand, ak_job *job) {
    static const unsigned bits[AK_JOB_AXES] = {0, AK_HWX_ALONG_CHANNELS, AK_HWX_ALONG_HEIGHT,
                                               AK_HWX_ALONG_WIDTH};
    const ak_strided *tensor = &work->tensors[operand];
    ak_view *view = &job->views[operand];
    view->store = tensor->store;
    view->first_row = tensor->first_row;
    view->first_column = tensor->first_column;
    bool is_transposed = operand == AK_HWX_DST && job->transposes;
    view->steps[AK_CHANNEL] =
        step_of(work, operand, work->axes[is_transposed ? AK_COLUMN : AK_CHANNEL]);
    view->steps[AK_ROW] = step_of(work, operand, work->axes[AK_ROW]);
    for (int axis = AK_CHANNEL; operand < AK_HWX_DST && axis < AK_JOB_AXES; axis++) {
        if (ak_extent(&tensor->type, work->axes[axis]) < job->in[axis]) {
            view->broadcast |= bits[axis];
        }
    }
}

static ak_job describe(const nest *work) {
    ak_job job = work->job;
    bool changes_shape = job.type == AK_HWX_TASK_NE && job.mode != AK_HWX_MODE_PASS;
    for (int axis = AK_CHANNEL; axis < AK_JOB_AXES; axis++) {
        job.in[axis] = longest(work, work->axes[axis]);
        job.out[axis] = job.in[axis];
        if (changes_shape) {
            job.in[axis] = ak_extent(&work->tensors[AK_HWX_SRC1].type, work->axes[axis]);
            job.out[axis] = ak_extent(&work->tensors[AK_HWX_DST].type, work->axes[axis]);
        }
    }
    for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
        if (work->has[operand]) {
            describe_operand(work, operand, &job);
        }
    }
    return job;
}

/* The axes that have no role, with neighbours merged where every operand allows it. The longest
 * comes first. */
static int collect_loops(const nest *work, loop *loops) {
    int count = 0;
    for (int axis = work->tensors[AK_HWX_DST].type.rank - 1; axis >= 0; axis--) {
        loop next = {longest(work, axis)};
        if (next.count == 1 || axis == work->axes[AK_CHANNEL] || axis == work->axes[AK_ROW] ||
            axis == work->axes[AK_COLUMN]) {
            continue;
        }
        bool merges = count > 0;
        for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
            next.steps[operand] = step_of(work, operand, axis);
            merges = merges && next.steps[operand] ==
                                   loops[count - 1].steps[operand] * loops[count - 1].count;
        }
        if (merges) {
            loops[count - 1].count *= next.count;
        } else {
            loops[count++] = next;
        }
    }
    for (int index = 1; index < count; index++) {
        if (loops[index].count > loops[0].count) {
            loop first = loops[0];
            loops[0] = loops[index];
            loops[index] = first;
        }
    }
    return count;
}

/* A group stride of 0 does not mean that run-time weights are shared. */
static int64_t most_groups(const nest *work, const loop *groups) {
    bool shares_weights = work->has[AK_JOB_WEIGHTS] && groups->steps[AK_JOB_WEIGHTS] == 0;
    return shares_weights ? 1 : work->schedule->chip->max_extent;
}

static void add_jobs(const nest *work, ak_job job, const loop *loops, int count) {
    const loop *outer = &loops[count - 1];
    int64_t piece = count == 1 ? most_groups(work, outer) : 1;
    for (int64_t done = 0; done < outer->count && work->schedule->status == ANEKIT_OK;
         done += piece) {
        if (count == 1) {
            job.in[AK_GROUP] = ak_min(piece, outer->count - done);
            job.out[AK_GROUP] = job.in[AK_GROUP];
            ak_schedule_add_job(work->schedule, &job);
        } else {
            add_jobs(work, job, loops, count - 1);
        }
        for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
            job.views[operand].first_row += piece * outer->steps[operand];
        }
    }
}

static bool can_cut(const ak_job *job, int axis) {
    if (job->type == AK_HWX_TASK_REDUCE) {
        return axis == AK_CHANNEL;
    }
    if (job->type != AK_HWX_TASK_NE || job->mode == AK_HWX_MODE_PASS) {
        return true;
    }
    int side = axis - AK_ROW;
    return side >= 0 && job->taps[side] == 1 && job->strides[side] == 1 && job->pads[side] == 0;
}

static void add_pieces(const nest *work);

static void cut(const nest *work, int axis, int64_t limit) {
    int64_t extent = longest(work, axis);
    for (int64_t begin = 0; begin < extent && work->schedule->status == ANEKIT_OK; begin += limit) {
        nest piece = *work;
        for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
            if (work->has[operand] && work->tensors[operand].type.dims[axis] > 1) {
                piece.tensors[operand] =
                    ak_strided_slice(work->schedule, work->tensors[operand], axis, begin, 1,
                                     ak_min(limit, extent - begin));
            }
        }
        add_pieces(&piece);
    }
}

static void add_pieces(const nest *work) {
    const ak_chip *chip = work->schedule->chip;
    for (int axis = AK_CHANNEL; axis < AK_JOB_AXES; axis++) {
        int64_t extent = longest(work, work->axes[axis]);
        int64_t limit = axis == AK_CHANNEL ? chip->max_channels : chip->max_extent;
        if (extent > chip->max_extent && can_cut(&work->job, axis)) {
            cut(work, work->axes[axis], chip->max_extent);
            return;
        }
        if (extent > limit) {
            ak_schedule_refuse(work->schedule,
                               "it works along an axis of %lld elements, and %s takes %lld",
                               (long long)extent, chip->label, (long long)limit);
            return;
        }
    }
    loop loops[ANEKIT_MAX_RANK] = {{1}};
    int count = collect_loops(work, loops);
    ak_job job = describe(work);
    for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
        job.views[operand].steps[AK_GROUP] = loops[0].steps[operand];
    }
    add_jobs(work, job, loops, count > 0 ? count : 1);
}

void ak_schedule_over(ak_schedule *schedule, ak_job job, ak_roles roles,
                      const ak_strided *const operands[AK_JOB_OPERANDS]) {
    if (schedule->status != ANEKIT_OK) {
        return;
    }
    const ak_strided *result = operands[AK_HWX_DST];
    job.transposes = result->column != ak_column_for(&result->type, roles.width);
    nest work = {schedule, job, {AK_NO_AXIS, roles.channel, roles.height, roles.width}};
    for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
        work.has[operand] = operands[operand] != NULL;
        if (work.has[operand]) {
            work.tensors[operand] = *operands[operand];
        }
    }
    add_pieces(&work);
}
