/* Medians and the like. */
#ifndef AK_ANALYSIS_QUANTILE_H
#define AK_ANALYSIS_QUANTILE_H

#include <stddef.h>

/* What `share` of the values lie below, or 0 if there are none. It sorts the values. */
double ak_quantile(double *values, size_t count, double share);

#endif
