/* linear, matmul, einsum and attention. */
#include "kernels/reference/kernel.h"

/* A matrix somewhere in an array. */
typedef struct matrix {
    const anekit_array *array;
    int64_t offset;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
} matrix;

/* The first matrix of a batch. A vector is one row. */
static matrix last_two_axes(const anekit_array *array) {
    int64_t rows = array->type.rank > 1 ? ak_dim_from_end(array, 2) : 1;
    int64_t columns = ak_dim_from_end(array, 1);
    return (matrix){array, 0, rows, columns, columns, 1};
}

static matrix transposed(matrix m) {
    return (matrix){m.array, m.offset, m.columns, m.rows, m.column_stride, m.row_stride};
}

static double element(const matrix *m, int64_t row, int64_t column) {
    return ak_load(m->array, m->offset + row * m->row_stride + column * m->column_stride);
}

static void load_row(double *values, const matrix *m, int64_t row) {
    for (int64_t column = 0; column < m->columns; column++) {
        values[column] = element(m, row, column);
    }
}

/* sums[columns] = vector[rows] * m. Either loop order adds in the same order; the one chosen
 * reads the matrix as it lies in memory. */
static void vector_times_matrix(double *sums, const double *vector, const matrix *m) {
    if (m->row_stride == 1) {
        for (int64_t column = 0; column < m->columns; column++) {
            double sum = 0;
            for (int64_t row = 0; row < m->rows; row++) {
                sum += vector[row] * element(m, row, column);
            }
            sums[column] = sum;
        }
        return;
    }
    memset(sums, 0, (size_t)m->columns * sizeof(double));
    for (int64_t row = 0; row < m->rows; row++) {
        for (int64_t column = 0; column < m->columns; column++) {
            sums[column] += vector[row] * element(m, row, column);
        }
    }
}

static int64_t integer_element(const matrix *m, int64_t row, int64_t column) {
    return ak_array_get_int(m->array, m->offset + row * m->row_stride + column * m->column_stride);
}

static void multiply_integers(const matrix *out, const matrix *x, const matrix *y,
                              const anekit_array *bias) {
    for (int64_t row = 0; row < x->rows; row++) {
        for (int64_t column = 0; column < y->columns; column++) {
            uint64_t sum = bias != NULL ? (uint64_t)ak_array_get_int(bias, column) : 0;
            for (int64_t k = 0; k < x->columns; k++) {
                sum +=
                    (uint64_t)integer_element(x, row, k) * (uint64_t)integer_element(y, k, column);
            }
            ak_array_set_int(out->array, out->offset + row * out->row_stride + column,
                             (int64_t)sum);
        }
    }
}

/* out = x * y + bias. Only the offset and row stride of `out` are read. */
static void multiply(const matrix *out, const matrix *x, const matrix *y, const anekit_array *bias,
                     double *scratch) {
    if (!ak_dtype_is_float(x->array->type.dtype) && !ak_dtype_is_float(y->array->type.dtype)) {
        multiply_integers(out, x, y, bias);
        return;
    }
    double *sums = scratch + x->columns;
    for (int64_t row = 0; row < x->rows; row++) {
        load_row(scratch, x, row);
        vector_times_matrix(sums, scratch, y);
        for (int64_t column = 0; column < y->columns; column++) {
            ak_store(out->array, out->offset + row * out->row_stride + column,
                     sums[column] + ak_load_or(bias, column, 0));
        }
    }
}

/* A row of the left operand and one of the result: no more than two of the longest axis. */
int64_t ak_matmul_scratch(const ak_job *job) {
    int64_t longest = 1;
    for (size_t slot = 0; slot < job->call->node->input_count; slot++) {
        const anekit_type *type = &ak_call_slot(job->call, slot)->type;
        for (int axis = 0; axis < type->rank; axis++) {
            longest = ak_max(longest, type->dims[axis]);
        }
    }
    return 2 * longest;
}

anekit_status ak_run_linear(const ak_job *job) {
    const anekit_array *input = ak_operand(job, "x");
    matrix x = last_two_axes(input);
    x.rows = ak_span(input, 0, input->type.rank - 1);
    matrix weight = transposed(last_two_axes(ak_operand(job, "weight")));
    matrix out = last_two_axes(job->results);
    multiply(&out, &x, &weight, ak_operand(job, "bias"), job->scratch);
    return ANEKIT_OK;
}

anekit_status ak_run_matmul(const ak_job *job) {
    ak_product product;
    AK_TRY(ak_matmul_resolve(job->call, &product));
    matrix x = last_two_axes(ak_operand(job, "x"));
    matrix y = last_two_axes(ak_operand(job, "y"));
    x = product.transpose_x ? transposed(x) : x;
    y = product.transpose_y || y.array->type.rank == 1 ? transposed(y) : y;
    ak_walk batch = ak_walk_over(&product.batch);
    ak_walk_broadcast(&batch, 0, &product.x_batch, 0);
    ak_walk_broadcast(&batch, 1, &product.y_batch, 0);
    AK_EACH_POSITION (i, &batch) {
        x.offset = batch.offsets[0] * product.rows * product.depth;
        y.offset = batch.offsets[1] * product.depth * product.columns;
        matrix out = {job->results, i * x.rows * y.columns, .row_stride = y.columns};
        multiply(&out, &x, &y, NULL, job->scratch);
    }
    return ANEKIT_OK;
}

/* [n, :, h, :] of a tensor [N, rows, H, columns], in which N may be absent and N and H broadcast.
 */
static matrix einsum_matrix(const anekit_array *array, int64_t n, int64_t h) {
    int64_t rows = ak_dim_from_end(array, 3);
    int64_t height = ak_dim_from_end(array, 2);
    int64_t columns = ak_dim_from_end(array, 1);
    int64_t batch = ak_span(array, 0, array->type.rank - 3);
    int64_t offset = ((n % batch) * rows * height + h % height) * columns;
    return (matrix){array, offset, rows, columns, height * columns, 1};
}

anekit_status ak_run_einsum(const ak_job *job) {
    size_t first = ak_call_slots(job->call, "values").first;
    int64_t batch = ak_span(job->results, 0, job->results->type.rank - 3);
    for (int64_t n = 0; n < batch; n++) {
        for (int64_t h = 0; h < ak_dim_from_end(job->results, 2); h++) {
            matrix x = einsum_matrix(ak_call_slot(job->call, first), n, h);
            matrix y = einsum_matrix(ak_call_slot(job->call, first + 1), n, h);
            matrix out = einsum_matrix(job->results, n, h);
            multiply(&out, &x, &y, NULL, job->scratch);
        }
    }
    return ANEKIT_OK;
}

static void softmax_in_place(double *scores, int64_t count) {
    double greatest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        greatest = ak_greater_of(greatest, scores[i]);
    }
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = exp(scores[i] - greatest);
        total += scores[i];
    }
    for (int64_t i = 0; i < count; i++) {
        scores[i] /= total;
    }
}

static void mask_scores(double *scores, int64_t count, const anekit_array *mask, int64_t first) {
    int64_t step = mask->type.rank > 0 && ak_dim_from_end(mask, 1) != 1 ? 1 : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = ak_load(mask, first + i * step);
        if (mask->type.dtype == ANEKIT_BOOL) {
            value = value != 0 ? 0 : -INFINITY;
        }
        scores[i] += value;
    }
}

int64_t ak_attention_scratch(const ak_job *job) {
    const anekit_array *key = ak_operand(job, "key");
    return ak_dim_from_end(key, 1) + ak_dim_from_end(key, 2) + ak_dim_from_end(job->results, 1);
}

/* query [..., L, E], key [..., S, E], value [..., S, V]; the mask broadcasts to [..., L, S]. */
anekit_status ak_run_attention(const ak_job *job) {
    const anekit_array *query = ak_operand(job, "query");
    const anekit_array *mask = ak_operand(job, "attn_mask");
    matrix keys = transposed(last_two_axes(ak_operand(job, "key")));
    matrix values = last_two_axes(ak_operand(job, "value"));
    double *query_row = job->scratch;
    double *scores = query_row + keys.rows;
    double *sums = scores + keys.columns;
    double scale = 1 / sqrt((double)keys.rows);

    const anekit_type *type = &job->results->type;
    ak_walk heads = ak_walk_leading(type, type->rank - 2);
    ak_walk_broadcast(&heads, 0, &keys.array->type, 2);
    ak_walk_broadcast(&heads, 1, &values.array->type, 2);
    ak_walk rows = ak_walk_leading(type, type->rank - 1);
    ak_walk_broadcast(&rows, 0, &query->type, 1);
    if (mask != NULL) {
        ak_walk_broadcast(&rows, 1, &mask->type, 1);
    }
    AK_EACH_POSITION (row, &rows) {
        keys.offset = heads.offsets[0];
        values.offset = heads.offsets[1];
        ak_load_run(query_row, query, rows.offsets[0], keys.rows);
        vector_times_matrix(scores, query_row, &keys);
        for (int64_t i = 0; i < keys.columns; i++) {
            scores[i] *= scale;
        }
        if (mask != NULL) {
            mask_scores(scores, keys.columns, mask, rows.offsets[1]);
        }
        softmax_in_place(scores, keys.columns);
        vector_times_matrix(sums, scores, &values);
        ak_store_run(job->results, row * values.columns, sums, values.columns);
        if ((row + 1) % ak_dim_from_end(job->results, 2) == 0) {
            ak_walk_next(&heads);
        }
    }
    return ANEKIT_OK;
}
