/* Gradients of conv and conv_transpose.
 *
 * Both ops join a strided side (the input of conv) to a dense side (its output), so each is the
 * other's gradient. The ANE convolves well only with constant weights, so where the weight is
 * computed, and for its own gradient, the taps are unfolded and multiplied as matrices. */
#include "base/checked.h"
#include "passes/differentiate/rule.h"
#include "passes/differentiate/taps.h"

static const int channels_first[ANEKIT_MAX_RANK] = {1, 0, 2, 3, 4};

static int64_t volume(const int64_t *dims, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= dims[axis];
    }
    return count;
}

/* [N, O, out...] as [1, groups, O / groups, N * out...] */
static ak_value *dense_rows(anekit_builder *builder, ak_value *dense, const ak_window *window) {
    return ak_emit_reshape(builder, ak_emit_permuted(builder, dense, channels_first),
                           AK_DIMS(1, window->groups, window->out_channels / window->groups,
                                   window->batch * volume(window->out, window->rank)));
}

static ak_value *weight_gradient(const ak_backward *self, ak_value *strided, ak_value *dense,
                                 const ak_window *window) {
    anekit_builder *builder = self->builder;
    int64_t taps = volume(window->kernel, window->rank);
    const anekit_type *type = ak_type_of(ak_operand_of(self, "weight"));
    ak_value *columns = ak_emit_permuted(builder, strided, channels_first);
    columns = ak_emit_reshape(builder, ak_emit_unfold(builder, columns, window, 0),
                              AK_DIMS(taps, window->groups, type->dims[1],
                                      window->batch * volume(window->out, window->rank)));
    ak_value *gradient =
        ak_emit_matmul(builder, dense_rows(builder, dense, window), false, columns, true);
    /* [taps, groups, O / groups, C / groups] */
    return ak_emit_reshape_to(builder, ak_emit_permuted(builder, gradient, (int[]){1, 2, 3, 0}),
                              type);
}

static ak_value *weight_like(const ak_backward *self, const ak_value *other) {
    return ak_emit_cast(self->builder, ak_operand_of(self, "weight"), ak_type_of(other)->dtype);
}

static ak_value *fold_product(const ak_backward *self, const ak_window *window) {
    anekit_builder *builder = self->builder;
    int64_t taps = volume(window->kernel, window->rank);
    ak_value *weight =
        ak_emit_reshape(builder, weight_like(self, self->dy),
                        AK_DIMS(window->groups, window->out_channels / window->groups,
                                window->in_channels / window->groups, taps));
    weight = ak_emit_permuted(builder, weight, (int[]){3, 0, 1, 2});
    ak_value *parts =
        ak_emit_matmul(builder, weight, true, dense_rows(builder, self->dy, window), false);
    anekit_type shape = *ak_type_of(self->dy);
    shape.dims[0] = taps * window->in_channels;
    shape.dims[1] = window->batch;
    parts = ak_emit_fold(builder, ak_emit_reshape_to(builder, parts, &shape), window);
    return ak_emit_permuted(builder, parts, channels_first);
}

/* Without padding, the result reaches as far as the taps do. It is then cut or filled to size. */
static ak_value *transposed_conv(const ak_backward *self, const ak_window *window) {
    anekit_builder *builder = self->builder;
    ak_args args = ak_args_of(self->node);
    ak_window unpadded = {.rank = window->rank};
    ak_args_set(&args, "x", self->dy);
    ak_args_set(&args, "bias", NULL);
    ak_args_set_padding(builder, &args, &unpadded);
    ak_value *gradient = ak_emit_args(builder, AK_OP_conv_transpose, &args);
    for (int index = 0; index < window->rank; index++) {
        ak_taps whole = {index + 2, window->in[index], -window->before[index], .step = 1,
                         .count = 1};
        gradient = ak_emit_tap_sum(builder, gradient, &whole, true);
    }
    return gradient;
}

static void give_to_weights(const ak_backward *self, ak_value *strided, ak_value *dense,
                            const ak_window *window) {
    ak_value *weight = ak_operand_of(self, "weight");
    ak_value *bias = ak_operand_of(self, "bias");
    if (ak_wants_gradient(self, weight)) {
        ak_give(self, weight, weight_gradient(self, strided, dense, window));
    }
    if (ak_wants_gradient(self, bias)) {
        unsigned others = ((1U << ak_type_of(self->dy)->rank) - 1) & ~(1U << 1);
        ak_value *sums = ak_emit_reduce(self->builder, AK_OP_reduce_sum, self->dy, others);
        ak_give(self, bias, ak_emit_reshape_to(self->builder, sums, ak_type_of(bias)));
    }
}

ak_value *ak_gradient_of_conv(const ak_backward *self) {
    ak_window window;
    if (!ak_builder_note(self->builder, ak_window_resolve(self->call, &window))) {
        return NULL;
    }
    give_to_weights(self, self->x, self->dy, &window);
    if (!ak_wants_gradient(self, self->x)) {
        return NULL;
    }
    return ak_value_is_fixed(ak_operand_of(self, "weight")) ? transposed_conv(self, &window)
                                                            : fold_product(self, &window);
}

ak_value *ak_gradient_of_conv_transpose(const ak_backward *self) {
    ak_window own;
    if (!ak_builder_note(self->builder, ak_window_resolve(self->call, &own))) {
        return NULL;
    }
    ak_window window = own;
    window.in_channels = own.out_channels;
    window.out_channels = own.in_channels;
    ak_value *reached = self->dy;
    for (int index = 0; index < own.rank; index++) {
        /* Outputs beyond the last tap depend on nothing. */
        window.in[index] = own.out[index] + ak_min(own.after[index], 0);
        window.out[index] = own.in[index];
        window.after[index] = ak_max(own.after[index], 0);
        reached = ak_emit_slice(self->builder, reached, index + 2, 0, window.in[index]);
    }
    give_to_weights(self, reached, self->x, &window);
    return ak_emit_conv(self->builder, reached, ak_operand_of(self, "weight"), NULL, &window);
}
