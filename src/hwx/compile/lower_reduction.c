/* Reductions, and softmax and the norms, which are built on them. */
#include "hwx/compile/lower.h"
#include "ir/axes.h"
#include "kernels/ane/functions.h"
#include "kernels/ane/half.h"

static bool has_axis(unsigned axes, int axis) {
    return axis != AK_NO_AXIS && (axes >> axis & 1) != 0;
}

static anekit_type reduced_type(const anekit_type *type, unsigned axes) {
    anekit_type result = *type;
    for (int axis = 0; axis < type->rank; axis++) {
        result.dims[axis] = has_axis(axes, axis) ? 1 : type->dims[axis];
    }
    return result;
}

static int64_t line_length(const anekit_type *type, unsigned axes) {
    anekit_type result = reduced_type(type, axes);
    return anekit_type_count(type) / anekit_type_count(&result);
}

/* The planar engine reduces along the rows, so they must run along one of the axes. */
static int width_for(const ak_strided *x, unsigned axes) {
    if (has_axis(axes, x->column)) {
        return x->column;
    }
    anekit_type line = reduced_type(&x->type, ~axes);
    return ak_last_long_axis(&line, AK_NO_AXIS, AK_NO_AXIS);
}

static ak_strided along_line(ak_lowering *lowering, ak_strided x, unsigned axes) {
    return ak_strided_along(lowering->schedule, x, width_for(&x, axes));
}

/* As [the kept axes..., the other reduced axes as one, the width]. */
static ak_strided as_lines(ak_schedule *schedule, ak_strided x, unsigned axes) {
    int perm[ANEKIT_MAX_RANK];
    int count = 0;
    int64_t length = line_length(&x.type, axes);
    anekit_type type = ak_tensor_type(x.type.dtype, 0, NULL);
    for (int axis = 0; axis < x.type.rank; axis++) {
        if (!has_axis(axes, axis)) {
            perm[count++] = axis;
            type.dims[type.rank++] = x.type.dims[axis];
        }
    }
    for (int axis = 0; axis < x.type.rank; axis++) {
        if (has_axis(axes, axis) && axis != x.column) {
            perm[count++] = axis;
        }
    }
    if (x.column != AK_NO_AXIS) {
        perm[count] = x.column;
    }
    int64_t width = ak_extent(&x.type, x.column);
    type.dims[type.rank++] = length / width;
    type.dims[type.rank++] = width;
    return ak_strided_reshape(schedule, ak_strided_permute(x, perm), &type);
}

/* The result keeps the rank of `x`. With `job.operation` set to multiply, squares are summed. */
static ak_strided reduce(ak_lowering *lowering, ak_job job, ak_strided x, unsigned axes,
                         const ak_value *goal) {
    ak_schedule *schedule = lowering->schedule;
    anekit_type shape = reduced_type(&x.type, axes);
    bool is_over_height = axes << 2 == 1U << x.type.rank;
    ak_strided lines = as_lines(schedule, along_line(lowering, x, axes), axes);
    int rank = lines.type.rank;
    anekit_type type = reduced_type(&lines.type, 3U << (rank - 2));
    ak_roles roles = {rank - 1, ak_last_long_axis(&type, AK_NO_AXIS, AK_NO_AXIS), rank - 2};
    /* Over the height, Apple keeps the channels as they are and transposes in a task of its own. */
    int outer = ak_last_long_axis(&type, roles.channel, AK_NO_AXIS);
    if (is_over_height && outer != AK_NO_AXIS) {
        roles.channel = outer;
    }
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, true);
    const ak_strided *second = job.operation == AK_HWX_PE_MULTIPLY ? &lines : NULL;
    ak_schedule_over(schedule, job, roles, (const ak_strided *[]){&lines, second, &result, NULL});
    return ak_strided_reshape(schedule, result, &shape);
}

static ak_job sum_job(double final_scale, bool squares) {
    ak_job job = ak_job_of(AK_HWX_TASK_REDUCE);
    job.final_scale = final_scale;
    job.operation = squares ? AK_HWX_PE_MULTIPLY : AK_HWX_PE_ADD;
    return job;
}

/* Across channels the convolution engine finds a maximum with no transpose. */
static ak_strided maximum(ak_lowering *lowering, ak_strided x, unsigned axes,
                          const ak_value *goal) {
    ak_roles roles = ak_natural_roles(&x.type, x.type.rank - 1);
    if (x.store == NULL || x.column != roles.width || roles.channel == AK_NO_AXIS ||
        axes != 1U << roles.channel ||
        x.type.dims[roles.channel] > lowering->schedule->chip->max_contraction) {
        ak_job job = ak_job_of(AK_HWX_TASK_REDUCE);
        job.reduction = AK_HWX_REDUCE_MAX;
        return reduce(lowering, job, x, axes, goal);
    }
    ak_job job = ak_job_of(AK_HWX_TASK_NE);
    job.mode = AK_HWX_MODE_MAX;
    job.unicast = x.type.dims[roles.channel];
    anekit_type type = reduced_type(&x.type, axes);
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, false);
    ak_schedule_over(lowering->schedule, job, roles,
                     (const ak_strided *[]){&x, NULL, &result, NULL});
    return result;
}

/* Of Apple's tasks none takes a minimum, so this is the maximum of the negatives. */
static ak_strided minimum(ak_lowering *lowering, ak_strided x, unsigned axes,
                          const ak_value *goal) {
    ak_strided negatives = ak_hwx_affine(lowering, x, -1, 0, NULL);
    return ak_hwx_affine(lowering, maximum(lowering, negatives, axes, NULL), -1, 0, goal);
}

static ak_strided shifted_exp(ak_lowering *lowering, ak_strided x, ak_strided largest) {
    ak_strided shifted = ak_hwx_pair(lowering, AK_PAIR_SUBTRACT, x, largest, NULL);
    return ak_hwx_lookup(lowering, AK_ANE_TABLE_EXP2, shifted, 0, ak_ane_read(AK_HALF_LOG2_E),
                         NULL);
}

ak_strided ak_hwx_softmax(ak_lowering *lowering, ak_strided x, int axis, const ak_value *goal) {
    unsigned axes = 1U << axis;
    bool is_last_axis = axis == x.type.rank - 1;
    ak_strided powers = shifted_exp(lowering, x, maximum(lowering, x, axes, NULL));
    ak_job sum = sum_job(1, false);
    sum.finish = is_last_axis ? AK_HWX_FINISH_RECIPROCAL : AK_HWX_FINISH_NONE;
    ak_strided share = reduce(lowering, sum, powers, axes, NULL);
    if (!is_last_axis) {
        share = ak_hwx_lookup(lowering, AK_ANE_TABLE_RECIPROCAL, share, 0, 1, NULL);
    }
    return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, powers, share, goal);
}

static ak_strided logarithm(ak_lowering *lowering, ak_strided x, const ak_value *goal) {
    ak_strided base_two = ak_hwx_lookup(lowering, AK_ANE_TABLE_LOG2, x, 0, 1, NULL);
    return ak_hwx_affine(lowering, base_two, ak_ane_read(AK_HALF_LN_2), 0, goal);
}

static ak_strided lower_reduce(ak_lowering *lowering, const ak_node *node, ak_strided x,
                               unsigned axes) {
    const ak_value *goal = node->results[0];
    ak_job sum = sum_job(1, false);
    ak_strided step;
    switch (node->op->id) {
    case AK_OP_reduce_max:
        return maximum(lowering, x, axes, goal);
    case AK_OP_reduce_min:
        return minimum(lowering, x, axes, goal);
    case AK_OP_reduce_mean:
        sum.final_scale = 1 / (double)line_length(&x.type, axes);
        return reduce(lowering, sum, x, axes, goal);
    case AK_OP_reduce_l1_norm:
        sum.condition = AK_HWX_CONDITION_ABS;
        return reduce(lowering, sum, x, axes, goal);
    case AK_OP_reduce_sum:
        return reduce(lowering, sum, x, axes, goal);
    case AK_OP_reduce_sum_square:
        return reduce(lowering, sum_job(1, true), x, axes, goal);
    case AK_OP_reduce_l2_norm:
        step = reduce(lowering, sum_job(1, true), x, axes, NULL);
        return ak_hwx_lookup(lowering, AK_ANE_TABLE_SQRT, step, 0, 1, goal);
    case AK_OP_reduce_log_sum:
        return logarithm(lowering, reduce(lowering, sum, x, axes, NULL), goal);
    case AK_OP_reduce_log_sum_exp:
        step = maximum(lowering, x, axes, NULL);
        x = reduce(lowering, sum, shifted_exp(lowering, x, step), axes, NULL);
        return ak_hwx_pair(lowering, AK_PAIR_ADD, step, logarithm(lowering, x, NULL), goal);
    default:
        ak_schedule_refuse(lowering->schedule,
                           "the planar engine reduces only by sum and by maximum");
        return x;
    }
}

/* x / sqrt(sum of squares * share + epsilon) */
static ak_strided divide_by_norm(ak_lowering *lowering, const ak_node *node, ak_strided x,
                                 unsigned axes, double share, const ak_value *goal) {
    double epsilon = ak_ane_rounded(ak_call_number(&(ak_call){node}, "epsilon"));
    ak_strided squares = reduce(lowering, sum_job(share, true), x, axes, NULL);
    ak_strided gain = ak_hwx_lookup(lowering, AK_ANE_TABLE_RSQRT, squares, epsilon, 1, NULL);
    return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, gain, goal);
}

static ak_strided standardize(ak_lowering *lowering, const ak_node *node, ak_strided x,
                              unsigned axes) {
    const ak_value *goal = node->results[0];
    const ak_value *gamma = ak_node_input(node, "gamma");
    const ak_value *beta = ak_node_input(node, "beta");
    double share = 1 / (double)line_length(&x.type, axes);
    x = along_line(lowering, x, axes);
    ak_strided mean = reduce(lowering, sum_job(share, false), x, axes, NULL);
    x = ak_hwx_pair(lowering, AK_PAIR_SUBTRACT, x, mean, NULL);
    x = divide_by_norm(lowering, node, x, axes, share, gamma == NULL && beta == NULL ? goal : NULL);
    anekit_type shape = reduced_type(&x.type, node->op->id == AK_OP_layer_norm ? ~axes : ~2U);
    if (gamma != NULL) {
        ak_strided gains =
            ak_strided_reshape(lowering->schedule, ak_lowered_tensor(lowering, gamma), &shape);
        x = ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, gains, beta == NULL ? goal : NULL);
    }
    if (beta != NULL) {
        ak_strided offsets =
            ak_strided_reshape(lowering->schedule, ak_lowered_tensor(lowering, beta), &shape);
        x = ak_hwx_pair(lowering, AK_PAIR_ADD, x, offsets, goal);
    }
    return x;
}

bool ak_hwx_lower_reduction(ak_lowering *lowering, const ak_node *node) {
    ak_op_id op = node->op->id;
    if (node->op->category != AK_CATEGORY_REDUCTION && op != AK_OP_softmax &&
        op != AK_OP_layer_norm && op != AK_OP_instance_norm && op != AK_OP_l2_norm) {
        return false;
    }
    ak_schedule *schedule = lowering->schedule;
    const ak_call call = {node};
    ak_strided x = ak_lowered_input(lowering, node, "x");
    unsigned axes = (1U << x.type.rank) - 1;
    int axis = 0;
    if (op == AK_OP_softmax) {
        ak_schedule_check(schedule, ak_axis_resolve(&call, "axis", x.type.rank, &axis));
        x = ak_hwx_softmax(lowering, along_line(lowering, x, 1U << axis), axis, node->results[0]);
    } else if (op == AK_OP_l2_norm) {
        x = divide_by_norm(lowering, node, x, axes & ~(axes >> 3), 1, node->results[0]);
    } else if (op == AK_OP_instance_norm) {
        x = standardize(lowering, node, x, axes & ~3U);
    } else if (ak_schedule_check(schedule, ak_reduce_axes(&call, &axes))) {
        x = op == AK_OP_layer_norm ? standardize(lowering, node, x, axes)
                                   : lower_reduce(lowering, node, x, axes);
    }
    ak_lowered_bind(lowering, node->results[0], x);
    return true;
}
