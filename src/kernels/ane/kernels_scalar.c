/* The rules stated plainly, one element at a time: what the vector kernels are tested against. */
#include "kernels/ane/half.h"
#include "kernels/ane/kernels.h"

uint16_t ak_ane_combine(ak_ane_operation operation, uint16_t x, uint16_t y) {
    double left = ak_ane_read(x);
    double right = ak_ane_read(y);
    switch (operation) {
    case AK_ANE_ADD:
        return ak_ane_round(left + right);
    case AK_ANE_SUBTRACT:
        return ak_ane_round(left - right);
    case AK_ANE_MULTIPLY:
        return ak_ane_round(left * right);
    case AK_ANE_MAXIMUM:
        return ak_ane_round(left > right ? left : right);
    default:
        return ak_ane_round(left < right ? left : right);
    }
}

static void read_all(const uint16_t *halves, int64_t count, float *values) {
    for (int64_t index = 0; index < count; index++) {
        values[index] = ak_ane_read(halves[index]);
    }
}

static void round_all(const float *values, int64_t count, uint16_t *halves) {
    for (int64_t index = 0; index < count; index++) {
        halves[index] = ak_ane_round(values[index]);
    }
}

static void combine_all(ak_ane_operation operation, ak_ane_run x, ak_ane_run y, int64_t count,
                        uint16_t *results) {
    for (int64_t index = 0; index < count; index++) {
        results[index] =
            ak_ane_combine(operation, x.halves[index * x.step], y.halves[index * y.step]);
    }
}

/* These panels hold plain values, with no bit set and no extremes. */
static void pack_row(const uint16_t *halves, int depth, int row, ak_row_panel *panel) {
    for (int step = 0; step < depth; step++) {
        int least = AK_ANE_LEAST_EXPONENT - ak_ane_exponent(halves[step]);
        panel->weights[row * AK_TILE_DEPTH + step] = ak_ane_read(halves[step]);
        panel->floors[row * AK_TILE_DEPTH + step] =
            least <= ak_ane_exponent(0) ? 0 : ldexpf(1, least);
    }
}

static void pack_step(const uint16_t *halves, int step, ak_column_panel *panel) {
    read_all(halves, AK_TILE_COLUMNS, panel->inputs[step]);
}

static int64_t product_in_units(const ak_tile *tile, int row, int step, int column) {
    float input = tile->columns->inputs[step][column];
    if (fabsf(input) < tile->rows->floors[row * AK_TILE_DEPTH + step]) {
        return 0;
    }
    double units = (double)input * tile->rows->weights[row * AK_TILE_DEPTH + step] * AK_ANE_UNITS;
    return (int64_t)(units + copysign(0.5, units));
}

static void accumulate(const ak_tile *tile) {
    for (int row = 0; row < tile->row_count; row++) {
        for (int column = 0; column < AK_TILE_COLUMNS; column++) {
            int32_t *overflow = &tile->sums->overflows[row][column];
            int64_t sum = tile->sums->units[row][column];
            for (int step = 0; step < tile->depth && *overflow == 0; step++) {
                sum += product_in_units(tile, row, step, column);
                if (sum > INT32_MAX || sum < -INT32_MAX) {
                    *overflow = ak_ane_round((double)sum);
                    sum = 0;
                }
            }
            tile->sums->units[row][column] = (int32_t)sum;
        }
    }
}

static void count_losses(const ak_tile *tile, ak_ane_losses *losses) {
    for (int row = 0; row < tile->row_count; row++) {
        for (int step = 0; step < tile->depth; step++) {
            for (int column = 0; column < AK_TILE_COLUMNS; column++) {
                if (tile->rows->weights[row * AK_TILE_DEPTH + step] *
                        tile->columns->inputs[step][column] !=
                    0) {
                    losses->products++;
                    losses->lost += product_in_units(tile, row, step, column) == 0;
                }
            }
        }
    }
}

static void finish_row(const ak_tile_sums *sums, int row, uint16_t *halves) {
    for (int column = 0; column < AK_TILE_COLUMNS; column++) {
        int32_t overflow = sums->overflows[row][column];
        halves[column] = overflow != 0 ? (uint16_t)overflow
                                       : ak_ane_round(sums->units[row][column] / AK_ANE_UNITS);
    }
}

const ak_ane_kernels ak_ane_kernels_scalar = {
    read_all, round_all, combine_all, {pack_row, pack_step, accumulate, count_losses, finish_row}};

const ak_ane_kernels *ak_ane_kernels_for(ak_isa isa) {
    switch (isa) {
#if defined(__x86_64__)
    case AK_ISA_AVX2:
        return &ak_ane_kernels_avx2;
    case AK_ISA_AVX512:
        return &ak_ane_kernels_avx512;
#elif defined(__aarch64__)
    case AK_ISA_NEON:
        return &ak_ane_kernels_neon;
#endif
    default:
        return &ak_ane_kernels_scalar;
    }
}
