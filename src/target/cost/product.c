/* Convolutions and matrix products, which all run as convolutions on the one multiply array. */
#include <math.h>

#include "base/checked.h"
#include "ir/axes.h"
#include "ir/emit.h"
#include "target/cost/survey.h"

/* The array takes rows in words of 8 pixels, and an image in steps of 32. From this width of
 * kernel, each row is a step of its own. */
#define WORD_PIXELS 8
#define STEP_PIXELS 32
#define WIDE_KERNEL 9

/* A core's share of the weights streams slowly when it is this near to a multiple of the period. */
#define NOTCH_PERIOD (1 << 20)
#define NOTCH_HALF_WIDTH (16 << 10)

#define WINOGRAD_LANES 2
#define ZERO_SAMPLES 1021

typedef struct geometry {
    const ak_value *image;
    const ak_value *kernel;
    const ak_value *transposed[2]; /* the operands that do not lie as the array reads them */
    int64_t in_channels;
    int64_t out_channels;
    int64_t groups;
    int64_t batch;
    int64_t kernels;
    int64_t height; /* of what the kernel is slid over */
    int64_t width;
    int64_t taps;
    double spread_taps; /* the hardware dilates a kernel with taps of zero */
    bool is_wide;
    bool suits_winograd;
    ak_extents span;
} geometry;

static bool read_conv(const ak_node *node, geometry *shape) {
    ak_window window;
    if (ak_window_resolve(&(ak_call){node}, &window) != ANEKIT_OK) {
        return false;
    }
    window = ak_window_expand(&window, AK_MAX_SPATIAL);
    bool is_forward = node->op->id == AK_OP_conv;
    const int64_t *extents = is_forward ? window.out : window.in;
    shape->image = ak_node_input(node, "x");
    shape->kernel = ak_node_input(node, "weight");
    shape->in_channels = window.in_channels;
    shape->out_channels = window.out_channels;
    shape->groups = window.groups;
    shape->batch = window.batch;
    shape->height = extents[0] * extents[1];
    shape->width = extents[2];
    bool is_dense = true;
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        shape->taps *= window.kernel[axis];
        shape->spread_taps *= (double)(window.kernel[axis] - 1) * (double)window.dilation[axis] + 1;
        is_dense = is_dense && window.stride[axis] == 1;
    }
    shape->is_wide = window.kernel[2] >= WIDE_KERNEL;
    shape->suits_winograd = is_forward && is_dense && window.kernel[1] == 3 &&
                            window.kernel[2] == 3 && shape->spread_taps == 9 &&
                            window.in_channels > window.groups;
    if (is_dense && shape->taps == 1) {
        shape->span = (ak_extents){shape->height, shape->width, shape->batch};
    }
    return true;
}

/* Rows of the image times a matrix: each row is a position. */
static void read_rows(geometry *shape, const anekit_type *result, int64_t depth, int64_t columns) {
    shape->in_channels = depth;
    shape->out_channels = columns;
    shape->width = anekit_type_count(result) / columns;
    shape->span.rows = result->rank > 1 ? result->dims[result->rank - 2] : 1;
}

/* As in the HWX compiler, the kernel is the constant operand, or else the left one; and
 * a product of two tensors is not cut into tiles. */
static bool read_matmul(const ak_node *node, geometry *shape) {
    ak_product product;
    if (ak_matmul_resolve(&(ak_call){node}, &product) != ANEKIT_OK) {
        return false;
    }
    shape->kernel = ak_node_input(node, "x");
    shape->image = ak_node_input(node, "y");
    if (ak_value_is_fixed(shape->image)) {
        shape->image = shape->kernel;
        shape->kernel = ak_node_input(node, "y");
        read_rows(shape, &node->results[0]->array.type, product.depth, product.columns);
        return true;
    }
    shape->transposed[0] = product.transpose_x ? shape->kernel : NULL;
    shape->transposed[1] = product.transpose_y ? shape->image : NULL;
    shape->in_channels = product.depth;
    shape->out_channels = product.rows;
    shape->batch = anekit_type_count(&product.batch);
    shape->kernels = anekit_type_count(&product.x_batch);
    shape->width = product.columns;
    if (ak_value_is_fixed(shape->kernel)) {
        shape->span = (ak_extents){0, product.columns, 1};
    }
    return true;
}

/* einsum and attention, which legalization takes apart, as one product of as many operations. */
static void read_compound(const ak_fused_layer *layer, geometry *shape) {
    const anekit_type *result = &layer->result->array.type;
    shape->image = layer->node->inputs[0].value;
    shape->kernel = layer->node->inputs[1].value;
    double depth = layer->load.product_flops / 2 / (double)anekit_type_count(result);
    read_rows(shape, result, (int64_t)depth, result->dims[result->rank - 1]);
}

static bool has_elements(const ak_node *node) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        if (anekit_type_count(&node->inputs[slot].value->array.type) <= 0) {
            return false;
        }
    }
    return node->result_count == 1 && anekit_type_count(&node->results[0]->array.type) > 0;
}

static bool read_geometry(const ak_fused_layer *layer, geometry *shape) {
    const ak_node *node = layer->node;
    switch (has_elements(node) ? node->op->id : AK_OP_COUNT) {
    case AK_OP_conv:
    case AK_OP_conv_transpose:
        return read_conv(node, shape);
    case AK_OP_matmul:
        return read_matmul(node, shape);
    case AK_OP_linear:
        shape->image = ak_node_input(node, "x");
        shape->kernel = ak_node_input(node, "weight");
        read_rows(shape, &layer->result->array.type, shape->kernel->array.type.dims[1],
                  shape->kernel->array.type.dims[0]);
        return true;
    case AK_OP_einsum:
    case AK_OP_scaled_dot_product_attention:
        read_compound(layer, shape);
        return true;
    default:
        return false;
    }
}

static bool is_byte(const ak_value *value) {
    return value->array.type.dtype == ANEKIT_INT8 || value->array.type.dtype == ANEKIT_UINT8;
}

/* The integers of a weight that is stored as those times a scale; otherwise null. */
static const ak_value *codes_of(const ak_value *weight) {
    bool is_scaled = ak_made_by(weight, AK_OP_constexpr_affine_dequantize) != NULL ||
                     ak_made_by(weight, AK_OP_constexpr_blockwise_shift_scale) != NULL;
    return is_scaled ? weight->producer->inputs[0].value : NULL;
}

static bool stays_compressed(const ak_chip *chip, const ak_value *weight) {
    const ak_value *codes = codes_of(weight);
    if (codes != NULL) {
        return is_byte(codes) ? chip->streams_int8_weights : chip->streams_block_weights;
    }
    return ak_value_is_fixed(weight) && !weight->is_constant &&
           ak_made_by(weight, AK_OP_constexpr_cast) == NULL;
}

static double stored_bytes(const ak_chip *chip, const ak_value *weight) {
    if (!stays_compressed(chip, weight)) {
        return 2 * (double)anekit_type_count(&weight->array.type);
    }
    if (codes_of(weight) != NULL && is_byte(codes_of(weight))) {
        return (double)anekit_type_count(&weight->array.type);
    }
    double bytes = 0;
    for (size_t slot = 0; slot < weight->producer->input_count; slot++) {
        bytes += (double)ak_type_bytes(&weight->producer->inputs[slot].value->array.type);
    }
    return bytes;
}

/* From a sample, so that planning does not read all the weights. */
static double zero_share_of(const ak_surveyor *surveyor, const ak_value *weight) {
    int64_t count = anekit_type_count(&weight->array.type);
    const ak_node *sparse = ak_made_by(weight, AK_OP_constexpr_sparse_to_dense);
    if (sparse != NULL) {
        const anekit_type *kept = &ak_node_input(sparse, "nonzero_data")->array.type;
        return 1 - fmin((double)anekit_type_count(kept) / (double)count, 1);
    }
    const ak_value *stored = codes_of(weight) != NULL ? codes_of(weight) : weight;
    if (!stored->is_constant) {
        return 0;
    }
    if (stored->array.data == NULL) {
        return surveyor->zero_share;
    }
    /* Runs of neighbours, which touch few pages and see a pattern such as two zeros in four. */
    enum {
        RUNS = 8
    };
    int64_t run = ak_min(ak_ceil_div(count, RUNS), ZERO_SAMPLES);
    int64_t zeros = 0;
    for (int64_t part = 0; part < RUNS; part++) {
        int64_t first = (count - run) * part / (RUNS - 1);
        for (int64_t i = first; i < first + run; i++) {
            zeros += anekit_array_get(&stored->array, i) == 0;
        }
    }
    return (double)zeros / (double)(run * RUNS);
}

static bool is_in_notch(const ak_chip *chip, double bytes_a_core) {
    double periods = round(bytes_a_core / NOTCH_PERIOD);
    return chip->has_dma_notch && periods >= 1 &&
           fabs(bytes_a_core - periods * NOTCH_PERIOD) <= NOTCH_HALF_WIDTH;
}

/* A pass of its own. Its result waits in DRAM unless it is small enough to stage. */
static void add_transposition(const ak_value *operand, ak_array_load *array) {
    if (operand != NULL && !ak_value_is_fixed(operand)) {
        double bytes = ak_padded_bytes(&operand->array.type, AK_INNER_ROW_BYTES);
        array->moved_elements += (double)anekit_type_count(&operand->array.type);
        array->moved_traffic += bytes > AK_WHOLE_SOURCE_BYTES ? 2 * bytes : 0;
    }
}

static void describe_weights(const ak_surveyor *surveyor, const geometry *shape,
                             ak_fused_layer *layer) {
    const ak_chip *chip = surveyor->chip;
    ak_array_load *array = &layer->load.array;
    const ak_value *codes = codes_of(shape->kernel);
    layer->has_int8_weights = codes != NULL && is_byte(codes) && chip->streams_int8_weights;
    array->is_w8a8 = layer->has_int8_weights && chip->packs_int8 &&
                     ak_made_by(shape->image, AK_OP_dequantize) != NULL;
    array->weight_bytes = stored_bytes(chip, shape->kernel);
    array->kernels = (double)shape->kernels;
    array->zero_share =
        1 - (1 - zero_share_of(surveyor, shape->kernel)) * (double)shape->taps / shape->spread_taps;
    if (!ak_value_is_fixed(shape->kernel)) {

        array->moved_elements = array->weight_bytes / 2;
    }
    for (int side = 0; side < 2; side++) {
        add_transposition(shape->transposed[side], array);
    }
}

static void describe_passes(const ak_chip *chip, const geometry *shape, ak_array_load *array) {
    int64_t filters = shape->out_channels;
    double filter_bytes = array->weight_bytes / array->kernels / (double)filters;
    ak_channel_groups groups = shape->groups > 1 && shape->groups == shape->in_channels
                                   ? ak_spread_channels(chip, filters)
                                   : ak_group_channels(chip, filters, shape->width, shape->height);
    groups = ak_fit_channels(chip, groups, filters, (int64_t)filter_bytes);
    int64_t width = ak_round_up(shape->width, shape->is_wide ? STEP_PIXELS : WORD_PIXELS);
    double positions =
        (double)ak_round_up(width * shape->height, STEP_PIXELS) * (double)shape->batch;
    int64_t depth = shape->in_channels / shape->groups;
    array->inputs = positions * (double)depth;
    array->taps = shape->spread_taps;
    array->lanes = (double)ak_ceil_div(filters, chip->cores);
    array->outputs = positions * array->lanes;
    array->staged_bytes = ak_padded_bytes(&shape->image->array.type, AK_INNER_ROW_BYTES) /
                          (double)shape->batch / (array->is_w8a8 ? 2 : 1);
    array->group = groups.lanes;
    array->passes = groups.passes;
    array->uses_winograd = chip->uses_winograd && shape->suits_winograd;
    array->rereads = ak_ceil_div(groups.passes, shape->groups);
    if (array->uses_winograd) {
        /* Its passes are narrow, and share one reading of the image while their weights fit. */
        double lanes =
            WINOGRAD_LANES *
            fmax(floor((double)chip->weight_bytes_a_core / filter_bytes / WINOGRAD_LANES), 1);
        array->rereads = (int64_t)ceil(array->lanes / lanes / (double)shape->groups);
    }
    array->is_in_notch = is_in_notch(chip, filter_bytes * array->lanes);
}

bool ak_describe_product(const ak_surveyor *surveyor, ak_fused_layer *layer) {
    geometry shape = {
        .groups = 1, .batch = 1, .kernels = 1, .height = 1, .taps = 1, .spread_taps = 1};
    if (!read_geometry(layer, &shape)) {
        return false;
    }
    layer->kernel = shape.kernel;
    layer->in_channels = shape.in_channels;
    layer->out_channels = shape.out_channels;
    layer->groups = shape.groups;
    layer->taps = shape.taps;
    layer->positions = shape.batch * shape.height * shape.width;
    layer->span = shape.span;
    describe_weights(surveyor, &shape, layer);
    describe_passes(surveyor->chip, &shape, &layer->load.array);
    layer->patches =
        (double)layer->positions / AK_PATCH_PIXELS / (layer->load.array.is_w8a8 ? 2 : 1);
    if (layer->node->op->id == AK_OP_scaled_dot_product_attention) {
        const anekit_type *keys = &shape.kernel->array.type;
        layer->load.planar_elements = (double)layer->positions * (double)keys->dims[keys->rank - 2];
        layer->load.planar_rate = AK_COST_softmax_rate;
    }
    return true;
}
