/* Type rules of convolutions, pools, matrix products and recurrent layers. */
#include <string.h>

#include "ir/axes.h"
#include "ir/rules/rules.h"
#include "ir/window.h"

anekit_status ak_infer_window(const ak_call *call, anekit_type *out_results) {
    ak_window window;
    AK_TRY(ak_window_resolve(call, &window));
    out_results[0] = *ak_operand_type(call, "x");
    out_results[0].dims[1] = window.out_channels;
    for (int i = 0; i < window.rank; i++) {
        out_results[0].dims[i + 2] = window.out[i];
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_linear(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_rank(call, "x", 1, ANEKIT_MAX_RANK));
    AK_TRY(ak_expect_rank(call, "weight", 2, 2));
    AK_TRY(ak_expect_weight_dtype(call, "weight", "x"));
    AK_TRY(ak_expect_weight_dtype(call, "bias", "x"));
    out_results[0] = *ak_operand_type(call, "x");
    int64_t *features = &out_results[0].dims[out_results[0].rank - 1];
    int64_t outputs = ak_operand_type(call, "weight")->dims[0];
    AK_TRY(ak_expect_shape(call, "weight", 2, (const int64_t[]){outputs, *features}));
    *features = outputs;
    return ak_expect_vector(call, "bias", outputs);
}

anekit_status ak_infer_matmul(const ak_call *call, anekit_type *out_results) {
    const anekit_type *x = ak_operand_type(call, "x");
    const anekit_type *y = ak_operand_type(call, "y");
    bool x_is_weight = ak_value_is_fixed(ak_node_input(call->node, "x"));
    bool y_is_weight = ak_value_is_fixed(ak_node_input(call->node, "y"));
    AK_TRY(x_is_weight || y_is_weight ? ak_expect_weight_dtype(call, "y", "x")
                                      : ak_expect_dtype_of(call, "y", "x"));
    ak_product product;
    AK_TRY(ak_matmul_resolve(call, &product));
    anekit_type *result = out_results;
    *result = product.batch;
    result->dtype = x_is_weight && !y_is_weight ? y->dtype : x->dtype;
    if (x->rank > 1) {
        result->dims[result->rank++] = product.rows;
    }
    if (y->rank > 1) {
        result->dims[result->rank++] = product.columns;
    }
    return ANEKIT_OK;
}

/* Whether `equation` is `pattern` under some other choice of letters. */
static bool equation_matches(const char *equation, const char *pattern) {
    char letters[32];
    size_t length = 0;
    for (const char *next = equation; next != NULL && *next != '\0'; next++) {
        if (*next != ' ' && length < sizeof letters) {
            letters[length++] = *next;
        }
    }
    bool matches = length == strlen(pattern);
    for (size_t i = 0; matches && i < length; i++) {
        matches = strchr(",->", pattern[i]) == NULL || letters[i] == pattern[i];
        for (size_t j = 0; matches && j < i; j++) {
            matches = (letters[i] == letters[j]) == (pattern[i] == pattern[j]);
        }
    }
    return matches;
}

anekit_status ak_infer_einsum(const ak_call *call, anekit_type *out_results) {
    ak_slots values = ak_call_slots(call, "values");
    if (values.count != 2) {
        return ak_invalid("'values' must be two tensors, not %zu", values.count);
    }
    const char *equation = ak_call_string(call, "equation");
    int rank = equation_matches(equation, "nchw,nwhu->nchu") ? 4 : 3;
    if (rank == 3 && !equation_matches(equation, "chw,whu->chu")) {
        return ak_invalid("'equation' is \"%s\", but MIL has only nchw,nwhu->nchu and chw,whu->chu",
                          equation);
    }
    const anekit_type *x = &ak_call_slot(call, values.first)->type;
    const anekit_type *y = &ak_call_slot(call, values.first + 1)->type;
    if (x->rank == rank && y->rank == rank && ak_dtypes_agree(call, x->dtype, y->dtype) &&
        ak_dims_agree(x->dims[rank - 1], y->dims[rank - 3])) {
        /* With the summed axis set to 1 in each, the result is their broadcast. */
        anekit_type left = *x;
        anekit_type right = *y;
        left.dims[rank - 1] = 1;
        right.dims[rank - 3] = 1;
        if (ak_broadcast(&left, &right, out_results)) {
            return ANEKIT_OK;
        }
    }
    return ak_invalid("'values' are %s and %s, which do not fit \"%s\"", AK_TYPE_TEXT(x),
                      AK_TYPE_TEXT(y), equation);
}

static anekit_status check_attention_mask(const ak_call *call, const anekit_type *scores) {
    const anekit_type *mask = ak_operand_type(call, "attn_mask");
    anekit_type both;
    if (mask != NULL && !(ak_broadcast(scores, mask, &both) && ak_type_refine(&both, scores))) {
        return ak_invalid("'attn_mask' is %s, which does not broadcast to the scores, %s",
                          AK_TYPE_TEXT(mask), AK_TYPE_TEXT(scores));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_attention(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_rank(call, "query", 3, ANEKIT_MAX_RANK));
    AK_TRY(ak_expect_dtype_of(call, "key", "query"));
    AK_TRY(ak_expect_dtype_of(call, "value", "query"));
    const anekit_type *query = ak_operand_type(call, "query");
    int rank = query->rank;

    anekit_type expected = *query;
    expected.dims[rank - 2] = ANEKIT_UNKNOWN_DIM;
    AK_TRY(ak_expect_shape(call, "key", rank, expected.dims));
    int64_t keys = ak_operand_type(call, "key")->dims[rank - 2];
    expected.dims[rank - 2] = keys;
    expected.dims[rank - 1] = ANEKIT_UNKNOWN_DIM;
    AK_TRY(ak_expect_shape(call, "value", rank, expected.dims));

    anekit_type scores = *query;
    scores.dims[rank - 1] = keys;
    out_results[0] = *query;
    out_results[0].dims[rank - 1] = ak_operand_type(call, "value")->dims[rank - 1];
    return check_attention_mask(call, &scores);
}

typedef struct recurrent_sizes {
    int64_t inputs;
    int64_t hidden;
    int64_t gate_rows; /* of all the gates together */
} recurrent_sizes;

static anekit_status check_direction(const ak_call *call, const recurrent_sizes *sizes,
                                     const char *weight_ih, const char *weight_hh,
                                     const char *bias) {
    if (ak_call_operand(call, weight_ih) == NULL || ak_call_operand(call, weight_hh) == NULL) {
        return ak_invalid("'direction' bidirectional needs '%s' and '%s'", weight_ih, weight_hh);
    }
    AK_TRY(ak_expect_shape(call, weight_hh, 2, (const int64_t[]){sizes->gate_rows, sizes->hidden}));
    AK_TRY(ak_expect_shape(call, weight_ih, 2, (const int64_t[]){sizes->gate_rows, sizes->inputs}));
    return ak_expect_vector(call, bias, sizes->gate_rows);
}

static anekit_status check_lstm(const ak_call *call, const recurrent_sizes *sizes,
                                const anekit_type *state, bool is_bidirectional) {
    int64_t peepholes = ak_dim_mul(3, sizes->hidden);
    AK_TRY(ak_expect_shape(call, "initial_c", 2, state->dims));
    AK_TRY(ak_expect_dtype_of(call, "initial_c", "x"));
    AK_TRY(ak_expect_vector(call, "peephole", peepholes));
    if (!is_bidirectional) {
        return ANEKIT_OK;
    }
    AK_TRY(ak_expect_vector(call, "peephole_back", peepholes));
    return check_direction(call, sizes, "weight_ih_back", "weight_hh_back", "bias_back");
}

static int gate_count(ak_op_id op) {
    if (op == AK_OP_lstm) {
        return 4;
    }
    return op == AK_OP_gru ? 3 : 1;
}

anekit_status ak_infer_recurrent(const ak_call *call, anekit_type *out_results) {
    ak_op_id op = call->node->op->id;
    AK_TRY(ak_expect_rank(call, "x", 3, 3));
    AK_TRY(ak_expect_rank(call, "weight_hh", 2, 2));
    const anekit_type *x = ak_operand_type(call, "x");
    int64_t hidden = ak_operand_type(call, "weight_hh")->dims[1];
    recurrent_sizes sizes = {x->dims[2], hidden, ak_dim_mul(hidden, gate_count(op))};
    AK_TRY(check_direction(call, &sizes, "weight_ih", "weight_hh", "bias"));

    bool is_bidirectional = strcmp(ak_call_string(call, "direction"), "bidirectional") == 0;
    int64_t steps = ak_call_bool(call, "output_sequence") ? x->dims[0] : 1;
    const int64_t dims[] = {steps, x->dims[1], ak_dim_mul(hidden, is_bidirectional ? 2 : 1)};
    out_results[0] = ak_tensor_type(x->dtype, 3, dims);
    out_results[1] = ak_tensor_type(x->dtype, 2, dims + 1);
    AK_TRY(ak_expect_shape(call, "initial_h", 2, dims + 1));
    AK_TRY(ak_expect_dtype_of(call, "initial_h", "x"));
    if (op == AK_OP_lstm) {
        out_results[2] = out_results[1];
        return check_lstm(call, &sizes, &out_results[2], is_bidirectional);
    }
    return op == AK_OP_gru ? ak_expect_vector(call, "input_bias", sizes.gate_rows) : ANEKIT_OK;
}
