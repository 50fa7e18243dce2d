/* All that the ane engine asks of the machine itself. The tests link a host of their own in place
 * of host.c, so no setting can lead a shipped build to anything but Apple's libraries. */
#ifndef AK_ENGINES_ANE_HOST_H
#define AK_ENGINES_ANE_HOST_H

#include <stdbool.h>

#include "base/arena.h"

/* What the engine is called wherever placement is reported. */
extern const char ak_host_engine_name[];

typedef struct ak_host_info {
    char processor[128]; /* such as "Apple M4 Pro"; empty when unknown */
    char system[64];     /* such as "macOS" */
    char version[64];    /* such as "15.3.1" */
    char build[64];      /* such as "24D70" */
    bool is_apple_silicon;
} ak_host_info;

ak_host_info ak_host_describe(void);

/* dlopen, for the path that a library has on macOS. */
void *ak_host_open_library(const char *path);

/* Where to keep what was learnt, unless the user says otherwise. Null for nowhere. */
const char *ak_host_cache_folder(ak_arena *arena);

/* Where Apple's daemon keeps what it has compiled for this executable. Null if it is not known. */
const char *ak_host_daemon_cache(ak_arena *arena);

/* A monotonic clock and a pause on it, in seconds. */
double ak_host_now(void);
void ak_host_wait(double seconds);

#endif
