/* Functions that Apple's compiler builds from a table and a step or two of arithmetic. */
#ifndef AK_KERNELS_ANE_FUNCTIONS_H
#define AK_KERNELS_ANE_FUNCTIONS_H

#include "kernels/ane/table.h"

/* The compiler's fp16 constants for changing base. */
#define AK_HALF_LOG2_E 0x3dc5U
#define AK_HALF_LN_2 0x398cU

/* The 1.702 of gelu's sigmoid mode: the scale before a table is an fp16. */
#define AK_HALF_GELU_FACTOR 0x3ecfU

/* One of the standard tables, at `x` rounded to fp16. */
uint16_t ak_ane_lookup(ak_ane_table_id id, double x);

uint16_t ak_ane_exp(double x);
uint16_t ak_ane_log(double x);

/* The sine of a number of quarter turns. */
uint16_t ak_ane_sine(double quarter_turns);

#endif
