/* What each path between nodes is held against: like paths, its ports' rates, and the profile. */
#pragma once

#include "analysis/rules/gauge.h"
#include "analysis/rules/web.h"

struct network_gauges {
    const struct web *web;
    struct groups *typical; /* the speeds of like paths */
    double *peaks;          /* for each end, in GB/s; 0 if unknown */
};

struct network_gauges network_gauges_create(const struct web *web);
void network_gauges_release(struct network_gauges *gauges);

struct gauge network_gauge(const struct network_gauges *gauges, const struct arc *arc);

/* Adds every path of the web to the verdict's figures. */
void network_add_figures(struct verdict *verdict, const struct network_gauges *gauges);
