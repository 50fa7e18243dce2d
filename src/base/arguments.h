/* Checks of what a caller gives to a public function. */
#ifndef AK_BASE_ARGUMENTS_H
#define AK_BASE_ARGUMENTS_H

#include "base/pool.h"

/* Returns a failure that names the function and the parameter. Require and clear the place for a
 * result first, so that every later failure leaves it empty. */
#define AK_REQUIRE(pointer)                                                                        \
    do {                                                                                           \
        if ((pointer) == NULL) {                                                                   \
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s: %s is null", __func__, #pointer);         \
        }                                                                                          \
    } while (0)

static inline anekit_status ak_check_threads(int threads) {
    if (threads < 0 || threads > AK_MAX_THREADS) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "threads is %d, but must be from 0 to %d", threads,
                       AK_MAX_THREADS);
    }
    return ANEKIT_OK;
}

#endif
