/* The programs that this process has loaded. The Neural Engine holds only so many for the whole
 * machine, and their weights are wired memory, so the least recently used make way for others. */
#ifndef AK_ENGINES_ANE_RESIDENTS_H
#define AK_ENGINES_ANE_RESIDENTS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define AK_MAX_RESIDENTS 64

typedef struct ak_resident {
    pthread_mutex_t mutex; /* held by whoever loads, runs or unloads the program */
    void (*unload)(struct ak_resident *resident);
    uint64_t bytes;
    _Atomic uint64_t last_use;
} ak_resident;

/* The caller of these three holds the resident's mutex. */
anekit_status ak_resident_admit(ak_resident *resident); /* before loading; may evict others */
void ak_resident_touch(ak_resident *resident);
void ak_resident_leave(ak_resident *resident); /* after unloading; harmless if not admitted */

/* Unloads the least recently used program that is idle. False if there is none. */
bool ak_residents_evict_one(void);

/* How many programs this process has had to evict. */
size_t ak_residents_eviction_count(void);

#endif
