/* A finding in one line, fit for Slurm's Reason, of which sinfo shows the first 20 characters. */
#pragma once

#include "analysis/rules/verdict.h"

/* The first finding that may drain the node, or NULL. */
const struct finding *reason_to_drain(const struct verdict *verdict, const struct node *node);

/* "ecc-errors GPU 0000:5d:00.0: 1 uncorrected ...", cleaned, in 200 bytes. The caller frees it. */
char *reason_line(const struct finding *finding);
