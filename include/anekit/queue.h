/* A host queue: one thread that makes anekit_run's blocking calls, in the order of submission,
 * while the caller prepares the next. It works on every engine, and any number of threads may share
 * it. */
#ifndef ANEKIT_QUEUE_H
#define ANEKIT_QUEUE_H

#include "anekit/runtime.h"

#define ANEKIT_MAX_IN_FLIGHT 127

typedef struct anekit_queue anekit_queue;

/* The requests of a queue are numbered from 1. A number needs no freeing. */
typedef uint64_t anekit_request;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_queue_options {
    int depth; /* how many requests may be in flight; ANEKIT_MAX_IN_FLIGHT by default */

    /* The seconds that one request may run: 30 by default, INFINITY for no limit. While one is over
     * it, calls that would wait give ANEKIT_TIMEOUT. The request itself cannot be stopped. */
    double time_limit;
} anekit_queue_options;

ANEKIT_API anekit_status anekit_queue_create(const anekit_queue_options *options,
                                             anekit_queue **out_queue);

/* Waits for the requests in flight. If one is over the time limit, it drops those behind it and
 * returns, and what that one uses is freed if it ever ends. No other thread may be using the queue.
 */
ANEKIT_API void anekit_queue_free(anekit_queue *queue);

/* Queues an anekit_run, first waiting for room if the queue is full. The two arrays are copied.
 * Until the request ends, its program, states and buffers are for later requests only: other uses
 * fail, and freeing them takes effect afterwards. `out_request` may be null. */
ANEKIT_API anekit_status anekit_queue_submit(anekit_queue *queue, anekit_program *program,
                                             anekit_buffer *const *inputs,
                                             anekit_buffer *const *outputs,
                                             anekit_request *out_request);

/* Both give the status and the message of the request once it has ended. Polling never waits. */
ANEKIT_API anekit_status anekit_queue_poll(anekit_queue *queue, anekit_request request,
                                           bool *out_has_ended);
ANEKIT_API anekit_status anekit_queue_wait(anekit_queue *queue, anekit_request request);

/* Waits for every request submitted so far. A failure stops a queue, since later requests may need
 * its outputs: they fail without running, and so does submitting. This call reports that failure,
 * and lets the queue take requests again. */
ANEKIT_API anekit_status anekit_queue_finish(anekit_queue *queue);

/* How many requests have been submitted and have not ended. */
ANEKIT_API size_t anekit_queue_in_flight(anekit_queue *queue);

#endif
