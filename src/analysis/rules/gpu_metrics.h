/* What the rules know about each metric of a GPU. */
#pragma once

#include "model/causes.h"
#include "model/record.h"

/* What GPUs of one model must also have in common to be compared on a metric. */
enum trait_set {
    TRAITS_MEMORY,
    TRAITS_COMPUTE,
    TRAITS_HOST_LINK,   /* for copies by one GPU at a time */
    TRAITS_HOST_UPLINK, /* for copies by all of a node's GPUs at once */
    TRAITS_MODEL,
    TRAIT_SET_COUNT,
};

enum trait_set trait_set_of(enum metric_id metric);

/* The GPU's traits of that set, equal for like GPUs: "80 GiB, 700 W". The caller frees it. */
char *traits_describe(enum trait_set set, const struct node *node, const struct gpu *gpu);

/* The most that this figure could be, or 0 if that cannot be told. */
double metric_peak(enum metric_id metric, const struct gpu *gpu);

/*
 * Whether the figure suffered from the job having no CPU near the GPU, which is not the GPU's
 * fault.
 */
bool measured_from_far_cpus(enum metric_id metric, const struct node *node, const struct gpu *gpu);

/* The finding that a slow figure of this metric gives. */
enum cause_id speed_cause(enum metric_id metric);

/* The share by which a figure may fall short before it warns; 0 if only a profile judges it. */
double metric_tolerance(enum metric_id metric);

/* MIG slices and MPS clients get a share of a GPU, so their figures are shown and not judged. */
bool gpu_speed_exempt(const struct gpu *gpu);
