/* Ops on axes that are too long for the chip, done a piece at a time (rules S2 to S4, and S10).
 *
 * The pieces are joined by a `concat` that may itself be too long. The next op takes its own pieces
 * from that op's operands, so the join is left, on the CPU, only where the whole is needed. */
#include <math.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/axes.h"
#include "ir/slice.h"
#include "target/legalize/layout.h"
#include "target/legalize/pass.h"
#include "target/rules.h"

#define PIECE_ALIGNMENT 32
#define MAX_PIECES 256 /* along one axis */
#define MAX_PIECES_OF_OP 1024
#define NO_AXIS (-1)

typedef struct splitter splitter;

/* Emits the op for `size` indices from `begin`. */
typedef ak_value *piece_emitter(splitter *self, int64_t begin, int64_t size);

struct splitter {
    ak_pass *pass;
    const ak_node *node;
    ak_args args;
    piece_emitter *emit;
    int axis;
    int64_t length;
    int64_t limit;
    ak_op_id join; /* `concat` along the axis, or a binary op */
    ak_window window;
    ak_product product;
};

/* The least of a chip's limits. It serves every axis, so that neighbouring ops' pieces line up. */
static int64_t piece_limit(const ak_pass *pass) {
    return pass->chip->max_contraction;
}

/* Looks through a `concat` along the same axis. */
static ak_value *piece_of(anekit_builder *builder, ak_value *value, int axis, int64_t begin,
                          int64_t size) {
    const ak_node *join = ak_made_by(value, AK_OP_concat);
    const ak_call call = {join};
    if (join == NULL || join->input_count > MAX_PIECES + 2 || ak_call_int(&call, "axis") != axis ||
        ak_call_bool(&call, "interleave")) {
        return ak_emit_slice(builder, value, axis, begin, size);
    }
    ak_value *parts[MAX_PIECES + 2];
    size_t count = 0;
    int64_t start = 0;
    for (size_t i = 0; i < ak_call_slots(&call, "values").count; i++) {
        ak_value *part = join->inputs[i].value;
        int64_t length = part->array.type.dims[axis];
        int64_t from = ak_max(begin, start);
        int64_t to = ak_min(begin + size, start + length);
        if (from < to) {
            parts[count++] = ak_emit_slice(builder, part, axis, from - start, to - from);
        }
        start += length;
    }
    return ak_emit_concat(builder, parts, count, axis);
}

/* Leaves an operand that is absent, or broadcast along the axis. */
static void cut(splitter *self, ak_args *args, const char *param, int axis, int64_t begin,
                int64_t size) {
    ak_value *operand = ak_args_get(args, param);
    if (operand != NULL && axis < operand->array.type.rank && operand->array.type.dims[axis] > 1) {
        ak_args_set(args, param, piece_of(self->pass->builder, operand, axis, begin, size));
    }
}

static ak_value *emit_with(splitter *self, const ak_args *args) {
    return ak_emit_args(self->pass->builder, self->node->op->id, args);
}

static ak_value *run(splitter *self) {
    anekit_builder *builder = self->pass->builder;
    int64_t count = self->limit > 0 ? ak_ceil_div(self->length, self->limit) : 0;
    if (count < 1 || count > MAX_PIECES) {
        return NULL;
    }
    int64_t size = ak_round_up(ak_ceil_div(self->length, count), PIECE_ALIGNMENT);
    size = ak_min(size, self->limit);
    ak_value *pieces[MAX_PIECES] = {0};
    size_t made = 0;
    for (int64_t begin = 0; begin < self->length; begin += size) {
        ak_value *piece = self->emit(self, begin, ak_min(size, self->length - begin));
        if (self->join == AK_OP_concat || made == 0) {
            pieces[made++] = piece;
        } else {
            pieces[0] = ak_emit_binary(builder, self->join, pieces[0], piece);
        }
    }
    return ak_emit_concat(builder, pieces, made, self->axis);
}

static ak_value *run_along(splitter *self, piece_emitter *emit, int axis) {
    self->emit = emit;
    self->axis = axis;
    self->length = self->node->results[0]->array.type.dims[axis];
    return run(self);
}

static ak_value *run_over(splitter *self, piece_emitter *emit, int64_t length, ak_op_id join) {
    self->emit = emit;
    self->length = length;
    self->join = join;
    return run(self);
}

static int long_axis(const ak_chip *chip, const ak_value *value) {
    for (int axis = 0; value->array.type.rank == 4 && axis < 4; axis++) {
        if (value->array.type.dims[axis] > ak_axis_limit(chip, axis)) {
            return axis;
        }
    }
    return NO_AXIS;
}

/* Every rank-4 operand is cut along the same axis as the result. */
static ak_value *parallel_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    for (size_t i = 0; i < args.count; i++) {
        if (args.items[i].value->array.type.rank == 4) {
            cut(self, &args, self->args.items[i].name, self->axis, begin, size);
        }
    }
    return emit_with(self, &args);
}

static ak_value *concat_piece(splitter *self, int64_t begin, int64_t size) {
    const ak_call call = {self->node};
    ak_value *parts[MAX_PIECES];
    size_t count = ak_call_slots(&call, "values").count;
    for (size_t i = 0; i < count; i++) {
        ak_value *part = ak_rewrite_value(self->pass->rewriter, self->node->inputs[i].value);
        parts[i] = piece_of(self->pass->builder, part, self->axis, begin, size);
    }
    return ak_emit_concat(self->pass->builder, parts, count, (int)ak_call_int(&call, "axis"));
}

static ak_value *split_concat(splitter *self) {
    const ak_call call = {self->node};
    anekit_type others = self->node->results[0]->array.type;
    int64_t joined = ak_call_int(&call, "axis");
    if (joined < 0 || self->node->input_count > MAX_PIECES || ak_call_bool(&call, "interleave")) {
        return NULL;
    }
    others.dims[joined] = 1;
    int axis = long_axis(self->pass->chip, &(ak_value){.array.type = others});
    return axis != NO_AXIS ? run_along(self, concat_piece, axis) : NULL;
}

static ak_value *slice_piece(splitter *self, int64_t begin, int64_t size) {
    ak_slice slice;
    if (!ak_builder_note(self->pass->builder, ak_slice_resolve(&(ak_call){self->node}, &slice))) {
        return NULL;
    }
    int axis = self->axis;
    int64_t step = slice.step[axis];
    ak_value *x = piece_of(self->pass->builder, ak_args_get(&self->args, "x"), axis,
                           slice.begin[axis] + begin * step, (size - 1) * step + 1);
    slice.begin[axis] = 0;
    slice.count[axis] = size;
    return ak_emit_strided(self->pass->builder, x, slice.begin, slice.step, slice.count);
}

static ak_value *split_slice(splitter *self) {
    const ak_value *x = self->node->inputs[0].value;
    int axis = long_axis(self->pass->chip, x);
    ak_slice slice;
    if (axis == NO_AXIS || ak_slice_resolve(&(ak_call){self->node}, &slice) != ANEKIT_OK ||
        !slice.is_resolved) {
        return NULL;
    }
    for (int i = 0; i < 4; i++) {
        if (slice.step[i] < 0) {
            return NULL;
        }
    }
    /* A tensor that exists only as a whole is on the CPU, which can slice it too. */
    const ak_node *join = ak_made_by(ak_args_get(&self->args, "x"), AK_OP_concat);
    if (join == NULL || ak_call_int(&(ak_call){join}, "axis") != axis) {
        return NULL;
    }
    self->limit = ak_max(piece_limit(self->pass) / slice.step[axis], 1);
    return run_along(self, slice_piece, axis);
}

/* The axis of the operand that becomes `axis`, in a transpose or a reshape that keeps it whole. */
static int source_axis(const ak_node *node, int axis) {
    int perm[ANEKIT_MAX_RANK];
    if (node->op->id == AK_OP_transpose) {
        return ak_perm_resolve(&(ak_call){node}, perm) == ANEKIT_OK ? perm[axis] : NO_AXIS;
    }
    int from = axis;
    bool is_whole = ak_axis_after_reshape(&node->results[0]->array.type,
                                          &node->inputs[0].value->array.type, &from);
    return is_whole ? from : NO_AXIS;
}

static ak_value *moved_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    cut(self, &args, "x", source_axis(self->node, self->axis), begin, size);
    if (self->node->op->id == AK_OP_transpose) {
        return emit_with(self, &args);
    }
    anekit_type shape = self->node->results[0]->array.type;
    shape.dims[self->axis] = size;
    return ak_emit_reshape_to(self->pass->builder, ak_args_get(&args, "x"), &shape);
}

static ak_value *split_move(splitter *self) {
    const ak_chip *chip = self->pass->chip;
    const anekit_type *type = &self->node->results[0]->array.type;
    for (int axis = 0; axis < 4; axis++) {
        int from =
            type->dims[axis] > piece_limit(self->pass) ? source_axis(self->node, axis) : NO_AXIS;
        if (from != NO_AXIS &&
            type->dims[axis] > ak_min(ak_axis_limit(chip, axis), ak_axis_limit(chip, from))) {
            return run_along(self, moved_piece, axis);
        }
    }
    return NULL;
}

static ak_value *mean_piece(splitter *self, int64_t begin, int64_t size) {
    return ak_emit_with_number(self->pass->builder, AK_OP_mul, parallel_piece(self, begin, size),
                               (double)size / (double)self->length);
}

static ak_value *split_reduction(splitter *self, int axis) {
    const ak_value *x = self->node->inputs[0].value;
    if (self->node->results[0]->array.type.dims[axis] > 1) {
        return run_along(self, parallel_piece, axis);
    }
    int64_t length = x->array.type.dims[axis];
    self->axis = axis;
    switch (self->node->op->id) {
    case AK_OP_reduce_l1_norm:
    case AK_OP_reduce_sum:
    case AK_OP_reduce_sum_square:
        return run_over(self, parallel_piece, length, AK_OP_add);
    case AK_OP_reduce_mean:
        return run_over(self, mean_piece, length, AK_OP_add);
    case AK_OP_reduce_max:
        return run_over(self, parallel_piece, length, AK_OP_maximum);
    case AK_OP_reduce_min:
        return run_over(self, parallel_piece, length, AK_OP_minimum);
    default:
        return NULL;
    }
}

/* Into ops that the next round can split. */
static ak_value *expand_softmax(splitter *self, int axis) {
    anekit_builder *builder = self->pass->builder;
    ak_value *x = ak_args_get(&self->args, "x");
    double length = (double)ak_type_of(x)->dims[axis];
    ak_value *largest = ak_emit_reduce(builder, AK_OP_reduce_max, x, 1U << axis);
    x = ak_emit_unary(builder, AK_OP_exp, ak_emit_binary(builder, AK_OP_sub, x, largest));
    if (length > AK_ANE_SUM_LIMIT) {
        x = ak_emit_with_number(builder, AK_OP_mul, x,
                                exp2(floor(log2(AK_ANE_SUM_LIMIT / length))));
    }
    ak_value *sum = ak_emit_reduce(builder, AK_OP_reduce_sum, x, 1U << axis);
    return ak_emit_binary(builder, AK_OP_real_div, x, sum);
}

static ak_value *contraction_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    cut(self, &args, "x", self->product.transpose_x ? 2 : 3, begin, size);
    cut(self, &args, "y", self->product.transpose_y ? 3 : 2, begin, size);
    return emit_with(self, &args);
}

static ak_value *matrix_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    bool is_transposed = self->axis == 2 ? self->product.transpose_x : self->product.transpose_y;
    cut(self, &args, self->axis == 2 ? "x" : "y", self->axis ^ is_transposed, begin, size);
    return emit_with(self, &args);
}

static ak_value *split_matmul(splitter *self, int axis) {
    if (ak_type_of(ak_args_get(&self->args, "x"))->rank != 4 ||
        ak_type_of(ak_args_get(&self->args, "y"))->rank != 4 ||
        ak_matmul_resolve(&(ak_call){self->node}, &self->product) != ANEKIT_OK) {
        return NULL;
    }
    if (self->product.depth > self->pass->chip->max_contraction) {
        return run_over(self, contraction_piece, self->product.depth, AK_OP_add);
    }
    return axis != NO_AXIS ? run_along(self, axis < 2 ? parallel_piece : matrix_piece, axis) : NULL;
}

static ak_value *input_channel_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    cut(self, &args, "x", 1, begin, size);
    cut(self, &args, "weight", 1, begin, size);
    ak_args_set(&args, "bias", begin == 0 ? ak_args_get(&args, "bias") : NULL);
    return emit_with(self, &args);
}

static ak_value *output_channel_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    cut(self, &args, "weight", 0, begin, size);
    cut(self, &args, "bias", 0, begin, size);
    return emit_with(self, &args);
}

static ak_value *group_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    int64_t inputs = self->window.in_channels / self->window.groups;
    int64_t outputs = self->window.out_channels / self->window.groups;
    cut(self, &args, "x", 1, begin * inputs, size * inputs);
    cut(self, &args, "weight", 0, begin * outputs, size * outputs);
    cut(self, &args, "bias", 0, begin * outputs, size * outputs);
    ak_args_set(&args, "groups", anekit_builder_int(self->pass->builder, size));
    return emit_with(self, &args);
}

static ak_value *input_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    cut(self, &args, "x", self->axis, begin, size);
    return emit_with(self, &args);
}

static int64_t window_span(const ak_window *window, int axis, int64_t outputs) {
    return (outputs - 1) * window->stride[axis] +
           (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

/* Neighbouring pieces of the input overlap, and only those at the ends are padded. */
static ak_value *strip_piece(splitter *self, int64_t begin, int64_t size) {
    ak_args args = self->args;
    ak_window window = self->window;
    int axis = self->axis - 2;
    int64_t first = begin * window.stride[axis] - window.before[axis];
    int64_t end = first + window_span(&window, axis, size);
    window.before[axis] = ak_max(-first, 0);
    window.after[axis] = ak_max(end - window.in[axis], 0);
    cut(self, &args, "x", self->axis, ak_max(first, 0),
        ak_min(end, window.in[axis]) - ak_max(first, 0));
    ak_args_set_padding(self->pass->builder, &args, &window);
    return emit_with(self, &args);
}

static ak_value *split_strips(splitter *self) {
    const ak_window *window = &self->window;
    for (int axis = 0; axis < 2; axis++) {
        int64_t span = window_span(window, axis, 1);
        /* Each piece must reach some of the input. */
        bool can_split = span <= piece_limit(self->pass) / 2 && window->before[axis] < span &&
                         window->after[axis] < span &&
                         !ak_call_bool(&(ak_call){self->node}, "ceil_mode");
        if (can_split &&
            ak_max(window->in[axis], window->out[axis]) > self->pass->chip->max_extent) {
            self->limit = (piece_limit(self->pass) - span) / window->stride[axis] + 1;
            return run_along(self, strip_piece, 2 + axis);
        }
    }
    return NULL;
}

static ak_value *split_channels(splitter *self) {
    const ak_chip *chip = self->pass->chip;
    const ak_window *window = &self->window;
    int64_t channels = ak_max(window->in_channels, window->out_channels);
    if (self->node->op->id != AK_OP_conv) {
        return channels > chip->max_channels ? run_along(self, input_piece, 1) : NULL;
    }
    if (window->groups == 1) {
        if (window->in_channels > chip->max_contraction) {
            return run_over(self, input_channel_piece, window->in_channels, AK_OP_add);
        }
        /* A segment must have room for each piece's weights (rule T12). */
        bool is_heavy = ak_type_bytes(ak_type_of(ak_args_get(&self->args, "weight"))) >
                        AK_ANE_SAFE_WEIGHT_BYTES / 2;
        bool must_split = channels > chip->max_channels || (is_heavy && channels > self->limit);
        return must_split ? run_along(self, output_channel_piece, 1) : NULL;
    }
    int64_t per_group = channels / window->groups;
    bool is_depthwise = window->groups == window->in_channels;
    if (channels <= chip->max_channels &&
        window->in_channels / window->groups <= chip->max_contraction &&
        !(is_depthwise && window->groups > chip->max_depthwise_channels)) {
        return NULL;
    }
    self->axis = 1;
    self->limit = ak_clamp(piece_limit(self->pass) / per_group, 1, chip->max_depthwise_channels);
    return run_over(self, group_piece, window->groups, AK_OP_concat);
}

static ak_value *split_window(splitter *self) {
    if (self->node->op->id == AK_OP_conv_transpose ||
        ak_window_resolve(&(ak_call){self->node}, &self->window) != ANEKIT_OK) {
        return NULL;
    }
    if (self->window.batch > self->pass->chip->max_channels) {
        return run_along(self, input_piece, 0);
    }
    ak_value *result = split_channels(self);
    return result != NULL ? result : split_strips(self);
}

static ak_value *split_by_category(splitter *self, int axis) {
    const ak_node *node = self->node;
    switch (node->op->category) {
    case AK_CATEGORY_CONVOLUTION:
    case AK_CATEGORY_POOLING:
        return split_window(self);
    case AK_CATEGORY_REDUCTION:
        axis = long_axis(self->pass->chip, node->inputs[0].value);
        return axis != NO_AXIS ? split_reduction(self, axis) : NULL;
    case AK_CATEGORY_UNARY:
    case AK_CATEGORY_BINARY:
    case AK_CATEGORY_ACTIVATION:
    case AK_CATEGORY_QUANTIZATION:
        break;
    default:
        if (node->op->id != AK_OP_select) {
            return NULL;
        }
    }
    if (axis == NO_AXIS) {
        return NULL;
    }
    if (ak_node_input(node, "axis") != NULL && ak_call_int(&(ak_call){node}, "axis") == axis) {
        return node->op->id == AK_OP_softmax ? expand_softmax(self, axis) : NULL;
    }
    return run_along(self, parallel_piece, axis);
}

static double pieces_along(const ak_pass *pass, int64_t length, int64_t limit) {
    return length > limit ? (double)ak_ceil_div(length, piece_limit(pass)) : 1;
}

static double pieces_of_value(const ak_pass *pass, const ak_value *value) {
    const anekit_type *type = &value->array.type;
    double pieces = 1;
    for (int axis = 0; type->rank == 4 && axis < 4; axis++) {
        pieces *= pieces_along(pass, type->dims[axis], ak_axis_limit(pass->chip, axis));
    }
    return pieces;
}

static int64_t contracted_length(const ak_node *node) {
    ak_product product;
    if (node->op->id == AK_OP_matmul &&
        ak_matmul_resolve(&(ak_call){node}, &product) == ANEKIT_OK) {
        return product.depth;
    }
    return node->op->id == AK_OP_conv ? ak_node_input(node, "weight")->array.type.dims[1] : 1;
}

/* About how many ops it would be after every round, since the cuts of its axes multiply. */
static double pieces_of_op(const ak_pass *pass, const ak_node *node) {
    double pieces = pieces_of_value(pass, node->results[0]) *
                    pieces_along(pass, contracted_length(node), pass->chip->max_contraction);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        pieces = fmax(pieces, pieces_of_value(pass, node->inputs[slot].value));
    }
    return pieces;
}

ak_value *ak_split_long_axis(ak_pass *pass, const ak_node *node) {
    if (!ak_node_is_lowered(node) || !ak_op_is_wanted(node, pass->chip) ||
        pieces_of_op(pass, node) > MAX_PIECES_OF_OP) {
        return NULL;
    }
    splitter self = {.pass = pass, .node = node, .limit = piece_limit(pass), .join = AK_OP_concat};
    if (node->op->id == AK_OP_concat) {
        return split_concat(&self);
    }
    self.args = ak_rewrite_args(pass->rewriter, node);
    if (anekit_builder_status(pass->builder) != ANEKIT_OK) {
        return NULL;
    }
    int axis = long_axis(pass->chip, node->results[0]);
    switch (node->op->id) {
    case AK_OP_matmul:
        return split_matmul(&self, axis);
    case AK_OP_reshape:
    case AK_OP_transpose:
        return split_move(&self);
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        return split_slice(&self);
    default:
        return split_by_category(&self, axis);
    }
}
