/* Recognises what ops compute, also where a program spells it out in several. */
#ifndef AK_IR_PATTERNS_H
#define AK_IR_PATTERNS_H

#include "ir/graph.h"

/* Whether the result is the elements of `x`, in the same order. */
bool ak_op_only_reshapes(ak_op_id op);

/* Whether `value` is a constant of one element whose data is present. */
bool ak_value_as_number(const ak_value *value, double *out_number);

/* How many elements a reduction of `x` over `axes` joins in each result. */
double ak_count_along(const ak_value *x, unsigned axes);

/* weight * sum(x * x over axes) + epsilon */
typedef struct ak_square_sum {
    const ak_value *x;
    unsigned axes;
    double weight;
    double epsilon;
    bool keeps_axes;
} ak_square_sum;

/* Whether `node` takes the root of a square sum, or one over that, as RMS norms do. */
bool ak_match_root(const ak_node *node, ak_square_sum *out_sum, bool *out_is_inverse);

#endif
