/* Custom activations: any pointwise function as one of the Neural Engine's 33-knot tables.
 *
 * A table is linear between knots that are a power of two apart, and along one more line on each
 * side of them. The fit chooses the spacing, the origin, the symmetry and the knots. */
#ifndef ANEKIT_ACTIVATION_H
#define ANEKIT_ACTIVATION_H

#include "anekit/hwx.h"

/* The 128 bytes, as a program stores them. */
typedef struct anekit_activation {
    uint16_t words[64];
} anekit_activation;

/* The table's error, with the hardware's rounding, over every fp16 input from `low` to `high`. */
typedef struct anekit_activation_error {
    double low;
    double high;
    int64_t inputs; /* how many those are; 0 for a table that was loaded and not fitted */
    double max_error;
    double worst_input;
    double rms_error; /* weighted evenly along the interval */
} anekit_activation_error;

typedef double anekit_pointwise(void *user, double x);

/* Fits `function` from `low` to `high`, where it must be finite and within the range of fp16.
 * Outside, the table goes on along straight lines. `out_error` may be null. */
ANEKIT_API anekit_status anekit_activation_fit(anekit_pointwise *function, void *user, double low,
                                               double high, anekit_activation *out_table,
                                               anekit_activation_error *out_error);

/* The same for the function that is linear between `count` points, given in any order. */
ANEKIT_API anekit_status anekit_activation_fit_samples(const double *x, const double *y,
                                                       size_t count, anekit_activation *out_table,
                                                       anekit_activation_error *out_error);

/* Loads a table's 128 bytes, or else fits samples: an .npy file of shape [N, 2], or text with an x
 * and a y on each line. */
ANEKIT_API anekit_status anekit_activation_load(const char *path, anekit_activation *out_table,
                                                anekit_activation_error *out_error);
ANEKIT_API anekit_status anekit_activation_save(const char *path, const anekit_activation *table);

/* What the hardware gives for `x`, rounded to fp16. */
ANEKIT_API double anekit_activation_apply(const anekit_activation *table, double x);

/* The table of a task. Fails with ANEKIT_NOT_FOUND if it has none. */
ANEKIT_API anekit_status anekit_hwx_get_table(const anekit_hwx *hwx, size_t task,
                                              anekit_activation *out_table);

/* Makes `table` the activation of a task on the convolution engine, and of no other task. On H13
 * the task must have a table already. */
ANEKIT_API anekit_status anekit_hwx_set_table(anekit_hwx *hwx, size_t task,
                                              const anekit_activation *table);

#endif
