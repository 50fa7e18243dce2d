/* The matrix product: a tile of sums held in registers, walked down one panel of packed columns. */
#include "kernels/fp32/move_body.h"

#define CACHE_LINE 64
#define UNROLLED_DEPTH 2
/* How many elements ahead the weights are brought from the second-level cache to the first. */
#define WEIGHTS_AHEAD 256

/* fp16 weights halve the memory and its traffic. The first tile widens them as it goes, and the
 * tiles below it read that copy from the cache. */
typedef enum weight_source {
    FROM_FLOAT,
    FROM_HALF,
    FROM_HALF_KEEPING
} weight_source;

typedef struct tile_work {
    const ak_panel_product *product;
    int64_t row;
    const void *b;
    const char *upcoming; /* this tile's share of what to prefetch */
    int64_t upcoming_step;
} tile_work;

AK_INLINE void start_sums(const ak_panel_product *product, int64_t row,
                          vec sums[TILE_ROWS][TILE_VECTORS], int rows, int vectors) {
    int last = product->columns - (vectors - 1) * LANES;
    AK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int count = v == vectors - 1 ? last : LANES;
        vec bias = product->bias ? vec_load(product->bias + v * LANES, count) : vec_splat(0);
        AK_UNROLL
        for (int r = 0; r < rows; r++) {
            sums[r][v] = bias;
            prefetch_later(product->c + (row + r) * product->c_stride + v * LANES, 0);
            if (product->addend != NULL) {
                prefetch_later(product->addend + (row + r) * product->addend_stride + v * LANES, 0);
            }
        }
    }
}

AK_INLINE void finish_sums(const ak_panel_product *shared, int64_t row,
                           vec sums[TILE_ROWS][TILE_VECTORS], int rows, int vectors, int last) {
    const ak_panel_product product = *shared; /* the stores below could alias it */
    AK_UNROLL
    for (int r = 0; r < rows; r++) {
        AK_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            int count = v == vectors - 1 ? last : LANES;
            vec sum = sums[r][v];
            if (product.addend != NULL) {
                const float *addend = product.addend + (row + r) * product.addend_stride;
                sum = vec_add(sum, vec_load(addend + v * LANES, count));
            }
            if (product.clamps) {
                sum = vec_clamp(sum, vec_splat(product.low), vec_splat(product.high));
            }
            vec_store(product.c + (row + r) * product.c_stride + v * LANES, sum, count);
        }
    }
}

AK_INLINE void add_products(vec sums[TILE_ROWS][TILE_VECTORS], const float *a, int64_t a_stride,
                            const void *b, float *widened, int64_t k, int rows, int vectors,
                            weight_source source) {
    vec weights[TILE_VECTORS];
    AK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int64_t at = k * PANEL_WIDTH + v * LANES;
        weights[v] = source == FROM_FLOAT ? vec_load((const float *)b + at, LANES)
                                          : vec_load_half((const uint16_t *)b + at, LANES);
        if (source == FROM_FLOAT && v * LANES * sizeof(float) % CACHE_LINE == 0) {
            prefetch_soon(b, (at + WEIGHTS_AHEAD) * (int64_t)sizeof(float));
        }
        if (source == FROM_HALF_KEEPING) {
            vec_store(widened + at, weights[v], LANES);
        }
    }
    AK_UNROLL
    for (int r = 0; r < rows; r++) {
        vec input = vec_splat(a[r * a_stride + k]);
        AK_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = vec_fma(input, weights[v], sums[r][v]);
        }
    }
}

AK_INLINE void multiply_tile(const tile_work *work, int rows, int vectors, weight_source source) {
    const ak_panel_product *product = work->product;
    int64_t depth = product->depth;
    int64_t a_stride = product->a_stride;
    const float *a = product->a + work->row * a_stride;
    const void *b = work->b;
    float *widened = product->widened;
    const char *upcoming = work->upcoming;
    int64_t upcoming_step = work->upcoming_step;
    vec sums[TILE_ROWS][TILE_VECTORS];
    start_sums(product, work->row, sums, rows, vectors);
    int64_t k = 0;
    for (; k + UNROLLED_DEPTH <= depth; k += UNROLLED_DEPTH) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        AK_UNROLL
        for (int i = 0; i < UNROLLED_DEPTH; i++) {
            add_products(sums, a, a_stride, b, widened, k + i, rows, vectors, source);
        }
    }
    for (; k < depth; k++) {
        add_products(sums, a, a_stride, b, widened, k, rows, vectors, source);
    }
    finish_sums(product, work->row, sums, rows, vectors, product->columns - (vectors - 1) * LANES);
}

#define TILE_CASE(count, call)                                                                     \
    case count:                                                                                    \
        call;                                                                                      \
        break

AK_INLINE void multiply_rows(const tile_work *work, int rows, int vectors, weight_source source) {
    switch (rows) {
        TILE_CASE(1, multiply_tile(work, 1, vectors, source));
#if TILE_ROWS > 2
        TILE_CASE(2, multiply_tile(work, 2, vectors, source));
        TILE_CASE(3, multiply_tile(work, 3, vectors, source));
        TILE_CASE(4, multiply_tile(work, 4, vectors, source));
        TILE_CASE(5, multiply_tile(work, 5, vectors, source));
#endif
    default:
        multiply_tile(work, TILE_ROWS, vectors, source);
    }
}

static void multiply_float(const tile_work *work, int rows) {
    switch (ak_ceil_div(work->product->columns, LANES)) {
        TILE_CASE(1, multiply_rows(work, rows, 1, FROM_FLOAT));
#if TILE_VECTORS > 2
        TILE_CASE(2, multiply_rows(work, rows, 2, FROM_FLOAT));
        TILE_CASE(3, multiply_rows(work, rows, 3, FROM_FLOAT));
#endif
    default:
        multiply_rows(work, rows, TILE_VECTORS, FROM_FLOAT);
    }
}

static void multiply_half(const tile_work *work, int rows, bool keeps) {
    if (keeps) {
        multiply_tile(work, TILE_ROWS, TILE_VECTORS, FROM_HALF_KEEPING);
    } else {
        multiply_rows(work, rows, TILE_VECTORS, FROM_HALF);
    }
}

/* The last two tiles share what is left, since a tile of one or two rows is slow. */
AK_INLINE int rows_of_tile(int64_t left) {
    if (left >= (int64_t)2 * TILE_ROWS) {
        return TILE_ROWS;
    }
    return (int)(left > TILE_ROWS ? (left + 1) / 2 : left);
}

static void panel_product(const ak_panel_product *product) {
    tile_work work = {product, 0, product->b, product->upcoming, 0};
    int64_t steps = product->depth / UNROLLED_DEPTH;
    if (product->upcoming_size > 0 && steps > 0) {
        int64_t tiles = ak_ceil_div(product->rows, TILE_ROWS);
        work.upcoming_step = ak_min(product->upcoming_size / ak_max(tiles * steps, 1), CACHE_LINE);
    } else {
        work.upcoming = product->b;
    }
    if (product->b_is_half && product->columns > PANEL_WIDTH - LANES) {
        multiply_half(&work, (int)ak_min(product->rows, TILE_ROWS), product->rows > TILE_ROWS);
        work.upcoming += steps * work.upcoming_step;
        work.row = TILE_ROWS;
    } else if (product->b_is_half) {
        int64_t columns = ak_round_up(product->columns, LANES);
        copy_rows(AK_MOVE_WIDEN, &(ak_plane_move){product->widened, PANEL_WIDTH, product->b,
                                                  PANEL_WIDTH, product->depth, columns});
    }
    work.b = product->b_is_half ? product->widened : product->b;
    while (work.row < product->rows) {
        int rows = rows_of_tile(product->rows - work.row);
        multiply_float(&work, rows);
        work.upcoming += steps * work.upcoming_step;
        work.row += rows;
    }
}
