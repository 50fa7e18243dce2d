/* The gather and scatter families. Each op pairs the elements of a dense tensor (the result of a
 * gather, the updates of a scatter) with those of an indexed one, a run at a time.
 *
 * A negative index counts from the end. One that is out of range gathers zeros and scatters
 * nothing. With `validate_indices` both are errors. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

#define NOWHERE (-1)

typedef struct pairing {
    const anekit_array *dense;
    const anekit_array *indexed;
    const anekit_array *indices;
    bool validates;
    bool is_gather;
    ak_op_id combine; /* a scatter's mode; identity overwrites */
} pairing;

static ak_op_id scatter_mode(const ak_job *job) {
    static const struct {
        const char *name;
        ak_op_id op;
    } modes[] = {{"add", AK_OP_add},      {"sub", AK_OP_sub},     {"mul", AK_OP_mul},
                 {"div", AK_OP_real_div}, {"max", AK_OP_maximum}, {"min", AK_OP_minimum}};
    for (size_t i = 0; i < AK_COUNT_OF(modes); i++) {
        if (ak_string_is(job, "mode", modes[i].name)) {
            return modes[i].op;
        }
    }
    return AK_OP_identity;
}

/* A scatter's result starts as a copy of its data. */
static pairing begin_pairing(const ak_job *job) {
    const anekit_array *data = ak_operand(job, "data");
    if (data != NULL) {
        ak_move_run(job->results, 0, data, 0, ak_count(data));
    }
    return (pairing){
        .dense = data != NULL ? ak_operand(job, "updates") : job->results,
        .indexed = data != NULL ? job->results : ak_operand(job, "x"),
        .indices = ak_operand(job, "indices"),
        .validates = ak_call_bool(job->call, "validate_indices"),
        .is_gather = data == NULL,
        .combine = scatter_mode(job),
    };
}

/* Goes one axis further into the indexed tensor: place = place * size + the index. */
static anekit_status descend(const pairing *pair, int64_t position, int axis, int64_t *place) {
    int64_t size = pair->indexed->type.dims[axis];
    int64_t index = ak_array_get_int(pair->indices, position);
    if (pair->validates && (index < 0 || index >= size)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "index %" PRId64 " is out of range for axis %d, whose size is %" PRId64,
                       index, axis, size);
    }
    index += index < 0 ? size : 0;
    *place = *place != NOWHERE && index >= 0 && index < size ? *place * size + index : NOWHERE;
    return ANEKIT_OK;
}

/* Both places count runs of `length` elements. */
static void transfer(const pairing *pair, int64_t dense_place, int64_t indexed_place,
                     int64_t length) {
    int64_t dense = dense_place * length;
    int64_t indexed = indexed_place * length;
    if (indexed_place == NOWHERE) {
        ak_fill_run(pair->dense, dense, pair->is_gather ? length : 0, 0);
    } else if (pair->is_gather) {
        ak_move_run(pair->dense, dense, pair->indexed, indexed, length);
    } else if (pair->combine == AK_OP_identity) {
        ak_move_run(pair->indexed, indexed, pair->dense, dense, length);
    } else {
        ak_line target = {pair->indexed, indexed, 1};
        ak_combine(pair->combine, target, target, (ak_line){pair->dense, dense, 1}, length);
    }
}

/* gather and scatter: an index picks a slice along one axis. */
anekit_status ak_run_index_slices(const ak_job *job) {
    pairing pair = begin_pairing(job);
    int rank = pair.indexed->type.rank;
    int axis = ak_job_axis(job, "axis", rank);
    int batch_dims = (int)ak_call_int(job->call, "batch_dims");
    int64_t outer = ak_span(pair.indexed, 0, axis);
    int64_t rows_per_batch = ak_span(pair.indexed, batch_dims, axis);
    int64_t picks = ak_span(pair.indices, batch_dims, pair.indices->type.rank);
    int64_t inner = ak_span(pair.indexed, axis + 1, rank);
    for (int64_t row = 0; row < outer; row++) {
        int64_t first_pick = row / rows_per_batch * picks;
        for (int64_t pick = 0; pick < picks; pick++) {
            int64_t place = row;
            AK_TRY(descend(&pair, first_pick + pick, axis, &place));
            transfer(&pair, row * picks + pick, place, inner);
        }
    }
    return ANEKIT_OK;
}

/* gather_nd and scatter_nd: a row of indices picks along several leading axes. */
anekit_status ak_run_index_tuples(const ak_job *job) {
    pairing pair = begin_pairing(job);
    int batch_dims = (int)ak_call_int(job->call, "batch_dims");
    int depth = (int)ak_dim_from_end(pair.indices, 1);
    int64_t tuples = ak_span(pair.indices, 0, pair.indices->type.rank - 1);
    int64_t tuples_per_batch = ak_span(pair.indices, batch_dims, pair.indices->type.rank - 1);
    int64_t inner = ak_span(pair.indexed, batch_dims + depth, pair.indexed->type.rank);
    for (int64_t tuple = 0; tuple < tuples; tuple++) {
        int64_t place = tuple / tuples_per_batch;
        for (int i = 0; i < depth; i++) {
            AK_TRY(descend(&pair, tuple * depth + i, batch_dims + i, &place));
        }
        transfer(&pair, tuple, place, inner);
    }
    return ANEKIT_OK;
}

/* gather_along_axis and scatter_along_axis: each element has an index of its own. */
anekit_status ak_run_index_elements(const ak_job *job) {
    pairing pair = begin_pairing(job);
    const anekit_type *type = &pair.indexed->type;
    int axis = ak_job_axis(job, "axis", type->rank);
    int64_t stride = ak_span(pair.indexed, axis + 1, type->rank);
    ak_walk walk = ak_walk_over(&pair.indices->type);
    ak_walk_broadcast(&walk, 0, type, 0);
    walk.strides[axis][0] = 0;
    AK_EACH_POSITION (i, &walk) {
        int64_t index = 0;
        AK_TRY(descend(&pair, i, axis, &index));
        transfer(&pair, i, index != NOWHERE ? walk.offsets[0] + index * stride : NOWHERE, 1);
    }
    return ANEKIT_OK;
}
