/* Matrix products. The left operand is a convolution's weights; when it is not a constant, the
 * planar engine first stores it in the order in which the cores read weights. */
#include "hwx/compile/lower.h"
#include "ir/axes.h"
#include "kernels/ane/half.h"

/* Interleaving this many rows gives the weights of a core with as many lanes. */
#define LANES 8

static ak_strided store_as_weights(ak_schedule *schedule, const ak_strided *rows, int lanes) {
    int last = rows->type.rank - 1;
    ak_roles roles = {last, last - 1, AK_NO_AXIS};
    anekit_type type = rows->type;
    type.dims[last - 1] /= lanes;
    type.dims[last] *= lanes;
    ak_strided weights = ak_strided_new(schedule, &type, roles);
    ak_strided target = weights;
    target.type = rows->type;
    target.column = rows->column;
    ak_job job = ak_job_of(AK_HWX_TASK_UNARY);
    job.views[AK_HWX_DST].interleave = lanes;
    ak_schedule_over(schedule, job, roles, (const ak_strided *[]){rows, NULL, &target, NULL});
    return weights;
}

/* x is [..., rows, depth] and y is [..., depth, columns]. `job` may hold an activation. */
static ak_strided multiply(ak_lowering *lowering, ak_job job, ak_strided x, ak_strided y,
                           const ak_value *goal) {
    ak_schedule *schedule = lowering->schedule;
    x = ak_strided_lift(x, y.type.rank);
    y = ak_strided_lift(y, x.type.rank);
    int last = x.type.rank - 1;
    if (x.type.dims[last] > schedule->chip->max_contraction) {
        ak_schedule_refuse(schedule, "it sums %lld products, and %s takes %lld",
                           (long long)x.type.dims[last], schedule->chip->label,
                           (long long)schedule->chip->max_contraction);
    }
    anekit_type type = y.type;
    for (int axis = 0; axis < last; axis++) {
        type.dims[axis] =
            axis == last - 1 || y.type.dims[axis] == 1 ? x.type.dims[axis] : y.type.dims[axis];
    }
    ak_roles roles = {last, last - 1, AK_NO_AXIS};
    x = ak_strided_along(schedule, x, last);
    y = ak_strided_along(schedule, y, last);
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, false);
    job.mode = AK_HWX_MODE_CONVOLVE;
    job.fills_low_cores = true;
    for (int64_t first = 0; first < type.dims[last - 1] && schedule->status == ANEKIT_OK;) {
        /* The last few rows take a core each. */
        int64_t count = ak_min(type.dims[last - 1] - first, schedule->chip->max_extent);
        job.lanes = count >= LANES ? LANES : 1;
        count -= count % job.lanes;
        job.cores = ak_spread_channels(schedule->chip, count / job.lanes).cores;
        ak_strided rows = ak_strided_slice(schedule, x, last - 1, first, 1, count);
        ak_strided weights = store_as_weights(schedule, &rows, job.lanes);
        ak_strided part = ak_strided_slice(schedule, result, last - 1, first, 1, count);
        ak_schedule_over(schedule, job, roles, (const ak_strided *[]){&y, NULL, &part, &weights});
        first += count;
    }
    return result;
}

static ak_strided transposed(ak_strided matrices) {
    return ak_strided_swap(matrices, matrices.type.rank - 2, matrices.type.rank - 1);
}

/* A vector is a matrix of one row. */
static ak_strided as_matrices(ak_strided tensor, bool transposes) {
    tensor = ak_strided_lift(tensor, 2);
    return transposes ? transposed(tensor) : tensor;
}

/* True if the operand is a single constant matrix. */
static bool as_matrix(const ak_strided *matrices, ak_strided *out_matrix) {
    const anekit_type *type = &matrices->type;
    anekit_type flat = ak_tensor_type(type->dtype, 2, type->dims + type->rank - 2);
    return matrices->store == NULL && anekit_type_count(&flat) == anekit_type_count(type) &&
           ak_strided_view_as(matrices, &flat, out_matrix);
}

static void lower_matmul(ak_lowering *lowering, const ak_node *node) {
    ak_product product;
    if (!ak_schedule_check(lowering->schedule, ak_matmul_resolve(&(ak_call){node}, &product))) {
        return;
    }
    const ak_value *left = ak_node_input(node, "x");
    const ak_value *right = ak_node_input(node, "y");
    bool is_vector = right->array.type.rank == 1;
    ak_strided x = as_matrices(ak_lowered_tensor(lowering, left), product.transpose_x);
    ak_strided y =
        as_matrices(ak_lowered_tensor(lowering, right), product.transpose_y || is_vector);
    ak_strided matrix;
    if (!product.transpose_x && as_matrix(&y, &matrix)) {
        matrix = transposed(matrix);
        ak_hwx_apply_matrix(lowering, node, left, left->array.type.rank - 1, &matrix);
    } else if (!product.transpose_y && as_matrix(&x, &matrix)) {
        ak_hwx_apply_matrix(lowering, node, right, is_vector ? 0 : right->array.type.rank - 2,
                            &matrix);
    } else {
        ak_job job = ak_job_of(AK_HWX_TASK_NE);
        const ak_value *goal = ak_hwx_fuse_activation(lowering, node->results[0], true, &job);
        ak_lowered_bind(lowering, goal, multiply(lowering, job, x, y, goal));
    }
}

static void lower_attention(ak_lowering *lowering, const ak_node *node) {
    const ak_value *mask = ak_node_input(node, "attn_mask");
    if (mask != NULL && !ak_dtype_is_float(mask->array.type.dtype)) {
        ak_schedule_refuse(lowering->schedule, "its mask must be one of numbers to add");
        return;
    }
    const ak_job plain = ak_job_of(AK_HWX_TASK_NE);
    ak_strided query = ak_lowered_input(lowering, node, "query");
    ak_strided key = ak_lowered_input(lowering, node, "key");
    ak_strided value = ak_lowered_input(lowering, node, "value");
    double scale = ak_ane_rounded(1 / sqrt((double)query.type.dims[query.type.rank - 1]));
    ak_strided scores = multiply(lowering, plain, query, transposed(key), NULL);
    scores = ak_hwx_affine(lowering, scores, scale, 0, NULL);
    if (mask != NULL) {
        scores =
            ak_hwx_pair(lowering, AK_PAIR_ADD, scores, ak_lowered_tensor(lowering, mask), NULL);
    }
    scores = ak_hwx_softmax(lowering, scores, scores.type.rank - 1, NULL);
    ak_lowered_bind(lowering, node->results[0],
                    multiply(lowering, plain, scores, value, node->results[0]));
}

bool ak_hwx_lower_product(ak_lowering *lowering, const ak_node *node) {
    if (node->op->id == AK_OP_matmul) {
        lower_matmul(lowering, node);
    } else if (node->op->id == AK_OP_scaled_dot_product_attention) {
        lower_attention(lowering, node);
    } else {
        return false;
    }
    return true;
}
