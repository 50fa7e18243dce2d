#include <string.h>

#include "base/arguments.h"
#include "hwx/compile/lower.h"
#include "hwx/compile/passes.h"
#include "ir/model.h"
#include "passes/specialize.h"

static anekit_status find_chip(const char *name, const ak_chip **out_chip) {
    AK_TRY(ak_chip_find(name != NULL ? name : "m4", out_chip));
    if ((uint32_t)(*out_chip)->hwx_subtype != ak_hwx_h16.subtype) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "HWX programs can be compiled only for M4 (h16g), and %s is %s",
                       (*out_chip)->label, (*out_chip)->architecture);
    }
    return ANEKIT_OK;
}

static anekit_status describe_task(const ak_job *job, ak_arena *arena, anekit_hwx_origin *origin) {
    ak_job_form form = ak_job_form_of(job);
    const char *result = job->node != NULL ? job->node->results[0]->name : "";
    *origin = (anekit_hwx_origin){.op = job->node != NULL ? job->node->op->name : "identity",
                                  .result = ak_arena_string(arena, result, strlen(result)),
                                  .line = job->node != NULL ? job->node->location.line : 0,
                                  .form = ak_arena_string(arena, form.text, strlen(form.text)),
                                  .has_apple_form = form.is_apples};
    return origin->result == NULL || origin->form == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

static anekit_status describe(const ak_schedule *schedule, anekit_hwx *hwx,
                              anekit_hwx_report *report) {
    anekit_hwx_origin *tasks = ak_arena_alloc(&hwx->arena, schedule->job_count, sizeof *tasks);
    if (tasks == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *report = (anekit_hwx_report){.tasks = tasks, .task_count = schedule->job_count};
    for (size_t index = 0; index < schedule->job_count; index++) {
        AK_TRY(describe_task(&schedule->jobs[index], &hwx->arena, &tasks[index]));
        report->apple_form_count += tasks[index].has_apple_form;
    }
    for (const ak_store *store = schedule->stores; store != NULL; store = store->next) {
        report->on_chip_count += store->is_used && store->home == AK_HOME_CHIP;
        report->spilled_count += store->is_used && store->home == AK_HOME_SCRATCH;
    }
    report->evidence = report->apple_form_count == report->task_count ? ANEKIT_HWX_APPLE_FORMS
                                                                      : ANEKIT_HWX_EMULATOR_ONLY;
    hwx->identification =
        ak_arena_format(&hwx->arena, "%s\t Evidence: %s\n", hwx->identification, report->evidence);
    return hwx->identification == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

static anekit_status run_passes(const ak_graph *graph, const anekit_hwx_options *options,
                                ak_schedule *schedule, anekit_hwx *hwx, anekit_hwx_report *report) {
    int weights_slot = 0;
    AK_TRY(ak_hwx_check_activations(graph, options));
    AK_TRY(ak_hwx_lower(graph, options, schedule));
    if (schedule->job_count == 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the function has no outputs");
    }
    AK_TRY(ak_hwx_cut_strips(schedule));
    AK_TRY(ak_hwx_place_jobs(schedule));
    AK_TRY(ak_hwx_fill_slots(schedule, hwx, &weights_slot));
    AK_TRY(ak_hwx_write_tasks(schedule, weights_slot, hwx));
    return describe(schedule, hwx, report);
}

anekit_status anekit_hwx_compile(const anekit_model *model, const anekit_hwx_options *options,
                                 anekit_hwx **out_hwx, anekit_hwx_report *out_report) {
    AK_REQUIRE(out_hwx);
    *out_hwx = NULL;
    AK_REQUIRE(model);
    const anekit_hwx_options chosen = options != NULL ? *options : (anekit_hwx_options){0};
    ak_schedule schedule = {0};
    const anekit_function *function = NULL;
    AK_TRY(find_chip(chosen.chip, &schedule.chip));
    AK_TRY(anekit_model_find_function(model, chosen.function, &function));
    const ak_specialize_options shapes = {chosen.shapes, chosen.shape_count,
                                          .keep_int8_weights = true};
    ak_graph *graph = NULL;
    AK_TRY(ak_specialize(function, &shapes, &graph));

    anekit_hwx *hwx = NULL;
    anekit_hwx_report report = {0};
    anekit_status status = ak_hwx_create(&ak_hwx_h16, &hwx);
    if (status == ANEKIT_OK) {
        status = run_passes(graph, &chosen, &schedule, hwx, &report);
    }
    ak_schedule_free(&schedule);
    ak_graph_release(graph);
    if (status != ANEKIT_OK) {
        anekit_hwx_free(hwx);
        return status;
    }
    *out_hwx = hwx;
    if (out_report != NULL) {
        *out_report = report;
    }
    return ANEKIT_OK;
}
