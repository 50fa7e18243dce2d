#include "kernels/simd/avx2.h"

#define REGISTER_ROWS 4
#define KERNELS ak_ane_kernels_avx2

AK_INLINE vec larger_bits(vec a, vec b) {
    return (vec)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

AK_INLINE unsigned lanes_below(vec a, vec b) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

AK_INLINE vec add_product(vec sum, vec input, vec size, vec weight, vec floor) {
    return vec_fma(_mm256_and_ps(input, _mm256_cmp_ps(size, floor, _CMP_GE_OQ)), weight, sum);
}

#include "kernels/ane/vector_kernels.h"
