#include "engines/ane/residents.h"

#include <time.h>
#include <unistd.h>

/* Wiring half of a Mac's memory has been seen to restart it. */
#define MEMORY_DIVISOR 3
#define PATIENCE_MS 30000

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static ak_resident *table[AK_MAX_RESIDENTS];
static _Atomic uint64_t use_clock;
static atomic_size_t eviction_count;

void ak_resident_touch(ak_resident *resident) {
    uint64_t now = atomic_fetch_add_explicit(&use_clock, 1, memory_order_relaxed) + 1;
    atomic_store_explicit(&resident->last_use, now, memory_order_relaxed);
}

void ak_resident_leave(ak_resident *resident) {
    pthread_mutex_lock(&table_mutex);
    for (size_t i = 0; i < AK_MAX_RESIDENTS; i++) {
        table[i] = table[i] == resident ? NULL : table[i];
    }
    pthread_mutex_unlock(&table_mutex);
}

/* Its mutex is held on return. A busy program is skipped, never waited for: its thread may itself
 * be waiting for the table. */
static ak_resident *claim_oldest(void) {
    ak_resident *oldest = NULL;
    pthread_mutex_lock(&table_mutex);
    for (size_t i = 0; i < AK_MAX_RESIDENTS; i++) {
        ak_resident *other = table[i];
        bool is_older = other != NULL && (oldest == NULL || atomic_load(&other->last_use) <
                                                                atomic_load(&oldest->last_use));
        if (!is_older || pthread_mutex_trylock(&other->mutex) != 0) {
            continue;
        }
        if (oldest != NULL) {
            pthread_mutex_unlock(&oldest->mutex);
        }
        oldest = other;
    }
    pthread_mutex_unlock(&table_mutex);
    return oldest;
}

bool ak_residents_evict_one(void) {
    ak_resident *victim = claim_oldest();
    if (victim == NULL) {
        return false;
    }
    victim->unload(victim);
    ak_resident_leave(victim);
    pthread_mutex_unlock(&victim->mutex);
    atomic_fetch_add(&eviction_count, 1);
    return true;
}

size_t ak_residents_eviction_count(void) {
    return atomic_load(&eviction_count);
}

/* A program beyond the whole budget is admitted once it would be alone. */
static bool try_admit(ak_resident *resident, uint64_t budget) {
    ak_resident **vacancy = NULL;
    uint64_t wired = 0;
    pthread_mutex_lock(&table_mutex);
    for (size_t i = 0; i < AK_MAX_RESIDENTS; i++) {
        if (table[i] == NULL) {
            vacancy = &table[i];
        } else {
            wired += table[i]->bytes;
        }
    }
    bool fits = vacancy != NULL && (wired == 0 || wired + resident->bytes <= budget);
    if (fits) {
        *vacancy = resident;
    }
    pthread_mutex_unlock(&table_mutex);
    return fits;
}

anekit_status ak_resident_admit(ak_resident *resident) {
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    ak_resident_touch(resident);
    int waited_ms = 0;
    while (!try_admit(resident, memory / MEMORY_DIVISOR)) {
        if (ak_residents_evict_one()) {
            continue;
        }
        if (++waited_ms > PATIENCE_MS) {
            return ak_fail(ANEKIT_LIMIT,
                           "there is no room for another program on the Neural Engine: all that "
                           "this process has loaded stayed busy for %d s",
                           PATIENCE_MS / 1000);
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return ANEKIT_OK;
}
