#include "kernels/fp32/kernels.h"

const ak_kernels *ak_kernels_current(void) {
    switch (ak_isa_current()) {
#if defined(__x86_64__)
    case AK_ISA_AVX512:
        return &ak_kernels_avx512;
    case AK_ISA_AVX2:
        return &ak_kernels_avx2;
#elif defined(__aarch64__)
    case AK_ISA_NEON:
        return &ak_kernels_neon;
#endif
    default:
        return &ak_kernels_scalar;
    }
}
