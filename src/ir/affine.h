/* Tensors held as 8-bit codes: scale * (codes - zero_point). */
#ifndef AK_IR_AFFINE_H
#define AK_IR_AFFINE_H

#include "ir/graph.h"

/* There is one scale and zero point in all, or one for each index of axis 0. */
typedef struct ak_affine {
    const ak_value *codes;
    const ak_value *scale;
    const ak_value *zero_point; /* or null */
} ak_affine;

/* Whether `value` comes from `dequantize` or a constexpr op in that form. */
bool ak_affine_of(const ak_value *value, ak_affine *out_affine);

/* The same, for constant int8 codes with constant scales and no zero point but 0. */
bool ak_symmetric_weights_of(const ak_value *value, ak_affine *out_affine);

/* Whether `value` is a matrix of constant int8 codes with no offset, and an fp16 scale for each
 * `block` columns of each row. */
bool ak_block_weights_of(const ak_value *value, int64_t block, ak_affine *out_affine);

#endif
