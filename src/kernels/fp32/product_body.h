/* The matrix product: a tile of sums held in registers, walked down one panel of packed columns. */
#include "kernels/fp32/stream_body.h"
#include "kernels/fp32/tile_body.h"

#define UNROLLED_DEPTH 2
#define PACKED_ROWS_AHEAD 12

/* Narrow weights cut the memory and its traffic. The first tile widens them as it goes, and the
 * tiles below it read that copy from the cache. */
typedef enum weight_use {
    READ,
    READ_AND_KEEP,
    PACK /* as READ_AND_KEEP, from rows that lie apart */
} weight_use;

typedef struct tile_shape {
    int rows;
    int vectors;
    ak_weight_format format;
    weight_use use;
} tile_shape;

AK_INLINE void add_products(vec sums[TILE_ROWS][TILE_VECTORS], const tile_work *work,
                            const float *const a_rows[TILE_ROWS], int64_t k, tile_shape shape) {
    int64_t size = ak_weight_size(shape.format);
    vec weights[TILE_VECTORS];
    AK_UNROLL
    for (int64_t v = 0; v < shape.vectors; v++) {
        int64_t at = k * PANEL_WIDTH + v * LANES;
        bool starts_line = v * LANES * size % AK_CACHE_LINE == 0;
        int64_t from = shape.use == PACK ? k * work->b_stride + v * LANES : at;
        weights[v] = load_weights(shape.format, work->b, from);
        if (shape.use == READ && starts_line) {
            prefetch_soon(work->b, at * size + WEIGHTS_AHEAD);
        } else if (shape.use == PACK && starts_line) {
            prefetch_soon(work->b, (from + PACKED_ROWS_AHEAD * work->b_stride) * size);
        }
        if (shape.use != READ) {
            vec_store(work->widened + at, weights[v], LANES);
        }
    }
    AK_UNROLL
    for (int r = 0; r < shape.rows; r++) {
        vec input = vec_splat(a_rows[r][k]);
        AK_UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            sums[r][v] = vec_fma(input, weights[v], sums[r][v]);
        }
    }
}

AK_INLINE void multiply_tile(const tile_work *shared, tile_shape shape) {
    tile_work work = *shared; /* a copy that stores cannot alias */
    int64_t depth = work.product->depth;
    vec sums[TILE_ROWS][TILE_VECTORS];
    start_sums(&work, sums, shape.rows, shape.vectors);
    const float *a_rows[TILE_ROWS];
    AK_UNROLL
    for (int r = 0; r < shape.rows; r++) {
        a_rows[r] = work.a + r * work.a_stride;
        AK_OPAQUE(a_rows[r]);
    }
    int64_t k = 0;
    for (; k + UNROLLED_DEPTH <= depth; k += UNROLLED_DEPTH) {
        prefetch_later(work.upcoming, 0);
        work.upcoming += work.upcoming_step;
        AK_UNROLL
        for (int i = 0; i < UNROLLED_DEPTH; i++) {
            add_products(sums, &work, a_rows, k + i, shape);
        }
    }
    for (; k < depth; k++) {
        add_products(sums, &work, a_rows, k, shape);
    }
    finish_sums(&work, sums, shape.rows, shape.vectors);
}

AK_INLINE void multiply_wide_tile(const tile_work *work, int rows, int vectors) {
    multiply_tile(work, (tile_shape){rows, vectors, AK_WEIGHTS_FP32, READ});
}

AK_INLINE void multiply_rows(const tile_work *work, int rows, int vectors) {
    switch (rows) {
        TILE_CASE(1, multiply_wide_tile(work, 1, vectors));
#if TILE_ROWS > 2
        TILE_CASE(2, multiply_wide_tile(work, 2, vectors));
        TILE_CASE(3, multiply_wide_tile(work, 3, vectors));
        TILE_CASE(4, multiply_wide_tile(work, 4, vectors));
        TILE_CASE(5, multiply_wide_tile(work, 5, vectors));
#endif
    default:
        multiply_wide_tile(work, TILE_ROWS, vectors);
    }
}

static void multiply_wide(const tile_work *work, int rows) {
    switch (ak_ceil_div(work->product->columns, LANES)) {
        TILE_CASE(1, multiply_rows(work, rows, 1));
#if TILE_VECTORS > 2
        TILE_CASE(2, multiply_rows(work, rows, 2));
        TILE_CASE(3, multiply_rows(work, rows, 3));
#endif
    default:
        multiply_rows(work, rows, TILE_VECTORS);
    }
}

/* Widens the weights. Returns how many rows it did on the way. */
AK_INLINE int start_narrow_as(const tile_work *work, ak_weight_format format) {
    const ak_panel_product *product = work->product;
    if (product->columns <= PANEL_WIDTH - LANES) {
        for (int64_t k = 0; k < product->depth; k++) {
            for (int64_t at = k * PANEL_WIDTH; at < k * PANEL_WIDTH + product->columns;
                 at += LANES) {
                vec_store(work->widened + at, load_weights(format, work->b, at), LANES);
            }
        }
        return 0;
    }
    if (product->rows >= TILE_ROWS) {
        multiply_tile(work, (tile_shape){TILE_ROWS, TILE_VECTORS, format, READ_AND_KEEP});
        return TILE_ROWS;
    }
    multiply_tile(work, (tile_shape){1, TILE_VECTORS, format, READ_AND_KEEP});
    return 1;
}

static void widen_blocks(const ak_panel_product product) {
    for (int64_t first = 0; first < product.depth; first += AK_WEIGHT_BLOCK) {
        const uint16_t *halves = product.block_scales + first / AK_WEIGHT_BLOCK * PANEL_WIDTH;
        vec scales[TILE_VECTORS];
        AK_UNROLL
        for (int64_t v = 0; v < TILE_VECTORS; v++) {
            scales[v] = vec_load_half(halves + v * LANES, LANES);
        }
        for (int64_t k = first; k < first + AK_WEIGHT_BLOCK; k++) {
            AK_UNROLL
            for (int64_t v = 0; v < TILE_VECTORS; v++) {
                int64_t at = k * PANEL_WIDTH + v * LANES;
                vec codes = load_weights(AK_WEIGHTS_INT8, product.b, at);
                vec_store(product.widened + at, vec_mul(codes, scales[v]), LANES);
            }
        }
    }
}

static int start_narrow(const tile_work *work) {
    const ak_panel_product *product = work->product;
    if (product->block_scales != NULL) {
        widen_blocks(*product);
        return 0;
    }
    switch (product->format) {
    case AK_WEIGHTS_FP16:
        return start_narrow_as(work, AK_WEIGHTS_FP16);
    case AK_WEIGHTS_BF16:
        return start_narrow_as(work, AK_WEIGHTS_BF16);
    default:
        return start_narrow_as(work, AK_WEIGHTS_INT8);
    }
}

/* The last two tiles share what is left, since a tile of one or two rows is slow. */
AK_INLINE int rows_of_tile(int64_t left) {
    if (left >= (int64_t)2 * TILE_ROWS) {
        return TILE_ROWS;
    }
    return (int)(left > TILE_ROWS ? (left + 1) / 2 : left);
}

/* Fetches `count` lines from `line` of the first run on. Returns the line to go on from. */
AK_INLINE int64_t look_ahead(ak_lookahead *ahead, int64_t line, int64_t count) {
    for (int64_t i = 0; i < count && ahead->runs > 0; i++) {
        prefetch_later(ahead->start, line * AK_CACHE_LINE);
        if (++line == ahead->run_lines) {
            ahead->start = address_past(ahead->start, ahead->run_stride);
            ahead->runs--;
            line = 0;
        }
    }
    return line;
}

/* Has the tile fetch the first run as it goes, if there is one. */
AK_INLINE void aim_at_run(tile_work *work, ak_lookahead *ahead, int64_t step) {
    work->upcoming = work->b;
    work->upcoming_step = 0;
    if (ahead->runs > 0) {
        work->upcoming = ahead->start;
        work->upcoming_step = step;
        ahead->start = address_past(ahead->start, ahead->run_stride);
        ahead->runs--;
    }
}

/* Most of the work, with nothing left to decide between one tile and the next. */
static __attribute__((noinline)) void multiply_whole_tiles(tile_work *shared, int64_t steps) {
    ak_panel_product product = *shared->product;
    product.columns = PANEL_WIDTH;
    tile_work work = *shared;
    work.product = &product;
    int64_t tiles = ak_max(product.rows / TILE_ROWS - 2, 1);
    int64_t share = ak_ceil_div(product.next_b.runs * product.next_b.run_lines, tiles);
    int64_t run_step = ak_ceil_div(product.next_a.run_lines * AK_CACHE_LINE, ak_max(steps, 1));
    int64_t line = 0;
    while (rows_of_tile(product.rows - work.row) == TILE_ROWS) {
        line = look_ahead(&product.next_b, line, share);
        if (product.upcoming_size == 0) {
            aim_at_run(&work, &product.next_a, run_step);
        }
        multiply_wide_tile(&work, TILE_ROWS, TILE_VECTORS);
        next_tile(&work, TILE_ROWS, steps);
    }
    work.product = shared->product;
    *shared = work;
}

static void panel_product(const ak_panel_product *product) {
    int64_t steps = product->depth / UNROLLED_DEPTH;
    tile_work work = first_tile(product, steps);
    if (product->rows == 1 && product->columns > PANEL_WIDTH - LANES) {
        stream_row(&work);
        return;
    }
    if (product->format != AK_WEIGHTS_FP32) {
        next_tile(&work, start_narrow(&work), steps);
        work.b = product->widened;
    } else if (product->b_stride != 0) {
        work.b_stride = product->b_stride;
        multiply_tile(&work, (tile_shape){TILE_ROWS, TILE_VECTORS, AK_WEIGHTS_FP32, PACK});
        next_tile(&work, TILE_ROWS, steps);
        work.b = product->widened;
    }
    if (product->columns == PANEL_WIDTH) {
        multiply_whole_tiles(&work, steps);
    }
    while (work.row < product->rows) {
        int rows = rows_of_tile(product->rows - work.row);
        multiply_wide(&work, rows);
        next_tile(&work, rows, steps);
    }
}
