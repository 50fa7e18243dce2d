#include "analysis/advice/adviser.h"

#include "ir/model.h"

/* A smaller gain would be lost in the difference between two runs. */
#define LEAST_SPEEDUP 1.02

/* Nearly any model gains a little from a batch, and pays for it in latency. */
#define LEAST_BATCH_SPEEDUP 1.5

anekit_status ak_adviser_open(const ak_graph *graph, const anekit_plan_options *options,
                              ak_advice_list *list, ak_adviser *out_adviser) {
    *out_adviser = (ak_adviser){.options = *options, .list = list};
    out_adviser->options.function = NULL;
    out_adviser->options.shapes = NULL;
    out_adviser->options.shape_count = 0;
    AK_TRY(ak_number_ops(graph, &out_adviser->numbered));
    return ak_adviser_plan(out_adviser, out_adviser->numbered.graph, &out_adviser->plan);
}

static void restore_plan_lines(const ak_numbered *numbered, anekit_plan *plan) {
    for (size_t i = 0; i < plan->layer_count; i++) {
        anekit_plan_op *ops = (anekit_plan_op *)plan->layers[i].ops;
        for (size_t k = 0; k < plan->layers[i].op_count; k++) {
            ops[k].line = ops[k].line > 0 ? numbered->origins[ops[k].line]->location.line : 0;
        }
    }
}

void ak_adviser_close(ak_adviser *adviser) {
    ak_advice_list *list = adviser->list;
    if (list->plan == NULL && adviser->plan != NULL) {
        restore_plan_lines(&adviser->numbered, adviser->plan);
        list->report.plan = list->plan = adviser->plan;
    } else {
        anekit_plan_free(adviser->plan);
    }
    ak_numbered_free(&adviser->numbered);
    *adviser = (ak_adviser){0};
}

anekit_status ak_adviser_plan(const ak_adviser *adviser, const ak_graph *graph,
                              anekit_plan **out_plan) {
    anekit_model *model = NULL;
    AK_TRY(ak_model_create(&model));
    anekit_status status = ak_model_add_function(model, graph);
    if (status == ANEKIT_OK) {
        status = anekit_plan_create(model, &adviser->options, out_plan);
    }
    anekit_model_free(model);
    return status;
}

anekit_status ak_adviser_try(const ak_adviser *adviser, const ak_graph *graph,
                             ak_outcome *out_outcome) {
    anekit_plan *plan = NULL;
    AK_TRY(ak_adviser_plan(adviser, graph, &plan));
    *out_outcome = (ak_outcome){plan->latency_us, plan->calls};
    anekit_plan_free(plan);
    return ANEKIT_OK;
}

bool ak_adviser_gains(const ak_adviser *adviser, double latency_us) {
    return latency_us * LEAST_SPEEDUP < adviser->plan->latency_us;
}

static anekit_status list_ops(ak_adviser *adviser, const bool *changed, anekit_advice *advice) {
    ak_arena *arena = &adviser->list->arena;
    anekit_plan_op *ops = NULL;
    size_t capacity = 0;
    for (size_t number = 1; changed != NULL && number < adviser->numbered.end; number++) {
        if (!changed[number]) {
            continue;
        }
        const ak_node *node = adviser->numbered.origins[number];
        const char *name = ak_arena_format(arena, "%s", node->results[0]->name);
        if (name == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        AK_TRY(ak_arena_reserve(arena, (void *)&ops, &capacity, advice->op_count + 1, sizeof *ops));
        ops[advice->op_count++] = (anekit_plan_op){node->op->name, name, node->location.line};
    }
    advice->ops = ops;
    return ANEKIT_OK;
}

anekit_status ak_adviser_add(ak_adviser *adviser, anekit_advice advice, const bool *changed) {
    if (advice.summary == NULL || advice.remedy == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    double each_us = advice.latency_us / advice.batch;
    advice.saved_us = adviser->plan->latency_us - each_us;
    advice.speedup = each_us > 0 ? adviser->plan->latency_us / each_us : 1;
    advice.is_advised = ak_adviser_gains(adviser, each_us) &&
                        (advice.batch == 1 || advice.speedup >= LEAST_BATCH_SPEEDUP);
    AK_TRY(list_ops(adviser, changed, &advice));

    ak_advice_list *list = adviser->list;
    AK_TRY(ak_arena_reserve(&list->arena, (void *)&list->items, &list->capacity,
                            list->report.count + 1, sizeof advice));
    list->items[list->report.count++] = advice;
    list->report.items = list->items;
    return ANEKIT_OK;
}
