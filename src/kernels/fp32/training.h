/* The arguments of the kernels that do the host's share of a training step. They are called
 * through ak_kernels_current(). Strides count elements.
 *
 * A result depends only on the call's arguments. So that it does not depend on the number of
 * threads either, split work into pieces of a fixed size, and combine summaries in order. */
#ifndef AK_KERNELS_FP32_TRAINING_H
#define AK_KERNELS_FP32_TRAINING_H

#include <stdbool.h>
#include <stdint.h>

/* sums = from * scale, or sums += from * scale. */
typedef struct ak_gradient_block {
    int64_t rows;
    int64_t columns;
    const void *from;
    bool is_half;
    int64_t from_stride;
    float scale;
    float *sums; /* null to measure only */
    int64_t sum_stride;
    bool adds;
} ak_gradient_block;

typedef struct ak_gradient_summary {
    double sum_of_squares; /* of the new sums */
    float largest;         /* magnitude in `from`; not finite if any element is not */
    int64_t zeros;         /* in `from` */
} ak_gradient_summary;

/* One AdamW update, as PyTorch defines it. */
typedef struct ak_adamw_run {
    int64_t count;
    float *weights;
    float *first_moments;
    float *second_moments;
    const float *gradients;
    uint16_t *halves;     /* null, or receives the new weights in fp16 */
    float gradient_scale; /* undoes the loss scale, and clips */
    double learning_rate;
    double beta1;
    double beta2;
    double epsilon;
    double weight_decay;
    int64_t step; /* from 1 */
} ak_adamw_run;

/* The logits of some tokens, one to a row, for a tile of the vocabulary.
 *
 * Cross-entropy takes two passes. `fold_logits` sees every tile, starting from maxima of -FLT_MAX
 * and totals of 0; a row's loss is then maximum + log(total) - the target's logit, and is not
 * finite if a logit overflowed. `logit_gradients` gives (softmax - one-hot) * scale for a tile. */
typedef struct ak_logit_tile {
    int64_t rows;
    int64_t columns;
    int64_t first_token; /* of column 0 */
    const void *logits;
    bool is_half; /* of the gradients too */
    int64_t stride;
    const int32_t *targets; /* [rows]; a row with a negative one gets gradients of 0 */
    float *maxima;          /* [rows] */
    float *totals;          /* [rows] */
    float *target_logits;   /* [rows]; set by the tile that holds the target */
    float scale;
    void *gradients; /* may be `logits` */
    int64_t gradient_stride;
} ak_logit_tile;

#endif
