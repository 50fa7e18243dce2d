/* The multiply-accumulate unit, on one tile of a matrix product. Private to this folder.
 *
 * A sum is a signed 32-bit count of 2^-16. Each product is rounded to that unit, ties away from
 * zero, unless its factors' exponents add up to less than -16, when it is dropped. A sum that
 * reaches 2^31 units in magnitude becomes infinite and stays so.
 *
 * The vector kernels spend one fused multiply-add on most products:
 *
 * - Floats from 128 to 256 are 2^-16 apart, so adding a product to a sum that starts at 192 rounds
 *   it to the unit. That holds while the magnitudes added stay below 64, which a bound on each step
 * ensures.
 * - The processor breaks ties to even, so the lowest of the 24 bits of each weight is set. Write a
 *   product as m * 2^e units, where m is the product of two 11-bit significands. The extra bit adds
 *   less than 2^e / 4 to its magnitude. If e < 0, the product is a tie, which is thus pushed away
 *   from zero, or at least 2^e from one. If e >= 0, it is a whole number below 2^22, and grows by
 *   under 2^-23 of itself, less than half a unit.
 * - A product is kept if the input's magnitude reaches a floor that depends on the weight alone.
 *   That costs a compare, but only at steps where the least input is below the highest floor.
 *
 * Products too large for that window are rounded and added as integers, which is slower. Only a
 * step that could overflow is checked, which is slower again. */
#ifndef AK_KERNELS_ANE_TILE_H
#define AK_KERNELS_ANE_TILE_H

#include <stdint.h>

#define AK_TILE_ROWS 8
#define AK_TILE_COLUMNS 32
#define AK_TILE_DEPTH 256

#define AK_ANE_UNITS 65536.0
#define AK_ANE_LEAST_EXPONENT (-16)

/* Bounds count in steps of 16 units, so that the whole range of a sum fits with room to spare. */
#define AK_BOUND_SHIFT 4
#define AK_BOUND_WINDOW (1 << (22 - AK_BOUND_SHIFT))
#define AK_BOUND_RANGE (1 << (31 - AK_BOUND_SHIFT))

/* Weights for the rows of a tile. */
typedef struct ak_row_panel {
    float weights[AK_TILE_ROWS * AK_TILE_DEPTH]; /* the lowest bit is set, except in a zero */
    float floors[AK_TILE_ROWS * AK_TILE_DEPTH];  /* the least input that each one multiplies */
    float peaks[AK_TILE_DEPTH];                  /* the largest magnitude at each step */
    float highest_floors[AK_TILE_DEPTH];
} ak_row_panel;

/* Inputs for its columns. */
typedef struct ak_column_panel {
    float inputs[AK_TILE_DEPTH][AK_TILE_COLUMNS];
    float peaks[AK_TILE_DEPTH];
    float least[AK_TILE_DEPTH]; /* the smallest magnitude that is not zero */
} ak_column_panel;

typedef struct ak_tile_sums {
    int32_t units[AK_TILE_ROWS][AK_TILE_COLUMNS];
    int32_t overflows[AK_TILE_ROWS][AK_TILE_COLUMNS]; /* 0, or the infinity reached, as fp16 */
} ak_tile_sums;

typedef struct ak_tile {
    const ak_row_panel *rows;
    const ak_column_panel *columns;
    int row_count;
    int depth;
    ak_tile_sums *sums;
} ak_tile;

typedef struct ak_ane_losses {
    int64_t products; /* of two factors that are not zero */
    int64_t lost;     /* those that added nothing to their sum */
} ak_ane_losses;

typedef struct ak_tile_kernels {
    /* `halves` is padded with zeros to a multiple of AK_TILE_COLUMNS. Pack row 0 first. */
    void (*pack_row)(const uint16_t *halves, int depth, int row, ak_row_panel *panel);
    void (*pack_step)(const uint16_t *halves, int step, ak_column_panel *panel);
    /* Adds all the tile's products to its sums. */
    void (*accumulate)(const ak_tile *tile);
    void (*count_losses)(const ak_tile *tile, ak_ane_losses *losses);
    /* Rounds one row of sums to fp16. */
    void (*finish_row)(const ak_tile_sums *sums, int row, uint16_t *halves);
} ak_tile_kernels;

#endif
