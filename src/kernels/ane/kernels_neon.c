#include "kernels/simd/neon.h"

#define REGISTER_ROWS 4
#define KERNELS ak_ane_kernels_neon

AK_INLINE vec larger_bits(vec a, vec b) {
    return (vec)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

AK_INLINE unsigned lanes_below(vec a, vec b) {
    return vaddvq_u32(vandq_u32(vcltq_f32(a, b), (uint32x4_t){1, 2, 4, 8}));
}

AK_INLINE vec add_product(vec sum, vec input, vec size, vec weight, vec floor) {
    return vec_fma((vec)vandq_u32((uint32x4_t)input, vcgeq_f32(size, floor)), weight, sum);
}

#include "kernels/ane/vector_kernels.h"
