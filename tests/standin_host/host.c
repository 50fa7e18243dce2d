#include "standin_host/host.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "engines/ane/host.h"

const char ak_host_engine_name[] = STANDIN_ENGINE_NAME;

static _Atomic int64_t waited_us;

static const char *setting(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value == NULL ? fallback : value;
}

ak_host_info ak_host_describe(void) {
    ak_host_info info = {"no hardware (test stand-in)", "stand-in for macOS",
                         .is_apple_silicon = true};
    (void)snprintf(info.version, sizeof info.version, "%s",
                   setting("ANEKIT_STANDIN_SYSTEM_VERSION", "27.0"));
    (void)snprintf(info.build, sizeof info.build, "%s",
                   setting("ANEKIT_STANDIN_SYSTEM_BUILD", "standin"));
    return info;
}

/* ".../libobjc.A.dylib" becomes libobjc.so, and ".../Foundation" becomes libFoundation.so. */
void *ak_host_open_library(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    name += strncmp(name, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    char local[4096];
    (void)snprintf(local, sizeof local, "%s/lib%.*s.so", STANDIN_FOLDER, (int)strcspn(name, "."),
                   name);
    return dlopen(local, RTLD_NOW | RTLD_LOCAL);
}

const char *ak_host_cache_folder(ak_arena *arena) {
    (void)arena;
    return NULL;
}

const char *ak_host_daemon_cache(ak_arena *arena) {
    const char *home = setting("ANEKIT_STANDIN_HOME", "");
    return home[0] == '\0' ? NULL : ak_arena_format(arena, "%s/installed", home);
}

double standin_host_waited(void) {
    return 1e-6 * (double)atomic_load(&waited_us);
}

double ak_host_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return standin_host_waited() + (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void ak_host_wait(double seconds) {
    atomic_fetch_add(&waited_us, (int64_t)(seconds * 1e6 + 1));
}
