#include "kernels/simd/scalar.h"

/* The reference for the other tables, and the fallback for a processor with none of them. */
#define TILE_ROWS 2
#define TILE_VECTORS 4
#define CODE_TILE_ROWS 2
#define PANEL_DEPTH 256
#define KERNEL_TABLE ak_kernels_scalar

#include "kernels/fp32/table_body.h"
