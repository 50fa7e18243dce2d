/* The loss curve, as SVG. */
#ifndef AK_TRAIN_RUN_CURVE_H
#define AK_TRAIN_RUN_CURVE_H

#include "train/run/metrics.h"

anekit_status ak_curve_save(const char *path, const ak_metrics *metrics,
                            const anekit_progress *progress);

#endif
