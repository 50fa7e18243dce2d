#include "kernels/simd/neon.h"

/* 24 sums, 4 weights and 1 input in 32 registers. */
#define TILE_ROWS 6
#define TILE_VECTORS 4
#define CODE_TILE_ROWS 6
#define PANEL_DEPTH 256
#define KERNEL_TABLE ak_kernels_neon

#include "kernels/fp32/table_body.h"
