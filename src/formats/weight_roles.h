/* What values a constant should have, judging by the op that uses it. */
#ifndef AK_FORMATS_WEIGHT_ROLES_H
#define AK_FORMATS_WEIGHT_ROLES_H

#include "ir/graph.h"

typedef struct ak_weight_use {
    const ak_node *node; /* null if the value is never an operand */
    const char *param;
} ak_weight_use;

/* Fills `uses`, by value id and zeroed, with the first use of each value. */
void ak_find_first_uses(const ak_block *block, ak_weight_use *uses);

/* Both ends are included. */
typedef struct ak_interval {
    double low;
    double high;
} ak_interval;

ak_interval ak_weight_interval(const ak_weight_use *uses, const ak_value *value);

/* Whether the use is as a sparse mask. If so, `out_ones` of its first `out_bits` must be set. */
bool ak_weight_is_mask(ak_weight_use use, int64_t *out_bits, int64_t *out_ones);

#endif
