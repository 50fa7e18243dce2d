/* Steps through a graph one node at a time, holding each value until its last use. */
#ifndef AK_ANALYSIS_TRACE_H
#define AK_ANALYSIS_TRACE_H

#include "analysis/piece.h"

typedef struct ak_trace ak_trace;

typedef enum ak_trace_mode {
    AK_TRACE_ENGINE,   /* on the engine of the options, in the declared types */
    AK_TRACE_WIDE,     /* on the CPU, with fp16 values kept in fp32 */
    AK_TRACE_UNROUNDED /* the same, and a cast to fp16 neither rounds nor overflows */
} ak_trace_mode;

/* `inputs` has an array for each input of the graph, and must outlive the trace; those of states
 * are written to. `options` may be null. */
anekit_status ak_trace_create(const ak_graph *graph, const anekit_array *inputs, ak_trace_mode mode,
                              const anekit_compile_options *options, ak_trace **out_trace);
void ak_trace_free(ak_trace *trace);

/* Computes the results of the next node. `out_facts` may be null. */
anekit_status ak_trace_step(ak_trace *trace, const ak_node *node, ak_piece_facts *out_facts);

/* Lets go of the values that no later node needs. The graph's outputs stay. */
void ak_trace_retire(ak_trace *trace, const ak_node *node);

/* A tensor that is constant, an input, or computed and not yet let go. A float may be held in
 * another float type than it is declared with. */
const anekit_array *ak_trace_get(const ak_trace *trace, const ak_value *value);

/* Options for a piece that runs on the CPU in fp32, on the values that the trace holds. */
ak_piece_options ak_trace_wide_options(const ak_trace *trace);

#endif
