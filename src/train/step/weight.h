/* A parameter, or a run of its rows, as the programs see it; and the host's work on it. */
#ifndef AK_TRAIN_STEP_WEIGHT_H
#define AK_TRAIN_STEP_WEIGHT_H

#include "anekit/runtime.h"
#include "base/pool.h"
#include "kernels/fp32/training.h"
#include "train/parameters.h"

typedef struct ak_weight {
    const ak_parameter *parameter;
    int64_t first_row;
    anekit_type type;
    anekit_buffer *buffer;   /* null if only the host reads it */
    anekit_buffer *gradient; /* of one micro-batch; null if it is frozen */
} ak_weight;

/* Of its first element, in the parameter's arrays. */
int64_t ak_weight_offset(const ak_weight *weight);

/* Copies its values into its buffer. */
anekit_status ak_weight_upload(const ak_parameters *parameters, const ak_weight *weight);

/* Adds the micro-batch's gradient to the parameter's, or replaces that. The summary has the largest
 * magnitude in it, which is never NaN, and its number of zeros. */
anekit_status ak_weight_collect(const ak_weight *weight, bool adds, ak_pool *pool,
                                ak_gradient_summary *out_summary);

/* AdamW, with all but the arrays of `settings`. It refreshes a buffer in fp16 too. */
anekit_status ak_weight_update(const ak_weight *weight, const ak_adamw_run *settings,
                               ak_pool *pool);

/* Of all gradients together. */
double ak_gradient_norm(const ak_parameters *parameters, ak_pool *pool);

#endif
