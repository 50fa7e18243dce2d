/* Runs one micro-batch through the chain. With a queue, the host updates the weights of the next
 * link, or collects the gradients of the last, while the engine runs. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "llm/stage.h"
#include "train/step/cross_entropy.h"
#include "train/step/embedding.h"
#include "train/step/step_state.h"
#include "train/step/watch.h"

#define STREAM_SCALE_STEP 4

typedef struct micro_batch {
    const int32_t *tokens;
    const int32_t *targets;
    double gradient_scale; /* of the logits; 0 if only the loss is wanted */
    double head_gain;      /* a factor of that scale, which the head takes out again */
    ak_loss loss;
} micro_batch;

static int64_t token_count(const ak_step *step) {
    return step->model.batch * step->model.sequence;
}

static anekit_status count_targets(const ak_step *step, micro_batch *batch) {
    if (step->chain.links == NULL) {
        return ak_fail(ANEKIT_FAILED, "training cannot go on after its programs failed to compile");
    }
    int64_t vocabulary = step->parameters->config.vocabulary;
    for (int64_t i = 0; i < token_count(step); i++) {
        int32_t token = batch->tokens[i];
        int32_t target = batch->targets[i];
        bool is_bad_token = token < 0 || token >= vocabulary;
        if (is_bad_token || target < ANEKIT_NO_TARGET || target >= vocabulary) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "%s %" PRId64 " is %d, but the vocabulary has %" PRId64 " tokens",
                           is_bad_token ? "token" : "target", i, is_bad_token ? token : target,
                           vocabulary);
        }
        batch->loss.targets += target != ANEKIT_NO_TARGET;
    }
    return ANEKIT_OK;
}

static anekit_status submit(ak_step *step, const ak_link *link, ak_direction direction,
                            anekit_buffer *const *outputs, anekit_request *out_request) {
    anekit_program *program = link->section->programs[direction];
    for (size_t i = 0; i < anekit_program_segment_count(program); i++) {
        anekit_segment segment = anekit_program_segment(program, i);
        step->counters.dispatches++;
        step->counters.flops += segment.flops;
        step->counters.ane_flops += strcmp(segment.engine, "cpu") != 0 ? segment.flops : 0;
    }
    if (step->queue == NULL) {
        return anekit_run(program, link->inputs[direction], outputs);
    }
    return anekit_queue_submit(step->queue, program, link->inputs[direction], outputs, out_request);
}

/* Waits for the engine, even after a failure. The engine's own failure is the cause of any other.
 */
static anekit_status drain(ak_step *step, anekit_status status) {
    if (step->queue != NULL) {
        AK_TRY(anekit_queue_finish(step->queue));
    }
    return status;
}

/* Raises `peak`, to infinity if the link may have overflowed. */
static anekit_status read_peak(const ak_link *link, ak_direction direction, double *peak) {
    float value = 0;
    if (link->peaks[direction] != NULL) {
        AK_TRY(ak_read_rows(link->peaks[direction], 0, 1, &value));
    }
    *peak = value < AK_SAFE_PEAK ? fmax(*peak, value) : INFINITY;
    return ANEKIT_OK;
}

static anekit_status submit_forward(ak_step *step, const int32_t *tokens) {
    ak_chain *chain = &step->chain;
    AK_TRY(ak_step_refresh_tables(step));
    AK_TRY(ak_embed(&step->model, tokens, step->rows, chain->stream));
    for (size_t i = 0; i < chain->link_count; i++) {
        ak_link *link = &chain->links[i];
        AK_TRY(ak_step_refresh_link(step, link));
        AK_TRY(submit(step, link, AK_FORWARD, link->outputs[AK_FORWARD], NULL));
    }
    return ANEKIT_OK;
}

/* The loss is not finite if anything has overflowed. */
static anekit_status try_forward(ak_step *step, micro_batch *batch) {
    const ak_chain *chain = &step->chain;
    AK_TRY(drain(step, submit_forward(step, batch->tokens)));
    double peak = 0;
    for (size_t i = 0; i < chain->link_count; i++) {
        AK_TRY(read_peak(&chain->links[i], AK_FORWARD, &peak));
    }
    if (!isfinite(peak)) {
        batch->loss.sum = INFINITY;
        return ANEKIT_OK;
    }
    ak_cross_entropy work = {chain->logits, chain->sections[chain->section_count - 1].result_count,
                             batch->targets, (float)batch->gradient_scale, step->rows};
    return ak_cross_entropy_run(&work, step->pool, &batch->loss.sum);
}

static anekit_status run_forward(ak_step *step, micro_batch *batch) {
    step->counters.micro_batches++;
    AK_TRY(try_forward(step, batch));
    while (!isfinite(batch->loss.sum)) {
        if (step->model.dtype == ANEKIT_FP32) {
            return ak_fail(ANEKIT_FAILED, "the loss is not finite; if training has diverged, "
                                          "lower the learning rate");
        }
        if (step->state.stream_scale <= AK_LEAST_STREAM_SCALE) {
            return ak_fail(ANEKIT_FAILED,
                           "the model's activations overflow fp16; lower the learning rate if "
                           "training has diverged, or else use the cpu engine");
        }
        AK_TRY(ak_step_rescale_stream(step, step->state.stream_scale / STREAM_SCALE_STEP));
        AK_TRY(try_forward(step, batch));
    }
    return ANEKIT_OK;
}

static anekit_status collect(ak_step *step, const ak_link *link, anekit_request request,
                             bool is_first) {
    ak_gradient_range *range = &step->accumulated.range;
    if (step->queue != NULL) {
        AK_TRY(anekit_queue_wait(step->queue, request));
    }
    int64_t count = 0;
    int64_t zeros = 0;
    for (size_t i = 0; i < link->section->weight_count; i++) {
        const ak_weight *weight = &link->weights[i];
        if (weight->gradient == NULL) {
            continue;
        }
        ak_gradient_summary summary;
        AK_TRY(ak_weight_collect(weight, !is_first, step->pool, &summary));
        range->peak = fmax(range->peak, summary.largest);
        /* Zeros are usual for unlikely tokens, and for an adapter's A while its B is zero. */
        if (link->section->kind != AK_SECTION_HEAD && weight->parameter->role != AK_ROLE_LORA_A) {
            count += weight->parameter->count;
            zeros += summary.zeros;
        }
    }
    range->has_vanished |= 2 * zeros > count;
    return read_peak(link, AK_BACKWARD, &range->peak);
}

/* The first micro-batch in fp32 writes the parameters' gradients itself. */
static anekit_status run_backward_in_place(ak_step *step) {
    for (size_t i = step->chain.link_count; i-- > 0;) {
        const ak_link *link = &step->chain.links[i];
        AK_TRY(submit(step, link, AK_BACKWARD, link->direct_outputs, NULL));
    }
    return ANEKIT_OK;
}

static anekit_status run_backward_and_collect(ak_step *step, bool is_first) {
    const ak_link *links = step->chain.links;
    anekit_request previous = 0;
    for (size_t i = step->chain.link_count; i-- > 0;) {
        anekit_request request = 0;
        AK_TRY(submit(step, &links[i], AK_BACKWARD, links[i].outputs[AK_BACKWARD], &request));
        if (i + 1 < step->chain.link_count) {
            AK_TRY(collect(step, &links[i + 1], previous, is_first));
        }
        previous = request;
    }
    return collect(step, &links[0], previous, is_first);
}

static anekit_status run_backward(ak_step *step, const micro_batch *batch) {
    bool is_first = step->accumulated.loss.targets == 0;
    if (step->chain.head_factor != NULL) {
        AK_TRY(ak_write_rows(step->chain.head_factor, 0, 1, &(float){1 / (float)batch->head_gain}));
    }
    if (is_first && step->model.dtype == ANEKIT_FP32) {
        AK_TRY(run_backward_in_place(step));
    } else {
        AK_TRY(drain(step, run_backward_and_collect(step, is_first)));
    }
    return ak_embed_backward(&step->model, batch->tokens, step->rows, step->chain.stream_gradient,
                             is_first);
}

anekit_status ak_step_accumulate(ak_step *step, const int32_t *tokens, const int32_t *targets) {
    double scale = step->state.loss_scale / (double)token_count(step);
    double head_gain = step->adjusts_loss_scale ? ak_head_gain(scale) : 1;
    micro_batch batch = {tokens, targets, scale * head_gain, head_gain};
    AK_TRY(count_targets(step, &batch));
    if (batch.loss.targets == 0) {
        return ANEKIT_OK;
    }
    AK_TRY(run_forward(step, &batch));
    ak_accumulated *accumulated = &step->accumulated;
    anekit_status status = run_backward(step, &batch);
    if (status != ANEKIT_OK) {
        *accumulated = (ak_accumulated){0};
        return status;
    }
    /* The logits' own gradients come up to their scale, and no program watches them. */
    double top = scale < AK_SAFE_PEAK ? scale : INFINITY;
    accumulated->range.peak = fmax(accumulated->range.peak, top);
    accumulated->loss.sum += batch.loss.sum;
    accumulated->loss.targets += batch.loss.targets;
    return ANEKIT_OK;
}

anekit_status ak_step_evaluate(ak_step *step, const int32_t *tokens, const int32_t *targets,
                               ak_loss *loss) {
    micro_batch batch = {tokens, targets};
    AK_TRY(count_targets(step, &batch));
    if (batch.loss.targets > 0) {
        AK_TRY(run_forward(step, &batch));
    }
    loss->sum += batch.loss.sum;
    loss->targets += batch.loss.targets;
    return ANEKIT_OK;
}
