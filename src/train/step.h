/* One optimizer step of a transformer: micro-batches forward and backward, then AdamW.
 *
 * Given the same options, parameters, state and tokens, the results are the same to the bit. */
#ifndef AK_TRAIN_STEP_H
#define AK_TRAIN_STEP_H

#include "anekit/runtime.h"
#include "anekit/train.h"
#include "train/parameters.h"

typedef struct ak_step ak_step;

/* Replaces both arrays with their sums over all processes. */
typedef anekit_status ak_sum_hook(void *context, float *gradients, int64_t gradient_count,
                                  double *totals, int64_t total_count);

typedef struct ak_step_options {
    const char *engine; /* these three are as in anekit_compile_options */
    const char *chip;
    int threads;
    int64_t sequence; /* a micro-batch is [batch, sequence] tokens */
    int64_t batch;
    bool recomputes;   /* the backward pass runs each layer again, rather than keep activations */
    double loss_scale; /* 0 adjusts it in fp16 and uses none in fp32; else a fixed power of two */
    ak_sum_hook *sum;  /* optional: each update calls it once, before it decides anything */
    void *sum_context;
} ak_step_options;

/* The step reads the parameters' values now, so restore them first. They must outlive it. */
anekit_status ak_step_create(ak_parameters *parameters, const ak_step_options *options,
                             ak_step **out_step);
void ak_step_free(ak_step *step);

typedef struct ak_loss {
    double sum; /* in nats */
    int64_t targets;
} ak_loss;

/* Both take [batch, sequence] tokens, and for each the token that should follow it. Evaluating adds
 * to `loss`, and leaves the gradients alone. */
anekit_status ak_step_accumulate(ak_step *step, const int32_t *tokens, const int32_t *targets);
anekit_status ak_step_evaluate(ak_step *step, const int32_t *tokens, const int32_t *targets,
                               ak_loss *loss);

typedef struct ak_update_options {
    double learning_rate;
    double beta1;
    double beta2;
    double epsilon;
    double weight_decay; /* of matrices; gains and biases have none */
    double clip;         /* the largest norm of the whole gradient; 0 for any */
} ak_update_options;

typedef enum ak_update_outcome {
    AK_UPDATE_APPLIED,
    AK_UPDATE_OVERFLOWED, /* skipped; a scale that is not fixed has been lowered */
    AK_UPDATE_VANISHED,   /* skipped, and the scale raised; a fixed scale gets a note instead */
    AK_UPDATE_NO_TARGETS, /* skipped */
} ak_update_outcome;

typedef struct ak_update_report {
    ak_update_outcome outcome;
    double loss; /* the mean over the targets of all micro-batches and processes */
    int64_t targets;
    double gradient_norm; /* before clipping; infinite after an overflow */
    double loss_scale;    /* that these gradients had */
} ak_update_report;

/* Applies the mean gradient of what was accumulated since the last update. It fails, and leaves the
 * parameters as they were, for an overflow that no loss scale can mend. */
anekit_status ak_step_update(ak_step *step, const ak_update_options *options,
                             ak_update_report *out_report);

/* An update may leave work to overlap the next forward pass. Call this before reading the
 * parameters' values or moments. It changes no result. */
anekit_status ak_step_settle(ak_step *step);

/* Before an update: the parameters' gradients times this are those of the mean loss. */
double ak_step_gradient_factor(const ak_step *step);

/* With the parameters' values and moments, all that a resumed run needs. */
typedef struct ak_step_state {
    int64_t updates; /* that were applied */
    int64_t skipped;
    double loss_scale;
    int64_t steady_updates; /* in a row that had room for a larger loss scale */
    double stream_scale;    /* of the residual stream in fp16 */
} ak_step_state;

ak_step_state ak_step_get_state(const ak_step *step);
anekit_status ak_step_set_state(ak_step *step, const ak_step_state *state);

/* Since the step was created. */
typedef struct ak_step_counters {
    int64_t compiles;
    int64_t micro_batches; /* accumulated or evaluated */
    int64_t dispatches;    /* runs of a segment */
    double flops;
    double ane_flops;
} ak_step_counters;

ak_step_counters ak_step_get_counters(const ak_step *step);

/* The engine that was asked for, or the one that "auto" chose. */
const char *ak_step_engine(const ak_step *step);

/* What the user should be told, such as that the layers had to be split. Null past the last. */
const char *ak_step_note(const ak_step *step, size_t index);

/* Builds the programs that a step would have, and compiles none. They are in fp32 if the engine is
 * "cpu", and otherwise in fp16. */
anekit_status ak_step_visit_models(const ak_parameters *parameters, const ak_step_options *options,
                                   anekit_step_visitor *visit, void *context);

#endif
