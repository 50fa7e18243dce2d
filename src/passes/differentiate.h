/* Reverse-mode differentiation of a graph whose shapes are static. */
#ifndef AK_PASSES_DIFFERENTIATE_H
#define AK_PASSES_DIFFERENTIATE_H

#include "ir/graph.h"

/* The gradient of the port NAME is the port NAME_grad, of the same type. */
#define AK_GRADIENT_SUFFIX "_grad"

typedef struct ak_gradient_spec {
    const char *const *inputs; /* to differentiate by; none means every float input */
    size_t input_count;
    const char *const *outputs; /* that are given a gradient; none means every float output */
    size_t output_count;
} ak_gradient_spec;

/* One graph that recomputes what it needs of `graph`.
 *   inputs:  those of `graph`, then the gradient of each of spec->outputs
 *   outputs: those of `graph` if `keeps_outputs`, then the gradient of each of spec->inputs */
anekit_status ak_differentiate(const ak_graph *graph, const ak_gradient_spec *spec,
                               bool keeps_outputs, ak_graph **out_graph);

/* Two graphs. The results of products, and whatever else is dear to recompute, pass from one to the
 * other through ports of the same name.
 *   forward inputs:   those of `graph`
 *   forward outputs:  those of `graph`, then the saved values, saved_0, saved_1 and so on
 *   backward inputs:  those inputs and outputs of `forward` that it reads, in that order, then the
 *                     gradient of each of spec->outputs
 *   backward outputs: the gradient of each of spec->inputs */
anekit_status ak_differentiate_pair(const ak_graph *graph, const ak_gradient_spec *spec,
                                    ak_graph **out_forward, ak_graph **out_backward);

#endif
