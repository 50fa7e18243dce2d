#include "engines/ane/objc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "engines/ane/host.h"

#define OLDEST_MACOS 15
#define REQUIRED true
#define OPTIONAL false
#define UPDATE_ADVICE                                                                              \
    "an update of macOS may have changed this private API, so please report the output of "        \
    "`anekit doctor`"

/* They live in the system's shared cache, so there are no such files to look for. */
static const char *const library_paths[AK_LIBRARY_COUNT] = {
    [AK_LIBRARY_OBJC] = "/usr/lib/libobjc.A.dylib",
    [AK_LIBRARY_CORE_FOUNDATION] =
        "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
    [AK_LIBRARY_FOUNDATION] = "/System/Library/Frameworks/Foundation.framework/Foundation",
    [AK_LIBRARY_IOSURFACE] = "/System/Library/Frameworks/IOSurface.framework/IOSurface",
    [AK_LIBRARY_NEURAL_ENGINE] =
        "/System/Library/PrivateFrameworks/AppleNeuralEngine.framework/AppleNeuralEngine",
    [AK_LIBRARY_IOREPORT] = "/usr/lib/libIOReport.dylib",
    [AK_LIBRARY_COMPILER] = "/System/Library/PrivateFrameworks/ANECompiler.framework/ANECompiler",
};

static const struct {
    const char *name;
    ak_library library;
    bool is_required;
} classes[AK_CLASS_COUNT] = {
#define AK_CLASS(name, library, need) {#name, AK_LIBRARY_##library, need},
#define AK_METHOD(...)
#include "engines/ane/selectors.def"
};

static const struct {
    const char *selector;
    ak_class_id owner;
    char kind;
    bool is_required;
} methods[AK_METHOD_COUNT] = {
#define AK_CLASS(...)
#define AK_METHOD(name, class, kind, selector, need, ...) {selector, AK_CLASS_##class, kind, need},
#include "engines/ane/selectors.def"
};

ak_objc_runtime ak_objc;

static struct {
    ak_id (*find_class)(const char *name);
    ak_selector (*find_selector)(const char *name);
    void *(*instance_method)(ak_id owner, ak_selector selector);
    void *(*class_method)(ak_id owner, ak_selector selector);
    const char *(*encoding)(void *method);
} introspection;

static const ak_symbol runtime_symbols[] = {
    {"objc_getClass", (void *)&introspection.find_class},
    {"sel_registerName", (void *)&introspection.find_selector},
    {"class_getInstanceMethod", (void *)&introspection.instance_method},
    {"class_getClassMethod", (void *)&introspection.class_method},
    {"method_getTypeEncoding", (void *)&introspection.encoding},
    {"objc_msgSend", (void *)&ak_objc.send},
    {"objc_retain", (void *)&ak_objc.retain},
    {"objc_release", (void *)&ak_objc.release},
    {"objc_autoreleasePoolPush", (void *)&ak_objc.push_pool},
    {"objc_autoreleasePoolPop", (void *)&ak_objc.pop_pool},
};

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static void *handles[AK_LIBRARY_COUNT]; /* never closed: classes cannot be unloaded */
static bool is_ready[AK_LIBRARY_COUNT];
static bool is_forked;

static void note_fork(void) {
    is_forked = true;
}

bool ak_objc_is_forked(void) {
    return is_forked;
}

anekit_status ak_objc_check_process(void) {
    if (is_forked) {
        return ak_fail(
            ANEKIT_UNAVAILABLE,
            "Apple's frameworks cannot be used in the child of a fork; start the process "
            "with exec or posix_spawn (in Python, the \"spawn\" start method)");
    }
    return ANEKIT_OK;
}

static anekit_status check_host(void) {
    ak_host_info host = ak_host_describe();
    if (!host.is_apple_silicon || strtol(host.version, NULL, 10) < OLDEST_MACOS) {
        return ak_fail(ANEKIT_UNAVAILABLE,
                       "it needs macOS %d or later on Apple silicon, and this is %s %s on %s",
                       OLDEST_MACOS, host.system, host.version, host.processor);
    }
    return ANEKIT_OK;
}

static anekit_status find_symbols(ak_library library, const ak_symbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handles[library], symbols[i].name);
        if (address == NULL) {
            return ak_fail(ANEKIT_UNAVAILABLE, "%s has no function %s; " UPDATE_ADVICE,
                           library_paths[library], symbols[i].name);
        }
        /* ISO C has no cast from a data pointer to a function pointer. */
        memcpy(symbols[i].pointer_address, (const void *)&address, sizeof address);
    }
    return ANEKIT_OK;
}

static void find_method(size_t id) {
    ak_id owner = ak_objc.classes[methods[id].owner];
    ak_selector selector = introspection.find_selector(methods[id].selector);
    void *method = NULL;
    if (owner != NULL && selector != NULL) {
        method = methods[id].kind == '+' ? introspection.class_method(owner, selector)
                                         : introspection.instance_method(owner, selector);
    }
    const char *encoding = method == NULL ? NULL : introspection.encoding(method);
    ak_objc.selectors[id] = selector;
    ak_objc.encodings[id] = method != NULL && encoding == NULL ? "" : encoding;
}

/* It looks for them all before it complains of any, so that a report can list what is there. */
static void find_classes_and_methods(ak_library library) {
    for (size_t id = 0; id < AK_CLASS_COUNT; id++) {
        if (classes[id].library == library) {
            ak_objc.classes[id] = introspection.find_class(classes[id].name);
        }
    }
    for (size_t id = 0; id < AK_METHOD_COUNT; id++) {
        if (classes[methods[id].owner].library == library) {
            find_method(id);
        }
    }
}

static anekit_status check_classes_and_methods(ak_library library) {
    for (size_t id = 0; id < AK_CLASS_COUNT; id++) {
        if (classes[id].library == library && classes[id].is_required &&
            ak_objc.classes[id] == NULL) {
            return ak_fail(ANEKIT_UNAVAILABLE, "this system has no class %s; " UPDATE_ADVICE,
                           classes[id].name);
        }
    }
    for (size_t id = 0; id < AK_METHOD_COUNT; id++) {
        ak_class_id owner = methods[id].owner;
        if (classes[owner].library == library && methods[id].is_required &&
            ak_objc.encodings[id] == NULL) {
            return ak_fail(ANEKIT_UNAVAILABLE,
                           "this system has no method %c[%s %s]; " UPDATE_ADVICE, methods[id].kind,
                           classes[owner].name, methods[id].selector);
        }
    }
    return ANEKIT_OK;
}

static anekit_status open_one(ak_library library, const ak_symbol *symbols, size_t count) {
    if (is_ready[library]) {
        return ANEKIT_OK;
    }
    if (handles[library] == NULL) {
        handles[library] = ak_host_open_library(library_paths[library]);
    }
    if (handles[library] == NULL) {
        const char *cause = dlerror();
        return ak_fail(ANEKIT_UNAVAILABLE, "cannot load %s: %s", library_paths[library],
                       cause == NULL ? "no cause was given" : cause);
    }
    AK_TRY(find_symbols(library, symbols, count));

    /* Looking for a method may run the class's own start-up code, which may autorelease. */
    void *pool = ak_objc.push_pool();
    find_classes_and_methods(library);
    ak_objc.pop_pool(pool);
    AK_TRY(check_classes_and_methods(library));
    is_ready[library] = true;
    return ANEKIT_OK;
}

static anekit_status open_foundation(void) {
    static const ak_symbol release = {"CFRelease", (void *)&ak_objc.cf_release};
    static const ak_symbol temporary = {"NSTemporaryDirectory", (void *)&ak_objc.temporary_folder};
    if (is_ready[AK_LIBRARY_FOUNDATION]) {
        return ANEKIT_OK;
    }
    AK_TRY(check_host());
    AK_TRY(open_one(AK_LIBRARY_OBJC, runtime_symbols, AK_COUNT_OF(runtime_symbols)));
    AK_TRY(open_one(AK_LIBRARY_CORE_FOUNDATION, &release, 1));
    AK_TRY(open_one(AK_LIBRARY_FOUNDATION, &temporary, 1));
    (void)pthread_atfork(NULL, NULL, note_fork);
    return ANEKIT_OK;
}

anekit_status ak_library_open(ak_library library, const ak_symbol *symbols, size_t symbol_count) {
    AK_TRY(ak_objc_check_process());
    pthread_mutex_lock(&opening);
    anekit_status status = open_foundation();
    if (status == ANEKIT_OK) {
        status = open_one(library, symbols, symbol_count);
    }
    pthread_mutex_unlock(&opening);
    return status;
}

ak_method_info ak_objc_describe(ak_method_id method) {
    ak_class_id owner = methods[method].owner;
    pthread_mutex_lock(&opening);
    ak_method_info info = {
        .class_name = classes[owner].name,
        .kind = methods[method].kind,
        .selector = methods[method].selector,
        .library = classes[owner].library,
        .is_required = methods[method].is_required,
        .was_sought = ak_objc.selectors[method] != NULL,
        .encoding = ak_objc.encodings[method],
    };
    pthread_mutex_unlock(&opening);
    return info;
}
