/* The one matrix product behind conv, linear, matmul and einsum. */
#ifndef AK_ENGINES_CPU_PRODUCT_H
#define AK_ENGINES_CPU_PRODUCT_H

#include "engines/cpu/epilogue.h"
#include "engines/cpu/patches.h"

/* The axis of `b` at which its depth starts. */
#define AK_WEIGHT_DEPTH 2

typedef struct ak_product_operands {
    ak_view a;                 /* a grid whose columns are the depth */
    const ak_patches *patches; /* or else these, in place of `a` */
    ak_view b;                 /* as ak_plan_pack takes it */
    ak_view bias;              /* absent, or [groups * columns] */
    ak_view scales;            /* the same; they apply before the bias */
    ak_view block_scales;      /* absent, or as `b` with one step of depth for each block */
    bool is_quads;             /* each element of `a` and `b` is four int8 codes */
} ak_product_operands;

void ak_plan_product_into(ak_plan *plan, const ak_product_operands *operands,
                          const ak_epilogue *epilogue);

/* Computes `result`, whose grid is [outer, rows, groups, columns], and what can be fused after it.
 */
void ak_plan_product(ak_plan *plan, const ak_product_operands *operands, const ak_value *result,
                     const ak_grid *grid);

#endif
