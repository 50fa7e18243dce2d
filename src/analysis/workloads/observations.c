/* From a row to its outline. Only the chip, the family, the params and the api are read. */
#include "analysis/workloads/observations.h"

#include "analysis/workloads/recipe.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "ir/model.h"

static bool is_all_on_ane(const ak_outline *outline) {
    for (size_t i = 0; i < outline->call_count; i++) {
        if (!outline->calls[i].is_on_ane) {
            return false;
        }
    }
    return true;
}

/* Free the outline, which comes zeroed, even if this fails. */
static anekit_status outline_workload(const anekit_workload *row, ak_outline *outline) {
    ak_recipe recipe;
    anekit_model *model = NULL;
    AK_TRY(ak_recipe_parse(row, &recipe));
    AK_TRY(ak_recipe_build(&recipe, NULL, &model));
    anekit_plan_options options = {
        .chip = row->chip, .api = row->api, .as_written = true, .zero_share = recipe.zeros};
    anekit_status status = ak_outline_create(model->functions[0], &options, outline);
    if (status == ANEKIT_OK && !is_all_on_ane(outline)) {
        ak_outline_free(outline);
        options.as_written = false;
        status = ak_outline_create(model->functions[0], &options, outline);
    }
    anekit_model_free(model);
    return status;
}

anekit_status anekit_workload_plan(const anekit_workload *workload, const anekit_cost_model *costs,
                                   anekit_plan **out_plan) {
    AK_REQUIRE(out_plan);
    *out_plan = NULL;
    AK_REQUIRE(workload);
    ak_outline outline = {0};
    anekit_status status = outline_workload(workload, &outline);
    if (status == ANEKIT_OK) {
        status = ak_plan_from_outline(&outline, costs, out_plan);
    }
    ak_outline_free(&outline);
    return status;
}

static anekit_status observe_row(const anekit_workload *row, const ak_variant *wanted,
                                 ak_observations *observations) {
    ak_variant variant;
    AK_TRY(ak_variant_find(row->chip, &variant));
    if (wanted != NULL && (variant.chip != wanted->chip || variant.form != wanted->form)) {
        return ANEKIT_OK;
    }
    ak_observation *observation = &observations->items[observations->count++];
    observation->row = row;
    return outline_workload(row, &observation->outline);
}

anekit_status ak_observe(const anekit_workload_table *table, const char *chip,
                         ak_observations *out_observations) {
    *out_observations = (ak_observations){0};
    ak_variant wanted;
    AK_TRY(ak_variant_find(chip, &wanted));
    out_observations->items = ak_alloc(table->row_count + 1, sizeof(ak_observation));
    if (out_observations->items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (const anekit_workload *row = table->rows; row != table->rows + table->row_count; row++) {
        if (row->latency_us > 0 || row->watts > 0 || row->flags != NULL) {
            anekit_status status =
                observe_row(row, chip != NULL ? &wanted : NULL, out_observations);
            AK_TRY(ak_with_context(status, "%s:%d", table->path != NULL ? table->path : "workloads",
                                   row->line));
        }
    }
    return ANEKIT_OK;
}

void ak_observations_free(ak_observations *observations) {
    for (size_t i = 0; i < observations->count; i++) {
        ak_outline_free(&observations->items[i].outline);
    }
    ak_free(observations->items);
    *observations = (ak_observations){0};
}
