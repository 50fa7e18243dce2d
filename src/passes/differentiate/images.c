/* Gradients of pooling and resizing. */
#include <math.h>

#include "base/memory.h"
#include "ir/dims.h"
#include "kernels/reference/resize.h"
#include "passes/differentiate/rule.h"
#include "passes/differentiate/taps.h"

#define WHOLE_NUMBERS 2048 /* fp16 holds them all up to here */

/* A zeroed constant that runs along one axis of `like`. */
static ak_value *blank_along(const ak_backward *self, const ak_value *like, int axis) {
    anekit_type type = *ak_type_of(like);
    for (int i = 0; i < type.rank; i++) {
        type.dims[i] = i == axis ? type.dims[i] : 1;
    }
    return ak_builder_blank(self->builder, &type);
}

/* For each window along one axis, 1 over the number of places that it averages. */
static ak_value *average_weights(const ak_backward *self, const ak_window *window, int index) {
    bool skips_padding = ak_call_bool(self->call, "exclude_padding_from_average");
    ak_value *weights = blank_along(self, self->y, index + 2);
    int64_t limit = window->in[index] + (skips_padding ? 0 : window->after[index]);
    for (int64_t i = 0; weights != NULL && i < window->out[index]; i++) {
        int64_t first = i * window->stride[index] - window->before[index];
        int64_t end = ak_min(first + window->kernel[index], limit);
        int64_t places = end - (skips_padding ? ak_max(first, 0) : first);
        anekit_array_set(&weights->array, i, 1 / (double)ak_max(places, 1));
    }
    return weights;
}

ak_value *ak_gradient_of_avg_pool(const ak_backward *self) {
    ak_window window;
    if (!ak_builder_note(self->builder, ak_window_resolve(self->call, &window))) {
        return NULL;
    }
    ak_value *gradient = self->dy;
    for (int index = 0; index < window.rank; index++) {
        gradient = ak_mul(self, gradient, average_weights(self, &window, index));
    }
    for (int index = 0; index < window.rank; index++) {
        ak_taps taps = ak_window_taps(&window, index);
        /* One window over the whole axis leaves the gradient constant along it. */
        if (window.out[index] > 1 || taps.first + taps.count < taps.size) {
            gradient = ak_emit_tap_sum(self->builder, gradient, &taps, true);
        }
    }
    return gradient;
}

/* `wins` is [taps, ...], of zeros and ones. Keeps the first one along axis 0. */
static ak_value *first_winner(const ak_backward *self, ak_value *wins) {
    int64_t taps = ak_type_of(wins)->dims[0];
    ak_value *ranks = blank_along(self, wins, 0);
    for (int64_t tap = 0; ranks != NULL && tap < taps; tap++) {
        anekit_array_set(&ranks->array, tap, (double)(taps - tap));
    }
    ak_value *ranked = ak_mul(self, wins, ranks);
    ak_value *best = ak_emit_reduce(self->builder, AK_OP_reduce_max, ranked, 1U);
    return ak_apply(self, AK_OP_relu, ak_sub(self, ranked, ak_shift(self, best, -1)));
}

/* As in PyTorch, the first of the largest elements of a window takes all of its gradient. */
ak_value *ak_gradient_of_max_pool(const ak_backward *self) {
    anekit_builder *builder = self->builder;
    ak_window window;
    if (!ak_builder_note(builder, ak_window_resolve(self->call, &window))) {
        return NULL;
    }
    ak_value *parts = ak_emit_unfold(builder, self->x, &window, -INFINITY);
    anekit_type unfolded = *ak_type_of(parts);
    int64_t taps = unfolded.dims[0] / ak_max(window.batch, 1);
    if (taps > WHOLE_NUMBERS && unfolded.dtype != ANEKIT_FP32) {
        return ak_refuse(self, "more than 2048 elements in a window; use reduce_max");
    }
    int64_t width = window.out[window.rank - 1];
    int64_t height = ak_dim_product(&unfolded, 2, unfolded.rank - 1);
    anekit_type shape = ak_tensor_type(
        unfolded.dtype, AK_DIMS(1, window.batch * window.in_channels, height, width));
    ak_value *largest = ak_emit_reshape_to(builder, self->y, &shape);
    ak_value *dy = ak_emit_reshape_to(builder, self->dy, &shape);
    shape.dims[0] = taps;
    ak_value *gaps = ak_sub(self, ak_emit_reshape_to(builder, parts, &shape), largest);
    ak_value *wins = ak_shift(self, ak_apply(self, AK_OP_sign, gaps), 1);
    parts = ak_mul(self, first_winner(self, wins), dy);
    return ak_emit_fold(builder, ak_emit_reshape_to(builder, parts, &unfolded), &window);
}

static bool only_repeats(const ak_pixel_pair *pairs, int64_t size, int64_t count) {
    bool repeats = count % size == 0;
    for (int64_t i = 0; repeats && i < count; i++) {
        repeats = pairs[i].fraction == 0 && pairs[i].low == i / (count / size);
    }
    return repeats;
}

/* [count, size]: what each input pixel adds to each output. */
static ak_value *sampling_matrix(const ak_backward *self, const ak_pixel_pair *pairs, int64_t size,
                                 int64_t count) {
    anekit_type type = ak_tensor_type(ak_type_of(self->dy)->dtype, AK_DIMS(count, size));
    ak_value *matrix = ak_builder_blank(self->builder, &type);
    for (int64_t i = 0; matrix != NULL && i < count; i++) {
        anekit_array_set(&matrix->array, i * size + pairs[i].low, 1 - pairs[i].fraction);
        if (pairs[i].fraction != 0) {
            anekit_array_set(&matrix->array, i * size + pairs[i].high, pairs[i].fraction);
        }
    }
    return matrix;
}

static ak_value *unresize_axis(const ak_backward *self, ak_value *gradient, int axis,
                               const ak_pixel_pair *pairs) {
    anekit_builder *builder = self->builder;
    anekit_type shape = *ak_type_of(gradient);
    int64_t size = ak_type_of(self->x)->dims[axis];
    int64_t count = shape.dims[axis];
    int64_t outer = ak_dim_product(&shape, 0, axis);
    int64_t inner = ak_dim_product(&shape, axis + 1, shape.rank);
    shape.dims[axis] = size;
    if (!only_repeats(pairs, size, count)) {
        ak_value *matrix = sampling_matrix(self, pairs, size, count);
        if (axis == shape.rank - 1) {
            return ak_emit_matmul(builder, gradient, false, matrix, false);
        }
        gradient = ak_emit_reshape(builder, gradient, AK_DIMS(outer, count, inner));
        gradient = ak_emit_matmul(builder, matrix, true, gradient, false);
    } else if (count > size) {
        gradient = ak_emit_reshape(builder, gradient, AK_DIMS(outer, size, count / size, inner));
        gradient = ak_emit_reduce(builder, AK_OP_reduce_sum, gradient, 1U << 2);
    }
    return ak_emit_reshape_to(builder, gradient, &shape);
}

ak_value *ak_gradient_of_resize(const ak_backward *self) {
    const anekit_type *type = ak_type_of(self->x);
    ak_value *gradient = self->dy;
    for (int axis = ak_first_resized_axis(self->call); gradient && axis < type->rank; axis++) {
        int64_t count = ak_type_of(self->y)->dims[axis];
        ak_pixel_pair *pairs = ak_alloc((size_t)count, sizeof *pairs);
        if (pairs == NULL) {
            ak_builder_note(self->builder, ANEKIT_OUT_OF_MEMORY);
            return NULL;
        }
        ak_resize_pairs(self->call, type->dims[axis], count, pairs);
        gradient = unresize_axis(self, gradient, axis, pairs);
        ak_free(pairs);
    }
    return gradient;
}
