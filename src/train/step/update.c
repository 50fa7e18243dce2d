/* Decides on an update. Each link's weights get it when the next forward pass reaches them. */
#include <math.h>
#include <string.h>

#include "train/step/step_state.h"

/* As PyTorch's clip_grad_norm_ has it. */
#define CLIP_EPSILON 1e-6

/* Processes can only add their numbers, and a high enough power makes a sum nearly a maximum. */
#define PEAK_POWER 16

enum {
    LOSS_TOTAL,
    TARGET_TOTAL,
    PEAK_TOTAL,
    VANISHED_TOTAL,
    STREAM_TOTAL,
    TOTAL_COUNT
};

anekit_status ak_step_refresh_link(ak_step *step, ak_link *link) {
    for (size_t i = 0; link->is_stale && i < link->section->weight_count; i++) {
        if (link->section->weights[i].is_trained) {
            AK_TRY(ak_weight_update(&link->weights[i], &step->update, step->pool));
        }
    }
    link->is_stale = false;
    return ANEKIT_OK;
}

static anekit_status update_table(ak_step *step, ak_llm_part part) {
    const ak_parameter *table = ak_parameters_at(step->parameters, 0, part, AK_ROLE_WEIGHT);
    if (table == NULL || table->values == NULL) {
        return ANEKIT_OK;
    }
    return ak_weight_update(&(ak_weight){table, 0, table->type}, &step->update, step->pool);
}

anekit_status ak_step_refresh_tables(ak_step *step) {
    if (!step->has_stale_tables) {
        return ANEKIT_OK;
    }
    step->has_stale_tables = false;
    AK_TRY(update_table(step, AK_POSITIONS));
    return step->parameters->ties_head
               ? ak_step_refresh_link(step, &step->chain.links[step->chain.link_count - 1])
               : update_table(step, AK_EMBEDDING);
}

anekit_status ak_step_settle(ak_step *step) {
    AK_TRY(ak_step_refresh_tables(step));
    for (size_t i = 0; i < step->chain.link_count; i++) {
        AK_TRY(ak_step_refresh_link(step, &step->chain.links[i]));
    }
    return ANEKIT_OK;
}

/* Each micro-batch was divided by its number of tokens, whether or not they had targets. */
double ak_step_gradient_factor(const ak_step *step) {
    double tokens = (double)(step->model.batch * step->model.sequence);
    int64_t targets = step->accumulated.loss.targets;
    return targets > 0 ? tokens / (step->state.loss_scale * (double)targets) : 0;
}

static anekit_status check_options(const ak_update_options *options) {
    const struct {
        const char *name;
        double value;
        double bound;
    } numbers[] = {
        {"the learning rate", options->learning_rate, INFINITY},
        {"beta1", options->beta1, 1},
        {"beta2", options->beta2, 1},
        {"the weight decay", options->weight_decay, INFINITY},
        {"the norm to clip at", options->clip, INFINITY},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        if (!(numbers[i].value >= 0 && numbers[i].value < numbers[i].bound)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s is %g, but must be from 0 to below %g",
                           numbers[i].name, numbers[i].value, numbers[i].bound);
        }
    }
    if (!((float)options->epsilon > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "AdamW's epsilon is %g, but must be positive",
                       options->epsilon);
    }
    return ANEKIT_OK;
}

static anekit_status sum_over_processes(ak_step *step) {
    ak_parameters *parameters = step->parameters;
    ak_accumulated *accumulated = &step->accumulated;
    if (accumulated->loss.targets == 0) {
        AK_TRY(ak_step_settle(step));
        memset(parameters->gradients, 0, (size_t)parameters->block_count * sizeof(float));
    }
    double totals[TOTAL_COUNT] = {
        [LOSS_TOTAL] = accumulated->loss.sum,
        [TARGET_TOTAL] = (double)accumulated->loss.targets,
        [PEAK_TOTAL] = pow(accumulated->range.peak, PEAK_POWER),
        [VANISHED_TOTAL] = accumulated->range.has_vanished,
        [STREAM_TOTAL] = pow(step->state.stream_scale, -PEAK_POWER),
    };
    AK_TRY(step->sum(step->sum_context, parameters->gradients, parameters->block_count, totals,
                     TOTAL_COUNT));
    accumulated->loss = (ak_loss){totals[LOSS_TOTAL], (int64_t)totals[TARGET_TOTAL]};
    accumulated->range =
        (ak_gradient_range){pow(totals[PEAK_TOTAL], 1.0 / PEAK_POWER), totals[VANISHED_TOTAL] > 0};
    /* All take the smallest scale that any has needed, so that one saved state serves them all. */
    double stream_scale = ldexp(1, -(ilogb(totals[STREAM_TOTAL]) / PEAK_POWER));
    return stream_scale < step->state.stream_scale ? ak_step_rescale_stream(step, stream_scale)
                                                   : ANEKIT_OK;
}

static void schedule(ak_step *step, const ak_update_options *options, double norm) {
    double clipping = options->clip > 0 ? fmin(options->clip / (norm + CLIP_EPSILON), 1) : 1;
    step->state.updates++;
    step->update =
        (ak_adamw_run){.gradient_scale = (float)(ak_step_gradient_factor(step) * clipping),
                       .learning_rate = options->learning_rate,
                       .beta1 = options->beta1,
                       .beta2 = options->beta2,
                       .epsilon = options->epsilon,
                       .weight_decay = options->weight_decay,
                       .step = step->state.updates};
    step->has_stale_tables = true;
    for (size_t i = 0; i < step->chain.link_count; i++) {
        step->chain.links[i].is_stale = true;
    }
}

static anekit_status judge(ak_step *step, ak_update_report *report) {
    ak_gradient_range *range = &step->accumulated.range;
    double norm = ak_gradient_norm(step->parameters, step->pool) * ak_step_gradient_factor(step);
    if (step->model.dtype == ANEKIT_FP32) {
        report->outcome = AK_UPDATE_APPLIED;
        report->gradient_norm = norm;
        return isfinite(norm) ? ANEKIT_OK
                              : ak_fail(ANEKIT_FAILED, "the gradient is not finite; if training "
                                                       "has diverged, lower the learning rate");
    }
    range->peak = isfinite(norm) ? range->peak : INFINITY;
    report->outcome = ak_judge_gradients(range, report->loss_scale);
    report->gradient_norm = report->outcome == AK_UPDATE_OVERFLOWED ? INFINITY : norm;
    if (report->outcome == AK_UPDATE_OVERFLOWED && report->loss_scale <= AK_LEAST_LOSS_SCALE) {
        return ak_fail(ANEKIT_FAILED, "the gradients overflow fp16 at any loss scale; lower the "
                                      "learning rate if training has diverged, or else use the "
                                      "cpu engine");
    }
    /* Skipping would mend nothing, and so never end. */
    if (report->outcome == AK_UPDATE_VANISHED && !step->adjusts_loss_scale) {
        report->outcome = AK_UPDATE_APPLIED;
        return ak_step_add_note(
            step,
            "gradients vanish in fp16 at this fixed loss scale; raise it, or let it adjust itself");
    }
    return ANEKIT_OK;
}

static anekit_status decide(ak_step *step, const ak_update_options *options,
                            ak_update_report *report) {
    if (step->sum != NULL) {
        AK_TRY(sum_over_processes(step));
    }
    const ak_loss *loss = &step->accumulated.loss;
    if (loss->targets > 0) {
        report->loss = loss->sum / (double)loss->targets;
        report->targets = loss->targets;
        AK_TRY(judge(step, report));
    }
    if (report->outcome == AK_UPDATE_APPLIED) {
        schedule(step, options, report->gradient_norm);
    } else {
        step->state.skipped++;
    }
    if (step->adjusts_loss_scale && loss->targets > 0) {
        ak_adjust_loss_scale(&step->accumulated.range, &step->state);
    }
    return ANEKIT_OK;
}

anekit_status ak_step_update(ak_step *step, const ak_update_options *options,
                             ak_update_report *out_report) {
    *out_report =
        (ak_update_report){.outcome = AK_UPDATE_NO_TARGETS, .loss_scale = step->state.loss_scale};
    AK_TRY(check_options(options));
    anekit_status status = decide(step, options, out_report);
    step->accumulated = (ak_accumulated){0};
    return status;
}
