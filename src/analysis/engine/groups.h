/* Values grouped by a key. */
#pragma once

#include "base/alloc.h"

struct group {
    LIST(double) values; /* ascending */
    double median;
};

struct groups;

struct groups *groups_create(void);
void groups_destroy(struct groups *groups);
void groups_add(struct groups *groups, const char *key, double value);

/* NULL if nothing was added under that key. Valid until the next groups_add(). */
const struct group *groups_find(struct groups *groups, const char *key);
