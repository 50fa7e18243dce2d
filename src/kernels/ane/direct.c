/* Convolution as a matrix product: a row for each filter, a column for each output position, and a
 * step for each tap of each channel. A task computes one block of it, packing as it goes. */
#include "base/checked.h"
#include "base/memory.h"
#include "kernels/ane/methods.h"

/* A block's panels and sums then fit a second-level cache of 1 MiB. */
#define BLOCK_ROWS 256
#define BLOCK_COLUMNS 256
#define BLOCK_PANELS (BLOCK_COLUMNS / AK_TILE_COLUMNS)

/* Neighbouring columns that lie along the width. */
typedef struct span {
    int column;
    int length;
    int64_t position[AK_ANE_AXES];
    int64_t output_offset;
} span;

typedef struct workspace {
    _Alignas(AK_ALIGNMENT) ak_row_panel rows;
    ak_column_panel columns[BLOCK_PANELS];
    ak_tile_sums sums[BLOCK_ROWS / AK_TILE_ROWS][BLOCK_PANELS];
    uint16_t halves[BLOCK_COLUMNS];
    int64_t weight_offsets[AK_TILE_DEPTH];
    span spans[BLOCK_COLUMNS];
    ak_ane_losses losses;
} workspace;

_Static_assert(AK_TILE_DEPTH <= BLOCK_COLUMNS, "`halves` holds a row of weights too");

typedef struct job {
    ak_ane_conv conv;
    const ak_ane_workshop *workshop;
    int64_t columns;
    int64_t depth;
    int64_t rows_a_block;
    int64_t row_blocks;
    int64_t column_blocks;
} job;

typedef struct block {
    ak_ane_conv conv; /* of its group */
    const ak_tile_kernels *kernels;
    workspace *space;
    bool counts_losses;
    int64_t first_row;
    int rows;
    int panels;
    int span_count;
} block;

/* One step of the sum. */
typedef struct term {
    int64_t channel;
    int64_t taps[AK_ANE_AXES];
} term;

static bool is_pointwise(const ak_ane_axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->spread == 1 && axis->pad == 0 &&
           axis->inputs == axis->outputs;
}

/* Joins axes to the width while they continue it in memory, which makes spans longer. */
static void join_axes(ak_ane_conv *conv) {
    ak_ane_axis *width = &conv->axes[AK_ANE_WIDTH];
    for (int index = AK_ANE_WIDTH - 1; index >= 0 && is_pointwise(width); index--) {
        ak_ane_axis *axis = &conv->axes[index];
        ak_ane_axis unit = ak_ane_conv_unit().axes[index];
        if (width->outputs == 1) {
            *width = *axis;
            *axis = unit;
        } else if (is_pointwise(axis) && axis->steps.input == width->inputs * width->steps.input &&
                   axis->steps.output == width->outputs * width->steps.output) {
            width->inputs *= axis->inputs;
            width->outputs *= axis->outputs;
            *axis = unit;
        } else {
            return;
        }
    }
}

static void find_spans(block *work, int64_t first_column, int columns) {
    const ak_ane_axis *axes = work->conv.axes;
    work->span_count = 0;
    for (int column = 0; column < columns;) {
        span *next = &work->space->spans[work->span_count++];
        int64_t rest = first_column + column;
        next->output_offset = 0;
        for (int axis = AK_ANE_WIDTH; axis >= 0; axis--) {
            next->position[axis] = rest % axes[axis].outputs;
            next->output_offset += next->position[axis] * axes[axis].steps.output;
            rest /= axes[axis].outputs;
        }
        int64_t rest_of_row = axes[AK_ANE_WIDTH].outputs - next->position[AK_ANE_WIDTH];
        next->column = column;
        next->length = (int)ak_min(columns - column, rest_of_row);
        column += next->length;
    }
}

/* The input that an output reads through a tap, or -1 for padding. */
static int64_t input_position(const ak_ane_axis *axis, int64_t output, int64_t tap) {
    int64_t position = output * axis->stride + tap * axis->dilation - axis->pad;
    if (position > 0 && axis->spread > 1) {
        position = position % axis->spread == 0 ? position / axis->spread : -1;
    }
    return position >= 0 && position < axis->inputs ? position : -1;
}

static void gather_spread(const ak_ane_axis *width, const uint16_t *row, int64_t first, int64_t tap,
                          int length, uint16_t *halves) {
    for (int index = 0; index < length; index++) {
        int64_t position = input_position(width, first + index, tap);
        if (position >= 0) {
            halves[index] = row[position * width->steps.input];
        }
    }
}

/* `halves` is already zero. */
static void gather_width(const ak_ane_axis *width, const uint16_t *row, int64_t first, int64_t tap,
                         int length, uint16_t *halves) {
    if (width->spread > 1) {
        gather_spread(width, row, first, tap, length, halves);
        return;
    }
    int64_t start = first * width->stride + tap * width->dilation - width->pad;
    int64_t low = 0;
    int64_t high = length;
    while (low < high && start + low * width->stride < 0) {
        low++;
    }
    while (low < high && start + (high - 1) * width->stride >= width->inputs) {
        high--;
    }
    if (low < high) {
        ak_copy_halves(halves + low, 1, row + (start + low * width->stride) * width->steps.input,
                       width->stride * width->steps.input, high - low);
    }
}

static void gather_span(const ak_ane_conv *conv, const span *columns, const term *step,
                        uint16_t *halves) {
    const uint16_t *row = conv->input + step->channel * conv->channels.steps.input;
    for (int axis = 0; axis < AK_ANE_WIDTH; axis++) {
        int64_t position =
            input_position(&conv->axes[axis], columns->position[axis], step->taps[axis]);
        if (position < 0) {
            return;
        }
        row += position * conv->axes[axis].steps.input;
    }
    gather_width(&conv->axes[AK_ANE_WIDTH], row, columns->position[AK_ANE_WIDTH],
                 step->taps[AK_ANE_WIDTH], columns->length, halves + columns->column);
}

static int64_t weight_offset(const ak_ane_conv *conv, const term *step) {
    int64_t offset = step->channel * conv->channels.steps.weight;
    for (int axis = 0; axis < AK_ANE_AXES; axis++) {
        offset += step->taps[axis] * conv->axes[axis].steps.weight;
    }
    return offset;
}

static void next_term(const ak_ane_conv *conv, term *step) {
    for (int axis = AK_ANE_WIDTH; axis >= 0; axis--) {
        if (++step->taps[axis] < conv->axes[axis].taps) {
            return;
        }
        step->taps[axis] = 0;
    }
    step->channel++;
}

/* Packs the next `depth` steps of every column, and notes where their weights are. Returns whether
 * those are neighbours in memory. */
static bool pack_columns(const block *work, term *step, int depth) {
    workspace *space = work->space;
    bool is_contiguous = true;
    for (int index = 0; index < depth; index++) {
        memset(space->halves, 0, (size_t)work->panels * AK_TILE_COLUMNS * sizeof *space->halves);
        for (int piece = 0; piece < work->span_count; piece++) {
            gather_span(&work->conv, &space->spans[piece], step, space->halves);
        }
        for (int panel = 0; panel < work->panels; panel++) {
            work->kernels->pack_step(space->halves + panel * AK_TILE_COLUMNS, index,
                                     &space->columns[panel]);
        }
        space->weight_offsets[index] = weight_offset(&work->conv, step);
        is_contiguous &= space->weight_offsets[index] == space->weight_offsets[0] + index;
        next_term(&work->conv, step);
    }
    return is_contiguous;
}

static void pack_rows(const block *work, int first_row, const ak_tile *tile, bool is_contiguous) {
    workspace *space = work->space;
    for (int row = 0; row < tile->row_count; row++) {
        int64_t filter = work->first_row + first_row + row;
        const uint16_t *weights = work->conv.weights + filter * work->conv.filters.steps.weight;
        const uint16_t *halves = weights + space->weight_offsets[0];
        if (!is_contiguous || tile->depth % AK_TILE_COLUMNS != 0) {
            memset(space->halves, 0, sizeof space->halves);
            for (int index = 0; index < tile->depth; index++) {
                space->halves[index] = weights[space->weight_offsets[index]];
            }
            halves = space->halves;
        }
        work->kernels->pack_row(halves, tile->depth, row, &space->rows);
    }
}

static void accumulate(const block *work, term *step, int depth) {
    workspace *space = work->space;
    bool is_contiguous = pack_columns(work, step, depth);
    for (int row = 0; row < work->rows; row += AK_TILE_ROWS) {
        ak_tile tile = {.rows = &space->rows,
                        .row_count = (int)ak_min(work->rows - row, AK_TILE_ROWS),
                        .depth = depth};
        pack_rows(work, row, &tile, is_contiguous);
        for (int panel = 0; panel < work->panels; panel++) {
            tile.columns = &space->columns[panel];
            tile.sums = &space->sums[row / AK_TILE_ROWS][panel];
            work->kernels->accumulate(&tile);
            if (work->counts_losses) {
                work->kernels->count_losses(&tile, &space->losses);
            }
        }
    }
}

static double bias_of(const block *work, int row) {
    return work->conv.biases == NULL ? 0 : ak_ane_read(work->conv.biases[work->first_row + row]);
}

static void start_row(const block *work, int row) {
    double start = work->conv.scales == NULL ? round(bias_of(work, row) * AK_ANE_UNITS) : 0;
    bool overflows = fabs(start) > INT32_MAX;
    int32_t units = overflows ? 0 : (int32_t)start;
    int32_t overflow = overflows ? ak_ane_round(start) : 0;
    for (int panel = 0; panel < work->panels; panel++) {
        ak_tile_sums *sums = &work->space->sums[row / AK_TILE_ROWS][panel];
        for (int column = 0; column < AK_TILE_COLUMNS; column++) {
            sums->units[row % AK_TILE_ROWS][column] = units;
            sums->overflows[row % AK_TILE_ROWS][column] = overflow;
        }
    }
}

static double exact_result(const block *work, int row, int column) {
    const ak_tile_sums *sums = &work->space->sums[row / AK_TILE_ROWS][column / AK_TILE_COLUMNS];
    double units = sums->units[row % AK_TILE_ROWS][column % AK_TILE_COLUMNS];
    int32_t overflow = sums->overflows[row % AK_TILE_ROWS][column % AK_TILE_COLUMNS];
    if (overflow != 0) {
        units = overflow == AK_HALF_INFINITY ? INFINITY : -INFINITY;
    }
    if (work->conv.scales == NULL) {
        return units / AK_ANE_UNITS;
    }
    return units * work->conv.scales[work->first_row + row] + bias_of(work, row);
}

static void store_span(const block *work, int row, const span *columns) {
    const ak_ane_conv *conv = &work->conv;
    int64_t offset = (work->first_row + row) * conv->filters.steps.output + columns->output_offset;
    int64_t step = conv->axes[AK_ANE_WIDTH].steps.output;
    const uint16_t *rounded = work->space->halves + columns->column;
    if (conv->output != NULL && conv->scales == NULL) {
        ak_copy_halves(conv->output + offset, step, rounded, 1, columns->length);
        return;
    }
    for (int index = 0; index < columns->length; index++) {
        double exact = exact_result(work, row, columns->column + index);
        if (conv->output != NULL) {
            conv->output[offset + index * step] = ak_ane_round(exact);
        } else {
            conv->exact_output[offset + index * step] = exact;
        }
    }
}

static void store_row(const block *work, int row) {
    workspace *space = work->space;
    for (int panel = 0; panel < work->panels; panel++) {
        work->kernels->finish_row(&space->sums[row / AK_TILE_ROWS][panel], row % AK_TILE_ROWS,
                                  space->halves + panel * AK_TILE_COLUMNS);
    }
    for (int piece = 0; piece < work->span_count; piece++) {
        store_span(work, row, &space->spans[piece]);
    }
}

static void run_block(void *context, int64_t index, int worker) {
    const job *whole = context;
    int64_t first_row = index % whole->row_blocks * whole->rows_a_block;
    int64_t first_column = index / whole->row_blocks % whole->column_blocks * BLOCK_COLUMNS;
    int64_t group = index / whole->row_blocks / whole->column_blocks;
    int columns = (int)ak_min(whole->columns - first_column, BLOCK_COLUMNS);
    block work = {
        .conv = ak_ane_conv_of_group(&whole->conv, group),
        .kernels = &whole->workshop->kernels->tile,
        .space = (workspace *)whole->workshop->scratch + worker,
        .counts_losses = whole->workshop->losses != NULL,
        .first_row = first_row,
        .rows = (int)ak_min(whole->conv.filters.count - first_row, whole->rows_a_block),
        .panels = (int)ak_ceil_div(columns, AK_TILE_COLUMNS),
    };
    find_spans(&work, first_column, columns);
    for (int row = 0; row < work.rows; row++) {
        start_row(&work, row);
    }
    term step = {0};
    for (int64_t done = 0; done < whole->depth; done += AK_TILE_DEPTH) {
        accumulate(&work, &step, (int)ak_min(whole->depth - done, AK_TILE_DEPTH));
    }
    for (int row = 0; row < work.rows; row++) {
        store_row(&work, row);
    }
}

/* Cuts the rows evenly, and finer than the cache asks when threads would otherwise be idle. */
static void divide_rows(job *whole, int threads) {
    int64_t rows = whole->conv.filters.count;
    int64_t other_tasks = whole->column_blocks * whole->conv.groups.count;
    int64_t wanted = threads == 1 ? 1 : ak_ceil_div(2 * threads, other_tasks);
    int64_t blocks = ak_max(ak_ceil_div(rows, BLOCK_ROWS), wanted);
    whole->rows_a_block = ak_round_up(ak_ceil_div(rows, blocks), AK_TILE_ROWS);
    whole->row_blocks = ak_ceil_div(rows, whole->rows_a_block);
}

size_t ak_ane_direct_scratch(int threads) {
    return (size_t)threads * sizeof(workspace);
}

void ak_ane_direct_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop) {
    job whole = {.conv = *conv, .workshop = workshop, .columns = 1, .depth = conv->channels.count};
    join_axes(&whole.conv);
    for (int axis = 0; axis < AK_ANE_AXES; axis++) {
        whole.columns *= conv->axes[axis].outputs;
        whole.depth *= conv->axes[axis].taps;
    }
    int64_t groups = conv->groups.count;
    if (whole.columns == 0 || groups == 0 || conv->filters.count == 0) {
        return;
    }
    int threads = ak_pool_threads(workshop->pool);
    whole.column_blocks = ak_ceil_div(whole.columns, BLOCK_COLUMNS);
    divide_rows(&whole, threads);

    workspace *spaces = workshop->scratch;
    for (int worker = 0; worker < threads; worker++) {
        spaces[worker].losses = (ak_ane_losses){0};
    }
    ak_pool_run(workshop->pool, groups * whole.column_blocks * whole.row_blocks, run_block, &whole);
    for (int worker = 0; worker < threads && workshop->losses != NULL; worker++) {
        workshop->losses->products += spaces[worker].losses.products;
        workshop->losses->lost += spaces[worker].losses.lost;
    }
}
