/* The three transforms of F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity. Each is applied
 * down the columns and then along the rows. */
#include "kernels/fp32/math_body.h"

#define IN AK_WINOGRAD_IN
#define OUT AK_WINOGRAD_OUT

/* a * factor + b */
AK_INLINE vec times_plus(vec a, float factor, vec b) {
    return vec_fma(a, vec_splat(factor), b);
}

AK_INLINE void transform_taps(const vec g[3], vec out[IN]) {
    vec ends = vec_mul(vec_add(g[0], g[2]), vec_splat(-1.0F / 6));
    vec wide_ends = times_plus(g[0], 1.0F / 24, vec_mul(g[2], vec_splat(1.0F / 6)));
    out[0] = vec_mul(g[0], vec_splat(0.25F));
    out[1] = times_plus(g[1], -1.0F / 6, ends);
    out[2] = times_plus(g[1], 1.0F / 6, ends);
    out[3] = times_plus(g[1], 1.0F / 12, wide_ends);
    out[4] = times_plus(g[1], -1.0F / 12, wide_ends);
    out[5] = g[2];
}

AK_INLINE void transform_inputs(const vec d[IN], vec out[IN]) {
    vec even = times_plus(d[2], -4, d[4]);
    vec odd = times_plus(d[1], -4, d[3]);
    vec wide_even = vec_sub(d[4], d[2]);
    vec wide_odd = vec_sub(d[3], d[1]);
    out[0] = times_plus(d[0], 4, times_plus(d[2], -5, d[4]));
    out[1] = vec_add(even, odd);
    out[2] = vec_sub(even, odd);
    out[3] = times_plus(wide_odd, 2, wide_even);
    out[4] = times_plus(wide_odd, -2, wide_even);
    out[5] = times_plus(d[1], 4, times_plus(d[3], -5, d[5]));
}

AK_INLINE void transform_sums(const vec m[IN], vec out[OUT]) {
    vec sum = vec_add(m[1], m[2]);
    vec difference = vec_sub(m[1], m[2]);
    vec wide_sum = vec_add(m[3], m[4]);
    vec wide_difference = vec_sub(m[3], m[4]);
    out[0] = vec_add(vec_add(m[0], sum), wide_sum);
    out[1] = times_plus(wide_difference, 2, difference);
    out[2] = times_plus(wide_sum, 4, sum);
    out[3] = vec_add(times_plus(wide_difference, 8, difference), m[5]);
}

AK_INLINE void store_points(float *points, int64_t stride, const vec row[IN], int count) {
    AK_UNROLL
    for (int j = 0; j < IN; j++) {
        vec_store(points + j * stride, row[j], count);
    }
}

static void winograd_weights(const float *taps, int64_t count, float *points,
                             int64_t point_stride) {
    for (int64_t at = 0; at < count; at += LANES) {
        vec columns[3][IN];
        AK_UNROLL
        for (int j = 0; j < 3; j++) {
            const float *top = taps + j * count + at;
            vec g[3] = {vec_load(top, LANES), vec_load(top + 3 * count, LANES),
                        vec_load(top + 6 * count, LANES)};
            transform_taps(g, columns[j]);
        }
        AK_UNROLL
        for (int64_t i = 0; i < IN; i++) {
            vec row[IN];
            transform_taps((vec[3]){columns[0][i], columns[1][i], columns[2][i]}, row);
            store_points(points + i * IN * point_stride + at, point_stride, row, LANES);
        }
    }
}

AK_INLINE bool has_pixel(const ak_winograd_tile *tile, int i, int j) {
    return i >= tile->top && i < tile->bottom && j >= tile->left && j < tile->right;
}

AK_INLINE int64_t pixel_offset(const ak_winograd_tile *tile, int i, int j) {
    return (i - tile->top) * tile->row_stride + (j - tile->left) * tile->column_stride;
}

AK_INLINE void input_lanes(const ak_winograd_tile *tile, int64_t channel, int count) {
    vec rows[IN][IN];
    for (int j = 0; j < IN; j++) {
        vec d[IN];
        vec column[IN];
        AK_UNROLL
        for (int i = 0; i < IN; i++) {
            d[i] = has_pixel(tile, i, j)
                       ? vec_load(tile->pixels + pixel_offset(tile, i, j) + channel, count)
                       : vec_splat(0);
        }
        transform_inputs(d, column);
        AK_UNROLL
        for (int i = 0; i < IN; i++) {
            rows[i][j] = column[i];
        }
    }
    for (int64_t i = 0; i < IN; i++) {
        vec row[IN];
        transform_inputs(rows[i], row);
        store_points(tile->points + i * IN * tile->point_stride + channel, tile->point_stride, row,
                     count);
    }
}

AK_INLINE void output_lanes(const ak_winograd_tile *tile, int64_t channel, int count) {
    vec rows[OUT][IN];
    for (int j = 0; j < IN; j++) {
        vec m[IN];
        vec column[OUT];
        AK_UNROLL
        for (int i = 0; i < IN; i++) {
            m[i] = vec_load(tile->points + (i * IN + j) * tile->point_stride + channel, count);
        }
        transform_sums(m, column);
        AK_UNROLL
        for (int i = 0; i < OUT; i++) {
            rows[i][j] = column[i];
        }
    }
    vec bias = tile->bias != NULL ? vec_load(tile->bias + channel, count) : vec_splat(0);
    for (int i = 0; i < tile->bottom; i++) {
        vec row[OUT];
        transform_sums(rows[i], row);
        AK_UNROLL
        for (int j = 0; j < OUT; j++) {
            if (j >= tile->right) {
                continue;
            }
            int64_t offset = i * tile->row_stride + j * tile->column_stride + channel;
            vec sum = vec_add(row[j], bias);
            if (tile->addend != NULL) {
                sum = vec_add(sum, vec_load(tile->addend + offset, count));
            }
            sum = vec_clamp(sum, vec_splat(tile->low), vec_splat(tile->high));
            vec_store(tile->pixels + offset, sum, count);
        }
    }
}

static void winograd_input(const ak_winograd_tile *shared) {
    const ak_winograd_tile tile = *shared;
    int64_t channel = 0;
    for (; channel + LANES <= tile.channels; channel += LANES) {
        input_lanes(&tile, channel, LANES);
    }
    if (channel < tile.channels) {
        input_lanes(&tile, channel, lanes_at(channel, tile.channels));
    }
}

/* An output tile starts at its top left pixel. */
static void winograd_output(const ak_winograd_tile *shared) {
    const ak_winograd_tile tile = *shared;
    int64_t channel = 0;
    for (; channel + LANES <= tile.channels; channel += LANES) {
        output_lanes(&tile, channel, LANES);
    }
    if (channel < tile.channels) {
        output_lanes(&tile, channel, lanes_at(channel, tile.channels));
    }
}
