/* The public calls, and the advice that comes from edits. */
#include <stdlib.h>

#include "analysis/advice/adviser.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "ir/model.h"
#include "passes/specialize.h"

typedef struct edit_advice {
    anekit_advice_kind kind;
    const ak_edit *edit;
    const char *summary;
    const char *by_hand; /* null if the edit keeps the function */
} edit_advice;

/* In the order that they are applied: the last depends on the sizes that the others leave. */
static const edit_advice edits[] = {
    {ANEKIT_ADVICE_FUSE, &ak_equivalents_edit,
     "Fuse dispatches: spell the CPU's ops between them with ops that the Neural Engine has"},
    {ANEKIT_ADVICE_FUSE, &ak_stand_ins_edit,
     "Fuse dispatches: take the ops between them off the CPU",
     "replace these ops in the source model, or move them to its start or end; the gain supposes "
     "that each costs one pass over its data"},
    {ANEKIT_ADVICE_SPACE_TO_DEPTH, &ak_space_to_depth_edit,
     "Move chains with few channels through space_to_depth and back"},
    {ANEKIT_ADVICE_PAD_CHANNELS, &ak_pad_channels_edit,
     "Pad the channels between layers with zeros, to a count that suits the cores"},
    {ANEKIT_ADVICE_NOTCH, &ak_notch_edit,
     "Step off the DMA notch: split layers whose weights are of a size that streams slowly"},
};

const char *anekit_advice_name(anekit_advice_kind kind) {
    static const char *const names[ANEKIT_ADVICE_KIND_COUNT] = {
        [ANEKIT_ADVICE_FUSE] = "fuse",
        [ANEKIT_ADVICE_SPACE_TO_DEPTH] = "space-to-depth",
        [ANEKIT_ADVICE_PAD_CHANNELS] = "pad-channels",
        [ANEKIT_ADVICE_NOTCH] = "notch",
        [ANEKIT_ADVICE_QUANTIZE] = "quantize",
        [ANEKIT_ADVICE_BATCH] = "batch",
    };
    return (unsigned)kind < ANEKIT_ADVICE_KIND_COUNT ? names[kind] : "unknown";
}

static anekit_status add_edited(ak_adviser *adviser, const edit_advice *entry,
                                const ak_edited *edited) {
    ak_arena *arena = &adviser->list->arena;
    anekit_advice advice = {entry->kind,
                            .is_automatic = entry->by_hand == NULL,
                            .summary = entry->summary,
                            .remedy = entry->by_hand,
                            .latency_us = edited->outcome.latency_us,
                            .batch = 1};
    if (entry->kind == ANEKIT_ADVICE_FUSE) {
        advice.summary = ak_arena_format(arena, "%s (%zu calls become %zu)", entry->summary,
                                         adviser->plan->calls, edited->outcome.calls);
    }
    if (advice.is_automatic) {
        advice.remedy =
            ak_arena_format(arena, "anekit convert MODEL --advice %s --chip '%s' -o DIR",
                            anekit_advice_name(entry->kind), adviser->plan->chip);
    }
    return ak_adviser_add(adviser, advice, edited->changed);
}

/* Fusing is worth a word only if it leaves fewer calls than any way before it. */
static anekit_status advise_edits(ak_adviser *adviser) {
    size_t fewest_calls = adviser->plan->calls;
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; status == ANEKIT_OK && i < AK_COUNT_OF(edits); i++) {
        ak_edited edited;
        status = ak_search_edit(adviser, edits[i].edit, false, &edited);
        bool fuses = edits[i].kind == ANEKIT_ADVICE_FUSE;
        if (status == ANEKIT_OK && edited.graph != NULL &&
            (!fuses || edited.outcome.calls < fewest_calls)) {
            fewest_calls = fuses ? edited.outcome.calls : fewest_calls;
            status = add_edited(adviser, &edits[i], &edited);
        }
        ak_edited_free(&edited);
    }
    return status;
}

static int compare_gains(const void *first, const void *second) {
    const anekit_advice *a = first;
    const anekit_advice *b = second;
    if (a->is_advised != b->is_advised) {
        return a->is_advised ? -1 : 1;
    }
    if (a->speedup != b->speedup) {
        return a->speedup > b->speedup ? -1 : 1;
    }
    return (int)a->kind - (int)b->kind;
}

static anekit_status specialize(const anekit_model *model, const anekit_plan_options *options,
                                const ak_graph **out_written, ak_graph **out_graph) {
    AK_TRY(anekit_model_find_function(model, options->function, out_written));
    ak_specialize_options shapes = {options->shapes, options->shape_count, .keep_constexpr = true};
    return ak_specialize(*out_written, &shapes, out_graph);
}

static anekit_status gather_advice(ak_adviser *adviser, const ak_graph *written) {
    ak_advice_list *list = adviser->list;
    AK_TRY(ak_advise_legalizing(adviser));
    if (adviser->plan->calls > 0) {
        AK_TRY(advise_edits(adviser));
        AK_TRY(ak_advise_quantizing(adviser));
        AK_TRY(ak_advise_batching(adviser, written));
    }
    if (list->report.count > 1) {
        qsort(list->items, list->report.count, sizeof *list->items, compare_gains);
    }
    return ANEKIT_OK;
}

static anekit_status advise(const anekit_model *model, const anekit_plan_options *options,
                            ak_advice_list *list) {
    const ak_graph *written = NULL;
    ak_graph *graph = NULL;
    AK_TRY(specialize(model, options, &written, &graph));
    ak_adviser adviser;
    anekit_status status = ak_adviser_open(graph, options, list, &adviser);
    if (status == ANEKIT_OK) {
        status = gather_advice(&adviser, written);
    }
    ak_adviser_close(&adviser);
    ak_graph_release(graph);
    return status;
}

static anekit_status hand_over(anekit_status status, ak_advice_list *list,
                               anekit_advice_report **out_report) {
    if (status == ANEKIT_OK && out_report != NULL) {
        *out_report = &list->report;
    } else if (list != NULL) {
        anekit_advice_report_free(&list->report);
    }
    return status;
}

anekit_status anekit_advise(const anekit_model *model, const anekit_plan_options *options,
                            anekit_advice_report **out_report) {
    AK_REQUIRE(out_report);
    *out_report = NULL;
    AK_REQUIRE(model);
    ak_advice_list *list = ak_alloc(1, sizeof *list);
    anekit_plan_options chosen = options != NULL ? *options : (anekit_plan_options){0};
    return hand_over(list != NULL ? advise(model, &chosen, list) : ANEKIT_OUT_OF_MEMORY, list,
                     out_report);
}

void anekit_advice_report_free(anekit_advice_report *report) {
    if (report != NULL) {
        ak_advice_list *list = (ak_advice_list *)report;
        anekit_plan_free(list->plan);
        ak_arena_free(&list->arena);
        ak_free(report);
    }
}

static bool is_worth_making(const ak_adviser *adviser, const edit_advice *entry,
                            const ak_edited *edited) {
    bool fuses = edited->outcome.calls < adviser->plan->calls;
    return ak_adviser_gains(adviser, edited->outcome.latency_us) &&
           (entry->kind != ANEKIT_ADVICE_FUSE || fuses);
}

/* If it makes the change, the adviser moves on to the new graph. */
static anekit_status apply_edit(ak_adviser *adviser, const edit_advice *entry, bool is_forced) {
    ak_edited edited;
    ak_graph *next = NULL;
    anekit_status status = ak_search_edit(adviser, entry->edit, is_forced, &edited);
    if (status == ANEKIT_OK && edited.graph != NULL &&
        (is_forced || is_worth_making(adviser, entry, &edited))) {
        status = add_edited(adviser, entry, &edited);
        if (status == ANEKIT_OK) {
            status = ak_restore_lines(&adviser->numbered, edited.graph, &next);
        }
    }
    ak_edited_free(&edited);
    if (next != NULL) {
        ak_adviser old = *adviser;
        status = ak_adviser_open(next, &old.options, old.list, adviser);
        ak_adviser_close(&old);
        ak_graph_release(next);
    }
    return status;
}

static anekit_status apply_edits(ak_adviser *adviser, const anekit_apply_options *options,
                                 anekit_model *changed) {
    for (size_t i = 0; i < AK_COUNT_OF(edits); i++) {
        bool is_chosen = options->kinds == 0 || (options->kinds >> edits[i].kind & 1) != 0;
        if (is_chosen && edits[i].by_hand == NULL) {
            AK_TRY(apply_edit(adviser, &edits[i], options->force));
        }
    }
    return ak_model_add_function(changed, adviser->numbered.source);
}

static anekit_status apply(const anekit_model *model, const anekit_apply_options *options,
                           ak_advice_list *list, anekit_model **out_model) {
    const ak_graph *written = NULL;
    ak_graph *graph = NULL;
    AK_TRY(ak_model_create(out_model));
    AK_TRY(specialize(model, &options->plan, &written, &graph));
    ak_adviser adviser;
    anekit_status status = ak_adviser_open(graph, &options->plan, list, &adviser);
    if (status == ANEKIT_OK) {
        status = apply_edits(&adviser, options, *out_model);
    }
    ak_adviser_close(&adviser);
    ak_graph_release(graph);
    return status;
}

anekit_status anekit_apply_advice(const anekit_model *model, const anekit_apply_options *options,
                                  anekit_model **out_model, anekit_advice_report **out_report) {
    if (out_report != NULL) {
        *out_report = NULL;
    }
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(model);
    ak_advice_list *list = ak_alloc(1, sizeof *list);
    anekit_apply_options chosen = options != NULL ? *options : (anekit_apply_options){0};
    anekit_status status =
        list != NULL ? apply(model, &chosen, list, out_model) : ANEKIT_OUT_OF_MEMORY;
    if (status != ANEKIT_OK) {
        anekit_model_free(*out_model);
        *out_model = NULL;
    }
    return hand_over(status, list, out_report);
}
