/* What the rules for paths share, between GPUs and between nodes: thresholds and figures. */
#pragma once

#include "analysis/engine/groups.h"
#include "analysis/engine/verdict.h"

/* What a path's speed is compared with. A member that is 0 does not apply. */
struct threshold {
    double median;
    struct limits like;
    double peak;
    double profile;
};

/* For a counter of link errors that grew this much in the node's run. Healthy links make a few. */
enum severity link_errors_severity(const struct node *node, double grown);

/*
 * Whether a path may count towards the median: it must be near the best speed of both its ends. One
 * slow end slows all its paths, and among few ends those would be the majority.
 */
bool path_is_typical(double gb_s, double senders_best, double receivers_best, double tolerance);

/*
 * Warns from `tolerance` under the group's median, and fails from twice that. The group may be
 * NULL.
 */
void threshold_set_group(struct threshold *threshold, const struct group *group, double tolerance);

bool threshold_applies(const struct threshold *threshold);
enum severity threshold_judge(const struct threshold *threshold, double gb_s);

/* "23.1 GB/s; the median is 46.5 (-50%)". The caller frees it. */
char *threshold_describe(const struct threshold *threshold, double gb_s);

/* "512 wrong words, in bits 0x1", or the failed call. The caller frees it. */
char *path_describe_failure(const struct result *result);

/* One measured value of a figure. */
struct data_point {
    const char *label, *group, *unit;
    int metric; /* as in struct figure */
    bool lower_is_better;
    double value;
    struct threshold threshold;
    const struct node *node;
    const struct gpu *gpu;
};

/* Adds to the figure with that label and group. */
void figures_add_point(struct verdict *verdict, const struct data_point *point);
