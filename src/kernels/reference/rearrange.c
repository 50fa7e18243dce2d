/* Ops that put the elements of one tensor in another order. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

/* identity and the ops that only change the shape. */
anekit_status ak_run_copy(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    ak_move_run(job->results, 0, x, 0, ak_count(x));
    return ANEKIT_OK;
}

anekit_status ak_run_transpose(const ak_job *job) {
    int perm[ANEKIT_MAX_RANK];
    AK_TRY(ak_perm_resolve(job->call, perm));
    ak_view dense = ak_view_of(ak_operand(job, "x"));
    ak_view from = dense;
    for (int axis = 0; axis < job->results->type.rank; axis++) {
        from.strides[axis] = dense.strides[perm[axis]];
    }
    ak_move_into(job->results, &from);
    return ANEKIT_OK;
}

/* Turns the first `length` elements of an axis round. */
static void flip(ak_view *view, int axis, int64_t length) {
    view->offset += (length - 1) * view->strides[axis];
    view->strides[axis] = -view->strides[axis];
}

anekit_status ak_run_reverse(const ak_job *job) {
    const anekit_type *type = &job->results->type;
    unsigned axes = 0;
    AK_TRY(ak_axes_resolve(job->call, "axes", type->rank, &axes));
    ak_view from = ak_view_of(ak_operand(job, "x"));
    for (int axis = 0; axis < type->rank; axis++) {
        if ((axes >> axis & 1) != 0) {
            flip(&from, axis, type->dims[axis]);
        }
    }
    ak_move_into(job->results, &from);
    return ANEKIT_OK;
}

anekit_status ak_run_reverse_sequence(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_array *lengths = ak_operand(job, "lengths");
    int sequence_axis = ak_job_axis(job, "seq_axis", x->type.rank);
    int batch_axis = ak_job_axis(job, "batch_axis", x->type.rank);
    if (sequence_axis == batch_axis) {
        return ak_fail(ANEKIT_INVALID_DATA, "seq_axis and batch_axis must differ");
    }
    AK_TRY(ak_run_copy(job));
    anekit_type box = x->type;
    box.dims[batch_axis] = 1;
    for (int64_t member = 0; member < x->type.dims[batch_axis]; member++) {
        int64_t length = ak_array_get_int(lengths, member);
        if (length < 0 || length > x->type.dims[sequence_axis]) {
            return ak_fail(ANEKIT_INVALID_DATA, "length %" PRId64 " is not from 0 to %" PRId64,
                           length, x->type.dims[sequence_axis]);
        }
        box.dims[sequence_axis] = length;
        ak_view to = ak_view_of(job->results);
        ak_view from = ak_view_of(x);
        to.offset = member * to.strides[batch_axis];
        from.offset = to.offset;
        flip(&from, sequence_axis, length);
        ak_move_box(&to, &from, box.rank, box.dims);
    }
    return ANEKIT_OK;
}

/* Copies x into the corner, then repeats what is there along one axis after another. */
anekit_status ak_run_tile(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_type *type = &job->results->type;
    ak_view corner = ak_view_of(job->results);
    ak_view from = ak_view_of(x);
    anekit_type filled = x->type;
    ak_move_box(&corner, &from, type->rank, filled.dims);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        while (filled.dims[axis] < type->dims[axis]) {
            anekit_type box = filled;
            box.dims[axis] = ak_min(filled.dims[axis], type->dims[axis] - filled.dims[axis]);
            ak_view to = corner;
            to.offset = filled.dims[axis] * to.strides[axis];
            ak_move_box(&to, &corner, type->rank, box.dims);
            filled.dims[axis] += box.dims[axis];
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_sliding_windows(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int window_axis = ak_job_axis(job, "axis", x->type.rank);
    ak_view from = ak_view_of(x);
    for (int axis = x->type.rank; axis > window_axis; axis--) {
        from.strides[axis] = from.strides[axis - 1];
    }
    if (job->results->type.dims[window_axis] > 1) {
        from.strides[window_axis] *= ak_call_int(job->call, "stride");
    }
    ak_move_into(job->results, &from);
    return ANEKIT_OK;
}

/* Between a wide image [N, C, H * b, W * b] and a deep one [N, C * b * b, H, W]. In the pixel ops
 * the place in the block is the inner part of the channel; in the other two it is the outer. */
anekit_status ak_run_depth_blocks(const ak_job *job) {
    bool widens = job->op == AK_OP_depth_to_space || job->op == AK_OP_pixel_shuffle;
    bool is_pixel_op = job->op == AK_OP_pixel_shuffle || job->op == AK_OP_pixel_unshuffle;
    const anekit_array *wide = widens ? job->results : ak_operand(job, "x");
    const anekit_array *deep = widens ? ak_operand(job, "x") : job->results;
    int64_t channels = ak_dim_from_end(wide, 3);
    int64_t height = ak_dim_from_end(deep, 2);
    int64_t width = ak_dim_from_end(deep, 1);
    int64_t block = ak_dim_from_end(wide, 1) / width;
    int64_t area = height * width;
    int64_t image = channels * block * block * area;
    int64_t channel_step = is_pixel_op ? block * block * area : area;
    int64_t place_step = is_pixel_op ? area : channels * area;

    const int64_t dims[] = {ak_count(wide) / image, channels, height, block, block, width};
    ak_view wide_view = {
        wide, 0, {image, block * block * area, block * block * width, block * width, 1, block}};
    ak_view deep_view = {deep, 0, {image, channel_step, width, block * place_step, place_step, 1}};
    ak_move_box(widens ? &wide_view : &deep_view, widens ? &deep_view : &wide_view,
                AK_COUNT_OF(dims), dims);
    return ANEKIT_OK;
}

/* Between images [N, C, H, W], less their margins, and a tall batch [block * N, C, h, w] in which
 * each place of the block has N images of its own. */
anekit_status ak_run_batch_blocks(const ak_job *job) {
    bool to_batch = job->op == AK_OP_space_to_batch;
    const anekit_array *space = to_batch ? ak_operand(job, "x") : job->results;
    const anekit_array *batch = to_batch ? job->results : ak_operand(job, "x");
    const anekit_array *block_shape = ak_operand(job, "block_shape");
    const anekit_array *margins = ak_operand(job, to_batch ? "paddings" : "crops");
    const int64_t block[] = {ak_array_get_int(block_shape, 0), ak_array_get_int(block_shape, 1)};
    if (to_batch) {
        ak_fill_run(batch, 0, ak_count(batch), 0);
    }
    for (int64_t place = 0; place < block[0] * block[1]; place++) {
        const int64_t within[] = {place / block[1], place % block[1]};
        ak_view space_view = ak_view_of(space);
        ak_view batch_view = ak_view_of(batch);
        anekit_type box = space->type;
        batch_view.offset = place * box.dims[0] * batch_view.strides[0];
        for (int64_t i = 0; i < 2; i++) {
            int64_t axis = 2 + i;
            int64_t shift = within[i] - ak_array_get_int(margins, 2 * i);
            ak_range inside = ak_reach(batch->type.dims[axis], block[i], shift, box.dims[axis]);
            box.dims[axis] = inside.end - inside.first;
            batch_view.offset += inside.first * batch_view.strides[axis];
            space_view.offset += (inside.first * block[i] + shift) * space_view.strides[axis];
            space_view.strides[axis] *= block[i];
        }
        ak_move_box(to_batch ? &batch_view : &space_view, to_batch ? &space_view : &batch_view,
                    box.rank, box.dims);
    }
    return ANEKIT_OK;
}
