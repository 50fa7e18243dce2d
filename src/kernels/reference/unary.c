/* Elementwise ops of one tensor: arithmetic, activations and cast. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return log1p(exp(-fabs(x))) + ak_greater_of(x, 0);
}

static double clip(double x, double low, double high) {
    return ak_lesser_of(ak_greater_of(x, low), high);
}

static double sign(double x) {
    if (x > 0) {
        return 1;
    }
    return x < 0 ? -1 : x;
}

static double gelu_exact(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x) {
    return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

static double gelu_sigmoid(double x) {
    return x * sigmoid(1.702 * x);
}

typedef double plain_function(double x);

/* The ops that have no parameters and a function of their own. */
static plain_function *const plain_functions[AK_OP_COUNT] = {
    [AK_OP_abs] = fabs,          [AK_OP_acos] = acos,   [AK_OP_asin] = asin,
    [AK_OP_atan] = atan,         [AK_OP_atanh] = atanh, [AK_OP_ceil] = ceil,
    [AK_OP_cos] = cos,           [AK_OP_cosh] = cosh,   [AK_OP_erf] = erf,
    [AK_OP_exp] = exp,           [AK_OP_exp2] = exp2,   [AK_OP_floor] = floor,
    [AK_OP_gelu] = gelu_exact,   [AK_OP_round] = rint,  [AK_OP_sigmoid] = sigmoid,
    [AK_OP_sign] = sign,         [AK_OP_sin] = sin,     [AK_OP_sinh] = sinh,
    [AK_OP_softplus] = softplus, [AK_OP_sqrt] = sqrt,   [AK_OP_tan] = tan,
    [AK_OP_tanh] = tanh,
};

double ak_apply_unary(ak_op_id op, double x, double alpha, double beta) {
    switch (op) {
    case AK_OP_clamped_relu:
        return ak_lesser_of(x >= 0 ? x : alpha * x, beta);
    case AK_OP_clip:
        return clip(x, alpha, beta);
    case AK_OP_elu:
        return x > 0 ? x : alpha * expm1(x);
    case AK_OP_inverse:
        return 1 / (x + alpha);
    case AK_OP_leaky_relu:
    case AK_OP_prelu:
        return x >= 0 ? x : alpha * x;
    case AK_OP_linear_activation:
        return alpha * x + beta;
    case AK_OP_log:
        return log(x + alpha);
    case AK_OP_logical_not:
        return x == 0;
    case AK_OP_relu:
        return ak_greater_of(x, 0);
    case AK_OP_relu6:
        return clip(x, 0, 6);
    case AK_OP_rsqrt:
        return 1 / sqrt(x + alpha);
    case AK_OP_scaled_tanh:
        return alpha * tanh(beta * x);
    case AK_OP_sigmoid_hard:
        return clip(alpha * x + beta, 0, 1);
    case AK_OP_silu:
        return x * sigmoid(x);
    case AK_OP_softplus_parametric:
        return alpha * softplus(beta * x);
    case AK_OP_softsign:
        return x / (1 + fabs(x));
    case AK_OP_square:
        return x * x;
    case AK_OP_threshold:
        return ak_greater_of(x, alpha);
    case AK_OP_thresholded_relu:
        return x < alpha ? 0 : x;
    default:
        return plain_functions[op](x);
    }
}

double ak_coefficient(const ak_job *job, const char *param) {
    const ak_node *node = job->call->node;
    double value = ak_call_number(job->call, param);
    if (ak_operand(job, param) != NULL) {
        return value;
    }
    double storage = 0;
    anekit_array rounded = {{.dtype = ak_node_input(node, "x")->array.type.dtype}, &storage};
    anekit_array_set(&rounded, 0, value);
    return anekit_array_get(&rounded, 0);
}

static plain_function *choose_function(const ak_job *job) {
    if (job->op == AK_OP_gelu && ak_string_is(job, "mode", "TANH_APPROXIMATION")) {
        return gelu_tanh;
    }
    if (job->op == AK_OP_gelu && ak_string_is(job, "mode", "SIGMOID_APPROXIMATION")) {
        return gelu_sigmoid;
    }
    return plain_functions[job->op];
}

int64_t ak_apply_unary_int(ak_op_id op, int64_t x) {
    if (op == AK_OP_square) {
        return ak_apply_binary_int(AK_OP_mul, x, x);
    }
    return op == AK_OP_abs && x < 0 ? ak_apply_binary_int(AK_OP_sub, 0, x) : x;
}

anekit_status ak_run_unary(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int64_t count = ak_count(x);
    if (ak_dtype_is_integer(x->type.dtype) && (job->op == AK_OP_abs || job->op == AK_OP_square)) {
        for (int64_t i = 0; i < count; i++) {
            ak_array_set_int(job->results, i, ak_apply_unary_int(job->op, ak_array_get_int(x, i)));
        }
        return ANEKIT_OK;
    }
    plain_function *function = choose_function(job);
    bool has_epsilon = ak_op_param_index(job->call->node->op, "epsilon") >= 0;
    double alpha = ak_coefficient(job, has_epsilon ? "epsilon" : "alpha");
    double beta = ak_coefficient(job, "beta");
    for (int64_t i = 0; i < count; i++) {
        double value = ak_load(x, i);
        value = function != NULL ? function(value) : ak_apply_unary(job->op, value, alpha, beta);
        ak_store(job->results, i, value);
    }
    return ANEKIT_OK;
}

/* prelu and softplus_parametric: x is [N, C, ...] and the coefficients are [C]. */
anekit_status ak_run_channel_activation(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_array *alphas = ak_operand(job, "alpha");
    const anekit_array *betas = ak_operand(job, "beta");
    int64_t planes = ak_span(x, 0, 2);
    int64_t area = ak_span(x, 2, x->type.rank);
    for (int64_t plane = 0; plane < planes; plane++) {
        int64_t channel = plane % x->type.dims[1];
        double alpha = ak_load(alphas, channel % ak_count(alphas));
        double beta = ak_load_or(betas, channel, 0);
        for (int64_t i = plane * area; i < (plane + 1) * area; i++) {
            ak_store(job->results, i, ak_apply_unary(job->op, ak_load(x, i), alpha, beta));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_cast(const ak_job *job) {
    const anekit_array *x = ak_call_slot(job->call, 0);
    const anekit_array *result = job->results;
    anekit_dtype named = job->call->node->results[0]->array.type.dtype;
    int64_t count = ak_count(x);
    if (named == result->type.dtype) {
        ak_move_run(result, 0, x, 0, count);
        return ANEKIT_OK;
    }
    /* The result is held in another float type, so the values pass through the one named. */
    double storage[AK_CHUNK];
    anekit_array rounded = {{.dtype = named}, storage};
    for (int64_t done = 0; done < count; done += AK_CHUNK) {
        int64_t length = ak_min(AK_CHUNK, count - done);
        ak_move_run(&rounded, 0, x, done, length);
        ak_move_run(result, done, &rounded, 0, length);
    }
    return ANEKIT_OK;
}
