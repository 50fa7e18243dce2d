#include "ir/window.h"

#include <string.h>

#include "ir/rules/rules.h"

typedef enum pad_type {
    PAD_GIVEN, /* "valid" is zeros */
    PAD_SAME,
    PAD_SAME_LOWER,
} pad_type;

static anekit_status read_padding(const ak_call *call, ak_window *window, pad_type *out_type) {
    const char *name = ak_call_string(call, "pad_type");
    *out_type = PAD_GIVEN;
    if (strcmp(name, "same") == 0) {
        *out_type = PAD_SAME;
    } else if (strcmp(name, "same_lower") == 0) {
        *out_type = PAD_SAME_LOWER;
    } else if (strcmp(name, "custom") == 0) {
        int64_t pairs[AK_MAX_SPATIAL * 2] = {0};
        AK_TRY(ak_read_sizes(call, "pad", window->rank * 2, 0, pairs));
        for (int64_t i = 0; i < window->rank; i++) {
            window->before[i] = pairs[2 * i];
            window->after[i] = pairs[2 * i + 1];
        }
    }
    return ANEKIT_OK;
}

static anekit_status read_weight(const ak_call *call, ak_window *window) {
    AK_TRY(ak_expect_rank(call, "weight", window->rank + 2, window->rank + 2));
    AK_TRY(ak_expect_weight_dtype(call, "weight", "x"));
    AK_TRY(ak_expect_weight_dtype(call, "bias", "x"));
    AK_TRY(ak_read_positive(call, "groups", &window->groups));
    AK_TRY(ak_read_sizes(call, "dilations", window->rank, 1, window->dilation));

    const anekit_type *weight = ak_operand_type(call, "weight");
    bool is_transposed = call->node->op->id == AK_OP_conv_transpose;
    int64_t outer = weight->dims[0];
    int64_t inner = ak_dim_mul(weight->dims[1], window->groups);
    int64_t consumed = is_transposed ? outer : inner;
    if (ak_dim_is_known(outer) && outer % window->groups != 0) {
        return ak_invalid("'weight' is %s, but its first axis must divide into %" PRId64 " groups",
                          AK_TYPE_TEXT(weight), window->groups);
    }
    if (!ak_dims_agree(consumed, window->in_channels)) {
        return ak_invalid("'x' has %" PRId64 " channels, but 'weight' %s with 'groups' %" PRId64
                          " takes %" PRId64,
                          window->in_channels, AK_TYPE_TEXT(weight), window->groups, consumed);
    }
    window->in_channels = ak_dim_merge(window->in_channels, consumed);
    window->out_channels = is_transposed ? inner : outer;
    for (int i = 0; i < window->rank; i++) {
        AK_TRY(ak_expect_filled(call, "weight", i + 2));
        window->kernel[i] = weight->dims[i + 2];
        if (ak_dim_mul(window->kernel[i], window->dilation[i]) > AK_MAX_ELEMENTS) {
            return ak_fail(ANEKIT_LIMIT, "'dilations' spread axis %d beyond any tensor's size",
                           i + 2);
        }
    }
    return ak_expect_vector(call, "bias", window->out_channels);
}

/* The distance that `count` points cover when they stand `step` apart. */
static int64_t span_of(int64_t count, int64_t step) {
    return count <= 0 ? count : ak_dim_add(ak_dim_mul(count - 1, step), 1);
}

static int64_t first_share(int64_t total, pad_type padding) {
    return padding == PAD_SAME_LOWER ? total - total / 2 : total / 2;
}

static void leave_unknown(ak_window *window, int i, pad_type padding) {
    window->out[i] = ANEKIT_UNKNOWN_DIM;
    if (padding != PAD_GIVEN) {
        window->before[i] = ANEKIT_UNKNOWN_DIM;
        window->after[i] = ANEKIT_UNKNOWN_DIM;
    }
}

static anekit_status resolve_axis(ak_window *window, int i, pad_type padding, bool ceil_mode) {
    int64_t in = window->in[i];
    int64_t stride = window->stride[i];
    int64_t extent = span_of(window->kernel[i], window->dilation[i]);
    if (!ak_dim_is_known(in) || !ak_dim_is_known(extent)) {
        leave_unknown(window, i, padding);
        return ANEKIT_OK;
    }
    if (padding != PAD_GIVEN) {
        window->out[i] = ak_ceil_div(in, stride);
        int64_t total = ak_max(0, (window->out[i] - 1) * stride + extent - in);
        window->before[i] = first_share(total, padding);
        window->after[i] = total - window->before[i];
        return ANEKIT_OK;
    }
    int64_t padded = window->before[i] + in + window->after[i];
    int64_t room = padded - extent + (ceil_mode ? stride - 1 : 0);
    if (room < 0) {
        return ak_invalid("the window spans %" PRId64 " on axis %d, but 'x' has only %" PRId64
                          " there, padding included",
                          extent, i + 2, padded);
    }
    window->out[i] = room / stride + 1;
    /* As in coremltools, a window that starts past the input is dropped only if there is padding.
     */
    if (ceil_mode && padded > in && (window->out[i] - 1) * stride >= in + window->before[i]) {
        window->out[i]--;
    }
    return ANEKIT_OK;
}

/* `wanted` is the size from `output_shape`, or unknown. */
static anekit_status resolve_transposed_axis(ak_window *window, int i, pad_type padding,
                                             int64_t wanted) {
    int64_t in = window->in[i];
    int64_t extent = span_of(window->kernel[i], window->dilation[i]);
    if (!ak_dim_is_known(in) || !ak_dim_is_known(extent)) {
        leave_unknown(window, i, padding);
        window->out[i] = wanted;
        return ANEKIT_OK;
    }
    int64_t reach = span_of(in, window->stride[i]) + extent - 1;
    if (reach > AK_MAX_ELEMENTS) {
        return ak_fail(ANEKIT_LIMIT, "'strides' spread axis %d beyond any tensor's size", i + 2);
    }
    if (padding != PAD_GIVEN) {
        window->out[i] = ak_dim_merge(wanted, ak_dim_mul(in, window->stride[i]));
        window->before[i] = first_share(ak_max(0, reach - window->out[i]), padding);
    } else if (ak_dim_is_known(wanted)) {
        window->out[i] = wanted;
    } else {
        window->out[i] = reach - window->before[i] - window->after[i];
        if (window->out[i] < 0) {
            return ak_invalid("'pad' cuts more than the %" PRId64 " outputs of axis %d", reach,
                              i + 2);
        }
    }
    window->after[i] = reach - window->before[i] - window->out[i];
    return ANEKIT_OK;
}

static anekit_status resolve_transposed(const ak_call *call, ak_window *window, pad_type padding) {
    bool is_given = ak_call_operand(call, "output_shape") != NULL;
    int64_t shape[AK_MAX_SPATIAL + 2] = {0};
    AK_TRY(ak_read_sizes(call, "output_shape", window->rank + 2, 0, shape));
    if (is_given && (!ak_dims_agree(shape[0], window->batch) ||
                     !ak_dims_agree(shape[1], window->out_channels))) {
        return ak_invalid("'output_shape' starts with %" PRId64 ", %" PRId64
                          ", which are not the batch of 'x' and the channels of 'weight'",
                          shape[0], shape[1]);
    }
    for (int i = 0; i < window->rank; i++) {
        AK_TRY(resolve_transposed_axis(window, i, padding,
                                       is_given ? shape[i + 2] : ANEKIT_UNKNOWN_DIM));
    }
    return ANEKIT_OK;
}

anekit_status ak_window_resolve(const ak_call *call, ak_window *out_window) {
    AK_TRY(ak_expect_rank(call, "x", 3, AK_MAX_SPATIAL + 2));
    const anekit_type *x = ak_operand_type(call, "x");
    *out_window = (ak_window){.rank = x->rank - 2,
                              .batch = x->dims[0],
                              .in_channels = x->dims[1],
                              .out_channels = x->dims[1],
                              .groups = 1,
                              .dilation = {1, 1, 1}};
    memcpy(out_window->in, &x->dims[2], (size_t)out_window->rank * sizeof(int64_t));

    pad_type padding = PAD_GIVEN;
    bool is_pool = call->node->op->category == AK_CATEGORY_POOLING;
    AK_TRY(read_padding(call, out_window, &padding));
    AK_TRY(ak_read_sizes(call, "strides", out_window->rank, 1, out_window->stride));
    AK_TRY(is_pool ? ak_read_sizes(call, "kernel_sizes", out_window->rank, 1, out_window->kernel)
                   : read_weight(call, out_window));
    if (call->node->op->id == AK_OP_conv_transpose) {
        return resolve_transposed(call, out_window, padding);
    }
    bool ceil_mode = is_pool && ak_call_bool(call, "ceil_mode");
    if (ceil_mode && padding != PAD_GIVEN) {
        return ak_invalid("'ceil_mode' needs 'pad_type' valid or custom");
    }
    for (int i = 0; i < out_window->rank; i++) {
        AK_TRY(resolve_axis(out_window, i, padding, ceil_mode));
    }
    return ANEKIT_OK;
}

static void shift_in(int64_t values[AK_MAX_SPATIAL], int64_t first) {
    memmove(values + 1, values, (AK_MAX_SPATIAL - 1) * sizeof(int64_t));
    values[0] = first;
}

ak_window ak_window_expand(const ak_window *window, int rank) {
    ak_window expanded = *window;
    for (; expanded.rank < rank; expanded.rank++) {
        shift_in(expanded.in, 1);
        shift_in(expanded.out, 1);
        shift_in(expanded.kernel, 1);
        shift_in(expanded.stride, 1);
        shift_in(expanded.dilation, 1);
        shift_in(expanded.before, 0);
        shift_in(expanded.after, 0);
    }
    return expanded;
}
