/* The request queue: a ring of slots, and one worker that runs them in order. */
#include "anekit/queue.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "base/arguments.h"
#include "base/clock.h"
#include "base/memory.h"
#include "runtime/queued_run.h"

#define DEFAULT_TIME_LIMIT 30.0

/* Timed waits follow the wall clock, which can be set back, so none is longer than this. */
#define LONGEST_SLEEP 1.0

/* Success needs no record. Those of failures make way for newer ones. */
#define KEPT_FAILURES 16

typedef struct failure {
    anekit_request first; /* the one that failed */
    anekit_request last;  /* of those that were in flight behind it, and never ran */
    anekit_status status;
    char message[AK_MESSAGE_SIZE];
} failure;

struct anekit_queue {
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    pthread_cond_t has_progress;
    pthread_t worker;
    size_t depth;
    double time_limit;

    ak_queued_run slots[ANEKIT_MAX_IN_FLIGHT]; /* by request number, modulo the depth */
    anekit_request submitted;
    anekit_request ended;
    double head_time; /* when the oldest request in flight became that */

    /* A row for each slot. When it grows, the old one stays in the arena for requests in flight. */
    anekit_buffer **buffer_table;
    size_t table_width;
    ak_arena arena;

    failure failures[KEPT_FAILURES];
    size_t failure_count;
    anekit_request forgotten; /* the results up to this one are no longer known */
    bool is_stopped;          /* by the latest failure */
    bool is_closing;
    bool is_abandoned; /* so the worker must free the queue */
};

static void destroy(anekit_queue *queue) {
    pthread_cond_destroy(&queue->has_progress);
    pthread_cond_destroy(&queue->has_work);
    pthread_mutex_destroy(&queue->mutex);
    ak_arena_free(&queue->arena);
    ak_free(queue);
}

/* The functions from here to `work` are called with the mutex held. */

static void stop(anekit_queue *queue, anekit_status status, const char *message) {
    failure *record = &queue->failures[queue->failure_count++ % KEPT_FAILURES];
    queue->forgotten = record->last;
    record->first = queue->ended + 1;
    record->last = queue->submitted;
    record->status = status;
    (void)snprintf(record->message, sizeof record->message, "%s", message);
    queue->is_stopped = true;
}

static const failure *latest_failure(const anekit_queue *queue) {
    return &queue->failures[(queue->failure_count - 1) % KEPT_FAILURES];
}

static anekit_status report(const failure *record, const char *prefix) {
    return ak_fail(record->status, "%srequest %" PRIu64 " failed: %s", prefix, record->first,
                   record->message);
}

static anekit_status result_of(const anekit_queue *queue, anekit_request request) {
    if (request <= queue->forgotten) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the result of request %" PRIu64 " is no longer known: %d have "
                       "failed since",
                       request, KEPT_FAILURES);
    }
    for (size_t i = 0; i < KEPT_FAILURES && i < queue->failure_count; i++) {
        const failure *record = &queue->failures[i];
        if (record->first <= request && request <= record->last) {
            return report(record, request == record->first ? "" : "it was not run, because ");
        }
    }
    return ANEKIT_OK;
}

static double time_left(const anekit_queue *queue) {
    return queue->head_time + queue->time_limit - ak_seconds();
}

static anekit_status time_out(const anekit_queue *queue) {
    return ak_fail(ANEKIT_TIMEOUT,
                   "request %" PRIu64 " has been running for more than %g s; raise the queue's "
                   "time_limit, unless the engine has stopped answering",
                   queue->ended + 1, queue->time_limit);
}

/* Something must be in flight. It may return early. */
static anekit_status await_progress(anekit_queue *queue) {
    double left = time_left(queue);
    if (left <= 0) {
        return time_out(queue);
    }
    double until = ak_seconds_on(CLOCK_REALTIME) + fmin(left, LONGEST_SLEEP);
    struct timespec deadline = {(time_t)until, (long)((until - floor(until)) * 1e9)};
    (void)pthread_cond_timedwait(&queue->has_progress, &queue->mutex, &deadline);
    return ANEKIT_OK;
}

static anekit_status await_end(anekit_queue *queue, anekit_request request) {
    while (queue->ended < request) {
        AK_TRY(await_progress(queue));
    }
    return ANEKIT_OK;
}

/* It lets go of the program and the buffers first, so that they are free when a waiter wakes. */
static void run_oldest(anekit_queue *queue) {
    ak_queued_run run = queue->slots[(queue->ended + 1) % queue->depth];
    bool is_dropped = queue->is_stopped || queue->is_abandoned;
    pthread_mutex_unlock(&queue->mutex);
    anekit_status status = is_dropped ? ANEKIT_OK : ak_queued_run_execute(&run);
    if (status != ANEKIT_OK) {
        pthread_mutex_lock(&queue->mutex);
        stop(queue, status, anekit_error_message());
        pthread_mutex_unlock(&queue->mutex);
    }
    ak_queued_run_release(&run);
    pthread_mutex_lock(&queue->mutex);
    queue->ended++;
    queue->head_time = ak_seconds();
    pthread_cond_broadcast(&queue->has_progress);
}

static void *work(void *context) {
    anekit_queue *queue = context;
    pthread_mutex_lock(&queue->mutex);
    while (queue->ended < queue->submitted || !queue->is_closing) {
        if (queue->ended < queue->submitted) {
            run_oldest(queue);
        } else {
            pthread_cond_wait(&queue->has_work, &queue->mutex);
        }
    }
    bool is_abandoned = queue->is_abandoned;
    pthread_mutex_unlock(&queue->mutex);
    if (is_abandoned) {
        destroy(queue);
    }
    return NULL;
}

static anekit_status check_options(const anekit_queue_options *options) {
    if (options->depth < 0 || options->depth > ANEKIT_MAX_IN_FLIGHT) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "depth is %d, but must be from 0 to %d",
                       options->depth, ANEKIT_MAX_IN_FLIGHT);
    }
    if (!(options->time_limit >= 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "time_limit is %g, but must be 0 or more seconds",
                       options->time_limit);
    }
    return ANEKIT_OK;
}

anekit_status anekit_queue_create(const anekit_queue_options *options, anekit_queue **out_queue) {
    AK_REQUIRE(out_queue);
    *out_queue = NULL;
    anekit_queue_options chosen = options == NULL ? (anekit_queue_options){0} : *options;
    AK_TRY(check_options(&chosen));
    anekit_queue *queue = ak_alloc(1, sizeof *queue);
    if (queue == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    queue->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    queue->has_work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    queue->has_progress = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    queue->depth = chosen.depth > 0 ? (size_t)chosen.depth : ANEKIT_MAX_IN_FLIGHT;
    queue->time_limit = chosen.time_limit > 0 ? chosen.time_limit : DEFAULT_TIME_LIMIT;
    if (ak_thread_start(&queue->worker, work, queue) != 0) {
        destroy(queue);
        return ak_fail(ANEKIT_LIMIT, "the system would not start a thread for the queue");
    }
    *out_queue = queue;
    return ANEKIT_OK;
}

void anekit_queue_free(anekit_queue *queue) {
    if (queue == NULL) {
        return;
    }
    ak_saved_message message = ak_save_message();
    pthread_t worker = queue->worker;
    pthread_mutex_lock(&queue->mutex);
    bool is_stuck = await_end(queue, queue->submitted) != ANEKIT_OK;
    queue->is_closing = true;
    queue->is_abandoned = is_stuck;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->mutex);
    if (is_stuck) {
        pthread_detach(worker);
        ak_restore_message(&message);
    } else {
        pthread_join(worker, NULL);
        destroy(queue);
    }
}

static anekit_status widen_table(anekit_queue *queue, size_t needed) {
    if (needed <= queue->table_width && queue->buffer_table != NULL) {
        return ANEKIT_OK;
    }
    size_t width = ak_grown_capacity(queue->table_width, needed + 1);
    void *table = ak_arena_alloc(&queue->arena, width, queue->depth * sizeof(anekit_buffer *));
    if (table == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    queue->buffer_table = (anekit_buffer **)table;
    queue->table_width = width;
    return ANEKIT_OK;
}

static anekit_status enqueue(anekit_queue *queue, anekit_program *program,
                             anekit_buffer *const *inputs, anekit_buffer *const *outputs) {
    while (!queue->is_stopped && queue->submitted - queue->ended == queue->depth) {
        AK_TRY(await_progress(queue));
    }
    if (queue->is_stopped) {
        return report(latest_failure(queue),
                      "the queue is stopped until anekit_queue_finish is called, because ");
    }
    AK_TRY(widen_table(queue, program->input_count + program->output_count));
    size_t slot = (queue->submitted + 1) % queue->depth;
    AK_TRY(ak_queued_run_prepare(program, inputs, outputs,
                                 queue->buffer_table + slot * queue->table_width,
                                 &queue->slots[slot]));
    if (queue->submitted++ == queue->ended) {
        queue->head_time = ak_seconds();
        pthread_cond_signal(&queue->has_work);
    }
    return ANEKIT_OK;
}

anekit_status anekit_queue_submit(anekit_queue *queue, anekit_program *program,
                                  anekit_buffer *const *inputs, anekit_buffer *const *outputs,
                                  anekit_request *out_request) {
    if (out_request != NULL) {
        *out_request = 0;
    }
    AK_REQUIRE(queue);
    AK_REQUIRE(program);
    pthread_mutex_lock(&queue->mutex);
    anekit_status status = enqueue(queue, program, inputs, outputs);
    if (status == ANEKIT_OK && out_request != NULL) {
        *out_request = queue->submitted;
    }
    pthread_mutex_unlock(&queue->mutex);
    return status;
}

static anekit_status look_up(anekit_queue *queue, anekit_request request, bool may_wait,
                             bool *out_has_ended) {
    if (request == 0 || request > queue->submitted) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "this queue has no request %" PRIu64, request);
    }
    if (may_wait) {
        AK_TRY(await_end(queue, request));
    }
    *out_has_ended = request <= queue->ended;
    if (*out_has_ended) {
        return result_of(queue, request);
    }
    return time_left(queue) > 0 ? ANEKIT_OK : time_out(queue);
}

anekit_status anekit_queue_poll(anekit_queue *queue, anekit_request request, bool *out_has_ended) {
    AK_REQUIRE(out_has_ended);
    *out_has_ended = false;
    AK_REQUIRE(queue);
    pthread_mutex_lock(&queue->mutex);
    anekit_status status = look_up(queue, request, false, out_has_ended);
    pthread_mutex_unlock(&queue->mutex);
    return status;
}

anekit_status anekit_queue_wait(anekit_queue *queue, anekit_request request) {
    AK_REQUIRE(queue);
    bool has_ended = false;
    pthread_mutex_lock(&queue->mutex);
    anekit_status status = look_up(queue, request, true, &has_ended);
    pthread_mutex_unlock(&queue->mutex);
    return status;
}

/* Several threads may finish at once. Each of them learns of a failure among its requests. */
static anekit_status finish(anekit_queue *queue) {
    anekit_request last = queue->submitted;
    size_t index = queue->failure_count - queue->is_stopped;
    AK_TRY(await_end(queue, last));
    const failure *record = &queue->failures[index % KEPT_FAILURES];
    if (index == queue->failure_count || record->first > last) {
        return ANEKIT_OK;
    }
    /* The worker must drop all that was behind the failure before it may run anything again. */
    AK_TRY(await_end(queue, record->last));
    queue->is_stopped = queue->is_stopped && index + 1 < queue->failure_count;
    return report(record, "");
}

anekit_status anekit_queue_finish(anekit_queue *queue) {
    AK_REQUIRE(queue);
    pthread_mutex_lock(&queue->mutex);
    anekit_status status = finish(queue);
    pthread_mutex_unlock(&queue->mutex);
    return status;
}

size_t anekit_queue_in_flight(anekit_queue *queue) {
    if (queue == NULL) {
        return 0;
    }
    pthread_mutex_lock(&queue->mutex);
    size_t count = (size_t)(queue->submitted - queue->ended);
    pthread_mutex_unlock(&queue->mutex);
    return count;
}
