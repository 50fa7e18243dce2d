#include "ir/patterns.h"

#include <math.h>

#include "base/fp16.h"
#include "ir/axes.h"
#include "ir/emit.h"

bool ak_op_only_reshapes(ak_op_id op) {
    return op == AK_OP_identity || op == AK_OP_reshape || op == AK_OP_reshape_like ||
           op == AK_OP_squeeze || op == AK_OP_expand_dims || op == AK_OP_flatten2d;
}

bool ak_value_as_number(const ak_value *value, double *out_number) {
    if (value == NULL || !value->is_constant || value->array.data == NULL ||
        value->array.type.dtype == ANEKIT_STRING || anekit_type_count(&value->array.type) != 1) {
        return false;
    }
    *out_number = anekit_array_get(&value->array, 0);
    return true;
}

double ak_count_along(const ak_value *x, unsigned axes) {
    double count = 1;
    for (int axis = 0; axis < x->array.type.rank; axis++) {
        count *= axes & (1U << axis) ? (double)x->array.type.dims[axis] : 1;
    }
    return count;
}

/* If `value` is op(other, number), or op(number, other) where that is the same, gives `other`. */
static const ak_value *beside_number(const ak_value *value, ak_op_id op, double *out_number) {
    const ak_node *node = ak_made_by(value, op);
    if (node == NULL) {
        return NULL;
    }
    if (ak_value_as_number(ak_node_input(node, "y"), out_number)) {
        return ak_node_input(node, "x");
    }
    bool commutes = op == AK_OP_add || op == AK_OP_mul;
    return commutes && ak_value_as_number(ak_node_input(node, "x"), out_number)
               ? ak_node_input(node, "y")
               : NULL;
}

static const ak_value *squared_operand(const ak_value *value) {
    double power = 0;
    const ak_value *base = beside_number(value, AK_OP_pow, &power);
    if (base != NULL) {
        return power == 2 && ak_same_shape(ak_type_of(base), ak_type_of(value)) ? base : NULL;
    }
    const ak_node *product = ak_made_by(value, AK_OP_mul);
    if (product != NULL && product->inputs[0].value == product->inputs[1].value) {
        return product->inputs[0].value;
    }
    const ak_node *square = ak_made_by(value, AK_OP_square);
    return square != NULL ? square->inputs[0].value : NULL;
}

static bool match_reduction(const ak_value *value, ak_square_sum *sum) {
    const ak_node *node = value->producer;
    if (ak_made_by(value, AK_OP_reduce_sum_square) != NULL) {
        sum->x = ak_node_input(node, "x");
    } else if (ak_made_by(value, AK_OP_reduce_sum) || ak_made_by(value, AK_OP_reduce_mean)) {
        sum->x = squared_operand(ak_node_input(node, "x"));
    }
    if (sum->x == NULL || anekit_type_count(ak_type_of(sum->x)) <= 0 ||
        ak_reduce_axes(&(ak_call){node}, &sum->axes) != ANEKIT_OK || sum->axes == 0) {
        return false;
    }
    sum->keeps_axes = ak_call_bool(&(ak_call){node}, "keep_dims");
    if (node->op->id == AK_OP_reduce_mean) {
        sum->weight /= ak_count_along(sum->x, sum->axes);
    }
    return true;
}

static bool match_square_sum(const ak_value *value, ak_square_sum *sum) {
    double number = 0;
    const ak_value *inner = beside_number(value, AK_OP_add, &number);
    if (inner != NULL) {
        sum->epsilon += number;
        value = inner;
    }
    inner = beside_number(value, AK_OP_mul, &number);
    if (inner != NULL) {
        sum->weight = number;
    } else {
        inner = beside_number(value, AK_OP_real_div, &number);
        sum->weight = inner != NULL ? 1 / number : 1;
    }
    bool is_moderate = sum->weight >= AK_FP16_LEAST && sum->weight <= 1 && sum->epsilon >= 0 &&
                       sum->epsilon / sum->weight < AK_FP16_MAX;
    return is_moderate && match_reduction(inner != NULL ? inner : value, sum);
}

bool ak_match_root(const ak_node *node, ak_square_sum *out_sum, bool *out_is_inverse) {
    ak_op_id op = node->op->id;
    double power = op == AK_OP_sqrt ? 0.5 : -0.5;
    bool has_power = op == AK_OP_sqrt || op == AK_OP_rsqrt ||
                     (op == AK_OP_pow && ak_value_as_number(ak_node_input(node, "y"), &power));
    if (!has_power || fabs(power) != 0.5) {
        return false;
    }
    *out_sum = (ak_square_sum){.epsilon = ak_call_number(&(ak_call){node}, "epsilon")};
    *out_is_inverse = power < 0;
    return match_square_sum(ak_node_input(node, "x"), out_sum);
}
