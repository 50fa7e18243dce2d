/* The clock for durations and deadlines. */
#ifndef AK_BASE_CLOCK_H
#define AK_BASE_CLOCK_H

#include <time.h>

static inline double ak_seconds_on(clockid_t clock) {
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Seconds since some fixed moment. Setting the date does not move it. */
static inline double ak_seconds(void) {
    return ak_seconds_on(CLOCK_MONOTONIC);
}

#endif
