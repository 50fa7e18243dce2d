/* Palettized and sparse constants. */
#include "kernels/reference/blocks.h"
#include "kernels/reference/move.h"

/* The indices are seen as [outer, inner], split after the vector axis; the result is then
 * [outer, vector, inner]. */
typedef struct palette {
    const float *tables; /* [blocks, entries, vector] */
    int64_t entries;
    int bits;
    int64_t vector;
    int64_t outer;
    int64_t inner;
    ak_blocks blocks;
} palette;

int64_t ak_palette_scratch(const ak_job *job) {
    return ak_ceil_div(ak_count(ak_operand(job, "lut")), sizeof(double) / sizeof(float));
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

static const float *entry(const palette *lut, const ak_piece *piece, int64_t i, uint8_t index) {
    int64_t block = piece->first_block + piece->block[i];
    return lut->tables + (block * lut->entries + index) * lut->vector;
}

/* Expands indices `first` to `end - 1`. Component v of index `first + i` goes to
 * target + v * inner + i * step. */
static void expand_indices(const anekit_array *result, int64_t target, int64_t step,
                           const palette *lut, const void *indices, int64_t first, int64_t end) {
    ak_piece piece;
    uint8_t fields[AK_CHUNK];
    float values[AK_CHUNK];
    for (; first < end; first += piece.count, target += piece.count * step) {
        ak_piece_at(&lut->blocks, first, end, &piece);
        ak_unpack(indices, lut->bits, first, piece.count, fields);
        for (int64_t v = 0; v < lut->vector; v++) {
            for (int64_t i = 0; i < piece.count; i++) {
                values[i] = entry(lut, &piece, i, fields[i])[v];
            }
            ak_view from = {&(anekit_array){{.dtype = ANEKIT_FP32}, values}, 0, {1}};
            ak_view to = {result, target + v * lut->inner, {step}};
            ak_move_box(&to, &from, 1, &piece.count);
        }
    }
}

anekit_status ak_run_lut_to_dense(const ak_job *job) {
    const anekit_array *indices = ak_operand(job, "indices");
    AK_TRY(check_index_width(indices));
    bool is_flat = ak_node_is_packed(job->call->node);
    palette lut = read_palette(job, is_flat ? &job->results->type : &indices->type);
    if (lut.inner == 1) {
        expand_indices(job->results, 0, lut.vector, &lut, indices->data, 0, lut.outer);
        return ANEKIT_OK;
    }
    for (int64_t first = 0; first < lut.outer * lut.inner; first += lut.inner) {
        expand_indices(job->results, first * lut.vector, 1, &lut, indices->data, first,
                       first + lut.inner);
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
    uint8_t flags[AK_CHUNK];
    uint8_t fields[AK_CHUNK];
    float values[AK_CHUNK];
    int64_t end = (row + 1) * lut->inner;
    for (int64_t first = row * lut->inner; first < end; first += piece.count) {
        ak_piece_at(&lut->blocks, first, end, &piece);
        int64_t start = cursor->taken;
        AK_TRY(ak_take_masked(mask, first, piece.count, stored, &cursor->taken, flags));
        int64_t set = cursor->taken - start;
        ak_unpack(stored->data, lut->bits, start, set, fields);
        for (int64_t i = 0, next = 0; next < set; next += flags[i], i++) {
            values[next] = entry(lut, &piece, i, fields[next])[v]; /* the last write stays */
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
    uint8_t flags[AK_CHUNK];
    float zero_then_stored[1 + AK_CHUNK] = {0};
    float values[AK_CHUNK];
    for (int64_t first = 0; first < total; first += AK_CHUNK) {
        int64_t count = ak_min(AK_CHUNK, total - first);
        int64_t start = taken;
        AK_TRY(ak_take_masked(mask, first, count, stored, &taken, flags));
        ak_decode(stored, start, taken - start, zero_then_stored + 1);
        /* No branch, since a mask is as good as random. */
        for (int64_t i = 0, seen = 0; i < count; i++) {
            seen += flags[i];
            values[i] = zero_then_stored[seen * flags[i]];
        }
        ak_encode(job->results, first, count, values);
    }
    return ak_check_all_taken(stored, taken);
}
