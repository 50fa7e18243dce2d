/* Chooses the power of two that keeps gradients within fp16. The Neural Engine drops products below
 * 2^-16 and overflows at 2^15, so the scale follows the largest value of each backward pass. */
#ifndef AK_TRAIN_STEP_LOSS_SCALE_H
#define AK_TRAIN_STEP_LOSS_SCALE_H

#include "train/step.h"

#define AK_FIRST_LOSS_SCALE 1024.0
#define AK_LEAST_LOSS_SCALE 0x1p-10
#define AK_LARGEST_LOSS_SCALE 0x1p30

/* What the backward passes of one update have shown. */
typedef struct ak_gradient_range {
    double peak;       /* infinite after an overflow */
    bool has_vanished; /* most gradients of some layer are zero */
} ak_gradient_range;

bool ak_is_loss_scale(double scale);

/* The further power of two for the logits' gradient, given its scale without. The head sums a term
 * for each token of the vocabulary, and most would otherwise be too small to count. */
double ak_head_gain(double logit_scale);

ak_update_outcome ak_judge_gradients(const ak_gradient_range *range, double scale);

/* Sets the scale for the next update. */
void ak_adjust_loss_scale(const ak_gradient_range *range, ak_step_state *state);

#endif
