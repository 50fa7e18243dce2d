/* The host that test builds link in place of src/engines/ane/host.c. It leads the engine to the
 * stand-in's libraries, and calls the engine "ane-standin".
 *
 * ANEKIT_STANDIN_SYSTEM_VERSION and ANEKIT_STANDIN_SYSTEM_BUILD set the macOS that it claims to be.
 * Nothing learnt is stored unless ANEKIT_CACHE_DIR is set. */
#ifndef TESTS_STANDIN_HOST_HOST_H
#define TESTS_STANDIN_HOST_HOST_H

#define STANDIN_ENGINE_NAME "ane-standin"

/* The engine's waits take no time: they only move its clock. This is their sum, in seconds. */
double standin_host_waited(void);

#endif
