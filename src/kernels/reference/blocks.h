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

/* Loops over a chunk round their count up to a multiple of AK_LANES, which lets compilers turn them
 * into vector code. So a chunk has room to spare. Start it zeroed. */
#define AK_LANES 16
#define AK_EACH_LANE(i, count)                                                                     \
    for (int64_t i = 0, lane_end = ((count) + AK_LANES - 1) & -AK_LANES; (i) < lane_end; (i)++)

typedef float ak_floats[AK_CHUNK + AK_LANES];
typedef uint8_t ak_fields[AK_CHUNK + 4 * AK_LANES];

/* At most AK_CHUNK neighbouring elements, which lie in neighbouring blocks. */
typedef struct ak_piece {
    int64_t count;
    int64_t first_block;
    int64_t block_length;
    int64_t skipped; /* elements of the first block that come before the piece */
} ak_piece;

/* The longest piece that starts at element `first` and stops before `end`. */
ak_piece ak_piece_at(const ak_blocks *blocks, int64_t first, int64_t end);

/* The elements of a piece that lie in its nth block: none, once the blocks have run out. */
static inline ak_range ak_piece_run(const ak_piece *piece, int64_t n) {
    int64_t start = n * piece->block_length - piece->skipped;
    return (ak_range){ak_clamp(start, 0, piece->count),
                      ak_min(start + piece->block_length, piece->count)};
}

/* For each element, the value of its block. A lone value serves every block; null means zeros. */
void ak_piece_values(const ak_piece *piece, const anekit_array *per_block, ak_floats out_values);

/* Gives fields of 1 to 8 bits, from a stream that is packed low bits first, somewhere in `room`. */
const uint8_t *ak_unpack(const void *stream, int bits, int64_t first, int64_t count,
                         ak_fields room);

void ak_decode(const anekit_array *array, int64_t first, int64_t count, ak_floats out_values);
void ak_encode(const anekit_array *array, int64_t first, int64_t count, float *values);

/* Claims one of `stored`'s elements for each of `count` flags that is set, by moving `taken` on.
 * Fails if `stored` has too few. */
anekit_status ak_take_masked(const uint8_t *flags, int64_t count, const anekit_array *stored,
                             int64_t *taken);

/* Fails unless the mask has claimed every element of `stored`. */
anekit_status ak_check_all_taken(const anekit_array *stored, int64_t taken);

#endif
