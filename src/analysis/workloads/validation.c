/* How well the model predicts rows that it was not fitted to, and the interval that follows. */
#include <math.h>
#include <string.h>

#include "analysis/quantile.h"
#include "analysis/workloads/observations.h"
#include "analysis/workloads/recipe.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "base/name_map.h"

#define WORKLOAD_FOLDS 10
#define COVERAGE 0.8

/* With fewer held-out errors than this, the interval stays as it was. */
#define LEAST_ROWS_FOR_INTERVAL 50
#define SPREAD_STEP 0.005
#define SPREAD_STEPS 120

static double log_error(const ak_observation *item) {
    return fabs(log(ak_call_us(&item->predicted) / item->row->latency_us));
}

static int flagged_engines(const anekit_workload *row) {
    static const char flag[] = "engines=";
    const char *found = row->flags != NULL ? strstr(row->flags, flag) : NULL;
    const char *digit = found != NULL ? found + strlen(flag) : "";
    return *digit >= '1' && *digit <= '9' ? *digit - '0' : 0;
}

/* Of the predictions that the observations hold, with the interval of `costs`. */
static anekit_status score(const ak_observations *all, const anekit_cost_model *costs,
                           anekit_accuracy *out) {
    double *latency_errors = ak_alloc(2 * all->count + 1, sizeof(double));
    if (latency_errors == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    double *power_errors = latency_errors + all->count;
    for (const ak_observation *item = all->items; item < all->items + all->count; item++) {
        const anekit_workload *row = item->row;
        if (row->latency_us > 0) {
            ak_rates rates = ak_rates_for(costs, item->outline.platform);
            latency_errors[out->latency_rows++] =
                fabs(ak_call_us(&item->predicted) / row->latency_us - 1);
            out->within_interval += log_error(item) <= ak_spread_of(&item->predicted, &rates);
        }
        if (row->watts > 0) {
            power_errors[out->power_rows++] = fabs(ak_watts_of(&item->predicted) / row->watts - 1);
        }
        if (flagged_engines(row) > 0) {
            out->split_rows++;
            out->splits_right += flagged_engines(row) == item->predicted.engines;
        }
    }
    out->latency_median = ak_quantile(latency_errors, out->latency_rows, 0.5);
    out->latency_p90 = ak_quantile(latency_errors, out->latency_rows, 0.9);
    out->power_median = ak_quantile(power_errors, out->power_rows, 0.5);
    ak_free(latency_errors);
    return ANEKIT_OK;
}

static void predict(ak_observations *all, size_t fold, const anekit_cost_model *costs) {
    for (ak_observation *item = all->items; item < all->items + all->count; item++) {
        if (item->fold == fold) {
            ak_rates rates = ak_rates_for(costs, item->outline.platform);
            item->predicted = ak_time_outline(&item->outline, &rates);
        }
    }
}

/* A workload is known by its recipe, however its params are spelled, and on whichever chip. */
static anekit_status find_group_key(const anekit_workload *row, anekit_folds folds, ak_arena *arena,
                                    const char **out_key) {
    if (folds == ANEKIT_FOLDS_BY_SOURCE) {
        *out_key = row->source != NULL ? row->source : "-";
        return ANEKIT_OK;
    }
    ak_recipe recipe;
    AK_TRY(ak_recipe_parse(row, &recipe));
    ak_text text = {0};
    ak_recipe_identify(&recipe, &text);
    *out_key = text.status == ANEKIT_OK ? ak_arena_string(arena, text.data, text.size) : NULL;
    ak_text_free(&text);
    return *out_key != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

/* Groups are dealt to the folds in the order in which they first appear. */
static anekit_status deal_folds(ak_observations *all, anekit_folds folds, size_t *out_count) {
    ak_name_map firsts = {0};
    ak_arena arena = {0};
    anekit_status status = ANEKIT_OK;
    size_t most = folds == ANEKIT_FOLDS_BY_SOURCE ? SIZE_MAX : WORKLOAD_FOLDS;
    for (size_t i = 0; i < all->count && status == ANEKIT_OK; i++) {
        const char *key = NULL;
        status = find_group_key(all->items[i].row, folds, &arena, &key);
        const ak_observation *first =
            status == ANEKIT_OK ? ak_name_map_get(&firsts, key, strlen(key)) : NULL;
        all->items[i].fold = first != NULL ? first->fold : firsts.count % most;
        if (status == ANEKIT_OK && first == NULL) {
            status = ak_name_map_put(&firsts, key, strlen(key), &all->items[i]);
        }
    }
    *out_count = firsts.count < most ? firsts.count : most;
    ak_name_map_free(&firsts);
    ak_arena_free(&arena);
    return status;
}

static anekit_cost_model start_of(const anekit_fit_options *options) {
    return options->from_priors ? ak_prior_costs() : *ak_costs_or_built_in(options->start);
}

static anekit_status predict_held_out(ak_observations *all, const anekit_fit_options *options,
                                      size_t fold_count) {
    for (size_t fold = 0; fold < fold_count; fold++) {
        anekit_cost_model costs = start_of(options);
        AK_TRY(ak_fit_costs(all, fold, options->from_priors, &costs));
        predict(all, fold, &costs);
    }
    return ANEKIT_OK;
}

/* Least where the spreads are that quantile of the errors which COVERAGE names. */
static double quantile_loss(const ak_observations *all, const ak_rates *rates) {
    double loss = 0;
    for (const ak_observation *item = all->items; item < all->items + all->count; item++) {
        if (item->row->latency_us > 0) {
            double excess = log_error(item) - ak_spread_of(&item->predicted, rates);
            loss += excess * (excess > 0 ? COVERAGE : COVERAGE - 1);
        }
    }
    return loss;
}

static void calibrate_interval(const ak_observations *all, anekit_cost_model *costs) {
    ak_rates rates = ak_rates_for(costs, all->items[0].outline.platform);
    double least = INFINITY;
    for (int call = 1; call <= SPREAD_STEPS; call++) {
        for (int work = 1; work <= SPREAD_STEPS; work++) {
            AK_RATE(&rates, call_spread) = call * SPREAD_STEP;
            AK_RATE(&rates, work_spread) = work * SPREAD_STEP;
            double loss = quantile_loss(all, &rates);
            if (loss < least) {
                least = loss;
                costs->values[AK_COST_call_spread][0] = AK_RATE(&rates, call_spread);
                costs->values[AK_COST_work_spread][0] = AK_RATE(&rates, work_spread);
            }
        }
    }
}

/* Refuses a table in which nothing was measured. */
static anekit_status observe_measured(const anekit_workload_table *table, const char *chip,
                                      ak_observations *out_all, size_t *out_latencies) {
    AK_TRY(ak_observe(table, chip, out_all));
    size_t powers = 0;
    *out_latencies = 0;
    for (size_t i = 0; i < out_all->count; i++) {
        *out_latencies += out_all->items[i].row->latency_us > 0;
        powers += out_all->items[i].row->watts > 0;
    }
    if (*out_latencies + powers == 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: no row%s%s has a measured latency_us or watts to fit",
                       table->path != NULL ? table->path : "workloads", chip != NULL ? " of " : "",
                       chip != NULL ? chip : "");
    }
    return ANEKIT_OK;
}

static anekit_status fit(const anekit_workload_table *table, const anekit_fit_options *options,
                         ak_observations *all, anekit_cost_model **out_costs) {
    size_t latencies = 0;
    AK_TRY(observe_measured(table, options->chip, all, &latencies));
    anekit_cost_model costs = start_of(options);
    AK_TRY(ak_fit_costs(all, AK_NO_FOLD, options->from_priors, &costs));
    /* The interval serves every chip, so a fit of one machine leaves it alone. */
    if (options->from_priors && latencies >= LEAST_ROWS_FOR_INTERVAL) {
        size_t fold_count = 0;
        AK_TRY(deal_folds(all, ANEKIT_FOLDS_BY_WORKLOAD, &fold_count));
        AK_TRY(predict_held_out(all, options, fold_count));
        calibrate_interval(all, &costs);
    }
    for (size_t i = 0; i < all->count; i++) {
        costs.is_not_ane |= !anekit_workload_is_from_ane(all->items[i].row);
    }
    return ak_costs_copy(&costs, out_costs);
}

anekit_status anekit_cost_model_fit(const anekit_workload_table *table,
                                    const anekit_fit_options *options,
                                    anekit_cost_model **out_costs) {
    AK_REQUIRE(out_costs);
    *out_costs = NULL;
    AK_REQUIRE(table);
    ak_observations all = {0};
    anekit_status status =
        fit(table, options != NULL ? options : &(anekit_fit_options){0}, &all, out_costs);
    ak_observations_free(&all);
    return status;
}

anekit_status anekit_workloads_score(const anekit_workload_table *table,
                                     const anekit_cost_model *costs,
                                     anekit_accuracy *out_accuracy) {
    AK_REQUIRE(out_accuracy);
    *out_accuracy = (anekit_accuracy){0};
    AK_REQUIRE(table);
    ak_observations all = {0};
    anekit_status status = ak_observe(table, NULL, &all);
    if (status == ANEKIT_OK) {
        predict(&all, 0, costs);
        status = score(&all, costs, out_accuracy);
    }
    ak_observations_free(&all);
    return status;
}

static anekit_status cross_predict(ak_observations *all, const anekit_fit_options *options,
                                   anekit_folds folds) {
    size_t fold_count = 0;
    AK_TRY(deal_folds(all, folds, &fold_count));
    if (fold_count < 2) {
        return ak_fail(
            ANEKIT_INVALID_DATA,
            "the measured rows are all of one %s, so leaving it out leaves nothing to fit",
            folds == ANEKIT_FOLDS_BY_SOURCE ? "source" : "workload");
    }
    return predict_held_out(all, options, fold_count);
}

anekit_status anekit_workloads_cross_validate(const anekit_workload_table *table,
                                              const anekit_fit_options *options, anekit_folds folds,
                                              anekit_accuracy *out_accuracy) {
    AK_REQUIRE(out_accuracy);
    *out_accuracy = (anekit_accuracy){0};
    AK_REQUIRE(table);
    anekit_fit_options chosen = options != NULL ? *options : (anekit_fit_options){0};
    ak_observations all = {0};
    size_t latencies = 0;
    anekit_status status = observe_measured(table, chosen.chip, &all, &latencies);
    if (status == ANEKIT_OK) {
        status = cross_predict(&all, &chosen, folds);
    }
    if (status == ANEKIT_OK) {
        status = score(&all, chosen.start, out_accuracy);
    }
    ak_observations_free(&all);
    return status;
}
