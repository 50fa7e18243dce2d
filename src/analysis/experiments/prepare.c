/* From a point of the catalog to its workloads at one size, and their prediction. */
#include <math.h>
#include <string.h>

#include "analysis/experiments/bench.h"
#include "analysis/workloads/recipe.h"

#define DIGITS "0123456789"

/* Rounding to fp16 after each of 64 layers explains a tenth of this. */
#define FP16_TOLERANCE 0.02

/* Once two engines round one int8 code differently, their rounding errors are soon independent.
 * Each edge then adds 2.2% to the difference, in squares; the worst element strays further. */
#define INT8_EDGE_TOLERANCE 0.04

static void append_for_size(ak_text *text, const char *pattern, ak_bench_size size) {
    while (*pattern != '\0') {
        size_t plain = strcspn(pattern, DIGITS);
        ak_text_append(text, pattern, plain);
        pattern += plain;
        const char *end = pattern + strspn(pattern, DIGITS "/");
        for (ak_bench_size i = 0; i < size && pattern[strspn(pattern, DIGITS)] == '/'; i++) {
            pattern += strspn(pattern, DIGITS) + 1;
        }
        ak_text_append(text, pattern, strspn(pattern, DIGITS));
        pattern = end;
    }
}

/* Joins `count` patterns with " + ". */
static anekit_status for_size(anekit_bench *bench, const char *const *patterns, size_t count,
                              const char **out_text) {
    ak_text text = {0};
    for (size_t i = 0; i < count; i++) {
        ak_text_format(&text, "%s", i > 0 ? " + " : "");
        append_for_size(&text, patterns[i], bench->size);
    }
    *out_text =
        text.status == ANEKIT_OK ? ak_arena_string(&bench->arena, text.data, text.size) : NULL;
    ak_text_free(&text);
    return *out_text != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status plan_on_cpu(const anekit_bench *bench, const ak_recipe *recipe,
                                 anekit_plan **out_plan) {
    anekit_model *model = NULL;
    AK_TRY(ak_recipe_build(recipe, NULL, &model));
    anekit_plan_options options = {
        .chip = bench->setup.chip, .engine = "cpu", .costs = bench->options.costs};
    anekit_status status = anekit_plan_create(model, &options, out_plan);
    anekit_model_free(model);
    return status;
}

static anekit_status add_call(anekit_bench *bench, ak_trial *trial) {
    const ak_point *point = trial->point;
    anekit_workload *call = &trial->calls[trial->call_count];
    *call = bench->row_template;
    call->id = trial->unmeasured.id;
    call->family = point->family;
    AK_TRY(for_size(bench, &point->params[trial->call_count++], 1, &call->params));

    ak_recipe recipe;
    anekit_plan *plan = NULL;
    AK_TRY(ak_recipe_parse(call, &recipe));
    AK_TRY(point->is_on_cpu ? plan_on_cpu(bench, &recipe, &plan)
                            : anekit_workload_plan(call, bench->options.costs, &plan));
    anekit_measurement *sums = &trial->unmeasured;
    double energy = sums->predicted_watts * sums->predicted_us + plan->watts * plan->latency_us;
    sums->flops += plan->flops;
    sums->predicted_us += plan->latency_us;
    sums->predicted_watts = energy / sums->predicted_us;
    anekit_plan_free(plan);

    double int8_edges = recipe.prec == AK_PREC_W8A8 ? (double)recipe.depth - 1 : 0;
    sums->tolerance =
        fmax(sums->tolerance, hypot(FP16_TOLERANCE, INT8_EDGE_TOLERANCE * sqrt(int8_edges)));
    return ANEKIT_OK;
}

anekit_status ak_trial_prepare(anekit_bench *bench, const ak_experiment *experiment, size_t index,
                               ak_trial *trial) {
    const ak_point *point = &experiment->points[index];
    anekit_measurement *names = &trial->unmeasured;
    trial->point = point;
    *names = (anekit_measurement){
        .id = ak_arena_format(&bench->arena, "%s.%zu", experiment->name, index + 1),
        .family = point->family,
        .engine = point->is_on_cpu ? "cpu" : bench->setup.engine,
        .outcome = ANEKIT_OUTCOME_SKIPPED,
    };
    AK_TRY(names->id != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    AK_TRY(for_size(bench, &point->label, 1, &names->label));
    while (trial->call_count < AK_MOST_CALLS && point->params[trial->call_count] != NULL) {
        AK_TRY(ak_with_context(add_call(bench, trial), "%s", names->id));
    }
    if (trial->call_count > 0) {
        names->oracle = strcmp(names->engine, "cpu") == 0 ? "sim" : "cpu";
        AK_TRY(for_size(bench, point->params, trial->call_count, &names->params));
    }
    trial->result = *names;
    return ANEKIT_OK;
}
