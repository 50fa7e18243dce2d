/* The classes that the loaded libraries have published, and their methods. */
#include <stdio.h>
#include <string.h>

#include "standin/core/object.h"

/* Only libraries' constructors add to it, and the loader runs those one at a time. */
static _Atomic(standin_class *) classes;

static const char *encoding_of(const char *type) {
    if (strncmp(type, "IOSurface", strlen("IOSurface")) == 0) {
        return "^{__IOSurface=}";
    }
    return strchr("@N_", *type) != NULL ? "@" : type;
}

static int frame_bytes(const char *type) {
    return strchr("BciI", *type) != NULL ? 4 : 8;
}

/* As the compiler writes it: each type is followed by its offset, and the result by the total. */
static void encode(standin_method *method) {
    char arguments[80] = "";
    int offset = 16;
    for (const char *const *type = method->arguments; *type != NULL; type++) {
        size_t used = strlen(arguments);
        const char *encoding = encoding_of(*type);
        snprintf(arguments + used, sizeof arguments - used, "%s%d", encoding, offset);
        offset += frame_bytes(encoding);
    }
    snprintf(method->encoding, sizeof method->encoding, "%.3s%d@0:8%s", encoding_of(method->result),
             offset % 1000, arguments);
}

void standin_publish(standin_class *class) {
    for (standin_method *method = class->methods; method != NULL && method->name != NULL;
         method++) {
        encode(method);
    }
    standin_enter_class(class);
    class->next = classes;
    classes = class;
}

standin_class *standin_find_class(const char *name) {
    for (standin_class *class = classes; class != NULL; class = class->next) {
        if (strcmp(class->name, name) == 0) {
            return standin_lists(STANDIN_HIDE, name) ? NULL : class;
        }
    }
    return NULL;
}

const standin_method *standin_find_method(const standin_class *class, char kind, const char *name) {
    if (class == NULL) {
        return NULL;
    }
    for (const standin_method *method = class->methods; method != NULL && method->name != NULL;
         method++) {
        if (method->name[0] == kind && strcmp(method->name + 1, name) == 0) {
            return standin_lists(STANDIN_HIDE, name) ? NULL : method;
        }
    }
    /* A class is an object too, so it answers the root's instance methods. */
    if (class->parent == NULL && kind == '+') {
        return standin_find_method(class, '-', name);
    }
    return standin_find_method(class->parent, kind, name);
}

bool standin_is_class(const void *object) {
    return ((const standin_object *)object)->isa == object;
}

bool standin_is_kind(const void *object, const char *class_name) {
    if (object == NULL || standin_is_class(object)) {
        return false;
    }
    const standin_class *class = ((const standin_object *)object)->isa;
    while (class != NULL && strcmp(class->name, class_name) != 0) {
        class = class->parent;
    }
    return class != NULL;
}
