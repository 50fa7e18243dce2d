#include "base/fp16.h"

#include <string.h>

static float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float ak_fp16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t magnitude = half & 0x7fffU;
    if (magnitude >= 0x7c00) {
        return float_from_bits(sign | 0x7f800000U | (magnitude << 13));
    }
    if (magnitude < 0x0400) {
        float subnormal = (float)magnitude * 0x1p-24F;
        return sign != 0 ? -subnormal : subnormal;
    }
    return float_from_bits(sign | ((magnitude << 13) + ((127U - 15U) << 23)));
}

float ak_bf16_to_float(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

/* Rounds straight from double, since going through float would round twice. */
static inline uint16_t narrow(double value, int fraction_bits, int bias) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = (bits >> 48) & 0x8000;
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    int exponent = (int)((bits >> 52) & 0x7ff) - 1023;
    uint64_t fraction = bits & (((uint64_t)1 << 52) - 1);
    if (exponent == 1024 && fraction != 0) {
        return (uint16_t)(sign | infinity | ((uint64_t)1 << (fraction_bits - 1)));
    }
    if (exponent > bias) {
        return (uint16_t)(sign | infinity);
    }
    int below_normal = exponent < 1 - bias ? 1 - bias - exponent : 0;
    int shift = 52 - fraction_bits + below_normal;
    if (shift > 53) {
        return (uint16_t)sign;
    }
    uint64_t significand = fraction | ((uint64_t)1 << 52);
    uint64_t is_odd = (significand >> shift) & 1;
    uint64_t rounded = (significand + ((uint64_t)1 << (shift - 1)) - 1 + is_odd) >> shift;
    /* The leading one, and any carry from rounding, add to the exponent field. */
    uint64_t field = (uint64_t)(exponent + below_normal + bias - 1) << fraction_bits;
    return (uint16_t)(sign | (field + rounded));
}

uint16_t ak_fp16_from_double(double value) {
    return narrow(value, 10, 15);
}

uint16_t ak_bf16_from_double(double value) {
    return narrow(value, 7, 127);
}
