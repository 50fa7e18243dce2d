/* Gradients of a model, as another model that any engine runs.
 *
 *     anekit_expose_weights(model, NULL, &trainable, &weights);     constants become inputs
 *     anekit_differentiate(trainable, &options, &step);             gains loss_grad, gives w_grad
 *     ... compile `step`; run it, and update `weights`, many times ...
 *     anekit_replace_weights(model, NULL, &weights, &trained);      ready to run or save
 *
 * The gradient of the port NAME is the port NAME_grad, of the same type. The gradients of outputs
 * are inputs: for a loss, give 1, or a loss scale. See docs/autodiff.md. */
#ifndef ANEKIT_AUTODIFF_H
#define ANEKIT_AUTODIFF_H

#include "anekit/model.h"

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_gradient_options {
    const char *const *inputs; /* to differentiate by; by default every float input */
    size_t input_count;
    const char *const *outputs; /* that are given a gradient; by default every float output */
    size_t output_count;
    bool keep_outputs;         /* anekit_differentiate also gives the model's own outputs */
    const char *function;      /* by default the model's default function */
    const anekit_port *shapes; /* for flexible inputs, as in anekit_compile_options */
    size_t shape_count;
} anekit_gradient_options;

/* Makes one model that runs the function and then its backward pass.
 *   inputs:  the function's, then the gradient of each chosen output
 *   outputs: the function's if `keep_outputs`, then the gradient of each chosen input
 * An op that a gradient must pass and cannot is ANEKIT_UNSUPPORTED. Weights may be absent. */
ANEKIT_API anekit_status anekit_differentiate(const anekit_model *model,
                                              const anekit_gradient_options *options,
                                              anekit_model **out_model);

/* Makes two models, for when the gradients of the outputs depend on other work.
 *   forward inputs:   the function's
 *   forward outputs:  the function's, then saved_0, saved_1 and so on
 *   backward inputs:  those ports of `forward` that it reads, under the same names, then the
 *                     gradient of each chosen output
 *   backward outputs: the gradient of each chosen input */
ANEKIT_API anekit_status anekit_differentiate_pair(const anekit_model *model,
                                                   const anekit_gradient_options *options,
                                                   anekit_model **out_forward,
                                                   anekit_model **out_backward);

/* Values of weights, by the names of their constants. */
typedef struct anekit_weights {
    anekit_named_array *items;
    size_t count;
} anekit_weights;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_expose_options {
    const char *const *names; /* of float constants; by default all that can be trained */
    size_t name_count;
    const char *function;
} anekit_expose_options;

/* Makes a model of one function whose weights are inputs, after its own and in the order of
 * `out_weights`. That gets a copy of their values; release it with anekit_weights_free. */
ANEKIT_API anekit_status anekit_expose_weights(const anekit_model *model,
                                               const anekit_expose_options *options,
                                               anekit_model **out_model,
                                               anekit_weights *out_weights);
ANEKIT_API void anekit_weights_free(anekit_weights *weights);

/* Makes a model of one function (null for the default) with new values in the named constants.
 * Each has its constant's shape, and is converted to its dtype. */
ANEKIT_API anekit_status anekit_replace_weights(const anekit_model *model, const char *function,
                                                const anekit_weights *weights,
                                                anekit_model **out_model);

#endif
