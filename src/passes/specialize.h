/* From a function as it was written to the graph that engines and analyses work on. */
#ifndef AK_PASSES_SPECIALIZE_H
#define AK_PASSES_SPECIALIZE_H

#include "anekit/model.h"
#include "ir/graph.h"

typedef struct ak_specialize_options {
    const anekit_port *shapes; /* as in anekit_compile_options */
    size_t shape_count;
    bool keep_constexpr; /* as in ak_fold_options */
    bool keep_int8_weights;
} ak_specialize_options;

/* Gives every input a static shape (the one asked for, else its default; checked against its ranges
 * and enumerations), then folds and prunes. It needs no weights. `options` may be null. */
anekit_status ak_specialize(const ak_graph *graph, const ak_specialize_options *options,
                            ak_graph **out_graph);

#endif
