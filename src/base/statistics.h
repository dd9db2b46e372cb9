/* Summaries of a list of values that outliers do not move. Each needs at least one value. */
#pragma once

#include <stddef.h>

/*
 * Sorts the values in ascending order and gives the middle one. Of an even count it is the higher
 * of the two, so that a slow half does not set the standard.
 */
double sort_for_median(double *values, size_t count);

/* The same, with the lower of the two. */
double sort_for_lower_median(double *values, size_t count);

/* The standard deviation of sorted speeds, estimated so that slow ones do not widen it. */
double sorted_sigma(const double *sorted, size_t count);
