/* metrics.jsonl, which has a line for each step, and the losses in it. */
#ifndef AK_TRAIN_RUN_METRICS_H
#define AK_TRAIN_RUN_METRICS_H

#include "anekit/train.h"
#include "base/text.h"

/* A loss that is not known is NaN. */
typedef struct ak_loss_point {
    int64_t step;
    double loss;
    double validation_loss;
} ak_loss_point;

/* A zeroed ak_metrics may be closed. */
typedef struct ak_metrics {
    const char *path; /* null until it is open */
    int descriptor;
    int64_t size;
    ak_loss_point *points;
    size_t count;
    size_t capacity;
    ak_text line;
} ak_metrics;

/* Keeps the whole lines up to `step`, and drops those that a killed run wrote after it. */
anekit_status ak_metrics_open(const char *path, int64_t step, ak_metrics *metrics);
void ak_metrics_close(ak_metrics *metrics);

/* A line is written whole or not at all. */
anekit_status ak_metrics_append(ak_metrics *metrics, const anekit_progress *progress);

/* Puts the lines on the disk, so that a checkpoint is never ahead of them. */
anekit_status ak_metrics_sync(const ak_metrics *metrics);

#endif
