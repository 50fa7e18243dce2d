/* How a test steers and inspects the stand-in for Apple's libraries. docs/standin.md describes it.
 *
 * Whatever would raise an exception, crash or leak on a Mac prints "stand-in: ..." and aborts. */
#ifndef TESTS_STANDIN_STANDIN_H
#define TESTS_STANDIN_STANDIN_H

#include <stdbool.h>
#include <stdint.h>

/* A setting NAME is the environment variable ANEKIT_STANDIN_NAME, which is read at each use. */
typedef enum standin_setting {
#define STANDIN_SETTING(name, fallback) STANDIN_##name,
#include "standin/settings.def"
#undef STANDIN_SETTING
    STANDIN_SETTING_COUNT
} standin_setting;

/* Null restores the default. No other thread may be inside the stand-in. */
void standin_set(standin_setting setting, const char *value);

typedef enum standin_fault {
    STANDIN_FAULT_NONE,
#define STANDIN_FAULT(name, ...) STANDIN_FAULT_##name,
#include "standin/faults.def"
#undef STANDIN_FAULT
    STANDIN_FAULT_COUNT
} standin_fault;

#define STANDIN_FOREVER INT64_MAX

/* Of the calls that `fault` can strike, lets `skip` pass and strikes the next `count`. It replaces
 * the earlier injection. From outside the process: ANEKIT_STANDIN_FAULT=NAME[:SKIP[:COUNT]]. */
void standin_inject(standin_fault fault, int64_t skip, int64_t count);
const char *standin_fault_name(standin_fault fault);

typedef struct standin_counts {
    /* What exists now. */
    int64_t objects; /* surfaces included */
    int64_t surfaces;
    int64_t surface_locks;
    int64_t pools;
    int64_t programs; /* that are loaded */
    int64_t staging_folders;
    int64_t file_locks; /* held on files in the temporary directory */
    int64_t evaluating;

    /* Since standin_reset. */
    int64_t peak_programs;
    int64_t compiles; /* refused ones included */
    int64_t loads;    /* successful ones */
    int64_t evaluations;
    int64_t surfaces_created;
    int64_t requests_created;
    int64_t strikes; /* of the latest injection */
} standin_counts;

standin_counts standin_count(void);

/* Names something that still exists, such as "2 surfaces", or returns null. */
const char *standin_leak(void);

/* While held, evaluations begin but do not return, as when the driver stops answering. */
void standin_hold_evaluations(bool is_held);

/* Drops every compiled program from the daemon's cache. */
void standin_clear_cache(void);

/* Moves the clock of the energy counters forward. */
void standin_advance_clock(double seconds);

/* Ends the injection and the hold, clears the cache and restarts the totals. Settings stay. */
void standin_reset(void);

#endif
