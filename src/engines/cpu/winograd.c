/* 3x3 convolution by Winograd's F(4x4, 3x3). A task transforms a block of tiles, multiplies them at
 * each of the 36 points and transforms them back, all within the cache. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/conv.h"
#include "engines/cpu/pack.h"
#include "ir/emit.h"

enum {
    HEIGHT = 1,
    WIDTH,
    TAPS = 9
};

/* With fewer channels the transforms cost more than the products that they save. */
#define LEAST_CHANNELS 16
/* The transformed weights are eight times the size of fp16 ones. Enough tiles must share them. */
#define LEAST_TILES 12
#define MOST_WEIGHT_BYTES_PER_TILE (192 << 10)
#define BLOCK_TILES 24
#define WEIGHT_BLOCK 16

typedef struct weights_job {
    ak_view taps;   /* [9, inputs, outputs] */
    ak_view points; /* [panels, 36, inputs, panel_width] */
} weights_job;

static void run_weights(const void *context, const ak_task_context *task) {
    const weights_job *job = context;
    int64_t width = task->kernels->panel_width;
    int64_t inputs = job->taps.type.dims[1];
    int64_t blocks = ak_ceil_div(inputs, WEIGHT_BLOCK);
    ak_range part = ak_share(job->points.type.dims[0] * blocks, 1, task->index, task->count);
    for (int64_t index = part.begin; index < part.end; index++) {
        int64_t panel = index / blocks;
        int64_t first = index % blocks * WEIGHT_BLOCK;
        ak_view taps = ak_view_slice(&job->taps, 1, first, ak_min(WEIGHT_BLOCK, inputs - first));
        ak_pack_panel(&taps, panel * width * taps.strides[2],
                      ak_min(width, taps.type.dims[2] - panel * width), task->scratch, ANEKIT_FP32,
                      width);
        float *points =
            ak_view_floats(&job->points, panel * job->points.strides[0] + first * width);
        task->kernels->winograd_weights(task->scratch, taps.type.dims[1] * width, points,
                                        job->points.strides[1]);
    }
}

static ak_view transform_weights(ak_plan *plan, const ak_node *node, const ak_window *window) {
    static const char tag = 0;
    int64_t width = plan->machine.kernels->panel_width;
    int64_t inputs = window->in_channels;
    ak_view weights = ak_plan_input(plan, node, "weight");
    const ak_view *found = ak_find_derived(&weights, &tag);
    if (found != NULL) {
        return *found;
    }
    ak_view taps = ak_arrange_reshaped(plan, &weights, AK_DIMS(window->out_channels, inputs, TAPS));
    int64_t panels = ak_ceil_div(window->out_channels, width);
    anekit_type type =
        ak_tensor_type(ANEKIT_FP32, AK_DIMS(panels, AK_WINOGRAD_POINTS, inputs, width));
    weights_job job = {ak_view_swap(&taps, 0, 2), ak_plan_derived_storage(plan, &taps, &type)};
    int64_t tasks = ak_plan_task_count(plan, anekit_type_count(&type),
                                       panels * ak_ceil_div(inputs, WEIGHT_BLOCK));
    ak_plan_use(plan, &taps);
    ak_plan_add(plan, &job.points,
                &(ak_step){run_weights, tasks, .job = &job, .job_size = sizeof job,
                           .scratch_size = (size_t)width * TAPS * WEIGHT_BLOCK * sizeof(float)});
    ak_plan_evict(plan, &weights, &job.points);
    ak_note_derived(plan, &weights, &tag, &job.points);
    return job.points;
}

typedef struct winograd_job {
    ak_patches input;
    ak_view weights;
    ak_view bias;
    ak_epilogue epilogue;
    int64_t tiles_across;
    int64_t tiles_down;
    int64_t tile_count;
    int64_t tile_blocks;
    int64_t panel_blocks;
    /* The scratch holds [36, tiles, inputs] and then [36, tiles, panel_width]. */
    int64_t input_stride;
    int64_t input_point_stride;
    int64_t sum_point_stride;
} winograd_job;

typedef struct tile_place {
    int64_t image;
    int64_t y; /* of its first output */
    int64_t x;
} tile_place;

static tile_place place_of(const winograd_job *job, int64_t tile) {
    int64_t line = tile / job->tiles_across;
    return (tile_place){line / job->tiles_down, line % job->tiles_down * AK_WINOGRAD_OUT,
                        tile % job->tiles_across * AK_WINOGRAD_OUT};
}

static void transform_input(const winograd_job *job, const ak_kernels *kernels, tile_place place,
                            float *points) {
    const ak_window *window = &job->input.window;
    const int64_t *strides = job->input.x.strides;
    int64_t y = place.y - window->before[HEIGHT];
    int64_t x = place.x - window->before[WIDTH];
    int64_t first = place.image * strides[0] +
                    ak_clamp(y, 0, window->in[HEIGHT] - 1) * strides[1 + HEIGHT] +
                    ak_clamp(x, 0, window->in[WIDTH] - 1) * strides[1 + WIDTH];
    ak_winograd_tile tile = {
        .pixels = ak_view_floats(&job->input.x, first),
        .row_stride = strides[1 + HEIGHT],
        .column_stride = strides[1 + WIDTH],
        .top = (int)ak_clamp(-y, 0, AK_WINOGRAD_IN),
        .bottom = (int)ak_clamp(window->in[HEIGHT] - y, 0, AK_WINOGRAD_IN),
        .left = (int)ak_clamp(-x, 0, AK_WINOGRAD_IN),
        .right = (int)ak_clamp(window->in[WIDTH] - x, 0, AK_WINOGRAD_IN),
        .channels = window->in_channels,
        .points = points,
        .point_stride = job->input_point_stride,
    };
    kernels->winograd_input(&tile);
}

static void transform_output(const winograd_job *job, const ak_kernels *kernels, tile_place place,
                             ak_range channels, float *points) {
    const ak_window *window = &job->input.window;
    const ak_epilogue *epilogue = &job->epilogue;
    int64_t pixel = (place.image * window->out[HEIGHT] + place.y) * window->out[WIDTH] + place.x;
    int64_t first = pixel * window->out_channels + channels.begin;
    ak_winograd_tile tile = {
        .pixels = ak_view_floats(&epilogue->out, first),
        .row_stride = window->out[WIDTH] * window->out_channels,
        .column_stride = window->out_channels,
        .bottom = (int)ak_min(window->out[HEIGHT] - place.y, AK_WINOGRAD_OUT),
        .right = (int)ak_min(window->out[WIDTH] - place.x, AK_WINOGRAD_OUT),
        .channels = channels.end - channels.begin,
        .points = points,
        .point_stride = job->sum_point_stride,
        .bias = ak_view_floats(&job->bias, channels.begin),
        .addend = ak_view_floats(&epilogue->addend, first),
        .low = epilogue->low,
        .high = epilogue->high,
    };
    kernels->winograd_output(&tile);
}

static void multiply_points(const winograd_job *job, const ak_kernels *kernels, int64_t tiles,
                            ak_range channels, const float *inputs, float *sums) {
    int64_t width = kernels->panel_width;
    int64_t point_size = job->weights.strides[1];
    const float *weights =
        ak_view_floats(&job->weights, channels.begin / width * job->weights.strides[0]);
    for (int64_t point = 0; point < AK_WINOGRAD_POINTS; point++) {
        ak_panel_product product = {
            .rows = tiles,
            .depth = job->input.window.in_channels,
            .columns = (int)(channels.end - channels.begin),
            .a = inputs + point * job->input_point_stride,
            .a_stride = job->input_stride,
            .b = weights + point * point_size,
            .c = sums + point * job->sum_point_stride,
            .c_stride = width,
            .upcoming = weights + (point + 1) % AK_WINOGRAD_POINTS * point_size,
            .upcoming_size = point_size * (int64_t)sizeof(float),
        };
        kernels->panel_product(&product);
    }
}

static void run_winograd(const void *context, const ak_task_context *task) {
    const winograd_job *job = context;
    const ak_kernels *kernels = task->kernels;
    int64_t width = kernels->panel_width;
    ak_range tiles = ak_share(job->tile_count, 1, task->index % job->tile_blocks, job->tile_blocks);
    ak_range outputs = ak_share(job->input.window.out_channels, width,
                                task->index / job->tile_blocks, job->panel_blocks);
    float *inputs = task->scratch;
    float *sums = inputs + AK_WINOGRAD_POINTS * job->input_point_stride;
    for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
        transform_input(job, kernels, place_of(job, tile),
                        inputs + (tile - tiles.begin) * job->input_stride);
    }
    for (int64_t first = outputs.begin; first < outputs.end; first += width) {
        ak_range channels = {first, ak_min(first + width, outputs.end)};
        multiply_points(job, kernels, tiles.end - tiles.begin, channels, inputs, sums);
        for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
            transform_output(job, kernels, place_of(job, tile), channels,
                             sums + (tile - tiles.begin) * width);
        }
    }
}

static bool suits(const ak_window *window, int64_t tiles) {
    for (int axis = 0; axis < AK_MAX_SPATIAL; axis++) {
        if (window->kernel[axis] != (axis == 0 ? 1 : 3) || window->stride[axis] != 1 ||
            window->dilation[axis] != 1) {
            return false;
        }
    }
    int64_t pixels = window->batch * window->out[HEIGHT] * window->out[WIDTH];
    int64_t weight_bytes =
        window->in_channels * window->out_channels * AK_WINOGRAD_POINTS * (int64_t)sizeof(float);
    return window->groups == 1 && window->in[0] == 1 && window->out[0] == 1 &&
           ak_min(window->in_channels, window->out_channels) >= LEAST_CHANNELS &&
           tiles >= LEAST_TILES && weight_bytes / tiles <= MOST_WEIGHT_BYTES_PER_TILE &&
           pixels >= 8 * tiles;
}

static void choose_blocks(const ak_plan *plan, winograd_job *job) {
    int64_t threads = ak_pool_threads(plan->machine.pool);
    int64_t panels = job->weights.type.dims[0];
    job->tile_blocks = ak_ceil_div(job->tile_count, BLOCK_TILES);
    job->panel_blocks = 1;
    if (job->tile_blocks < threads) {
        job->panel_blocks = ak_min(panels, threads / job->tile_blocks);
    }
    if (job->panel_blocks == 1) {
        job->tile_blocks = ak_min(ak_round_up(job->tile_blocks, threads), job->tile_count);
    }
    /* One more cache line for each point keeps the 36 from falling on the same cache set. */
    int64_t tiles = ak_ceil_div(job->tile_count, job->tile_blocks);
    job->input_stride = ak_round_up(job->input.window.in_channels, 16);
    job->input_point_stride = tiles * job->input_stride + 16;
    job->sum_point_stride = tiles * plan->machine.kernels->panel_width + 16;
}

bool ak_plan_winograd(ak_plan *plan, const ak_node *node, const ak_patches *input) {
    const ak_window *window = &input->window;
    winograd_job job = {.input = *input,
                        .tiles_across = ak_ceil_div(window->out[WIDTH], AK_WINOGRAD_OUT),
                        .tiles_down = ak_ceil_div(window->out[HEIGHT], AK_WINOGRAD_OUT)};
    job.tile_count = window->batch * job.tiles_down * job.tiles_across;
    if (!suits(window, job.tile_count)) {
        return false;
    }
    ak_grid grid = ak_pixel_grid(node->results[0], 1);
    ak_view bias = ak_plan_input(plan, node, "bias");
    job.bias = ak_arrange_dense(plan, &bias, ANEKIT_FP32);
    job.weights = transform_weights(plan, node, window);
    job.epilogue = ak_plan_epilogue(plan, node->results[0], &grid, AK_FUSE_ADD_CLAMP);
    choose_blocks(plan, &job);
    int64_t scratch = AK_WINOGRAD_POINTS * (job.input_point_stride + job.sum_point_stride);
    ak_plan_use(plan, &input->x);
    ak_plan_use(plan, &job.weights);
    ak_plan_use(plan, &job.bias);
    ak_plan_use_epilogue(plan, &job.epilogue);
    ak_plan_add(plan, &job.epilogue.out,
                &(ak_step){run_winograd, job.tile_blocks * job.panel_blocks, .job = &job,
                           .job_size = sizeof job,
                           .scratch_size = (size_t)scratch * sizeof(float)});
    return true;
}
