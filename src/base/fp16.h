/* IEEE half precision and bfloat16, as bit patterns. Rounding is to nearest, ties to even. */
#ifndef AK_BASE_FP16_H
#define AK_BASE_FP16_H

#include <stdint.h>

float ak_fp16_to_float(uint16_t half);
uint16_t ak_fp16_from_double(double value);

float ak_bf16_to_float(uint16_t bits);
uint16_t ak_bf16_from_double(double value);

#endif
