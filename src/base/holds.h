/* Keeps an object alive while other threads use it, even after its owner has freed it. */
#ifndef AK_BASE_HOLDS_H
#define AK_BASE_HOLDS_H

#include <stdatomic.h>
#include <stdbool.h>

/* Zero is an object that has an owner and no holds. */
typedef atomic_uint ak_holds;

#define AK_HOLDS_ORPHANED 1U
#define AK_HOLDS_ONE 2U

static inline bool ak_is_held(const ak_holds *holds) {
    return atomic_load(holds) >= AK_HOLDS_ONE;
}

static inline void ak_hold(ak_holds *holds) {
    atomic_fetch_add(holds, AK_HOLDS_ONE);
}

/* True if the caller must now free the object, as its owner would. */
static inline bool ak_let_go(ak_holds *holds) {
    return atomic_fetch_sub(holds, AK_HOLDS_ONE) == AK_HOLDS_ONE + AK_HOLDS_ORPHANED;
}

/* For the start of the function that frees the object. False if a holder will free it later. */
static inline bool ak_disown(ak_holds *holds) {
    return atomic_fetch_or(holds, AK_HOLDS_ORPHANED) < AK_HOLDS_ONE;
}

#endif
