/* 8-bit tensors: int8 weights, and activations between `quantize` and `dequantize`. */
#ifndef AK_ENGINES_CPU_CODES_H
#define AK_ENGINES_CPU_CODES_H

#include "engines/cpu/plan.h"

/* What a conv or a linear multiplies, with 8-bit operands left in 8 bits where that is possible. */
typedef struct ak_layer {
    ak_view x;
    ak_view weight;
    ak_view scales;       /* absent, or one for each output channel, to apply to the sums */
    ak_view block_scales; /* absent, or [outputs, inputs / AK_WEIGHT_BLOCK] */
    bool is_integral;     /* x holds whole numbers, so the sums are exact and must stay so */
    bool is_quads;        /* both are int8 codes for the integer kernel */
} ak_layer;

/* `depth_unit` is the run of neighbouring inputs that a sum reads: a group's channels. */
ak_layer ak_plan_layer(ak_plan *plan, const ak_node *node, int64_t depth_unit);

/* Codes along `axis`, with each four of them seen as one element. */
ak_view ak_arrange_quads(ak_plan *plan, const ak_view *codes, int axis);

/* The `quantize` that is the only user of `value`, if it has one scale; otherwise null. */
const ak_node *ak_sole_quantizer(const ak_plan *plan, const ak_value *value);

/* The scale and zero point of such a `quantize` or `dequantize`. */
ak_code_move ak_code_rule(const ak_node *node);

/* Marks a `dequantize` as fused if every user takes its codes instead. */
void ak_claim_dequantize(ak_plan *plan, const ak_node *node);

#endif
