/* Chooses a scale for each value. Private to this folder.
 *
 * A value with exponent e is held as 2^e times what it truly is. Scales flow forward through the
 * ops that allow it (roles.h), until a sum's weights or a norm absorb them or an op needs the true
 * value. Multiplying by a power of two is exact, so only the hardware's range errors change. */
#ifndef AK_ANALYSIS_SCALING_PLAN_H
#define AK_ANALYSIS_SCALING_PLAN_H

#include "analysis/ranges.h"
#include "analysis/scaling/roles.h"
#include "base/fp16.h"

/* What is known and decided about one value. */
typedef struct ak_scale_plan {
    ak_value_range range;
    double sum_bound;    /* of a sum: the most that the magnitudes of its terms added up to */
    bool gains_by_scale; /* some use can take it at another scale, and is the better for it */
    bool is_needed_true; /* some use cannot */
    bool reaches_log;    /* so its smallest elements matter as much as its largest */
    int exponent;
    /* Of a node's first result: the exponents at which the node takes its first two operands that
     * take a scale. Any further ones are taken as the first. */
    int operand_exponents[2];
} ak_scale_plan;

/* Measures the graph on the samples and decides. The plans are by value id; release with ak_free.
 */
anekit_status ak_plan_scales(const ak_graph *graph, const anekit_calibration *calibration,
                             ak_scale_plan **out_plans);

/* The graph with those scales. Its inputs and outputs are at their true scale. */
anekit_status ak_apply_scales(const ak_graph *graph, const ak_scale_plan *plans,
                              ak_graph **out_graph);

#endif
