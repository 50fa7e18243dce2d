/* Rules about which ops exist, and about the forms of them that fail. */
#include <string.h>

#include "ir/axes.h"
#include "ir/slice.h"
#include "target/rules/checker.h"

#define SMALL_MATRIX 32
#define LEAST_SCALE_BLOCK 64
/* Joins wider than this are S9's business, and comparing all their pairs would take too long. */
#define MOST_SLICES_COMPARED 64

static bool lacks_resize(const ak_chip *chip) {
    return !chip->has_resize;
}

static bool lacks_sin_cos(const ak_chip *chip) {
    return !chip->has_sin_cos;
}

static void check_block_size(ak_check *check, const ak_node *node, const char *param) {
    ak_call call = {node};
    int64_t size = ak_call_int(&call, param);
    if (size > 4 && size != 8) {
        ak_report(check, AK_DOUBT, "only blocks of 2, 3, 4 and 8 are known to compile");
    }
}

AK_NODE_CHECK(missing_op) {
    switch (node->op->id) {
    case AK_OP_acos:
    case AK_OP_asin:
    case AK_OP_atanh:
    case AK_OP_band_part:
    case AK_OP_classify:
    case AK_OP_cosh:
    case AK_OP_gru:
    case AK_OP_logical_or:
    case AK_OP_logical_xor:
    case AK_OP_lstm:
    case AK_OP_mod:
    case AK_OP_non_zero:
    case AK_OP_one_hot:
    case AK_OP_reduce_prod:
    case AK_OP_reverse_sequence:
    case AK_OP_rnn:
    case AK_OP_scatter:
    case AK_OP_scatter_along_axis:
    case AK_OP_scatter_nd:
    case AK_OP_shape:
    case AK_OP_sinh:
    case AK_OP_sliding_windows:
    case AK_OP_tan:
        ak_report(check, AK_ERROR, "the Neural Engine has no %s", node->op->name);
        break;
    case AK_OP_logical_and:
        ak_report(check, AK_DOUBT, "one report says that the Neural Engine has no logical_and");
        break;
    case AK_OP_fill:
    case AK_OP_fill_like:
    case AK_OP_range_1d:
        ak_report(check, AK_DOUBT, "no report shows %s compiling; use a constant", node->op->name);
        break;
    case AK_OP_depth_to_space:
    case AK_OP_space_to_depth:
        check_block_size(check, node, "block_size");
        break;
    case AK_OP_pixel_shuffle:
        check_block_size(check, node, "upscale_factor");
        break;
    case AK_OP_pixel_unshuffle:
        check_block_size(check, node, "downscale_factor");
        break;
    default:
        if (node->op->category == AK_CATEGORY_RESIZE && node->op->id != AK_OP_crop) {
            ak_report_on(check, ak_chips_where(lacks_resize), AK_DOUBT,
                         "this chip has at best a slow, restricted substitute for %s",
                         node->op->name);
        }
    }
}

AK_NODE_CHECK(core_ml_only_op) {
    switch (node->op->id) {
    case AK_OP_cumsum:
    case AK_OP_gather:
    case AK_OP_gather_along_axis:
    case AK_OP_gather_nd:
    case AK_OP_reduce_argmax:
    case AK_OP_reduce_argmin:
    case AK_OP_topk:
        ak_report(check, AK_ERROR, "%s does not compile without Core ML", node->op->name);
        break;
    case AK_OP_argsort:
        ak_report(check, AK_DOUBT, "argsort has been seen to run only through Core ML");
        break;
    default:
        break;
    }
}

AK_NODE_CHECK(sin_cos) {
    if (node->op->id == AK_OP_sin || node->op->id == AK_OP_cos) {
        ak_chip_set lacking = ak_chips_where(lacks_sin_cos);
        ak_report_on(check, lacking, AK_ERROR, "this chip has no %s", node->op->name);
        ak_report_on(check, ~lacking, AK_NOTE, "it can be off by 0.1 near multiples of pi");
    }
}

AK_NODE_CHECK(attention_mask) {
    if (node->op->id != AK_OP_scaled_dot_product_attention) {
        return;
    }
    const ak_value *mask = ak_node_input(node, "attn_mask");
    if (mask != NULL && ak_value_is_fixed(mask)) {
        ak_report(check, AK_ERROR, "the mask is a constant, and will be ignored");
    }
}

AK_NODE_CHECK(dequantize_axis) {
    if (node->op->id != AK_OP_constexpr_affine_dequantize) {
        return;
    }
    ak_call call = {node};
    int axis = 0;
    /* One scale for the whole tensor has run on hardware, whatever the axis. */
    if (anekit_type_count(ak_input_type(node, "scale")) > 1 &&
        ak_axis_resolve(&call, "axis", node->results[0]->array.type.rank, &axis) == ANEKIT_OK &&
        axis != 0) {
        ak_report(check, AK_ERROR, "the scales run along axis %d", axis);
    }
}

AK_NODE_CHECK(block_scales) {
    if (node->op->id != AK_OP_constexpr_blockwise_shift_scale) {
        return;
    }
    const anekit_type *data = ak_input_type(node, "data");
    const anekit_type *scale = ak_input_type(node, "scale");
    for (int axis = 1; axis < data->rank && axis < scale->rank; axis++) {
        if (scale->dims[axis] <= 1) {
            continue;
        }
        int64_t block = data->dims[axis] / scale->dims[axis];
        if (block < LEAST_SCALE_BLOCK || anekit_dtype_bits(data->dtype) == 8) {
            ak_report(check, AK_WARNING, "%s weights have one scale for each %" PRId64 " inputs",
                      anekit_dtype_name(data->dtype), block);
            return;
        }
    }
}

AK_NODE_CHECK(cast_weights) {
    if (node->op->id != AK_OP_cast) {
        return;
    }
    const ak_value *x = ak_node_input(node, "x");
    anekit_dtype dtype = x->array.type.dtype;
    if (x->is_constant && (dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8) &&
        x->array.type.rank >= 2) {
        ak_report(check, AK_WARNING, "the %s constant is expanded on each run",
                  anekit_dtype_name(dtype));
    }
}

/* The tensor that `value` is a slice of, or null. */
static const ak_value *sliced_from(const ak_value *value, ak_slice *out_slice) {
    if (ak_made_by(value, AK_OP_slice_by_index) == NULL &&
        ak_made_by(value, AK_OP_slice_by_size) == NULL) {
        return NULL;
    }
    ak_call call = {value->producer};
    if (ak_slice_resolve(&call, out_slice) != ANEKIT_OK || !out_slice->is_resolved) {
        return NULL;
    }
    return ak_node_input(value->producer, "x");
}

AK_NODE_CHECK(twin_slices) {
    if (node->op->id != AK_OP_concat) {
        return;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *value = node->inputs[i].value;
        ak_slice slice;
        const ak_value *whole = sliced_from(value, &slice);
        for (size_t back = 1; whole != NULL && back <= i && back <= MOST_SLICES_COMPARED; back++) {
            const ak_value *other = node->inputs[i - back].value;
            ak_slice earlier;
            if (other != value && sliced_from(other, &earlier) == whole &&
                memcmp(slice.begin, earlier.begin, (size_t)slice.rank * sizeof(int64_t)) == 0) {
                ak_report(check, AK_WARNING, "two of its operands are slices that begin alike");
                return;
            }
        }
    }
}

AK_NODE_CHECK(same_operand) {
    if (node->op->id == AK_OP_matmul && ak_node_input(node, "x") == ak_node_input(node, "y")) {
        ak_report(check, AK_WARNING, "x and y are the same tensor");
    }
}

AK_NODE_CHECK(small_product) {
    ak_call call = {node};
    ak_product product;
    if (node->op->id != AK_OP_matmul || ak_matmul_resolve(&call, &product) != ANEKIT_OK ||
        ak_min(product.rows, ak_min(product.depth, product.columns)) < 1) {
        return;
    }
    if (product.depth == 1) {
        ak_report(check, AK_WARNING, "the contracted size is 1");
    } else if (ak_max(product.rows, ak_max(product.depth, product.columns)) < SMALL_MATRIX) {
        ak_report(check, AK_WARNING, "the product is only %" PRId64 "x%" PRId64 "x%" PRId64,
                  product.rows, product.depth, product.columns);
    }
}

AK_NODE_CHECK(pad) {
    ak_call call = {node};
    ak_padding padding;
    if (node->op->id != AK_OP_pad || ak_pad_resolve(&call, &padding) != ANEKIT_OK) {
        return;
    }
    const anekit_type *x = ak_input_type(node, "x");
    const char *mode = ak_call_string(&call, "mode");
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t most = ak_max(padding.before[axis], padding.after[axis]);
        if (most > 0 && axis < x->rank - 2) {
            ak_report(check, AK_DOUBT, "it pads axis %d, which is neither height nor width", axis);
            return;
        }
        if (most > 0 && x->dims[axis] > 0 && most >= x->dims[axis] &&
            strcmp(mode, "reflect") == 0) {
            ak_report(check, AK_DOUBT, "it reflects more elements than axis %d has", axis);
            return;
        }
    }
    if (strcmp(mode, "constant") == 0) {
        ak_report(check, AK_WARNING, "constant padding may round the data that passes through");
    } else {
        ak_report_on(check, ak_chips_where(lacks_resize), AK_DOUBT,
                     "this chip has at best a slow, restricted substitute for mode %s", mode);
    }
}

AK_NODE_CHECK(inexact_op) {
    if (node->op->id == AK_OP_floor_div) {
        ak_report(check, AK_WARNING, "a quotient that is nearly whole can be off by one");
    } else if (node->op->id == AK_OP_atan) {
        ak_report(check, AK_WARNING, "the result can be off by 2.5%%");
    }
}

AK_NODE_CHECK(divided_by_root) {
    for (size_t i = 0; node->op->category == AK_CATEGORY_BINARY && i < node->input_count; i++) {
        const ak_value *operand = node->inputs[i].value;
        bool is_broadcast = anekit_type_count(&operand->array.type) !=
                            anekit_type_count(&node->results[0]->array.type);
        if (ak_made_by(operand, AK_OP_sqrt) != NULL &&
            (is_broadcast || node->op->id == AK_OP_real_div)) {
            ak_report(check, AK_WARNING, "an operand comes straight from sqrt");
            return;
        }
    }
}
