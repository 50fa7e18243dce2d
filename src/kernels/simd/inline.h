/* Kernels are written once with constant parameters, and rely on these to be specialised. */
#ifndef AK_KERNELS_SIMD_INLINE_H
#define AK_KERNELS_SIMD_INLINE_H

#include "base/sanitizer.h"

/* Hides how a variable was computed. Otherwise the compiler may keep a pointer for each of an
 * unrolled loop's addresses, and spill them. */
#define AK_OPAQUE(variable) __asm__("" : "+r"(variable))

#ifdef AK_SANITIZE_ADDRESS

/* Instrumenting every specialised copy would take the compiler minutes. */
#define AK_INLINE static inline
#define AK_UNROLL

#else

#define AK_INLINE static inline __attribute__((always_inline))

/* Before a loop of constant length whose arrays must stay in registers. */
#ifdef __clang__
#define AK_UNROLL _Pragma("unroll")
#else
#define AK_UNROLL _Pragma("GCC unroll 16")
#endif

#endif

#endif
