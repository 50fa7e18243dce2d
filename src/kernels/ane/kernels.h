/* The Neural Engine's arithmetic on runs of fp16, for each instruction set. All give the same bits.
 */
#ifndef AK_KERNELS_ANE_KERNELS_H
#define AK_KERNELS_ANE_KERNELS_H

#include "kernels/ane/tile.h"
#include "kernels/isa.h"

typedef enum ak_ane_operation {
    AK_ANE_ADD,
    AK_ANE_SUBTRACT,
    AK_ANE_MULTIPLY,
    AK_ANE_MAXIMUM,
    AK_ANE_MINIMUM,
} ak_ane_operation;

typedef struct ak_ane_run {
    const uint16_t *halves;
    int64_t step; /* 1, or 0 to repeat the first element */
} ak_ane_run;

typedef struct ak_ane_kernels {
    /* ak_ane_read and ak_ane_round of each element. */
    void (*read)(const uint16_t *halves, int64_t count, float *values);
    void (*round)(const float *values, int64_t count, uint16_t *halves);
    /* The exact result, rounded once. `results` may be an operand whose step is 1. */
    void (*combine)(ak_ane_operation operation, ak_ane_run x, ak_ane_run y, int64_t count,
                    uint16_t *results);
    ak_tile_kernels tile;
} ak_ane_kernels;

/* `isa` must be one that this processor has. */
const ak_ane_kernels *ak_ane_kernels_for(ak_isa isa);

uint16_t ak_ane_combine(ak_ane_operation operation, uint16_t x, uint16_t y);

extern const ak_ane_kernels ak_ane_kernels_scalar;
extern const ak_ane_kernels ak_ane_kernels_avx2;
extern const ak_ane_kernels ak_ane_kernels_avx512;
extern const ak_ane_kernels ak_ane_kernels_neon;

#endif
