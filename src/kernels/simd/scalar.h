/* The vector vocabulary, one lane wide. It defines what each operation means; the other headers of
 * this folder give the same names to an instruction set. */
#ifndef AK_KERNELS_SIMD_SCALAR_H
#define AK_KERNELS_SIMD_SCALAR_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/fp16.h"
#include "kernels/simd/inline.h"

#define LANES 1

typedef float vec;

AK_INLINE vec vec_splat(float value) {
    return value;
}

/* Loads and stores take the first `count` lanes, from 1 to LANES. The others load as zero. */
AK_INLINE vec vec_load(const float *from, int count) {
    (void)count;
    vec value = 0;
    memcpy(&value, from, sizeof value);
    return value;
}

AK_INLINE void vec_store(float *to, vec value, int count) {
    (void)count;
    memcpy(to, &value, sizeof value);
}

AK_INLINE vec vec_load_half(const uint16_t *from, int count) {
    (void)count;
    return ak_fp16_to_float(*from);
}

AK_INLINE void vec_store_half(uint16_t *to, vec value, int count) {
    (void)count;
    *to = ak_fp16_from_double(value);
}

/* Sixteen bits carried in a lane unchanged, for moving only. */
AK_INLINE vec vec_load_bits(const uint16_t *from, int count) {
    (void)count;
    return *from;
}

AK_INLINE void vec_store_bits(uint16_t *to, vec value, int count) {
    (void)count;
    *to = (uint16_t)value;
}

AK_INLINE vec vec_add(vec a, vec b) {
    return a + b;
}

AK_INLINE vec vec_sub(vec a, vec b) {
    return a - b;
}

AK_INLINE vec vec_mul(vec a, vec b) {
    return a * b;
}

AK_INLINE vec vec_div(vec a, vec b) {
    return a / b;
}

/* a * b + c, fused where the processor can. */
AK_INLINE vec vec_fma(vec a, vec b, vec c) {
    return (float)((double)a * b + c);
}

AK_INLINE vec vec_sqrt(vec a) {
    return sqrtf(a);
}

AK_INLINE vec vec_abs(vec a) {
    return fabsf(a);
}

/* A NaN in `b` comes through. A NaN in `a` may or may not. */
AK_INLINE vec vec_max(vec a, vec b) {
    return a > b ? a : b;
}

AK_INLINE vec vec_min(vec a, vec b) {
    return a < b ? a : b;
}

/* a < b ? then : otherwise */
AK_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise) {
    return a < b ? then : otherwise;
}

AK_INLINE vec vec_if_nan(vec a, vec then, vec otherwise) {
    return isnan(a) ? then : otherwise;
}

/* a * 2^exponent, for a whole exponent from -252 to 252. */
AK_INLINE vec vec_scale(vec a, vec exponent) {
    return isfinite(exponent) ? ldexpf(a, (int)exponent) : a * exp2f(exponent);
}

/* The same for an exponent from -126 to 127, which may be quicker. */
AK_INLINE vec vec_scale_normal(vec a, vec exponent) {
    return vec_scale(a, exponent);
}

/* rows[i][j] becomes rows[j][i]. */
AK_INLINE void vec_transpose(const vec rows[LANES]) {
    (void)rows;
}

/* Lane i trades places with lane i ^ distance, a power of two. */
AK_INLINE vec vec_swap_lanes(vec a, int distance) {
    (void)distance;
    return a;
}

AK_INLINE float vec_first(vec a) {
    return a;
}

AK_INLINE vec vec_load_bfloat(const uint16_t *from, int count) {
    (void)count;
    return ak_bf16_to_float(*from);
}

/* These two take all lanes. What is stored must be whole and in range. */
AK_INLINE vec vec_load_int8(const int8_t *from) {
    return *from;
}

AK_INLINE void vec_store_int8(int8_t *to, vec value) {
    *to = (int8_t)value;
}

/* Lanes of int32, or of four int8 codes. */
typedef int32_t ivec;

AK_INLINE ivec ivec_splat(int32_t value) {
    return value;
}

AK_INLINE ivec ivec_load(const int32_t *from) {
    ivec value = 0;
    memcpy(&value, from, sizeof value);
    return value;
}

AK_INLINE vec ivec_to_float(ivec value) {
    return (float)value;
}

/* Adds the four products of each lane. */
AK_INLINE ivec ivec_dot_quads(ivec total, ivec x, ivec weights) {
    int8_t a[4];
    int8_t b[4];
    memcpy(a, &x, sizeof a);
    memcpy(b, &weights, sizeof b);
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

#endif
