#include "analysis/quantile.h"

#include <stdlib.h>

static int compare_numbers(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double ak_quantile(double *values, size_t count, double share) {
    if (count == 0) {
        return 0;
    }
    qsort(values, count, sizeof(double), compare_numbers);
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    size_t above = below + (below + 1 < count);
    return values[below] + (place - (double)below) * (values[above] - values[below]);
}
