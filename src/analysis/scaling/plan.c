#include "analysis/scaling/plan.h"

#include <math.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/call.h"
#include "kernels/copy.h"
#include "target/flops.h"
#include "target/rules.h"

/* Real inputs may be this much larger than the samples before anything overflows. */
#define HEADROOM 4.0
/* Values of about this size or more lose next to nothing to fp16's subnormals. */
#define LEAST_RMS 0x1p-12
/* A norm squares its input, and the distance from the mean can be twice the largest value. */
#define NORM_LARGEST 64.0
#define NORM_LEAST_RMS 0x1p-6
/* Each product is rounded to 2^-16, which adds this much noise in the root mean square. */
#define PRODUCT_NOISE (0.3 * 0x1p-16)
#define FP16_PRECISION 0x1p-11
/* A sum that has to be raised at all is raised by this many bits more than it must. */
#define SPARE_BITS 4
/* A sum ahead of a logarithm is raised until only this much more than the headroom is left. */
#define LOG_SPARE_BITS 2
#define MOST_EXPONENT 60

/* The exponents from `low` to `high`. */
typedef struct span {
    int low;
    int high;
} span;

static const span any_exponent = {-MOST_EXPONENT, MOST_EXPONENT};

static int clamp_to(int exponent, span allowed) {
    return (int)ak_clamp(exponent, allowed.low, allowed.high);
}

static span including(span allowed, int exponent) {
    return (span){(int)ak_min(allowed.low, exponent), (int)ak_max(allowed.high, exponent)};
}

/* The exponents that keep `largest` at most `most` and, where both can be had, `rms` at least
 * `least`. */
static span span_for(double largest, double most, double rms, double least) {
    span allowed = any_exponent;
    if (largest > 0) {
        allowed.high = clamp_to((int)floor(log2(most / largest)), any_exponent);
    }
    if (rms > 0) {
        allowed.low = clamp_to((int)ceil(log2(least / rms)), allowed);
    }
    return allowed;
}

static span comfortable_span(const ak_value_range *range) {
    return span_for(ak_range_largest(range), AK_FP16_MAX / HEADROOM, ak_range_rms(range),
                    LEAST_RMS);
}

/* Leaves alone what no use would gain from, such as an attention mask on its way to softmax. */
static span result_span(const ak_scale_plan *plan) {
    span allowed = comfortable_span(&plan->range);
    return plan->gains_by_scale ? allowed : including(allowed, 0);
}

/* A constant needs no headroom, and a compressed one cannot change at all. */
static span operand_span(const ak_scale_plan *plans, const ak_value *value) {
    const ak_scale_plan *plan = &plans[value->id];
    if (!value->is_constant) {
        return ak_value_is_fixed(value) ? (span){0, 0}
                                        : including(comfortable_span(&plan->range), plan->exponent);
    }
    span allowed = span_for(ak_range_largest(&plan->range), AK_FP16_MAX, ak_range_rms(&plan->range),
                            4 * LEAST_RMS);
    return value->array.type.dtype == ANEKIT_FP16 ? including(allowed, 0) : allowed;
}

static bool params_fit(const ak_scale_plan *plans, const ak_node *node, const ak_scale_role *role,
                       int exponent) {
    for (size_t i = 0; i < AK_MAX_SCALED_PARAMS && role->params[i].name != NULL; i++) {
        const ak_scaled_param *param = &role->params[i];
        const ak_value *value = ak_node_input(node, param->name);
        double largest = value != NULL ? ak_range_largest(&plans[value->id].range)
                                       : ak_call_number(&(ak_call){node}, param->name);
        if (exponent > 0 && ldexp(largest, exponent * param->degree) > AK_FP16_MAX) {
            return false;
        }
    }
    return true;
}

/* The exponents at which a norm can square its input. Some add the squares up in fp16, too. */
static span norm_span(const ak_scale_plan *plans, const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    const ak_value_range *range = &plans[x->id].range;
    const ak_value_range *result = &plans[node->results[0]->id].range;
    double largest = ak_range_largest(range);
    if (node->op->id == AK_OP_reduce_l2_norm) {
        largest = ak_range_largest(result);
    } else if (node->op->id == AK_OP_l2_norm && ak_range_rms(result) > 0) {
        largest = fmax(largest, ak_range_rms(range) / ak_range_rms(result));
    }
    return span_for(largest, NORM_LARGEST, ak_range_rms(range), NORM_LEAST_RMS);
}

/* Takes the exponent nearest to the operand's own that suits both the operand and the result. */
static void plan_power(ak_scale_plan *plans, const ak_node *node, const ak_scale_role *role) {
    const ak_value *x = node->inputs[0].value;
    ak_scale_plan *result = &plans[node->results[0]->id];
    span takes = {-MOST_EXPONENT, operand_span(plans, x).high};
    takes = role->kind == AK_SCALE_NORM ? norm_span(plans, node) : takes;
    span gives = role->degree == 0 ? any_exponent : result_span(result);
    for (int attempt = 0; attempt < 4 * MOST_EXPONENT; attempt++) {
        int distance = (attempt + 1) / 2;
        int exponent = plans[x->id].exponent + (attempt % 2 == 0 ? distance : -distance);
        double outcome = exponent * role->degree;
        if (exponent == clamp_to(exponent, takes) && outcome == floor(outcome) &&
            outcome >= gives.low && outcome <= gives.high &&
            params_fit(plans, node, role, exponent)) {
            result->operand_exponents[0] = exponent;
            result->operand_exponents[1] = exponent;
            result->exponent = (int)outcome;
            return;
        }
    }
}

static void plan_common(ak_scale_plan *plans, const ak_node *node, const ak_scale_role *role) {
    ak_scale_plan *result = &plans[node->results[0]->id];
    int lowest = MOST_EXPONENT;
    int most = MOST_EXPONENT;
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *operand = node->inputs[i].value;
        if (ak_operand_takes_scale(node, role, i)) {
            lowest =
                (int)ak_min(lowest, operand->is_constant ? lowest : plans[operand->id].exponent);
            most = (int)ak_min(most, including(operand_span(plans, operand), 0).high);
        }
    }
    int exponent = clamp_to(lowest == MOST_EXPONENT ? 0 : lowest, result_span(result));
    result->exponent = (int)ak_min(exponent, most);
    result->operand_exponents[0] = result->exponent;
    result->operand_exponents[1] = result->exponent;
}

/* Shares `target` between two factors. A constant takes what it can, since that costs nothing. */
static void share_exponent(ak_scale_plan *plans, const ak_node *node, int target) {
    const ak_value *x = node->inputs[0].value;
    const ak_value *y = node->inputs[1].value;
    size_t first = y->is_constant || (ak_value_is_fixed(x) && !x->is_constant) ? 1 : 0;
    const ak_value *other = first == 0 ? y : x;
    span first_span = operand_span(plans, node->inputs[first].value);
    int first_exponent = clamp_to(target - plans[other->id].exponent, first_span);
    int other_exponent = clamp_to(target - first_exponent, operand_span(plans, other));
    /* What neither has room for may cost the first some precision, but must not overflow it. */
    first_exponent = (int)ak_min(target - other_exponent, first_span.high);

    ak_scale_plan *result = &plans[node->results[0]->id];
    result->operand_exponents[first] = first_exponent;
    result->operand_exponents[1 - first] = other_exponent;
    result->exponent = first_exponent + other_exponent;
}

/* The true scale if the accumulator is accurate and safe there, or else one at which it is. */
static int sum_target(const ak_scale_plan *result, const ak_node *node) {
    double terms =
        ak_node_flops(node) / 2 / (double)anekit_type_count(&node->results[0]->array.type);
    span allowed = span_for(result->sum_bound, AK_ANE_SUM_LIMIT / HEADROOM,
                            ak_range_rms(&result->range) * FP16_PRECISION,
                            sqrt(fmax(terms, 1)) * PRODUCT_NOISE);
    if (result->reaches_log) {
        allowed.low = (int)ak_max(allowed.low, allowed.high - LOG_SPARE_BITS);
        return clamp_to(0, allowed);
    }
    return clamp_to(allowed.low > 0 ? allowed.low + SPARE_BITS : 0, allowed);
}

static void plan_quotient(ak_scale_plan *plans, const ak_node *node) {
    const ak_value *x = node->inputs[0].value;
    ak_scale_plan *result = &plans[node->results[0]->id];
    int divisor = plans[node->inputs[1].value->id].exponent;
    int target = clamp_to(plans[x->id].exponent - divisor, result_span(result));
    result->operand_exponents[0] = (int)ak_min(target + divisor, operand_span(plans, x).high);
    result->operand_exponents[1] = divisor;
    result->exponent = result->operand_exponents[0] - divisor;
}

static void plan_node(ak_scale_plan *plans, const ak_node *node) {
    ak_scale_role role = ak_scale_role_of(node);
    if (role.kind == AK_SCALE_NONE) {
        return;
    }
    ak_scale_plan *result = &plans[node->results[0]->id];
    int first = plans[node->inputs[0].value->id].exponent;
    if (role.kind == AK_SCALE_EXACT) {
        result->operand_exponents[0] = first;
        for (size_t i = 0; i < node->result_count; i++) {
            plans[node->results[i]->id].exponent = first;
        }
    } else if (role.kind == AK_SCALE_COMMON) {
        plan_common(plans, node, &role);
    } else if (role.kind == AK_SCALE_PRODUCT) {
        int natural = first + plans[node->inputs[1].value->id].exponent;
        share_exponent(plans, node, clamp_to(natural, result_span(result)));
    } else if (role.kind == AK_SCALE_QUOTIENT) {
        plan_quotient(plans, node);
    } else if (role.kind == AK_SCALE_SUM) {
        share_exponent(plans, node, sum_target(result, node));
    } else {
        plan_power(plans, node, &role);
    }
}

/* Whether an operand that is out of range would, at another scale, lead to a better result. */
static bool passes_gain_on(const ak_scale_plan *plans, const ak_node *node,
                           const ak_scale_role *role) {
    bool gains = role->kind == AK_SCALE_SUM || role->kind == AK_SCALE_NORM;
    for (size_t i = 0; i < node->result_count; i++) {
        const ak_scale_plan *result = &plans[node->results[i]->id];
        gains |= result->gains_by_scale || clamp_to(0, comfortable_span(&result->range)) == 0;
    }
    return gains;
}

static bool is_tiny(const ak_scale_plan *plan) {
    return comfortable_span(&plan->range).low > 0;
}

static void note_uses(ak_scale_plan *plans, const ak_node *node) {
    ak_scale_role role = ak_scale_role_of(node);
    const ak_scale_plan *result = &plans[node->results[0]->id];
    bool gains = passes_gain_on(plans, node, &role);
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *operand = node->inputs[i].value;
        ak_scale_plan *plan = &plans[operand->id];
        if (ak_operand_takes_scale(node, &role, i)) {
            /* A tiny term of a sum of ordinary size is lost at any scale. */
            bool is_swamped = role.kind == AK_SCALE_COMMON && is_tiny(plan) && !is_tiny(result);
            plan->gains_by_scale |= gains && !is_swamped;
            plan->reaches_log |= result->reaches_log && role.kind != AK_SCALE_SUM;
        } else {
            /* To softmax, a mask that has overflowed is as good as one that has not. */
            plan->is_needed_true |= node->op->id != AK_OP_softmax;
            plan->reaches_log |= node->op->id == AK_OP_log;
        }
        if (operand->is_constant && role.kind != AK_SCALE_NONE && plan->range.count == 0) {
            ak_range_include(&plan->range, &operand->array);
        }
    }
}

static anekit_status decide(const ak_graph *graph, ak_scale_plan *plans) {
    const ak_node **nodes = (const ak_node **)ak_alloc(graph->value_count + 1, sizeof *nodes);
    if (nodes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t count = 0;
    AK_EACH_NODE (node, &graph->body) {
        if (node->result_count > 0) {
            nodes[count++] = node;
        }
    }
    for (size_t i = 0; i < graph->body.output_count; i++) {
        plans[graph->body.outputs[i]->id].is_needed_true = true;
    }
    for (size_t i = count; i-- > 0;) {
        note_uses(plans, nodes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        plan_node(plans, nodes[i]);
    }
    ak_free((void *)nodes);
    return ANEKIT_OK;
}

typedef struct magnitudes {
    const ak_node *node;
    const ak_trace *trace;
    anekit_array *arrays; /* by slot; without data for an operand that is not a float */
} magnitudes;

static const anekit_array *fetch_magnitudes(const void *context, const ak_value *value) {
    const magnitudes *operands = context;
    for (size_t i = 0; i < operands->node->input_count; i++) {
        if (operands->node->inputs[i].value == value && operands->arrays[i].data != NULL) {
            return &operands->arrays[i];
        }
    }
    return ak_trace_get(operands->trace, value);
}

static anekit_status take_magnitudes(const anekit_array *array, anekit_array *out_array) {
    if (array->data == NULL || !ak_dtype_is_float(array->type.dtype)) {
        return ANEKIT_OK;
    }
    anekit_type type = ak_tensor_type(ANEKIT_FP32, array->type.rank, array->type.dims);
    int64_t count = anekit_type_count(&type);
    AK_TRY(anekit_array_create(&type, out_array));
    float *values = out_array->data;
    ak_convert(values, ANEKIT_FP32, array->data, array->type.dtype, count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = fabsf(values[i]);
    }
    return ANEKIT_OK;
}

/* The op on the magnitudes of its operands bounds each partial sum, in whatever order the hardware
 * adds. The bound is loose, but the accumulator has bits to spare. */
static anekit_status bound_sum(void *context, const ak_trace *trace, const ak_node *node) {
    if (ak_scale_role_of(node).kind != AK_SCALE_SUM) {
        return ANEKIT_OK;
    }
    magnitudes operands = {node, trace, ak_alloc(node->input_count, sizeof(anekit_array))};
    anekit_status status = operands.arrays != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    for (size_t i = 0; i < node->input_count && status == ANEKIT_OK; i++) {
        status = take_magnitudes(ak_trace_get(trace, node->inputs[i].value), &operands.arrays[i]);
    }
    anekit_array bounds = {0};
    if (status == ANEKIT_OK) {
        ak_piece_options options = ak_trace_wide_options(trace);
        options.fetch = fetch_magnitudes;
        options.context = &operands;
        status = ak_run_piece(node, &options, &bounds, &(ak_piece_facts){0});
    }
    ak_value_range range = {0};
    ak_range_include(&range, &bounds);
    ak_scale_plan *plan = (ak_scale_plan *)context + node->results[0]->id;
    plan->sum_bound = fmax(plan->sum_bound, range.max);
    anekit_array_free(&bounds);
    ak_arrays_free(operands.arrays, node->input_count);
    return status;
}

anekit_status ak_plan_scales(const ak_graph *graph, const anekit_calibration *calibration,
                             ak_scale_plan **out_plans) {
    *out_plans = NULL;
    ak_scale_plan *plans = ak_alloc(graph->value_count + 1, sizeof *plans);
    if (plans == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_value_range *ranges = NULL;
    anekit_status status = ak_collect_ranges(graph, calibration, bound_sum, plans, &ranges);
    if (status == ANEKIT_OK) {
        for (size_t id = 0; id < graph->value_count; id++) {
            plans[id].range = ranges[id];
        }
        status = decide(graph, plans);
    }
    ak_free(ranges);
    if (status != ANEKIT_OK) {
        ak_free(plans);
        return status;
    }
    *out_plans = plans;
    return ANEKIT_OK;
}
