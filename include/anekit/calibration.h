/* Sample inputs, from which anekit learns how large a model's values get. */
#ifndef ANEKIT_CALIBRATION_H
#define ANEKIT_CALIBRATION_H

#include "anekit/model.h"

typedef struct anekit_calibration anekit_calibration;

/* `directory` holds one sample as NAME.npy for each input, or one sub-folder of such files for each
 * sample. Files are read one sample at a time, when they are used. */
ANEKIT_API anekit_status anekit_calibration_open(const char *directory,
                                                 anekit_calibration **out_calibration);

/* Samples in memory: `arrays_a_sample` arrays for each, one sample after another. The arrays are
 * borrowed, and must outlive the result. */
ANEKIT_API anekit_status anekit_calibration_from_arrays(const anekit_named_array *arrays,
                                                        size_t arrays_a_sample, size_t sample_count,
                                                        anekit_calibration **out_calibration);

ANEKIT_API size_t anekit_calibration_sample_count(const anekit_calibration *calibration);
ANEKIT_API void anekit_calibration_free(anekit_calibration *calibration);

#endif
