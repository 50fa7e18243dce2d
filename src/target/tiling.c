#include "target/tiling.h"

#include "base/checked.h"

#define MOST_LANES 16

/* A small image leaves a core's accumulators free for twice as many channels. */
#define SMALL_SIDE 8
#define MOST_LANES_WHEN_SMALL 32

/* The part of the on-chip memory, as 1/n, that is kept for staging or lost to padded rows. */
#define STAGING_SHARE 16
#define PADDING_SHARE 32

int ak_ceil_log2(int64_t value) {
    return value <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)value - 1);
}

static ak_channel_groups group_up_to(const ak_chip *chip, int64_t filters, int most_lanes) {
    int64_t cores = (int64_t)1 << ak_ceil_log2(ak_min(filters, chip->cores));
    int64_t lanes = (int64_t)1 << ak_ceil_log2(ak_min(ak_ceil_div(filters, cores), most_lanes));
    return (ak_channel_groups){(int)cores, (int)lanes, ak_ceil_div(filters, cores * lanes)};
}

ak_channel_groups ak_group_channels(const ak_chip *chip, int64_t filters, int64_t width,
                                    int64_t height) {
    bool is_small = width <= SMALL_SIDE && height <= SMALL_SIDE;
    return group_up_to(chip, filters, is_small ? MOST_LANES_WHEN_SMALL : MOST_LANES);
}

ak_channel_groups ak_fit_channels(const ak_chip *chip, ak_channel_groups groups, int64_t filters,
                                  int64_t filter_bytes) {
    while (groups.lanes > 1 && filter_bytes > chip->weight_bytes_a_core / groups.lanes) {
        groups.lanes /= 2;
    }
    return group_up_to(chip, filters, groups.lanes);
}

ak_channel_groups ak_spread_channels(const ak_chip *chip, int64_t channels) {
    return group_up_to(chip, channels, 1);
}

int64_t ak_resident_bytes(const ak_chip *chip) {
    return chip->operand_bytes - chip->operand_bytes / STAGING_SHARE;
}

int64_t ak_strip_length(const ak_chip *chip, int64_t live_bytes, int64_t extent, int64_t granule) {
    int64_t room = ak_resident_bytes(chip) - chip->operand_bytes / PADDING_SHARE;
    if (live_bytes <= room) {
        return extent;
    }
    int64_t longest = room / ak_ceil_div(live_bytes, extent) / granule * granule;
    if (longest == 0) {
        return 0;
    }
    /* Strips of equal length, so that the last is not a sliver. */
    return ak_round_up(ak_ceil_div(extent, ak_ceil_div(extent, longest)), granule);
}

ak_strips ak_choose_strips(const ak_chip *chip, int64_t live_bytes, int64_t rows, int64_t columns) {
    int64_t length = ak_strip_length(chip, live_bytes, rows, 1);
    if (length > 0) {
        return (ak_strips){false, length};
    }
    return (ak_strips){true, ak_strip_length(chip, live_bytes, columns, AK_PATCH_PIXELS)};
}
