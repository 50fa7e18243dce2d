/* Objects and classes. A caller never sees an object's address: it gets a handle that is not
 * reused, so a stale object or a raw integer is always told from a live object. */
#ifndef TESTS_STANDIN_CORE_OBJECT_H
#define TESTS_STANDIN_CORE_OBJECT_H

#include <stdatomic.h>

#include "standin/core/control.h"

#define STANDIN_MAX_ARGUMENTS 7

typedef uint64_t standin_id;
typedef struct standin_class standin_class;

/* The first member of every object. */
typedef struct standin_object {
    const standin_class *isa;
    standin_id id;
    atomic_int references;
    atomic_int caller_references; /* those among them that the caller may release */
} standin_object;

/* One argument or result. Objects have been checked, and turned from handles into addresses. */
typedef union standin_word {
    uint64_t number;
    void *pointer;
} standin_word;

/* `self` is the class for a class method. */
typedef standin_word standin_body(void *self, const standin_word *arguments);

/* A type is an Objective-C type encoding, or the name of the class that an object must have. After
 * a name or "@", '?' allows nil. */
typedef struct standin_method {
    const char *name; /* the selector, after '+' or '-' */
    standin_body *body;
    const char *result;
    const char *arguments[STANDIN_MAX_ARGUMENTS + 1];
    char encoding[96]; /* filled in when the class is published */
} standin_method;

struct standin_class {
    standin_object object;
    const char *name;
    standin_class *parent;   /* null for NSObject */
    standin_method *methods; /* up to one without a name; may be null */
    void (*dealloc)(void *self);
    standin_class *next;
};

/* Makes a class findable. A library publishes its classes when it is loaded. */
void standin_publish(standin_class *class);
standin_class *standin_find_class(const char *name);

/* The part of publishing that gives the class a handle. */
void standin_enter_class(standin_class *class);

/* `kind` is '+' or '-'. Null if there is none, or it is hidden. */
const standin_method *standin_find_method(const standin_class *class, char kind, const char *name);

bool standin_is_class(const void *object);
bool standin_is_kind(const void *object, const char *class_name);

/* Zeroed, with one reference. */
void *standin_new(const standin_class *class, size_t size);

/* These accept null. */
void *standin_retain(void *object);
void standin_release(void *object);
standin_word standin_autoreleased(void *object); /* passes a reference to the pool */
standin_id standin_borrowed(const void *object);
standin_id standin_owned(void *object); /* passes a reference to the caller */

/* The object behind a handle; `type` is as for a method's arguments, and `where` is for the
 * report. */
void *standin_resolve(standin_id id, const char *type, const char *where);

void standin_release_for_caller(standin_id id, const char *where);

uint64_t standin_push_pool(void);
void standin_pop_pool(uint64_t token);
void standin_require_pool(const char *where);

static inline standin_word standin_value(uint64_t number) {
    return (standin_word){.number = number};
}

static inline standin_word standin_pointer(void *pointer) {
    return (standin_word){.pointer = pointer};
}

#endif
