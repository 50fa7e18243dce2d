/* Reductions over one line of fp16, and the ops that are built on them.
 *
 * The hardware rounds partial sums in an order that nobody has found. These sums are kept in double
 * precision, so they are a little more accurate than the hardware's. */
#ifndef AK_KERNELS_ANE_REDUCE_H
#define AK_KERNELS_ANE_REDUCE_H

#include <stdbool.h>

#include "kernels/ane/kernels.h"

typedef struct ak_ane_line {
    const ak_ane_kernels *kernels;
    uint16_t *halves;
    int64_t count;
} ak_ane_line;

typedef enum ak_ane_summand {
    AK_ANE_VALUES,
    AK_ANE_MAGNITUDES,
    AK_ANE_SQUARES,
} ak_ane_summand;

/* Not rounded, so that a final scale can come first. */
double ak_ane_sum(const ak_ane_line *line, ak_ane_summand summand);

/* The sum times the compiler's constant for 1 / count. */
uint16_t ak_ane_mean(const ak_ane_line *line, ak_ane_summand summand);

/* `operation` is AK_ANE_MAXIMUM or AK_ANE_MINIMUM. */
uint16_t ak_ane_extreme(const ak_ane_line *line, ak_ane_operation operation);

/* The rest change the line in place. */

void ak_ane_combine_line(const ak_ane_line *line, ak_ane_operation operation, uint16_t operand);

/* exp(x - maximum). Returns the maximum. */
uint16_t ak_ane_shifted_exp(const ak_ane_line *line);

/* Along the last axis the reduction itself takes the reciprocal. Along others a table does. */
void ak_ane_softmax(const ak_ane_line *line, bool is_last_axis);

/* To mean 0 and variance 1. */
void ak_ane_standardize(const ak_ane_line *line, double epsilon);

#endif
