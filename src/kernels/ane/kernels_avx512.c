#include "kernels/simd/avx512.h"

#define REGISTER_ROWS 8
#define KERNELS ak_ane_kernels_avx512

AK_INLINE vec larger_bits(vec a, vec b) {
    return (vec)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

AK_INLINE unsigned lanes_below(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

AK_INLINE vec add_product(vec sum, vec input, vec size, vec weight, vec floor) {
    return _mm512_mask3_fmadd_ps(input, weight, sum, _mm512_cmp_ps_mask(size, floor, _CMP_GE_OQ));
}

#include "kernels/ane/vector_kernels.h"
