/* The vector kernels, written once for every instruction set.
 *
 * The including file brings in a vocabulary from kernels/simd, and defines REGISTER_ROWS (how many
 * rows of two vectors of sums fit in registers), KERNELS (the table's name) and three functions:
 *
 *   larger_bits(a, b)                              the maximum of the lanes read as int32
 *   lanes_below(a, b)                              a bit for each lane where a < b
 *   add_product(sum, input, size, weight, floor)   fused; leaves `sum` where size < floor
 *
 * A cast between vector types keeps the bits. A comparison gives -1 where it holds. */
#include "base/checked.h"
#include "kernels/ane/half.h"
#include "kernels/ane/kernels.h"

#define FLOAT_SIGN INT32_MIN
#define FLOAT_EXPONENT 0x7f800000
#define FLOAT_BITS_OF_POWER(exponent) (((exponent) + 127) << 23)

typedef int32_t ints __attribute__((vector_size(sizeof(vec))));
typedef uint32_t wrapping_ints __attribute__((vector_size(sizeof(ints))));

AK_INLINE ints load_ints(const int32_t *source) {
    ints value;
    memcpy(&value, source, sizeof value);
    return value;
}

AK_INLINE void store_ints(ints value, int32_t *target) {
    memcpy(target, &value, sizeof value);
}

AK_INLINE vec load(const float *source) {
    return vec_load(source, LANES);
}

AK_INLINE void store(vec value, float *target) {
    vec_store(target, value, LANES);
}

AK_INLINE ints larger(ints a, ints b) {
    return (ints)larger_bits((vec)a, (vec)b);
}

AK_INLINE int32_t largest(ints value) {
    AK_UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = larger(value, (ints)vec_swap_lanes((vec)value, distance));
    }
    return value[0];
}

AK_INLINE ints choose(ints condition, ints yes, ints no) {
    return (condition & yes) | (~condition & no);
}

AK_INLINE ints to_ints(vec value) {
    return __builtin_convertvector(value, ints);
}

AK_INLINE vec to_floats(ints value) {
    return __builtin_convertvector(value, vec);
}

AK_INLINE ints sign_of(vec value) {
    return (ints)value & FLOAT_SIGN;
}

AK_INLINE vec read_vector(const uint16_t *halves) {
    ints bits = (ints)vec_load_bits(halves, LANES);
    ints sign = (bits > (int32_t)AK_HALF_MAGNITUDE) & FLOAT_SIGN;
    ints top_binade = sign | FLOAT_BITS_OF_POWER(16) | (bits & 0x3ff) << 13;
    ints is_top = (bits & (int32_t)AK_HALF_INFINITY) == (int32_t)AK_HALF_INFINITY;
    return (vec)choose(is_top, top_binade, (ints)vec_load_half(halves, LANES));
}

/* The lowest bit turns a tie into the next float away from zero, and moves nothing else across. */
AK_INLINE void round_vector(vec value, uint16_t *halves) {
    vec size = vec_abs(value);
    ints nudged = (ints)value | ((size < vec_splat(INFINITY)) & 1);
    vec_store_half(halves, (vec)(nudged & (size >= vec_splat(0x1p-25F))), LANES);
}

static void read_all(const uint16_t *halves, int64_t count, float *values) {
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        store(read_vector(halves + index), values + index);
    }
    ak_ane_kernels_scalar.read(halves + index, count - index, values + index);
}

static void round_all(const float *values, int64_t count, uint16_t *halves) {
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        round_vector(load(values + index), halves + index);
    }
    ak_ane_kernels_scalar.round(values + index, count - index, halves + index);
}

/* A product of two fp16 is exact in fp32. A sum may not be, but with more than twice the bits it is
 * never rounded onto a tie. */
AK_INLINE vec combine_vectors(ak_ane_operation operation, vec x, vec y) {
    switch (operation) {
    case AK_ANE_ADD:
        return x + y;
    case AK_ANE_SUBTRACT:
        return x - y;
    case AK_ANE_MULTIPLY:
        return x * y;
    case AK_ANE_MAXIMUM:
        return (vec)choose(x > y, (ints)x, (ints)y);
    default:
        return (vec)choose(x < y, (ints)x, (ints)y);
    }
}

static void combine_all(ak_ane_operation operation, ak_ane_run x, ak_ane_run y, int64_t count,
                        uint16_t *results) {
    int64_t index = 0;
    if (count >= LANES) {
        vec first_x = vec_splat(ak_ane_read(*x.halves));
        vec first_y = vec_splat(ak_ane_read(*y.halves));
        for (; index + LANES <= count; index += LANES) {
            vec left = x.step == 0 ? first_x : read_vector(x.halves + index);
            vec right = y.step == 0 ? first_y : read_vector(y.halves + index);
            round_vector(combine_vectors(operation, left, right), results + index);
        }
    }
    x.halves += index * x.step;
    y.halves += index * y.step;
    ak_ane_kernels_scalar.combine(operation, x, y, count - index, results + index);
}

#include "kernels/ane/vector_tile.h"

const ak_ane_kernels KERNELS = {
    read_all, round_all, combine_all, {pack_row, pack_step, accumulate, count_losses, finish_row}};
