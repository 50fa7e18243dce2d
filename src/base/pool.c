#include "base/pool.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/arguments.h"
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "base/checked.h"
#include "base/memory.h"

/* A graph's jobs follow each other within microseconds, and waking a sleeper takes tens of them,
 * so a worker spins for about a millisecond before it sleeps. */
#define SPINS_BEFORE_YIELD 512
#define SPINS_BEFORE_SLEEP 2048
#define STACK_BYTES ((size_t)2 << 20)

typedef struct worker {
    alignas(AK_ALIGNMENT) atomic_int_fast64_t next; /* within this worker's share of the job */
    int64_t end;
    ak_pool *pool;
    pthread_t thread;
} worker;

struct ak_pool {
    /* Odd while a job is open. A worker that is late for a job is not waited for. */
    alignas(AK_ALIGNMENT) atomic_uint phase;
    ak_task *task;
    void *context;
    alignas(AK_ALIGNMENT) atomic_int helping; /* workers that may be inside the job */
    atomic_int sleeping;
    atomic_bool is_busy;
    atomic_bool is_stopping;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    int threads;
    int started;       /* counting the caller */
    bool lost_workers; /* in a fork, and has not tried to replace them */
    size_t references;
    ak_pool *next;
    worker workers[];
};

static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;
static ak_pool *registry;

static void relax(int spins) {
    if (spins >= SPINS_BEFORE_YIELD) {
        (void)sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void run_tasks(ak_pool *pool, int index) {
    for (int turn = 0; turn < pool->threads; turn++) {
        worker *share = &pool->workers[(index + turn) % pool->threads];
        for (;;) {
            int64_t task = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (task >= share->end) {
                break;
            }
            pool->task(pool->context, task, index);
        }
    }
}

static bool has_news(ak_pool *pool, unsigned finished) {
    unsigned phase = atomic_load(&pool->phase);
    return (phase % 2 == 1 && phase != finished) || atomic_load(&pool->is_stopping);
}

static void wait_for_news(ak_pool *pool, unsigned finished) {
    for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
        if (has_news(pool, finished)) {
            return;
        }
        relax(spins);
    }
    (void)pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleeping, 1);
    if (!has_news(pool, finished)) {
        (void)pthread_cond_wait(&pool->wake, &pool->mutex);
    }
    atomic_fetch_sub(&pool->sleeping, 1);
    (void)pthread_mutex_unlock(&pool->mutex);
}

static void *work(void *argument) {
    worker *self = argument;
    ak_pool *pool = self->pool;
    unsigned finished = 0;
    while (!atomic_load(&pool->is_stopping)) {
        wait_for_news(pool, finished);
        atomic_fetch_add(&pool->helping, 1);
        unsigned phase = atomic_load(&pool->phase);
        if (phase % 2 == 1) {
            run_tasks(pool, (int)(self - pool->workers));
            finished = phase;
        }
        atomic_fetch_sub(&pool->helping, 1);
    }
    return NULL;
}

static void wake_workers(ak_pool *pool) {
    (void)pthread_mutex_lock(&pool->mutex);
    (void)pthread_cond_broadcast(&pool->wake);
    (void)pthread_mutex_unlock(&pool->mutex);
}

int ak_thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error != 0) {
        return error;
    }
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    error = pthread_create(out_thread, &attributes, body, context);
    (void)pthread_attr_destroy(&attributes);
    return error;
}

static int start_workers(ak_pool *pool) {
    int error = 0;
    while (error == 0 && pool->started < pool->threads) {
        worker *added = &pool->workers[pool->started];
        added->pool = pool;
        error = ak_thread_start(&added->thread, work, added);
        pool->started += error == 0;
    }
    return error;
}

void ak_pool_run(ak_pool *pool, int64_t count, ak_task *task, void *context) {
    if (count <= 1 || ak_pool_threads(pool) == 1 || atomic_exchange(&pool->is_busy, true)) {
        for (int64_t index = 0; index < count; index++) {
            task(context, index, 0);
        }
        return;
    }
    if (pool->lost_workers) {
        pool->lost_workers = false;
        /* The share of a worker that does not start is done by the others. */
        (void)start_workers(pool);
    }
    pool->task = task;
    pool->context = context;
    for (int i = 0; i < pool->threads; i++) {
        int64_t first = ak_ceil_div(count * i, pool->threads);
        atomic_store_explicit(&pool->workers[i].next, first, memory_order_relaxed);
        pool->workers[i].end = ak_ceil_div(count * (i + 1), pool->threads);
    }
    atomic_fetch_add(&pool->phase, 1);
    if (atomic_load(&pool->sleeping) > 0) {
        wake_workers(pool);
    }
    run_tasks(pool, 0);
    atomic_fetch_add(&pool->phase, 1);
    for (int spins = 0; atomic_load(&pool->helping) > 0; spins += spins < SPINS_BEFORE_YIELD) {
        relax(spins);
    }
    atomic_store(&pool->is_busy, false);
}

int ak_pool_threads(const ak_pool *pool) {
    return pool != NULL ? pool->threads : 1;
}

static int processor_count(void) {
#ifdef __APPLE__
    /* Efficiency cores would hold the others up. */
    int cores = 0;
    size_t size = sizeof cores;
    if (sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, NULL, 0) == 0) {
        return cores;
    }
#else
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return CPU_COUNT(&allowed);
    }
#endif
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void destroy(ak_pool *pool) {
    atomic_store(&pool->is_stopping, true);
    wake_workers(pool);
    for (int i = 1; i < pool->started; i++) {
        (void)pthread_join(pool->workers[i].thread, NULL);
    }
    (void)pthread_cond_destroy(&pool->wake);
    (void)pthread_mutex_destroy(&pool->mutex);
    ak_free(pool);
}

/* Leaves the pool idle and with no workers. */
static void reset(ak_pool *pool) {
    (void)pthread_mutex_init(&pool->mutex, NULL);
    (void)pthread_cond_init(&pool->wake, NULL);
    atomic_store(&pool->phase, 0);
    atomic_store(&pool->helping, 0);
    atomic_store(&pool->sleeping, 0);
    atomic_store(&pool->is_busy, false);
    pool->started = 1;
}

static void lock_registry(void) {
    (void)pthread_mutex_lock(&registry_mutex);
}

static void unlock_registry(void) {
    (void)pthread_mutex_unlock(&registry_mutex);
}

/* A child has the pools, perhaps in the middle of a job, and none of their threads. */
static void enter_child(void) {
    for (ak_pool *pool = registry; pool != NULL; pool = pool->next) {
        reset(pool);
        pool->lost_workers = true;
    }
    unlock_registry();
}

__attribute__((constructor)) static void watch_forks(void) {
    (void)pthread_atfork(lock_registry, unlock_registry, enter_child);
}

static anekit_status create(int threads, ak_pool **out_pool) {
    size_t size = sizeof(ak_pool) + (size_t)threads * sizeof(worker);
    ak_pool *pool = ak_alloc_aligned(size);
    if (pool == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    memset(pool, 0, size);
    reset(pool);
    pool->threads = threads;
    int error = start_workers(pool);
    if (error != 0) {
        destroy(pool);
        return ak_fail(ANEKIT_FAILED, "cannot start %d threads: %s", threads, strerror(error));
    }
    pool->next = registry;
    registry = pool;
    *out_pool = pool;
    return ANEKIT_OK;
}

anekit_status ak_pool_acquire(int threads, ak_pool **out_pool) {
    *out_pool = NULL;
    AK_TRY(ak_check_threads(threads));
    if (threads == 0) {
        threads = (int)ak_clamp(processor_count(), 1, AK_MAX_THREADS);
    }
    lock_registry();
    ak_pool *pool = registry;
    while (pool != NULL && pool->threads != threads) {
        pool = pool->next;
    }
    anekit_status status = pool != NULL ? ANEKIT_OK : create(threads, &pool);
    if (status == ANEKIT_OK) {
        pool->references++;
        *out_pool = pool;
    }
    unlock_registry();
    return status;
}

void ak_pool_release(ak_pool *pool) {
    if (pool == NULL) {
        return;
    }
    lock_registry();
    pool->references--;
    if (pool->references == 0) {
        ak_pool **link = &registry;
        while (*link != pool) {
            link = &(*link)->next;
        }
        *link = pool->next;
        destroy(pool);
    }
    unlock_registry();
}
