/* Runs a chain of convolutions with few channels on blocks of pixels.
 *
 * space_to_depth puts channel c of the pixel at (row, column) of its block into channel
 * (row * block + column) * channels + c. Each layer gets the weights that do the old work in that
 * order, so the chain has more channels and fewer pixels, and the same result. */
#include <string.h>

#include "base/checked.h"
#include "target/advice/edit.h"
#include "target/legalize/constants.h"

#define MOST_CHANNELS 64
#define MOST_FOLDED_WEIGHTS ((int64_t)1 << 20)

/* With a block of 2, Apple's compiler turns the move itself into a convolution. */
static const int64_t blocks[] = {4, 8};

typedef struct folding {
    int64_t block;
    ak_window old;
    ak_window folded;
    anekit_type weight;
} folding;

static bool keeps_size(const ak_window *window, int axis, int64_t block) {
    return window->stride[axis] == 1 && window->in[axis] == window->out[axis] &&
           window->in[axis] % block == 0 && window->before[axis] >= 0 && window->after[axis] >= 0;
}

static bool fold_layer(const ak_node *node, int variant, folding *out) {
    ak_window *old = &out->old;
    int64_t block = out->block = blocks[variant];
    if (node->op->id != AK_OP_conv || !ak_is_dense_layer(node) ||
        ak_window_resolve(&(ak_call){node}, old) != ANEKIT_OK || old->rank != 2 ||
        ak_max(old->in_channels, old->out_channels) > MOST_CHANNELS || !keeps_size(old, 0, block) ||
        !keeps_size(old, 1, block)) {
        return false;
    }
    ak_window *folded = &out->folded;
    *folded = *old;
    for (int axis = 0; axis < 2; axis++) {
        folded->before[axis] = ak_ceil_div(old->before[axis], block);
        folded->after[axis] = ak_ceil_div(old->after[axis], block);
        folded->kernel[axis] = folded->before[axis] + 1 + folded->after[axis];
        folded->dilation[axis] = 1;
    }
    /* A 1x1 layer has a group for each pixel; a larger kernel has zeros where no tap falls. */
    bool is_pointwise = folded->kernel[0] == 1 && folded->kernel[1] == 1;
    folded->groups = is_pointwise ? block * block : 1;
    out->weight = ak_tensor_type(ak_node_input(node, "weight")->array.type.dtype,
                                 AK_DIMS(old->out_channels * block * block,
                                         old->in_channels * block * block / folded->groups,
                                         folded->kernel[0], folded->kernel[1]));
    int64_t count = anekit_type_count(&out->weight);
    return count > 0 && count <= MOST_FOLDED_WEIGHTS;
}

static void visit(ak_sites *sites, const ak_node *node) {
    folding fold;
    bool is_layer = fold_layer(node, 0, &fold);
    if (!is_layer && !ak_is_pointwise(node)) {
        return;
    }
    size_t site = 0;
    for (size_t slot = 0; site == 0 && slot < node->input_count; slot++) {
        site = ak_facts_of(sites, node->inputs[slot].value->producer)->site;
    }
    ak_facts_of(sites, node)->site = site == 0 && is_layer ? ++sites->count : site;
}

/* Where the weight at `at` (filter, channel, row, column) goes for one pixel of the block. */
static int64_t folded_index(const folding *fold, int64_t pixel, const int64_t *at) {
    int64_t taps[2];
    int64_t read_pixel = 0;
    for (int axis = 0; axis < 2; axis++) {
        int64_t own = axis == 0 ? pixel / fold->block : pixel % fold->block;
        int64_t read = own + at[2 + axis] * fold->old.dilation[axis] - fold->old.before[axis] +
                       fold->folded.before[axis] * fold->block;
        taps[axis] = read / fold->block;
        read_pixel = read_pixel * fold->block + read % fold->block;
    }
    const int64_t *dims = fold->weight.dims;
    int64_t filter = pixel * fold->old.out_channels + at[0];
    int64_t channel = (fold->folded.groups > 1 ? 0 : read_pixel * fold->old.in_channels) + at[1];
    return ((filter * dims[1] + channel) * dims[2] + taps[0]) * dims[3] + taps[1];
}

static ak_value *fold_weight(anekit_builder *builder, const folding *fold, ak_value *weight) {
    const ak_value *dense = ak_constant_of(builder, weight);
    ak_value *folded = ak_constant_like(builder, dense, &fold->weight);
    if (folded == NULL || folded->array.data == NULL) {
        return folded;
    }
    size_t size = ak_dtype_size(fold->weight.dtype);
    const int64_t *dims = dense->array.type.dims;
    int64_t count = anekit_type_count(&dense->array.type);
    for (int64_t i = 0; i < count; i++) {
        int64_t at[4] = {i / (dims[1] * dims[2] * dims[3]), i / (dims[2] * dims[3]) % dims[1],
                         i / dims[3] % dims[2], i % dims[3]};
        for (int64_t pixel = 0; pixel < fold->block * fold->block; pixel++) {
            memcpy((char *)folded->array.data + (size_t)folded_index(fold, pixel, at) * size,
                   (const char *)dense->array.data + (size_t)i * size, size);
        }
    }
    return folded;
}

/* Layers that shared 1x1 weights still do. A larger kernel's also depend on its padding. */
static ak_value *weight_for(ak_editor *editor, const folding *fold, const ak_value *source) {
    ak_value **shared = &editor->shadows[source->id];
    bool is_pointwise = fold->folded.kernel[0] * fold->folded.kernel[1] == 1;
    if (*shared == NULL || !is_pointwise || !ak_type_equal(ak_type_of(*shared), &fold->weight)) {
        *shared = fold_weight(editor->builder, fold, ak_rewrite_value(editor->rewriter, source));
    }
    return *shared;
}

static ak_value *fold_bias(anekit_builder *builder, ak_value *bias, int64_t block) {
    if (bias == NULL) {
        return NULL;
    }
    ak_value *times = anekit_builder_ints(builder, (const int64_t[]){block * block}, 1);
    return ak_constant_of(builder,
                          ak_emit(builder, AK_OP_tile, ANEKIT_ARGS({"x", bias}, {"reps", times})));
}

static ak_value *emit_move(anekit_builder *builder, ak_op_id op, ak_value *x, int64_t block) {
    return ak_emit(builder, op,
                   ANEKIT_ARGS({"x", x}, {"block_size", anekit_builder_int(builder, block)}));
}

/* The operand in blocks, if an op of the same site has left it so. */
static ak_value *shadow_of(ak_editor *editor, const ak_node *node, const ak_value *operand) {
    bool is_own = ak_facts_of(editor->sites, operand->producer)->site ==
                  ak_facts_of(editor->sites, node)->site;
    return is_own ? editor->shadows[operand->id] : NULL;
}

static ak_value *in_blocks(ak_editor *editor, const ak_node *node, const ak_value *operand,
                           int64_t block) {
    ak_value *shadow = shadow_of(editor, node, operand);
    return shadow != NULL ? shadow
                          : emit_move(editor->builder, AK_OP_space_to_depth,
                                      ak_rewrite_value(editor->rewriter, operand), block);
}

static ak_value *rewrite_layer(ak_editor *editor, const ak_node *node, int variant) {
    folding fold;
    if (!fold_layer(node, variant, &fold)) {
        return NULL;
    }
    ak_value *x = in_blocks(editor, node, ak_node_input(node, "x"), fold.block);
    ak_value *weight = weight_for(editor, &fold, ak_node_input(node, "weight"));
    ak_value *bias = ak_rewrite_input(editor->rewriter, node, "bias");
    return ak_emit_conv(editor->builder, x, weight, fold_bias(editor->builder, bias, fold.block),
                        &fold.folded);
}

static ak_value *rewrite_pointwise(ak_editor *editor, const ak_node *node, int64_t block) {
    ak_args args = ak_args_of(node);
    bool follows_layer = false;
    for (size_t i = 0; i < args.count; i++) {
        follows_layer = follows_layer || shadow_of(editor, node, args.items[i].value) != NULL;
    }
    if (!follows_layer) {
        return NULL;
    }
    for (size_t i = 0; i < args.count; i++) {
        const ak_value *operand = args.items[i].value;
        args.items[i].value = operand->is_constant ? ak_rewrite_value(editor->rewriter, operand)
                                                   : in_blocks(editor, node, operand, block);
    }
    return ak_emit_args(editor->builder, node->op->id, &args);
}

static ak_value *rewrite(ak_editor *editor, const ak_node *node, int variant) {
    int64_t block = blocks[variant];
    ak_value *result = node->op->id == AK_OP_conv ? rewrite_layer(editor, node, variant)
                                                  : rewrite_pointwise(editor, node, block);
    editor->shadows[node->results[0]->id] = result;
    return result != NULL ? emit_move(editor->builder, AK_OP_depth_to_space, result, block) : NULL;
}

const ak_edit ak_space_to_depth_edit = {sizeof blocks / sizeof *blocks, visit, rewrite};
