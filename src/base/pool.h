/* The thread pool. Programs that ask for the same number of threads share one. */
#ifndef AK_BASE_POOL_H
#define AK_BASE_POOL_H

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

#define AK_MAX_THREADS 256

typedef struct ak_pool ak_pool;

/* `worker` is below ak_pool_threads, and no two tasks of one job run on it at once. */
typedef void ak_task(void *context, int64_t index, int worker);

/* `threads` counts the caller; 0 means one for each processor that the process may use. */
anekit_status ak_pool_acquire(int threads, ak_pool **out_pool);
void ak_pool_release(ak_pool *pool);

/* A null pool is the calling thread alone. */
int ak_pool_threads(const ak_pool *pool);

/* Runs tasks 0 to count - 1 and waits. Each worker starts on its own run of neighbouring indices,
 * then helps the others. While the pool is busy with another job, the caller does them all. */
void ak_pool_run(ak_pool *pool, int64_t count, ak_task *task, void *context);

/* Starts a thread with stack enough for any engine, which the default on macOS is not. Returns 0 or
 * an error number. */
int ak_thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context);

#endif
