#include "kernels/reference/blocks.h"

#include "kernels/reference/move.h"

ak_blocks ak_blocks_of(const anekit_type *type, const int64_t *grid) {
    ak_blocks blocks = {.rank = 1, .dims = {1}, .grid = {1}, .block = {1}};
    for (int axis = 0; axis < type->rank; axis++) {
        int last = blocks.rank - 1;
        if (grid[axis] != 1 && blocks.block[last] != 1) {
            last = blocks.rank++;
            blocks.dims[last] = 1;
            blocks.grid[last] = 1;
        }
        blocks.dims[last] *= type->dims[axis];
        blocks.grid[last] *= grid[axis];
        blocks.block[last] = ak_ceil_div(blocks.dims[last], blocks.grid[last]);
    }
    return blocks;
}

void ak_piece_at(const ak_blocks *blocks, int64_t first, int64_t end, ak_piece *out_piece) {
    int last = blocks->rank - 1;
    int64_t column = first % blocks->dims[last];
    int64_t count = ak_min(ak_min(end - first, blocks->dims[last] - column), AK_CHUNK);
    out_piece->count = count;
    out_piece->first_block = 0;
    int64_t rest = first;
    int64_t stride = 1;
    for (int axis = last; axis >= 0; axis--) {
        out_piece->first_block += rest % blocks->dims[axis] / blocks->block[axis] * stride;
        rest /= blocks->dims[axis];
        stride *= blocks->grid[axis];
    }
    uint16_t block = 0;
    int64_t block_end = blocks->block[last] - column % blocks->block[last];
    for (int64_t i = 0; i < count; block++, block_end += blocks->block[last]) {
        for (int64_t stop = ak_min(block_end, count); i < stop; i++) {
            out_piece->block[i] = block;
        }
    }
    out_piece->block_count = block;
}

void ak_piece_values(const ak_piece *piece, const anekit_array *per_block, float *out_values) {
    if (per_block != NULL && ak_count(per_block) != 1) {
        ak_decode(per_block, piece->first_block, piece->block_count, out_values);
        return;
    }
    float value = (float)ak_load_or(per_block, 0, 0);
    for (int64_t i = 0; i < piece->block_count; i++) {
        out_values[i] = value;
    }
}

static uint8_t unpack_one(const uint8_t *bytes, int bits, int64_t index) {
    uint64_t position = (uint64_t)index * (uint64_t)bits;
    const uint8_t *byte = bytes + position / 8;
    int shift = (int)(position % 8);
    unsigned window = shift + bits > 8 ? byte[0] | (unsigned)byte[1] << 8 : byte[0];
    return (uint8_t)(window >> shift & ((1U << bits) - 1));
}

/* Eight fields fill `bits` whole bytes. Halving them three times gives each a byte of its own. */
static void unpack_eight(const uint8_t *bytes, int bits, uint8_t *out_fields) {
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    uint64_t fours = (UINT64_C(1) << 4 * bits) - 1;
    uint64_t twos = ((UINT64_C(1) << 2 * bits) - 1) * UINT64_C(0x0000000100000001);
    uint64_t ones = ((UINT64_C(1) << bits) - 1) * UINT64_C(0x0001000100010001);
    word = (word & fours) | (word >> 4 * bits & fours) << 32;
    word = (word & twos) | (word >> 2 * bits & twos) << 16;
    word = (word & ones) | (word >> bits & ones) << 8;
    memcpy(out_fields, &word, sizeof(word));
}

void ak_unpack(const void *stream, int bits, int64_t first, int64_t count, uint8_t *out_fields) {
    const uint8_t *bytes = stream;
    int64_t i = 0;
    for (; i < count && (first + i) % 8 != 0; i++) {
        out_fields[i] = unpack_one(bytes, bits, first + i);
    }
    /* unpack_eight reads a whole word, which must not reach past the last field. */
    for (; (count - i) * bits >= 64; i += 8) {
        unpack_eight(bytes + (first + i) / 8 * bits, bits, out_fields + i);
    }
    for (; i < count; i++) {
        out_fields[i] = unpack_one(bytes, bits, first + i);
    }
}

void ak_decode(const anekit_array *array, int64_t first, int64_t count, float *out_values) {
    int bits = anekit_dtype_bits(array->type.dtype);
    if (bits > 8) {
        ak_move_run(&(anekit_array){{.dtype = ANEKIT_FP32}, out_values}, 0, array, first, count);
        return;
    }
    uint8_t fields[AK_CHUNK];
    ak_unpack(array->data, bits, first, count, fields);
    int sign_bit = ak_dtype_is_signed(array->type.dtype) ? 1 << (bits - 1) : 0;
    for (int64_t i = 0; i < count; i++) {
        out_values[i] = (float)((fields[i] ^ sign_bit) - sign_bit);
    }
}

void ak_encode(const anekit_array *array, int64_t first, int64_t count, float *values) {
    ak_move_run(array, first, &(anekit_array){{.dtype = ANEKIT_FP32}, values}, 0, count);
}

anekit_status ak_take_masked(const anekit_array *mask, int64_t first, int64_t count,
                             const anekit_array *stored, int64_t *taken, uint8_t *out_flags) {
    ak_unpack(mask->data, 1, first, count, out_flags);
    int64_t set = 0;
    for (int64_t i = 0; i < count; i++) {
        set += out_flags[i];
    }
    *taken += set;
    if (*taken > ak_count(stored)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the mask has more bits set than the %" PRId64 " stored values",
                       ak_count(stored));
    }
    return ANEKIT_OK;
}

anekit_status ak_check_all_taken(const anekit_array *stored, int64_t taken) {
    if (taken != ak_count(stored)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the mask has %" PRId64 " bits set, but %" PRId64 " values are stored",
                       taken, ak_count(stored));
    }
    return ANEKIT_OK;
}
