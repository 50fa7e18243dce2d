#include <pthread.h>
#include <stdatomic.h>

#include "base/pool.h"
#include "support/testing.h"

#define THREADS 3
#define MOST_TASKS 40

typedef struct tally {
    atomic_int runs[MOST_TASKS];
    atomic_int busy[THREADS];
    atomic_int faults;
} tally;

static void count_task(void *context, int64_t index, int worker) {
    tally *counts = context;
    atomic_fetch_add(&counts->faults, atomic_exchange(&counts->busy[worker], 1));
    atomic_fetch_add(&counts->runs[index], 1);
    atomic_store(&counts->busy[worker], 0);
}

/* Returns null if every task of every job ran once. */
static void *run_jobs(void *pool) {
    for (int job = 0; job < 2000; job++) {
        tally counts = {0};
        int count = job % MOST_TASKS;
        ak_pool_run(pool, count, count_task, &counts);
        for (int i = 0; i < MOST_TASKS; i++) {
            if (counts.runs[i] != (i < count) || counts.faults != 0) {
                return pool;
            }
        }
    }
    return NULL;
}

static void two_callers_share_one_pool(void **state) {
    (void)state;
    ak_pool *pool = NULL;
    ak_pool *same = NULL;
    assert_ok(ak_pool_acquire(THREADS, &pool));
    assert_ok(ak_pool_acquire(THREADS, &same));
    assert_ptr_equal(pool, same);
    ak_pool_release(same);
    pthread_t other;
    void *other_result = pool;
    assert_int_equal(pthread_create(&other, NULL, run_jobs, pool), 0);
    assert_null(run_jobs(pool));
    assert_int_equal(pthread_join(other, &other_result), 0);
    assert_null(other_result);
    ak_pool_release(pool);
}

static void absurd_thread_counts_are_refused(void **state) {
    (void)state;
    ak_pool *pool = NULL;
    assert_fails(ak_pool_acquire(-1, &pool), ANEKIT_INVALID_ARGUMENT, "1 to 256");
    assert_fails(ak_pool_acquire(100000, &pool), ANEKIT_INVALID_ARGUMENT, "100000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_callers_share_one_pool),
        cmocka_unit_test(absurd_thread_counts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
