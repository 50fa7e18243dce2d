/* One fp16 number as the Neural Engine reads and rounds it.
 *
 * It differs from IEEE in three ways: exponent 31 is an ordinary exponent on the way in, ties round
 * away from zero, and a zero result is always +0. No result is ever a NaN. */
#ifndef AK_KERNELS_ANE_HALF_H
#define AK_KERNELS_ANE_HALF_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define AK_HALF_SIGN 0x8000U
#define AK_HALF_MAGNITUDE 0x7fffU
#define AK_HALF_INFINITY 0x7c00U
#define AK_HALF_ONE 0x3c00U
#define AK_HALF_PATTERNS 65536

/* From -14, which subnormals and zero share, to 16. */
static inline int ak_ane_exponent(uint16_t half) {
    int field = (half >> 10) & 31;
    return (field == 0 ? 1 : field) - 15;
}

/* Infinity reads as 65536, and the NaN patterns as the numbers above it. */
static inline float ak_ane_read(uint16_t half) {
    uint32_t fraction = half & 0x3ffU;
    uint32_t significand = (half & AK_HALF_INFINITY) == 0 ? fraction : fraction | 0x400U;
    uint32_t step_bits = (uint32_t)(ak_ane_exponent(half) - 10 + 127) << 23;
    step_bits |= (uint32_t)(half & AK_HALF_SIGN) << 16;
    float step;
    memcpy(&step, &step_bits, sizeof step);
    return (float)significand * step;
}

/* A NaN stands for an undefined result, such as the root of -1, and gives 0. */
static inline uint16_t ak_ane_round(double value) {
    double magnitude = fabs(value);
    if (!(magnitude >= 0x1p-25)) {
        return 0;
    }
    uint16_t sign = value < 0 ? AK_HALF_SIGN : 0;
    if (magnitude >= 65520.0) {
        return sign | AK_HALF_INFINITY;
    }
    if (magnitude < 0x1p-14) {
        return sign | (uint16_t)(((uint32_t)(magnitude * 0x1p25) + 1) >> 1);
    }
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    uint64_t rounded = (bits + ((uint64_t)1 << 41)) >> 42;
    return sign | (uint16_t)(rounded - ((1023 - 15) << 10));
}

/* The value that the next operation would see. */
static inline double ak_ane_rounded(double value) {
    return ak_ane_read(ak_ane_round(value));
}

/* A scale or a bias of an elementwise task: 11 significant bits, with the range of fp32. The
 * compiler rounds it, so ties go to even. */
static inline double ak_ane_constant(double value) {
    int exponent = 0;
    double mantissa = frexp(value, &exponent);
    return ldexp(nearbyint(ldexp(mantissa, 11)), exponent - 11);
}

/* True for an infinity or a NaN pattern. */
static inline bool ak_ane_is_overflow(uint16_t half) {
    return (half & AK_HALF_INFINITY) == AK_HALF_INFINITY;
}

/* The conversion to an integer type: nearest, ties away from zero, then the zero point, clamped. */
static inline int32_t ak_ane_to_integer(double value, int32_t zero_point, int32_t low,
                                        int32_t high) {
    double code = isnan(value) ? zero_point : round(value) + zero_point;
    if (code <= low) {
        return low;
    }
    return code >= high ? high : (int32_t)code;
}

/* What is left of an element after a slice from inside the last axis on M1 and M2. */
static inline uint16_t ak_ane_lossy_copy(uint16_t half) {
    uint16_t shifted = ak_ane_round(ak_ane_read(half) * 16.0);
    return ak_ane_is_overflow(shifted) ? shifted : half;
}

static inline void ak_copy_halves(uint16_t *target, int64_t target_step, const uint16_t *source,
                                  int64_t source_step, int64_t count) {
    if (target_step == 1 && source_step == 1) {
        memcpy(target, source, (size_t)count * sizeof *source);
        return;
    }
    for (int64_t index = 0; index < count; index++) {
        target[index * target_step] = source[index * source_step];
    }
}

#endif
