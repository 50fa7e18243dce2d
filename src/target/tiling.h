/* How work is cut up for a chip: output channels over its cores, and tensors over its memory. */
#ifndef AK_TARGET_TILING_H
#define AK_TARGET_TILING_H

#include "target/chip.h"

/* Output channels go in passes; in each, every core takes up to `lanes` of them. */
typedef struct ak_channel_groups {
    int cores; /* both are powers of two */
    int lanes;
    int64_t passes;
} ak_channel_groups;

/* For a dense convolution with `filters` output channels over an image of this size. */
ak_channel_groups ak_group_channels(const ak_chip *chip, int64_t filters, int64_t width,
                                    int64_t height);

/* The same with no more lanes than a core's weight store has room for, at `filter_bytes` each. */
ak_channel_groups ak_fit_channels(const ak_chip *chip, ak_channel_groups groups, int64_t filters,
                                  int64_t filter_bytes);

/* For work in which each output channel reads one input channel, as in a depthwise convolution. */
ak_channel_groups ak_spread_channels(const ak_chip *chip, int64_t channels);

/* The on-chip bytes that intermediate tensors may take. The rest stages what comes by DMA. */
int64_t ak_resident_bytes(const ak_chip *chip);

/* A source of up to this many bytes is staged whole, and so comes from DRAM only once. */
#define AK_WHOLE_SOURCE_BYTES (3 << 19)

/* The multiply array works on patches of this many fp16 pixels, or twice as many in int8. */
#define AK_PATCH_PIXELS 128

/* A chain of layers goes through one strip of an image at a time. Gives the length of a strip on
 * an axis of `extent`, a multiple of `granule`, for which tensors that take `live_bytes` when whole
 * stay on chip. That is `extent` if they fit as they are, and 0 if no strip is small enough. */
int64_t ak_strip_length(const ak_chip *chip, int64_t live_bytes, int64_t extent, int64_t granule);

typedef struct ak_strips {
    bool is_by_columns;
    int64_t length; /* as ak_strip_length gives it */
} ak_strips;

/* Strips of rows if any are small enough, and otherwise of columns. */
ak_strips ak_choose_strips(const ak_chip *chip, int64_t live_bytes, int64_t rows, int64_t columns);

/* The least n for which 2^n >= value. */
int ak_ceil_log2(int64_t value);

#endif
