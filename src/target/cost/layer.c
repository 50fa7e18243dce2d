/* The arithmetic of layers that run on the elementwise unit, and how each can be cut into tiles. */
#include <math.h>

#include "base/checked.h"
#include "ir/axes.h"
#include "target/cost/survey.h"
#include "target/flops.h"

static double elements_of(const anekit_type *type) {
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        count *= (double)ak_max(type->dims[axis], 1);
    }
    return count;
}

static int64_t size_from_end(const anekit_type *type, int distance) {
    return type->rank >= distance ? ak_max(type->dims[type->rank - distance], 1) : 1;
}

double ak_padded_bytes(const anekit_type *type, int row_bytes) {
    double width = (double)size_from_end(type, 1);
    double element_bytes = anekit_dtype_bits(type->dtype) <= 8 ? 1 : 2;
    return elements_of(type) / width * ceil(width * element_bytes / row_bytes) * row_bytes;
}

/* For work over a tensor of this type that needs the whole of each axis in `whole_axes`. */
static ak_extents span_of(const anekit_type *type, unsigned whole_axes) {
    unsigned from_end = (whole_axes << 2) >> type->rank;
    return (ak_extents){.rows = (from_end & 1U) != 0 ? 0 : size_from_end(type, 2),
                        .columns = (from_end & 2U) != 0 ? 0 : size_from_end(type, 1),
                        .batch = (whole_axes & 1U) != 0 ? 1 : size_from_end(type, 4)};
}

/* The axes that an op mixes or joins along. All of them, where that is not known. */
static unsigned mixed_axes(const ak_node *node, int rank) {
    const ak_call call = {node};
    unsigned axes = 0;
    int axis = 0;
    if (node->op->category == AK_CATEGORY_REDUCTION || node->op->id == AK_OP_layer_norm) {
        return ak_reduce_axes(&call, &axes) == ANEKIT_OK ? axes : ~0U;
    }
    if (node->op->id == AK_OP_softmax || node->op->id == AK_OP_concat) {
        return ak_axis_resolve(&call, "axis", rank, &axis) == ANEKIT_OK ? 1U << axis : ~0U;
    }
    switch (node->op->category) {
    case AK_CATEGORY_UNARY:
    case AK_CATEGORY_BINARY:
    case AK_CATEGORY_ACTIVATION:
    case AK_CATEGORY_QUANTIZATION:
        return 0;
    default:
        return node->op->id == AK_OP_select || node->op->id == AK_OP_batch_norm ? 0 : ~0U;
    }
}

static size_t count_full_operands(const ak_node *node, double elements) {
    size_t count = 0;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        count += elements_of(&node->inputs[slot].value->array.type) == elements;
    }
    return count;
}

static ak_cost_id rate_of(const ak_node *node, const anekit_type *domain, unsigned axes) {
    if (axes == 0) {
        bool has_two = count_full_operands(node, elements_of(domain)) > 1;
        return has_two ? AK_COST_binary_rate : AK_COST_unary_rate;
    }
    switch (node->op->category) {
    case AK_CATEGORY_NORMALIZATION:
        return axes << 1 == 1U << domain->rank ? AK_COST_row_norm_rate : AK_COST_softmax_rate;
    case AK_CATEGORY_ACTIVATION:
        return AK_COST_softmax_rate;
    case AK_CATEGORY_REDUCTION:
    case AK_CATEGORY_POOLING:
        return AK_COST_reduce_rate;
    default:
        return AK_COST_move_rate;
    }
}

/* The tensor whose elements the op visits. */
static const anekit_type *domain_of(const ak_fused_layer *layer) {
    const ak_node *node = layer->node;
    if (layer->result == NULL) {
        return &node->inputs[node->input_count - 1].value->array.type;
    }
    bool shrinks =
        node->op->category == AK_CATEGORY_REDUCTION || node->op->category == AK_CATEGORY_POOLING;
    return shrinks ? &node->inputs[0].value->array.type : &layer->result->array.type;
}

void ak_describe_layer(const ak_surveyor *surveyor, ak_fused_layer *layer) {
    const ak_node *node = layer->node;
    ak_op_category category = node->op->category;
    bool multiplies = category == AK_CATEGORY_CONVOLUTION || category == AK_CATEGORY_LINEAR ||
                      category == AK_CATEGORY_RECURRENT;
    *(multiplies ? &layer->load.product_flops : &layer->load.other_flops) = ak_node_flops(node);
    layer->load.planar_rate = AK_COST_move_rate;
    if (node->input_count == 0 || ak_describe_product(surveyor, layer)) {
        return;
    }
    const anekit_type *domain = domain_of(layer);
    unsigned axes = mixed_axes(node, domain->rank);
    layer->span = span_of(domain, axes);
    layer->patches = (double)size_from_end(domain, 1) * (double)size_from_end(domain, 2) *
                     (double)size_from_end(domain, 4) / AK_PATCH_PIXELS;
    layer->load.planar_elements = elements_of(domain);
    layer->load.planar_rate = rate_of(node, domain, axes);
}
