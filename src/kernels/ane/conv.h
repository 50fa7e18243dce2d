/* Convolution, and so every matrix product, with the arithmetic that tile.h describes.
 *
 * Operands are strided in any way; every step counts elements, and may be zero or negative. Terms
 * are added channel by channel, and within a channel tap by tap. The order matters only to
 * overflow. For int8 operands, pass ak_ane_code of each and set `scales`: the sum is then an exact
 * int32. */
#ifndef AK_KERNELS_ANE_CONV_H
#define AK_KERNELS_ANE_CONV_H

#include "base/pool.h"
#include "kernels/ane/half.h"
#include "kernels/ane/kernels.h"

typedef enum ak_ane_axis_id {
    AK_ANE_BATCH,
    AK_ANE_DEPTH,
    AK_ANE_HEIGHT,
    AK_ANE_WIDTH,
    AK_ANE_AXES,
} ak_ane_axis_id;

typedef struct ak_ane_steps {
    int64_t input;
    int64_t weight;
    int64_t output;
} ak_ane_steps;

typedef struct ak_ane_loop {
    int64_t count;
    ak_ane_steps steps;
} ak_ane_loop;

/* Output o and tap t read input (o * stride + t * dilation - pad) / spread, or zero where that is
 * outside the input or not a whole number. */
typedef struct ak_ane_axis {
    int64_t inputs;
    int64_t outputs;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
    int64_t spread; /* the stride of a transposed convolution */
    ak_ane_steps steps;
} ak_ane_axis;

typedef struct ak_ane_conv {
    ak_ane_loop groups;   /* independent products */
    ak_ane_loop filters;  /* the output channels of one group */
    ak_ane_loop channels; /* its input channels */
    ak_ane_axis axes[AK_ANE_AXES];

    const uint16_t *input;
    const uint16_t *weights;
    /* These two are optional, with one entry for each filter of each group. Without scales a bias
     * is where the sum starts. With them the result is sum * scale + bias, the sum in units. */
    const uint16_t *biases;
    const double *scales;

    /* One of these two is set: the results rounded to fp16, or exact and perhaps infinite. */
    uint16_t *output;
    double *exact_output;

    bool allows_winograd; /* the chip uses it, where the shape permits */
} ak_ane_conv;

/* Where the work is done. */
typedef struct ak_ane_workshop {
    const ak_ane_kernels *kernels;
    ak_pool *pool;
    void *scratch;         /* ak_ane_conv_scratch bytes, aligned to AK_ALIGNMENT */
    ak_ane_losses *losses; /* optional, and added to; counting takes about twice the time */
} ak_ane_workshop;

/* A product of one input and one weight, for the caller to enlarge. */
ak_ane_conv ak_ane_conv_unit(void);

/* Depends on the shape and on whether `scales` is set, not on the other pointers. */
size_t ak_ane_conv_scratch(const ak_ane_conv *conv, int threads);

void ak_ane_conv_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop);

/* The operand that stands for an 8-bit code less its zero point. Two of them multiply to a whole
 * number of units, and never fall below the cut-off. */
static inline uint16_t ak_ane_code(int32_t code) {
    return ak_ane_round(code * 0x1p-8);
}

#endif
