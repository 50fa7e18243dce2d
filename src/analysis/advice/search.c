/* Chooses the variant of an edit for each of its sites.
 *
 * To plan the graph once for each site would be quadratic. Instead each variant is tried at all
 * sites at once, and a site is charged for the layers that lead back to its ops. */
#include <math.h>

#include "analysis/advice/adviser.h"
#include "base/memory.h"

/* A site must save this share of its own time, which is more than sums differ by rounding. */
#define LEAST_SITE_GAIN 0.01

typedef struct search {
    const ak_adviser *adviser;
    const ak_edit *edit;
    ak_sites sites;
    double *original_us; /* these are by site */
    double *trial_us;
    double *best_us;
    int *best;
    int *variants;
    ak_arena arena;
} search;

static ak_op_facts *facts_at(const search *job, int line) {
    bool is_known = line > 0 && (size_t)line < job->adviser->numbered.end;
    return is_known ? &job->sites.ops[line] : NULL;
}

static void read_plan(search *job) {
    const anekit_plan *plan = job->adviser->plan;
    size_t calls_left = plan->calls;
    bool has_called = false;
    for (size_t s = 0; s < plan->segment_count; s++) {
        const anekit_plan_segment *segment = &plan->segments[s];
        bool is_call = segment->engines > 0;
        has_called = has_called || is_call;
        calls_left -= is_call;
        for (size_t i = 0; i < segment->layer_count; i++) {
            const anekit_plan_layer *layer = &plan->layers[segment->first_layer + i];
            for (size_t k = 0; k < layer->op_count; k++) {
                ak_op_facts *facts = facts_at(job, layer->ops[k].line);
                if (facts != NULL) {
                    facts->is_in_notch |= k == 0 && layer->is_in_notch;
                    facts->is_between_calls |= !is_call && has_called && calls_left > 0;
                }
            }
        }
    }
}

static anekit_status find_sites(search *job) {
    ak_arena *arena = &job->arena;
    job->sites.ops = ak_arena_alloc(arena, job->adviser->numbered.end, sizeof(ak_op_facts));
    if (job->sites.ops == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    read_plan(job);
    AK_EACH_NODE (node, &job->adviser->numbered.graph->body) {
        job->edit->visit(&job->sites, node);
    }
    size_t end = job->sites.count + 1;
    job->original_us = ak_arena_alloc(arena, end, sizeof(double));
    job->trial_us = ak_arena_alloc(arena, end, sizeof(double));
    job->best_us = ak_arena_alloc(arena, end, sizeof(double));
    job->best = ak_arena_alloc(arena, end, sizeof(int));
    job->variants = ak_arena_alloc(arena, end, sizeof(int));
    bool has_all = job->original_us && job->trial_us && job->best_us && job->best && job->variants;
    return has_all ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static void charge_sites(const search *job, const anekit_plan *plan, double *out_us) {
    for (size_t site = 0; site <= job->sites.count; site++) {
        out_us[site] = 0;
    }
    for (size_t i = 0; i < plan->layer_count; i++) {
        const anekit_plan_layer *layer = &plan->layers[i];
        const ak_op_facts *facts = layer->op_count > 0 ? facts_at(job, layer->ops[0].line) : NULL;
        out_us[facts != NULL ? facts->site : 0] += layer->time_us;
    }
}

static anekit_status apply(const search *job, const int *variants, ak_graph **out_graph) {
    return ak_edit_apply(job->edit, job->adviser->numbered.graph, &job->sites, variants, out_graph);
}

/* A variant that leaves a site's time as it was did not fit there, and is the last choice. */
static void keep_best(search *job, int variant) {
    for (size_t site = 1; site <= job->sites.count; site++) {
        double time_us = job->trial_us[site];
        time_us = time_us == job->original_us[site] ? INFINITY : time_us;
        if (variant == 0 || time_us < job->best_us[site]) {
            job->best_us[site] = time_us;
            job->best[site] = variant;
        }
    }
}

static anekit_status try_variant(search *job, int variant) {
    for (size_t site = 1; site <= job->sites.count; site++) {
        job->variants[site] = variant;
    }
    ak_graph *graph = NULL;
    AK_TRY(apply(job, job->variants, &graph));
    anekit_plan *plan = NULL;
    anekit_status status = ak_adviser_plan(job->adviser, graph, &plan);
    ak_graph_release(graph);
    AK_TRY(status);
    charge_sites(job, plan, job->trial_us);
    anekit_plan_free(plan);
    keep_best(job, variant);
    return ANEKIT_OK;
}

static bool site_gains(const search *job, size_t site) {
    return job->best_us[site] < job->original_us[site] * (1 - LEAST_SITE_GAIN);
}

static void drop_losing_sites(search *job) {
    bool any_gains = false;
    for (size_t site = 1; site <= job->sites.count; site++) {
        any_gains = any_gains || site_gains(job, site);
    }
    for (size_t site = 1; any_gains && site <= job->sites.count; site++) {
        job->best[site] = site_gains(job, site) ? job->best[site] : AK_UNCHANGED;
    }
}

static anekit_status run_search(search *job, bool is_forced, ak_edited *edited) {
    AK_TRY(find_sites(job));
    if (job->sites.count == 0) {
        return ANEKIT_OK;
    }
    if (job->edit->variant_count > 1) {
        charge_sites(job, job->adviser->plan, job->original_us);
        for (int variant = 0; variant < job->edit->variant_count; variant++) {
            AK_TRY(try_variant(job, variant));
        }
        if (!is_forced) {
            drop_losing_sites(job);
        }
    }
    job->best[0] = AK_UNCHANGED;
    edited->changed = ak_alloc(job->adviser->numbered.end, sizeof(bool));
    if (edited->changed == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t number = 1; number < job->adviser->numbered.end; number++) {
        edited->changed[number] = job->best[job->sites.ops[number].site] != AK_UNCHANGED;
    }
    AK_TRY(apply(job, job->best, &edited->graph));
    return ak_adviser_try(job->adviser, edited->graph, &edited->outcome);
}

anekit_status ak_search_edit(const ak_adviser *adviser, const ak_edit *edit, bool is_forced,
                             ak_edited *out_edited) {
    *out_edited = (ak_edited){0};
    search job = {adviser, edit};
    anekit_status status = run_search(&job, is_forced, out_edited);
    ak_arena_free(&job.arena);
    return status;
}

void ak_edited_free(ak_edited *edited) {
    ak_graph_release(edited->graph);
    ak_free(edited->changed);
    *edited = (ak_edited){0};
}
