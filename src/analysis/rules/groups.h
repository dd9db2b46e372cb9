/* Values of like hardware, gathered under a key that says what makes it alike. */
#pragma once

#include "model/causes.h"

struct group {
    char *key;
    LIST(double) values; /* ascending */
    double median; /* of an even count the higher one: a slow half must not set the standard */
    double sigma;  /* a standard deviation that outliers do not move */
    double mode;   /* the commonest value; of equally common ones, the highest */
    size_t mode_count;
};

struct groups;

struct groups *groups_create(void);
void groups_destroy(struct groups *groups);
void groups_add(struct groups *groups, const char *key, double value);

/* NULL if nothing was added under that key. Valid until the next groups_add(). */
const struct group *groups_find(struct groups *groups, const char *key);

/* A value under a limit earns its severity. A limit of 0 never applies. */
struct limits {
    double warn, fail;
};

/*
 * Against like hardware: the given shares under the median, or 6 sigma if that is more. Groups of
 * under four only warn.
 */
struct limits limits_of_group(const struct group *group, double warn_share, double fail_share);

/* Against physics: 60% and 40% of the peak. */
struct limits limits_of_peak(double peak);

enum severity limits_judge(struct limits limits, double value);
