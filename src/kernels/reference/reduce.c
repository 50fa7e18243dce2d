/* Reductions, and the running sum. */
#include "kernels/reference/kernel.h"

/* A reduction maps each element by `term`, folds the terms with `fold`, and finishes the total. */
typedef struct reduction {
    ak_op_id term;
    ak_op_id fold;
} reduction;

static reduction reduction_of(ak_op_id op) {
    switch (op) {
    case AK_OP_reduce_l1_norm:
        return (reduction){AK_OP_abs, AK_OP_add};
    case AK_OP_reduce_l2_norm:
    case AK_OP_reduce_sum_square:
        return (reduction){AK_OP_square, AK_OP_add};
    case AK_OP_reduce_max:
        return (reduction){AK_OP_identity, AK_OP_maximum};
    case AK_OP_reduce_min:
        return (reduction){AK_OP_identity, AK_OP_minimum};
    case AK_OP_reduce_prod:
        return (reduction){AK_OP_identity, AK_OP_mul};
    default:
        return (reduction){AK_OP_identity, AK_OP_add};
    }
}

static double fold_floats(ak_op_id op, const anekit_array *x, int64_t base, ak_walk *group) {
    reduction rule = reduction_of(op);
    double total = rule.fold == AK_OP_mul ? 1 : 0;
    if (rule.fold == AK_OP_maximum || rule.fold == AK_OP_minimum) {
        total = rule.fold == AK_OP_maximum ? -INFINITY : INFINITY;
    }
    AK_EACH_POSITION (i, group) {
        double value = ak_load(x, base + group->offsets[0]);
        if (rule.term != AK_OP_identity) {
            value = ak_apply_unary(rule.term, value, 0, 0);
        }
        total = ak_apply_binary(rule.fold, total, value);
    }
    return total;
}

static int64_t fold_integers(ak_op_id op, const anekit_array *x, int64_t base, ak_walk *group) {
    reduction rule = reduction_of(op);
    int64_t total = rule.fold == AK_OP_mul ? 1 : 0;
    if (rule.fold == AK_OP_maximum || rule.fold == AK_OP_minimum) {
        total =
            rule.fold == AK_OP_maximum ? ak_dtype_min(x->type.dtype) : ak_dtype_max(x->type.dtype);
    }
    AK_EACH_POSITION (i, group) {
        int64_t value =
            ak_apply_unary_int(rule.term, ak_array_get_int(x, base + group->offsets[0]));
        total = ak_apply_binary_int(rule.fold, total, value);
    }
    return total;
}

double ak_reduce_group(ak_op_id op, const anekit_array *x, int64_t base, ak_walk *group) {
    if (op == AK_OP_reduce_log_sum_exp) {
        double greatest = fold_floats(AK_OP_reduce_max, x, base, group);
        double total = 0;
        AK_EACH_POSITION (i, group) {
            total += exp(ak_load(x, base + group->offsets[0]) - greatest);
        }
        return isinf(greatest) ? greatest : greatest + log(total);
    }
    double total = fold_floats(op, x, base, group);
    switch (op) {
    case AK_OP_reduce_l2_norm:
        return sqrt(total);
    case AK_OP_reduce_log_sum:
        return log(total);
    case AK_OP_reduce_mean:
        return total / (double)group->count;
    default:
        return total;
    }
}

static bool has_whole_results(ak_op_id op) {
    return op != AK_OP_reduce_l2_norm && op != AK_OP_reduce_log_sum &&
           op != AK_OP_reduce_log_sum_exp && op != AK_OP_reduce_mean;
}

/* The first of the greatest or least elements. A NaN is both. */
static int64_t find_extreme(bool is_max, const anekit_array *x, int64_t base, ak_walk *group) {
    int64_t best_index = 0;
    double best = -INFINITY;
    AK_EACH_POSITION (i, group) {
        double value = ak_load(x, base + group->offsets[0]) * (is_max ? 1 : -1);
        if (ak_ranks_above(value, best)) {
            best = value;
            best_index = i;
        }
    }
    return best_index;
}

anekit_status ak_run_reduce(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    unsigned axes = 0;
    AK_TRY(ak_reduce_axes(job->call, &axes));
    ak_walk kept = ak_walk_axes(&x->type, ~axes);
    ak_walk group = ak_walk_axes(&x->type, axes);
    bool is_max = job->op == AK_OP_reduce_argmax;
    bool is_integer = !ak_dtype_is_float(x->type.dtype) && has_whole_results(job->op);
    AK_EACH_POSITION (i, &kept) {
        int64_t base = kept.offsets[0];
        if (is_max || job->op == AK_OP_reduce_argmin) {
            ak_array_set_int(job->results, i, find_extreme(is_max, x, base, &group));
        } else if (is_integer) {
            ak_array_set_int(job->results, i, fold_integers(job->op, x, base, &group));
        } else {
            ak_store(job->results, i, ak_reduce_group(job->op, x, base, &group));
        }
    }
    return ANEKIT_OK;
}

/* Writes the running sums of `count` elements, `step` apart. */
static void sum_along(const ak_job *job, const anekit_array *x, int64_t place, int64_t step,
                      int64_t count, bool is_exclusive) {
    bool is_float = ak_dtype_is_float(x->type.dtype);
    double total = 0;
    int64_t whole_total = 0;
    for (int64_t i = 0; i < count; i++, place += step) {
        if (is_float) {
            double next = total + ak_load(x, place);
            ak_store(job->results, place, is_exclusive ? total : next);
            total = next;
        } else {
            int64_t next = ak_apply_binary_int(AK_OP_add, whole_total, ak_array_get_int(x, place));
            ak_array_set_int(job->results, place, is_exclusive ? whole_total : next);
            whole_total = next;
        }
    }
}

anekit_status ak_run_cumsum(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int axis = ak_job_axis(job, "axis", x->type.rank);
    bool is_exclusive = ak_call_bool(job->call, "exclusive");
    bool is_reversed = ak_call_bool(job->call, "reverse");
    int64_t count = x->type.dims[axis];
    int64_t stride = ak_span(x, axis + 1, x->type.rank);
    ak_walk lines = ak_walk_axes(&x->type, ~(1U << axis));
    AK_EACH_POSITION (i, &lines) {
        int64_t start = lines.offsets[0] + (is_reversed ? (count - 1) * stride : 0);
        sum_along(job, x, start, is_reversed ? -stride : stride, count, is_exclusive);
    }
    return ANEKIT_OK;
}
