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

ak_piece ak_piece_at(const ak_blocks *blocks, int64_t first, int64_t end) {
    int last = blocks->rank - 1;
    int64_t column = first % blocks->dims[last];
    ak_piece piece = {
        .count = ak_min(ak_min(end - first, blocks->dims[last] - column), AK_CHUNK),
        .block_length = blocks->block[last],
        .skipped = column % blocks->block[last],
    };
    int64_t rest = first;
    int64_t stride = 1;
    for (int axis = last; axis >= 0; axis--) {
        piece.first_block += rest % blocks->dims[axis] / blocks->block[axis] * stride;
        rest /= blocks->dims[axis];
        stride *= blocks->grid[axis];
    }
    return piece;
}

static void repeat(float *values, int64_t count, float value) {
    for (int64_t done = 0; done < count; done += AK_LANES) {
#pragma GCC unroll 16
        for (int lane = 0; lane < AK_LANES; lane++) {
            values[done + lane] = value;
        }
    }
}

void ak_piece_values(const ak_piece *piece, const anekit_array *per_block, ak_floats out_values) {
    if (per_block == NULL || ak_count(per_block) == 1) {
        repeat(out_values, piece->count, (float)ak_load_or(per_block, 0, 0));
        return;
    }
    if (piece->block_length == 1) {
        ak_decode(per_block, piece->first_block, piece->count, out_values);
        return;
    }
    ak_floats values = {0};
    int64_t blocks = ak_ceil_div(piece->skipped + piece->count, piece->block_length);
    ak_decode(per_block, piece->first_block, blocks, values);
    for (int64_t n = 0; n < blocks; n++) {
        ak_range run = ak_piece_run(piece, n);
        repeat(out_values + run.first, run.end - run.first, values[n]);
    }
}

/* Eight fields fill `bits` whole bytes. Halving them three times gives each a byte of its own. */
static inline void unpack_groups(const uint8_t *bytes, int bits, int64_t groups, uint8_t *fields) {
    uint64_t fours = (UINT64_C(1) << 4 * bits) - 1;
    uint64_t twos = ((UINT64_C(1) << 2 * bits) - 1) * UINT64_C(0x0000000100000001);
    uint64_t ones = ((UINT64_C(1) << bits) - 1) * UINT64_C(0x0001000100010001);
    for (int64_t group = 0; group < groups; group++) {
        uint64_t word;
        memcpy(&word, bytes + group * bits, sizeof(word));
        word = (word & fours) | (word >> 4 * bits & fours) << 32;
        word = (word & twos) | (word >> 2 * bits & twos) << 16;
        word = (word & ones) | (word >> bits & ones) << 8;
        memcpy(fields + group * 8, &word, sizeof(word));
    }
}

/* The commonest width, in a form that vectorizes. */
static void unpack_nibbles(const uint8_t *restrict bytes, int64_t size, uint8_t *restrict fields) {
    AK_EACH_LANE (i, size) {
        fields[2 * i] = bytes[i] & 0xf;
        fields[2 * i + 1] = bytes[i] >> 4;
    }
}

const uint8_t *ak_unpack(const void *stream, int bits, int64_t first, int64_t count,
                         ak_fields room) {
    int64_t skipped = first % 8;
    if (count == 0) {
        return room;
    }
    /* A copy, since whole words are read and the stream may end anywhere. */
    ak_fields bytes;
    size_t size = (size_t)ak_ceil_div((skipped + count) * bits, 8);
    memcpy(bits == 8 ? room : bytes, (const uint8_t *)stream + first / 8 * bits, size);
    memset(bytes + size, 0, AK_LANES);
    if (bits == 4) {
        unpack_nibbles(bytes, (int64_t)size, room);
    } else if (bits != 8) {
        unpack_groups(bytes, bits, ak_ceil_div(skipped + count, 8), room);
    }
    return room + skipped;
}

static void widen_fields(const uint8_t *restrict fields, int sign_bit, int64_t count,
                         float *restrict values) {
    AK_EACH_LANE (i, count) {
        values[i] = (float)((fields[i] ^ sign_bit) - sign_bit);
    }
}

void ak_decode(const anekit_array *array, int64_t first, int64_t count, ak_floats out_values) {
    int bits = anekit_dtype_bits(array->type.dtype);
    if (bits > 8) {
        ak_move_run(&(anekit_array){{.dtype = ANEKIT_FP32}, out_values}, 0, array, first, count);
        return;
    }
    ak_fields room = {0};
    int sign_bit = ak_dtype_is_signed(array->type.dtype) ? 1 << (bits - 1) : 0;
    widen_fields(ak_unpack(array->data, bits, first, count, room), sign_bit, count, out_values);
}

void ak_encode(const anekit_array *array, int64_t first, int64_t count, float *values) {
    ak_move_run(array, first, &(anekit_array){{.dtype = ANEKIT_FP32}, values}, 0, count);
}

anekit_status ak_take_masked(const uint8_t *flags, int64_t count, const anekit_array *stored,
                             int64_t *taken) {
    int64_t whole = count - count % AK_LANES;
    int set = 0;
    AK_EACH_LANE (i, whole) {
        set += flags[i];
    }
    for (int64_t i = whole; i < count; i++) {
        set += flags[i];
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
