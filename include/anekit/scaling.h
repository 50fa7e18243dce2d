/* Range scaling: powers of two that keep a model's values where the Neural Engine is accurate. */
#ifndef ANEKIT_SCALING_H
#define ANEKIT_SCALING_H

#include "anekit/calibration.h"
#include "anekit/legalize.h"

typedef struct anekit_scaling_summary {
    size_t sums_raised;   /* whose products would have vanished */
    size_t sums_lowered;  /* that might have overflowed */
    size_t values_scaled; /* results of other ops that are held at another scale */
    size_t ops_added;     /* to change the scales of values at run time */
} anekit_scaling_summary;

/* anekit_legalize, with the ranges that `calibration` shows taken into account. In exact arithmetic
 * the new model computes what the old one does. It holds one function, the default one unless the
 * options name another, and has a warning for each value that overflows and could not be scaled.
 * Weights must be present. `out_summary` may be null. */
ANEKIT_API anekit_status anekit_legalize_calibrated(const anekit_model *model,
                                                    const anekit_legalize_options *options,
                                                    const anekit_calibration *calibration,
                                                    anekit_model **out_model,
                                                    anekit_scaling_summary *out_summary);

#endif
