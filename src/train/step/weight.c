#include "train/step/weight.h"

#include <math.h>

#include "base/checked.h"
#include "base/memory.h"
#include "engines/buffer.h"
#include "kernels/fp32/kernels.h"
#include "llm/stage.h"

/* Work is cut by size alone, so that no result depends on the number of threads. */
#define LEAST_PIECE 16384
#define MOST_PIECES 256
#define UPLOAD_STRIP (1 << 20)

/* A vector is one row. */
typedef struct pieces {
    int64_t rows;
    int64_t columns;
    int64_t rows_each;
    int64_t count;
} pieces;

typedef struct collection {
    const ak_weight *weight;
    pieces cut;
    bool adds;
    ak_gradient_summary summaries[MOST_PIECES];
} collection;

typedef struct update {
    const ak_weight *weight;
    pieces cut;
    const ak_adamw_run *settings;
    const anekit_buffer *halves;
} update;

typedef struct measurement {
    const ak_parameters *parameters;
    int64_t piece_size;
    double squares[MOST_PIECES];
} measurement;

static pieces cut_up(const anekit_type *type) {
    pieces cut = {type->rank == 2 ? type->dims[0] : 1, type->dims[type->rank - 1]};
    cut.rows_each =
        ak_max(ak_ceil_div(LEAST_PIECE, cut.columns), ak_ceil_div(cut.rows, MOST_PIECES));
    cut.count = ak_ceil_div(cut.rows, cut.rows_each);
    return cut;
}

static int64_t row_stride(const anekit_buffer *buffer) {
    return buffer->type.rank == 2 ? buffer->strides[0] : buffer->type.dims[0];
}

static void *row_of(const anekit_buffer *buffer, int64_t row) {
    int64_t size = (int64_t)ak_dtype_size(buffer->type.dtype);
    return (char *)buffer->data + row * row_stride(buffer) * size;
}

int64_t ak_weight_offset(const ak_weight *weight) {
    return weight->first_row * (weight->type.rank == 2 ? weight->type.dims[1] : 1);
}

static anekit_status upload_strips(const ak_parameters *parameters, const ak_weight *weight,
                                   int64_t strip_rows, float *strip) {
    int64_t rows = weight->type.dims[0];
    for (int64_t first = 0; first < rows; first += strip_rows) {
        int64_t count = ak_min(strip_rows, rows - first);
        AK_TRY(ak_parameter_read_rows(parameters, weight->parameter, weight->first_row + first,
                                      count, strip));
        AK_TRY(ak_write_rows(weight->buffer, first, weight->type.rank == 2 ? count : 1, strip));
    }
    return ANEKIT_OK;
}

anekit_status ak_weight_upload(const ak_parameters *parameters, const ak_weight *weight) {
    int64_t rows = weight->type.dims[0];
    int64_t columns = anekit_type_count(&weight->type) / rows;
    int64_t strip_rows = weight->type.rank == 2 ? ak_clamp(UPLOAD_STRIP / columns, 1, rows) : rows;
    float *strip = ak_alloc_aligned((size_t)(strip_rows * columns) * sizeof(float));
    if (strip == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = upload_strips(parameters, weight, strip_rows, strip);
    ak_free(strip);
    if (weight->parameter->values == NULL) {
        ak_parameter_evict(parameters, weight->parameter);
    }
    return status;
}

static void collect_piece(void *context, int64_t index, int worker) {
    (void)worker;
    collection *work = context;
    const ak_weight *weight = work->weight;
    int64_t first = index * work->cut.rows_each;
    int64_t offset = ak_weight_offset(weight) + first * work->cut.columns;
    ak_gradient_block block = {.rows = ak_min(work->cut.rows_each, work->cut.rows - first),
                               .columns = work->cut.columns,
                               .from = row_of(weight->gradient, first),
                               .is_half = weight->type.dtype == ANEKIT_FP16,
                               .from_stride = row_stride(weight->gradient),
                               .scale = 1,
                               .sums = weight->parameter->gradient + offset,
                               .sum_stride = work->cut.columns,
                               .adds = work->adds};
    work->summaries[index] = ak_kernels_current()->add_gradients(&block);
}

anekit_status ak_weight_collect(const ak_weight *weight, bool adds, ak_pool *pool,
                                ak_gradient_summary *out_summary) {
    collection work = {weight, cut_up(&weight->type), adds};
    AK_TRY(ak_buffer_lock(weight->gradient, AK_READ));
    ak_pool_run(pool, work.cut.count, collect_piece, &work);
    ak_buffer_unlock(weight->gradient, AK_READ);
    *out_summary = (ak_gradient_summary){0};
    for (int64_t i = 0; i < work.cut.count; i++) {
        float largest = work.summaries[i].largest;
        out_summary->largest = isfinite(largest) ? fmaxf(out_summary->largest, largest) : INFINITY;
        out_summary->zeros += work.summaries[i].zeros;
    }
    return ANEKIT_OK;
}

static void update_rows(const update *work, int64_t first, int64_t rows) {
    const ak_parameter *parameter = work->weight->parameter;
    int64_t offset = ak_weight_offset(work->weight) + first * work->cut.columns;
    ak_adamw_run run = *work->settings;
    run.count = rows * work->cut.columns;
    run.weights = parameter->values + offset;
    run.first_moments = parameter->first_moment + offset;
    run.second_moments = parameter->second_moment + offset;
    run.gradients = parameter->gradient + offset;
    run.halves = work->halves != NULL ? row_of(work->halves, first) : NULL;
    run.weight_decay = parameter->type.rank == 2 ? run.weight_decay : 0;
    ak_kernels_current()->adamw(&run);
}

static void update_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const update *work = context;
    int64_t first = index * work->cut.rows_each;
    int64_t rows = ak_min(work->cut.rows_each, work->cut.rows - first);
    bool is_padded = work->halves != NULL && row_stride(work->halves) != work->cut.columns;
    int64_t rows_at_once = is_padded ? 1 : rows;
    for (int64_t done = 0; done < rows; done += rows_at_once) {
        update_rows(work, first + done, rows_at_once);
    }
}

anekit_status ak_weight_update(const ak_weight *weight, const ak_adamw_run *settings,
                               ak_pool *pool) {
    anekit_buffer *halves = weight->type.dtype == ANEKIT_FP16 ? weight->buffer : NULL;
    update work = {weight, cut_up(&weight->type), settings, halves};
    if (halves != NULL) {
        AK_TRY(ak_buffer_lock(halves, AK_WRITE));
    }
    ak_pool_run(pool, work.cut.count, update_piece, &work);
    if (halves != NULL) {
        ak_buffer_unlock(halves, AK_WRITE);
    }
    return ANEKIT_OK;
}

static void measure_piece(void *context, int64_t index, int worker) {
    (void)worker;
    measurement *work = context;
    int64_t first = index * work->piece_size;
    int64_t size = ak_min(work->piece_size, work->parameters->block_count - first);
    ak_gradient_block block = {
        .rows = 1, .columns = size, .from = work->parameters->gradients + first, .scale = 1};
    work->squares[index] = ak_kernels_current()->add_gradients(&block).sum_of_squares;
}

double ak_gradient_norm(const ak_parameters *parameters, ak_pool *pool) {
    int64_t total = parameters->block_count;
    measurement work = {parameters, ak_round_up(ak_ceil_div(total, MOST_PIECES), LEAST_PIECE)};
    int64_t count = ak_ceil_div(total, work.piece_size);
    ak_pool_run(pool, count, measure_piece, &work);
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        squares += work.squares[i];
    }
    return sqrt(squares);
}
