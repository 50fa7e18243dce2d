#include "passes/memory_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"

/* Older holes are forgotten beyond this many, which keeps planning linear. */
#define MAX_HOLES 256

typedef struct event {
    size_t time; /* within a step, births come before deaths */
    ak_lifetime *lifetime;
} event;

typedef struct hole {
    int64_t start;
    int64_t end;
} hole;

typedef struct heap {
    hole holes[MAX_HOLES];
    size_t hole_count;
    int64_t size;
} heap;

static int by_time(const void *left, const void *right) {
    const event *a = left;
    const event *b = right;
    if (a->time != b->time) {
        return a->time < b->time ? -1 : 1;
    }
    return (a->lifetime > b->lifetime) - (a->lifetime < b->lifetime);
}

static void remove_hole(heap *memory, size_t index) {
    memory->hole_count--;
    memmove(&memory->holes[index], &memory->holes[index + 1],
            (memory->hole_count - index) * sizeof(hole));
}

/* The smallest hole that fits; else the heap grows, from the hole at its end if there is one. */
static int64_t take(heap *memory, int64_t size) {
    hole *best = NULL;
    hole *at_end = NULL;
    for (size_t i = 0; i < memory->hole_count; i++) {
        hole *candidate = &memory->holes[i];
        int64_t room = candidate->end - candidate->start;
        if (room >= size && (best == NULL || room <= best->end - best->start)) {
            best = candidate;
        }
        if (candidate->end == memory->size) {
            at_end = candidate;
        }
    }
    best = best != NULL ? best : at_end;
    int64_t offset = best != NULL ? best->start : memory->size;
    if (best != NULL) {
        best->start += size;
        if (best->start >= best->end) {
            remove_hole(memory, (size_t)(best - memory->holes));
        }
    }
    memory->size = ak_max(memory->size, offset + size);
    return offset;
}

static void give_back(heap *memory, hole freed) {
    for (size_t i = memory->hole_count; i-- > 0;) {
        hole other = memory->holes[i];
        if (other.end == freed.start || other.start == freed.end) {
            freed = (hole){ak_min(freed.start, other.start), ak_max(freed.end, other.end)};
            remove_hole(memory, i);
        }
    }
    if (memory->hole_count == MAX_HOLES) {
        remove_hole(memory, 0);
    }
    memory->holes[memory->hole_count++] = freed;
}

anekit_status ak_plan_memory(ak_lifetime *lifetimes, size_t count, int64_t *out_size) {
    event *events = ak_alloc(count, 2 * sizeof *events);
    if (events == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        ak_lifetime *lifetime = &lifetimes[i];
        size_t last = lifetime->last > lifetime->first ? lifetime->last : lifetime->first;
        events[2 * i] = (event){2 * lifetime->first, lifetime};
        events[2 * i + 1] = (event){2 * last + 1, lifetime};
    }
    qsort(events, 2 * count, sizeof *events, by_time);
    heap memory = {0};
    /* Stopping at an absurd size keeps the sums from overflowing; the check below refuses it. */
    for (size_t i = 0; i < 2 * count && memory.size < INT64_MAX / 4; i++) {
        ak_lifetime *lifetime = events[i].lifetime;
        int64_t size = ak_round_up(ak_clamp(lifetime->size, 1, INT64_MAX / 4), AK_ALIGNMENT);
        if (events[i].time % 2 == 0) {
            lifetime->offset = take(&memory, size);
        } else {
            give_back(&memory, (hole){lifetime->offset, lifetime->offset + size});
        }
    }
    ak_free(events);
    *out_size = memory.size;
    return ak_check_memory(memory.size, "the program");
}
