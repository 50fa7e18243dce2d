#include "kernels/simd/avx2.h"

/* 12 sums, 2 weights and 1 input in 16 registers. */
#define TILE_ROWS 6
#define TILE_VECTORS 2
#define CODE_TILE_ROWS 4
#define PANEL_DEPTH 512
#define KERNEL_TABLE ak_kernels_avx2

#include "kernels/fp32/table_body.h"
