/* Predicts a preset's training and prefill on a chip. Nothing is timed: the engine's part is the
 * plan of the very graphs that `train` and `generate` run, and the host's is counted from the bytes
 * that it moves. docs/cost-model.md gives the method. */
#include <math.h>
#include <stdio.h>

#include "llm/llm.h"
#include "target/cost/timing.h"
#include "train/step.h"

#define SEQUENCE 256
#define PROMPT 512

/* What the host reads and writes for each parameter. */
#define COLLECT_BYTES (2 + 4)     /* an fp16 gradient into the fp32 sum */
#define ADD_BYTES 4               /* the sum so far, after the first micro-batch */
#define NORM_BYTES 4              /* the gradient again, for clipping */
#define ADAMW_BYTES (16 + 12 + 2) /* four arrays in, three out, and the engine's fp16 copy */

/* The loss reads each fp16 logit twice and writes its gradient, with an exponential each time. */
#define LOGIT_BYTES 6
#define LOGIT_OPERATIONS 2

typedef struct forecast {
    const char *chip;
    ak_rates rates;
    ak_llm_config config;
    double engine_us;
    double low_us;
    double high_us;

    double host_us;
    double hidden_us; /* the part of that which runs while the engine does */
    double traffic;   /* of the engine */
} forecast;

static void add_plan(forecast *self, const anekit_plan *plan, double runs) {
    self->engine_us += runs * plan->latency_us;
    self->traffic += runs * plan->traffic;
    self->low_us += runs * plan->latency_low_us;
    self->high_us += runs * plan->latency_high_us;
}

static void add_host(forecast *self, double bytes, double operations) {
    const ak_rates *rates = &self->rates;
    self->host_us += bytes / ak_cpu_bytes_per_us(rates) + 1e-3 * operations /
                                                              AK_RATE(rates, cpu_other_gflops) /
                                                              AK_RATE(rates, host_speed);
}

/* Work behind the queue is hidden only as far as the engine leaves DRAM free for it. */
static void add_queued_host(forecast *self, double bytes) {
    add_host(self, bytes, 0);
    double spare_bytes = self->engine_us * ak_cpu_bytes_per_us(&self->rates) - self->traffic;
    self->hidden_us += fmax(fmin(bytes, spare_bytes), 0) / ak_cpu_bytes_per_us(&self->rates);
}

static void print_row(const forecast *self, const char *name, double tokens) {
    double waited_us = self->host_us - self->hidden_us;
    double total_us = self->engine_us + waited_us;
    double host_factor = exp(AK_RATE(&self->rates, rough_spread));
    (void)printf("| %s | %.0f | %.0f to %.0f | %.0f | %.0f | %.0f%% | %.0f |\n", name,
                 1e6 * tokens / total_us, 1e6 * tokens / (self->high_us + waited_us * host_factor),
                 1e6 * tokens / (self->low_us + waited_us / host_factor), 1e-3 * self->engine_us,
                 1e-3 * self->host_us, 100 * waited_us / total_us,
                 1e6 * tokens / (self->engine_us + self->host_us));
}

typedef struct step_forecast {
    forecast sum;
    int64_t micro_batches;
} step_forecast;

static anekit_status add_program(void *context, const char *name, const anekit_model *model,
                                 int64_t runs) {
    step_forecast *step = context;
    anekit_plan *plan = NULL;
    anekit_status status =
        anekit_plan_create(model, &(anekit_plan_options){.chip = step->sum.chip}, &plan);
    AK_TRY(ak_with_context(status, "%s", name));
    add_plan(&step->sum, plan, (double)(runs * step->micro_batches));
    anekit_plan_free(plan);
    return ANEKIT_OK;
}

static anekit_status predict_training(const forecast *blank, const ak_parameters *parameters,
                                      int64_t batch, int64_t micro_batches) {
    step_forecast step = {*blank, micro_batches};
    ak_step_options options = {
        .engine = "sim", .chip = blank->chip, .sequence = SEQUENCE, .batch = batch};
    AK_TRY(ak_step_visit_models(parameters, &options, add_program, &step));
    double tokens = (double)(SEQUENCE * batch * micro_batches);
    double logits = tokens * (double)blank->config.vocabulary;
    /* The embedding, which is the head too, is needed at once, so its part is never hidden. */
    double count = (double)parameters->trained_count;
    double table = (double)(blank->config.vocabulary * blank->config.width);
    double bytes_each =
        (double)(micro_batches * (COLLECT_BYTES + ADD_BYTES) - ADD_BYTES + ADAMW_BYTES);
    add_queued_host(&step.sum, (count - table) * bytes_each);
    add_host(&step.sum, table * bytes_each + count * NORM_BYTES + logits * LOGIT_BYTES,
             logits * LOGIT_OPERATIONS);
    char name[64];
    (void)snprintf(name, sizeof name, "Training, `--batch %d --accumulate %d`", (int)batch,
                   (int)micro_batches);
    print_row(&step.sum, name, tokens);
    return ANEKIT_OK;
}

/* The first token and the head run on the CPU, which also copies the cache in and out. */
static anekit_status predict_prefill(forecast sum) {
    const ak_llm_config *config = &sum.config;
    anekit_plan *plan = NULL;
    AK_TRY(ak_ane_plan_chunk(config, (ak_chunk){0, 1},
                             &(anekit_plan_options){.chip = sum.chip, .engine = "cpu"}, &plan));
    sum.host_us = plan->latency_us;
    anekit_plan_free(plan);
    ak_chunk last = {PROMPT - AK_LARGEST_CHUNK, AK_LARGEST_CHUNK};
    AK_TRY(ak_ane_plan_chunk(config, last, &(anekit_plan_options){.chip = sum.chip}, &plan));
    int64_t copied_tokens = 0;
    for (int64_t done = 0; done < PROMPT; done += AK_LARGEST_CHUNK) {
        add_plan(&sum, plan, 1);
        copied_tokens += done + AK_LARGEST_CHUNK;
    }
    anekit_plan_free(plan);
    int64_t cached = 2 * config->layers * config->kv_heads * config->head_size;
    add_host(&sum, (double)(4 * cached * copied_tokens + 2 * config->vocabulary * config->width),
             0);
    print_row(&sum, "Prefill", PROMPT);
    return ANEKIT_OK;
}

static anekit_status predict(const char *preset, const char *chip, ak_parameters *parameters) {
    forecast blank = {chip};
    ak_platform platform = {.api = AK_API_INMEM};
    AK_TRY(ak_variant_find(chip, &platform.variant));
    AK_TRY(ak_preset_find(preset, &blank.config));
    blank.rates = ak_rates_for(NULL, platform);
    /* Laid out, but never drawn or touched. */
    *parameters = (ak_parameters){.config = blank.config, .ties_head = true};
    AK_TRY(ak_parameters_lay_out(parameters));
    (void)printf(
        "| Predicted | Tokens/s | Interval | Engine, ms | Host, ms | Waiting for the host | "
        "Tokens/s if none is hidden |\n"
        "|---|---|---|---|---|---|---|\n");
    AK_TRY(predict_training(&blank, parameters, 10, 1));

    AK_TRY(predict_training(&blank, parameters, 2, 5));
    AK_TRY(predict_training(&blank, parameters, 1, 10));
    AK_TRY(predict_prefill(blank));
    int64_t least = 0;
    AK_TRY(ak_least_ane_tokens(&blank.config, chip, &least));
    if (least < INT64_MAX) {
        (void)printf("\n`auto` gives the engine a prompt of %d tokens or more.\n", (int)least);
    }
    return ANEKIT_OK;
}

int main(int argc, char **argv) {
    if (argc > 3) {
        (void)fprintf(stderr, "usage: bench_predict [PRESET [CHIP]]\n");
        return 2;
    }
    ak_parameters parameters = {0};
    anekit_status status =
        predict(argc > 1 ? argv[1] : "stories110m", argc > 2 ? argv[2] : "m4", &parameters);
    if (status != ANEKIT_OK) {
        (void)fprintf(stderr, "%s\n", anekit_error_message());
    }
    ak_parameters_release(&parameters);
    return status == ANEKIT_OK ? 0 : 1;
}
