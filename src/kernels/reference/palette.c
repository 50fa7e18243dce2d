/* Palettized and sparse constants. */
#include "kernels/reference/blocks.h"
#include "kernels/reference/move.h"

/* The indices are seen as [outer, inner], split after the vector axis; the result is then
 * [outer, vector, inner]. */
typedef struct palette {
    const float *tables; /* [blocks, entries, vector] */
    float *staged;
    int64_t entries;
    int bits;
    int64_t vector;
    int64_t outer;
    int64_t inner;
    ak_blocks blocks;
} palette;

/* The tables as floats, then the vectors of one piece. */
int64_t ak_palette_scratch(const ak_job *job) {
    const anekit_array *lut = ak_operand(job, "lut");
    int64_t staged = ak_min(AK_CHUNK * ak_dim_from_end(lut, 1), ak_count(job->results));
    return ak_ceil_div(ak_count(lut) + staged, sizeof(double) / sizeof(float));
}

static anekit_status check_index_width(const anekit_array *indices) {
    if (anekit_dtype_bits(indices->type.dtype) > 8) {
        return ak_fail(ANEKIT_INVALID_DATA, "the indices are %s, but may have 8 bits at most",
                       anekit_dtype_name(indices->type.dtype));
    }
    return ANEKIT_OK;
}

/* The ios16 form is one table of scalars; the ios18 form is [blocks..., entries, vector]. */
static palette read_palette(const ak_job *job, const anekit_type *index_type) {
    static const int64_t one_block[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const anekit_array *lut = ak_operand(job, "lut");
    bool is_flat = ak_node_is_packed(job->call->node);
    ak_move_run(&(anekit_array){{.dtype = ANEKIT_FP32}, job->scratch}, 0, lut, 0, ak_count(lut));
    palette result = {
        .tables = job->scratch,
        .staged = (float *)job->scratch + ak_count(lut),
        .entries = ak_dim_from_end(lut, is_flat ? 1 : 2),
        .vector = is_flat ? 1 : ak_dim_from_end(lut, 1),
        .outer = 1,
        .blocks = ak_blocks_of(index_type, is_flat ? one_block : lut->type.dims),
    };
    result.bits = __builtin_ctzll((unsigned long long)result.entries);
    if (result.vector > 1) {
        int axis = ak_job_axis(job, "vector_axis", index_type->rank);
        result.outer = ak_span(&(anekit_array){*index_type}, 0, axis + 1);
    }
    result.inner = anekit_type_count(index_type) / result.outer;
    return result;
}

static const float *table_of(const palette *lut, const ak_piece *piece, int64_t n) {
    return lut->tables + (piece->first_block + n) * lut->entries * lut->vector;
}

/* Component v of each of a piece's indices, to every `step`th of `values`. */
static void look_up(const palette *lut, const ak_piece *piece, const uint8_t *indices, int64_t v,
                    float *values, int64_t step) {
    int64_t vector = lut->vector;
    for (int64_t n = 0, i = 0; i < piece->count; n++) {
        const float *table = table_of(lut, piece, n) + v;
        int64_t end = ak_piece_run(piece, n).end;
#pragma GCC unroll 8
        for (; i < end; i++) {
            values[i * step] = table[indices[i] * vector];
        }
    }
}

anekit_status ak_run_lut_to_dense(const ak_job *job) {
    const anekit_array *stored = ak_operand(job, "indices");
    AK_TRY(check_index_width(stored));
    bool is_flat = ak_node_is_packed(job->call->node);
    palette lut = read_palette(job, is_flat ? &job->results->type : &stored->type);
    bool is_interleaved = lut.inner == 1; /* each vector lies whole in the result */
    int64_t total = lut.outer * lut.inner;
    ak_fields room;
    ak_piece piece;
    for (int64_t first = 0; first < total; first += piece.count) {
        int64_t row = first / lut.inner;
        piece = ak_piece_at(&lut.blocks, first, is_interleaved ? total : (row + 1) * lut.inner);
        const uint8_t *indices = ak_unpack(stored->data, lut.bits, first, piece.count, room);
        if (is_interleaved) {
            for (int64_t v = 0; v < lut.vector; v++) {
                look_up(&lut, &piece, indices, v, lut.staged + v, lut.vector);
            }
            ak_encode(job->results, first * lut.vector, piece.count * lut.vector, lut.staged);
            continue;
        }
        for (int64_t v = 0; v < lut.vector; v++) {
            look_up(&lut, &piece, indices, v, lut.staged, 1);
            int64_t target = (row * lut.vector + v) * lut.inner + first % lut.inner;
            ak_encode(job->results, target, piece.count, lut.staged);
        }
    }
    return ANEKIT_OK;
}

typedef struct sparse_cursor {
    int64_t taken;   /* stored indices that have been read */
    int64_t written; /* values of the result */
} sparse_cursor;

/* Appends component v for the set positions of one row of the mask. */
static anekit_status expand_sparse_row(const ak_job *job, const palette *lut, int64_t row,
                                       int64_t v, sparse_cursor *cursor) {
    const anekit_array *mask = ak_operand(job, "indices_mask");
    const anekit_array *stored = ak_operand(job, "indices_nonzero_data");
    ak_piece piece;
    ak_fields flag_room;
    ak_fields index_room;
    ak_floats values;
    int64_t end = (row + 1) * lut->inner;
    for (int64_t first = row * lut->inner; first < end; first += piece.count) {
        piece = ak_piece_at(&lut->blocks, first, end);
        const uint8_t *flags = ak_unpack(mask->data, 1, first, piece.count, flag_room);
        int64_t start = cursor->taken;
        AK_TRY(ak_take_masked(flags, piece.count, stored, &cursor->taken));
        int64_t set = cursor->taken - start;
        const uint8_t *indices = ak_unpack(stored->data, lut->bits, start, set, index_room);
        for (int64_t n = 0, i = 0, next = 0; next < set; n++) {
            const float *table = table_of(lut, &piece, n) + v;
            for (int64_t stop = ak_piece_run(&piece, n).end; i < stop && next < set; i++) {
                values[next] = table[indices[next] * lut->vector]; /* the last write stays */
                next += flags[i];
            }
        }
        ak_encode(&job->results[1], cursor->written, set, values);
        cursor->written += set;
    }
    return ANEKIT_OK;
}

static void expand_mask(const anekit_array *result, const anekit_array *mask, const palette *lut) {
    size_t bytes = (size_t)ak_type_bytes(&result->type);
    if (lut->vector == 1) {
        memcpy(result->data, mask->data, bytes);
        return;
    }
    memset(result->data, 0, bytes);
    for (int64_t row = 0; row < lut->outer * lut->vector; row++) {
        ak_move_run(result, row * lut->inner, mask, row / lut->vector * lut->inner, lut->inner);
    }
}

anekit_status ak_run_lut_to_sparse(const ak_job *job) {
    const anekit_array *mask = ak_operand(job, "indices_mask");
    AK_TRY(check_index_width(ak_operand(job, "indices_nonzero_data")));
    sparse_cursor cursor = {0};
    if (ak_count(mask) > 0) {
        palette lut = read_palette(job, &mask->type);
        expand_mask(&job->results[0], mask, &lut);
        for (int64_t row = 0; row < lut.outer; row++) {
            int64_t row_start = cursor.taken;
            for (int64_t v = 0; v < lut.vector; v++) {
                cursor.taken = row_start;
                AK_TRY(expand_sparse_row(job, &lut, row, v, &cursor));
            }
        }
    }
    return ak_check_all_taken(ak_operand(job, "indices_nonzero_data"), cursor.taken);
}

/* Both forms store the mask as one bit an element. */
anekit_status ak_run_sparse_to_dense(const ak_job *job) {
    const anekit_array *mask = ak_operand(job, "mask");
    const anekit_array *stored = ak_operand(job, "nonzero_data");
    int64_t total = ak_count(job->results);
    int64_t taken = 0;
    ak_fields room;
    float zero_then_stored[1 + AK_CHUNK + AK_LANES] = {0};
    ak_floats values;
    for (int64_t first = 0; first < total; first += AK_CHUNK) {
        int64_t count = ak_min(AK_CHUNK, total - first);
        int64_t start = taken;
        const uint8_t *flags = ak_unpack(mask->data, 1, first, count, room);
        AK_TRY(ak_take_masked(flags, count, stored, &taken));
        ak_decode(stored, start, taken - start, zero_then_stored + 1);
        /* No branch, since a mask is as good as random. */
#pragma GCC unroll 8
        for (int64_t i = 0, seen = 0; i < count; i++) {
            seen += flags[i];
            values[i] = zero_then_stored[seen * flags[i]];
        }
        ak_encode(job->results, first, count, values);
    }
    return ak_check_all_taken(stored, taken);
}
