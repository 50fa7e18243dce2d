#include "hwx/compile/schedule.h"

#include <string.h>

#include "base/memory.h"

/* A task's number has 16 bits, and its weights are tagged with that number plus one. */
#define MOST_JOBS 65535

void ak_schedule_free(ak_schedule *schedule) {
    ak_free(schedule->jobs);
    ak_arena_free(&schedule->arena);
}

bool ak_schedule_check(ak_schedule *schedule, anekit_status status) {
    if (schedule->status == ANEKIT_OK) {
        schedule->status = status;
    }
    return schedule->status == ANEKIT_OK;
}

void *ak_schedule_alloc(ak_schedule *schedule, int64_t count, size_t size) {
    static const int64_t worth_checking = 1 << 24;
    if (schedule->status == ANEKIT_OK && count > worth_checking) {
        ak_schedule_check(schedule, ak_check_memory(count * (int64_t)size, "a constant"));
    }
    if (schedule->status != ANEKIT_OK) {
        return NULL;
    }
    void *memory = ak_arena_alloc(&schedule->arena, (size_t)count, size);
    ak_schedule_check(schedule, memory == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK);
    return memory;
}

ak_store *ak_schedule_add_store(ak_schedule *schedule, ak_store store) {
    ak_store *added = ak_schedule_alloc(schedule, 1, sizeof *added);
    if (added == NULL) {
        schedule->spare = store;
        return &schedule->spare;
    }
    *added = store;
    added->next = schedule->stores;
    schedule->stores = added;
    return added;
}

void ak_schedule_add_job(ak_schedule *schedule, const ak_job *job) {
    if (schedule->job_count == MOST_JOBS) {
        ak_schedule_refuse(schedule, "a program holds at most %d tasks; split the model",
                           MOST_JOBS);
    }
    if (schedule->status != ANEKIT_OK ||
        !ak_schedule_check(schedule, ak_reserve(&schedule->jobs, &schedule->job_capacity,
                                                schedule->job_count + 1, sizeof *job))) {
        return;
    }
    ak_job *added = &schedule->jobs[schedule->job_count++];
    *added = *job;
    added->node = job->node != NULL ? job->node : schedule->node;
}

ak_kernel *ak_schedule_table(ak_schedule *schedule, const uint16_t *words, size_t count) {
    /* Only recent tables are compared, so that many different ones cost linear time. */
    static const int most_compared = 32;
    uint16_t padded[AK_HWX_TABLE_BYTES / sizeof *words] = {0};
    memcpy(padded, words, count * sizeof *words);
    ak_kernel *table = schedule->tables;
    for (int seen = 0; table != NULL && seen < most_compared; seen++, table = table->next) {
        if (memcmp(table->table, padded, sizeof padded) == 0) {
            return table;
        }
    }
    uint16_t *copy = ak_schedule_alloc(schedule, 1, sizeof padded);
    table = ak_schedule_alloc(schedule, 1, sizeof *table);
    if (copy == NULL || table == NULL) {
        return NULL;
    }
    table->table = memcpy(copy, padded, sizeof padded);
    table->next = schedule->tables;
    schedule->tables = table;
    return table;
}

ak_job ak_job_of(ak_hwx_task_type type) {
    return (ak_job){.type = type,
                    .scale = 1,
                    .final_scale = 1,
                    .mode = AK_HWX_MODE_PASS,
                    .taps = {1, 1},
                    .strides = {1, 1}};
}

ak_extents ak_job_extents(const ak_job *job, int operand) {
    ak_extents extents;
    int64_t *of = extents.of;
    memcpy(of, operand == AK_HWX_DST ? job->out : job->in, sizeof extents.of);
    unsigned broadcast = job->views[operand].broadcast;
    bool is_reduced = operand == AK_HWX_DST && job->type == AK_HWX_TASK_REDUCE;
    of[AK_CHANNEL] = (broadcast & AK_HWX_ALONG_CHANNELS) != 0 ? 1 : of[AK_CHANNEL];
    of[AK_ROW] = (broadcast & AK_HWX_ALONG_HEIGHT) != 0 || is_reduced ? 1 : of[AK_ROW];
    of[AK_COLUMN] = (broadcast & AK_HWX_ALONG_WIDTH) != 0 || is_reduced ? 1 : of[AK_COLUMN];
    if (operand == AK_HWX_SRC2 && job->type == AK_HWX_TASK_GAIN_OFFSET) {
        return (ak_extents){{1, 1, 2, of[AK_CHANNEL]}};
    }
    if (operand == AK_HWX_DST && job->transposes) {
        return (ak_extents){{of[AK_GROUP], of[AK_COLUMN], of[AK_ROW], of[AK_CHANNEL]}};
    }
    return extents;
}

int64_t ak_store_l2_bytes(const ak_store *store, int64_t rows) {
    if (store->is_packed) {
        return rows * store->area.channel;
    }
    int64_t planes = rows / store->height;
    return rows % store->height * store->area.row + planes % store->channels * store->area.channel +
           planes / store->channels * store->area.group;
}

/* On chip a row of the image holds all its channels, so a step that carries from one channel into
 * the next has no stride. */
static bool keeps_axes_apart(const ak_view *view, ak_extents extents) {
    const ak_store *store = view->store;
    int64_t last_row = view->first_row % store->height;
    int64_t last_channel = view->first_row / store->height % store->channels;
    for (int axis = 0; axis < AK_COLUMN; axis++) {
        int64_t step = view->steps[axis];
        last_row += (extents.of[axis] - 1) * (step % store->height);
        last_channel += (extents.of[axis] - 1) * (step / store->height % store->channels);
    }
    return last_row < store->height && last_channel < store->channels;
}

static void note_use(const ak_job *job, size_t index, int operand) {
    const ak_view *view = &job->views[operand];
    ak_store *store = view->store;
    if (!store->is_used) {
        store->is_used = true;
        store->first_job = index;
        store->first_reader = index;
    }
    if (operand != AK_HWX_DST && store->first_reader == store->first_job) {
        store->first_reader = index;
    }
    store->last_job = index;
    if (operand == AK_JOB_WEIGHTS || view->interleave > 1) {
        store->stays_off_chip = true;
    } else if (!keeps_axes_apart(view, ak_job_extents(job, operand))) {
        store->is_packed = true;
    }
}

void ak_schedule_survey(ak_schedule *schedule) {
    for (ak_store *store = schedule->stores; store != NULL; store = store->next) {
        store->is_used = false;
    }
    for (size_t index = 0; index < schedule->job_count; index++) {
        for (int operand = 0; operand < AK_JOB_OPERANDS; operand++) {
            if (schedule->jobs[index].views[operand].store != NULL) {
                note_use(&schedule->jobs[index], index, operand);
            }
        }
    }
}
