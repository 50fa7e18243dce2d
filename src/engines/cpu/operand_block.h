/* A block of a product's operand that arrives at run time. The thread that multiplies it copies it
 * into the cache in the order that the kernel reads, so it crosses the memory bus only once. */
#ifndef AK_ENGINES_CPU_OPERAND_BLOCK_H
#define AK_ENGINES_CPU_OPERAND_BLOCK_H

#include "engines/cpu/plan.h"

typedef struct ak_operand_block {
    void *data;
    anekit_dtype dtype;
    int64_t dims[2];
    int64_t strides[2];
} ak_operand_block;

/* As fp32 rows. What lies between the end of a row and `padded_columns` is zeroed. */
void ak_load_block(const ak_operand_block *block, float *to, int64_t stride,
                   int64_t padded_columns);

/* What brings the block into the cache during a product. */
ak_lookahead ak_look_ahead(const ak_operand_block *block);

#endif
