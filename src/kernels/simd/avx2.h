/* The vector vocabulary of scalar.h for AVX2 with FMA and F16C. */
#ifndef AK_KERNELS_SIMD_AVX2_H
#define AK_KERNELS_SIMD_AVX2_H

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#include "kernels/simd/inline.h"

#define LANES 8

typedef __m256 vec;

AK_INLINE __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

AK_INLINE vec vec_splat(float value) {
    return _mm256_set1_ps(value);
}

AK_INLINE vec vec_load(const float *from, int count) {
    return count == LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}

AK_INLINE void vec_store(float *to, vec value, int count) {
    if (count == LANES) {
        _mm256_storeu_ps(to, value);
    } else {
        _mm256_maskstore_ps(to, first_lanes(count), value);
    }
}

AK_INLINE __m128i load_words(const uint16_t *from, int count) {
    if (count == LANES) {
        return _mm_loadu_si128((const __m128i *)from);
    }
    __m128i words = _mm_setzero_si128();
    memcpy(&words, from, ((size_t)count % LANES) * sizeof *from);
    return words;
}

AK_INLINE void store_words(uint16_t *to, __m128i words, int count) {
    if (count == LANES) {
        _mm_storeu_si128((__m128i *)to, words);
    } else {
        memcpy(to, &words, ((size_t)count % LANES) * sizeof *to);
    }
}

AK_INLINE vec vec_load_half(const uint16_t *from, int count) {
    return _mm256_cvtph_ps(load_words(from, count));
}

AK_INLINE void vec_store_half(uint16_t *to, vec value, int count) {
    store_words(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), count);
}

AK_INLINE vec vec_load_bits(const uint16_t *from, int count) {
    return _mm256_castsi256_ps(_mm256_cvtepu16_epi32(load_words(from, count)));
}

AK_INLINE void vec_store_bits(uint16_t *to, vec value, int count) {
    __m256i bits = _mm256_castps_si256(value);
    __m128i words =
        _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
    store_words(to, words, count);
}

AK_INLINE vec vec_add(vec a, vec b) {
    return _mm256_add_ps(a, b);
}

AK_INLINE vec vec_sub(vec a, vec b) {
    return _mm256_sub_ps(a, b);
}

AK_INLINE vec vec_mul(vec a, vec b) {
    return _mm256_mul_ps(a, b);
}

AK_INLINE vec vec_div(vec a, vec b) {
    return _mm256_div_ps(a, b);
}

AK_INLINE vec vec_max(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

AK_INLINE vec vec_min(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

AK_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

AK_INLINE vec vec_sqrt(vec a) {
    return _mm256_sqrt_ps(a);
}

AK_INLINE vec vec_abs(vec a) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), a);
}

AK_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

AK_INLINE vec vec_if_nan(vec a, vec then, vec otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}

AK_INLINE vec power_of_two(__m256i exponent) {
    __m256i biased = _mm256_add_epi32(exponent, _mm256_set1_epi32(127));
    return _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
}

/* In two steps, since one factor cannot reach both overflow and the subnormals. */
AK_INLINE vec vec_scale(vec a, vec exponent) {
    __m256i whole = _mm256_cvtps_epi32(exponent);
    __m256i half = _mm256_srai_epi32(whole, 1);
    return vec_mul(vec_mul(a, power_of_two(half)), power_of_two(_mm256_sub_epi32(whole, half)));
}

AK_INLINE vec vec_scale_normal(vec a, vec exponent) {
    return vec_mul(a, power_of_two(_mm256_cvtps_epi32(exponent)));
}

AK_INLINE void vec_transpose(vec rows[LANES]) {
    vec quads[LANES];
    AK_UNROLL
    for (int i = 0; i < LANES; i += 4) {
        vec low_01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        vec high_01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        vec low_23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vec high_23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        quads[i] = _mm256_shuffle_ps(low_01, low_23, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(low_01, low_23, 0xee);
        quads[i + 2] = _mm256_shuffle_ps(high_01, high_23, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(high_01, high_23, 0xee);
    }
    /* The one instruction that would do either of these is slow on early Zen processors. */
    AK_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_insertf128_ps(quads[i], _mm256_castps256_ps128(quads[i + 4]), 1);
        vec high = _mm256_castps128_ps256(_mm256_extractf128_ps(quads[i], 1));
        rows[i + 4] = _mm256_blend_ps(high, quads[i + 4], 0xf0);
    }
}

AK_INLINE vec vec_swap_lanes(vec a, int distance) {
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_permutevar8x32_ps(a, _mm256_xor_si256(lanes, _mm256_set1_epi32(distance)));
}

AK_INLINE float vec_first(vec a) {
    return _mm256_cvtss_f32(a);
}

AK_INLINE vec vec_load_bfloat(const uint16_t *from, int count) {
    return _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(load_words(from, count)), 16));
}

AK_INLINE vec vec_load_int8(const int8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

AK_INLINE void vec_store_int8(int8_t *to, vec value) {
    __m256i whole = _mm256_cvtps_epi32(value);
    __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storel_epi64((__m128i *)to, _mm_packs_epi16(words, words));
}

typedef __m256i ivec;

AK_INLINE ivec ivec_splat(int32_t value) {
    return _mm256_set1_epi32(value);
}

AK_INLINE ivec ivec_load(const int32_t *from) {
    return _mm256_loadu_si256((const ivec *)from);
}

AK_INLINE vec ivec_to_float(ivec value) {
    return _mm256_cvtepi32_ps(value);
}

/* The dot product takes an unsigned `x` and can saturate, so its steps stand alone too, for
 * kernels/fp32/pair_sums_body.h to make it exact. */
#define HAS_PAIR_SUMS

AK_INLINE ivec ivec_pair_sums(ivec x, ivec weights) {
    return _mm256_maddubs_epi16(x, weights);
}

AK_INLINE ivec ivec_flip_signs(ivec codes) {
    return _mm256_xor_si256(codes, _mm256_set1_epi8(INT8_MIN));
}

AK_INLINE ivec ivec_add_pairs(ivec a, ivec b) {
    return _mm256_add_epi16(a, b);
}

AK_INLINE ivec ivec_total_pairs(ivec total, ivec pairs) {
    total = _mm256_add_epi32(total, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    __asm__("" : "+v"(total)); /* or the compiler puts all the products first, and spills them */
    return total;
}

AK_INLINE ivec ivec_dot_quads(ivec total, ivec x, ivec weights) {
    return ivec_total_pairs(total, ivec_pair_sums(x, weights));
}

#endif
