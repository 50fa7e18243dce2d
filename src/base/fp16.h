/* IEEE half precision and bfloat16, as bit patterns. Rounding is to nearest, ties to even. */
#ifndef AK_BASE_FP16_H
#define AK_BASE_FP16_H

#include <stdint.h>

#define AK_FP16_MAX 65504.0
#define AK_FP16_LEAST_NORMAL 0x1p-14
#define AK_FP16_LEAST 0x1p-24

/* A masked score: low enough that softmax gives 0, high enough that the sum of two is finite. */
#define AK_FP16_MASKED (-30000.0)

float ak_fp16_to_float(uint16_t half);
uint16_t ak_fp16_from_double(double value);

float ak_bf16_to_float(uint16_t bits);
uint16_t ak_bf16_from_double(double value);

#endif
