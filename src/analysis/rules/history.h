/* What earlier runs add to a diagnosis: the baseline, and runs that were merged. */
#pragma once

#include "analysis/rules/verdict.h"

/* The check whose rerun can clear this finding; CHECK_COUNT if it only describes a set-up. */
enum check_id history_check_of(const struct finding *finding);

/* What the rules made of a check's figures and readings. With a NULL GPU, of the node's own. */
enum severity history_severity_of(const struct verdict *verdict, const struct node *node,
                                  const struct gpu *gpu, enum check_id check);

/* GPUs that were replaced, are gone, or were cut into other MIG slices. */
void history_name_departures(struct verdict *verdict, const struct node *node);

/* Adds "Failed 2 of 7 runs" to the findings, and a note for failures that a rerun has cleared. */
void history_count_runs(struct verdict *verdict, const struct node *node);

/* GPUs that are slower than in the baseline, or have counted more errors. */
void history_find_regressions(struct verdict *verdict);
