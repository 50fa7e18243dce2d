/* Convolutions and pools, all worked as if they had three spatial axes. */
#include "ir/window.h"
#include "kernels/reference/kernel.h"

static anekit_status resolve(const ak_job *job, ak_window *out_window) {
    ak_window window;
    AK_TRY(ak_window_resolve(job->call, &window));
    *out_window = ak_window_expand(&window, AK_MAX_SPATIAL);
    return ANEKIT_OK;
}

static int64_t volume(const int64_t dims[AK_MAX_SPATIAL]) {
    return dims[0] * dims[1] * dims[2];
}

static int64_t row_start(const int64_t dims[AK_MAX_SPATIAL], int64_t z, int64_t y) {
    return (z * dims[1] + y) * dims[2];
}

/* One input channel on its way into one output channel. */
typedef struct channel_pair {
    const ak_window *window;
    bool is_transposed;
    const anekit_array *x;
    int64_t x_offset;
    double *sums;
} channel_pair;

/* A tap joins position p of the dense side to p * stride + shift of the strided side. The dense
 * side is the output of conv, and the input of conv_transpose. */
static void add_tap(const channel_pair *pair, const int64_t tap[AK_MAX_SPATIAL], double weight) {
    const ak_window *window = pair->window;
    const int64_t *dense_dims = pair->is_transposed ? window->in : window->out;
    const int64_t *strided_dims = pair->is_transposed ? window->out : window->in;
    const int64_t *stride = window->stride;
    int64_t shift[AK_MAX_SPATIAL];
    ak_range reach[AK_MAX_SPATIAL];
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        shift[axis] = tap[axis] * window->dilation[axis] - window->before[axis];
        reach[axis] = ak_reach(dense_dims[axis], stride[axis], shift[axis], strided_dims[axis]);
    }
    int64_t in_step = pair->is_transposed ? 1 : stride[2];
    int64_t out_step = pair->is_transposed ? stride[2] : 1;
    for (int64_t z = reach[0].first; z < reach[0].end; z++) {
        for (int64_t y = reach[1].first; y < reach[1].end; y++) {
            int64_t dense = row_start(dense_dims, z, y);
            int64_t strided = shift[2] + row_start(strided_dims, z * stride[0] + shift[0],
                                                   y * stride[1] + shift[1]);
            int64_t in = pair->x_offset + (pair->is_transposed ? dense : strided);
            int64_t out = pair->is_transposed ? strided : dense;
            for (int64_t x = reach[2].first; x < reach[2].end; x++) {
                pair->sums[out + x * out_step] += weight * ak_load(pair->x, in + x * in_step);
            }
        }
    }
}

static void add_filter(const channel_pair *pair, const anekit_array *weight, int64_t filter) {
    const int64_t *kernel = pair->window->kernel;
    int64_t next = filter * volume(kernel);
    int64_t tap[AK_MAX_SPATIAL];
    for (tap[0] = 0; tap[0] < kernel[0]; tap[0]++) {
        for (tap[1] = 0; tap[1] < kernel[1]; tap[1]++) {
            for (tap[2] = 0; tap[2] < kernel[2]; tap[2]++) {
                add_tap(pair, tap, ak_load(weight, next++));
            }
        }
    }
}

int64_t ak_conv_scratch(const ak_job *job) {
    return ak_span(job->results, 2, job->results->type.rank);
}

/* The weight is [out, in / groups, kernel...], or [in, out / groups, kernel...] when transposed. */
anekit_status ak_run_conv(const ak_job *job) {
    ak_window window;
    AK_TRY(resolve(job, &window));
    const anekit_array *weight = ak_operand(job, "weight");
    const anekit_array *bias = ak_operand(job, "bias");
    channel_pair pair = {&window, job->op == AK_OP_conv_transpose, ak_operand(job, "x"), 0,
                         job->scratch};
    int64_t group_inputs = window.in_channels / window.groups;
    int64_t group_outputs = window.out_channels / window.groups;
    int64_t out_volume = volume(window.out);
    for (int64_t plane = 0; plane < window.batch * window.out_channels; plane++) {
        int64_t image = plane / window.out_channels;
        int64_t out = plane % window.out_channels;
        double start = ak_load_or(bias, out, 0);
        for (int64_t i = 0; i < out_volume; i++) {
            pair.sums[i] = start;
        }
        for (int64_t i = 0; i < group_inputs; i++) {
            int64_t in = out / group_outputs * group_inputs + i;
            pair.x_offset = (image * window.in_channels + in) * volume(window.in);
            add_filter(&pair, weight,
                       pair.is_transposed ? in * group_outputs + out % group_outputs
                                          : out * group_inputs + i);
        }
        ak_store_run(job->results, plane * out_volume, pair.sums, out_volume);
    }
    return ANEKIT_OK;
}

/* The input elements under one window of a pool, and how many places count towards its average. */
typedef struct footprint {
    ak_range inside[AK_MAX_SPATIAL];
    double places;
} footprint;

/* What a window reaches beyond the padding, under `ceil_mode`, never counts. */
static footprint footprint_at(const ak_window *window, const int64_t *position,
                              bool counts_padding) {
    footprint under = {.places = 1};
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        int64_t first = position[axis] * window->stride[axis] - window->before[axis];
        int64_t end = ak_min(first + window->kernel[axis], window->in[axis] + window->after[axis]);
        ak_range inside = {ak_max(first, 0), ak_min(end, window->in[axis])};
        inside.end = ak_max(inside.end, inside.first);
        under.inside[axis] = inside;
        under.places *= (double)(counts_padding ? end - first : inside.end - inside.first);
    }
    return under;
}

static double pool_one(ak_op_id op, const anekit_array *x, int64_t offset, const int64_t *dims,
                       const footprint *under) {
    double total = op == AK_OP_max_pool ? -INFINITY : 0;
    for (int64_t z = under->inside[0].first; z < under->inside[0].end; z++) {
        for (int64_t y = under->inside[1].first; y < under->inside[1].end; y++) {
            int64_t row = offset + row_start(dims, z, y);
            for (int64_t i = under->inside[2].first; i < under->inside[2].end; i++) {
                double value = ak_load(x, row + i);
                if (op == AK_OP_max_pool) {
                    total = ak_greater_of(total, value);
                } else {
                    total += op == AK_OP_l2_pool ? value * value : value;
                }
            }
        }
    }
    if (op == AK_OP_avg_pool) {
        return under->places > 0 ? total / under->places : 0;
    }
    return op == AK_OP_l2_pool ? sqrt(total) : total;
}

anekit_status ak_run_pool(const ak_job *job) {
    ak_window window;
    AK_TRY(resolve(job, &window));
    const anekit_array *x = ak_operand(job, "x");
    bool counts_padding = !ak_call_bool(job->call, "exclude_padding_from_average");
    const int64_t dims[] = {window.batch * window.in_channels, window.out[0], window.out[1],
                            window.out[2]};
    anekit_type shape = ak_tensor_type(x->type.dtype, AK_COUNT_OF(dims), dims);
    ak_walk walk = ak_walk_over(&shape);
    AK_EACH_POSITION (i, &walk) {
        footprint under = footprint_at(&window, walk.index + 1, counts_padding);
        int64_t offset = walk.index[0] * volume(window.in);
        ak_store(job->results, i, pool_one(job->op, x, offset, window.in, &under));
    }
    return ANEKIT_OK;
}
