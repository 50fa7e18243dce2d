/* Leaves on the CPU each connected group of ANE ops that the cost model expects to end sooner
 * there. */
#include "target/cost/timing.h"
#include "target/partition/plan.h"

typedef struct member {
    size_t parent; /* towards the unit that stands for the island */
    size_t first;  /* for that unit: where the island's nodes start in the list */
    size_t count;
    bool is_dropped;
} member;

static size_t island_of(member *all, size_t unit) {
    while (all[unit].parent != unit) {
        all[unit].parent = all[all[unit].parent].parent;
        unit = all[unit].parent;
    }
    return unit;
}

static void find_islands(const ak_partition_plan *plan, member *all) {
    for (size_t i = 0; i < plan->unit_count; i++) {
        const ak_unit *unit = &plan->units[i];
        all[i].parent = i;
        AK_EACH_NEED (need, plan, unit) {
            if (need->unit != AK_NONE && plan->units[need->unit].stage == unit->stage) {
                size_t other = island_of(all, need->unit);
                all[island_of(all, i)].parent = other;
            }
        }
    }
}

/* Lists the ANE's nodes island by island. */
static void list_nodes(const ak_partition_plan *plan, member *all, const ak_node **nodes) {
    for (size_t i = 0; i < plan->unit_count; i++) {
        all[island_of(all, i)].count += plan->units[i].placement == AK_PLACE_ANE;
    }
    size_t listed = 0;
    for (size_t i = 0; i < plan->unit_count; i++) {
        all[i].first = listed;
        listed += all[i].count;
        all[i].count = 0;
    }
    for (size_t i = 0; i < plan->unit_count; i++) {
        member *island = &all[island_of(all, i)];
        if (plan->units[i].placement == AK_PLACE_ANE) {
            nodes[island->first + island->count++] = plan->units[i].node;
        }
    }
}

static ak_rates rates_of(const ak_partition_options *options) {
    if (options->rates != NULL) {
        return *options->rates;
    }
    return ak_rates_for(NULL, (ak_platform){{options->chip, AK_FORM_BASE}, AK_API_INMEM});
}

anekit_status ak_partition_drop_islands(ak_partition_plan *plan) {
    member *all = ak_arena_alloc(&plan->arena, plan->unit_count, sizeof *all);
    const ak_node **nodes =
        (const ak_node **)ak_arena_alloc(&plan->arena, plan->unit_count, sizeof *nodes);
    if (all == NULL || nodes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    find_islands(plan, all);
    list_nodes(plan, all, nodes);
    ak_rates rates = rates_of(plan->options);
    ak_surveyor surveyor = {.chip = plan->options->chip, .arena = &plan->arena};
    AK_TRY(ak_surveyor_start(&surveyor, plan->graph));
    for (member *island = all; island < all + plan->unit_count; island++) {
        if (island->count > 0) {
            ak_work work;
            AK_TRY(ak_survey(&surveyor, nodes + island->first, island->count, &work));
            ak_call_time on_cpu = ak_time_on_cpu(&work, &rates, NULL);
            ak_call_time on_ane = ak_time_on_ane(&work, (ak_ports){0}, &rates, NULL);
            island->is_dropped = ak_call_us(&on_cpu) < ak_call_us(&on_ane);
        }
    }
    for (size_t i = 0; i < plan->unit_count; i++) {
        if (all[island_of(all, i)].is_dropped) {
            plan->units[i].placement = AK_PLACE_CPU;
        }
    }
    return ANEKIT_OK;
}
