/* What each path between nodes is held against: like paths, its ports' rates, and the profile. */
#pragma once

#include "analysis/rules/network_graph.h"
#include "analysis/rules/path_thresholds.h"

struct network_thresholds {
    const struct network_graph *graph;
    struct groups *typical; /* the speeds of like paths */
    double *peaks;          /* for each end, in GB/s; 0 if unknown */
};

struct network_thresholds network_thresholds_create(const struct network_graph *graph);
void network_thresholds_release(struct network_thresholds *thresholds);

struct threshold network_threshold(const struct network_thresholds *thresholds,
                                   const struct edge *edge);

/* Adds every path of the web to the verdict's figures. */
void network_add_figures(struct verdict *verdict, const struct network_thresholds *thresholds);
