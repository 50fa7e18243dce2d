#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/sanitizer.h"
#include "support/testing.h"

#define THREADS 3
#define MOST_TASKS 40
#define FORKS 20
#define SECONDS_UNTIL_HUNG 60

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

typedef struct rival {
    ak_pool *pool;
    atomic_bool is_stopping;
} rival;

static void *keep_busy(void *context) {
    rival *self = context;
    while (!self->is_stopping) {
        ak_pool *other = NULL;
        (void)ak_pool_acquire(THREADS, &other);
        ak_pool_run(self->pool, MOST_TASKS, count_task, &(tally){0});
        ak_pool_release(other);
    }
    return NULL;
}

/* Neither task ends until both have begun, so one thread cannot do the job. */
static void meet(void *context, int64_t index, int worker) {
    (void)index;
    (void)worker;
    atomic_int *arrived = context;
    for (atomic_fetch_add(arrived, 1); atomic_load(arrived) < 2;) {
        (void)usleep(100);
    }
}

static void use_pool_and_exit(ak_pool *inherited) {
    (void)alarm(SECONDS_UNTIL_HUNG);
    atomic_int arrived = 0;
    ak_pool_run(inherited, 2, meet, &arrived);
    ak_pool *fresh = NULL;
    anekit_status status = ak_pool_acquire(THREADS + 1, &fresh);
    ak_pool_release(fresh);
    ak_pool_release(inherited);
    _exit(status != ANEKIT_OK);
}

static void a_child_forked_during_a_job_gets_workers_of_its_own(void **state) {
    (void)state;
#ifdef AK_SANITIZE_ADDRESS
    /* The sanitizer's own allocator can be left locked in the child of a busy process. */
    const bool has_rival = false;
#else
    const bool has_rival = true;
#endif
    rival other = {.is_stopping = !has_rival};
    pthread_t thread;
    assert_ok(ak_pool_acquire(THREADS, &other.pool));
    assert_int_equal(pthread_create(&thread, NULL, keep_busy, &other), 0);
    for (int round = 0; round < FORKS; round++) {
        (void)usleep(2000);
        pid_t child = fork();
        if (child == 0) {
            use_pool_and_exit(other.pool);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    other.is_stopping = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
    ak_pool_release(other.pool);
}

static void absurd_thread_counts_are_refused(void **state) {
    (void)state;
    ak_pool *pool = NULL;
    assert_fails(ak_pool_acquire(-1, &pool), ANEKIT_INVALID_ARGUMENT, "0 to 256");
    assert_fails(ak_pool_acquire(100000, &pool), ANEKIT_INVALID_ARGUMENT, "100000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_callers_share_one_pool),
        cmocka_unit_test(a_child_forked_during_a_job_gets_workers_of_its_own),
        cmocka_unit_test(absurd_thread_counts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
