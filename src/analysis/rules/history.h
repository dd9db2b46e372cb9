/* Ties findings to checks, so that a rerun of a check can clear them. */
#pragma once

#include "analysis/engine/verdict.h"

/* The check whose rerun can clear this finding; CHECK_COUNT if it is tied to no one check. */
enum check_id history_check_of(const struct finding *finding);

/*
 * How the rules judged a check's figures and readings. With a NULL GPU, those of the node itself.
 */
enum severity history_severity_of(const struct verdict *verdict, const struct node *node,
                                  const struct gpu *gpu, enum check_id check);
