#include "engines/cpu/operand_block.h"

#include <string.h>

void ak_load_block(const ak_operand_block *block, float *to, int64_t stride,
                   int64_t padded_columns) {
    int64_t columns = block->dims[1];
    for (int64_t row = 0; columns < padded_columns && row < block->dims[0]; row++) {
        memset(to + row * stride + columns, 0, (size_t)(padded_columns - columns) * sizeof *to);
    }
    ak_copy_strided(2, block->dims, (ak_strided){to, ANEKIT_FP32, (const int64_t[]){stride, 1}},
                    (ak_strided){block->data, block->dtype, block->strides});
}

ak_lookahead ak_look_ahead(const ak_operand_block *block) {
    int inner = block->strides[1] == 1 ? 1 : 0;
    if (block->strides[inner] != 1) {
        return (ak_lookahead){0};
    }
    int64_t size = (int64_t)ak_dtype_size(block->dtype);
    int64_t skew = (int64_t)((uintptr_t)block->data % AK_CACHE_LINE);
    return (ak_lookahead){.start = block->data,
                          .runs = block->dims[1 - inner],
                          .run_stride = block->strides[1 - inner] * size,
                          .run_lines =
                              ak_ceil_div(skew + block->dims[inner] * size, AK_CACHE_LINE)};
}
