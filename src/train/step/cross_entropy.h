/* The exact loss over the whole vocabulary, from tiles of logits, with the sums in fp32. */
#ifndef AK_TRAIN_STEP_CROSS_ENTROPY_H
#define AK_TRAIN_STEP_CROSS_ENTROPY_H

#include "anekit/runtime.h"
#include "base/pool.h"

typedef struct ak_cross_entropy {
    anekit_buffer *const *tiles; /* each [tokens, a run of the vocabulary] */
    size_t tile_count;
    const int32_t *targets; /* negative for a token that has none */
    float gradient_scale;   /* unless 0, (softmax - one-hot) times this replaces the logits */
    float *losses;          /* room for one for each token */
} ak_cross_entropy;

/* The sum over the tokens, which is not finite if a logit has overflowed. */
anekit_status ak_cross_entropy_run(const ak_cross_entropy *work, ak_pool *pool, double *out_sum);

#endif
