/* The vector vocabulary of scalar.h for AVX-512. */
#ifndef AK_KERNELS_SIMD_AVX512_H
#define AK_KERNELS_SIMD_AVX512_H

#include <immintrin.h>
#include <stdint.h>

#include "kernels/simd/inline.h"

#define LANES 16

typedef __m512 vec;

AK_INLINE __mmask16 first_lanes(int count) {
    return (__mmask16)((1U << count) - 1);
}

AK_INLINE vec vec_splat(float value) {
    return _mm512_set1_ps(value);
}

AK_INLINE vec vec_load(const float *from, int count) {
    return count == LANES ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps(first_lanes(count), from);
}

AK_INLINE void vec_store(float *to, vec value, int count) {
    if (count == LANES) {
        _mm512_storeu_ps(to, value);
    } else {
        _mm512_mask_storeu_ps(to, first_lanes(count), value);
    }
}

AK_INLINE __m256i load_words(const uint16_t *from, int count) {
    return count == LANES ? _mm256_loadu_si256((const __m256i *)from)
                          : _mm256_maskz_loadu_epi16(first_lanes(count), from);
}

AK_INLINE void store_words(uint16_t *to, __m256i words, int count) {
    if (count == LANES) {
        _mm256_storeu_si256((__m256i *)to, words);
    } else {
        _mm256_mask_storeu_epi16(to, first_lanes(count), words);
    }
}

AK_INLINE vec vec_load_half(const uint16_t *from, int count) {
    return _mm512_cvtph_ps(load_words(from, count));
}

AK_INLINE void vec_store_half(uint16_t *to, vec value, int count) {
    store_words(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), count);
}

AK_INLINE vec vec_load_bits(const uint16_t *from, int count) {
    return _mm512_castsi512_ps(_mm512_cvtepu16_epi32(load_words(from, count)));
}

AK_INLINE void vec_store_bits(uint16_t *to, vec value, int count) {
    store_words(to, _mm512_cvtepi32_epi16(_mm512_castps_si512(value)), count);
}

AK_INLINE vec vec_add(vec a, vec b) {
    return _mm512_add_ps(a, b);
}

AK_INLINE vec vec_sub(vec a, vec b) {
    return _mm512_sub_ps(a, b);
}

AK_INLINE vec vec_mul(vec a, vec b) {
    return _mm512_mul_ps(a, b);
}

AK_INLINE vec vec_div(vec a, vec b) {
    return _mm512_div_ps(a, b);
}

AK_INLINE vec vec_max(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

AK_INLINE vec vec_min(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

AK_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

AK_INLINE vec vec_sqrt(vec a) {
    return _mm512_sqrt_ps(a);
}

AK_INLINE vec vec_abs(vec a) {
    return _mm512_abs_ps(a);
}

AK_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

AK_INLINE vec vec_if_nan(vec a, vec then, vec otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q), otherwise, then);
}

AK_INLINE vec vec_scale(vec a, vec exponent) {
    return _mm512_scalef_ps(a, exponent);
}

AK_INLINE vec vec_scale_normal(vec a, vec exponent) {
    return vec_scale(a, exponent);
}

/* Four perfect shuffles of 16 rows transpose them. */
AK_INLINE void vec_transpose(vec rows[LANES]) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    AK_UNROLL
    for (int round = 0; round < 4; round++) {
        vec shuffled[LANES];
        AK_UNROLL
        for (int64_t i = 0; i < LANES / 2; i++) {
            shuffled[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + LANES / 2]);
            shuffled[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + LANES / 2]);
        }
        AK_UNROLL
        for (int i = 0; i < LANES; i++) {
            rows[i] = shuffled[i];
        }
    }
}

AK_INLINE vec vec_swap_lanes(vec a, int distance) {
    __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(distance)), a);
}

AK_INLINE float vec_first(vec a) {
    return _mm512_cvtss_f32(a);
}

AK_INLINE vec vec_load_bfloat(const uint16_t *from, int count) {
    return _mm512_castsi512_ps(
        _mm512_slli_epi32(_mm512_cvtepu16_epi32(load_words(from, count)), 16));
}

AK_INLINE vec vec_load_int8(const int8_t *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from)));
}

AK_INLINE void vec_store_int8(int8_t *to, vec value) {
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(value)));
}

typedef __m512i ivec;

AK_INLINE ivec ivec_splat(int32_t value) {
    return _mm512_set1_epi32(value);
}

AK_INLINE ivec ivec_load(const int32_t *from) {
    return _mm512_loadu_si512((const ivec *)from);
}

AK_INLINE vec ivec_to_float(ivec value) {
    return _mm512_cvtepi32_ps(value);
}

/* The dot product takes an unsigned `x` and can saturate, so its steps stand alone too, for
 * kernels/fp32/pair_sums_body.h to make it exact. */
#define HAS_PAIR_SUMS

AK_INLINE ivec ivec_pair_sums(ivec x, ivec weights) {
    return _mm512_maddubs_epi16(x, weights);
}

AK_INLINE ivec ivec_flip_signs(ivec codes) {
    return _mm512_xor_si512(codes, _mm512_set1_epi8(INT8_MIN));
}

AK_INLINE ivec ivec_add_pairs(ivec a, ivec b) {
    return _mm512_add_epi16(a, b);
}

AK_INLINE ivec ivec_total_pairs(ivec total, ivec pairs) {
    total = _mm512_add_epi32(total, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
    __asm__("" : "+v"(total)); /* or the compiler puts all the products first, and spills them */
    return total;
}

AK_INLINE ivec ivec_dot_quads(ivec total, ivec x, ivec weights) {
    return ivec_total_pairs(total, ivec_pair_sums(x, weights));
}

#endif
