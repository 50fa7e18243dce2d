/* Decides which calls fail. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "standin/core/control.h"

#define ENGINE "com.apple.appleneuralengine"
#define COMPILER "com.apple.appleneuralengine.compiler"

enum {
    FACTORY = STANDIN_AT_FACTORY,
    LOCK = STANDIN_AT_LOCK,
    PATH = STANDIN_AT_PATH,
    LOOKUP = STANDIN_AT_LOOKUP,
    COMPILE = STANDIN_AT_COMPILE,
    LOAD = STANDIN_AT_LOAD,
    ATTRIBUTES = STANDIN_AT_ATTRIBUTES,
    EVALUATE = STANDIN_AT_EVALUATE,
    ACTIONS = COMPILE | LOAD | EVALUATE | STANDIN_AT_UNLOAD,
};

static const struct {
    const char *name;
    unsigned calls;
    standin_error error;
    const char *newer_text;
} faults[] = {
    {"NONE"},
#define STANDIN_FAULT(name, calls, domain, code, text, newer_text)                                 \
    {#name, calls, {domain, code, text}, newer_text},
#include "standin/faults.def"
#undef STANDIN_FAULT
};

static struct {
    _Atomic standin_fault fault;
    _Atomic int64_t position; /* negative while calls are let through */
    _Atomic int64_t count;
} injection;

const char *standin_fault_name(standin_fault fault) {
    return faults[fault].name;
}

standin_error standin_error_of(standin_fault fault) {
    standin_error error = faults[fault].error;
    if (standin_is_macos_27()) {
        error.text = faults[fault].newer_text != NULL ? faults[fault].newer_text : error.text;
    } else if (fault == STANDIN_FAULT_NO_RESOURCES) {
        /* Its own code came with macOS 27. */
        error.code = faults[STANDIN_FAULT_TOO_LARGE].error.code;
    }
    return error;
}

void standin_inject(standin_fault fault, int64_t skip, int64_t count) {
    injection.position = -skip;
    injection.count = count;
    injection.fault = fault;
    STANDIN_ADD(strikes, -STANDIN_ADD(strikes, 0));
}

standin_fault standin_strike(unsigned call) {
    standin_fault fault = atomic_load_explicit(&injection.fault, memory_order_relaxed);
    if ((faults[fault].calls & call) == 0) {
        return STANDIN_FAULT_NONE;
    }
    int64_t position = injection.position++;
    if (position < 0 || position >= injection.count) {
        return STANDIN_FAULT_NONE;
    }
    STANDIN_ADD(strikes, 1);
    standin_trace(1, "injecting %s", faults[fault].name);
    return fault;
}

__attribute__((constructor)) static void inject_from_environment(void) {
    char *text = getenv("ANEKIT_STANDIN_FAULT");
    if (text == NULL || *text == '\0') {
        return;
    }
    size_t length = strcspn(text, ":");
    char *rest = text + length;
    int64_t skip = *rest == ':' ? strtoll(rest + 1, &rest, 10) : 0;
    int64_t count = *rest == ':' ? strtoll(rest + 1, &rest, 10) : STANDIN_FOREVER;
    for (standin_fault fault = 0; fault < STANDIN_FAULT_COUNT; fault++) {
        const char *name = faults[fault].name;
        if (strlen(name) == length && strncasecmp(name, text, length) == 0) {
            standin_inject(fault, skip, count);
            return;
        }
    }
    standin_violation("ANEKIT_STANDIN_FAULT names no fault: %s", text);
}
