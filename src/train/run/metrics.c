#include "train/run/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json_write.h"

#define DIGITS 9

static anekit_status add_point(ak_metrics *metrics, ak_loss_point point) {
    AK_TRY(ak_reserve(&metrics->points, &metrics->capacity, metrics->count + 1, sizeof point));
    metrics->points[metrics->count++] = point;
    return ANEKIT_OK;
}

/* A line that is not JSON has step 0. */
static anekit_status read_point(const char *text, size_t size, ak_loss_point *out_point) {
    json_t *line = NULL;
    json_error_t error;
    anekit_status status = ak_json_parse(text, size, 0, &line, &error);
    *out_point = (ak_loss_point){json_integer_value(json_object_get(line, "step")),
                                 ak_json_number_or_nan(json_object_get(line, "loss")),
                                 ak_json_number_or_nan(json_object_get(line, "val_loss"))};
    json_decref(line);
    return status == ANEKIT_INVALID_DATA ? ANEKIT_OK : status;
}

static anekit_status copy_lines(ak_metrics *metrics, const ak_bytes *old, int64_t last_step,
                                ak_file_writer *writer) {
    const char *line = old->data;
    const char *end = line + old->size;
    int64_t previous = 0;
    for (const char *line_break; (line_break = memchr(line, '\n', (size_t)(end - line))) != NULL;
         line = line_break + 1) {
        size_t size = (size_t)(line_break + 1 - line);
        ak_loss_point point;
        AK_TRY(read_point(line, size, &point));
        if (point.step > previous && point.step <= last_step) {
            AK_TRY(add_point(metrics, point));
            ak_file_append(writer, line, size);
            previous = point.step;
        }
    }
    metrics->size = (int64_t)writer->size;
    return ANEKIT_OK;
}

static anekit_status keep_lines(ak_metrics *metrics, const char *path, int64_t last_step) {
    ak_bytes *old = NULL;
    AK_TRY(ak_bytes_map(path, &old));
    ak_file_writer writer;
    anekit_status status = ak_file_begin(path, &writer);
    if (status == ANEKIT_OK) {
        status = copy_lines(metrics, old, last_step, &writer);
    }
    ak_bytes_release(old);
    status = status == ANEKIT_OK ? ak_file_commit(&writer) : status;
    ak_file_discard(&writer);
    return status;
}

static anekit_status write_failure(const char *path) {
    return ak_fail(ANEKIT_IO_ERROR, "%s: cannot write: %s", path, strerror(errno));
}

anekit_status ak_metrics_open(const char *path, int64_t step, ak_metrics *metrics) {
    if (ak_path_exists(path)) {
        AK_TRY(keep_lines(metrics, path, step));
    }
    metrics->descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (metrics->descriptor < 0) {
        return write_failure(path);
    }
    metrics->path = path;
    return ANEKIT_OK;
}

void ak_metrics_close(ak_metrics *metrics) {
    if (metrics->path != NULL) {
        (void)close(metrics->descriptor);
    }
    ak_free(metrics->points);
    ak_text_free(&metrics->line);
    *metrics = (ak_metrics){0};
}

static json_t *line_json(const anekit_progress *progress) {
    const anekit_update *update = &progress->update;
    json_t *line = json_pack("{sI so}", "step", (json_int_t)progress->step, "loss",
                             ak_json_number(update->loss));
    if (progress->validated_step == progress->step) {
        ak_json_set(&line, "val_loss", ak_json_number(progress->validation_loss));
    }
    if (progress->step == 1 && progress->validation_tokens > 0) {
        ak_json_set(&line, "initial_val_loss", ak_json_number(progress->initial_validation_loss));
    }
    ak_json_set(&line, "tokens_per_s", ak_json_number(progress->tokens_per_second));
    ak_json_set(&line, "lr", ak_json_number(progress->learning_rate));
    ak_json_set(&line, "grad_norm", ak_json_number(update->gradient_norm));
    ak_json_set(&line, "loss_scale", ak_json_number(update->loss_scale));
    if (update->skipped != NULL) {
        ak_json_set(&line, "skipped", json_string(update->skipped));
    }
    return line;
}

static anekit_status write_line(ak_metrics *metrics) {
    const ak_text *line = &metrics->line;
    for (size_t done = 0; done < line->size;) {
        ssize_t written = write(metrics->descriptor, line->data + done, line->size - done);
        if (written < 0 && errno != EINTR) {
            anekit_status status = write_failure(metrics->path);
            /* Should this fail too, resuming drops the torn line. */
            (void)!ftruncate(metrics->descriptor, metrics->size);
            return status;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    metrics->size += (int64_t)line->size;
    return ANEKIT_OK;
}

anekit_status ak_metrics_append(ak_metrics *metrics, const anekit_progress *progress) {
    json_t *line = line_json(progress);
    metrics->line.size = 0;
    anekit_status status = ak_json_append_line(&metrics->line, line, JSON_REAL_PRECISION(DIGITS));
    json_decref(line);
    AK_TRY(status);
    AK_TRY(write_line(metrics));
    bool is_validated = progress->validated_step == progress->step;
    return add_point(metrics, (ak_loss_point){progress->step, progress->update.loss,
                                              is_validated ? progress->validation_loss : NAN});
}

anekit_status ak_metrics_sync(const ak_metrics *metrics) {
    return fsync(metrics->descriptor) == 0 ? ANEKIT_OK : write_failure(metrics->path);
}
