#include "engines/cpu/patches.h"

#include <string.h>

#include "engines/cpu/arrange.h"

enum {
    WIDTH = AK_MAX_SPATIAL - 1,
    PIXEL_AXIS = AK_MAX_SPATIAL
};

ak_order ak_channels_last(int rank) {
    ak_order natural = ak_natural_order();
    return ak_order_with_inner(&natural, rank, 1U << 1);
}

ak_view ak_arrange_pixels(ak_plan *plan, const ak_view *x) {
    int rank = x->type.rank;
    ak_order order = ak_channels_last(rank);
    ak_view view = ak_arrange_along(plan, x, 1);
    view = ak_view_permute(&view, &order);
    int64_t dims[AK_MAX_SPATIAL + 2] = {view.type.dims[0], 1, 1, 1, 1};
    for (int axis = 1; axis < rank; axis++) {
        dims[AK_MAX_SPATIAL + 2 - rank + axis] = view.type.dims[axis];
    }
    return ak_arrange_reshaped(plan, &view, AK_COUNT_OF(dims), dims);
}

/* The input that a tap reads for an output, or -1 if there is none. */
static int64_t input_at(const ak_patches *patches, int axis, int64_t out, int64_t tap) {
    const ak_window *window = &patches->window;
    int64_t shift = tap * window->dilation[axis] - window->before[axis];
    int64_t in = out * window->stride[axis] + shift;
    if (patches->is_transposed) {
        in = (out - shift) % window->stride[axis] == 0 ? (out - shift) / window->stride[axis] : -1;
    }
    return in >= 0 && in < window->in[axis] ? in : -1;
}

/* Some pixels of one output line, and one row of the kernel. */
typedef struct strip {
    const ak_patches *patches;
    const ak_kernels *kernels;
    const float *line; /* the input line, or null if it lies in the padding */
    ak_range depth;    /* within the kernel row */
    float *out;        /* for pixel `first` and the start of `depth` */
    int64_t first;
    int64_t out_stride;
} strip;

static void gather_tap(const strip *work, ak_range pixels, int64_t tap, ak_range channels,
                       int64_t column) {
    const ak_patches *patches = work->patches;
    int64_t stride = patches->window.stride[WIDTH];
    while (pixels.begin < pixels.end && input_at(patches, WIDTH, pixels.begin, tap) < 0) {
        pixels.begin++;
    }
    if (pixels.begin == pixels.end) {
        return;
    }
    int64_t in = input_at(patches, WIDTH, pixels.begin, tap);
    int64_t out_step = patches->is_transposed ? stride : 1;
    int64_t in_step = patches->is_transposed ? 1 : stride;
    int64_t pixel_stride = patches->x.strides[PIXEL_AXIS];
    ak_plane_move plane = {
        .to = work->out + (pixels.begin - work->first) * work->out_stride + column,
        .to_stride = out_step * work->out_stride,
        .from = work->line + in * pixel_stride + channels.begin,
        .from_stride = in_step * pixel_stride,
        .rows = ak_min(ak_ceil_div(pixels.end - pixels.begin, out_step),
                       ak_ceil_div(patches->window.in[WIDTH] - in, in_step)),
        .columns = channels.end - channels.begin,
    };
    work->kernels->copy_rows(AK_MOVE_32, &plane);
}

static void gather_taps(const strip *work, ak_range pixels) {
    const ak_window *window = &work->patches->window;
    int64_t channels = window->in_channels / window->groups;
    for (int64_t k = work->depth.begin; k < work->depth.end && pixels.begin < pixels.end;) {
        ak_range part = {k % channels, ak_min(channels, k % channels + work->depth.end - k)};
        gather_tap(work, pixels, k / channels, part, k - work->depth.begin);
        k += part.end - part.begin;
    }
}

static void gather_edge(const strip *work, ak_range pixels) {
    size_t size = (size_t)(work->depth.end - work->depth.begin) * sizeof(float);
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        memset(work->out + (pixel - work->first) * work->out_stride, 0, size);
    }
    if (work->line != NULL) {
        gather_taps(work, pixels);
    }
}

/* The pixels for which every tap of the kernel row reads an input. */
static ak_range interior_of(const ak_patches *patches, ak_range pixels) {
    const ak_window *window = &patches->window;
    int64_t reach = (window->kernel[WIDTH] - 1) * window->dilation[WIDTH];
    int64_t room = window->in[WIDTH] + window->before[WIDTH] - reach;
    if (patches->is_transposed || room <= 0) {
        return (ak_range){pixels.end, pixels.end};
    }
    int64_t begin = ak_ceil_div(window->before[WIDTH], window->stride[WIDTH]);
    begin = ak_clamp(begin, pixels.begin, pixels.end);
    return (ak_range){begin, ak_clamp(ak_ceil_div(room, window->stride[WIDTH]), begin, pixels.end)};
}

static void gather_strip(const strip *work, ak_range pixels, ak_range interior) {
    const ak_window *window = &work->patches->window;
    if (work->line == NULL) {
        gather_edge(work, pixels);
        return;
    }
    gather_edge(work, (ak_range){pixels.begin, interior.begin});
    int64_t tap_stride = window->dilation[WIDTH] * work->patches->x.strides[PIXEL_AXIS];
    if (tap_stride * window->groups == window->in_channels) {
        /* The taps are neighbours in memory, and go as one long tap. */
        gather_tap(work, interior, 0, work->depth, 0);
    } else {
        gather_taps(work, interior);
    }
    gather_edge(work, (ak_range){interior.end, pixels.end});
}

static void gather_line(strip work, int64_t line, int64_t group, ak_range pixels, ak_range depth) {
    const ak_patches *patches = work.patches;
    const ak_window *window = &patches->window;
    const int64_t *strides = patches->x.strides;
    int64_t channels = window->in_channels / window->groups;
    int64_t row_size = window->kernel[WIDTH] * channels;
    int64_t out_y = line % window->out[1];
    int64_t out_z = line / window->out[1] % window->out[0];
    int64_t start = line / window->out[1] / window->out[0] * strides[0] + group * channels;
    ak_range interior = interior_of(patches, pixels);
    for (int64_t k = depth.begin; k < depth.end;) {
        int64_t kernel_row = k / row_size;
        int64_t z = input_at(patches, 0, out_z, kernel_row / window->kernel[1]);
        int64_t y = input_at(patches, 1, out_y, kernel_row % window->kernel[1]);
        work.line = z < 0 || y < 0
                        ? NULL
                        : ak_view_floats(&patches->x, start + z * strides[1] + y * strides[2]);
        work.depth = (ak_range){k % row_size, ak_min(row_size, k % row_size + depth.end - k)};
        gather_strip(&work, pixels, interior);
        work.out += work.depth.end - work.depth.begin;
        k += work.depth.end - work.depth.begin;
    }
}

void ak_gather_patches(const ak_patches *patches, const ak_kernels *kernels, int64_t group,
                       ak_range rows, ak_range depth, float *out, int64_t out_stride) {
    int64_t width = patches->window.out[WIDTH];
    for (int64_t row = rows.begin; row < rows.end;) {
        ak_range pixels = {row % width, ak_min(width, row % width + rows.end - row)};
        strip work = {patches, kernels, .first = pixels.begin, .out_stride = out_stride};
        work.out = out + (row - rows.begin) * out_stride;
        gather_line(work, row / width, group, pixels, depth);
        row += pixels.end - pixels.begin;
    }
}
