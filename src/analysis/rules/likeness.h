/* What makes two GPUs alike, and what physics allows, for each kind of figure. */
#pragma once

#include "model/record.h"

enum likeness {
    LIKE_MEMORY,
    LIKE_COMPUTE,
    LIKE_HOST_LINK,   /* for copies by one GPU at a time */
    LIKE_HOST_UPLINK, /* for copies by all of a node's GPUs at once */
    LIKE_MODEL,
    LIKENESS_COUNT,
};

enum likeness likeness_of(enum metric_id metric);

/* What GPUs of one model must also share to be alike: "80 GiB, 700 W". The caller frees it. */
char *likeness_traits(enum likeness likeness, const struct node *node, const struct gpu *gpu);

/* The most that this figure could be, or 0 if that cannot be told. */
double likeness_peak(enum metric_id metric, const struct gpu *gpu);

/* Whether the figure suffered from the job having no CPU next to the GPU. That is not its fault. */
bool likeness_from_afar(enum metric_id metric, const struct node *node, const struct gpu *gpu);
