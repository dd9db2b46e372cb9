#pragma once

/* Reads every figure out of the record. */

#include "analysis/engine/verdict.h"

/* Fills each node's list of measurements, and puts each into its group of like parts. */
void measurements_read(struct verdict *verdict);

/* The node's path that has this very result, or NULL. */
const struct measurement *measurement_of_result(const struct verdict *verdict,
                                                const struct node *node,
                                                const struct result *result);
