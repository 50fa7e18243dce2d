/* Apple's libraries and the Objective-C runtime, from plain C.
 *
 * To reach something new, add its library below and its classes and methods to selectors.def.
 * Factories return objects that die with the innermost pool; retain what must outlive it. */
#ifndef AK_ENGINES_ANE_OBJC_H
#define AK_ENGINES_ANE_OBJC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ak_object *ak_id; /* an object or a class */
typedef struct ak_selector_name *ak_selector;

/* The quality of service that every call asks for. */
#define AK_DEFAULT_QOS 21U

typedef enum ak_library {
    AK_LIBRARY_OBJC,
    AK_LIBRARY_CORE_FOUNDATION,
    AK_LIBRARY_FOUNDATION,
    AK_LIBRARY_IOSURFACE,
    AK_LIBRARY_NEURAL_ENGINE,
    AK_LIBRARY_IOREPORT,
    AK_LIBRARY_COMPILER,
    AK_LIBRARY_COUNT,
} ak_library;

typedef enum ak_class_id {
#define AK_CLASS(name, ...) AK_CLASS_##name,
#define AK_METHOD(...)
#include "engines/ane/selectors.def"
    AK_CLASS_COUNT
} ak_class_id;

typedef enum ak_method_id {
#define AK_CLASS(...)
#define AK_METHOD(name, ...) AK_METHOD_##name,
#include "engines/ane/selectors.def"
    AK_METHOD_COUNT
} ak_method_id;

#define AK_TAKES(...) (ak_id, ak_selector, __VA_ARGS__)
#define AK_TAKES_NOTHING (ak_id, ak_selector)
#define AK_CLASS(...)
#define AK_METHOD(name, class, kind, selector, need, result, parameters)                           \
    typedef result(*ak_method_type_##name) parameters;
#include "engines/ane/selectors.def"

/* Filled in by ak_library_open. */
typedef struct ak_objc_runtime {
    void (*send)(void); /* only for AK_SEND */
    ak_id (*retain)(ak_id object);
    void (*release)(ak_id object);
    void *(*push_pool)(void);
    void (*pop_pool)(void *pool);
    void (*cf_release)(const void *object); /* crashes on null */
    ak_id (*temporary_folder)(void);
    ak_id classes[AK_CLASS_COUNT];
    ak_selector selectors[AK_METHOD_COUNT];
    const char *encodings[AK_METHOD_COUNT]; /* null for a method that is absent */
} ak_objc_runtime;

extern ak_objc_runtime ak_objc;

/* Sends a message through the method's exact type. Apple's arm64 passes variadic arguments on the
 * stack while a method looks in registers, so no other way of calling will do. */
#define AK_SEND(name, receiver, ...)                                                               \
    ((ak_method_type_##name)ak_objc.send)(receiver, ak_objc.selectors[AK_METHOD_##name],           \
                                          __VA_ARGS__)
#define AK_GET(name, receiver)                                                                     \
    ((ak_method_type_##name)ak_objc.send)(receiver, ak_objc.selectors[AK_METHOD_##name])

#define AK_CLASS_OF(name) (ak_objc.classes[AK_CLASS_##name])

/* Ask before sending an OPTIONAL method: an unknown selector raises, and C cannot catch that. */
#define AK_HAS_METHOD(name) (ak_objc.encodings[AK_METHOD_##name] != NULL)

/* A C function of a library, and the function pointer that is to hold it. */
typedef struct ak_symbol {
    const char *name;
    void *pointer_address;
} ak_symbol;

/* Loads the library, and the runtime and Foundation before it, and checks its classes and methods.
 * Then it finds `symbols`, which must be the same on every call. Cheap once it has succeeded. */
anekit_status ak_library_open(ak_library library, const ak_symbol *symbols, size_t symbol_count);

/* Apple's runtime must not be used between fork and exec. The check fails in such a child. */
bool ak_objc_is_forked(void);
anekit_status ak_objc_check_process(void);

typedef struct ak_method_info {
    const char *class_name;
    char kind; /* '+' or '-' */
    const char *selector;
    ak_library library;
    bool is_required;
    bool was_sought;      /* false until its library has been loaded */
    const char *encoding; /* null if it is absent */
} ak_method_info;

ak_method_info ak_objc_describe(ak_method_id method);

#endif
