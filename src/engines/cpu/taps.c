/* Pools and depthwise convolutions: windows that treat each channel alone. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/conv.h"
#include "engines/cpu/lower.h"
#include "ir/emit.h"

enum {
    WIDTH = AK_MAX_SPATIAL - 1
};

typedef struct taps_job {
    ak_tap_op op;
    bool counts_padding;
    ak_patches input;
    ak_view weights; /* [taps, channels] */
    ak_view scales;
    ak_view bias;
    ak_epilogue epilogue;
} taps_job;

/* The taps of one output whose inputs lie in [low, high). */
static ak_range taps_within(const ak_window *window, int axis, int64_t out, int64_t low,
                            int64_t high) {
    int64_t start = out * window->stride[axis] - window->before[axis];
    int64_t dilation = window->dilation[axis];
    int64_t end = ak_min(ak_ceil_div(ak_max(high - start, 0), dilation), window->kernel[axis]);
    return (ak_range){ak_min(ak_ceil_div(ak_max(low - start, 0), dilation), end), end};
}

/* Lists the taps of the output at `out` that read inputs, and gives the factor of a mean. */
static void list_taps(const taps_job *job, const int64_t out[AK_MAX_SPATIAL], ak_tap *taps,
                      ak_tap_run *run) {
    const ak_window *window = &job->input.window;
    ak_range ranges[AK_MAX_SPATIAL];
    int64_t steps[AK_MAX_SPATIAL];
    int64_t start = 0;
    int64_t counted = 1;
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        int64_t stride = job->input.x.strides[1 + axis];
        ranges[axis] = taps_within(window, axis, out[axis], 0, window->in[axis]);
        steps[axis] = window->dilation[axis] * stride;
        start += (out[axis] * window->stride[axis] - window->before[axis]) * stride;
        ak_range counts = job->counts_padding
                              ? taps_within(window, axis, out[axis], -window->before[axis],
                                            window->in[axis] + window->after[axis])
                              : ranges[axis];
        counted *= counts.end - counts.begin;
    }
    run->scale = 1 / (float)ak_max(counted, 1);
    run->tap_count = 0;
    for (int64_t z = ranges[0].begin; z < ranges[0].end; z++) {
        for (int64_t y = ranges[1].begin; y < ranges[1].end; y++) {
            for (int64_t x = ranges[2].begin; x < ranges[2].end; x++) {
                int64_t tap = (z * window->kernel[1] + y) * window->kernel[2] + x;
                taps[run->tap_count++] = (ak_tap){
                    start + z * steps[0] + y * steps[1] + x * steps[2], tap * run->channels};
            }
        }
    }
}

/* How many pixels from `x` on share its taps: all of the interior, or else just the one. */
static int64_t run_length(const ak_window *window, int64_t x) {
    int64_t start = x * window->stride[WIDTH] - window->before[WIDTH];
    int64_t room =
        window->in[WIDTH] - (window->kernel[WIDTH] - 1) * window->dilation[WIDTH] - start;
    return start >= 0 && room > 0 ? ak_ceil_div(room, window->stride[WIDTH]) : 1;
}

static void run_taps(const void *context, const ak_task_context *task) {
    const taps_job *job = context;
    const ak_window *window = &job->input.window;
    ak_range pixels = ak_share(job->epilogue.out.type.dims[AK_ROW], 1, task->index, task->count);
    ak_tap_run run = {.op = job->op,
                      .channels = window->in_channels,
                      .x_step = window->stride[WIDTH] * job->input.x.strides[1 + WIDTH],
                      .taps = task->scratch,
                      .weights = ak_view_floats(&job->weights, 0),
                      .scales = ak_view_floats(&job->scales, 0),
                      .bias = ak_view_floats(&job->bias, 0),
                      .low = job->epilogue.low,
                      .high = job->epilogue.high};
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += run.pixels) {
        int64_t line = pixel / window->out[WIDTH];
        int64_t plane = line / window->out[1];
        int64_t out[] = {plane % window->out[0], line % window->out[1], pixel % window->out[WIDTH]};
        list_taps(job, out, task->scratch, &run);
        run.pixels = ak_min(run_length(window, out[WIDTH]),
                            ak_min(window->out[WIDTH] - out[WIDTH], pixels.end - pixel));
        run.x = ak_view_floats(&job->input.x, plane / window->out[0] * job->input.x.strides[0]);
        run.out = ak_view_floats(&job->epilogue.out, pixel * run.channels);
        task->kernels->taps(&run);
    }
}

static void plan_taps(ak_plan *plan, const ak_node *node, taps_job *job) {
    const ak_window *window = &job->input.window;
    ak_grid grid = ak_pixel_grid(node->results[0], 1);
    job->epilogue = ak_plan_epilogue(plan, node->results[0], &grid, AK_FUSE_CLAMP);
    int64_t taps = 1;
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        taps *= ak_min(window->kernel[axis], window->in[axis]);
    }
    int64_t work = anekit_type_count(&job->epilogue.out.type) * ak_min(taps, 64);
    ak_plan_use(plan, &job->input.x);
    ak_plan_use(plan, &job->weights);
    ak_plan_use(plan, &job->bias);
    ak_plan_add(plan, &job->epilogue.out,
                &(ak_step){run_taps, ak_plan_task_count(plan, work, grid.dims[AK_ROW]), .job = job,
                           .job_size = sizeof *job, .scratch_size = (size_t)taps * sizeof(ak_tap)});
}

bool ak_plan_depthwise(ak_plan *plan, const ak_node *node, const ak_patches *input,
                       const ak_layer *layer) {
    const ak_window *window = &input->window;
    if (window->groups != window->in_channels || window->groups != window->out_channels) {
        return false;
    }
    int64_t taps = window->kernel[0] * window->kernel[1] * window->kernel[2];
    ak_view weights = layer->weight;
    ak_view bias = ak_plan_input(plan, node, "bias");
    weights = ak_arrange_reshaped(plan, &weights, AK_DIMS(window->groups, taps));
    weights = ak_view_swap(&weights, 0, 1);
    taps_job job = {AK_TAP_WEIGHTED, .input = *input, .scales = layer->scales};
    job.weights = ak_arrange_dense(plan, &weights, ANEKIT_FP32);
    job.bias = ak_arrange_dense(plan, &bias, ANEKIT_FP32);
    plan_taps(plan, node, &job);
    return true;
}

bool ak_lower_pool(ak_plan *plan, const ak_node *node) {
    ak_call call = {node};
    ak_window window;
    if (ak_window_resolve(&call, &window) != ANEKIT_OK) {
        return false;
    }
    ak_view x = ak_plan_input(plan, node, "x");
    taps_job job = {
        .op = node->op->id == AK_OP_max_pool ? AK_TAP_MAX : AK_TAP_MEAN,
        .counts_padding = !ak_call_bool(&call, "exclude_padding_from_average"),
        .input = {ak_window_expand(&window, AK_MAX_SPATIAL), false, ak_arrange_pixels(plan, &x)},
    };
    plan_taps(plan, node, &job);
    return true;
}
