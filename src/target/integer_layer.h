/* A conv or linear that the hardware runs on int8 weights, with all its scales folded into one for
 * each output channel. `sim` and the HWX compiler both take the layer's numbers from here. */
#ifndef AK_TARGET_INTEGER_LAYER_H
#define AK_TARGET_INTEGER_LAYER_H

#include "ir/affine.h"

/* Its result is sum * scales[filter] + biases[filter], rounded once: to fp16 or, if it has a
 * `quantize`, to that op's integers. */
typedef struct ak_integer_layer {
    ak_affine weights;
    const ak_value *codes;   /* the int8 input, or null if the input is fp16 */
    const ak_node *relu;     /* between the layer and `quantize`, or null */
    const ak_node *quantize; /* or null */
    double input_scale;      /* of `codes`, else 1 */
    double output_scale;     /* of `quantize`, else 1 */
    double *scales;          /* 11 significant bits each */
    uint16_t *biases;        /* fp16, or null */
    int shift;               /* times 2^shift, the scales and the biases are all exact in fp16 */
} ak_integer_layer;

/* By value id: the node that is a value's only use, or null. Null on failure. */
const ak_node **ak_sole_consumers(const ak_graph *graph, ak_arena *arena);

/* Fills in all but the numbers. False unless the weights are symmetric int8, and either the input
 * is symmetric int8 or the result goes to a symmetric int8 `quantize`. */
bool ak_integer_layer_of(const ak_node *node, const ak_node *const *consumers,
                         ak_integer_layer *out_layer);

/* Works out the numbers. `biases` is the layer's own, in fp16, or null. */
anekit_status ak_integer_layer_scale(ak_integer_layer *layer, const uint16_t *biases,
                                     ak_arena *arena);

#endif
