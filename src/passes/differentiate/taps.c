#include "passes/differentiate/taps.h"

#include "base/memory.h"
#include "ir/dims.h"

ak_taps ak_window_taps(const ak_window *window, int index) {
    return (ak_taps){.axis = index + 2,
                     .size = window->in[index],
                     .first = -window->before[index],
                     .step = window->stride[index],
                     .count = window->kernel[index],
                     .spacing = window->dilation[index]};
}

/* Moves `x` by `offset` within zeros of that `size`. Null if none of it stays inside. */
static ak_value *place(anekit_builder *builder, ak_value *x, int axis, int64_t offset,
                       int64_t size) {
    int64_t begin = ak_max(offset, 0);
    int64_t end = ak_min(offset + ak_type_of(x)->dims[axis], size);
    if (end <= begin) {
        return NULL;
    }
    x = ak_emit_slice(builder, x, axis, begin - offset, end - begin);
    return ak_emit_pad(builder, x, axis, begin, size - end, 0);
}

/* The places that leave the same remainder by the step form a phase, and each tap falls in one. */
static void sum_phases(anekit_builder *builder, ak_value *parts, const ak_taps *taps,
                       bool are_equal, ak_value **out_phases) {
    int64_t length = ak_ceil_div(taps->size, taps->step);
    int64_t rows = ak_type_of(parts)->dims[0] / taps->count;
    for (int64_t tap = 0; tap < taps->count; tap++) {
        int64_t offset = taps->first + tap * taps->spacing;
        int64_t phase = (offset % taps->step + taps->step) % taps->step;
        ak_value *part = are_equal ? parts : ak_emit_slice(builder, parts, 0, tap * rows, rows);
        part = place(builder, part, taps->axis, (offset - phase) / taps->step, length);
        ak_value **sum = &out_phases[phase];
        if (part != NULL) {
            *sum = *sum != NULL ? ak_emit_binary(builder, AK_OP_add, *sum, part) : part;
        }
    }
}

/* `shape` is that of a phase. A null phase is zeros. */
static ak_value *interleave(anekit_builder *builder, ak_value **phases, const ak_taps *taps,
                            anekit_type shape) {
    int64_t outer = ak_dim_product(&shape, 0, taps->axis);
    int64_t inner = ak_dim_product(&shape, taps->axis + 1, shape.rank);
    int64_t length = shape.dims[taps->axis];
    size_t count = 0;
    int64_t filled = 0;
    for (int64_t phase = 0; phase < taps->step; phase++) {
        if (phases[phase] != NULL) {
            ak_value *column =
                ak_emit_reshape(builder, phases[phase], AK_DIMS(outer, length, 1, inner));
            phases[count++] = ak_emit_pad(builder, column, 2, phase - filled, 0, 0);
            filled = phase + 1;
        }
    }
    if (count == 0) {
        return NULL;
    }
    ak_value *joined = ak_emit_concat(builder, phases, count, 2);
    joined = ak_emit_pad(builder, joined, 2, 0, taps->step - filled, 0);
    shape.dims[taps->axis] *= taps->step;
    joined = ak_emit_reshape_to(builder, joined, &shape);
    return ak_emit_slice(builder, joined, taps->axis, 0, taps->size);
}

ak_value *ak_emit_tap_sum(anekit_builder *builder, ak_value *parts, const ak_taps *taps,
                          bool are_equal) {
    ak_taps tight = *taps;
    anekit_type shape = *ak_type_of(parts);
    tight.step = shape.dims[taps->axis] == 1 ? 1 : taps->step;
    ak_value **phases = ak_alloc((size_t)tight.step, sizeof(ak_value *));
    if (phases == NULL) {
        ak_builder_note(builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    sum_phases(builder, parts, &tight, are_equal, phases);
    shape.dims[0] /= are_equal ? 1 : taps->count;
    shape.dims[taps->axis] = ak_ceil_div(taps->size, tight.step);
    ak_value *sum = tight.step == 1 ? phases[0] : interleave(builder, phases, &tight, shape);
    ak_free((void *)phases);
    shape.dims[taps->axis] = taps->size;
    return sum != NULL ? sum : ak_builder_blank(builder, &shape);
}

static ak_value *read_taps(anekit_builder *builder, ak_value *x, const ak_taps *taps,
                           int64_t length, double padding) {
    ak_value **parts = ak_alloc((size_t)taps->count, sizeof(ak_value *));
    if (parts == NULL) {
        ak_builder_note(builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    int64_t end = taps->first + (taps->count - 1) * taps->spacing + (length - 1) * taps->step + 1;
    x = ak_emit_pad(builder, x, taps->axis, -taps->first, ak_max(end - taps->size, 0), padding);
    anekit_type shape = *ak_type_of(x);
    shape.dims[taps->axis] = length;
    int64_t begin[ANEKIT_MAX_RANK] = {0};
    int64_t step[ANEKIT_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        step[axis] = axis == taps->axis ? taps->step : 1;
    }
    for (int64_t tap = 0; tap < taps->count; tap++) {
        begin[taps->axis] = tap * taps->spacing;
        parts[tap] = ak_emit_strided(builder, x, begin, step, shape.dims);
    }
    ak_value *joined = ak_emit_concat(builder, parts, (size_t)taps->count, 0);
    ak_free((void *)parts);
    return joined;
}

ak_value *ak_emit_unfold(anekit_builder *builder, ak_value *x, const ak_window *window,
                         double padding) {
    for (int index = window->rank; index-- > 0;) {
        ak_taps taps = ak_window_taps(window, index);
        x = read_taps(builder, x, &taps, window->out[index], padding);
    }
    return x;
}

ak_value *ak_emit_fold(anekit_builder *builder, ak_value *parts, const ak_window *window) {
    for (int index = 0; index < window->rank; index++) {
        ak_taps taps = ak_window_taps(window, index);
        parts = ak_emit_tap_sum(builder, parts, &taps, false);
    }
    return parts;
}
