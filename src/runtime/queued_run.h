/* A run that is yet to be made. It holds its program, the program's states, and its buffers. */
#ifndef AK_RUNTIME_QUEUED_RUN_H
#define AK_RUNTIME_QUEUED_RUN_H

#include "runtime/program.h"

typedef struct ak_queued_run {
    anekit_program *program;
    anekit_buffer **buffers; /* the inputs, then the outputs */
} ak_queued_run;

/* `room` takes a pointer for each input and output. On failure nothing is held. */
anekit_status ak_queued_run_prepare(anekit_program *program, anekit_buffer *const *inputs,
                                    anekit_buffer *const *outputs, anekit_buffer **room,
                                    ak_queued_run *out_run);

anekit_status ak_queued_run_execute(const ak_queued_run *run);

/* Frees whatever its owner has freed in the meantime. */
void ak_queued_run_release(const ak_queued_run *run);

#endif
