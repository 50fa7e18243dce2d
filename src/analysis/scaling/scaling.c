/* Legalizes a model with range scaling. */
#include "anekit/scaling.h"

#include "analysis/scaling/plan.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "ir/model.h"
#include "passes/specialize.h"
#include "target/legalize.h"

#define MOST_WARNINGS 10

typedef struct scaling_job {
    const anekit_calibration *calibration;
    ak_graph *graph;     /* as it stands after the latest step */
    anekit_model *draft; /* gathers the warnings, and at last takes the graph */
    anekit_scaling_summary summary;
} scaling_job;

static void replace_graph(scaling_job *job, ak_graph *graph) {
    ak_graph_release(job->graph);
    job->graph = graph;
}

static size_t count_nodes(const ak_graph *graph) {
    size_t count = 0;
    AK_EACH_NODE (node, &graph->body) {
        count++;
    }
    return count;
}

static bool still_overflows(const ak_value *value, const ak_scale_plan *plan) {
    bool is_held_true = plan->exponent >= 0 || plan->is_needed_true;
    return value->array.type.dtype == ANEKIT_FP16 &&
           ((is_held_true && plan->range.max > AK_FP16_MAX) ||
            (plan->is_needed_true && plan->range.min < -AK_FP16_MAX));
}

static anekit_status take_stock(scaling_job *job, const ak_scale_plan *plans) {
    AK_EACH_NODE (node, &job->graph->body) {
        bool is_sum = ak_scale_role_of(node).kind == AK_SCALE_SUM;
        for (size_t i = 0; i < node->result_count; i++) {
            const ak_value *value = node->results[i];
            const ak_scale_plan *plan = &plans[value->id];
            job->summary.sums_raised += is_sum && plan->exponent > 0;
            job->summary.sums_lowered += is_sum && plan->exponent < 0;
            job->summary.values_scaled += !is_sum && plan->exponent != 0;
            if (still_overflows(value, plan) && job->draft->warning_count < MOST_WARNINGS) {
                AK_TRY(ak_model_warn(job->draft,
                                     "line %d: %s '%s' reaches %g, beyond fp16, where no scale can "
                                     "be applied; it will overflow on the Neural Engine",
                                     node->location.line, node->op->name, value->name,
                                     ak_range_largest(&plan->range)));
            }
        }
    }
    return ANEKIT_OK;
}

static anekit_status scale(scaling_job *job) {
    ak_scale_plan *plans = NULL;
    ak_graph *scaled = NULL;
    AK_TRY(ak_plan_scales(job->graph, job->calibration, &plans));
    anekit_status status = take_stock(job, plans);
    if (status == ANEKIT_OK) {
        status = ak_apply_scales(job->graph, plans, &scaled);
    }
    ak_free(plans);
    AK_TRY(status);
    job->summary.ops_added += count_nodes(scaled) - count_nodes(job->graph);
    replace_graph(job, scaled);
    return ANEKIT_OK;
}

static bool sums_in_fp32(const ak_graph *graph) {
    AK_EACH_NODE (node, &graph->body) {
        if (ak_scale_role_of(node).kind == AK_SCALE_SUM &&
            node->results[0]->array.type.dtype == ANEKIT_FP32) {
            return true;
        }
    }
    return false;
}

static anekit_status carry_out(scaling_job *job, const anekit_model *model,
                               const anekit_legalize_options *options, anekit_model **out_model) {
    const ak_chip *chip = NULL;
    const ak_graph *function = NULL;
    AK_TRY(ak_chip_find(options->chip, &chip));
    AK_TRY(anekit_model_find_function(model, options->function, &function));
    ak_specialize_options shapes = {options->shapes, options->shape_count, .keep_constexpr = true};
    AK_TRY(ak_specialize(function, &shapes, &job->graph));
    AK_TRY(ak_model_create(&job->draft));

    /* fp32 weights are scaled before legalizing rounds them to fp16. The sums that legalizing
     * brings out, such as those of attention, can only be scaled after it. */
    if (sums_in_fp32(job->graph)) {
        AK_TRY(scale(job));
    }
    ak_graph *legal = NULL;
    AK_TRY(ak_legalize(job->graph, chip, &legal));
    replace_graph(job, legal);
    AK_TRY(scale(job));

    AK_TRY(ak_model_add_function(job->draft, job->graph));
    anekit_legalize_options finish = {options->chip, .add_segments = options->add_segments};
    AK_TRY(anekit_legalize(job->draft, &finish, out_model));
    for (size_t i = 0; i < job->draft->warning_count; i++) {
        AK_TRY(ak_model_warn(*out_model, "%s", job->draft->warnings[i]));
    }
    return ANEKIT_OK;
}

anekit_status anekit_legalize_calibrated(const anekit_model *model,
                                         const anekit_legalize_options *options,
                                         const anekit_calibration *calibration,
                                         anekit_model **out_model,
                                         anekit_scaling_summary *out_summary) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(model);
    AK_REQUIRE(calibration);
    scaling_job job = {calibration};
    anekit_status status = carry_out(
        &job, model, options != NULL ? options : &(anekit_legalize_options){0}, out_model);
    if (status != ANEKIT_OK) {
        anekit_model_free(*out_model);
        *out_model = NULL;
    } else if (out_summary != NULL) {
        *out_summary = job.summary;
    }
    ak_graph_release(job.graph);
    anekit_model_free(job.draft);
    return status;
}
