/* Fills an empty program: compiles each segment on its engine, and joins their ports by tensors. */
#ifndef AK_RUNTIME_ASSEMBLE_H
#define AK_RUNTIME_ASSEMBLE_H

#include "runtime/program.h"
#include "target/partition.h"

/* `graph` gives the ports. After a failure, the last step is the one that failed, if any did. */
anekit_status ak_assemble_segments(anekit_program *program, const ak_graph *graph,
                                   const ak_partition *partition);

/* The whole graph as one segment. With `is_compressed`, its weights are expanded first. */
anekit_status ak_assemble_on_cpu(anekit_program *program, const ak_graph *graph,
                                 bool is_compressed);

#endif
