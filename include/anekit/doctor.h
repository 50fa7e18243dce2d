/* Describes this machine and tests its engines. All of it belongs in a bug report. */
#ifndef ANEKIT_DOCTOR_H
#define ANEKIT_DOCTOR_H

#include "anekit/type.h"

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_doctor_options {
    bool forget; /* first discards what was learnt about Apple's compiler on this machine */
} anekit_doctor_options;

/* What is unknown is empty or zero. */
typedef struct anekit_machine {
    const char *processor;
    const char *system;
    const char *system_version;
    const char *system_build;
    int processor_count;
    const char *chip;             /* what anekit compiles for by default, such as "m4" */
    const char *ane_architecture; /* as macOS names it, such as "h16g" */
    int ane_count;
    int ane_cores;
    bool is_virtual;
} anekit_machine;

/* An Objective-C method that the ane engine uses, as run-time introspection found it. */
typedef struct anekit_method {
    const char *class_name;
    const char *selector;
    const char *encoding; /* null if the method is absent */
    bool is_class_method;
    bool is_required;
    bool is_private;
} anekit_method;

typedef enum anekit_outcome {
    ANEKIT_OUTCOME_EXACT,   /* every bit is the same */
    ANEKIT_OUTCOME_CLOSE,   /* within what rounding and the Neural Engine's tables explain */
    ANEKIT_OUTCOME_WRONG,   /* it ran, and the numbers are wrong */
    ANEKIT_OUTCOME_FAILED,  /* it did not compile, load or run */
    ANEKIT_OUTCOME_SKIPPED, /* an essential test had failed */
} anekit_outcome;

ANEKIT_API const char *anekit_outcome_name(anekit_outcome outcome);

/* A small program that ran on `engine` and on `oracle`. */
typedef struct anekit_self_test {
    const char *name;
    const char *claim; /* what a pass shows */
    const char *engine;
    const char *oracle;
    bool is_essential; /* "auto" uses the ane engine only if these pass */
    anekit_outcome outcome;
    int64_t element_count;
    int64_t differing_count;
    double error;        /* the worst, as a share of its output's greatest magnitude */
    const char *message; /* the full error, or a warning; else null */
} anekit_self_test;

/* Each `problem` is null if there is none. */
typedef struct anekit_diagnosis {
    anekit_machine machine;
    const char *ane_engine;  /* the name under which it reports placement */
    const char *ane_problem; /* why it is unavailable */
    const char *auto_engine;
    const char *auto_problem; /* why "auto" passes over an ane engine that is available */
    const char *power_problem;
    const char *cache_path; /* of what was learnt; null if nothing is kept */
    size_t refusal_count;   /* ops that Apple's compiler is known to refuse here */
    const anekit_method *methods;
    size_t method_count;
    const anekit_self_test *tests;
    size_t test_count;
    bool is_healthy; /* no test went wrong or failed, and no required method is absent */
} anekit_diagnosis;

/* Takes a few seconds, and 15 more for each program that Apple's compiler rejects. It renews the
 * verdict that "auto" relies on. A machine in poor health is a result, not a failure. */
ANEKIT_API anekit_status anekit_diagnose(const anekit_doctor_options *options,
                                         anekit_diagnosis **out_diagnosis);
ANEKIT_API void anekit_diagnosis_free(anekit_diagnosis *diagnosis);

#endif
