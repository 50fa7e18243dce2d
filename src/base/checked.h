/* Integer helpers. Sizes that come from a file go through the checked forms. */
#ifndef AK_BASE_CHECKED_H
#define AK_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

#define AK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These two return false on overflow. */
static inline bool ak_checked_add(int64_t a, int64_t b, int64_t *out_sum) {
    return !__builtin_add_overflow(a, b, out_sum);
}

static inline bool ak_checked_mul(int64_t a, int64_t b, int64_t *out_product) {
    return !__builtin_mul_overflow(a, b, out_product);
}

static inline int64_t ak_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ak_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ak_clamp(int64_t value, int64_t low, int64_t high) {
    return ak_min(ak_max(value, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t ak_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t ak_round_up(int64_t value, int64_t multiple) {
    return ak_ceil_div(value, multiple) * multiple;
}

#endif
