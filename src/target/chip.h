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

/* The forms of a generation have the same engine, and differ in their path to memory. An Ultra has
 * two, but they take separate calls. */
typedef enum ak_chip_form {
    AK_FORM_BASE,
    AK_FORM_PRO,
    AK_FORM_MAX,
    AK_FORM_ULTRA,
    AK_FORM_COUNT,
} ak_chip_form;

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

    /* What it is made of. The rates that it reaches are in cost/parameters.def. */
    int engines;                /* that can share one call */
    int cores;                  /* of each engine */
    int macs_per_cycle;         /* fp16 multiply-adds of each core */
    double clock_ghz;           /* for M2 and M3, what the measured peak implies */
    bool packs_int8;            /* W8A8 has a faster mode of its own */
    bool streams_int8_weights;  /* otherwise they are expanded when the program is compiled */
    bool streams_block_weights; /* the same, for blocks of fewer bits */
    bool has_dma_notch;         /* weights of certain sizes stream slowly */
    double dram_gb_per_s[AK_FORM_COUNT];
    int64_t operand_bytes;       /* on-chip memory of each engine */
    int64_t weight_bytes_a_core; /* on-chip weight store */
} ak_chip;

const ak_chip *ak_chip_get(ak_chip_id id);

typedef struct ak_variant {
    const ak_chip *chip;
    ak_chip_form form;
} ak_variant;

/* "M4" or "M4 Pro". */
const char *ak_variant_label(ak_variant variant);

/* Reads "m4", "M4 Pro", "m4-pro", "Apple M4 Pro" and the like. A null name gives the default. */
anekit_status ak_variant_find(const char *name, ak_variant *out_variant);

/* The same, for a caller to whom the form does not matter. */
anekit_status ak_chip_find(const char *name, const ak_chip **out_chip);

/* This Mac's chip, or M4 on any other machine. */
const ak_chip *ak_chip_default(void);

/* The chip of a processor's name, such as "Apple M3 Pro". One newer than the table gives the
 * newest; the chip is null if it is not Apple silicon. */
ak_variant ak_variant_from_brand(const char *brand);

/* Of one engine, in fp16, counting a multiply-add as two. */
double ak_chip_peak_flops(const ak_chip *chip);

#endif
