/* The chips, as data. */
#ifndef AK_TARGET_CHIP_H
#define AK_TARGET_CHIP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef enum ak_chip_id {
    AK_CHIP_M1,
    AK_CHIP_M2,
    AK_CHIP_M3,
    AK_CHIP_M4,
    AK_CHIP_M5,
    AK_CHIP_M6,
    AK_CHIP_COUNT,
} ak_chip_id;

/* Several chips, one bit each. */
typedef unsigned ak_chip_set;
#define AK_CHIP_BIT(id) (1U << (id))
#define AK_ALL_CHIPS (AK_CHIP_BIT(AK_CHIP_COUNT) - 1)

typedef struct ak_chip {
    ak_chip_id id;
    const char *name;         /* as --chip takes it: "m4" */
    const char *label;        /* as prose writes it: "M4" */
    const char *architecture; /* as Apple's compiler names the base chip's engine: "h16g" */
    int hwx_subtype;
    int descriptor_version;

    /* What the compiler accepts. Where reports differ, these are the stricter figure. */
    int64_t max_extent; /* of a height or a width */
    int64_t max_channels;
    int64_t max_contraction; /* of a matmul, or the input channels of a conv */
    int64_t max_depthwise_channels;
    int max_kernel_width;
    int max_kernel_height;
    int refused_dilations[2]; /* from and to; zero where none are */
    bool has_resize;          /* and reflected padding */
    bool has_sin_cos;

    /* How it computes. */
    bool uses_winograd;      /* F(2,3) along the width, for a 3x3 conv of stride 1 */
    bool has_lossy_slices;   /* a slice from inside the last axis passes through fixed point */
    bool has_short_softplus; /* it gives 0 for inputs above about 10.4 */

    /* How fast it is. */
    int engines;
    int cores;                   /* of each engine */
    int macs_per_cycle;          /* fp16 multiply-adds of each core */
    double clock_ghz;            /* for M2 and M3, what the measured peak implies */
    double int8_speedup;         /* of W8A8 over fp16; 1 where there is no packed mode */
    bool streams_int8_weights;   /* otherwise they are expanded when the program is compiled */
    double dispatch_us;          /* the least that an empty call has been seen to cost */
    double dram_gb_per_s;        /* of the base chip */
    double weight_gb_per_s;      /* weight streaming on the base chip */
    int64_t operand_bytes;       /* on-chip memory of each engine */
    int64_t weight_bytes_a_core; /* on-chip weight store */
} ak_chip;

const ak_chip *ak_chip_get(ak_chip_id id);

/* Reads "m1" to "m6" in either case. A null name gives the default chip. */
anekit_status ak_chip_find(const char *name, const ak_chip **out_chip);

/* This Mac's chip, or M4 on any other machine. */
const ak_chip *ak_chip_default(void);

/* The chip of a processor's name, such as "Apple M3 Pro". One newer than the table gives the
 * newest; null if it is not Apple silicon. */
const ak_chip *ak_chip_from_brand(const char *brand);

/* Of one engine, in fp16, counting a multiply-add as two. */
double ak_chip_peak_flops(const ak_chip *chip);

#endif
