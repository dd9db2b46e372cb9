/* What the rules of speed share with those of baselines and merged runs. */
#pragma once

#include "analysis/rules/verdict.h"

/* The finding that a slow figure of this kind earns. */
enum cause_id speed_cause(enum metric_id metric);

/* The gravest finding so far that names the cause of such slowness on this GPU. */
enum severity speed_explained(const struct verdict *verdict, const struct node *node,
                              const struct gpu *gpu, enum cause_id slowness);
