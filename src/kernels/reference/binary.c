/* Elementwise ops that broadcast: arithmetic, comparisons, logic and select. */
#include "kernels/reference/kernel.h"

/* The remainder takes the sign of the divisor, as in Python. */
static double floor_mod(double x, double y) {
    double remainder = fmod(x, y);
    return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

/* `order` is negative, zero or positive as x is below, equal to or above y, and NaN otherwise. */
static bool compare(ak_op_id op, double order) {
    switch (op) {
    case AK_OP_equal:
        return order == 0;
    case AK_OP_greater:
        return order > 0;
    case AK_OP_greater_equal:
        return order >= 0;
    case AK_OP_less:
        return order < 0;
    case AK_OP_less_equal:
        return order <= 0;
    default:
        return order != 0;
    }
}

double ak_apply_binary(ak_op_id op, double x, double y) {
    switch (op) {
    case AK_OP_add:
        return x + y;
    case AK_OP_sub:
        return x - y;
    case AK_OP_mul:
        return x * y;
    case AK_OP_real_div:
        return x / y;
    case AK_OP_floor_div:
        return floor(x / y);
    case AK_OP_mod:
        return floor_mod(x, y);
    case AK_OP_pow:
        return y == 2 ? x * x : pow(x, y);
    case AK_OP_maximum:
        return ak_greater_of(x, y);
    case AK_OP_minimum:
        return ak_lesser_of(x, y);
    default:
        return compare(op, x == y ? 0 : x - y);
    }
}

static int64_t divide_int(ak_op_id op, int64_t x, int64_t y) {
    if (y == 0) {
        return 0;
    }
    if (y == -1) { /* the one divisor with which C's division can overflow */
        return op == AK_OP_mod ? 0 : (int64_t)(0 - (uint64_t)x);
    }
    int64_t remainder = x % y;
    bool rounded_up = remainder != 0 && (remainder < 0) != (y < 0);
    if (op == AK_OP_mod) {
        return rounded_up ? remainder + y : remainder;
    }
    return x / y - (op == AK_OP_floor_div && rounded_up);
}

/* A negative exponent gives the reciprocal, truncated. */
static int64_t power_int(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) {
        return 0;
    }
    uint64_t power = 1;
    uint64_t square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1) {
        if ((bits & 1) != 0) {
            power *= square;
        }
        square *= square;
    }
    return (int64_t)power;
}

int64_t ak_apply_binary_int(ak_op_id op, int64_t x, int64_t y) {
    switch (op) {
    case AK_OP_add:
        return (int64_t)((uint64_t)x + (uint64_t)y);
    case AK_OP_sub:
        return (int64_t)((uint64_t)x - (uint64_t)y);
    case AK_OP_mul:
        return (int64_t)((uint64_t)x * (uint64_t)y);
    case AK_OP_real_div:
    case AK_OP_floor_div:
    case AK_OP_mod:
        return divide_int(op, x, y);
    case AK_OP_pow:
        return power_int(x, y);
    case AK_OP_maximum:
        return ak_max(x, y);
    case AK_OP_minimum:
        return ak_min(x, y);
    case AK_OP_logical_and:
        return x != 0 && y != 0;
    case AK_OP_logical_or:
        return x != 0 || y != 0;
    case AK_OP_logical_xor:
        return (x != 0) != (y != 0);
    default:
        return compare(op, (x > y) - (x < y));
    }
}

static int64_t place(ak_line line, int64_t i) {
    return line.first + i * line.stride;
}

void ak_combine(ak_op_id op, ak_line out, ak_line x, ak_line y, int64_t count) {
    bool is_float = ak_dtype_is_float(x.array->type.dtype);
    for (int64_t i = 0; i < count; i++) {
        if (is_float) {
            double left = ak_load(x.array, place(x, i));
            double right = ak_load(y.array, place(y, i));
            ak_store(out.array, place(out, i), ak_apply_binary(op, left, right));
        } else {
            int64_t left = ak_array_get_int(x.array, place(x, i));
            int64_t right = ak_array_get_int(y.array, place(y, i));
            ak_array_set_int(out.array, place(out, i), ak_apply_binary_int(op, left, right));
        }
    }
}

/* Walks the rows of the result, with a track for each operand. */
static ak_walk walk_rows(const ak_job *job, ak_row *out_row) {
    ak_walk walk = ak_walk_over(&job->results->type);
    for (size_t slot = 0; slot < job->call->node->input_count; slot++) {
        ak_walk_broadcast(&walk, (int)slot, &ak_call_slot(job->call, slot)->type, 0);
    }
    *out_row = ak_walk_split_row(&walk);
    return walk;
}

static ak_line operand_line(const ak_job *job, const ak_walk *walk, const ak_row *row, int slot) {
    return (ak_line){ak_call_slot(job->call, (size_t)slot), walk->offsets[slot],
                     row->strides[slot]};
}

anekit_status ak_run_binary(const ak_job *job) {
    ak_row row;
    ak_walk walk = walk_rows(job, &row);
    AK_EACH_POSITION (i, &walk) {
        ak_combine(job->op, (ak_line){job->results, i * row.length, 1},
                   operand_line(job, &walk, &row, 0), operand_line(job, &walk, &row, 1),
                   row.length);
    }
    return ANEKIT_OK;
}

anekit_status ak_run_select(const ak_job *job) {
    enum {
        CONDITION,
        WHERE_TRUE,
        WHERE_FALSE
    }; /* the order of the parameters */
    bool is_float = ak_dtype_is_float(job->results->type.dtype);
    ak_row row;
    ak_walk walk = walk_rows(job, &row);
    AK_EACH_POSITION (row_index, &walk) {
        ak_line condition = operand_line(job, &walk, &row, CONDITION);
        const uint8_t *flags = condition.array->data;
        const ak_line choices[] = {operand_line(job, &walk, &row, WHERE_FALSE),
                                   operand_line(job, &walk, &row, WHERE_TRUE)};
        for (int64_t i = 0; i < row.length; i++) {
            ak_line chosen = choices[flags[place(condition, i)] != 0];
            int64_t target = row_index * row.length + i;
            if (is_float) {
                ak_store(job->results, target, ak_load(chosen.array, place(chosen, i)));
            } else {
                int64_t value = ak_array_get_int(chosen.array, place(chosen, i));
                ak_array_set_int(job->results, target, value);
            }
        }
    }
    return ANEKIT_OK;
}
