/* Rules about arithmetic. Most depend on the data, which a program does not show: where they guess,
 * they take inputs to be of unit size, and do no more than warn. */
#include <math.h>

#include "ir/axes.h"
#include "ir/slice.h"
#include "target/rules/checker.h"

/* A larger constant is judged by a sample, so that checking takes no longer than parsing. */
#define MOST_ELEMENTS_READ 65536
/* Below this, rounding to 2^-16 costs a product with a unit input over 1% of its size. */
#define SMALL_WEIGHT 0x1p-12
/* A factor that moves a sum this far is taken to be range scaling. */
#define RANGE_FACTOR 8.0
#define LOSSY_SLICE_PERIOD 32
#define LOSSY_SLICE_LAST_START 14

typedef struct weight_sizes {
    double likely_sum; /* the largest that a row is likely to reach */
    double root_mean_square;
} weight_sizes;

/* The weights of a conv or linear op, or the constant side of a matmul. */
static const ak_value *weights_of(const ak_node *node) {
    const ak_value *weights = NULL;
    if (node->op->id == AK_OP_conv || node->op->id == AK_OP_linear) {
        weights = ak_node_input(node, "weight");
    } else if (node->op->id == AK_OP_matmul) {
        weights = ak_node_input(node, "y");
        weights = ak_value_is_fixed(weights) ? weights : ak_node_input(node, "x");
    }
    return weights != NULL && ak_value_is_fixed(weights) ? weights : NULL;
}

/* Whether the terms of one sum lie a row apart in `weights`, rather than side by side. */
static bool sums_down_columns(const ak_node *node, const ak_value *weights) {
    ak_call call = {node};
    if (node->op->id != AK_OP_matmul || weights->array.type.rank < 2) {
        return false;
    }
    return weights == ak_node_input(node, "y") ? !ak_call_bool(&call, "transpose_y")
                                               : ak_call_bool(&call, "transpose_x");
}

/* `array` has the shape of the node's weights. False if it cannot be read. */
static bool measure(const ak_node *node, const anekit_array *array, double zero,
                    weight_sizes *out_sizes) {
    const anekit_type *type = &array->type;
    int64_t count = anekit_type_count(type);
    if (array->data == NULL || count <= 0 || type->rank == 0) {
        return false;
    }
    bool is_strided = sums_down_columns(node, weights_of(node));
    int64_t stride = is_strided ? type->dims[type->rank - 1] : 1;
    int64_t length = node->op->id == AK_OP_conv ? count / type->dims[0]
                                                : type->dims[type->rank - 1 - is_strided];
    int64_t sums = count / length;
    int64_t step = ak_ceil_div(sums, ak_max(MOST_ELEMENTS_READ / length, 1));
    double all_squares = 0;
    *out_sizes = (weight_sizes){0};
    for (int64_t index = 0; index < sums; index += step) {
        int64_t first = index / stride * stride * length + index % stride;
        double sum = 0;
        double squares = 0;
        for (int64_t i = 0; i < length; i++) {
            double weight = anekit_array_get(array, first + i * stride) - zero;
            sum += weight;
            squares += weight * weight;
        }
        /* Inputs that are all one, or four standard deviations of random ones. */
        out_sizes->likely_sum = fmax(out_sizes->likely_sum, fmax(fabs(sum), 4 * sqrt(squares)));
        all_squares += squares;
    }
    out_sizes->root_mean_square = sqrt(all_squares / (double)(ak_ceil_div(sums, step) * length));
    return true;
}

static bool measure_weights(const ak_check *check, const ak_node *node, weight_sizes *out_sizes) {
    const ak_value *weights = weights_of(node);
    return check->least <= AK_WARNING && weights != NULL &&
           weights->array.type.dtype == ANEKIT_FP16 && measure(node, &weights->array, 0, out_sizes);
}

static double largest_magnitude(const ak_value *value) {
    double largest = 0;
    int64_t count = value->array.data != NULL ? anekit_type_count(&value->array.type) : 0;
    for (int64_t i = 0; i < ak_min(count, MOST_ELEMENTS_READ); i++) {
        largest = fmax(largest, fabs(anekit_array_get(&value->array, i)));
    }
    return largest;
}

AK_NODE_CHECK(sum_overflow) {
    bool has_bias = node->op->category == AK_CATEGORY_CONVOLUTION || node->op->id == AK_OP_linear;
    const ak_value *bias = has_bias ? ak_node_input(node, "bias") : NULL;
    /* Sums of int8 codes are kept in a wider range. */
    if (bias != NULL && ak_made_by(ak_node_input(node, "x"), AK_OP_dequantize) == NULL &&
        largest_magnitude(bias) >= AK_ANE_SUM_LIMIT) {
        ak_report(check, AK_ERROR, "a bias of %g overflows the sum that it starts",
                  largest_magnitude(bias));
        return;
    }
    weight_sizes sizes;
    if (measure_weights(check, node, &sizes) && sizes.likely_sum >= AK_ANE_SUM_LIMIT) {
        ak_report(check, AK_WARNING, "inputs of unit size can take a sum to %.0f",
                  sizes.likely_sum);
    }
}

AK_NODE_CHECK(unscaled_sum) {
    const ak_node *expansion = ak_made_by(weights_of(node), AK_OP_constexpr_affine_dequantize);
    if (check->least > AK_WARNING || expansion == NULL ||
        ak_made_by(ak_node_input(node, "x"), AK_OP_dequantize) != NULL) {
        return;
    }
    ak_call call = {expansion};
    weight_sizes sizes;
    if (measure(node, ak_call_operand(&call, "quantized_data"), ak_call_number(&call, "zero_point"),
                &sizes) &&
        sizes.likely_sum >= AK_ANE_SUM_LIMIT) {
        ak_report(check, AK_WARNING, "inputs of unit size can take the sum of the codes to %.0f",
                  sizes.likely_sum);
    }
}

static bool has_lossy_slices(const ak_chip *chip) {
    return chip->has_lossy_slices;
}

/* One report has every start but 0 affected; the others agree on the first few of each period. */
static ak_level level_of_start(int64_t start) {
    int64_t phase = start % LOSSY_SLICE_PERIOD;
    if (phase == 0) {
        return AK_CLEAR;
    }
    return phase <= LOSSY_SLICE_LAST_START ? AK_ERROR : AK_WARNING;
}

/* The worst place on the last axis at which the node begins to read. */
static int64_t worst_start(const ak_node *node) {
    ak_call call = {node};
    ak_op_id op = node->op->id;
    ak_slice slice;
    if ((op == AK_OP_slice_by_index || op == AK_OP_slice_by_size) &&
        ak_slice_resolve(&call, &slice) == ANEKIT_OK && slice.rank > 0) {
        return slice.begin[slice.rank - 1];
    }
    if (op == AK_OP_crop) {
        return ak_call_int(&call, "crop_width");
    }
    int rank = op == AK_OP_split ? ak_input_type(node, "x")->rank : 0;
    int axis = 0;
    if (rank == 0 || ak_axis_resolve(&call, "axis", rank, &axis) != ANEKIT_OK || axis != rank - 1) {
        return 0;
    }
    int64_t worst = 0;
    int64_t start = 0;
    for (size_t i = 0; i < node->result_count; i++) {
        worst = level_of_start(start) > level_of_start(worst) ? start : worst;
        start += ak_max(node->results[i]->array.type.dims[axis], 0);
    }
    return worst;
}

static bool reverses_last_axis(const ak_node *node) {
    ak_call call = {node};
    unsigned axes = 0;
    if (node->op->id != AK_OP_reverse) {
        return false;
    }
    const anekit_type *x = ak_input_type(node, "x");
    return x->rank > 0 && x->dims[x->rank - 1] > 1 &&
           ak_axes_resolve(&call, "axes", x->rank, &axes) == ANEKIT_OK &&
           (axes >> (x->rank - 1)) != 0;
}

AK_NODE_CHECK(lossy_slice) {
    if (node->result_count == 0 || !ak_dtype_is_float(node->results[0]->array.type.dtype)) {
        return;
    }
    ak_chip_set certain = ak_chips_where(has_lossy_slices);
    int64_t start = worst_start(node);
    if (reverses_last_axis(node)) {
        ak_report_on(check, certain, AK_ERROR, "it reverses the last axis");
        ak_report_on(check, ~certain, AK_WARNING, "it reverses the last axis");
    } else if (level_of_start(start) != AK_CLEAR) {
        static const char message[] = "a slice of the last axis begins at";
        ak_report_on(check, certain, level_of_start(start), "%s %" PRId64, message, start);
        ak_report_on(check, ~certain, AK_WARNING, "%s %" PRId64, message, start);
    }
}

AK_NODE_CHECK(product_underflow) {
    weight_sizes sizes;
    if (measure_weights(check, node, &sizes) && sizes.root_mean_square > 0 &&
        sizes.root_mean_square < SMALL_WEIGHT) {
        ak_report(check, AK_WARNING,
                  "weights of about %.1e leave inputs of unit size under 5 bits in each product",
                  sizes.root_mean_square);
    }
}

static bool casts_float_to_integer(const ak_node *node) {
    return node->op->id == AK_OP_cast && ak_dtype_is_float(ak_input_type(node, "x")->dtype) &&
           ak_dtype_is_integer(node->results[0]->array.type.dtype);
}

AK_NODE_CHECK(ties) {
    if (node->op->id == AK_OP_round) {
        ak_report(check, AK_WARNING, "2.5 may round to 3 rather than 2");
    } else if (casts_float_to_integer(node)) {
        ak_report(check, AK_WARNING, "the cast may round where MIL truncates");
    } else if (node->op->id == AK_OP_quantize) {
        ak_report(check, AK_NOTE, "a value halfway between two codes takes the one further from 0");
    }
}

static bool holds_nan(const ak_value *value) {
    int64_t count = anekit_type_count(&value->array.type);
    if (value->array.data == NULL || !ak_dtype_is_float(value->array.type.dtype)) {
        return false;
    }
    for (int64_t i = 0; i < ak_min(count, MOST_ELEMENTS_READ); i++) {
        if (isnan(anekit_array_get(&value->array, i))) {
            return true;
        }
    }
    return false;
}

AK_NODE_CHECK(no_nan) {
    bool compares = node->op->id == AK_OP_equal || node->op->id == AK_OP_not_equal;
    if (compares && ak_node_input(node, "x") == ak_node_input(node, "y")) {
        ak_report(check, AK_WARNING, "it tests for NaN, which never arises");
        return;
    }
    for (size_t i = 0; check->least <= AK_WARNING && i < node->input_count; i++) {
        if (holds_nan(node->inputs[i].value)) {
            ak_report(check, AK_WARNING, "%s holds NaN, which reads as a large number",
                      node->op->params[node->inputs[i].param].name);
            return;
        }
    }
}

static bool has_short_softplus(const ak_chip *chip) {
    return chip->has_short_softplus;
}

AK_NODE_CHECK(softplus) {
    if (node->op->id == AK_OP_softplus || node->op->id == AK_OP_softplus_parametric) {
        ak_report_on(check, ak_chips_where(has_short_softplus), AK_ERROR,
                     "it gives 0 for large inputs");
    }
}

/* The value of a constant that has one element, or else NaN. */
static double scalar_of(const ak_value *value) {
    bool is_scalar = value->array.data != NULL && anekit_type_count(&value->array.type) == 1;
    return is_scalar ? anekit_array_get(&value->array, 0) : NAN;
}

static bool is_square(const ak_value *value) {
    const ak_node *product = ak_made_by(value, AK_OP_mul);
    const ak_node *power = ak_made_by(value, AK_OP_pow);
    return ak_made_by(value, AK_OP_square) != NULL ||
           (product != NULL && ak_node_input(product, "x") == ak_node_input(product, "y")) ||
           (power != NULL && scalar_of(ak_node_input(power, "y")) == 2);
}

AK_NODE_CHECK(fp16_range) {
    ak_call call = {node};
    ak_op_id op = node->op->id;
    if (op == AK_OP_layer_norm || op == AK_OP_instance_norm || op == AK_OP_l2_norm) {
        double epsilon = ak_call_number(&call, "epsilon");
        if (epsilon < 0x1p-25) {
            ak_report(check, AK_WARNING, "an epsilon of %g is 0 in fp16", epsilon);
        }
    } else if (op == AK_OP_reduce_sum_square || op == AK_OP_reduce_l2_norm ||
               ((op == AK_OP_reduce_sum || op == AK_OP_reduce_mean) &&
                is_square(ak_node_input(node, "x")))) {
        ak_report(check, AK_NOTE, "one input of 256 overflows this sum of squares");
    } else if (op == AK_OP_exp && ak_made_by(ak_node_input(node, "x"), AK_OP_sub) == NULL) {
        ak_report(check, AK_NOTE, "it overflows for inputs from 11.09");
    }
}

/* The constant that `value` has just been multiplied by, or else NaN. */
static double factor_of(const ak_value *value) {
    const ak_node *product = ak_made_by(value, AK_OP_mul);
    const ak_node *quotient = ak_made_by(value, AK_OP_real_div);
    if (product != NULL) {
        double factor = scalar_of(ak_node_input(product, "y"));
        return isnan(factor) ? scalar_of(ak_node_input(product, "x")) : factor;
    }
    double divisor = quotient != NULL ? scalar_of(ak_node_input(quotient, "y")) : 0;
    return divisor != 0 ? 1 / divisor : NAN;
}

AK_NODE_CHECK(folded_factor) {
    const ak_value *weights = weights_of(node);
    if (weights == NULL) {
        return;
    }
    const ak_value *x = ak_node_input(node, "x");
    double factor = fabs(factor_of(x == weights ? ak_node_input(node, "y") : x));
    if (factor >= RANGE_FACTOR || (factor > 0 && factor <= 1 / RANGE_FACTOR)) {
        ak_report(check, AK_WARNING, "the factor %g on its input will be folded into its weights",
                  factor);
    }
}

AK_NODE_CHECK(whole_numbers) {
    if (node->op->id != AK_OP_cast || ak_value_is_fixed(ak_node_input(node, "x"))) {
        return;
    }
    anekit_dtype from = ak_input_type(node, "x")->dtype;
    anekit_dtype to = node->results[0]->array.type.dtype;
    anekit_dtype other = from == ANEKIT_FP16 ? to : from;
    if ((from == ANEKIT_FP16 || to == ANEKIT_FP16) && ak_dtype_is_integer(other) &&
        anekit_dtype_bits(other) > 8) {
        ak_report(check, AK_WARNING, "%s values above 2048 do not survive fp16",
                  anekit_dtype_name(other));
    }
}
