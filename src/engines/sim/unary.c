/* Ops on one element at a time. For a large tensor the function is tabulated for every fp16. */
#include "engines/sim/step.h"
#include "kernels/ane/functions.h"
#include "kernels/reference/kernel.h"

/* Tabulating costs as much as this many elements would in four runs. */
#define WORTH_TABULATING (AK_HALF_PATTERNS / 4)

typedef struct ak_sim_function {
    ak_op_id op;
    double alpha; /* or epsilon */
    double beta;
    bool is_variant;         /* gelu's sigmoid mode, or the softplus of M1 and M2 */
    const uint16_t *results; /* by pattern; or null */
    struct ak_sim_function *next;
} ak_sim_function;

/* 1 + exp(x) passes through a sum, which overflows; the logarithm of infinity is then 0. */
static uint16_t short_softplus(double x) {
    double sum = 1 + (double)ak_ane_read(ak_ane_exp(x));
    return ak_ane_log(sum * AK_ANE_UNITS > INT32_MAX ? INFINITY : sum);
}

static uint16_t times_table(double factor, ak_ane_table_id table, double x) {
    return ak_ane_round(factor * ak_ane_read(ak_ane_lookup(table, x)));
}

static uint16_t evaluate(const ak_sim_function *function, uint16_t half) {
    double x = ak_ane_read(half);
    switch (function->op) {
    case AK_OP_sigmoid:
        return ak_ane_lookup(AK_ANE_TABLE_SIGMOID, x);
    case AK_OP_tanh:
        return ak_ane_lookup(AK_ANE_TABLE_TANH, x);
    case AK_OP_scaled_tanh:
        return times_table(function->alpha, AK_ANE_TABLE_TANH, function->beta * x);
    case AK_OP_gelu:
        return function->is_variant
                   ? times_table(x, AK_ANE_TABLE_SIGMOID, x * ak_ane_read(AK_HALF_GELU_FACTOR))
                   : ak_ane_lookup(AK_ANE_TABLE_GELU, x);
    case AK_OP_silu:
        return ak_ane_lookup(AK_ANE_TABLE_SILU, x);
    case AK_OP_erf:
        return ak_ane_lookup(AK_ANE_TABLE_ERF, x);
    case AK_OP_exp:
        return ak_ane_exp(x);
    case AK_OP_exp2:
        return ak_ane_lookup(AK_ANE_TABLE_EXP2, x);
    case AK_OP_log:
        return ak_ane_log(x + function->alpha);
    case AK_OP_sqrt:
        return ak_ane_lookup(AK_ANE_TABLE_SQRT, x);
    case AK_OP_rsqrt:
        return ak_ane_lookup(AK_ANE_TABLE_RSQRT, x + function->alpha);
    case AK_OP_inverse:
        return ak_ane_lookup(AK_ANE_TABLE_RECIPROCAL, x + function->alpha);
    case AK_OP_sin:
        return ak_ane_sine(x * M_2_PI);
    case AK_OP_cos:
        return ak_ane_sine(x * M_2_PI + 1);
    case AK_OP_softsign:
        return times_table(x, AK_ANE_TABLE_RECIPROCAL, 1 + fabs(x));
    case AK_OP_round:
        return ak_ane_round(round(x));
    default:
        break;
    }
    if (function->is_variant) {
        return short_softplus(x);
    }
    return ak_ane_round(ak_apply_unary(function->op, x, function->alpha, function->beta));
}

static void apply_to_piece(void *context, int64_t piece, int worker) {
    (void)worker;
    const ak_sim_step *step = context;
    const ak_sim_function *function = step->plan;
    const uint16_t *inputs = step->operands[0].data;
    uint16_t *outputs = step->results[0].data;
    int64_t end = ak_min((piece + 1) * AK_SIM_TASK_SIZE, ak_sim_count(&step->results[0]));
    const uint16_t *results = function->results;
    for (int64_t index = piece * AK_SIM_TASK_SIZE; index < end; index++) {
        outputs[index] =
            results != NULL ? results[inputs[index]] : evaluate(function, inputs[index]);
    }
}

static anekit_status run_unary(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    int64_t pieces = ak_ceil_div(ak_sim_count(&step->results[0]), AK_SIM_TASK_SIZE);
    ak_pool_run(workshop->pool, pieces, apply_to_piece, (void *)step);
    return ANEKIT_OK;
}

static bool is_same(const ak_sim_function *a, const ak_sim_function *b) {
    return a->op == b->op && a->alpha == b->alpha && a->beta == b->beta &&
           a->is_variant == b->is_variant;
}

static anekit_status prepare_function(ak_sim_compiler *compiler, ak_sim_step *step,
                                      ak_sim_function wanted) {
    ak_sim_function *function = ak_sim_plan(compiler, step, sizeof *function, run_unary);
    if (function == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *function = wanted;
    for (const ak_sim_function *known = compiler->functions; known != NULL; known = known->next) {
        if (is_same(known, function)) {
            function->results = known->results;
            return ANEKIT_OK;
        }
    }
    if (ak_sim_count(&step->results[0]) < WORTH_TABULATING) {
        return ANEKIT_OK;
    }
    uint16_t *results = ak_arena_alloc(compiler->arena, AK_HALF_PATTERNS, sizeof *results);
    if (results == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int pattern = 0; pattern < AK_HALF_PATTERNS; pattern++) {
        results[pattern] = evaluate(function, (uint16_t)pattern);
    }
    function->results = results;
    function->next = compiler->functions;
    compiler->functions = function;
    return ANEKIT_OK;
}

/* A scalar parameter as the fp16 that the hardware gets; 0 if the op has no such parameter. */
static double parameter(const ak_sim_step *step, const char *name) {
    bool exists = ak_op_param_index(step->node->op, name) >= 0;
    return exists ? ak_ane_rounded(ak_call_number(&step->call, name)) : 0;
}

anekit_status ak_sim_prepare_unary(ak_sim_compiler *compiler, ak_sim_step *step) {
    for (size_t slot = 1; slot < step->node->input_count; slot++) {
        if (step->operands[slot].data == NULL) {
            return ak_sim_prepare_rounded(compiler, step);
        }
    }
    ak_sim_function function = {.op = step->op,
                                .alpha = parameter(step, "alpha") + parameter(step, "epsilon"),
                                .beta = parameter(step, "beta")};
    if (step->op == AK_OP_gelu) {
        const char *mode = ak_call_string(&step->call, "mode");
        function.is_variant = strcmp(mode, "SIGMOID_APPROXIMATION") == 0;
    } else if (step->op == AK_OP_softplus) {
        function.is_variant = compiler->chip->has_short_softplus;
    }
    return prepare_function(compiler, step, function);
}

anekit_status ak_sim_prepare_power(ak_sim_compiler *compiler, ak_sim_step *step) {
    static const struct {
        double exponent;
        ak_op_id op;
    } powers[] = {{2, AK_OP_square}, {0.5, AK_OP_sqrt}, {-0.5, AK_OP_rsqrt}, {-1, AK_OP_inverse}};
    const anekit_array *exponent = ak_sim_operand(step, "y");
    bool is_one_number = exponent->data != NULL && ak_sim_count(exponent) == 1;
    for (size_t index = 0; is_one_number && index < AK_COUNT_OF(powers); index++) {
        if (anekit_array_get(exponent, 0) == powers[index].exponent) {
            return prepare_function(compiler, step, (ak_sim_function){.op = powers[index].op});
        }
    }
    return ak_sim_prepare_rounded(compiler, step);
}
