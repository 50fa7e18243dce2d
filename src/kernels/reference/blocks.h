/* A compressed tensor is cut into a grid of equal blocks, each with its own scale or table. These
 * helpers go through it a piece at a time, decoding into floats, which hold every compressed
 * element type exactly. */
#ifndef AK_KERNELS_REFERENCE_BLOCKS_H
#define AK_KERNELS_REFERENCE_BLOCKS_H

#include "kernels/reference/kernel.h"

typedef struct ak_blocks {
    int rank; /* neighbouring axes are merged where they can be, to make the last one long */
    int64_t dims[ANEKIT_MAX_RANK];
    int64_t grid[ANEKIT_MAX_RANK];
    int64_t block[ANEKIT_MAX_RANK];
} ak_blocks;

/* `grid` has the number of blocks along each axis of `type`, which is not empty. */
ak_blocks ak_blocks_of(const anekit_type *type, const int64_t *grid);

/* Neighbouring elements, which lie in neighbouring blocks. */
typedef struct ak_piece {
    int64_t count;
    int64_t first_block;
    int64_t block_count;
    uint16_t block[AK_CHUNK]; /* of each element, counted from `first_block` */
} ak_piece;

/* The longest piece that starts at element `first` and stops before `end`. */
void ak_piece_at(const ak_blocks *blocks, int64_t first, int64_t end, ak_piece *out_piece);

/* The value for each of a piece's blocks. A lone value serves every block; null means zeros. */
void ak_piece_values(const ak_piece *piece, const anekit_array *per_block, float *out_values);

/* Fields of 1 to 8 bits from a stream that is packed low bits first. */
void ak_unpack(const void *stream, int bits, int64_t first, int64_t count, uint8_t *out_fields);

/* At most AK_CHUNK elements of any type. */
void ak_decode(const anekit_array *array, int64_t first, int64_t count, float *out_values);
void ak_encode(const anekit_array *array, int64_t first, int64_t count, float *values);

/* Unpacks `count` bits of a mask, and claims one of `stored`'s elements for each that is set, by
 * moving `taken` on. Fails if `stored` has too few. */
anekit_status ak_take_masked(const anekit_array *mask, int64_t first, int64_t count,
                             const anekit_array *stored, int64_t *taken, uint8_t *out_flags);

/* Fails unless the mask has claimed every element of `stored`. */
anekit_status ak_check_all_taken(const anekit_array *stored, int64_t taken);

#endif
