/* How far tensors are from their references. */
#ifndef AK_ANALYSIS_DIFFERENCE_H
#define AK_ANALYSIS_DIFFERENCE_H

#include "anekit/compare.h"
#include "ir/graph.h"

/* Over the elements where the reference is finite. Zeroed sums have seen none. */
typedef struct ak_difference_sums {
    double error_squares;
    double reference_squares;
    double value_squares;
    double products;
    anekit_difference found;
} ak_difference_sums;

/* Whether the value is a tensor of numbers that ak_difference_add can read. */
bool ak_is_measurable(const ak_value *value);

void ak_difference_add(ak_difference_sums *sums, const anekit_array *array,
                       const anekit_array *reference);
anekit_difference ak_difference_of(ak_difference_sums sums);

/* 1 for equal tensors, and 0 after an overflow. */
double ak_difference_cosine(const ak_difference_sums *sums);

#endif
