/* The walk from outputs back to inputs that applies the gradient rules. */
#ifndef AK_PASSES_DIFFERENTIATE_SWEEP_H
#define AK_PASSES_DIFFERENTIATE_SWEEP_H

#include "passes/differentiate/rule.h"

typedef struct ak_gradient_pair {
    const ak_value *value;
    ak_value *gradient;
} ak_gradient_pair;

/* Adds the backward pass of all that `builder` holds. Takes the gradients of `outputs`, and fills
 * in those of `inputs`. */
anekit_status ak_sweep_backward(anekit_builder *builder, const ak_gradient_pair *outputs,
                                size_t output_count, ak_gradient_pair *inputs, size_t input_count);

#endif
