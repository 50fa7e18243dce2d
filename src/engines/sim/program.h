/* A compiled segment. Private to this folder. */
#ifndef AK_ENGINES_SIM_PROGRAM_H
#define AK_ENGINES_SIM_PROGRAM_H

#include "engines/sim/step.h"

typedef struct ak_sim_program {
    ak_graph *graph;
    ak_arena arena;
    anekit_array *arrays; /* by value id; all dense */
    ak_sim_step *steps;
    size_t step_count;
    void *memory; /* the values that are not fixed */
    ak_ane_workshop workshop;
    ak_sim_observer *observer;
    void *observer_context;
} ak_sim_program;

/* Fills in a zeroed program. After a failure it must still be freed. */
anekit_status ak_sim_compile(const ak_graph *graph, const ak_engine_options *options,
                             ak_sim_program *program);

#endif
