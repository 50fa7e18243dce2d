/* Finds the inputs that a graph uses as indices, sizes or magnitudes, which not every value suits.
 */
#ifndef AK_RUNTIME_INPUT_USES_H
#define AK_RUNTIME_INPUT_USES_H

#include "ir/graph.h"

typedef struct ak_input_use {
    int64_t index_limit; /* 0, or the size of the shortest axis that the elements index */
    bool is_size;        /* it sets a size or a position, or an index is computed from it */
    bool is_magnitude;   /* its logarithm or square root is taken */
} ak_input_use;

/* `uses` has a zeroed entry for each value id. */
void ak_find_input_uses(const ak_graph *graph, ak_input_use *uses);

#endif
