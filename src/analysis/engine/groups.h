/* Values of like hardware, grouped by a key, and the limits that follow from a group. */
#pragma once

#include "model/metrics.h"

struct group {
    LIST(double) values;        /* ascending */
    double median, sigma, mode; /* as base/statistics.h defines them */
    size_t mode_count;
};

struct groups;

struct groups *groups_create(void);
void groups_destroy(struct groups *groups);
void groups_add(struct groups *groups, const char *key, double value);

/* NULL if nothing was added under that key. Valid until the next groups_add(). */
const struct group *groups_find(struct groups *groups, const char *key);

/*
 * The given shares under the group's median, or 6 sigma under it if that is lower. A group of fewer
 * than four values has no failing limit.
 */
struct limits limits_of_group(const struct group *group, double warn_share, double fail_share);

/* 60% and 40% of what physics allows. */
struct limits limits_of_peak(double peak);

enum severity limits_judge(struct limits limits, double value);
