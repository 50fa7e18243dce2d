#include "kernels/simd/avx512.h"

/* 24 sums, 4 weights and 1 input in 32 registers. */
#define TILE_ROWS 6
#define TILE_VECTORS 4
#define CODE_TILE_ROWS 5
#define PANEL_DEPTH 512
#define KERNEL_TABLE ak_kernels_avx512

#include "kernels/fp32/table_body.h"
