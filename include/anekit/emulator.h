/* Runs an H13 or H16G program from its registers, with the Neural Engine's arithmetic. */
#ifndef ANEKIT_EMULATOR_H
#define ANEKIT_EMULATOR_H

#include "anekit/hwx.h"

typedef struct anekit_emulator anekit_emulator;

/* What one task did. The strings last until the callback returns. */
typedef struct anekit_task_trace {
    size_t task;
    const char *operation;  /* such as "convolve 3x3, relu" */
    const char *sources[2]; /* such as "fp16 1x64x8x8 in slot 6 at 0x0"; the second may be null */
    const char *result;
    double least; /* of the result's finite elements; NaN if there are none */
    double greatest;
    int64_t overflows; /* its infinite elements */
} anekit_task_trace;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_emulator_options {
    int threads;          /* 0: one for each processor */
    int64_t memory_limit; /* in bytes; 0: what the machine has */
    void (*trace)(void *user, const anekit_task_trace *trace); /* after each task; optional */
    void *user;
} anekit_emulator_options;

/* Checks every task. Fails with ANEKIT_UNSUPPORTED for a field or a bit that is not modelled, and
 * with ANEKIT_INVALID_DATA for an address outside its slot. `options` may be null. The program must
 * outlive the emulator, and stay unchanged. */
ANEKIT_API anekit_status anekit_emulator_create(const anekit_hwx *hwx,
                                                const anekit_emulator_options *options,
                                                anekit_emulator **out_emulator);
ANEKIT_API void anekit_emulator_free(anekit_emulator *emulator);

typedef enum anekit_hazard_kind {
    ANEKIT_HAZARD_UNWRITTEN, /* memory is read, or an output returned, that nothing wrote */
    ANEKIT_HAZARD_OVERLAP,   /* two buffers that are both in use share memory */
} anekit_hazard_kind;

typedef struct anekit_hazard {
    anekit_hazard_kind kind;
    size_t task;
    const char *message;
} anekit_hazard;

/* Hazards follow from the addresses alone, so they are known before any run. A program that has
 * some still runs here, but on hardware its results would be anybody's guess. */
ANEKIT_API const anekit_hazard *anekit_emulator_hazards(const anekit_emulator *emulator,
                                                        size_t *out_count);

/* Sets an input, which keeps its value between runs and starts as zeros. The array may be of any
 * numeric type, and may omit leading axes of size 1. */
ANEKIT_API anekit_status anekit_emulator_write(anekit_emulator *emulator, const char *name,
                                               const anekit_array *array);

/* Draws an input as anekit_program_random_input does. */
ANEKIT_API anekit_status anekit_emulator_write_random(anekit_emulator *emulator, const char *name,
                                                      uint64_t seed);

ANEKIT_API anekit_status anekit_emulator_run(anekit_emulator *emulator);

/* Copies an output to a new array of rank 4. Release it with anekit_array_free. */
ANEKIT_API anekit_status anekit_emulator_read(const anekit_emulator *emulator, const char *name,
                                              anekit_array *out_array);

#endif
