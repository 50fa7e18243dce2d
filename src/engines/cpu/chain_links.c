/* Which MIL ops are elementwise, and the links that compute each. */
#include <math.h>
#include <string.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/chain.h"

int ak_chain_add_leaf(ak_chain *chain, const ak_view *view) {
    for (int i = 0; i < chain->leaf_count; i++) {
        if (ak_view_equal(&chain->leaves[i], view)) {
            return i;
        }
    }
    if (chain->leaf_count == AK_MAX_LEAVES) {
        return -1;
    }
    chain->leaves[chain->leaf_count] = *view;
    return chain->leaf_count++;
}

int ak_chain_add_link(ak_chain *chain, ak_link link) {
    if (chain->link_count == AK_MAX_LINKS || link.x < 0 || link.y < 0) {
        return -1;
    }
    chain->links[chain->link_count] = link;
    return AK_LINK_RESULT(chain->link_count++);
}

static int unary(ak_chain *chain, ak_map_op op, int x, double alpha, double beta) {
    return ak_chain_add_link(chain, (ak_link){op, (float)alpha, (float)beta, x, x});
}

static int binary(ak_chain *chain, ak_map_op op, int x, int y) {
    return ak_chain_add_link(chain, (ak_link){op, .x = x, .y = y});
}

/* A vector as a leaf that lies along axis 1 of the node's result. */
static int channel_leaf(ak_chain *chain, const ak_node *node, ak_view vector) {
    int rank = node->results[0]->array.type.rank - 1;
    int64_t dims[ANEKIT_MAX_RANK] = {anekit_type_count(&vector.type), 1, 1, 1, 1, 1, 1, 1};
    return ak_view_reshape(&vector, rank, dims, &vector) ? ak_chain_add_leaf(chain, &vector) : -1;
}

static int channel_op(ak_plan *plan, ak_chain *chain, const ak_node *node, ak_map_op op, int x,
                      const char *param) {
    const ak_value *vector = ak_node_input(node, param);
    if (vector == NULL) {
        return x;
    }
    if (!ak_plan_has(plan, vector)) {
        return -1;
    }
    return binary(chain, op, x, channel_leaf(chain, node, ak_plan_view(plan, vector)));
}

static int add_batch_norm(ak_plan *plan, ak_chain *chain, const ak_node *node, int x) {
    ak_call call = {node};
    const anekit_array *variance = ak_call_operand(&call, "variance");
    const anekit_array *gamma = ak_call_operand(&call, "gamma");
    if (variance->data == NULL || (gamma != NULL && gamma->data == NULL)) {
        return -1;
    }
    int64_t channels = anekit_type_count(&variance->type);
    float *scales = ak_plan_alloc(plan, (size_t)channels, sizeof *scales);
    double epsilon = ak_call_number(&call, "epsilon");
    for (int64_t i = 0; scales != NULL && i < channels; i++) {
        double gain = gamma != NULL ? anekit_array_get(gamma, i) : 1;
        scales[i] = (float)(gain / sqrt(anekit_array_get(variance, i) + epsilon));
    }
    anekit_array array = {ak_tensor_type(ANEKIT_FP32, 1, &channels), scales};
    x = channel_op(plan, chain, node, AK_MAP_SUB, x, "mean");
    x = binary(chain, AK_MAP_MUL, x, channel_leaf(chain, node, ak_plan_constant(plan, &array)));
    return channel_op(plan, chain, node, AK_MAP_ADD, x, "beta");
}

/* Only the exponents that a quicker op gives for every finite base. */
static int add_power(ak_chain *chain, const ak_node *node, int x) {
    const ak_value *y = ak_node_input(node, "y");
    if (!y->is_constant || anekit_type_count(&y->array.type) != 1) {
        return -1;
    }
    double exponent = ak_call_number(&(ak_call){node}, "y");
    if (exponent == 2 || exponent == 3) {
        int square = unary(chain, AK_MAP_SQUARE, x, 0, 0);
        return exponent == 2 ? square : binary(chain, AK_MAP_MUL, square, x);
    }
    if (fabs(exponent) == 0.5) {
        return unary(chain, exponent > 0 ? AK_MAP_SQRT : AK_MAP_RSQRT, x, 0, 0);
    }
    return -1;
}

static int add_gelu(ak_chain *chain, const ak_node *node, int x) {
    const char *mode = ak_call_string(&(ak_call){node}, "mode");
    if (strcmp(mode, "SIGMOID_APPROXIMATION") == 0) {
        return unary(chain, AK_MAP_SWISH, x, 1.702, 0);
    }
    return unary(chain, strcmp(mode, "EXACT") == 0 ? AK_MAP_GELU : AK_MAP_GELU_TANH, x, 0, 0);
}

static int add_leaky_relu(ak_plan *plan, ak_chain *chain, const ak_node *node, int x) {
    ak_view alpha = ak_plan_input(plan, node, "alpha");
    if (alpha.storage == NULL) {
        return -1;
    }
    alpha = ak_arrange_reshaped(plan, &alpha, 0, NULL);
    return binary(chain, AK_MAP_PRELU, x, ak_chain_add_leaf(chain, &alpha));
}

double ak_epsilon_of(const ak_node *node) {
    double epsilon = ak_call_number(&(ak_call){node}, "epsilon");
    double storage = 0;
    anekit_array rounded = {{node->results[0]->array.type.dtype}, &storage};
    anekit_array_set(&rounded, 0, epsilon);
    return ak_node_input(node, "epsilon") != NULL ? epsilon : anekit_array_get(&rounded, 0);
}

bool ak_has_known_settings(const ak_node *node) {
    static const char *const settings[] = {"alpha", "beta", "epsilon"};
    for (size_t i = 0; i < AK_COUNT_OF(settings); i++) {
        const ak_value *setting = ak_node_input(node, settings[i]);
        if (setting != NULL && setting->array.data == NULL) {
            return false;
        }
    }
    return true;
}

static int add_links(ak_plan *plan, ak_chain *chain, const ak_node *node, int x, int y) {
    double alpha = ak_call_number(&(ak_call){node}, "alpha");
    double beta = ak_call_number(&(ak_call){node}, "beta");
    switch (node->op->id) {
    case AK_OP_add:
        return binary(chain, AK_MAP_ADD, x, y);
    case AK_OP_sub:
        return binary(chain, AK_MAP_SUB, x, y);
    case AK_OP_mul:
        return binary(chain, AK_MAP_MUL, x, y);
    case AK_OP_real_div:
        return binary(chain, AK_MAP_DIV, x, y);
    case AK_OP_maximum:
        return binary(chain, AK_MAP_MAX, x, y);
    case AK_OP_minimum:
        return binary(chain, AK_MAP_MIN, x, y);
    case AK_OP_pow:
        return add_power(chain, node, x);
    case AK_OP_relu:
        return unary(chain, AK_MAP_CLAMP, x, 0, INFINITY);
    case AK_OP_relu6:
        return unary(chain, AK_MAP_CLAMP, x, 0, 6);
    case AK_OP_clip:
        return unary(chain, AK_MAP_CLAMP, x, alpha, beta);
    case AK_OP_threshold:
        return unary(chain, AK_MAP_CLAMP, x, alpha, INFINITY);
    case AK_OP_linear_activation:
        return unary(chain, AK_MAP_AFFINE, x, alpha, beta);
    case AK_OP_sigmoid_hard:
        return unary(chain, AK_MAP_CLAMP, unary(chain, AK_MAP_AFFINE, x, alpha, beta), 0, 1);
    case AK_OP_abs:
        return unary(chain, AK_MAP_ABS, x, 0, 0);
    case AK_OP_sign:
        return unary(chain, AK_MAP_SIGN, x, 0, 0);
    case AK_OP_square:
        return unary(chain, AK_MAP_SQUARE, x, 0, 0);
    case AK_OP_sqrt:
        return unary(chain, AK_MAP_SQRT, x, 0, 0);
    case AK_OP_rsqrt:
        return unary(chain, AK_MAP_RSQRT, x, ak_epsilon_of(node), 0);
    case AK_OP_inverse:
        return unary(chain, AK_MAP_INVERSE, x, ak_epsilon_of(node), 0);
    case AK_OP_exp:
        return unary(chain, AK_MAP_EXP, x, 0, 0);
    case AK_OP_sigmoid:
        return unary(chain, AK_MAP_SIGMOID, x, 0, 0);
    case AK_OP_silu:
        return unary(chain, AK_MAP_SWISH, x, 1, 0);
    case AK_OP_tanh:
        return unary(chain, AK_MAP_TANH, x, 0, 0);
    case AK_OP_elu:
        return unary(chain, AK_MAP_ELU, x, alpha, 0);
    case AK_OP_gelu:
        return add_gelu(chain, node, x);
    case AK_OP_leaky_relu:
        return add_leaky_relu(plan, chain, node, x);
    case AK_OP_prelu:
        return channel_op(plan, chain, node, AK_MAP_PRELU, x, "alpha");
    case AK_OP_batch_norm:
        return add_batch_norm(plan, chain, node, x);
    case AK_OP_instance_norm: /* its gain and offset; the caller has normalised x */
        x = channel_op(plan, chain, node, AK_MAP_MUL, x, "gamma");
        return channel_op(plan, chain, node, AK_MAP_ADD, x, "beta");
    case AK_OP_cast:
        if (node->results[0]->array.type.dtype == ANEKIT_FP16) {
            return unary(chain, AK_MAP_ROUND_HALF, x, 0, 0);
        }
        return -1;
    default:
        return -1;
    }
}

bool ak_chain_add_node(ak_plan *plan, ak_chain *chain, const ak_node *node, int x, int y) {
    return ak_has_known_settings(node) && add_links(plan, chain, node, x, y) >= 0;
}
