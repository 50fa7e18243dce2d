/* Orders the units into stages that alternate between the CPU and the ANE.
 *
 * Each unit goes in the earliest stage that it can, so the number of ANE stages is the largest
 * number of times that any one path returns to the ANE, which no order can improve on. */
#include "base/checked.h"
#include "target/partition/plan.h"

typedef struct marks {
    size_t bound_until; /* the last unit that must be in the same segment as this one */
    bool is_bound;      /* it makes or reads a value that cannot leave a segment */
    bool follows_bound;
    bool is_in_bundle;
    size_t latest_stage;
} marks;

static void find_bonds(const ak_partition_plan *plan, marks *all) {
    for (size_t i = 0; i < plan->unit_count; i++) {
        all[i].bound_until = i;
        AK_EACH_NEED (need, plan, &plan->units[i]) {
            if (need->value != NULL && need->unit != AK_NONE &&
                !ak_type_is_portable(&need->value->array.type)) {
                all[need->unit].bound_until = i;
                all[need->unit].is_bound = true;
                all[i].is_bound = true;
            }
        }
    }
}

/* The end of the shortest run of units from `first` that no bond leads out of. */
static size_t span_end(const marks *all, size_t first) {
    size_t last = all[first].bound_until;
    for (size_t i = first; i <= last; i++) {
        last = all[i].bound_until > last ? all[i].bound_until : last;
    }
    return last + 1;
}

static bool is_within(const ak_need *need, size_t first) {
    return need->unit != AK_NONE && need->unit >= first;
}

/* Lists and values of unknown shape keep their units in one CPU segment: a bundle, which also takes
 * in whatever lies on a path from one of those units to another. */
static void find_bundle(ak_partition_plan *plan, marks *all, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        all[i].follows_bound = all[i].is_bound;
        all[i].is_in_bundle = all[i].is_bound;
        AK_EACH_NEED (need, plan, &plan->units[i]) {
            all[i].follows_bound |= is_within(need, first) && all[need->unit].follows_bound;
        }
    }
    for (size_t i = end; i-- > first;) {
        if (!all[i].is_in_bundle) {
            continue;
        }
        plan->units[i].placement = AK_PLACE_CPU;
        AK_EACH_NEED (need, plan, &plan->units[i]) {
            if (is_within(need, first) && all[need->unit].follows_bound) {
                all[need->unit].is_in_bundle = true;
            }
        }
    }
}

static size_t earliest_stage(const ak_partition_plan *plan, const ak_unit *unit, size_t stage) {
    AK_EACH_NEED (need, plan, unit) {
        if (need->unit != AK_NONE && plan->units[need->unit].stage > stage) {
            stage = plan->units[need->unit].stage;
        }
    }
    return stage + (stage % 2 != (unit->placement == AK_PLACE_ANE));
}

/* First what is independent of the bundle, then the bundle as one, then what waits for it. */
static void stage_span(ak_partition_plan *plan, const marks *all, size_t first, size_t end) {
    ak_unit *units = plan->units;
    for (size_t i = first; i < end; i++) {
        units[i].stage = all[i].follows_bound ? 0 : earliest_stage(plan, &units[i], 0);
    }
    size_t bundle_stage = 0;
    for (size_t i = first; i < end; i++) {
        if (all[i].is_in_bundle) {
            bundle_stage = earliest_stage(plan, &units[i], bundle_stage);
        }
    }
    for (size_t i = first; i < end; i++) {
        if (all[i].follows_bound) {
            units[i].stage =
                all[i].is_in_bundle ? bundle_stage : earliest_stage(plan, &units[i], 0);
        }
    }
}

static bool grows_data(const ak_partition_plan *plan, const ak_unit *unit) {
    double bytes = (double)ak_type_bytes(&unit->node->results[0]->array.type);
    AK_EACH_NEED (need, plan, unit) {
        bytes -= need->value != NULL ? (double)ak_type_bytes(&need->value->array.type) : 0;
    }
    return bytes >= 0;
}

/* An ANE op whose result is needed only later, and is no smaller than its operands, waits too. So
 * the transpose of a late layer's weight does not become a port of the first segment. */
static void delay_preparations(ak_partition_plan *plan, marks *all) {
    for (size_t i = 0; i < plan->unit_count; i++) {
        all[i].latest_stage = AK_NONE;
    }
    for (size_t i = plan->unit_count; i-- > 0;) {
        ak_unit *unit = &plan->units[i];
        if (unit->placement == AK_PLACE_ANE && all[i].latest_stage != AK_NONE &&
            all[i].latest_stage % 2 == 1 && grows_data(plan, unit)) {
            unit->stage = all[i].latest_stage;
        }
        AK_EACH_NEED (need, plan, unit) {
            if (need->unit != AK_NONE && unit->stage < all[need->unit].latest_stage) {
                all[need->unit].latest_stage = unit->stage;
            }
        }
    }
}

static void assign_stages(ak_partition_plan *plan, marks *all) {
    for (size_t first = 0; first < plan->unit_count;) {
        size_t end = span_end(all, first);
        find_bundle(plan, all, first, end);
        stage_span(plan, all, first, end);
        first = end;
    }
    delay_preparations(plan, all);
}

anekit_status ak_partition_stages(ak_partition_plan *plan) {
    marks *all = ak_arena_alloc(&plan->arena, plan->unit_count, sizeof *all);
    if (all == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    find_bonds(plan, all);
    assign_stages(plan, all);
    if (plan->options->skip_tiny) {
        AK_TRY(ak_partition_drop_islands(plan));
        assign_stages(plan, all);
    }
    return ANEKIT_OK;
}
