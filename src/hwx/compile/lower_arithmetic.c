/* Elementwise arithmetic and conversions, on the planar engine. */
#include <string.h>

#include "base/fp16.h"
#include "hwx/compile/lower.h"
#include "ir/axes.h"
#include "kernels/ane/half.h"

static anekit_type result_type(const anekit_type *shape, const ak_value *goal) {
    bool holds_integers = goal != NULL && ak_dtype_is_integer(goal->array.type.dtype);
    return ak_tensor_type(holds_integers ? goal->array.type.dtype : ANEKIT_FP16, shape->rank,
                          shape->dims);
}

/* Elementwise work keeps the rows as they run, so that it needs no copy. */
static ak_roles roles_like(const ak_strided *x) {
    return ak_natural_roles(&x->type, x->column != AK_NO_AXIS ? x->column : x->type.rank - 1);
}

ak_strided ak_hwx_each(ak_lowering *lowering, ak_job job, ak_strided x, const ak_value *goal) {
    ak_roles roles = roles_like(&x);
    anekit_type type = result_type(&x.type, goal);
    x = ak_strided_along(lowering->schedule, x, roles.width);
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, false);
    ak_schedule_over(lowering->schedule, job, roles,
                     (const ak_strided *[]){&x, NULL, &result, NULL});
    return result;
}

ak_strided ak_hwx_affine(ak_lowering *lowering, ak_strided x, double scale, double bias,
                         const ak_value *goal) {
    ak_job job = ak_job_of(AK_HWX_TASK_UNARY);
    job.scale = scale;
    job.bias = bias;
    return ak_hwx_each(lowering, job, x, goal);
}

ak_strided ak_hwx_gain_offset(ak_lowering *lowering, ak_strided x, int axis, int64_t count,
                              const uint16_t *gains, const uint16_t *offsets,
                              const ak_value *goal) {
    ak_schedule *schedule = lowering->schedule;
    anekit_type type = result_type(&x.type, goal);
    type.dims[axis] = count;
    ak_roles roles = {roles_like(&x).width, axis};
    if (roles.width == axis) {
        roles.width = ak_last_long_axis(&type, axis, AK_NO_AXIS);
    }
    roles.height = ak_last_long_axis(&type, axis, roles.width);
    x = ak_strided_along(schedule, x, roles.width);
    ak_strided result = ak_lowered_target(lowering, goal, &type, roles, false);
    for (int64_t first = 0; first < count; first += schedule->chip->max_extent) {
        int64_t width = ak_min(count - first, schedule->chip->max_extent);
        uint16_t *rows = ak_schedule_alloc(schedule, 2 * width, sizeof *rows);
        for (int64_t index = 0; rows != NULL && index < width; index++) {
            rows[index] = offsets == NULL ? 0 : offsets[first + index];
            rows[width + index] = gains == NULL ? AK_HALF_ONE : gains[first + index];
        }
        ak_store store = {AK_HOME_CONSTANTS, ANEKIT_FP16, 2, width, 1, 2, rows};
        ak_job job = ak_job_of(AK_HWX_TASK_GAIN_OFFSET);
        job.views[AK_HWX_SRC2] =
            (ak_view){ak_schedule_add_store(schedule, store), .steps[AK_ROW] = 1};
        ak_strided source =
            x.type.dims[axis] > 1 ? ak_strided_slice(schedule, x, axis, first, 1, width) : x;
        ak_strided target = ak_strided_slice(schedule, result, axis, first, 1, width);
        ak_schedule_over(schedule, job, roles,
                         (const ak_strided *[]){&source, NULL, &target, NULL});
    }
    return result;
}

static uint16_t half_at(const ak_strided *constant, int64_t position) {
    return ((const uint16_t *)constant->data)[constant->first_row + position];
}

/* x + c, x - c or x * c for a constant that is one number, or one for each channel. */
static bool try_constant(ak_lowering *lowering, ak_pair_op op, const ak_strided *x,
                         const ak_strided *constant, const ak_value *goal, ak_strided *out_result) {
    if (constant->store != NULL || op == AK_PAIR_MAXIMUM || op == AK_PAIR_MINIMUM) {
        return false;
    }
    uint16_t sign = op == AK_PAIR_SUBTRACT ? AK_HALF_SIGN : 0;
    bool scales = op == AK_PAIR_MULTIPLY;
    int64_t count = anekit_type_count(&constant->type);
    if (count == 1) {
        double number = ak_ane_read(half_at(constant, 0) ^ sign);
        *out_result = ak_hwx_affine(lowering, *x, scales ? number : 1, scales ? 0 : number, goal);
        return true;
    }
    int axis = roles_like(x).channel;
    if (ak_extent(&constant->type, axis) != count || ak_extent(&x->type, axis) != count) {
        return false;
    }
    uint16_t *numbers = ak_schedule_alloc(lowering->schedule, count, sizeof *numbers);
    for (int64_t index = 0; numbers != NULL && index < count; index++) {
        numbers[index] = half_at(constant, index * constant->steps[axis]) ^ sign;
    }
    *out_result = ak_hwx_gain_offset(lowering, *x, axis, count, scales ? numbers : NULL,
                                     scales ? NULL : numbers, goal);
    return true;
}

static bool leads(const ak_strided *x, const ak_strided *y) {
    if ((x->store == NULL) != (y->store == NULL)) {
        return x->store != NULL;
    }
    return anekit_type_count(&x->type) >= anekit_type_count(&y->type);
}

ak_strided ak_hwx_pair(ak_lowering *lowering, ak_pair_op op, ak_strided x, ak_strided y,
                       const ak_value *goal) {
    static const int operations[] = {AK_HWX_PE_ADD, AK_HWX_PE_ADD, AK_HWX_PE_MULTIPLY,
                                     AK_HWX_PE_MAX, AK_HWX_PE_MIN};
    ak_schedule *schedule = lowering->schedule;
    x = ak_strided_lift(x, y.type.rank);
    y = ak_strided_lift(y, x.type.rank);
    ak_strided result;
    if (try_constant(lowering, op, &x, &y, goal, &result) ||
        (op != AK_PAIR_SUBTRACT && try_constant(lowering, op, &y, &x, goal, &result))) {
        return result;
    }
    anekit_type type = x.type;
    ak_broadcast(&x.type, &y.type, &type);
    type = result_type(&type, goal);
    ak_roles roles = ak_natural_roles(&type, roles_like(leads(&x, &y) ? &x : &y).width);
    x = ak_strided_along(schedule, x, roles.width);
    y = ak_strided_along(schedule, y, roles.width);
    result = ak_lowered_target(lowering, goal, &type, roles, false);
    ak_job job = ak_job_of(AK_HWX_TASK_BINARY);
    job.operation = operations[op];
    job.negates_second = op == AK_PAIR_SUBTRACT;
    ak_schedule_over(schedule, job, roles, (const ak_strided *[]){&x, &y, &result, NULL});
    return result;
}

/* The compiler inverts a constant itself. Anything else goes through the table. */
static ak_strided reciprocal(ak_lowering *lowering, ak_strided divisor) {
    if (divisor.store != NULL) {
        return ak_hwx_lookup(lowering, AK_ANE_TABLE_RECIPROCAL, divisor, 0, 1, NULL);
    }
    int64_t span = divisor.first_row + 1;
    for (int axis = 0; axis < divisor.type.rank; axis++) {
        span += (divisor.type.dims[axis] - 1) * divisor.steps[axis];
    }
    uint16_t *inverses = ak_schedule_alloc(lowering->schedule, span, sizeof *inverses);
    for (int64_t index = 0; inverses != NULL && index < span; index++) {
        inverses[index] =
            ak_ane_round(1 / (double)ak_ane_read(((const uint16_t *)divisor.data)[index]));
    }
    divisor.data = inverses != NULL ? inverses : divisor.data;
    return divisor;
}

static bool is_uniform(const anekit_array *array) {
    for (int64_t index = 1; index < anekit_type_count(&array->type); index++) {
        if (anekit_array_get(array, index) != anekit_array_get(array, 0)) {
            return false;
        }
    }
    return true;
}

static ak_strided convert(ak_lowering *lowering, const ak_node *node) {
    ak_schedule *schedule = lowering->schedule;
    const ak_call call = {node};
    const anekit_array *scale = ak_call_operand(&call, "scale");
    const anekit_array *zero = ak_call_operand(&call, "zero_point");
    ak_strided x = ak_lowered_input(lowering, node, "input");
    bool inverts = node->op->id == AK_OP_quantize;
    if (scale->data == NULL || (zero != NULL && (zero->data == NULL || !is_uniform(zero)))) {
        ak_schedule_refuse(schedule, "a task takes constant scales and a single zero point");
        return x;
    }
    ak_job job = ak_job_of(AK_HWX_TASK_UNARY);
    job.zero_point = zero == NULL ? 0 : (int)anekit_array_get(zero, 0);
    if (is_uniform(scale)) {
        job.scale = inverts ? 1 / anekit_array_get(scale, 0) : anekit_array_get(scale, 0);
        return ak_hwx_each(lowering, job, x, node->results[0]);
    }
    int axis = 0;
    int64_t count = anekit_type_count(&scale->type);
    ak_schedule_check(schedule, ak_axis_resolve(&call, "axis", x.type.rank, &axis));
    uint16_t *gains = ak_schedule_alloc(schedule, count, sizeof *gains);
    for (int64_t index = 0; gains != NULL && index < count; index++) {
        double step = anekit_array_get(scale, index);
        gains[index] = ak_fp16_from_double(inverts ? 1 / step : step);
        if (ak_ane_is_overflow(gains[index])) {
            ak_schedule_refuse(schedule, "the scale %g of channel %lld is beyond fp16's range",
                               step, (long long)index);
        }
    }
    size_t first = schedule->job_count;
    ak_strided result = ak_hwx_gain_offset(lowering, x, axis, count, gains, NULL, node->results[0]);
    for (size_t index = first; index < schedule->job_count; index++) {
        if (schedule->jobs[index].type == AK_HWX_TASK_GAIN_OFFSET) {
            schedule->jobs[index].zero_point = job.zero_point;
        }
    }
    return result;
}

static ak_strided batch_norm(ak_lowering *lowering, const ak_node *node) {
    const ak_call call = {node};
    const anekit_array *gamma = ak_call_operand(&call, "gamma");
    const anekit_array *beta = ak_call_operand(&call, "beta");
    const anekit_array *mean = ak_call_operand(&call, "mean");
    const anekit_array *variance = ak_call_operand(&call, "variance");
    ak_strided x = ak_lowered_input(lowering, node, "x");
    if (mean->data == NULL || variance->data == NULL || (gamma != NULL && gamma->data == NULL) ||
        (beta != NULL && beta->data == NULL)) {
        ak_schedule_refuse(lowering->schedule, "its statistics, gain and offset must be constants");
    }
    int64_t count = x.type.dims[1];
    uint16_t *gains = ak_schedule_alloc(lowering->schedule, 2 * count, sizeof *gains);
    if (gains == NULL) {
        return x;
    }
    for (int64_t index = 0; index < count; index++) {
        double gain = (gamma == NULL ? 1 : anekit_array_get(gamma, index)) /
                      sqrt(anekit_array_get(variance, index) + ak_call_number(&call, "epsilon"));
        double offset = beta == NULL ? 0 : anekit_array_get(beta, index);
        gains[index] = ak_fp16_from_double(gain);
        gains[count + index] = ak_fp16_from_double(offset - gain * anekit_array_get(mean, index));
    }
    return ak_hwx_gain_offset(lowering, x, 1, count, gains, gains + count, node->results[0]);
}

static bool find_pair_op(ak_op_id op, ak_pair_op *out_op) {
    static const struct {
        ak_op_id op;
        ak_pair_op pair;
    } pairs[] = {{AK_OP_add, AK_PAIR_ADD},         {AK_OP_sub, AK_PAIR_SUBTRACT},
                 {AK_OP_mul, AK_PAIR_MULTIPLY},    {AK_OP_real_div, AK_PAIR_MULTIPLY},
                 {AK_OP_maximum, AK_PAIR_MAXIMUM}, {AK_OP_minimum, AK_PAIR_MINIMUM}};
    for (size_t index = 0; index < AK_COUNT_OF(pairs); index++) {
        if (pairs[index].op == op) {
            *out_op = pairs[index].pair;
            return true;
        }
    }
    return false;
}

bool ak_hwx_lower_arithmetic(ak_lowering *lowering, const ak_node *node) {
    ak_op_id op = node->op->id;
    ak_pair_op pair = AK_PAIR_ADD;
    ak_strided result;
    if (op == AK_OP_quantize || op == AK_OP_dequantize) {
        result = convert(lowering, node);
    } else if (op == AK_OP_batch_norm) {
        result = batch_norm(lowering, node);
    } else if (op == AK_OP_cast) {
        result =
            ak_hwx_affine(lowering, ak_lowered_input(lowering, node, "x"), 1, 0, node->results[0]);
    } else if (find_pair_op(op, &pair)) {
        ak_strided x = ak_lowered_input(lowering, node, "x");
        ak_strided y = ak_lowered_input(lowering, node, "y");
        y = op == AK_OP_real_div ? reciprocal(lowering, y) : y;
        result = ak_hwx_pair(lowering, pair, x, y, node->results[0]);
    } else {
        return false;
    }
    ak_lowered_bind(lowering, node->results[0], result);
    return true;
}
