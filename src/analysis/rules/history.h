/* What earlier runs add to a diagnosis: the baseline, and runs that were merged. */
#pragma once

#include "analysis/rules/verdict.h"

/* The check whose rerun can clear this finding; CHECK_COUNT if it only describes a set-up. */
enum check_id history_check_of(const struct finding *finding);

/* What the rules made of a check's figures and readings. With a NULL GPU, of the node's own. */
enum severity history_severity_of(const struct verdict *verdict, const struct node *node,
                                  const struct gpu *gpu, enum check_id check);
