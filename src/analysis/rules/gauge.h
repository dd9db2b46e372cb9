/* What a path's speed is held against, how that is put into words, and its figures. */
#pragma once

#include "analysis/rules/groups.h"
#include "analysis/rules/verdict.h"

/* A member that is 0 does not apply. */
struct gauge {
    double median;
    struct limits like;
    double peak;
    double profile;
};

/*
 * Whether a path may set the standard. One slow end spoils all its paths, which among few ends are
 * most of them; each falls short of what its other end does at best.
 */
bool path_is_typical(double gb_s, double senders_best, double receivers_best, double tolerance);

/* Warns from `tolerance` under the group's median, and fails from twice that. Takes NULL too. */
void gauge_set_group(struct gauge *gauge, const struct group *group, double tolerance);

bool gauge_applies(const struct gauge *gauge);
enum severity gauge_judge(const struct gauge *gauge, double gb_s);

/* "23.1 GB/s; the median is 46.5 (-50%)". The caller frees it. */
char *gauge_describe(const struct gauge *gauge, double gb_s);

/* "512 wrong words, in bits 0x1", or the failed call. The caller frees it. */
char *path_describe_failure(const struct result *result);

struct plot {
    const char *label, *group, *unit;
    int metric; /* as in struct figure */
    bool lower_is_better;
    double value;
    struct gauge gauge;
    const struct node *node;
    const struct gpu *gpu;
};

/* Adds to the figure with that label and group. */
void figures_add_plot(struct verdict *verdict, const struct plot *plot);

/* Sorts the values of the figures from `first` on, and sets their medians. */
void figures_finish(struct verdict *verdict, size_t first);
