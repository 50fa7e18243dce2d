/* The fp32 kernels of the cpu engine, as one table for each instruction set.
 *
 * Each is written once, in this folder's *_body.h files, on the vocabulary of kernels/simd. They
 * run on one thread and never allocate. Strides count elements. */
#ifndef AK_KERNELS_FP32_KERNELS_H
#define AK_KERNELS_FP32_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/fp32/training.h"
#include "kernels/isa.h"

typedef enum ak_move {
    AK_MOVE_8,
    AK_MOVE_16,
    AK_MOVE_32,
    AK_MOVE_WIDEN, /* fp16 to fp32 */
    AK_MOVE_WIDEN_BF16,
    AK_MOVE_NARROW, /* fp32 to fp16 */
} ak_move;

/* `rows` and `columns` are those of the destination. */
typedef struct ak_plane_move {
    void *to;
    int64_t to_stride;
    const void *from;
    int64_t from_stride;
    int64_t rows;
    int64_t columns;
} ak_plane_move;

/* int8 weights may have a scale for each this many steps of depth. */
#define AK_WEIGHT_BLOCK 32

/* A product of codes has at most this many rows, and needs twice as many more floats in `widened`.
 */
#define AK_MOST_CODE_ROWS 512

typedef enum ak_weight_format {
    AK_WEIGHTS_FP32,
    AK_WEIGHTS_FP16,
    AK_WEIGHTS_BF16,
    AK_WEIGHTS_INT8,
} ak_weight_format;

static inline int64_t ak_weight_size(ak_weight_format format) {
    if (format == AK_WEIGHTS_FP32) {
        return 4;
    }
    return format == AK_WEIGHTS_INT8 ? 1 : 2;
}

#define AK_CACHE_LINE 64

/* Evenly spaced runs of memory that a product brings into the cache as it works. */
typedef struct ak_lookahead {
    const void *start;
    int64_t runs;
    int64_t run_stride; /* in bytes */
    int64_t run_lines;
} ak_lookahead;

/* c = clamp(a * b * scales + bias + addend), for one panel of columns. */
typedef struct ak_panel_product {
    int64_t rows;
    int64_t depth;
    int columns;    /* at most panel_width */
    const float *a; /* [rows, depth] */
    int64_t a_stride;
    const void *b;    /* [depth, panel_width], readable to the end of each row */
    int64_t b_stride; /* 0, or that of an fp32 `b` that is not packed; it needs a whole tile */
    ak_weight_format format;
    const uint16_t *block_scales; /* null, or fp16 [depth / AK_WEIGHT_BLOCK, panel_width] */
    bool follows_same_a; /* for codes: `a` and `widened` are as the call before left them */
    float *widened;      /* room for `b` in fp32, if it is narrower or not packed */
    float *c;
    int64_t c_stride;
    const float *scales; /* these two are null, or hold one for each column */
    const float *bias;
    const float *addend; /* null, or [rows, columns]; may be `c` */
    int64_t addend_stride;
    bool clamps;
    float low;
    float high;
    const void *upcoming; /* bytes to bring into the cache meanwhile */
    int64_t upcoming_size;
    ak_lookahead next_b; /* these two are for floats, in place of `upcoming` */
    ak_lookahead next_a; /* one run with each tile, as far as it gets */
} ak_panel_product;

/* reals = (codes - zero_point) * scale, in either direction. To quantize, the scale is positive and
 * normal. */
typedef struct ak_code_move {
    float scale;
    int zero_point;
    bool is_unsigned;
    bool holds_sums; /* `reals` come straight from a product */
    int64_t rows;
    int64_t columns;
    float *reals;
    const uint16_t *halves; /* null, or what to quantize in place of `reals` */
    int64_t real_stride;
    int8_t *codes;
    int64_t code_stride;
} ak_code_move;

typedef struct ak_vector_product {
    const void *matrix; /* [rows, columns] */
    bool is_half;
    int64_t stride;
    int64_t rows;
    int64_t columns;
    const float *vector;
    float *out;
} ak_vector_product;

typedef enum ak_map_op {
    AK_MAP_ADD,
    AK_MAP_SUB,
    AK_MAP_MUL,
    AK_MAP_DIV,
    AK_MAP_MAX,
    AK_MAP_MIN,
    AK_MAP_PRELU,  /* x < 0 ? x * y : x */
    AK_MAP_AFFINE, /* x * alpha + beta; from here on there is no y */
    AK_MAP_CLAMP,  /* to [alpha, beta] */
    AK_MAP_ROUND_HALF,
    AK_MAP_ABS,
    AK_MAP_SIGN,
    AK_MAP_SQUARE,
    AK_MAP_SQRT,
    AK_MAP_RSQRT,   /* of x + alpha */
    AK_MAP_INVERSE, /* of x + alpha */
    AK_MAP_EXP,
    AK_MAP_SIGMOID,
    AK_MAP_SWISH, /* x * sigmoid(alpha * x) */
    AK_MAP_TANH,
    AK_MAP_ELU, /* x < 0 ? alpha * (exp(x) - 1) : x */
    AK_MAP_GELU,
    AK_MAP_GELU_TANH,
    AK_MAP_COUNT,
} ak_map_op;

typedef struct ak_map_source {
    const void *data;
    int64_t stride;
    bool is_half;
    bool is_repeated; /* one fp32 element serves the whole row */
} ak_map_source;

/* One elementwise op on a block. `out` may be one of the sources. */
typedef struct ak_map {
    ak_map_op op;
    float alpha;
    float beta;
    int64_t rows;
    int64_t columns;
    ak_map_source x;
    ak_map_source y;
    float *out;
    int64_t out_stride;
} ak_map;

typedef enum ak_row_op {
    AK_ROW_SUM, /* these four give one result for a row, times `scale` */
    AK_ROW_SUM_SQUARE,
    AK_ROW_MAX,
    AK_ROW_MIN,
    AK_ROW_SOFTMAX,
    AK_ROW_SOFTMAX_GRADIENT, /* scale * weights * (x - sum(x * weights)) */
    AK_ROW_NORMALIZE,        /* layer norm */
} ak_row_op;

/* An op on each of `rows` dense rows. */
typedef struct ak_rows {
    ak_row_op op;
    int64_t rows;
    int64_t columns;
    const float *x;
    float *out;
    float scale;
    float epsilon;
    const float *gamma; /* either may be null */
    const float *beta;
    const float *weights; /* laid out as `x` */
} ak_rows;

/* One block of keys in a streaming softmax whose queries lie along the columns. It turns scores
 * into weights under the running maximum, and rescales what was summed under the old one. */
typedef struct ak_softmax_block {
    float *scores; /* [keys, panel_width] */
    int64_t keys;
    int columns;
    float *maximum; /* [panel_width]; from -FLT_MAX, so that a block of masked keys gives zeros */
    float *total;   /* [panel_width] */
    float *sums;    /* [sum_rows, panel_width] */
    int64_t sum_rows;
} ak_softmax_block;

typedef enum ak_tap_op {
    AK_TAP_MAX,
    AK_TAP_MEAN,
    AK_TAP_WEIGHTED, /* a depthwise convolution */
} ak_tap_op;

typedef struct ak_tap {
    int64_t input;  /* offset of the pixel that it reads */
    int64_t weight; /* offset of its row of weights */
} ak_tap;

/* A window applied channel by channel, for a run of channel-last pixels with the same taps. */
typedef struct ak_tap_run {
    ak_tap_op op;
    int64_t pixels;
    int64_t channels;
    const float *x;
    int64_t x_step;
    float *out; /* [pixels, channels] */
    const ak_tap *taps;
    int64_t tap_count;
    float scale;
    const float *weights;
    const float *scales; /* these two may be null, and apply to the sum in this order */
    const float *bias;
    float low;
    float high;
} ak_tap_run;

/* Winograd's F(4x4, 3x3): a tile of 6x6 inputs gives 4x4 outputs with 36 products, not 144. */
#define AK_WINOGRAD_IN 6
#define AK_WINOGRAD_OUT 4
#define AK_WINOGRAD_POINTS 36

/* One channel-last tile and its 36 points. Only pixels in [top, bottom) x [left, right) exist. */
typedef struct ak_winograd_tile {
    float *pixels; /* the one at (top, left) */
    int64_t row_stride;
    int64_t column_stride;
    int top;
    int bottom;
    int left;
    int right;
    int64_t channels;
    float *points; /* [36, channels] */
    int64_t point_stride;
    const float *bias;   /* for outputs; may be null */
    const float *addend; /* for outputs; null, or laid out as `pixels` */
    float low;
    float high;
} ak_winograd_tile;

typedef struct ak_kernels {
    int lanes;
    int tile_rows;      /* products are quickest in multiples of this */
    int code_tile_rows; /* the same for code_product */
    int panel_width;
    int panel_depth; /* the most that one ak_panel_product should be given */
    void (*copy_rows)(ak_move move, const ak_plane_move *plane);
    void (*transpose)(ak_move move, const ak_plane_move *plane);
    void (*panel_product)(const ak_panel_product *product);
    /* May be null. Each element of `a` and `b` is four int8 codes, summed exactly; it needs scales.
     */
    void (*code_product)(const ak_panel_product *product);
    void (*quantize)(const ak_code_move *move);
    void (*dequantize)(const ak_code_move *move);
    void (*dot_rows)(const ak_vector_product *product);   /* matrix times vector */
    void (*weigh_rows)(const ak_vector_product *product); /* vector times matrix */
    void (*map)(const ak_map *map);
    void (*rows)(const ak_rows *rows);
    void (*softmax_block)(const ak_softmax_block *block);
    void (*taps)(const ak_tap_run *run);
    /* From [9, count] to [36, count], where count is a multiple of `lanes`. */
    void (*winograd_weights)(const float *taps, int64_t count, float *points, int64_t point_stride);
    void (*winograd_input)(const ak_winograd_tile *tile);
    void (*winograd_output)(const ak_winograd_tile *tile);
    ak_gradient_summary (*add_gradients)(const ak_gradient_block *block);
    void (*adamw)(const ak_adamw_run *run);
    void (*fold_logits)(const ak_logit_tile *tile);
    void (*logit_gradients)(const ak_logit_tile *tile);
} ak_kernels;

extern const ak_kernels ak_kernels_scalar;
extern const ak_kernels ak_kernels_neon;
extern const ak_kernels ak_kernels_avx2;
extern const ak_kernels ak_kernels_avx512;

/* The table for ak_isa_current(). */
const ak_kernels *ak_kernels_current(void);

#endif
