/* The vector vocabulary of scalar.h for arm64 NEON. */
#ifndef AK_KERNELS_SIMD_NEON_H
#define AK_KERNELS_SIMD_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "kernels/simd/inline.h"

#define LANES 4

typedef float32x4_t vec;

AK_INLINE vec vec_splat(float value) {
    return vdupq_n_f32(value);
}

AK_INLINE vec vec_load(const float *from, int count) {
    if (count == LANES) {
        return vld1q_f32(from);
    }
    vec value = vec_splat(0);
    memcpy(&value, from, ((size_t)count % LANES) * sizeof *from);
    return value;
}

AK_INLINE void vec_store(float *to, vec value, int count) {
    if (count == LANES) {
        vst1q_f32(to, value);
    } else {
        memcpy(to, &value, ((size_t)count % LANES) * sizeof *to);
    }
}

AK_INLINE uint16x4_t load_words(const uint16_t *from, int count) {
    if (count == LANES) {
        return vld1_u16(from);
    }
    uint16x4_t words = vdup_n_u16(0);
    memcpy(&words, from, ((size_t)count % LANES) * sizeof *from);
    return words;
}

AK_INLINE void store_words(uint16_t *to, uint16x4_t words, int count) {
    if (count == LANES) {
        vst1_u16(to, words);
    } else {
        memcpy(to, &words, ((size_t)count % LANES) * sizeof *to);
    }
}

AK_INLINE vec vec_load_half(const uint16_t *from, int count) {
    return vcvt_f32_f16(vreinterpret_f16_u16(load_words(from, count)));
}

AK_INLINE void vec_store_half(uint16_t *to, vec value, int count) {
    store_words(to, vreinterpret_u16_f16(vcvt_f16_f32(value)), count);
}

AK_INLINE vec vec_load_bits(const uint16_t *from, int count) {
    return vreinterpretq_f32_u32(vmovl_u16(load_words(from, count)));
}

AK_INLINE void vec_store_bits(uint16_t *to, vec value, int count) {
    store_words(to, vmovn_u32(vreinterpretq_u32_f32(value)), count);
}

AK_INLINE vec vec_add(vec a, vec b) {
    return vaddq_f32(a, b);
}

AK_INLINE vec vec_sub(vec a, vec b) {
    return vsubq_f32(a, b);
}

AK_INLINE vec vec_mul(vec a, vec b) {
    return vmulq_f32(a, b);
}

AK_INLINE vec vec_div(vec a, vec b) {
    return vdivq_f32(a, b);
}

AK_INLINE vec vec_max(vec a, vec b) {
    return vmaxq_f32(a, b);
}

AK_INLINE vec vec_min(vec a, vec b) {
    return vminq_f32(a, b);
}

AK_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

AK_INLINE vec vec_sqrt(vec a) {
    return vsqrtq_f32(a);
}

AK_INLINE vec vec_abs(vec a) {
    return vabsq_f32(a);
}

AK_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise) {
    return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}

AK_INLINE vec vec_if_nan(vec a, vec then, vec otherwise) {
    return vbslq_f32(vceqq_f32(a, a), otherwise, then);
}

AK_INLINE vec power_of_two(int32x4_t exponent) {
    return vreinterpretq_f32_s32(vshlq_n_s32(vaddq_s32(exponent, vdupq_n_s32(127)), 23));
}

/* In two steps, since one factor cannot reach both overflow and the subnormals. */
AK_INLINE vec vec_scale(vec a, vec exponent) {
    int32x4_t whole = vcvtnq_s32_f32(exponent);
    int32x4_t half = vshrq_n_s32(whole, 1);
    return vec_mul(vec_mul(a, power_of_two(half)), power_of_two(vsubq_s32(whole, half)));
}

AK_INLINE vec vec_scale_normal(vec a, vec exponent) {
    return vec_mul(a, power_of_two(vcvtnq_s32_f32(exponent)));
}

AK_INLINE void vec_transpose(vec rows[LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

AK_INLINE vec vec_swap_lanes(vec a, int distance) {
    return distance == 2 ? vextq_f32(a, a, 2) : vrev64q_f32(a);
}

AK_INLINE float vec_first(vec a) {
    return vgetq_lane_f32(a, 0);
}

AK_INLINE vec vec_load_bfloat(const uint16_t *from, int count) {
    return vreinterpretq_f32_u32(vshll_n_u16(load_words(from, count), 16));
}

AK_INLINE vec vec_load_int8(const int8_t *from) {
    int32_t quad = 0;
    memcpy(&quad, from, sizeof quad);
    int16x8_t words = vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(quad)));
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(words)));
}

AK_INLINE void vec_store_int8(int8_t *to, vec value) {
    int16x4_t words = vmovn_s32(vcvtq_s32_f32(value));
    int32_t quad = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words))), 0);
    memcpy(to, &quad, sizeof quad);
}

/* Every Apple chip has the dot product. Elsewhere it is used if the compiler is told of it. */
#ifdef __ARM_FEATURE_DOTPROD

typedef int32x4_t ivec;

AK_INLINE ivec ivec_splat(int32_t value) {
    return vdupq_n_s32(value);
}

AK_INLINE ivec ivec_load(const int32_t *from) {
    return vld1q_s32(from);
}

AK_INLINE vec ivec_to_float(ivec value) {
    return vcvtq_f32_s32(value);
}

AK_INLINE ivec ivec_dot_quads(ivec total, ivec x, ivec weights) {
    return vdotq_s32(total, vreinterpretq_s8_s32(x), vreinterpretq_s8_s32(weights));
}

#else
#define NO_QUAD_DOT
#endif

#endif
