#include "llm/sampler.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/fp32/kernels.h"

anekit_status ak_sampler_create(const anekit_generate_options *options, size_t vocabulary,
                                ak_sampler *out_sampler) {
    /* The generator never leaves zero. */
    uint64_t state = options->seed != 0 ? options->seed : 0x9e3779b97f4a7c15U;
    *out_sampler = (ak_sampler){*options, (int64_t)vocabulary, state};
    if (!(options->temperature >= 0 && isfinite(options->temperature))) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the temperature must be 0 or more, not %g",
                       options->temperature);
    }
    if (!(options->top_p >= 0 && options->top_p <= 1)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "top-p must be from 0 to 1, not %g",
                       options->top_p);
    }
    out_sampler->probabilities = ak_alloc(vocabulary, sizeof(float));
    out_sampler->candidates = ak_alloc(vocabulary, sizeof(int32_t));
    bool has_memory = out_sampler->probabilities != NULL && out_sampler->candidates != NULL;
    return has_memory ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

void ak_sampler_release(ak_sampler *sampler) {
    ak_free(sampler->probabilities);
    ak_free(sampler->candidates);
}

/* xorshift64*, as in llama2.c, so that a seed gives the text that it gives there. */
static double draw(ak_sampler *sampler) {
    sampler->state ^= sampler->state >> 12;
    sampler->state ^= sampler->state << 25;
    sampler->state ^= sampler->state >> 27;
    return (double)((sampler->state * 0x2545f4914f6cdd1dU) >> 40) * 0x1p-24;
}

static bool is_likelier(const ak_sampler *sampler, int64_t a, int64_t b) {
    return sampler->probabilities[sampler->candidates[a]] >
           sampler->probabilities[sampler->candidates[b]];
}

static void swap_candidates(const ak_sampler *sampler, int64_t a, int64_t b) {
    int32_t held = sampler->candidates[a];
    sampler->candidates[a] = sampler->candidates[b];
    sampler->candidates[b] = held;
}

static void sift_down(const ak_sampler *sampler, int64_t at, int64_t size) {
    for (int64_t child = 2 * at + 1; child < size; child = 2 * at + 1) {
        child += child + 1 < size && is_likelier(sampler, child + 1, child);
        if (!is_likelier(sampler, child, at)) {
            return;
        }
        swap_candidates(sampler, at, child);
        at = child;
    }
}

/* Takes candidates off a heap, likeliest first, to the end of the array. Only as many are sorted as
 * are kept. Returns how many, and their total. */
static int64_t take_likeliest(const ak_sampler *sampler, int64_t size, int64_t most, double enough,
                              double *out_total) {
    int64_t taken = 0;
    for (int64_t at = size / 2; at >= 0; at--) {
        sift_down(sampler, at, size);
    }
    for (*out_total = 0; taken < most && taken < size && *out_total <= enough; taken++) {
        *out_total += sampler->probabilities[sampler->candidates[0]];
        swap_candidates(sampler, 0, size - 1 - taken);
        sift_down(sampler, 0, size - 1 - taken);
    }
    return taken;
}

/* Top-k comes first, and top-p is a share of what that leaves. */
static int32_t choose(ak_sampler *sampler) {
    const anekit_generate_options *options = &sampler->options;
    int64_t size = 0;
    double total = 0;
    for (int64_t token = sampler->vocabulary - 1; token >= 0; token--) {
        if (sampler->probabilities[token] > 0) {
            sampler->candidates[size++] = (int32_t)token;
            total += sampler->probabilities[token];
        }
    }
    int64_t kept = size;
    if (options->top_k > 0 && options->top_k < (size_t)size) {
        kept = take_likeliest(sampler, size, (int64_t)options->top_k, INFINITY, &total);
    }
    if (options->top_p > 0 && options->top_p < 1) {
        kept = take_likeliest(sampler, size, kept, options->top_p * total, &total);
    }
    double left = draw(sampler) * total;
    int64_t at = size - 1;
    for (; at > size - kept; at--) {
        left -= sampler->probabilities[sampler->candidates[at]];
        if (left < 0) {
            break;
        }
    }
    return sampler->candidates[at];
}

anekit_status ak_sample(ak_sampler *sampler, const float *logits, int32_t *out_token) {
    const ak_kernels *kernels = ak_kernels_current();
    int64_t count = sampler->vocabulary;
    float largest = 0;
    kernels->rows(&(ak_rows){AK_ROW_MAX, 1, count, logits, &largest, .scale = 1});
    if (!isfinite(largest)) {
        return ak_fail(ANEKIT_FAILED,
                       "the model's logits are not finite; its weights may be corrupt");
    }
    float sharpness =
        sampler->options.temperature > 0 ? (float)(1 / sampler->options.temperature) : INFINITY;
    if (isinf(sharpness)) {
        *out_token = 0;
        while (logits[*out_token] != largest) {
            ++*out_token;
        }
        return ANEKIT_OK;
    }
    float *probabilities = sampler->probabilities;
    kernels->map(&(ak_map){AK_MAP_AFFINE, 1, -largest, 1, count, {logits}, .out = probabilities});
    kernels->map(&(ak_map){AK_MAP_AFFINE,
                           fmaxf(sharpness, 1e-30F),
                           0,
                           1,
                           count,
                           {probabilities},
                           .out = probabilities});
    kernels->rows(&(ak_rows){AK_ROW_SOFTMAX, 1, count, probabilities, probabilities});
    *out_token = choose(sampler);
    return ANEKIT_OK;
}
