/* A compiled graph together with a buffer for each of its ports. */
#ifndef AK_ANALYSIS_RUNNER_H
#define AK_ANALYSIS_RUNNER_H

#include "anekit/runtime.h"
#include "ir/graph.h"

typedef struct ak_runner {
    anekit_program *program;
    anekit_buffer **inputs; /* in the program's order, which leaves out states */
    anekit_buffer **outputs;
    size_t input_count;
    size_t output_count;
} ak_runner;

/* `graph` has static inputs; the function and shapes of `options` are ignored. Close the runner
 * whatever the outcome. */
anekit_status ak_runner_open(const ak_graph *graph, const anekit_compile_options *options,
                             ak_runner *out_runner);
void ak_runner_close(ak_runner *runner);

anekit_status ak_runner_run(const ak_runner *runner);

/* A dense copy of a buffer; release it with anekit_array_free. */
anekit_status ak_copy_of_buffer(anekit_buffer *buffer, anekit_array *out_array);

#endif
