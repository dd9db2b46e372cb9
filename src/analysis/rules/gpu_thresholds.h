/* How each figure of a GPU compares with like hardware, with physics and with the profile. */
#pragma once

#include "analysis/engine/groups.h"
#include "model/record.h"

enum basis {
    BASIS_MEDIAN,
    BASIS_PEAK,
    BASIS_PROFILE,
    BASIS_COUNT,
};

/* GPUs that should give the same figure for one metric. */
struct like_group {
    size_t index; /* from 0, among the groups of all metrics */
    enum metric_id metric;
    const char *model;
    const char *traits; /* what else they share: "700 W" */
    size_t count;
    double median;
    struct limits limits;
};

struct assessment {
    const struct like_group *group; /* NULL if the GPU has no such figure */
    double value;
    double peak; /* 0 where physics says nothing */
    struct limits limits[BASIS_COUNT];
    enum severity severity;
    enum basis basis; /* that gave the severity */
    bool softened;    /* a failure was lowered to a warning, as others may be using the path */
};

struct gpu_thresholds;

struct gpu_thresholds *gpu_thresholds_create(const struct record *record);
void gpu_thresholds_destroy(struct gpu_thresholds *thresholds);
size_t gpu_thresholds_group_count(const struct gpu_thresholds *thresholds);

/* The GPU must be among the granted ones of a node of that record. */
struct assessment gpu_assess(const struct gpu_thresholds *thresholds, const struct node *node,
                             const struct gpu *gpu, enum metric_id metric);
