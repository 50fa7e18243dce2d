/* A chain is a run of jobs in which each pixel depends on that pixel alone. Cut along the height or
 * the width, it takes a strip through all its jobs before it starts the next. The tensors inside it
 * are then only a strip long. */
#include <string.h>

#include "base/memory.h"
#include "hwx/compile/passes.h"

typedef struct chain {
    size_t first;
    size_t end;
    int axis;
    int64_t length; /* of a strip */
} chain;

static bool is_pixelwise(const ak_job *job) {
    bool is_plain = job->type != AK_HWX_TASK_REDUCE && !job->transposes;
    for (int side = 0; side < 2; side++) {
        is_plain = is_plain && job->taps[side] == 1 && job->strides[side] == 1 &&
                   job->in[AK_ROW + side] == job->out[AK_ROW + side];
    }
    for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
        is_plain = is_plain && job->views[operand].interleave <= 1;
    }
    return is_plain && job->views[AK_JOB_WEIGHTS].store == NULL;
}

/* Whether the view is all of its store, in the store's own order. */
static bool is_whole(const ak_job *job, int operand) {
    const ak_view *view = &job->views[operand];
    const ak_store *store = view->store;
    ak_extents extents = ak_job_extents(job, operand);
    const int64_t steps[] = {store->channels * store->height, store->height, 1};
    const int64_t sizes[] = {store->rows / steps[0], store->channels, store->height};
    bool matches = extents.of[AK_COLUMN] == store->width && view->broadcast == 0;
    for (int axis = 0; axis < AK_COLUMN; axis++) {
        matches = matches && extents.of[axis] == sizes[axis] &&
                  (sizes[axis] == 1 || view->steps[axis] == steps[axis]);
    }
    return matches;
}

/* A job may join if it reads what the chain has written pixel for pixel. */
static bool continues(const ak_schedule *schedule, size_t first, size_t index) {
    const ak_job *job = &schedule->jobs[index];
    const ak_job *leader = &schedule->jobs[first];
    const ak_store *result = job->views[AK_HWX_DST].store;
    if (!is_pixelwise(job) || job->out[AK_ROW] != leader->out[AK_ROW] ||
        job->out[AK_COLUMN] != leader->out[AK_COLUMN] || result->first_job != index ||
        !is_whole(job, AK_HWX_DST)) {
        return false;
    }
    bool is_linked = index == first;
    for (int operand = 0; operand < AK_HWX_DST; operand++) {
        const ak_store *store = job->views[operand].store;
        if (store != NULL && store->home == AK_HOME_SCRATCH && store->first_job >= first) {
            if (!is_whole(job, operand)) {
                return false;
            }
            is_linked = true;
        }
    }
    return is_linked;
}

static bool is_inside(const ak_store *store, const chain *run) {
    return store != NULL && store->home == AK_HOME_SCRATCH && store->first_job >= run->first &&
           store->last_job < run->end;
}

static int64_t bytes_on_chip(const ak_store *store) {
    return store->rows * ak_round_up(store->width * ak_store_element_size(store), AK_L2_WORD);
}

/* The most bytes that the tensors inside the chain take at once. */
static int64_t peak_bytes(const ak_schedule *schedule, const chain *run) {
    int64_t live = 0;
    int64_t peak = 0;
    for (size_t index = run->first; index < run->end; index++) {
        const ak_view *views = schedule->jobs[index].views;
        if (is_inside(views[AK_HWX_DST].store, run)) {
            live += bytes_on_chip(views[AK_HWX_DST].store);
        }
        peak = ak_max(peak, live);
        for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
            const ak_store *store = views[operand].store;
            bool is_repeat = operand == AK_HWX_SRC2 && store == views[AK_HWX_SRC1].store;
            if (is_inside(store, run) && store->last_job == index && !is_repeat) {
                live -= bytes_on_chip(store);
            }
        }
    }
    return peak;
}

static chain find_chain(const ak_schedule *schedule, size_t first) {
    chain run = {first, first, AK_ROW, 0};
    while (run.end < schedule->job_count && continues(schedule, first, run.end)) {
        run.end++;
    }
    if (run.end == first) {
        run.end++;
        return run;
    }
    const int64_t *extents = schedule->jobs[first].out;
    int64_t peak = peak_bytes(schedule, &run);
    ak_strips strips = ak_choose_strips(schedule->chip, peak, extents[AK_ROW], extents[AK_COLUMN]);
    run.axis = strips.is_by_columns ? AK_COLUMN : AK_ROW;
    run.length = strips.length == extents[run.axis] ? 0 : strips.length;
    return run;
}

static ak_store *strip_of(ak_schedule *schedule, const ak_store *whole, const ak_job *job) {
    return ak_schedule_add_store(schedule,
                                 (ak_store){.dtype = whole->dtype,
                                            .rows = whole->rows / whole->height * job->out[AK_ROW],
                                            .width = job->out[AK_COLUMN],
                                            .channels = whole->channels,
                                            .height = job->out[AK_ROW]});
}

static void add_strip_job(ak_schedule *schedule, const chain *run, ak_job job, int64_t begin) {
    job.out[run->axis] = ak_min(run->length, job.out[run->axis] - begin);
    job.in[run->axis] = job.out[run->axis];
    job.is_strip = true;
    unsigned along = run->axis == AK_ROW ? AK_HWX_ALONG_HEIGHT : AK_HWX_ALONG_WIDTH;
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        ak_view *view = &job.views[operand];
        bool is_per_channel = operand == AK_HWX_SRC2 && job.type == AK_HWX_TASK_GAIN_OFFSET;
        if (is_inside(view->store, run)) {
            if (operand == AK_HWX_DST) {
                view->store->strip = strip_of(schedule, view->store, &job);
            }
            ak_store *strip = view->store->strip;
            *view = (ak_view){strip, .steps = {strip->channels * strip->height, strip->height, 1}};
        } else if ((view->broadcast & along) == 0 && !is_per_channel) {
            view->first_row += run->axis == AK_ROW ? begin * view->steps[AK_ROW] : 0;
            view->first_column += run->axis == AK_COLUMN ? begin : 0;
        }
    }
    ak_schedule_add_job(schedule, &job);
}

anekit_status ak_hwx_cut_strips(ak_schedule *schedule) {
    ak_schedule_survey(schedule);
    const ak_schedule whole = *schedule;
    schedule->jobs = NULL;
    schedule->job_count = 0;
    schedule->job_capacity = 0;
    for (size_t first = 0; first < whole.job_count;) {
        chain run = find_chain(&whole, first);
        for (size_t index = first; run.length == 0 && index < run.end; index++) {
            ak_schedule_add_job(schedule, &whole.jobs[index]);
        }
        for (int64_t begin = 0; run.length > 0 && begin < whole.jobs[first].out[run.axis] &&
                                schedule->status == ANEKIT_OK;
             begin += run.length) {
            for (size_t index = first; index < run.end; index++) {
                add_strip_job(schedule, &run, whole.jobs[index], begin);
            }
        }
        first = run.end;
    }
    ak_free(whole.jobs);
    return schedule->status;
}
