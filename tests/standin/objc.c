/* libobjc: selectors, and a message send that checks every argument against the method's types. */
#include "standin/objc.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define MAX_SELECTORS 512

struct standin_selector {
    char name[160];
};

static standin_selector selectors[MAX_SELECTORS];
static pthread_mutex_t selectors_mutex = PTHREAD_MUTEX_INITIALIZER;

const standin_selector *sel_registerName(const char *name) {
    pthread_mutex_lock(&selectors_mutex);
    standin_selector *selector = selectors;
    while (selector->name[0] != '\0' && strcmp(selector->name, name) != 0) {
        selector++;
    }
    if (selector == &selectors[MAX_SELECTORS - 1] || strlen(name) >= sizeof selector->name) {
        standin_violation("no room for the selector %s", name);
    }
    if (selector->name[0] == '\0') {
        memcpy(selector->name, name, strlen(name) + 1);
    }
    pthread_mutex_unlock(&selectors_mutex);
    return selector;
}

static const char *name_of(const standin_selector *selector) {
    if ((uintptr_t)selector - (uintptr_t)selectors >= sizeof selectors) {
        standin_violation("a selector did not come from sel_registerName");
    }
    return selector->name;
}

standin_id objc_getClass(const char *name) {
    return standin_borrowed(standin_find_class(name));
}

static standin_class *resolve_class(standin_id id, const char *where) {
    standin_class *class = standin_resolve(id, "@?", where);
    if (class != NULL && !standin_is_class(class)) {
        standin_violation("%s: an instance in place of a class", where);
    }
    return class;
}

const standin_method *class_getInstanceMethod(standin_id class, const standin_selector *selector) {
    return standin_find_method(resolve_class(class, __func__), '-', name_of(selector));
}

const standin_method *class_getClassMethod(standin_id class, const standin_selector *selector) {
    return standin_find_method(resolve_class(class, __func__), '+', name_of(selector));
}

const char *method_getTypeEncoding(const standin_method *method) {
    return method == NULL ? NULL : method->encoding;
}

standin_id objc_retain(standin_id id) {
    return standin_owned(standin_retain(standin_resolve(id, "@?", __func__)));
}

void objc_release(standin_id id) {
    if (id != 0) {
        standin_release_for_caller(id, __func__);
    }
}

uint64_t objc_autoreleasePoolPush(void) {
    return standin_push_pool();
}

void objc_autoreleasePoolPop(uint64_t token) {
    standin_pop_pool(token);
}

/* The upper bits of a narrow argument are whatever the register held. */
static standin_word take_argument(const char *type, uint64_t word, const char *where) {
    switch (*type) {
    case 'B':
        return standin_value((uint8_t)word);
    case 'i':
        return standin_value((uint64_t)(int64_t)(int32_t)word);
    case 'I':
        return standin_value((uint32_t)word);
    case '#':
        return standin_pointer(resolve_class(word, where));
    case '@':
    case 'N':
    case '_':
        return standin_pointer(standin_resolve(word, type, where));
    default:
        return standin_value(word);
    }
}

/* A narrow result gets noise above it, so that a caller who declared a wider type goes wrong. */
static uint64_t give_result(const char *type, standin_word result) {
#ifdef __APPLE__
    const uint64_t noise = 0xDEADBEEF00000000; /* there the callee extends a result to 32 bits */
#else
    const uint64_t noise = 0xDEADBEEFDEADBE00;
#endif
    switch (*type) {
    case '@':
        return standin_borrowed(result.pointer);
    case 'v':
    case 'B':
        return noise | result.number;
    case 'I':
        return noise >> 32 << 32 | result.number;
    default:
        return result.number;
    }
}

uint64_t objc_msgSend(standin_id receiver, const standin_selector *selector, uint64_t first,
                      uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                      uint64_t sixth, uint64_t seventh) {
    const char *name = name_of(selector);
    standin_object *self = standin_resolve(receiver, "@?", name);
    if (self == NULL) {
        return 0;
    }
    char kind = standin_is_class(self) ? '+' : '-';
    const standin_method *method = standin_find_method(self->isa, kind, name);
    if (method == NULL) {
        standin_violation("%c[%s %s]: unrecognized selector", kind, self->isa->name, name);
    }
    standin_trace(2, "%c[%s %s]", kind, self->isa->name, name);
    const uint64_t words[] = {first, second, third, fourth, fifth, sixth, seventh};
    standin_word arguments[STANDIN_MAX_ARGUMENTS] = {0};
    for (int i = 0; i < STANDIN_MAX_ARGUMENTS && method->arguments[i] != NULL; i++) {
        const char *type = method->arguments[i];
        arguments[i] = strncmp(type, "IOSurface", strlen("IOSurface")) == 0
                           ? standin_pointer(standin_resolve(words[i], type, name))
                           : take_argument(type, words[i], name);
    }
    return give_result(method->result, method->body(self, arguments));
}

static standin_word is_kind_of_class(void *self, const standin_word *arguments) {
    const standin_class *class = arguments[0].pointer;
    return standin_value(class != NULL && standin_is_kind(self, class->name));
}

static standin_word responds_to_selector(void *self, const standin_word *arguments) {
    const standin_class *class = ((standin_object *)self)->isa;
    char kind = standin_is_class(self) ? '+' : '-';
    return standin_value(standin_find_method(class, kind, name_of(arguments[0].pointer)) != NULL);
}

standin_class ns_object_class = {
    .name = "NSObject",
    .methods =
        (standin_method[]){
            {"-isKindOfClass:", is_kind_of_class, "B", {"#"}},
            {"-respondsToSelector:", responds_to_selector, "B", {":"}},
            {0},
        },
};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&ns_object_class);
}
