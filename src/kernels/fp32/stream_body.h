/* The product of a lone row, which is bound by memory. A processor keeps more reads in flight when
 * they come from several places, so the panel's depth is read as several streams at once. */
#include "kernels/fp32/tile_body.h"

#define STREAMS 3
#define STREAM_AHEAD 1024 /* bytes */

/* Adds `count` steps of depth from each of `streams` places, `spacing` steps apart. */
AK_INLINE void add_steps(vec parts[STREAMS][TILE_VECTORS], const tile_work *work,
                         ak_weight_format format, int streams, int64_t spacing, int64_t first,
                         int64_t count) {
    int64_t row_size = PANEL_WIDTH * ak_weight_size(format);
    for (int64_t k = first; k < first + count; k++) {
        /* Near its end, a stream turns to its own start in the next panel. */
        int64_t ahead = k * row_size + STREAM_AHEAD;
        ahead += ahead >= spacing * row_size ? (work->product->depth - spacing) * row_size : 0;
        AK_UNROLL
        for (int64_t s = 0; s < streams; s++) {
            vec input = vec_splat(work->a[s * spacing + k]);
            AK_UNROLL
            for (int64_t line = 0; line < row_size; line += AK_CACHE_LINE) {
                prefetch_soon(work->b, s * spacing * row_size + ahead + line);
            }
            AK_UNROLL
            for (int64_t v = 0; v < TILE_VECTORS; v++) {
                int64_t at = (s * spacing + k) * PANEL_WIDTH + v * LANES;
                parts[s][v] = vec_fma(input, load_weights(format, work->b, at), parts[s][v]);
            }
        }
    }
}

/* With block scales, a block of codes is summed as it is, and then scaled. */
AK_INLINE void add_span(vec sums[TILE_VECTORS], const tile_work *work, ak_weight_format format,
                        int streams, int64_t spacing, int64_t first, int64_t count) {
    const uint16_t *scales = work->product->block_scales;
    int64_t panel_scales = work->product->depth / AK_WEIGHT_BLOCK * PANEL_WIDTH;
    vec parts[STREAMS][TILE_VECTORS];
    AK_UNROLL
    for (int i = 0; i < streams * TILE_VECTORS; i++) {
        parts[i / TILE_VECTORS][i % TILE_VECTORS] = vec_splat(0);
    }
    add_steps(parts, work, format, streams, spacing, first, count);
    AK_UNROLL
    for (int64_t s = 0; s < streams; s++) {
        AK_UNROLL
        for (int64_t v = 0; v < TILE_VECTORS; v++) {
            vec scale = vec_splat(1);
            if (format == AK_WEIGHTS_INT8 && scales != NULL) {
                int64_t at = (s * spacing + first) / AK_WEIGHT_BLOCK * PANEL_WIDTH + v * LANES;
                scale = vec_load_half(scales + at, LANES);
                prefetch_later(scales, (at + panel_scales) * (int64_t)sizeof *scales);
            }
            sums[v] = vec_fma(parts[s][v], scale, sums[v]);
        }
    }
}

AK_INLINE void stream_row_as(tile_work work, ak_weight_format format) {
    int64_t depth = work.product->depth;
    int64_t unit = work.product->block_scales != NULL ? AK_WEIGHT_BLOCK : 1;
    int64_t spacing = depth / unit / STREAMS * unit;
    int64_t span = unit > 1 ? unit : depth;
    vec sums[TILE_ROWS][TILE_VECTORS];
    start_sums(&work, sums, 1, TILE_VECTORS);
    for (int64_t k = 0; k < spacing; k += span) {
        add_span(sums[0], &work, format, STREAMS, spacing, k, ak_min(span, spacing - k));
    }
    for (int64_t k = STREAMS * spacing; k < depth; k += span) {
        add_span(sums[0], &work, format, 1, depth, k, ak_min(span, depth - k));
    }
    finish_sums(&work, sums, 1, TILE_VECTORS);
}

static void stream_row(const tile_work *work) {
    switch (work->product->format) {
        TILE_CASE(AK_WEIGHTS_FP32, stream_row_as(*work, AK_WEIGHTS_FP32));
        TILE_CASE(AK_WEIGHTS_FP16, stream_row_as(*work, AK_WEIGHTS_FP16));
        TILE_CASE(AK_WEIGHTS_BF16, stream_row_as(*work, AK_WEIGHTS_BF16));
        TILE_CASE(AK_WEIGHTS_INT8, stream_row_as(*work, AK_WEIGHTS_INT8));
    }
}
