#include "kernels/ane/table.h"

#include "kernels/ane/half.h"

#define LAST_KNOT (AK_ANE_KNOTS - 1)

static ak_ane_table_function function_of(const ak_ane_table *table) {
    return (ak_ane_table_function)(table->mode & AK_ANE_FUNCTION_MASK);
}

/* A signed field of six bits. */
static int density_of(const ak_ane_table *table) {
    return ((table->density & 63) ^ 32) - 32;
}

/* The index, perhaps outside the table, of the knot whose input is zero. */
static int origin_of(const ak_ane_table *table) {
    switch (function_of(table)) {
    case AK_ANE_AROUND_ZERO:
        return LAST_KNOT / 2;
    case AK_ANE_UP_TO_ZERO:
        return LAST_KNOT;
    case AK_ANE_RECIPROCAL:
    case AK_ANE_LOGARITHM:
        return -LAST_KNOT;
    default:
        return 0;
    }
}

static double position_of(const ak_ane_table *table, double x) {
    return ldexp(x, density_of(table)) + origin_of(table);
}

void ak_ane_table_sample(ak_ane_table *table, double (*function)(double)) {
    bool is_root =
        function_of(table) == AK_ANE_SQUARE_ROOT || function_of(table) == AK_ANE_INVERSE_ROOT;
    for (int knot = 0; knot < AK_ANE_KNOTS; knot++) {
        double x = ldexp(knot - origin_of(table), -density_of(table));
        bool is_unused = is_root && x < 0.5;
        table->knots[knot] = is_unused ? 0 : ak_ane_round(function(x));
    }
}

bool ak_ane_table_is_known(const ak_ane_table *table) {
    unsigned domain = table->mode & AK_ANE_DOMAIN_MASK;
    if (domain != AK_ANE_ANY_SIGN && domain != AK_ANE_ODD && domain != AK_ANE_NOT_NEGATIVE) {
        return false;
    }
    if ((table->mode & ~(AK_ANE_DOMAIN_MASK | AK_ANE_FUNCTION_MASK)) != 0) {
        return false;
    }
    bool has_knots = (int16_t)table->density == density_of(table);
    switch (function_of(table)) {
    case AK_ANE_FROM_ZERO:
    case AK_ANE_AROUND_ZERO:
    case AK_ANE_UP_TO_ZERO:
        return has_knots || table->density == AK_ANE_NO_KNOTS;
    case AK_ANE_SQUARE_ROOT:
    case AK_ANE_INVERSE_ROOT:
    case AK_ANE_RECIPROCAL:
    case AK_ANE_LOGARITHM:
    case AK_ANE_POWER_OF_TWO:
        return has_knots;
    default:
        return false;
    }
}

/* Starts from the enclosing knot that is nearer to input zero, and rounds three times. */
static double interpolate(const ak_ane_table *table, double x) {
    double position = fmin(fmax(position_of(table, x), 0), LAST_KNOT);
    int near = (int)(x < 0 ? ceil(position) : floor(position));
    int far = (int)(x < 0 ? floor(position) : ceil(position));
    double start = ak_ane_read(table->knots[near]);
    double rise = ak_ane_rounded(ak_ane_read(table->knots[far]) - start);
    return ak_ane_rounded(start + ak_ane_rounded(fabs(position - near) * rise));
}

static double follow_line(const ak_ane_table *table, int side, double x) {
    double rise = ak_ane_rounded(ak_ane_read(table->lines[side].slope) * x);
    return rise + ak_ane_read(table->lines[side].intercept);
}

static double apply_direct(const ak_ane_table *table, double x) {
    if (table->density == AK_ANE_NO_KNOTS) {
        return follow_line(table, x >= 0, x);
    }
    double position = position_of(table, x);
    if (position < 0 || position > LAST_KNOT) {
        return follow_line(table, position > 0, x);
    }
    return interpolate(table, x);
}

static double apply_within_limits(const ak_ane_table *table, double x) {
    int exponent = 0;
    double mantissa = frexp(x, &exponent);
    int odd = exponent & 1;
    switch (function_of(table)) {
    case AK_ANE_FROM_ZERO:
    case AK_ANE_AROUND_ZERO:
    case AK_ANE_UP_TO_ZERO:
        return apply_direct(table, x);
    case AK_ANE_SQUARE_ROOT:
        return ldexp(interpolate(table, ldexp(mantissa, odd)), (exponent - odd) / 2);
    case AK_ANE_INVERSE_ROOT:
        return ldexp(interpolate(table, ldexp(mantissa, odd)), (odd - exponent) / 2);
    case AK_ANE_RECIPROCAL:
        return ldexp(interpolate(table, mantissa), -exponent);
    case AK_ANE_LOGARITHM:
        return interpolate(table, mantissa) + exponent;
    case AK_ANE_POWER_OF_TWO:
        return ldexp(interpolate(table, x - floor(x)), (int)floor(x));
    default:
        return 0;
    }
}

static double apply(const ak_ane_table *table, double x) {
    if (!(x > ak_ane_read(table->limits[0]))) {
        return ak_ane_read(table->beyond[0]);
    }
    if (x >= ak_ane_read(table->limits[1])) {
        return ak_ane_read(table->beyond[1]);
    }
    return apply_within_limits(table, x);
}

uint16_t ak_ane_table_apply_wide(const ak_ane_table *table, double x) {
    unsigned domain = table->mode & AK_ANE_DOMAIN_MASK;
    if (x < 0 && domain == AK_ANE_NOT_NEGATIVE) {
        return 0;
    }
    if (x < 0 && domain == AK_ANE_ODD) {
        return ak_ane_round(-apply(table, -x));
    }
    return ak_ane_round(apply(table, x));
}

uint16_t ak_ane_table_apply(const ak_ane_table *table, uint16_t x) {
    return ak_ane_table_apply_wide(table, ak_ane_read(x));
}
