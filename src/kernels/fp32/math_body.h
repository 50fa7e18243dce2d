/* Functions of vectors that the kernels share. */
#ifndef AK_KERNELS_FP32_MATH_BODY_H
#define AK_KERNELS_FP32_MATH_BODY_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "base/checked.h"
#include "kernels/fp32/kernels.h"

#define PANEL_WIDTH ((int64_t)TILE_VECTORS * LANES)

/* Adding this to a small number rounds it to a whole one. */
#define ROUNDER 0x1.8p23F

/* How many lanes are left at `index` of `count`. */
AK_INLINE int lanes_at(int64_t index, int64_t count) {
    return (int)ak_min(count - index, LANES);
}

/* A prefetch may reach past the end of its object, which pointer arithmetic may not. */
AK_INLINE const void *address_past(const void *start, int64_t bytes) {
    return (const void *)((uintptr_t)start + (uintptr_t)bytes); // NOLINT(performance-no-int-to-ptr)
}

/* Into the first-level cache. */
AK_INLINE void prefetch_soon(const void *start, int64_t bytes) {
    __builtin_prefetch(address_past(start, bytes), 0, 3);
}

/* Into the second-level cache. */
AK_INLINE void prefetch_later(const void *start, int64_t bytes) {
    __builtin_prefetch(address_past(start, bytes), 0, 2);
}

/* vec_load_int8 and vec_store_int8 for the first `count` lanes. */
AK_INLINE vec vec_load_bytes(const int8_t *from, int count) {
    if (count == LANES) {
        return vec_load_int8(from);
    }
    int8_t bytes[LANES] = {0};
    memcpy(bytes, from, (size_t)count % LANES);
    return vec_load_int8(bytes);
}

AK_INLINE void vec_store_bytes(int8_t *to, vec value, int count) {
    int8_t bytes[LANES];
    vec_store_int8(count == LANES ? to : bytes, value);
    if (count != LANES) {
        memcpy(to, bytes, (size_t)count % LANES);
    }
}

AK_INLINE vec vec_clamp(vec x, vec low, vec high) {
    return vec_min(high, vec_max(low, x));
}

/* These two pass on a NaN from either side. */
AK_INLINE vec vec_maximum(vec a, vec b) {
    return vec_if_nan(a, a, vec_max(a, b));
}

AK_INLINE vec vec_minimum(vec a, vec b) {
    return vec_if_nan(a, a, vec_min(a, b));
}

/* Coefficients run from the highest power down. */
AK_INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
    vec sum = vec_splat(coefficients[0]);
    AK_UNROLL
    for (int i = 1; i < count; i++) {
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    }
    return sum;
}

AK_INLINE vec nearest_whole_product(vec x, float factor) {
    vec magic = vec_splat(ROUNDER);
    return vec_sub(vec_fma(x, vec_splat(factor), magic), magic);
}

/* A minimax fit of exp on [-ln(2)/2, ln(2)/2], with a relative error of 1e-7. */
static const float exp_fit[] = {0.00829029306F, 0.0418981204F, 0.166676376F,
                                0.499991481F,   0.999999706F,  1};

AK_INLINE vec exp_near_zero(vec x) {
    return vec_polynomial(x, exp_fit, AK_COUNT_OF(exp_fit));
}

AK_INLINE vec vec_exp(vec x) {
    x = vec_clamp(x, vec_splat(-104), vec_splat(89));
    vec twos = nearest_whole_product(x, 1.44269504F);
    vec rest = vec_fma(twos, vec_splat(-0.693359375F), x);
    rest = vec_fma(twos, vec_splat(2.12194440e-4F), rest);
    return vec_scale(exp_near_zero(rest), twos);
}

#define MOST_WEIGHT_VECTORS 4

#define EACH_VECTOR(v)                                                                             \
    AK_UNROLL                                                                                      \
    for (int64_t v = 0; (v) < vectors; (v)++)

/* exp in place for x <= 0, as softmax needs it. Below e^-60 it gives 0: such a weight changes no
 * sum, and subnormal ones would slow the products that follow a hundredfold. The vectors go through
 * each step together, since one alone is a chain longer than many processors can see past. */
AK_INLINE void exp_weights(vec *x, int vectors) {
    vec least = vec_splat(-60);
    vec scales[MOST_WEIGHT_VECTORS];
    vec sums[MOST_WEIGHT_VECTORS];
    EACH_VECTOR (v) {
        vec held = vec_max(least, x[v]);
        vec twos = nearest_whole_product(held, 1.44269504F);
        scales[v] = vec_if_less(x[v], least, vec_splat(0), vec_scale_normal(vec_splat(1), twos));
        x[v] = vec_fma(twos, vec_splat(-0.693147181F), held);
        sums[v] = vec_splat(exp_fit[0]);
    }
    AK_UNROLL
    for (size_t i = 1; i < AK_COUNT_OF(exp_fit); i++) {
        EACH_VECTOR (v) {
            sums[v] = vec_fma(sums[v], x[v], vec_splat(exp_fit[i]));
        }
    }
    EACH_VECTOR (v) {
        x[v] = vec_mul(sums[v], scales[v]);
    }
}

AK_INLINE vec vec_exp_weight(vec x) {
    exp_weights(&x, 1);
    return x;
}

/* numerator * sigmoid(x) */
AK_INLINE vec vec_gate(vec numerator, vec x) {
    vec exponent = vec_max(vec_splat(-60), vec_sub(vec_splat(0), x));
    return vec_div(numerator, vec_add(vec_splat(1), vec_exp(exponent)));
}

/* exp(x) - 1 for x <= 0, without the cancellation near 0. */
AK_INLINE vec vec_expm1_negative(vec x) {
    static const float series[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1};
    vec near = vec_mul(x, vec_polynomial(x, series, AK_COUNT_OF(series)));
    return vec_if_less(x, vec_splat(-0.25F), vec_sub(vec_exp_weight(x), vec_splat(1)), near);
}

AK_INLINE vec vec_tanh(vec x) {
    vec e = vec_expm1_negative(vec_mul(vec_abs(x), vec_splat(-2)));
    vec negative = vec_div(e, vec_add(e, vec_splat(2)));
    return vec_if_less(x, vec_splat(0), negative, vec_abs(negative));
}

/* gelu(x) = relu(x) - |x| Q(|x|), where Q is the normal distribution's tail. The fit is of log2 Q
 * on [0, 6], weighted to give an absolute error of 2e-7. */
AK_INLINE vec vec_gelu(vec x) {
    static const float fit[] = {5.52079191e-06F, -2.64224248e-05F, -0.00051780492F, 0.00754948947F,
                                -0.0528188207F,  -0.459109885F,    -1.15111487F,    -1};
    vec size = vec_min(vec_splat(6), vec_abs(x));
    vec exponent = vec_polynomial(size, fit, AK_COUNT_OF(fit));
    vec twos = nearest_whole_product(exponent, 1);
    vec rest = vec_mul(vec_sub(exponent, twos), vec_splat(0.693147181F));
    vec minus_tail = vec_sub(vec_splat(0), vec_scale_normal(exp_near_zero(rest), twos));
    return vec_fma(size, minus_tail, vec_max(vec_splat(0), x));
}

/* 0.5 (1 + tanh(u)) is sigmoid(2u). */
AK_INLINE vec vec_gelu_tanh(vec x) {
    vec slope = vec_fma(vec_mul(x, x), vec_splat(1.59576912F * 0.044715F), vec_splat(1.59576912F));
    return vec_gate(x, vec_mul(x, slope));
}

#endif
