#include "standin/core/control.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNTER_COUNT (sizeof(standin_counts) / sizeof(int64_t))
#define COUNTER(member) (&counters[offsetof(standin_counts, member) / sizeof(int64_t)])

/* Relaxed, so that counting orders no threads and hides no race from ThreadSanitizer. */
static _Atomic int64_t counters[COUNTER_COUNT];
static _Atomic int64_t clock_lead_ns;
static pid_t first_process;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t released;
    atomic_bool is_held;
} gate = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void say(const char *format, va_list arguments) {
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "stand-in: %s\n", text);
}

void standin_violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    abort();
}

void standin_trace(int level, const char *format, ...) {
    if (standin_number(STANDIN_TRACE) >= level) {
        va_list arguments;
        va_start(arguments, format);
        say(format, arguments);
        va_end(arguments);
    }
}

void *standin_realloc(void *memory, size_t count, size_t size) {
    void *grown = realloc(memory, count * size + 1);
    if (grown == NULL) {
        standin_violation("out of memory");
    }
    return grown;
}

void *standin_alloc(size_t count, size_t size) {
    return memset(standin_realloc(NULL, count, size), 0, count * size);
}

static const struct {
    const char *variable;
    const char *fallback;
} settings[] = {
#define STANDIN_SETTING(name, fallback) {"ANEKIT_STANDIN_" #name, fallback},
#include "standin/settings.def"
#undef STANDIN_SETTING
};

void standin_set(standin_setting setting, const char *value) {
    if (value == NULL) {
        unsetenv(settings[setting].variable);
    } else {
        setenv(settings[setting].variable, value, 1);
    }
}

const char *standin_text(standin_setting setting) {
    const char *value = getenv(settings[setting].variable);
    return value != NULL ? value : settings[setting].fallback;
}

long standin_number(standin_setting setting) {
    return strtol(standin_text(setting), NULL, 10);
}

bool standin_lists(standin_setting setting, const char *word) {
    for (const char *item = standin_text(setting); *item != '\0';) {
        size_t length = strcspn(item, ",");
        if (length == strlen(word) && strncmp(item, word, length) == 0) {
            return true;
        }
        item += length + (item[length] == ',');
    }
    return false;
}

bool standin_is_macos_27(void) {
    return standin_number(STANDIN_SYSTEM_VERSION) >= 27;
}

int64_t standin_add_at(size_t offset, int64_t amount) {
    _Atomic int64_t *counter = &counters[offset / sizeof(int64_t)];
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed) + amount;
}

bool standin_claim_program(void) {
    int64_t loaded = STANDIN_ADD(programs, 1);
    if (loaded > standin_number(STANDIN_POOL)) {
        STANDIN_ADD(programs, -1);
        return false;
    }
    int64_t peak = atomic_load(COUNTER(peak_programs));
    while (peak < loaded && !atomic_compare_exchange_weak(COUNTER(peak_programs), &peak, loaded)) {
    }
    return true;
}

standin_counts standin_count(void) {
    int64_t values[COUNTER_COUNT];
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        values[i] = atomic_load_explicit(&counters[i], memory_order_relaxed);
    }
    standin_counts counts;
    memcpy(&counts, values, sizeof counts);
    if (standin_has_home()) {
        standin_census census = standin_survey(standin_temporary_folder().text);
        counts.staging_folders = census.staging_folders;
        counts.file_locks = census.file_locks;
    }
    return counts;
}

static const char *describe_leak(const standin_counts *counts) {
    const struct {
        int64_t count;
        const char *what;
    } kinds[] = {
        {counts->programs, "loaded programs"}, {counts->surface_locks, "surface locks"},
        {counts->surfaces, "surfaces"},        {counts->pools, "autorelease pools"},
        {counts->objects, "objects"},          {counts->staging_folders, "staging folders"},
        {counts->file_locks, "file locks"},
    };
    static _Thread_local char text[64];
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (kinds[i].count != 0) {
            snprintf(text, sizeof text, "%" PRId64 " %s", kinds[i].count, kinds[i].what);
            return text;
        }
    }
    return NULL;
}

const char *standin_leak(void) {
    standin_counts counts = standin_count();
    return describe_leak(&counts);
}

void standin_hold_evaluations(bool is_held) {
    pthread_mutex_lock(&gate.mutex);
    gate.is_held = is_held;
    pthread_cond_broadcast(&gate.released);
    pthread_mutex_unlock(&gate.mutex);
}

void standin_wait_while_held(void) {
    if (!atomic_load_explicit(&gate.is_held, memory_order_relaxed)) {
        return;
    }
    pthread_mutex_lock(&gate.mutex);
    while (gate.is_held) {
        pthread_cond_wait(&gate.released, &gate.mutex);
    }
    pthread_mutex_unlock(&gate.mutex);
}

void standin_advance_clock(double seconds) {
    clock_lead_ns += (int64_t)(seconds * 1e9);
}

double standin_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)(now.tv_nsec + clock_lead_ns) * 1e-9;
}

void standin_reset(void) {
    standin_inject(STANDIN_FAULT_NONE, 0, 0);
    standin_hold_evaluations(false);
    standin_clear_cache();
    for (_Atomic int64_t *total = COUNTER(peak_programs); total != counters + COUNTER_COUNT;
         total++) {
        *total = 0;
    }
}

static void write_report(const standin_counts *counts) {
    const char *path = standin_text(STANDIN_REPORT);
    FILE *file = *path == '\0' ? NULL : fopen(path, "w");
    if (file != NULL) {
        fprintf(file,
                "{\"compiles\": %" PRId64 ", \"loads\": %" PRId64 ", \"evaluations\": %" PRId64
                ", \"peak_programs\": %" PRId64 ", \"strikes\": %" PRId64 "}\n",
                counts->compiles, counts->loads, counts->evaluations, counts->peak_programs,
                counts->strikes);
        fclose(file);
    }
}

__attribute__((constructor)) static void start(void) {
    first_process = getpid();
}

__attribute__((destructor)) static void finish(void) {
    if (getpid() != first_process) {
        return;
    }
    standin_counts counts = standin_count();
    write_report(&counts);
    standin_leave_home();
    if (*standin_text(STANDIN_HOME) != '\0') {
        /* They may be another process's. */
        counts.staging_folders = 0;
        counts.file_locks = 0;
    }
    const char *leak = describe_leak(&counts);
    if (leak != NULL && standin_number(STANDIN_ALLOW_LEAKS) == 0) {
        standin_violation("left at exit: %s", leak);
    }
}
