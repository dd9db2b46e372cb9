/* Minimum-cost matching of takers (ranks) to things (GPUs, cores), which several may share. */
#pragma once

#include <stddef.h>

enum {
    MATCHING_NONE = -1,
    MATCHING_TAKER_LIMIT = 1024, /* for takers that come from input: time grows with their square */
};

/* A cost from 0 to 1000, or MATCHING_NONE if the taker cannot have the thing. */
typedef int matching_cost(const void *context, size_t taker, size_t thing);

/*
 * Gives each taker's thing, or MATCHING_NONE if it can have none; the caller frees the array.
 * Things are shared as evenly as possible, and of such matchings this one costs least. Where
 * nothing else decides, takers get the things in order.
 */
int *matching_solve(size_t takers, size_t things, matching_cost *cost, const void *context);
