/* Functions of one element: ReLU, tables, and what a table and a step or two of arithmetic give. */
#include <string.h>

#include "hwx/compile/lower.h"
#include "kernels/ane/functions.h"
#include "kernels/ane/half.h"

#define RELU6_LIMIT 6

static ak_kernel *table_kernel(ak_schedule *schedule, const ak_ane_table *table) {
    uint16_t words[AK_ANE_TABLE_WORDS];
    memcpy(words, table, sizeof words);
    return ak_schedule_table(schedule, words, AK_ANE_TABLE_WORDS);
}

static double parameter(const ak_node *node, const char *name) {
    bool exists = ak_op_param_index(node->op, name) >= 0;
    return exists ? ak_ane_rounded(ak_call_number(&(ak_call){node}, name)) : 0;
}

static bool has_constant_exponent(const ak_node *node) {
    const ak_value *exponent = node->op->id == AK_OP_pow ? ak_node_input(node, "y") : NULL;
    return exponent != NULL && exponent->array.data != NULL &&
           anekit_type_count(&exponent->array.type) == 1;
}

/* Some constant powers are other ops. */
static ak_op_id function_of(const ak_node *node) {
    static const struct {
        double exponent;
        ak_op_id op;
    } powers[] = {{2, AK_OP_square}, {0.5, AK_OP_sqrt}, {-0.5, AK_OP_rsqrt}, {-1, AK_OP_inverse}};
    for (size_t index = 0; has_constant_exponent(node) && index < AK_COUNT_OF(powers); index++) {
        if (anekit_array_get(&ak_node_input(node, "y")->array, 0) == powers[index].exponent) {
            return powers[index].op;
        }
    }
    return node->op->id;
}

static bool is_pointwise(const ak_node *node) {
    ak_op_category category = node->op->category;
    return ((category == AK_CATEGORY_UNARY || category == AK_CATEGORY_ACTIVATION) &&
            node->op->id != AK_OP_cast && node->op->id != AK_OP_softmax) ||
           has_constant_exponent(node);
}

static bool is_named(const ak_node *node, const char *name) {
    return is_pointwise(node) &&
           (strcmp(node->op->name, name) == 0 || strcmp(node->results[0]->name, name) == 0);
}

anekit_status ak_hwx_check_activations(const ak_graph *graph, const anekit_hwx_options *options) {
    for (size_t index = 0; index < options->activation_count; index++) {
        const anekit_hwx_activation *custom = &options->activations[index];
        ak_ane_table table;
        memcpy(&table, custom->table.words, sizeof table);
        if (custom->target == NULL || !ak_ane_table_is_known(&table)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "custom activation %zu needs a target and a table of a known kind",
                           index);
        }
        bool is_found = false;
        AK_EACH_NODE (node, &graph->body) {
            is_found = is_found || is_named(node, custom->target);
        }
        if (!is_found) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "'%s' is neither the type nor the result of an op on single elements in "
                           "this function, so no table can stand for it",
                           custom->target);
        }
    }
    return ANEKIT_OK;
}

static ak_ane_table_id standard_table(const ak_node *node) {
    switch (function_of(node)) {
    case AK_OP_sigmoid:
        return AK_ANE_TABLE_SIGMOID;
    case AK_OP_tanh:
        return AK_ANE_TABLE_TANH;
    case AK_OP_gelu:
        return strcmp(ak_call_string(&(ak_call){node}, "mode"), "SIGMOID_APPROXIMATION") == 0
                   ? AK_ANE_TABLE_COUNT
                   : AK_ANE_TABLE_GELU;
    case AK_OP_silu:
        return AK_ANE_TABLE_SILU;
    case AK_OP_erf:
        return AK_ANE_TABLE_ERF;
    case AK_OP_exp2:
        return AK_ANE_TABLE_EXP2;
    case AK_OP_sqrt:
        return AK_ANE_TABLE_SQRT;
    default:
        return AK_ANE_TABLE_COUNT;
    }
}

/* Two lines that meet at zero. */
static ak_ane_table leaky_table(double slope) {
    return (ak_ane_table){
        .limits = {AK_HALF_SIGN | AK_HALF_INFINITY, AK_HALF_INFINITY},
        .beyond = {ak_ane_round(-slope * ak_ane_read(AK_HALF_INFINITY)), AK_HALF_INFINITY},
        .lines = {{ak_ane_round(slope), 0}, {AK_HALF_ONE, 0}},
        .density = AK_ANE_NO_KNOTS,
        .mode = AK_ANE_AROUND_ZERO};
}

/* The table that is the whole of the op, if there is one. A later custom table wins. */
static ak_kernel *whole_table(ak_lowering *lowering, const ak_node *node) {
    for (size_t index = lowering->options->activation_count; index > 0; index--) {
        const anekit_hwx_activation *custom = &lowering->options->activations[index - 1];
        if (is_named(node, custom->target)) {
            return ak_schedule_table(lowering->schedule, custom->table.words,
                                     AK_COUNT_OF(custom->table.words));
        }
    }
    if (node->op->id == AK_OP_leaky_relu) {
        ak_ane_table table = leaky_table(parameter(node, "alpha"));
        return table_kernel(lowering->schedule, &table);
    }
    ak_ane_table_id id = standard_table(node);
    return id == AK_ANE_TABLE_COUNT ? NULL : table_kernel(lowering->schedule, ak_ane_table_get(id));
}

static bool take_activation(ak_lowering *lowering, const ak_node *node, bool allows_table,
                            ak_job *job) {
    ak_kernel *table = whole_table(lowering, node);
    if (table != NULL ? !allows_table : node->op->id != AK_OP_relu) {
        return false;
    }
    job->table = table;
    job->activation = table != NULL ? AK_HWX_ACTIVATION_TABLE : AK_HWX_ACTIVATION_RELU;
    return true;
}

const ak_value *ak_hwx_fuse_activation(ak_lowering *lowering, const ak_value *value,
                                       bool allows_table, ak_job *job) {
    const ak_node *next = lowering->consumers[value->id];
    bool fuses = next != NULL && is_pointwise(next) && ak_node_input(next, "x") == value &&
                 take_activation(lowering, next, allows_table, job);
    return fuses ? next->results[0] : value;
}

ak_strided ak_hwx_lookup(ak_lowering *lowering, ak_ane_table_id table, ak_strided x, double bias,
                         double scale, const ak_value *goal) {
    ak_job job = ak_job_of(AK_HWX_TASK_NE);
    job.activation = AK_HWX_ACTIVATION_TABLE;
    job.table = table_kernel(lowering->schedule, ak_ane_table_get(table));
    job.scale = scale;
    job.bias = bias;
    /* A bias is added by the multipliers, which a copy goes around. */
    job.is_unity = bias != 0;
    return ak_hwx_each(lowering, job, x, goal);
}

static ak_strided clip(ak_lowering *lowering, ak_strided x, double low, double high,
                       const ak_value *goal) {
    ak_strided floor = ak_strided_number(lowering->schedule, low, 0);
    ak_strided ceiling = ak_strided_number(lowering->schedule, high, 0);
    x = ak_hwx_pair(lowering, AK_PAIR_MAXIMUM, x, floor, NULL);
    return ak_hwx_pair(lowering, AK_PAIR_MINIMUM, x, ceiling, goal);
}

static ak_strided magnitude(ak_lowering *lowering, ak_strided x, const ak_value *goal) {
    ak_job job = ak_job_of(AK_HWX_TASK_UNARY);
    job.condition = AK_HWX_CONDITION_ABS;
    return ak_hwx_each(lowering, job, x, goal);
}

/* 1 from `threshold` up, and else 0: a ramp that rises between two neighbouring fp16 numbers. */
static ak_strided step_at(ak_lowering *lowering, ak_strided x, double threshold) {
    uint16_t bits = ak_ane_round(threshold);
    double below = ak_ane_read(threshold > 0 ? bits - 1U : (bits | AK_HALF_SIGN) + 1U);
    double gap = threshold - below;
    return clip(lowering, ak_hwx_affine(lowering, x, 1 / gap, -below / gap, NULL), 0, 1, NULL);
}

static ak_strided compose(ak_lowering *lowering, const ak_node *node, ak_strided x) {
    const ak_value *goal = node->results[0];
    double epsilon = parameter(node, "epsilon");
    double alpha = parameter(node, "alpha");
    double beta = parameter(node, "beta");
    ak_strided step;
    switch (function_of(node)) {
    case AK_OP_exp:
        return ak_hwx_lookup(lowering, AK_ANE_TABLE_EXP2, x, 0, ak_ane_read(AK_HALF_LOG2_E), goal);
    case AK_OP_log:
        step = ak_hwx_lookup(lowering, AK_ANE_TABLE_LOG2, x, epsilon, 1, NULL);
        return ak_hwx_affine(lowering, step, ak_ane_read(AK_HALF_LN_2), 0, goal);
    case AK_OP_rsqrt:
        return ak_hwx_lookup(lowering, AK_ANE_TABLE_RSQRT, x, epsilon, 1, goal);
    case AK_OP_inverse:
        return ak_hwx_lookup(lowering, AK_ANE_TABLE_RECIPROCAL, x, epsilon, 1, goal);
    case AK_OP_gelu:
        step = ak_hwx_lookup(lowering, AK_ANE_TABLE_SIGMOID, x, 0, ak_ane_read(AK_HALF_GELU_FACTOR),
                             NULL);
        return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, step, goal);
    case AK_OP_scaled_tanh:
        step = ak_hwx_lookup(lowering, AK_ANE_TABLE_TANH, x, 0, beta, NULL);
        return ak_hwx_affine(lowering, step, alpha, 0, goal);
    case AK_OP_softsign:
        step = magnitude(lowering, x, NULL);
        step = ak_hwx_lookup(lowering, AK_ANE_TABLE_RECIPROCAL, step, 1, 1, NULL);
        return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, step, goal);
    case AK_OP_square:
        return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, x, goal);
    case AK_OP_abs:
        return magnitude(lowering, x, goal);
    case AK_OP_linear_activation:
        return ak_hwx_affine(lowering, x, alpha, beta, goal);
    case AK_OP_sigmoid_hard:
        return clip(lowering, ak_hwx_affine(lowering, x, alpha, beta, NULL), 0, 1, goal);
    case AK_OP_clip:
        return clip(lowering, x, alpha, beta, goal);
    case AK_OP_relu6:
        return clip(lowering, x, 0, RELU6_LIMIT, goal);
    case AK_OP_threshold:
        step = ak_strided_number(lowering->schedule, alpha, 0);
        return ak_hwx_pair(lowering, AK_PAIR_MAXIMUM, x, step, goal);
    case AK_OP_thresholded_relu:
        return ak_hwx_pair(lowering, AK_PAIR_MULTIPLY, x, step_at(lowering, x, alpha), goal);
    default:
        ak_schedule_refuse(lowering->schedule,
                           "no table of Apple's is known for it; fit one and pass it as a custom "
                           "activation (--activation %s=FILE)",
                           node->op->name);
        return x;
    }
}

bool ak_hwx_lower_activation(ak_lowering *lowering, const ak_node *node) {
    if (!is_pointwise(node)) {
        return false;
    }
    ak_strided x = ak_lowered_input(lowering, node, "x");
    ak_job job = ak_job_of(AK_HWX_TASK_NE);
    ak_strided result = take_activation(lowering, node, true, &job)
                            ? ak_hwx_each(lowering, job, x, node->results[0])
                            : compose(lowering, node, x);
    ak_lowered_bind(lowering, node->results[0], result);
    return true;
}
