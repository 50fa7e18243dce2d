#include "llm/rope.h"

#include <math.h>

static double ramp(double value, double low, double high) {
    return fmin(fmax((value - low) / (high > low ? high - low : 1e-3), 0), 1);
}

/* The pair that turns this often over the original context. */
static double pair_with_turns(const ak_llm_config *config, double turns) {
    return (double)config->head_size * log(config->rope.original_context / (turns * 2 * M_PI)) /
           (2 * log(config->rope.base));
}

/* How far a pair is slowed, from not at all to the whole factor. */
static double scaled_share(const ak_llm_config *config, int64_t pair, double frequency) {
    const ak_rope *rope = &config->rope;
    switch (rope->kind) {
    case AK_ROPE_LINEAR:
        return 1;
    case AK_ROPE_LLAMA3:
        return 1 - ramp(rope->original_context * frequency / (2 * M_PI), rope->low_turns,
                        rope->high_turns);
    case AK_ROPE_YARN:
        return ramp(
            (double)pair, fmax(floor(pair_with_turns(config, rope->high_turns)), 0),
            fmin(ceil(pair_with_turns(config, rope->low_turns)), (double)config->head_size - 1));
    default:
        return 0;
    }
}

void ak_rope_frequencies(const ak_llm_config *config, float *out_frequencies) {
    const ak_rope *rope = &config->rope;
    if (rope->divisors != NULL) {
        ak_stored_row(rope->divisors, 0, out_frequencies);
    }
    for (int64_t pair = 0; pair < config->head_size / 2; pair++) {
        double frequency = pow(rope->base, -2.0 * (double)pair / (double)config->head_size);
        double share = scaled_share(config, pair, frequency);
        frequency *= share > 0 ? 1 - share + share / rope->factor : 1;
        out_frequencies[pair] = (float)(frequency / (rope->divisors ? out_frequencies[pair] : 1));
    }
}

void ak_rope_tables(const ak_llm_config *config, const float *frequencies, int64_t position,
                    float *out_cosines, float *out_sines) {
    const ak_rope *rope = &config->rope;
    int64_t pairs = config->head_size / 2;
    double gain = rope->kind == AK_ROPE_YARN ? 1 + 0.1 * log(fmax(rope->factor, 1)) : 1;
    gain = rope->gain > 0 ? rope->gain : gain;
    for (int64_t pair = 0; pair < pairs; pair++) {
        int64_t first = rope->pairs_neighbours ? 2 * pair : pair;
        int64_t second = rope->pairs_neighbours ? first + 1 : first + pairs;
        /* In fp32, as the models were trained. */
        float angle = (float)position * frequencies[pair];
        out_cosines[first] = (float)gain * cosf(angle);
        out_cosines[second] = out_cosines[first];
        out_sines[second] = (float)gain * sinf(angle);
        out_sines[first] = -out_sines[second];
    }
}
