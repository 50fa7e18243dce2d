/* How long a prompt must be to repay the Neural Engine. */
#include "base/checked.h"
#include "llm/llm.h"

/* All layers are alike, so one is planned. They share their calls. */
static anekit_status predict_us(const ak_llm_config *config, const char *chip, const char *engine,
                                int64_t tokens, double *out_us) {
    ak_llm_config one_layer = *config;
    one_layer.layers = 1;
    anekit_plan *plan = NULL;
    AK_TRY(ak_ane_plan_chunk(&one_layer, (ak_chunk){0, tokens},
                             &(anekit_plan_options){.chip = chip, .engine = engine}, &plan));
    double call_us = plan->segment_count == 1 ? plan->segments[0].dispatch_us : 0;
    *out_us = call_us + (plan->latency_us - call_us) * (double)config->layers;
    anekit_plan_free(plan);
    return ANEKIT_OK;
}

anekit_status ak_least_ane_tokens(const ak_llm_config *config, const char *chip,
                                  int64_t *out_tokens) {
    /* A text's first token runs on cpu anyway, and reads all the weights for itself. */
    double first_token_us = 0;
    AK_TRY(predict_us(config, chip, "cpu", 1, &first_token_us));
    for (int64_t tokens = 2; tokens <= AK_LARGEST_CHUNK; tokens *= 2) {
        int64_t size = ak_ane_chunk_size(tokens);
        double cpu_us = 0;
        double chunk_us = 0;
        AK_TRY(predict_us(config, chip, "cpu", tokens, &cpu_us));
        AK_TRY(predict_us(config, chip, "ane", size, &chunk_us));
        if (first_token_us + chunk_us * (double)ak_ceil_div(tokens, size) < cpu_us) {
            *out_tokens = tokens;
            return ANEKIT_OK;
        }
    }
    *out_tokens = INT64_MAX;
    return ANEKIT_OK;
}
