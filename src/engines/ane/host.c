#include "engines/ane/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sys/utsname.h>
#endif

#include "base/clock.h"
#include "base/file.h"

const char ak_host_engine_name[] = "ane";

#ifdef __APPLE__

static void read_setting(const char *name, char *text, size_t capacity) {
    size_t size = capacity - 1;
    if (sysctlbyname(name, text, &size, NULL, 0) != 0) {
        text[0] = '\0';
    }
}

ak_host_info ak_host_describe(void) {
    ak_host_info info = {.system = "macOS"};
    read_setting("machdep.cpu.brand_string", info.processor, sizeof info.processor);
    read_setting("kern.osproductversion", info.version, sizeof info.version);
    read_setting("kern.osversion", info.build, sizeof info.build);
#ifdef __aarch64__
    info.is_apple_silicon = true;
#endif
    return info;
}

const char *ak_host_daemon_cache(ak_arena *arena) {
    return ak_arena_format(arena, "/Library/Caches/com.apple.aned/%s/InMemoryModelCache/%s",
                           ak_host_describe().build, getprogname());
}

#else

ak_host_info ak_host_describe(void) {
    ak_host_info info = {0};
    struct utsname names;
    if (uname(&names) == 0) {
        (void)snprintf(info.processor, sizeof info.processor, "%.63s", names.machine);
        (void)snprintf(info.system, sizeof info.system, "%.63s", names.sysname);
        (void)snprintf(info.version, sizeof info.version, "%.63s", names.release);
    }
    return info;
}

const char *ak_host_daemon_cache(ak_arena *arena) {
    (void)arena;
    return NULL;
}

#endif

void *ak_host_open_library(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

const char *ak_host_cache_folder(ak_arena *arena) {
    const char *home = getenv("HOME");
    if (home == NULL || home[0] == '\0') {
        return NULL;
    }
    return ak_path_join(arena, home, "Library/Caches/anekit");
}

double ak_host_now(void) {
    return ak_seconds();
}

void ak_host_wait(double seconds) {
    time_t whole = (time_t)seconds;
    struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
