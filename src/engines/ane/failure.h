/* Turns the framework's errors into causes, remedies, and what the engine should do next. */
#ifndef AK_ENGINES_ANE_FAILURE_H
#define AK_ENGINES_ANE_FAILURE_H

#include "engines/ane/objc.h"

typedef enum ak_ane_call {
    AK_ANE_COMPILE = 1 << 0,
    AK_ANE_LOAD = 1 << 1,
    AK_ANE_EVALUATE = 1 << 2,
} ak_ane_call;

typedef enum ak_ane_fault {
    AK_FAULT_FINAL,         /* trying again will not help; also any failure of anekit's own */
    AK_FAULT_REJECTED,      /* the compiler does not take this program */
    AK_FAULT_SERVICE_LOST,  /* the compiler crashed, perhaps on another client's program */
    AK_FAULT_NO_RESOURCES,  /* too many programs are loaded on this machine */
    AK_FAULT_LOAD,          /* perhaps the same, though the error does not say so */
    AK_FAULT_SHORT_SURFACE, /* a surface is smaller than the program expects */
    AK_FAULT_PROGRAM_LOST,  /* the program must be loaded again */
} ak_ane_fault;

/* A crash that comes back is the program's doing too. */
static inline bool ak_fault_is_rejection(ak_ane_fault fault) {
    return fault == AK_FAULT_REJECTED || fault == AK_FAULT_SERVICE_LOST;
}

/* Sets the message for a call that returned false. `error` may be nil; its pool must be alive. */
anekit_status ak_ane_explain(ak_ane_call call, ak_id error, ak_ane_fault *out_fault);

#endif
