/* Large products through Apple's Accelerate, the only way to a Mac's matrix unit. */
#ifndef AK_ENGINES_CPU_ACCELERATE_H
#define AK_ENGINES_CPU_ACCELERATE_H

#include "engines/cpu/product.h"

/* cblas_sgemm. */
typedef void ak_sgemm(int layout, int transpose_a, int transpose_b, int rows, int columns,
                      int depth, float alpha, const float *a, int a_stride, const float *b,
                      int b_stride, float beta, float *c, int c_stride);

/* For tests: stands in for Accelerate in the programs compiled from now on. Null switches it off.
 */
void ak_accelerate_replace(ak_sgemm *sgemm);

bool ak_accelerate_takes(const ak_product_operands *operands, const ak_grid *grid);
void ak_plan_accelerated(ak_plan *plan, const ak_product_operands *operands, const ak_view *out);

#endif
