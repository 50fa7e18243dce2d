#include "hwx/compile/steer.h"

/* L2 has 64 banks of 16 bytes. Rows that are a multiple of this apart would share their banks. */
#define BANK_PERIOD 1024

/* A row shorter than this leaves a patch room for more rows, which must then differ in bank. */
#define LONG_ROW_BYTES 128
#define LONG_ROW 64

/* The convolution engine can take wider patches than usual. All are at most 2^4 rows high. */
#define WIDE_PATCH_PIXELS 256
#define TALLEST_SHAPE 4

#define TRANSPOSE_SHAPE 3
#define TRANSPOSE_ROWS 16
#define MOST_TRANSPOSE_LANES 8
#define NARROW_TILE 32

#define PLANAR_LEAST_WIDTH 4
#define PLANAR_MOST_WIDTH 9
#define PLANAR_WIDE_ROWS 32
#define FOLDED_WIDTH 32

#define ROW_GRANULE 8
#define STREAMED_ROWS 1024

/* What one unit of a task's time estimate, about a microsecond, allows. */
#define TRAFFIC_A_UNIT 68340
#define WEIGHT_BYTES_A_UNIT 65536
#define PRODUCTS_A_UNIT 9680000
#define SERIAL_ELEMENTS_A_UNIT 16384
#define LONGEST_TIME 0x1ffff

static bool is_on_planar(const ak_job *job) {
    return job->type != AK_HWX_TASK_NE;
}

static int64_t row_bytes(const ak_store *store, int64_t width) {
    return ak_round_up(width * ak_store_element_size(store), AK_L2_WORD);
}

/* log2 of the rows that a patch of `pixels` takes from an image of this width. */
static int shape_for(int64_t pixels, int64_t width) {
    return (int)ak_clamp(ak_ceil_log2(pixels) - ak_ceil_log2(width), 0, TALLEST_SHAPE);
}

static bool reads_result_of(const ak_job *next, const ak_job *job) {
    const ak_view *result = &job->views[AK_HWX_DST];
    const ak_view *source = &next->views[AK_HWX_SRC1];
    bool is_same = source->store == result->store && !job->transposes && !is_on_planar(job) &&
                   source->first_row == result->first_row &&
                   source->first_column == result->first_column;
    for (int axis = 0; axis < AK_JOB_AXES; axis++) {
        is_same = is_same && next->in[axis] == job->out[axis] &&
                  (axis == AK_COLUMN || job->out[axis] == 1 ||
                   source->steps[axis] == result->steps[axis]);
    }
    return is_same;
}

bool ak_steer_feeds_patches(const ak_job *job, const ak_job *next) {
    return next != NULL && job->is_unity && next->type == AK_HWX_TASK_UNARY &&
           job->out[AK_CHANNEL] == 1 && job->out[AK_COLUMN] > NARROW_TILE &&
           reads_result_of(next, job);
}

int64_t ak_steer_patch_gather_bytes(const ak_job *job) {
    return AK_HWX_ALIGNMENT * job->out[AK_ROW];
}

static bool folds(const ak_job *writer, const ak_job *reader) {
    int64_t width = reader->in[AK_COLUMN];
    return reader->type == AK_HWX_TASK_REDUCE && writer->transposes &&
           reader->views[AK_HWX_SRC2].store == NULL && reader->in[AK_ROW] == 1 &&
           reader->views[AK_HWX_SRC1].store == writer->views[AK_HWX_DST].store &&
           width > LONG_ROW && width % FOLDED_WIDTH == 0;
}

/* What is added to a row of all channels, `plane` bytes long, to move the next to other banks. */
static int64_t row_padding(const ak_job *reader, int64_t channel, int64_t plane) {
    if (plane % BANK_PERIOD != 0) {
        return AK_L2_WORD;
    }
    return AK_L2_WORD + (is_on_planar(reader) ? AK_L2_WORD : channel);
}

ak_area ak_steer_resident_area(const ak_store *store, const ak_job *writer, const ak_job *reader) {
    ak_area area = {.channel = row_bytes(store, store->width)};
    if (store->is_packed) {
        area.size = store->rows * area.channel;
        return area;
    }
    area.row = area.channel * store->channels;
    bool is_reduced = reader->type == AK_HWX_TASK_REDUCE && !folds(writer, reader);
    if (ak_steer_feeds_patches(writer, reader)) {
        area.row += AK_L2_WORD;
    } else if (store->height > 1 && (area.channel < LONG_ROW_BYTES || is_reduced)) {
        area.row += row_padding(reader, area.channel, area.row);
    }
    area.group = area.row * store->height;
    area.size = area.group * (store->rows / (store->channels * store->height));
    return area;
}

static void choose_for_planar(const ak_job *previous, ak_job *job) {
    ak_steering *steering = &job->steering;
    bool is_resident = previous != NULL && ak_view_is_on_chip(&job->views[AK_HWX_SRC1]);
    steering->folded_width = is_resident && folds(previous, job) ? FOLDED_WIDTH : 0;
    steering->follows_closely = is_resident && ak_steer_feeds_patches(previous, job);
    int64_t width = steering->folded_width > 0 ? FOLDED_WIDTH : job->in[AK_COLUMN];
    int64_t height = job->in[AK_ROW] * job->in[AK_COLUMN] / width;

    /* A second source halves the patch. */
    int pixels = PLANAR_MOST_WIDTH - (job->views[AK_HWX_SRC2].store != NULL);
    steering->patch_width =
        (int)ak_clamp(ak_ceil_log2(width), PLANAR_LEAST_WIDTH, PLANAR_MOST_WIDTH);
    if (steering->follows_closely) {
        steering->patch_width = PLANAR_LEAST_WIDTH;
        pixels = PLANAR_LEAST_WIDTH + TALLEST_SHAPE;
        steering->gather_stride = AK_HWX_ALIGNMENT;
    }
    steering->patch_height =
        (int)ak_max(ak_min(ak_ceil_log2(height), pixels - steering->patch_width), 0);
    steering->tile_width = ak_min(width, 1 << PLANAR_MOST_WIDTH);
    steering->tile_height =
        width > steering->tile_width ? ak_min(height, PLANAR_WIDE_ROWS) : height;
}

static void choose_for_transpose(const ak_chip *chip, ak_job *job) {
    ak_steering *steering = &job->steering;
    int64_t channels = job->in[AK_CHANNEL];
    int lanes = ak_ceil_log2(ak_min(ak_ceil_div(channels, chip->cores), MOST_TRANSPOSE_LANES));
    job->cores = channels > 1 && channels <= chip->cores ? chip->cores / 2 : chip->cores;
    job->lanes = 1 << lanes;
    job->unicast = job->lanes;
    job->fills_low_cores = lanes > 0;
    steering->shape_hint = lanes > 0 ? (int)ak_min(TALLEST_SHAPE - lanes, steering->shape) : 0;
    if (channels == 1) {
        steering->shape = job->in[AK_ROW] > 1 ? TRANSPOSE_SHAPE : 0;
        steering->shape_hint = steering->shape;
        steering->tile_width = ak_min(steering->tile_width, WIDE_PATCH_PIXELS >> steering->shape);
    }
    if (ak_view_uses_dma(&job->views[AK_HWX_DST])) {
        steering->tile_height = ak_min(steering->tile_height, TRANSPOSE_ROWS);
    }
}

/* One channel would keep one core busy, so where it can the engine spreads rows over the cores. */
static void choose_for_one_channel(const ak_chip *chip, ak_job *job, const ak_job *next) {
    ak_steering *steering = &job->steering;
    bool stays = ak_view_is_on_chip(&job->views[AK_HWX_DST]);
    bool is_copy = job->mode == AK_HWX_MODE_PASS && !job->is_unity;
    int64_t width = job->in[AK_COLUMN];
    steering->tile_width = ak_min(width, WIDE_PATCH_PIXELS);
    if (stays && ak_steer_feeds_patches(job, next)) {
        steering->shape = TALLEST_SHAPE;
        steering->shape_hint = TALLEST_SHAPE;
        steering->tile_width = NARROW_TILE;
    } else if (is_copy && stays && job->in[AK_GROUP] > 1) {
        steering->shape_hint = steering->shape;
        steering->stacking = 2;
    } else if (is_copy && !stays) {
        int64_t bytes = job->in[AK_ROW] * row_bytes(job->views[AK_HWX_SRC1].store, width);
        steering->is_fat = true;
        steering->shape = shape_for(WIDE_PATCH_PIXELS, width);
        steering->stacking = bytes <= chip->operand_bytes ? 3 : 0;
        steering->tile_height = ak_min(steering->tile_height, STREAMED_ROWS);
    }
    if (steering->stacking > 0) {
        steering->tile_height =
            ak_min(steering->tile_height, 1 << (steering->shape + steering->stacking));
    }
}

static int64_t product_time(const ak_job *job) {
    double terms = (double)(job->unicast > 0 ? job->unicast : job->in[AK_CHANNEL]);
    double products = terms * job->taps[0] * job->taps[1];
    for (int axis = 0; axis < AK_JOB_AXES; axis++) {
        products *= (double)job->out[axis];
    }
    return (int64_t)(products / PRODUCTS_A_UNIT);
}

static int64_t weight_bytes(const ak_job *job) {
    const ak_store *computed = job->views[AK_JOB_WEIGHTS].store;
    if (computed != NULL) {
        return job->out[AK_GROUP] * job->out[AK_CHANNEL] / job->lanes * ak_store_pitch(computed);
    }
    int64_t bytes = 0;
    for (int core = 0; job->kernel != NULL && core < job->cores; core++) {
        bytes += ak_round_up(ak_hwx_core_bytes(&job->kernel->layout, core), AK_HWX_ALIGNMENT);
    }
    return bytes;
}

static int64_t operand_traffic(const ak_job *job, int operand) {
    const ak_view *view = &job->views[operand];
    if (operand == AK_HWX_SRC2 && job->type == AK_HWX_TASK_GAIN_OFFSET) {
        return job->in[AK_CHANNEL] * AK_HWX_ALIGNMENT;
    }
    ak_extents extents = ak_job_extents(job, operand);
    int64_t interleave = ak_max(view->interleave, 1);
    int64_t size = is_on_planar(job) ? 2 : ak_store_element_size(view->store);
    int64_t rows = extents.of[AK_ROW];
    if (operand == AK_HWX_SRC1 && job->taps[0] > 1) {
        rows += (ak_ceil_div(rows, job->steering.tile_height) - 1) * (job->taps[0] - 1);
    }
    return extents.of[AK_GROUP] * ak_ceil_div(extents.of[AK_CHANNEL], interleave) * rows *
           ak_round_up(extents.of[AK_COLUMN] * interleave * size, AK_HWX_ALIGNMENT);
}

static int64_t traffic_time(const ak_job *job) {
    int64_t bytes = weight_bytes(job);
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        bytes += ak_view_uses_dma(&job->views[operand]) ? operand_traffic(job, operand) : 0;
    }
    return bytes / TRAFFIC_A_UNIT;
}

int64_t ak_steer_time(const ak_job *job) {
    int64_t time = ak_max(traffic_time(job), weight_bytes(job) / WEIGHT_BYTES_A_UNIT);
    if (ak_job_is_conv(job)) {
        time = ak_max(time, product_time(job));
    } else if (job->is_unity || job->type == AK_HWX_TASK_REDUCE) {
        int64_t elements =
            job->in[AK_GROUP] * job->in[AK_CHANNEL] * job->in[AK_ROW] * job->in[AK_COLUMN];
        time = ak_max(time, elements / ak_max(job->cores, 1) / SERIAL_ELEMENTS_A_UNIT);
    }
    return ak_min(time, LONGEST_TIME);
}

static ak_area staging_area(const ak_job *job, int operand) {
    ak_extents extents = ak_job_extents(job, operand);
    const ak_steering *steering = &job->steering;
    bool is_per_channel = operand == AK_HWX_SRC2 && job->type == AK_HWX_TASK_GAIN_OFFSET;
    int64_t width = extents.of[AK_COLUMN];
    int64_t rows = extents.of[AK_ROW];
    if (!is_per_channel) {
        width = ak_min(width, steering->tile_width * job->strides[1] + job->taps[1] - 1);
        rows = ak_min(rows, steering->tile_height + job->taps[0] - 1);
    }
    ak_area area = {.channel = row_bytes(job->views[operand].store, width)};
    area.group = area.channel * extents.of[AK_CHANNEL];
    area.row = area.group;
    if (!is_per_channel && (job->in[AK_COLUMN] < LONG_ROW || job->type == AK_HWX_TASK_REDUCE)) {
        area.row += row_padding(job, area.channel, area.group);
    }
    area.size = area.row * rows;
    return area;
}

/* A source that does not fit whole is first narrowed. Failing that it comes a patch at a time or,
 * where tiles would read rows twice, in tiles that are as tall as can be. */
static bool choose_conv_tile(const ak_chip *chip, ak_job *job) {
    ak_steering *steering = &job->steering;
    if (!ak_view_uses_dma(&job->views[AK_HWX_SRC1])) {
        return false;
    }
    ak_area whole = staging_area(job, AK_HWX_SRC1);
    if (whole.size <= AK_WHOLE_SOURCE_BYTES) {
        return false;
    }
    if (steering->tile_width == AK_PATCH_PIXELS && whole.size / 2 <= AK_WHOLE_SOURCE_BYTES) {
        steering->tile_width /= 2;
        steering->shape++;
        return true;
    }
    int64_t rows = chip->operand_bytes / whole.row - (job->taps[0] - 1);
    rows = job->taps[0] > 1 ? rows - rows % ROW_GRANULE : 0;
    steering->tile_height = ak_min(steering->tile_height, ak_max(rows, 1 << steering->shape));
    return false;
}

static void choose_for_conv(const ak_chip *chip, const ak_job *previous, ak_job *job) {
    ak_steering *steering = &job->steering;
    const ak_view *source = &job->views[AK_HWX_SRC1];
    int64_t pixels =
        AK_PATCH_PIXELS * (int64_t)sizeof(uint16_t) / ak_store_element_size(source->store);
    steering->shape = job->out[AK_ROW] > 1 ? shape_for(pixels, job->out[AK_COLUMN]) : 0;
    bool is_narrowed = choose_conv_tile(chip, job);

    /* The patch's shape is insisted on where the multipliers, and not memory, set the pace. */
    bool rereads = job->unicast == 0 && job->out[AK_CHANNEL] > (int64_t)job->cores * job->lanes &&
                   steering->tile_height == job->in[AK_ROW];
    if (is_narrowed || rereads || product_time(job) > traffic_time(job) ||
        job->views[AK_HWX_DST].interleave > 1) {
        steering->shape_hint = steering->shape;
    }
    steering->follows_closely =
        previous != NULL && ak_view_is_on_chip(source) && ak_job_is_conv(previous) &&
        reads_result_of(job, previous) && previous->steering.shape == steering->shape &&
        job->taps[0] * job->taps[1] == 1 && job->strides[0] * job->strides[1] == 1;
}

void ak_steer_choose(const ak_chip *chip, const ak_job *previous, ak_job *job, const ak_job *next) {
    ak_steering *steering = &job->steering;
    *steering = (ak_steering){.tile_width = ak_min(job->in[AK_COLUMN], AK_PATCH_PIXELS),
                              .tile_height = job->in[AK_ROW]};
    if (is_on_planar(job)) {
        choose_for_planar(previous, job);
    } else if (ak_job_is_conv(job)) {
        choose_for_conv(chip, previous, job);
    } else {
        steering->shape = shape_for(AK_PATCH_PIXELS, job->in[AK_COLUMN]);
        job->cores = ak_spread_channels(chip, job->out[AK_CHANNEL]).cores;
        job->lanes = 1;
        job->unicast = job->mode == AK_HWX_MODE_MAX ? job->unicast : 1;
        if (job->transposes) {
            choose_for_transpose(chip, job);
        } else if (job->out[AK_CHANNEL] == 1) {
            choose_for_one_channel(chip, job, next);
        }
    }
    /* A transposed row that is shorter than one DMA transfer is collected first. */
    const ak_view *result = &job->views[AK_HWX_DST];
    int64_t width = ak_job_extents(job, AK_HWX_DST).of[AK_COLUMN];
    if (job->transposes && width > 1 && row_bytes(result->store, width) < AK_HWX_ALIGNMENT) {
        steering->gather_stride = row_bytes(result->store, width);
    }
    if (!ak_view_uses_dma(result)) {
        steering->gather_stride = 0;
    }
}

int64_t ak_steer_stage(ak_job *job, int64_t base) {
    ak_steering *steering = &job->steering;
    int64_t end = base;
    for (int operand = 0; operand < AK_HWX_DST; operand++) {
        if (!ak_view_uses_dma(&job->views[operand])) {
            continue;
        }
        /* Two sources that are read in step start in different banks. */
        int64_t lead = (end - base) % BANK_PERIOD;
        if (end > base && job->type == AK_HWX_TASK_BINARY && job->views[operand].broadcast == 0 &&
            lead < AK_HWX_ALIGNMENT) {
            end += AK_HWX_ALIGNMENT - lead;
        }
        steering->areas[operand] = staging_area(job, operand);
        steering->areas[operand].base = end;
        end += steering->areas[operand].size;
    }
    if (ak_view_uses_dma(&job->views[AK_HWX_DST])) {
        int64_t stride = steering->gather_stride;
        int64_t size = ak_max(stride * steering->tile_height, AK_L2_WORD);
        steering->areas[AK_HWX_DST] = (ak_area){end, size, stride, stride, stride};
        end += size;
    }
    return end;
}

bool ak_steer_shrink(ak_job *job) {
    ak_steering *steering = &job->steering;
    if (steering->tile_height > 1) {
        steering->tile_height = (int64_t)1 << (ak_ceil_log2(steering->tile_height) - 1);
        return true;
    }
    if (steering->tile_width > AK_L2_WORD / 2) {
        steering->tile_width = (int64_t)1 << (ak_ceil_log2(steering->tile_width) - 1);
        steering->patch_width =
            (int)ak_clamp(ak_ceil_log2(steering->tile_width), PLANAR_LEAST_WIDTH,
                          ak_max(steering->patch_width, PLANAR_LEAST_WIDTH));
        return true;
    }
    return false;
}
