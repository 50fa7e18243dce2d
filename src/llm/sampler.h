/* Chooses a token from logits. Nothing is allocated after it is created. */
#ifndef AK_LLM_SAMPLER_H
#define AK_LLM_SAMPLER_H

#include "anekit/llm.h"
#include "base/error.h"

typedef struct ak_sampler {
    anekit_generate_options options;
    int64_t vocabulary;
    uint64_t state;
    float *probabilities;
    int32_t *candidates;
} ak_sampler;

/* Release the sampler whatever the outcome. */
anekit_status ak_sampler_create(const anekit_generate_options *options, size_t vocabulary,
                                ak_sampler *out_sampler);
void ak_sampler_release(ak_sampler *sampler);

/* Fails if the logits are not numbers. */
anekit_status ak_sample(ak_sampler *sampler, const float *logits, int32_t *out_token);

#endif
