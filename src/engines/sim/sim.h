/* The engine that runs ANE segments on the processor, with the hardware's own arithmetic. */
#ifndef AK_ENGINES_SIM_SIM_H
#define AK_ENGINES_SIM_SIM_H

#include "engines/engine.h"

extern const ak_engine ak_sim_engine;

/* What one node did. An overflow is an fp16 element that is infinite or a NaN pattern. */
typedef struct ak_sim_report {
    const ak_node *node;         /* of the graph that was compiled */
    const anekit_array *results; /* dense, one for each result; valid only during the call */
    int64_t overflows;           /* among the results */
    int64_t operand_overflows;   /* among the operands: if 0, the overflows began here */
    int64_t products;            /* summed by conv or a matrix product; zero factors left out */
    int64_t lost_products;       /* those of them that were too small to add anything */
} ak_sim_report;

/* Called on the thread that runs the program, after each node but the constexpr ops. A failure
 * ends the run. */
typedef anekit_status ak_sim_observer(void *context, const ak_sim_report *report);

/* `executable` comes from ak_sim_engine. Null ends the observing. Results are the same either way,
 * but an observed run takes two to three times as long. */
void ak_sim_observe(void *executable, ak_sim_observer *observer, void *context);

#endif
