/* Calibration samples, checked against the graph that they are for. */
#ifndef AK_ANALYSIS_CALIBRATION_H
#define AK_ANALYSIS_CALIBRATION_H

#include "anekit/calibration.h"
#include "ir/graph.h"

/* Gives one array for each input of `graph`, in the input's own static type. A state that the
 * sample lacks is zero. A sample that is incomplete, empty, mis-shaped or not finite is an error
 * that names its file. Release the result with ak_arrays_free. */
anekit_status ak_calibration_read(const anekit_calibration *calibration, size_t sample,
                                  const ak_graph *graph, anekit_array **out_arrays);

/* Frees each array, and then the list. Accepts null. */
void ak_arrays_free(anekit_array *arrays, size_t count);

/* Null if no array has that name. */
const anekit_array *ak_find_array(const anekit_named_array *arrays, size_t count, const char *name);

#endif
