/* Walks the jobs in order, and gives each result a place in L2 if there is one. Places are handed
 * out in a ring, so that a job seldom writes where the one before it still reads. */
#include "base/memory.h"
#include "hwx/compile/passes.h"
#include "hwx/compile/steer.h"
#include "passes/memory_plan.h"

/* More than this go to scratch memory, which keeps the search for a place short. */
#define MOST_RESIDENTS 64
#define LIVE_BLOCK_SHIFT 16

enum {
    OVER_CONV_SOURCE = 1,
    OVER_CONV_RESULT = 2,
    OVER_PLANAR_SOURCE = 1,
    OVER_PLANAR_RESULT = 4
};

typedef struct placer {
    ak_schedule *schedule;
    int64_t limit;                       /* residents end at or before it */
    ak_store *residents[MOST_RESIDENTS]; /* by rising address */
    int resident_count;
    int64_t cursor;
    const ak_job *last_conv; /* on each engine */
    const ak_job *last_planar;
} placer;

/* The free bytes before resident `index`, or after the last. */
static ak_area gap_before(const placer *state, int index, int64_t limit) {
    const ak_area *before = index > 0 ? &state->residents[index - 1]->area : NULL;
    int64_t base = before != NULL ? before->base + before->size : 0;
    int64_t end = index < state->resident_count ? state->residents[index]->area.base : limit;
    return (ak_area){.base = base, .size = end - base};
}

static void release_dead(placer *state, size_t index) {
    int kept = 0;
    for (int resident = 0; resident < state->resident_count; resident++) {
        if (state->residents[resident]->last_job >= index) {
            state->residents[kept++] = state->residents[resident];
        }
    }
    state->resident_count = kept;
    state->cursor = kept == 0 ? 0 : state->cursor;
}

static bool take_place(placer *state, ak_store *store, int64_t from) {
    for (int index = 0; index <= state->resident_count; index++) {
        ak_area gap = gap_before(state, index, state->limit);
        int64_t base = ak_max(gap.base, from);
        if (base + store->area.size > gap.base + gap.size) {
            continue;
        }
        for (int later = state->resident_count++; later > index; later--) {
            state->residents[later] = state->residents[later - 1];
        }
        state->residents[index] = store;
        store->home = AK_HOME_CHIP;
        store->area.base = base;
        state->cursor = base + store->area.size;
        return true;
    }
    return false;
}

static void place_result(placer *state, size_t index) {
    const ak_job *jobs = state->schedule->jobs;
    ak_store *store = jobs[index].views[AK_HWX_DST].store;
    if (store->home != AK_HOME_SCRATCH || store->first_job != index || store->stays_off_chip ||
        state->resident_count == MOST_RESIDENTS) {
        return;
    }
    store->area = ak_steer_resident_area(store, &jobs[index], &jobs[store->first_reader]);
    /* Tensors too large for three to fit take the two ends in turn, which leaves no slivers. */
    bool is_large = store->area.size > state->limit / 3;
    if (is_large && state->resident_count > 0 && take_place(state, store, 0)) {
        return;
    }
    if (!take_place(state, store, state->cursor)) {
        take_place(state, store, 0);
    }
}

/* Staging follows the newest resident if it fits there, and else takes the largest gap. */
static bool stage(const placer *state, ak_job *job, int64_t skipped) {
    int64_t l2_bytes = state->schedule->chip->operand_bytes;
    ak_area largest = {0};
    for (int index = 0; index <= state->resident_count; index++) {
        ak_area gap = gap_before(state, index, l2_bytes);
        if (state->cursor >= gap.base &&
            ak_steer_stage(job, state->cursor + skipped) <= gap.base + gap.size) {
            return true;
        }
        largest = gap.size > largest.size ? gap : largest;
    }
    while (ak_steer_stage(job, largest.base) > largest.base + largest.size) {
        if (!ak_steer_shrink(job)) {
            return false;
        }
    }
    return true;
}

static bool overlaps(const ak_area *area, const ak_job *other, int operand) {
    if (other == NULL || other->views[operand].store == NULL) {
        return false;
    }
    const ak_area *theirs = &other->steering.areas[operand];
    return area->base < theirs->base + theirs->size && theirs->base < area->base + area->size;
}

static bool overlaps_sources(const ak_area *area, const ak_job *other) {
    return overlaps(area, other, AK_HWX_SRC1) || overlaps(area, other, AK_HWX_SRC2);
}

static void mark_source(const placer *state, ak_job *job, int operand) {
    ak_steering *steering = &job->steering;
    const ak_area *area = &steering->areas[operand];
    const ak_view *view = &job->views[operand];
    bool is_conv = job->type == AK_HWX_TASK_NE;
    bool is_staged = ak_view_uses_dma(view);
    bool crosses = !is_staged &&
                   (state->schedule->jobs[view->store->writer].type == AK_HWX_TASK_NE) != is_conv;
    if (overlaps(area, state->last_conv, AK_HWX_DST) || (crosses && !is_conv)) {
        steering->conv_hazards[operand] |= OVER_CONV_RESULT;
    }
    if (overlaps(area, state->last_planar, AK_HWX_DST) || (crosses && is_conv)) {
        steering->planar_hazards[operand] |= OVER_PLANAR_RESULT;
    }
    if (is_staged && is_conv && overlaps_sources(area, state->last_planar)) {
        steering->planar_hazards[operand] |= OVER_PLANAR_SOURCE;
    }
    if (is_staged && !is_conv && overlaps_sources(area, state->last_conv)) {
        steering->conv_hazards[operand] |= OVER_CONV_SOURCE;
    }
}

/* The two engines run side by side. A job names what its areas share with the last job of each. */
static void mark_hazards(const placer *state, ak_job *job) {
    ak_steering *steering = &job->steering;
    if (job == state->schedule->jobs) {
        /* Nothing is known of what ran before the program. */
        for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
            steering->conv_hazards[operand] = OVER_CONV_SOURCE | OVER_CONV_RESULT;
            steering->planar_hazards[operand] = OVER_PLANAR_SOURCE | OVER_PLANAR_RESULT;
        }
        return;
    }
    for (int operand = steering->follows_closely; operand < AK_HWX_DST; operand++) {
        if (job->views[operand].store != NULL) {
            mark_source(state, job, operand);
        }
    }
    bool is_conv = job->type == AK_HWX_TASK_NE;
    const ak_job *other = is_conv ? state->last_planar : state->last_conv;
    unsigned *hazards = is_conv ? steering->planar_hazards : steering->conv_hazards;
    const ak_area *area = &steering->areas[AK_HWX_DST];
    if (overlaps(area, other, AK_HWX_DST)) {
        hazards[AK_HWX_DST] |= is_conv ? OVER_PLANAR_RESULT : OVER_CONV_RESULT;
    }
    if ((hazards[AK_HWX_SRC1] | hazards[AK_HWX_SRC2]) == 0 && overlaps_sources(area, other)) {
        hazards[AK_HWX_DST] |= is_conv ? OVER_PLANAR_SOURCE : OVER_CONV_SOURCE;
    }
}

/* As Apple does, this counts the block in which an area's end address falls. */
static uint32_t live_blocks(const placer *state) {
    uint64_t mask = 0;
    for (int index = 0; index < state->resident_count; index++) {
        const ak_area *area = &state->residents[index]->area;
        int64_t last = (area->base + area->size) >> LIVE_BLOCK_SHIFT;
        mask |= (UINT64_C(2) << last) - (UINT64_C(1) << (area->base >> LIVE_BLOCK_SHIFT));
    }
    return (uint32_t)mask;
}

static bool place_job(placer *state, size_t index) {
    ak_schedule *schedule = state->schedule;
    ak_job *job = &schedule->jobs[index];
    const ak_job *next = index + 1 < schedule->job_count ? job + 1 : NULL;
    release_dead(state, index);
    place_result(state, index);
    ak_steer_choose(schedule->chip, index > 0 ? job - 1 : NULL, job, next);

    /* A job that runs at the same time as this one needs room of its own. */
    bool feeds = ak_view_is_on_chip(&job->views[AK_HWX_DST]) && ak_steer_feeds_patches(job, next);
    if (!stage(state, job, feeds ? ak_steer_patch_gather_bytes(job) : 0)) {
        return false;
    }
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        if (ak_view_is_on_chip(&job->views[operand])) {
            job->steering.areas[operand] = job->views[operand].store->area;
        }
    }
    mark_hazards(state, job);
    job->steering.live_l2 = next != NULL ? live_blocks(state) : 0;
    job->steering.time = ak_steer_time(job);
    job->views[AK_HWX_DST].store->writer = index;
    *(job->type == AK_HWX_TASK_NE ? &state->last_conv : &state->last_planar) = job;
    return true;
}

/* Null, or the job whose sources could not be staged. */
static const ak_job *place_jobs(ak_schedule *schedule, int64_t limit) {
    for (ak_store *store = schedule->stores; store != NULL; store = store->next) {
        store->home = store->home == AK_HOME_CHIP ? AK_HOME_SCRATCH : store->home;
    }
    placer state = {schedule, limit};
    for (size_t index = 0; index < schedule->job_count; index++) {
        if (!place_job(&state, index)) {
            return &schedule->jobs[index];
        }
    }
    return NULL;
}

static bool is_in_scratch(const ak_store *store) {
    return store->is_used && store->home == AK_HOME_SCRATCH;
}

static anekit_status place_scratch(ak_schedule *schedule) {
    size_t count = 0;
    for (const ak_store *store = schedule->stores; store != NULL; store = store->next) {
        count += is_in_scratch(store);
    }
    ak_lifetime *lifetimes = ak_schedule_alloc(schedule, (int64_t)count, sizeof *lifetimes);
    AK_TRY(schedule->status);
    size_t index = count;
    for (const ak_store *store = schedule->stores; store != NULL; store = store->next) {
        if (is_in_scratch(store)) {
            lifetimes[--index] = (ak_lifetime){store->rows * ak_store_pitch(store),
                                               store->first_job, store->last_job};
        }
    }
    AK_TRY(ak_plan_memory(lifetimes, count, &schedule->scratch_bytes));
    for (ak_store *store = schedule->stores; store != NULL; store = store->next) {
        if (is_in_scratch(store)) {
            store->slot = AK_HWX_SCRATCH_SLOT;
            store->offset = lifetimes[--count].offset;
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_place_jobs(ak_schedule *schedule) {
    ak_schedule_survey(schedule);
    int64_t most = ak_resident_bytes(schedule->chip);
    const int64_t limits[] = {most, most / 2, 0};
    const ak_job *stuck = NULL;
    for (size_t attempt = 0; attempt < AK_COUNT_OF(limits); attempt++) {
        stuck = place_jobs(schedule, limits[attempt]);
        if (stuck == NULL) {
            return place_scratch(schedule);
        }
    }
    anekit_status status = ak_fail(
        ANEKIT_UNSUPPORTED, "even its smallest tile, of %lld channels, does not fit on the chip",
        (long long)stuck->in[AK_CHANNEL]);
    return stuck->node != NULL ? ak_with_node(status, stuck->node) : status;
}
