#include "base/statistics.h"

#include <math.h>
#include <stdlib.h>

/* Of normal noise, the standard deviation over the median absolute deviation. */
static const double SIGMA_PER_DEVIATION = 1.4826;

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double sort_for_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[count / 2];
}

double sort_for_lower_median(double *values, size_t count)
{
    sort_for_median(values, count);
    return values[(count - 1) / 2];
}

/*
 * A fault only ever lowers a speed, so the noise is read from the distance to the upper quartile:
 * otherwise one slow node of two would count as noise. A batch of faster parts must not count as
 * noise either, so the median absolute deviation caps the estimate.
 */
double sorted_sigma(const double *sorted, size_t count)
{
    size_t middle = count / 2, half = (count - 1) / 2;
    double median = sorted[middle];
    double to_quartile = sorted[middle + (count - middle - 1) / 2] - median;
    double deviation = INFINITY;
    for (size_t first = 0; first + half < count; first++)
        deviation = fmin(deviation, fmax(median - sorted[first], sorted[first + half] - median));
    return SIGMA_PER_DEVIATION * fmin(to_quartile, deviation);
}
