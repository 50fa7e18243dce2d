/* The compiler service and the daemon's cache. They see files, and never the caller's objects. */
#ifndef TESTS_STANDIN_FRAMEWORK_DAEMON_H
#define TESTS_STANDIN_FRAMEWORK_DAEMON_H

#include "ir/model.h"
#include "standin/core/control.h"
#include "target/chip.h"

const ak_chip *daemon_chip(void);

/* Compiles `folder`/model.mil and keeps the result under `identifier`. */
standin_fault daemon_compile(const char *folder, const char *identifier);

/* Makes the folders above the file too. */
bool daemon_write(const char *folder, const char *name, const void *bytes, size_t size);

bool daemon_has(const char *identifier);
void daemon_purge(const char *identifier);

/* What was compiled, whatever has become of its files since; null if it is not in the cache. */
anekit_model *daemon_fetch(const char *identifier);

/* Whether the function has an op of a type that the setting lists; "a+b" asks for both. */
bool daemon_uses_op(const ak_graph *function, standin_setting setting);

/* The framework's name for an element type, or null if a port cannot have it. */
const char *daemon_type_name(anekit_dtype dtype);

#endif
