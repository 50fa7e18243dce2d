/* The vector kernels, written once for every instruction set. tile.h explains the method.
 *
 * The including file brings in a vocabulary from kernels/simd, and defines REGISTER_ROWS (how many
 * rows of two vectors of sums fit in registers), KERNELS (the table's name) and two functions:
 *
 *   larger_bits(a, b)                              the maximum of the lanes read as int32
 *   add_product(sum, input, size, weight, floor)   fused; leaves `sum` where size < floor
 *
 * A cast between vector types keeps the bits. A comparison gives -1 where it holds. */
#include "base/checked.h"
#include "kernels/ane/half.h"
#include "kernels/ane/kernels.h"

#define FLOAT_SIGN INT32_MIN
#define FLOAT_MAGNITUDE INT32_MAX
#define FLOAT_EXPONENT 0x7f800000
#define FLOAT_BITS_OF_POWER(exponent) (((exponent) + 127) << 23)
#define WINDOW_CENTRE 192.0F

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

static void pack_row(const uint16_t *halves, int depth, int row, ak_row_panel *panel) {
    ints least_normal = (ints)vec_splat(0x1p-14F);
    for (int step = 0; step < depth; step += LANES) {
        vec weight = read_vector(halves + step);
        ints size = (ints)vec_abs(weight);
        ints power = larger(size, least_normal) & FLOAT_EXPONENT;
        ints floor = FLOAT_BITS_OF_POWER(AK_ANE_LEAST_EXPONENT) + (FLOAT_BITS_OF_POWER(0) - power);
        store((vec)((ints)weight | ((size != 0) & 1)), &panel->weights[row][step]);
        /* Subnormal inputs count as the least normal exponent, so that floor admits them all. */
        store((vec)(floor & (floor > least_normal)), &panel->floors[row][step]);
        ints peak = row == 0 ? size : larger(size, (ints)load(&panel->peaks[step]));
        store((vec)peak, &panel->peaks[step]);
    }
}

static void pack_step(const uint16_t *halves, int step, ak_column_panel *panel) {
    ints peak = {0};
    AK_UNROLL
    for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
        vec input = read_vector(halves + column);
        store(input, &panel->inputs[step][column]);
        peak = larger(peak, (ints)vec_abs(input));
    }
    int32_t bits = largest(peak);
    memcpy(&panel->peaks[step], &bits, sizeof bits);
}

/* For each step, more than any of its rounded products. Lanes past the depth hold stale peaks. */
static void find_bounds(const ak_tile *tile, int32_t *bounds) {
    vec scale = vec_splat((float)AK_ANE_UNITS / (1 << AK_BOUND_SHIFT));
    vec limit = vec_splat((float)AK_BOUND_RANGE);
    for (int step = 0; step < tile->depth; step += LANES) {
        vec bound = load(&tile->rows->peaks[step]) * load(&tile->columns->peaks[step]) * scale;
        bound = (vec)choose(vec_abs(bound) < limit, (ints)bound, (ints)limit);
        store_ints(to_ints(bound) + 2, bounds + step);
    }
}

/* Bounds that add up to less than this cannot make any sum of the tile overflow. */
static int32_t find_headroom(const ak_tile *tile) {
    ints peak = {0};
    for (int row = 0; row < tile->row_count; row++) {
        AK_UNROLL
        for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
            ints units = load_ints(&tile->sums->units[row][column]);
            peak = larger(peak, larger(units, -units));
        }
    }
    return AK_BOUND_RANGE - 1 - (largest(peak) >> AK_BOUND_SHIFT);
}

/* The steps that the window takes at once. */
typedef struct stretch {
    int first;
    int end;
    int32_t budget; /* what is left of it */
} stretch;

/* Adds steps to `rows` rows of two vectors for as long as the budget lasts. */
AK_INLINE stretch add_in_window(const ak_tile *tile, const int32_t *bounds, stretch steps,
                                int first_row, int first_column, const int rows) {
    vec sums[REGISTER_ROWS][2];
    AK_UNROLL
    for (int row = 0; row < rows; row++) {
        sums[row][0] = vec_splat(WINDOW_CENTRE);
        sums[row][1] = vec_splat(WINDOW_CENTRE);
    }
    int64_t step = steps.first;
    for (; step < steps.end && bounds[step] < steps.budget; step++) {
        steps.budget -= bounds[step];
        vec left = load(&tile->columns->inputs[step][first_column]);
        vec right = load(&tile->columns->inputs[step][first_column + LANES]);
        vec left_size = vec_abs(left);
        vec right_size = vec_abs(right);
        AK_UNROLL
        for (int row = 0; row < rows; row++) {
            vec weight = vec_splat(tile->rows->weights[(int64_t)first_row + row][step]);
            vec floor = vec_splat(tile->rows->floors[(int64_t)first_row + row][step]);
            sums[row][0] = add_product(sums[row][0], left, left_size, weight, floor);
            sums[row][1] = add_product(sums[row][1], right, right_size, weight, floor);
        }
    }
    ints centre = (ints)vec_splat(WINDOW_CENTRE);
    AK_UNROLL
    for (int row = 0; row < rows; row++) {
        int32_t *units = &tile->sums->units[first_row + row][first_column];
        store_ints(load_ints(units) + ((ints)sums[row][0] - centre), units);
        store_ints(load_ints(units + LANES) + ((ints)sums[row][1] - centre), units + LANES);
    }
    steps.end = (int)step;
    return steps;
}

static stretch add_stretch(const ak_tile *tile, const int32_t *bounds, stretch steps) {
    stretch taken = steps;
    for (int column = 0; column < AK_TILE_COLUMNS; column += 2 * LANES) {
        int row = 0;
        for (; row + REGISTER_ROWS <= tile->row_count; row += REGISTER_ROWS) {
            taken = add_in_window(tile, bounds, steps, row, column, REGISTER_ROWS);
        }
        for (; row < tile->row_count; row++) {
            taken = add_in_window(tile, bounds, steps, row, column, 1);
        }
    }
    return taken;
}

/* Adds exact products of any size, in units, to one vector of sums. */
AK_INLINE void add_checked(vec product, int32_t *units, int32_t *overflows) {
    /* Up to 2^32 a product may leave a sum in range, so it goes in as two parts that fit int32. */
    ints is_huge = vec_abs(product) >= vec_splat(0x1p32F);
    vec addend = (vec)((ints)product & ~is_huge);
    ints first_part = to_ints(addend * vec_splat(0.5F));
    vec rest = addend - to_floats(first_part);
    ints second_part = to_ints(rest + (vec)(sign_of(rest) | (ints)vec_splat(0x1.fffffep-2F)));

    ints before = load_ints(units);
    ints after =
        (ints)((wrapping_ints)before + (wrapping_ints)first_part + (wrapping_ints)second_part);
    vec estimate = to_floats(before) + product;
    ints has_wrapped = vec_abs(estimate - to_floats(after)) > vec_splat(0x1p30F);
    ints has_overflowed = is_huge | has_wrapped | (after == INT32_MIN);

    ints infinity = ((product < vec_splat(0)) & (int32_t)AK_HALF_SIGN) | (int32_t)AK_HALF_INFINITY;
    ints earlier = load_ints(overflows);
    ints overflow = earlier | (infinity & has_overflowed & (earlier == 0));
    store_ints(overflow, overflows);
    /* The count no longer matters there, and zero leaves the other sums their headroom. */
    store_ints(after & (overflow == 0), units);
}

AK_INLINE vec plain_weight(const ak_tile *tile, int row, int step) {
    return (vec)((ints)vec_splat(tile->rows->weights[row][step]) & ~1);
}

static void add_step(const ak_tile *tile, int step) {
    for (int row = 0; row < tile->row_count; row++) {
        vec weight = plain_weight(tile, row, step) * vec_splat((float)AK_ANE_UNITS);
        vec floor = vec_splat(tile->rows->floors[row][step]);
        for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
            vec input = load(&tile->columns->inputs[step][column]);
            vec product = (vec)((ints)(input * weight) & (vec_abs(input) >= floor));
            add_checked(product, &tile->sums->units[row][column],
                        &tile->sums->overflows[row][column]);
        }
    }
}

static void accumulate(const ak_tile *tile) {
    int32_t bounds[AK_TILE_DEPTH];
    find_bounds(tile, bounds);
    int32_t headroom = 0;
    for (int step = 0; step < tile->depth;) {
        if (bounds[step] >= headroom && bounds[step] < AK_BOUND_WINDOW) {
            headroom = find_headroom(tile);
        }
        int32_t budget = (int32_t)ak_min(headroom, AK_BOUND_WINDOW);
        if (bounds[step] < budget) {
            stretch taken = add_stretch(tile, bounds, (stretch){step, tile->depth, budget});
            headroom -= budget - taken.budget;
            step = taken.end;
        } else {
            add_step(tile, step);
            headroom = (int32_t)ak_max(headroom - bounds[step], 0);
            step++;
        }
    }
}

static void count_losses(const ak_tile *tile, ak_ane_losses *losses) {
    ints products = {0};
    ints lost = {0};
    vec half_unit = vec_splat((float)(0.5 / AK_ANE_UNITS));
    for (int row = 0; row < tile->row_count; row++) {
        for (int step = 0; step < tile->depth; step++) {
            vec weight = vec_abs(plain_weight(tile, row, step));
            vec floor = vec_splat(tile->rows->floors[row][step]);
            AK_UNROLL
            for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
                vec input = vec_abs(load(&tile->columns->inputs[step][column]));
                vec product = input * weight;
                ints counts = product > vec_splat(0);
                products -= counts;
                lost -= counts & ((input < floor) | (product < half_unit));
            }
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        losses->products += products[lane];
        losses->lost += lost[lane];
    }
}

static void finish_row(const ak_tile_sums *sums, int row, uint16_t *halves) {
    for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
        ints units = load_ints(&sums->units[row][column]);
        ints overflow = load_ints(&sums->overflows[row][column]);
        /* Cutting off what fp32 cannot hold keeps a sum on its side of every tie. */
        ints size = larger(units, -units);
        size &= ~((size >= 1 << 24) & 0xff);
        ints value = (ints)(to_floats(size) * vec_splat((float)(1 / AK_ANE_UNITS)));
        ints infinity = ((overflow > (int32_t)AK_HALF_INFINITY) & FLOAT_SIGN) | FLOAT_EXPONENT;
        value = choose(overflow == 0, value | (units & FLOAT_SIGN), infinity);
        round_vector((vec)value, halves + column);
    }
}

const ak_ane_kernels KERNELS = {
    read_all, round_all, combine_all, {pack_row, pack_step, accumulate, count_losses, finish_row}};
