/* What the stand-in's libobjc exports. */
#ifndef TESTS_STANDIN_OBJC_H
#define TESTS_STANDIN_OBJC_H

#include "standin/core/object.h"

typedef struct standin_selector standin_selector;

extern standin_class ns_object_class;

standin_id objc_getClass(const char *name);
const standin_selector *sel_registerName(const char *name);
standin_id objc_retain(standin_id id);
void objc_release(standin_id id);
uint64_t objc_autoreleasePoolPush(void);
void objc_autoreleasePoolPop(uint64_t token);
const standin_method *class_getInstanceMethod(standin_id class, const standin_selector *selector);
const standin_method *class_getClassMethod(standin_id class, const standin_selector *selector);
const char *method_getTypeEncoding(const standin_method *method);

/* Callers cast this to each method's own type. Every argument of every method is an integer or a
 * pointer, so it arrives in the register or stack slot of one of these; the rest are not read. */
uint64_t objc_msgSend(standin_id receiver, const standin_selector *selector, uint64_t first,
                      uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                      uint64_t sixth, uint64_t seventh);

#endif
