/* How large each value of a graph gets on calibration data. */
#ifndef AK_ANALYSIS_RANGES_H
#define AK_ANALYSIS_RANGES_H

#include "analysis/calibration.h"
#include "analysis/trace.h"

/* Over the finite elements of a float tensor. A zeroed range has seen none. */
typedef struct ak_value_range {
    int64_t count;
    double min;
    double max;
    double sum_of_squares;
} ak_value_range;

void ak_range_include(ak_value_range *range, const anekit_array *array);
double ak_range_largest(const ak_value_range *range); /* in magnitude */
double ak_range_rms(const ak_value_range *range);

/* Called after each node of each sample, when ak_trace_get has its operands and results. */
typedef anekit_status ak_calibration_visitor(void *context, const ak_trace *trace,
                                             const ak_node *node);

/* Runs every sample through a graph with static inputs, in fp32 so that nothing overflows. Gives
 * the range of each input and each result outside nested blocks, by value id; release it with
 * ak_free. Every sample is validated before the first is run. `visit` may be null. */
anekit_status ak_collect_ranges(const ak_graph *graph, const anekit_calibration *calibration,
                                ak_calibration_visitor *visit, void *context,
                                ak_value_range **out_ranges);

#endif
