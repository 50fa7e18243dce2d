/* Constant folding. It infers every type anew, so static inputs make the rest static too. */
#ifndef AK_PASSES_FOLD_H
#define AK_PASSES_FOLD_H

#include "ir/graph.h"

typedef struct ak_fold_options {
    const anekit_type *input_types; /* optional, one for each input */
    bool keep_constexpr;            /* leaves compressed weights compressed, as the ANE needs */
    bool keep_int8_weights;         /* leaves just the symmetric int8 ones of conv and linear */
} ak_fold_options;

/* Computes the ops whose operands are constant, unless that would make a small constant huge; what
 * is computed from absent weights is an absent constant. `shape` of a static value becomes a
 * constant, a `cond` on a constant becomes its branch, and ops that change nothing are dropped.
 * `options` may be null. */
anekit_status ak_fold(const ak_graph *graph, const ak_fold_options *options, ak_graph **out_graph);

#endif
